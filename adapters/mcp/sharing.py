"""One conversation that several proxies share through a store, as the servers of a desktop client do."""

import os
import secrets
import time
from collections.abc import Collection
from typing import Any, NamedTuple

from platformdirs import user_state_dir

from agentltl_guard.errors import StoreError, did_you_mean
from agentltl_guard.policy.checks import unknown_tools
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime.state import STATUS, StoredStatus, running_calls
from agentltl_guard.stores.pages import written_at
from agentltl_guard.stores.store import Store, scope_name
from agentltl_guard.values.patterns import glob_matcher

LEASE = 6 * 3600  # seconds after which a call is taken to belong to a proxy that was killed


def default_store() -> str:
    """The URL of the store that proxies use for a named conversation, unless they are given one."""
    return f"sqlite:///{os.path.join(user_state_dir('agentltl-guard', appauthor=False), 'conversations.db')}"


class Member(NamedTuple):
    """A proxy that takes part. The fields are stored in this order."""

    server: str
    token: str  # tells this process from an earlier or later one for the same server
    policy: str  # its digest
    tools: tuple[str, ...]  # by the names that rules use
    wanted: tuple[tuple[str, str], ...]  # a rule, and a tool that it names which this server lacks


class SharedConversation:
    """What can be done with the conversation as a whole. None of it needs the policy."""

    def __init__(self, store: Store, name: str) -> None:
        self.store, self.name = store, name
        self._session, self._members = scope_name("session", name), scope_name("servers", name)
        self._token = secrets.token_hex(8)

    def join(self, server: str, policy: Policy, tools: Collection[str]) -> None:
        """Tell the other proxies which tools this one has."""
        wanted = tuple((mismatch.rule, mismatch.name) for mismatch in unknown_tools(policy, tools))
        member = Member(server, self._token, policy.digest, tuple(tools), wanted)

        def add(cells: Any) -> None:
            cells["server", server] = member

        self.store.transact(self._members, add)

    def leave(self) -> None:
        def remove_own(cells: Any) -> None:
            for member in _members_in(cells):
                if member.token == self._token:
                    del cells["server", member.server]

        self.store.transact(self._members, remove_own)

    def members(self) -> list[Member]:
        return self.store.read(self._members, _members_in)

    def problems(self) -> list[str]:
        """The rules that cannot work across these servers, in sentences."""
        members = self.members()
        tools = [tool for member in members for tool in member.tools]
        servers = ", ".join(member.server for member in members)
        found = [
            f"Rule {rule!r} names {pattern!r}, which no server in the conversation {self.name!r} has ({servers}), so "
            f"that part of it never applies.{did_you_mean(pattern, tools)}"
            for rule, pattern in dict.fromkeys(each for member in members for each in member.wanted)
            if not any(map(glob_matcher(pattern), tools))
        ]
        if len({member.policy for member in members}) > 1:
            found.append(f"The proxies of the conversation {self.name!r} ({servers}) do not all have the same policy.")
        return found

    def has_history(self) -> bool:
        return bool(self._version())

    def start_anew(self) -> None:
        """Forget the history."""
        version = self._version()
        if version and not self.store.delete(self._session, version, running_calls):
            raise StoreError("The conversation is in use right now. Try again.")

    def start_anew_if_idle(self, seconds: float) -> None:
        """Of several proxies that find it idle, only one deletes it: the others see that it has changed."""
        version, is_running = self.store.read(self._session, lambda cells: (cells.pages.version, running_calls(cells)))
        if version and time.time() - written_at(version) > (max(seconds, LEASE) if is_running else seconds):
            self.store.delete(self._session, version, running_calls)

    def lift_stop(self) -> tuple[str, ...]:
        """Returns the rules that had stopped the conversation."""

        def lift(cells: Any) -> tuple[str, ...]:
            status = StoredStatus(*cells.get(STATUS, ()))
            if status.stopped:
                cells[STATUS] = status._replace(stopped=())
            return status.stopped

        return self.store.transact(self._session, lift) if self.has_history() else ()

    def _version(self) -> str:
        """Empty if nothing has happened yet."""
        version: str = self.store.read(self._session, lambda cells: cells.pages.version)
        return version


def _members_in(cells: Any) -> list[Member]:
    return sorted(Member(*fields) for _, fields in cells.items())
