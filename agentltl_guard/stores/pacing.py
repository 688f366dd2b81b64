"""How long a worker waits when others keep winning the race for a scope.

Workers that take turns must read the cells again for every step, and one that has the scope to itself need not. So
workers that write without a break stand back for a while, and each gets a run of steps. One that has other things to do
between its steps would gain nothing by that, and only queues.
"""

import os
import time
from collections import deque

_SHORTEST_PAUSE = 0.002
_LONGEST_PAUSE = 0.2


class Pacing:
    def __init__(self) -> None:
        self._breaks: deque[float] = deque(maxlen=4)  # the seconds between the latest steps
        self._ended_at = 0.0
        self._pause = _SHORTEST_PAUSE
        self._paused_at = 0.0

    def step_begins(self, now: float) -> None:
        self._breaks.append(now - self._ended_at)

    def step_ends(self) -> None:
        self._ended_at = time.monotonic()

    def stand_back(self, attempt_seconds: float) -> None:
        """The pauses grow while the contention lasts, which makes the runs longer."""
        if max(self._breaks) > attempt_seconds:
            return
        now = time.monotonic()
        has_lasted = now - self._paused_at < 3 * _LONGEST_PAUSE
        self._pause = min(4 * self._pause, _LONGEST_PAUSE) if has_lasted else _SHORTEST_PAUSE
        self._paused_at = now
        _sleep_about(self._pause)

    def queue(self) -> None:
        """Wait before asking for a reservation again."""
        _sleep_about(_SHORTEST_PAUSE)


def _sleep_about(seconds: float) -> None:
    """Between half and all of it, so that workers do not wake together. Importing `random` would slow every hook."""
    time.sleep(seconds * (1 + int.from_bytes(os.urandom(1)) / 255) / 2)
