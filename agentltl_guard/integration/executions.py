"""One execution of a tool, as an integration runs it."""

import json
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from agentltl_guard.integration.turns import Turns
from agentltl_guard.runtime.decision import Decision, Refused
from agentltl_guard.runtime.session import Session
from agentltl_guard.runtime.wrappers.calls import AdmittedCall, Outcome
from agentltl_guard.runtime.wrappers.unfinished import aend_when_done, end_when_done

R = TypeVar("R")
Read = Callable[[Any], Outcome]
Pauses = tuple[type[BaseException], ...]


class Execution:
    """A call that may run now. Give its tool to `run` or `arun`, which record how it ends.

    Where the outcome comes some other way, report it once, with `end`, `never_ran` or `outcome_unknown`.
    """

    __slots__ = ("_call", "_outer", "_turns")

    def __init__(self, call: AdmittedCall, turns: Turns | None = None) -> None:
        self._call, self._turns = call, turns
        self._outer: AdmittedCall | None = None

    @property
    def session(self) -> Session:
        return self._call.session

    @property
    def edited(self) -> dict[str, Any] | None:
        """If a person changed the arguments: what to call the tool with instead."""
        return self._call.edited

    @property
    def edit_note(self) -> str:
        """Give the model this after the result of an `edited` call, or it will report what it had asked for."""
        arguments = json.dumps(self.edited, ensure_ascii=False, default=str)
        return f"A person changed the arguments of this call. It ran with: {arguments}"

    @property
    def is_over(self) -> bool:
        """Whether it has ended, here or in a decorated tool that took it over."""
        return self._call.is_over

    def run(self, tool: Callable[[], R], *, read: Read | None = None, pauses: Pauses = ()) -> R:
        """Call `tool`, and return or raise what it does.

        `read` finds the `Outcome` in a result, for a framework that wraps results or reports failures as text.
        After one of the exceptions in `pauses` the call stays running, and `admit` takes it up again.
        """
        call = self._call
        call.read, call.pauses = read, pauses
        try:
            result = call.invoke(tool, (), {})
        except BaseException as error:
            if update := self._update_for(Outcome(error=error)):
                update()
            raise
        followed: R = end_when_done(call, result)
        if update := self._update_for(call.outcome or Outcome(result)):
            update()
        return followed

    async def arun(self, tool: Callable[[], Awaitable[R]], *, read: Read | None = None, pauses: Pauses = ()) -> R:
        """As `run`, for an async tool."""
        call = self._call
        call.read, call.pauses = read, pauses
        try:
            result = await call.ainvoke(tool, (), {})
        except BaseException as error:
            if update := self._update_for(Outcome(error=error)):
                await call.session.offload(update)
            raise
        followed: R = await aend_when_done(call, result)
        if update := self._update_for(call.outcome or Outcome(result)):
            await call.session.offload(update)
        return followed

    def end(self, result: Any = None, error: object = None) -> Decision | None:
        """The tool has returned `result`, or has failed with `error`. Returns what that broke, if it was recorded."""
        decision = self._call.end(result, error)
        if update := self._update_for(Outcome(result, error)):
            update()
        return decision

    def never_ran(self) -> None:
        """The tool will not run after all, so the call counts for nothing."""
        self._call.never_ran()

    def outcome_unknown(self) -> None:
        """Nobody will learn how the call ended. It stays counted, and unlocks nothing."""
        self._call.outcome_unknown()

    def pause(self) -> None:
        """The tool itself has paused the run. The call stays running, and `admit` takes it up again."""
        if self._turns is None:
            self._call.outcome_unknown()  # without a turn nothing can take it up again
        else:
            self._turns.pause(self._call)

    def resume(self, arguments: Any) -> bool:
        """Judge a call again that has waited for input. False if it is no longer running. Raises `Refused`."""
        call = self._call
        if not call.is_running():
            return False
        call.decision = call.session.claim(call.decision, arguments)
        if not call.decision.allowed:
            raise Refused(call.decision)
        return True

    def __enter__(self) -> None:
        """Announce the call, as `run` does: decorated tools and sub-agents then know that they run inside it."""
        self._outer = self._call.current.get()
        self._call.current.set(self._call)

    def __exit__(self, *error: object) -> None:
        # Not with a token, since a pair of callbacks may enter and leave in different contexts.
        if self._call.current.get() is self._call:
            self._call.current.set(self._outer)

    def _update_for(self, outcome: Outcome) -> Callable[[], None] | None:
        """Keep the outcome for a repeat of the call. Returns the step that updates the turn's record, if one is due.

        That step may wait, for a store or for a thread that holds the record while it waits for an approver.
        """
        if isinstance(outcome.error, self._call.pauses):
            return self.pause
        if self._turns is None:
            return None
        if isinstance(outcome.error, BaseException) and not isinstance(outcome.error, Exception):
            return None  # the caller is being cancelled or shut down, and cannot wait
        return self._turns.store_outcomes if self._turns.keep_outcome(self._call.decision.call, outcome) else None
