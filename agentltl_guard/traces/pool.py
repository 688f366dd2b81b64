"""Map over a stream in worker processes, in order, holding only a few items at a time."""

import pickle
import signal
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

from agentltl_guard.errors import InputError, PolicyWarning

Item = TypeVar("Item")
Result = TypeVar("Result")

_BATCH = 8
_work: Callable[[Any], Any]  # in a worker: sent once, so that its automata stay warm


def in_order(work: Callable[[Item], Result], items: Iterable[Item], jobs: int) -> Iterator[Result]:
    """Like `map`. The standard pools' own `map` would read all the items first."""
    if jobs == 1:
        yield from map(work, items)
        return
    from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
    from multiprocessing import get_context

    try:
        pickle.dumps(work)
    except (pickle.PicklingError, AttributeError) as error:
        raise InputError(f"With --jobs, predicates must be a module's own functions, not lambdas: {error}") from None
    pool = ProcessPoolExecutor(jobs, get_context("spawn"), _start, (work,))
    pending: deque[Future[list[Result]]] = deque()
    rest = iter(items)
    try:
        while batch := list(islice(rest, _BATCH)):
            pending.append(pool.submit(_do, batch))
            if len(pending) > 2 * jobs:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    except BrokenExecutor:
        raise InputError("A worker process was killed, perhaps for lack of memory. Try fewer jobs.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    # Both are the parent's to report, once.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.simplefilter("ignore", PolicyWarning)


def _do(batch: list[Any]) -> list[Any]:
    return [_work(item) for item in batch]
