"""Runs the steps of one session: one at a time, on its storage, with each decision reported."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from threading import RLock
from typing import TypeVar

from agentltl_guard.errors import StoreError
from agentltl_guard.logs import log
from agentltl_guard.runtime import calls
from agentltl_guard.runtime.context import Context
from agentltl_guard.runtime.decision import Decision
from agentltl_guard.runtime.judge import let_through
from agentltl_guard.runtime.reporting import Reporter, Request
from agentltl_guard.runtime.shared import Shared
from agentltl_guard.runtime.state import SessionState
from agentltl_guard.runtime.storage import InMemory, Step, Storage
from agentltl_guard.runtime.verdict import blocked

R = TypeVar("R")


class Runner:
    __slots__ = ("active_at", "direct", "has_asked", "id", "lock", "reporter", "shared", "storage")

    def __init__(self, shared: Shared, id: str | None, storage: Storage) -> None:
        self.shared = shared
        self.id = id
        self.lock = RLock()
        self.reporter = Reporter(shared.outputs, id)
        self.active_at = time.time()
        self.has_asked = False  # whether it has put a question to a person that no store lists
        self.use_storage(storage)

    def use_storage(self, storage: Storage) -> None:
        self.storage = storage
        # Where no store, project or log has to hear of every call, `begin` and `end` go straight to this state.
        self.direct: SessionState | None = None
        is_watched = self.shared.outputs.wants_every_call
        if isinstance(storage, InMemory) and storage.project is None and not is_watched:
            self.direct = storage.state

    def transact(self, step: Step[R]) -> R:
        with self.lock:
            self.active_at = time.time()
            return self.storage.transact(step)

    def read(self, step: Step[R]) -> R:
        with self.lock:
            return self.storage.read(step)

    def tolerating_in_shadow(self, run: Callable[[Step[R]], R], step: Step[R], fallback: R) -> R:
        """`run` is `transact` or `read`."""
        try:
            return run(step)
        except StoreError as error:
            self._tolerate_in_shadow(error)
            return fallback

    def _tolerate_in_shadow(self, error: StoreError) -> None:
        """A store that fails must not disturb an agent that is only being watched."""
        if not self.shared.shadow:
            raise error
        log("warning", "store failed in shadow", error=str(error), session=self.id)

    def decide(self, request: Request, step: Step[Decision]) -> Decision:
        with self.lock:
            self.active_at = time.time()
            try:
                decision = self.storage.transact(step)
            except StoreError as error:
                decision = self.undecided(request, error)
            self.reporter.decided(request, decision, self.storage.turn)
        return decision

    def decide_all(self, requests: Sequence[Request], step: Step[list[Decision]]) -> list[Decision]:
        with self.lock:
            try:
                decisions = self.transact(step)
            except StoreError as error:
                decisions = [self.undecided(request, error) for request in requests]
            for request, decision in zip(requests, decisions, strict=True):
                self.reporter.decided(request, decision, self.storage.turn)
        return decisions

    def decide_again(self, held: Decision, request: Request, step: Step[Decision]) -> Decision:
        """For a held call. If the store is away the call is refused, so its place is handed back later."""
        with self.lock:
            try:
                decision = self.transact(step)
            except StoreError as error:
                decision = self.undecided(request, error, held.call)
                if not decision.allowed:
                    self.storage.retry(lambda state: calls.release(state, held.call))
            self.reporter.claimed(held, request, decision, self.storage.turn)
        return decision

    def undecided(self, request: Request, error: StoreError, call: int = 0) -> Decision:
        """When the guard cannot decide, the call does not run."""
        refusal = blocked(request.subject, request.name, "store", f"The guard cannot decide. {error}")
        return Decision(let_through(refusal, call) if self.shared.shadow else refusal)

    def close_call(self, call: int, step: Step[R], fallback: R) -> R:
        """End, settle or release a call. If the store is away, that is done as soon as it is back."""
        if is_unrecorded(call):
            return fallback
        try:
            return self.transact(step)
        except StoreError as error:
            self.storage.retry(partial(_on_behalf_of, call, step))
            self._tolerate_in_shadow(error)
            return fallback

    def give_context(self, context: Context) -> None:
        with self.lock:
            if self.storage.give_context(context):
                self.reporter.got_context(context)


def _on_behalf_of(call: int, step: Step[object], state: SessionState) -> None:
    step(state)
    calls.excuse_ending(state, call)


def is_unrecorded(call: int) -> bool:
    """In shadow, a call runs even if the session could not take note of it."""
    return call < 0
