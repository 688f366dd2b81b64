"""A coroutine that is cancelled, closed or dropped before its first step runs none of its code, not even `finally`."""

from collections.abc import Callable, Coroutine
from inspect import CORO_CREATED, getcoroutinestate
from typing import Any

import wrapt


class WatchedCoroutine(wrapt.BaseObjectProxy):  # type: ignore[type-arg]
    """Behaves as `coroutine`, and calls `on_abandoned` if that will never start."""

    def __init__(self, coroutine: Coroutine[Any, Any, Any], on_abandoned: Callable[[], None]) -> None:
        super().__init__(coroutine)
        self._self_on_abandoned = on_abandoned

    def __await__(self) -> Any:
        return (yield from self.__wrapped__.__await__())

    def throw(self, *error: Any) -> Any:
        self._report_unless_started()
        return self.__wrapped__.throw(*error)

    def close(self) -> None:
        self._report_unless_started()
        self.__wrapped__.close()

    def __del__(self) -> None:
        self._report_unless_started()

    def _report_unless_started(self) -> None:
        if getcoroutinestate(self.__wrapped__) == CORO_CREATED:
            self._self_on_abandoned()
