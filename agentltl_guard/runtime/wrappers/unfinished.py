"""A tool may return a generator, a future or a coroutine, whose work is not done yet. The call ends with that work."""

import weakref
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from functools import partial
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

from agentltl_guard.runtime.wrappers.calls import AdmittedCall

FINISHED = frozenset([str, dict, list, tuple, int, float, bool, type(None)])  # the types of nearly all results
Started = tuple[AdmittedCall, AsyncGenerator[Any, Any]]
_NEVER_STARTED = "The work that the tool returned was dropped before it started."


def is_unfinished(result: Any) -> bool:
    return type(result) not in FINISHED and (
        isinstance(result, GeneratorType | AsyncGeneratorType | Awaitable) or hasattr(type(result), "add_done_callback")
    )


def end_when_done(call: AdmittedCall, result: Any) -> Any:
    """End the call, now or when `result` has finished. Returns what the tool's caller gets, of the same kind."""
    if not is_unfinished(result):
        call.end(result)
        return result
    if isinstance(result, GeneratorType | AsyncGeneratorType):
        return _followed(call, result)
    if not hasattr(result, "add_done_callback"):
        from agentltl_guard.runtime.wrappers.coroutines import WatchedCoroutine

        return WatchedCoroutine(_await(call, result), partial(_never_awaited, call, result))
    if result.done():
        _end_as(call, result)
    elif hasattr(result, "__await__"):
        # An asyncio future runs its callbacks in order, so this one comes before whoever awaits it.
        result.add_done_callback(partial(_end_as, call))
    else:
        from agentltl_guard.runtime.wrappers.futures import FollowedFuture

        return FollowedFuture(result, partial(_end_as, call))
    return result


async def aend_when_done(call: AdmittedCall, result: Any) -> Any:
    if is_unfinished(result):
        return end_when_done(call, result)
    await call.aend(result)
    return result


def _followed(call: AdmittedCall, generator: Any) -> Any:
    async def started() -> Started:
        return call, generator

    is_async = isinstance(generator, AsyncGeneratorType)
    followed = follow_async_generator(started) if is_async else follow_generator(call, generator)
    # A generator that never starts runs none of its code, not even `finally`.
    weakref.finalize(followed, call.end, None, _NEVER_STARTED).atexit = False
    return followed


def follow_generator(call: AdmittedCall, generator: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    """The call succeeds when the generator is used up. Its result is the list of what was yielded."""
    items: list[Any] = []
    keeps_items = call.session.policy.reads_result(call.decision.tool)
    step, sent = generator.send, None
    try:
        while True:
            token = call.current.set(call)
            try:
                item = step(sent)
            finally:
                call.current.reset(token)
            if keeps_items:
                items.append(item)
            try:
                step, sent = generator.send, (yield item)
            except GeneratorExit:
                generator.close()
                raise
            except BaseException as thrown:
                step, sent = generator.throw, thrown
    except StopIteration as stop:
        call.end(items)
        return stop.value
    except BaseException as error:
        call.end(error=error)
        raise


async def follow_async_generator(start: Callable[[], Awaitable[Started]]) -> AsyncGenerator[Any, Any]:
    """As `follow_generator`. An async generator cannot delegate to another, so this one awaits its own `start`."""
    call, generator = await start()
    items: list[Any] = []
    keeps_items = call.session.policy.reads_result(call.decision.tool)
    step, sent = generator.asend, None
    try:
        while True:
            token = call.current.set(call)
            try:
                item = await step(sent)
            finally:
                call.current.reset(token)
            if keeps_items:
                items.append(item)
            try:
                step, sent = generator.asend, (yield item)
            except GeneratorExit:
                await generator.aclose()
                raise
            except BaseException as thrown:
                step, sent = generator.athrow, thrown
    except StopAsyncIteration:
        await call.aend(items)
    except BaseException as error:
        await call.aend(error=error)
        raise


async def _await(call: AdmittedCall, work: Awaitable[Any]) -> Any:
    return await aend_when_done(call, await call.ainvoke(lambda: work, (), {}))


def _never_awaited(call: AdmittedCall, work: Awaitable[Any]) -> None:
    if isinstance(work, CoroutineType):
        work.close()
    call.end(error=_NEVER_STARTED)


def _end_as(call: AdmittedCall, future: Any) -> None:
    if future.cancelled():
        call.end(error="The work was cancelled.")
    elif (error := future.exception()) is not None:
        call.end(error=error)
    else:
        call.end(future.result())
