"""One execution of a tool, as an integration runs it."""

import json
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from agentltl_guard.integration.turns import Turns
from agentltl_guard.runtime.decision import Decision, Refused
from agentltl_guard.runtime.session import Session
from agentltl_guard.runtime.waiting import in_thread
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
            if self._note(Outcome(error=error)):
                self._record_stop(error)
            raise
        followed: R = end_when_done(call, result)
        if self._note(call.outcome or Outcome(result)):
            self._record_stop(None)
        return followed

    async def arun(self, tool: Callable[[], Awaitable[R]], *, read: Read | None = None, pauses: Pauses = ()) -> R:
        """As `run`, for an async tool."""
        call = self._call
        call.read, call.pauses = read, pauses
        try:
            result = await call.ainvoke(tool, (), {})
        except BaseException as error:
            if self._note(Outcome(error=error)):
                await self._arecord_stop(error)
            raise
        followed: R = await aend_when_done(call, result)
        if self._note(call.outcome or Outcome(result)):
            await self._arecord_stop(None)
        return followed

    def end(self, result: Any = None, error: object = None) -> Decision | None:
        """The tool has returned `result`, or has failed with `error`. Returns what that broke, if it was recorded."""
        decision = self._call.end(result, error)
        if self._note(Outcome(result, error)):
            self._record_stop(None)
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
        elif not self.is_over:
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

    def _note(self, outcome: Outcome) -> bool:
        """Keep the outcome for a repeat of the call. True if the turn's record has to change as well."""
        if isinstance(outcome.error, self._call.pauses):
            return True
        if isinstance(outcome.error, BaseException) and not isinstance(outcome.error, Exception):
            return False  # the caller is being cancelled or shut down, and cannot wait
        return self._turns is not None and self._turns.keep_outcome(self._call.decision.call, outcome)

    def _record_stop(self, error: BaseException | None) -> None:
        if self._turns is None:
            self._call.outcome_unknown()  # it has paused, and without a turn nothing can take it up again
        elif isinstance(error, self._call.pauses):
            self._turns.pause(self._call)
        else:
            self._turns.store_outcomes()

    async def _arecord_stop(self, error: BaseException | None) -> None:
        if self._call.session._shared.may_wait:
            # The record may be locked by a thread that waits for an approver on this very loop.
            await in_thread(lambda: self._record_stop(error))
        else:
            self._record_stop(error)
