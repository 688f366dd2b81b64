import pytest

from agentltl_guard import Guard
from agentltl_guard.automata import cells
from tests.support import Clock, policy


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture(params=[False, True], ids=["unswept", "swept"])
def under(request, clock, monkeypatch):
    """Opens a session under some rules. Each test also runs with dead cells swept at every chance."""
    if request.param:
        monkeypatch.setattr(cells, "_LEAST_SWEEP", -100_000)
    return lambda **rules: Guard(policy(**rules), clock=clock).session()
