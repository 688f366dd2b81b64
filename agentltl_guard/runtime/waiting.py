"""Bridges between the synchronous core and async callers, so that each piece of logic is written once."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar, copy_context
from threading import Event, Thread
from typing import Any, TypeVar

from agentltl_guard.errors import SessionError

R = TypeVar("R")

# In a thread that works for an async caller: that caller's loop, the answers it waits for, and whether it has left.
_caller: ContextVar[tuple[Any, list[Any], Event] | None] = ContextVar("agentltl_guard_caller", default=None)


async def in_thread(work: Callable[[], R], abandon: Callable[[R], None], *, may_wait_long: bool) -> R:
    """Finish `work` even if the caller is cancelled, and then hand its result to `abandon`."""
    import asyncio
    from concurrent.futures import Future

    loop, context, asked, left = asyncio.get_running_loop(), copy_context(), list[Any](), Event()
    context.run(_caller.set, (loop, asked, left))
    outcome: Future[R] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(context.run(work))
        except BaseException as error:
            outcome.set_exception(error)

    # People are slow, and calls that wait for them must not use up the pool that tools run in.
    if may_wait_long:
        Thread(target=run, daemon=True).start()
    else:
        loop.run_in_executor(None, run)
    try:
        return await asyncio.wrap_future(outcome)
    except asyncio.CancelledError:
        left.set()
        for answer in asked:
            answer.cancel()
        outcome.add_done_callback(lambda done: None if done.exception() else abandon(done.result()))
        raise


def answer_now(answer: Awaitable[R] | R) -> R | None:
    """Wait for an async approver: on the caller's loop if this thread works for one, else on a loop of its own."""
    caller = _caller.get()
    if not isinstance(answer, Awaitable):
        return None if caller and caller[2].is_set() else answer
    import asyncio

    async def awaited() -> R | None:
        return await answer

    if caller is not None:
        loop, asked, left = caller
        asked.append(asyncio.run_coroutine_threadsafe(awaited(), loop))
        if left.is_set():
            asked[-1].cancel()
        result: R | None = asked[-1].result()
        return result
    if asyncio._get_running_loop() is not None:
        getattr(answer, "close", lambda: None)()
        raise SessionError("An async approver cannot answer a synchronous call that blocks its event loop.")
    return asyncio.run(awaited())
