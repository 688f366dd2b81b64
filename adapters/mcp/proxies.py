"""What a proxy does besides relaying: it finds each request's session, and keeps its place among other proxies."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from agentltl_guard.errors import InputError, StoreError
from agentltl_guard.integration import AgentRun
from agentltl_guard.logs import log
from agentltl_guard.runtime.guard import Guard
from agentltl_guard.runtime.session import Session
from agentltl_guard.values.times import Duration, seconds

from .catalog import Catalog
from .conversations import PER_CONNECTION, Conversations
from .gate import Gate
from .sharing import SharedConversation


class ProxyOptions(NamedTuple):
    """As the options of `agentltl-guard proxy` with these names."""

    conversation: str | None = None
    context: Mapping[str, Any] | None = None
    server: str | None = None
    idle: Duration | None = None
    hide_banned: bool = False


class Proxy:
    def __init__(self, guard: Guard, options: ProxyOptions) -> None:
        self.guard, self.options = guard, options
        self._name = None if options.conversation == PER_CONNECTION else options.conversation
        self._shared = SharedConversation(guard.store, self._name) if guard.store and self._name else None
        self._idle = seconds(options.idle)
        if self._idle and self._shared is None:
            raise InputError("--idle starts a named conversation anew, so it needs --conversation NAME and a store.")
        catalog = Catalog(guard, options.server, on_listed=None if self._shared is None else self._join)
        self.gate = Gate(catalog, hide_banned=options.hide_banned)
        is_per_connection = options.conversation == PER_CONNECTION
        self.conversations = Conversations(catalog.integration, "`--conversation {}`", is_per_connection)
        self._has_logged_problems = False

    def run(self, name: str | None, connection: object) -> AgentRun:
        """For a call that comes over this `connection`, and gives its conversation this `name`."""
        if self._shared is not None:
            self._before_shared_call(self._shared)
        return self.gate.run_in(self._session(name, connection), self.options.context)

    def close(self) -> None:
        if self._shared is not None:
            with suppress(StoreError):
                self._shared.leave()

    def _session(self, name: str | None, connection: object) -> Session:
        if self._name is not None:
            return self.guard.session(self._name)
        return self.conversations.find(name, connection)

    def _join(self, tools: list[str]) -> None:
        assert self._shared is not None
        server = self.options.server or f"the server with {min(tools, default='no tools')}"
        with suppress(StoreError):  # the next call will report it
            self._shared.join(server, self.guard.policy, tools)
        self._has_logged_problems = False

    def _before_shared_call(self, shared: SharedConversation) -> None:
        if self._idle:
            shared.start_anew_if_idle(self._idle)
        # By the first call, a client has started all its servers and listed their tools.
        if not self._has_logged_problems:
            self._has_logged_problems = True
            for problem in shared.problems():
                log("warning", "a rule cannot work", error=problem)
