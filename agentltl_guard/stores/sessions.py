"""A conversation whose state lives in a store.

Each step runs on the cells as last read, and its writes are committed only if nobody has written since. Otherwise it
runs again on fresh cells. So a step is atomic across processes, and durable before its decision is returned.
"""

import os
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from itertools import count, takewhile
from typing import Any

from agentltl_guard.automata.cells import SWEEP_AT, Key
from agentltl_guard.automata.machine import STIRRED
from agentltl_guard.automata.monitor import JOURNAL
from agentltl_guard.errors import SessionError, StoreError
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime.conversation import Conversation
from agentltl_guard.runtime.decision import Subject, decided
from agentltl_guard.stores.backend import CANNOT_DECIDE, SMALL, TIMEOUT, Backend
from agentltl_guard.stores.cells import Outdated, StoredCells
from agentltl_guard.stores.codec import encode
from agentltl_guard.stores.edits import RULES
from agentltl_guard.stores.snapshots import HEAD, STANDING, head_cells, take_up

PROJECT: Key = ("project",)
ALWAYS_READ = [encode(key) for key in (HEAD, STANDING, RULES, PROJECT, STIRRED, JOURNAL, SWEEP_AT)]
_MAX_CACHED = 250_000
# The steps that a failing store turns into a refusal. The others raise StoreError.
_DECISIONS: dict[str, Subject] = {
    "begin": "call",
    "check": "call",
    "claim": "call",
    "observe": "state",
    "finish": "finish",
    "end_turn": "end_turn",
}


def open_store(url: str) -> Backend:
    """Connects only when first used."""
    scheme, _, rest = str(url).partition("://")
    if scheme == "sqlite" and rest.startswith("/") and rest[1:] not in ("", ":memory:"):
        from agentltl_guard.stores.sqlite import SQLite

        return SQLite(rest[1:])
    if scheme in ("redis", "rediss", "unix"):
        from agentltl_guard.stores.redis import Redis

        return Redis(url)
    raise StoreError("A store is written sqlite:///path/to/file.db or redis://host:port/database.")


def scope_name(kind: str, name: str) -> str:
    return f"{kind}:{encode(name)[1:-1]}"


class StoredConversation:
    """Has the methods of a Conversation."""

    def __init__(
        self,
        backend: Backend,
        new: Callable[..., Conversation],
        policy: Policy,
        id: str | None,
        project: str,
        insists: bool,
    ) -> None:
        """A stored session stays in its own project; if the caller `insists` on another, that is an error."""
        self._backend, self._new, self._program = backend, new, policy.program
        self._id, self._project, self._insists = id, project, insists
        self._scope = scope_name("session", id) if id else scope_name("anonymous", os.urandom(12).hex())
        self._conversation: Conversation | None = None
        self._cells: list[StoredCells] = []
        self.cwd: str | None = None
        self.turn = 0

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._step, method)

    def _step(self, method: str, *arguments: Any) -> Any:
        try:
            return self._transact(method, arguments)
        except StoreError as error:
            reason = f"{CANNOT_DECIDE} {error}"
            if method == "begin_turn":
                return [decided("call", tool, "block", reason=reason) for tool, _ in arguments[0]]
            if method not in _DECISIONS:
                raise
            name = arguments[0] if arguments and isinstance(arguments[0], str) else "the call"
            return decided(_DECISIONS[method], name, "block", reason=reason)

    def _transact(self, method: str, arguments: tuple[Any, ...]) -> Any:
        deadline = time.monotonic() + 3 * TIMEOUT
        for losses in takewhile(lambda _: time.monotonic() < deadline, count()):
            # Until the commit has gone through, what is cached cannot be trusted.
            cached, self._conversation = self._conversation, None
            try:
                with self._backend.contending(losses) if losses else nullcontext():
                    conversation = cached or self._load()
                    conversation.cwd = self.cwd
                    result = getattr(conversation, method)(*arguments)
                    self._save(conversation, method)
            except (Outdated, SessionError) as error:
                if isinstance(error, SessionError) and not cached:  # with a cache, another process may know better
                    raise
            else:
                self.turn = conversation.turn
                self._conversation = conversation if len(self._cells[0].known) < _MAX_CACHED else None
                return result
        raise StoreError("Too many workers write to this session or project at once.")

    def _load(self) -> Conversation:
        machines = self._program.machines
        likely = {each.scope: list(each.wanted)[-SMALL:] for each in self._cells}

        def cells(scope: str) -> Any:
            return StoredCells(self._backend, scope, machines, [*ALWAYS_READ, *likely.get(scope, ())])

        self._cells = [cells(self._scope)]
        project = self._cells[0].get(PROJECT, self._project)
        if project != self._project and self._insists:
            raise SessionError(f"Session {self._id!r} belongs to the project {project!r}, not to {self._project!r}.")
        self._project = project
        self._cells += [cells(scope_name("project", project))] if self._program.project.machines else []
        conversation = self._new(cells=self._cells[0], project_cells=next(iter(self._cells[1:]), None))
        conversation.timed = True  # a worker with a lease must not take this one's calls for ancient
        take_up(conversation)
        return conversation

    def _save(self, conversation: Conversation, method: str) -> None:
        own = self._cells[0]
        if method == "discard":
            own.clear()
        else:
            for key, value in (*head_cells(conversation).items(), (PROJECT, self._project)):
                own[key] = value
        if not self._backend.commit([each.change() for each in self._cells]):
            raise Outdated
