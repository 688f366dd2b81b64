"""Who stands back when workers contend."""

import time

import pytest

from agentltl_guard.stores.pacing import Pacing


@pytest.mark.parametrize("seconds_between_steps, stands_back", [(0, True), (5, False)])
def test_only_a_worker_that_writes_without_a_break_stands_back(monkeypatch, seconds_between_steps, stands_back):
    pacing, pauses = Pacing(), []
    monkeypatch.setattr(time, "sleep", pauses.append)
    for _ in range(12):
        pacing.step_begins(time.monotonic() + seconds_between_steps)
        pacing.step_ends()
        pacing.stand_back(attempt_seconds=1)
    assert bool(pauses) == stands_back
    assert not pauses or (pauses[0] <= 0.002 and 0.1 <= pauses[-1] <= 0.2)
