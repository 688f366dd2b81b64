"""Writes that must not be lost to a store that was away for a moment, such as the ending of a call."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from agentltl_guard.errors import SessionError, StoreError
from agentltl_guard.stores.backend import Outdated

_PAUSE_SECONDS = 0.5
_GIVE_UP_SECONDS = 24 * 3600


class _Retry(NamedTuple):
    scope: str
    write: Callable[[], object]
    give_up_at: float


class Retries:
    """Each write is tried before the next step on its scope, and meanwhile by a background thread."""

    def __init__(self) -> None:
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._process = os.getpid()
        self._waiting: list[_Retry] = []
        self._writing = threading.Lock()
        self._changing = threading.Lock()
        self._thread: threading.Thread | None = None

    def add(self, scope: str, write: Callable[[], object]) -> None:
        self._notice_a_fork()
        with self._changing:
            self._waiting.append(_Retry(scope, write, time.monotonic() + _GIVE_UP_SECONDS))
            if self._thread is None or not self._thread.is_alive():
                self._thread = threading.Thread(target=self._keep_trying, name="agentltl-guard-retries", daemon=True)
                self._thread.start()

    def run(self, scope: str) -> None:
        """Make the writes that wait for this scope, in order. Raises StoreError if the store is still away."""
        if self._waiting:
            self._notice_a_fork()
        while self._first_for(scope):
            with self._writing:
                if retry := self._first_for(scope):
                    with suppress(SessionError, Outdated):  # somebody else has dealt with it
                        retry.write()
                    with self._changing:
                        self._waiting = [each for each in self._waiting if each is not retry]

    def _notice_a_fork(self) -> None:
        """A forked child has copies of its parent's writes and locks, but not the thread that may hold those."""
        if self._process != os.getpid():
            self._start_afresh()

    def _first_for(self, scope: str) -> _Retry | None:
        for retry in self._waiting:
            if retry.scope == scope:
                return retry
        return None

    def _keep_trying(self) -> None:
        while True:
            time.sleep(_PAUSE_SECONDS)
            for scope in {retry.scope for retry in self._waiting}:
                with suppress(StoreError):
                    self.run(scope)
            with self._changing:
                self._waiting = [retry for retry in self._waiting if retry.give_up_at > time.monotonic()]
                if not self._waiting:
                    self._thread = None
                    return
