"""A thread's future wakes those who wait for it before it runs its callbacks, which is too late to end a call."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any


class FollowedFuture(Future[Any]):
    """Has the outcome of `work`, but only after `on_done` has seen it."""

    def __init__(self, work: Future[Any], on_done: Callable[[Future[Any]], None]) -> None:
        super().__init__()
        self._work = work
        work.add_done_callback(on_done)
        work.add_done_callback(self._take_outcome)

    def cancel(self) -> bool:
        return self._work.cancel()

    def running(self) -> bool:
        return self._work.running()

    def _take_outcome(self, work: Future[Any]) -> None:
        if work.cancelled():
            super().cancel()
            self.set_running_or_notify_cancel()
        elif work.exception() is not None:
            self.set_exception(work.exception())
        else:
            self.set_result(work.result())
