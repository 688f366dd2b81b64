"""Bridges between the synchronous core and async callers, so that each piece of logic is written once.

asyncio is imported where it is first needed: a hook that runs as a process of its own never loads it.
"""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar, copy_context
from threading import Event, Thread
from typing import Any, NamedTuple, TypeVar

from agentltl_guard.errors import SessionError

R = TypeVar("R")


class _Caller(NamedTuple):
    """The async caller that a thread works for."""

    loop: Any
    answers: list[Any]  # the futures of async approvers that the thread waits for
    has_left: Event  # it was cancelled


_caller: ContextVar[_Caller | None] = ContextVar("agentltl_guard_caller", default=None)


async def in_thread(
    work: Callable[[], R], abandon: Callable[[R], None] | None = None, *, may_wait_long: bool = False
) -> R:
    """Finish `work` even if the caller is cancelled, and in that case hand its result to `abandon`."""
    import asyncio
    from concurrent.futures import Future

    caller, context = _Caller(asyncio.get_running_loop(), [], Event()), copy_context()
    context.run(_caller.set, caller)
    outcome: Future[R] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(context.run(work))
        except BaseException as error:
            outcome.set_exception(error)

    def hand_over(done: Future[R]) -> None:
        if abandon is not None and done.exception() is None:
            abandon(done.result())

    # People are slow, and calls that wait for them must not use up the pool that tools run in.
    if may_wait_long:
        Thread(target=run, daemon=True).start()
    else:
        caller.loop.run_in_executor(None, run)
    try:
        return await asyncio.wrap_future(outcome)
    except asyncio.CancelledError:
        caller.has_left.set()
        for answer in caller.answers:
            answer.cancel()
        outcome.add_done_callback(hand_over)
        raise


def answer_now(answer: Awaitable[R] | R) -> R | None:
    """An approver's answer, or None if the caller has left.

    An async approver runs on the caller's loop if this thread works for one, and otherwise on a loop of its own.
    """
    caller = _caller.get()
    if not isinstance(answer, Awaitable):
        return None if caller and caller.has_left.is_set() else answer
    import asyncio

    async def awaited() -> R | None:
        return await answer

    if caller is not None:
        future = asyncio.run_coroutine_threadsafe(awaited(), caller.loop)
        caller.answers.append(future)
        if caller.has_left.is_set():
            future.cancel()
        return future.result()
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return asyncio.run(awaited())
    if asyncio.iscoroutine(answer):
        answer.close()
    raise SessionError("An async approver cannot answer a synchronous call that blocks its event loop.")
