"""Running one admitted call, and answering one that is not admitted."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from pydantic import ValidationError

from agentltl_guard.message_prefix import MESSAGE_PREFIX
from agentltl_guard.runtime.decision import Decision, Refused, decided
from agentltl_guard.runtime.session import Session
from agentltl_guard.runtime.wrappers import Passage

from .turns import Outcome, Turn

R = TypeVar("R")


def not_run(tool: str, reason: str) -> Decision:
    """The answer to a call that could not even be judged. It leaves no trace."""
    return decided("call", tool, "block", reason=reason[:2000])


def invalid(tool: str, error: ValueError) -> Decision:
    if not isinstance(error, ValidationError):
        return not_run(tool, str(error))
    problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
    return not_run(tool, f"Its arguments are invalid. {'; '.join(problems)}.")


def refusal_text(refused: Refused, tool: str) -> str:
    """If it is another tool that was refused, inside this one, then this one did run, and has failed."""
    return (
        str(refused) if refused.decision.tool == tool else f"Error: {str(refused).removeprefix(MESSAGE_PREFIX).strip()}"
    )


class Execution:
    """An admitted call. It is ended once, also if a decorated tool takes it over. `pauses` are not failures."""

    def __init__(
        self,
        turn: Turn,
        decision: Decision,
        read: Callable[[Any], Outcome] | None = None,
        pauses: tuple[type[BaseException], ...] = (),
    ) -> None:
        self.turn = turn
        self.passage = Passage(turn.session, decision, pauses=pauses, read=read)

    def run(self, start: Callable[[], R]) -> R:
        current = self.turn.session.guard.passage
        token = current.set(self.passage)
        try:
            result = start()
        except BaseException as error:
            self._raised(error)
            raise
        finally:
            current.reset(token)
        self.passage.end(result)
        return result

    async def arun(self, start: Callable[[], Awaitable[R]]) -> R:
        session = self.turn.session
        token = session.guard.passage.set(self.passage)
        try:
            result = await start()
        except BaseException as error:
            await _record(session, self._raised, error)
            raise
        finally:
            session.guard.passage.reset(token)
        await _record(session, self.passage.end, result)
        return result

    def _raised(self, error: BaseException) -> None:
        if isinstance(error, self.passage.pauses):
            self.turn.pause(self.passage.decision)
        else:
            self.passage.end(error=error)


async def _record(session: Session, end: Callable[[Any], None], outcome: Any) -> None:
    """An ending waits for no person, so only a store is worth a thread."""
    if session.guard.store is None:
        end(outcome)
    else:
        await session.offload(end, outcome)
