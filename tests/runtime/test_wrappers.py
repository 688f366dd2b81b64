"""`@guard.tool` and `guard.wrap`: which arguments they see, and when the work that a tool returns is done."""

import asyncio
import copy
import functools
import gc
import inspect
import pickle
import threading
from collections import namedtuple
from concurrent.futures import Future, ThreadPoolExecutor
from types import MappingProxyType

import pytest

from agentltl_guard import Answer, Guard, Refused
from tests.support import policy

pytestmark = pytest.mark.filterwarnings("ignore:.*There is no tool")
ORDER = {"before": ["fetch", "process"]}
NOT_PROD = {"never": {"tool": "deploy", "with": {"env": "prod"}}}


def deploy(env="prod", **options):
    return env


def without_wraps(function):
    def wrapper(*positional, **named):
        return function(*positional, **named)

    return wrapper


class Logged:
    def __init__(self, function):
        self.function = function

    def __call__(self, *positional, **named):
        return self.function(*positional, **named)


def is_refused(tool, *args, **kwargs):
    try:
        tool(*args, **kwargs)
    except Refused:
        return True
    return False


def test_what_a_partial_fixes_is_judged():
    guard = Guard(policy(r=NOT_PROD, zone={"never": {"tool": "deploy", "with": {"zone": "eu"}}}))

    def refused(*args, **kwargs):
        return is_refused(guard.tool(functools.partial(deploy, *args, **kwargs), name="deploy"))

    with guard.session():
        assert refused("prod") and refused(env="prod") and refused("dev", zone="eu") and not refused("dev")


@pytest.mark.parametrize("decorator", [without_wraps, Logged])
def test_what_a_decorator_hides_is_unknown(decorator):
    guard = Guard(policy(r=NOT_PROD))
    tool = guard.tool(decorator(deploy), name="deploy")
    with guard.session():
        assert is_refused(tool, "prod") and is_refused(tool) and is_refused(tool, env="prod")
        assert tool(env="dev") == "dev"


def test_a_tool_that_really_takes_any_keywords_lacks_those_not_given():
    guard = Guard(policy(r=NOT_PROD))
    with guard.session():
        assert guard.tool(lambda *paths, **options: "ran", name="deploy")("a") == "ran"


@pytest.fixture(params=["wrap", "decorator"])
def fetching(request):
    """Guards `fetch`, a plain function that returns its work, and gives the session."""

    def guarded(work):
        guard = Guard(policy(r=ORDER))
        session = guard.session()
        if request.param == "wrap":
            return session, session.wrap(lambda name, arguments: work())("fetch", {})
        with guard.session("named") as session:
            return session, guard.tool(without_wraps(work), name="fetch")()

    return guarded


def state_of(session):
    return "running" if session.running() else "succeeded" if session.check("process") else "failed"


def lines(fails=False):
    yield 1
    if fails:
        raise ValueError


async def chunks(fails=False):
    for line in lines(fails):
        yield line


async def download(fails=False):
    await asyncio.sleep(0)
    return list(lines(fails))


async def finish(work):
    if inspect.isgenerator(work):
        return list(work)
    if inspect.isasyncgen(work):
        return [item async for item in work]
    return await (asyncio.wrap_future(work) if isinstance(work, Future) else work)


WORK = {
    "generator": lines,
    "async generator": chunks,
    "coroutine": download,
    "task": lambda fails: asyncio.create_task(download(fails)),
}


@pytest.mark.parametrize("kind", WORK)
@pytest.mark.parametrize("fails", [False, True])
async def test_returned_work_ends_the_call_when_it_is_done(fetching, kind, fails):
    session, work = fetching(lambda: WORK[kind](fails))
    assert state_of(session) == "running" and isinstance(work, asyncio.Task) == (kind == "task")
    assert inspect.iscoroutine(work) == (kind == "coroutine")
    (outcome,) = await asyncio.gather(finish(work), return_exceptions=True)
    assert (state_of(session), outcome == [1]) == (("failed", False) if fails else ("succeeded", True))


@pytest.mark.parametrize("fails", [False, True])
def test_a_threads_future_has_ended_the_call_before_its_result_can_be_read(fetching, fails):
    go = threading.Event()
    with ThreadPoolExecutor() as pool:
        session, future = fetching(lambda: pool.submit(lambda: go.wait() and list(lines(fails))))
        assert state_of(session) == "running"
        go.set()
        assert (future.exception() is not None, state_of(session)) == (fails, "failed" if fails else "succeeded")


def test_a_cancelled_future_has_failed(fetching):
    session, future = fetching(Future)
    assert future.cancel() and future.cancelled() and state_of(session) == "failed"


@pytest.mark.parametrize("kind", ["coroutine", "task"])
async def test_work_that_is_cancelled_before_its_first_step_has_failed(fetching, kind):
    session, work = fetching(lambda: WORK[kind](False))
    task = asyncio.ensure_future(work)
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    assert state_of(session) == "failed"


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
@pytest.mark.parametrize("kind", ["generator", "async generator", "coroutine"])
def test_work_that_is_dropped_has_failed(fetching, kind):
    session, work = fetching(lambda: WORK[kind](False))
    del work
    gc.collect()
    assert state_of(session) == "failed"


async def test_a_generator_that_an_async_executor_returns_is_followed_too():
    async def execute(name, arguments):
        return lines(fails=True)

    session = Guard(policy(r=ORDER)).session()
    with pytest.raises(ValueError):
        list(await session.wrap(execute)("fetch", {}))
    assert state_of(session) == "failed"


def test_a_decorated_generator_behind_an_executor_counts_once():
    guard = Guard(policy(r={"at_most": {"call": "fetch", "times": 1}}))
    fetch = guard.tool(lines, name="fetch")
    with guard.session():
        assert list(guard.wrap(lambda name, arguments: fetch())("fetch", {})) == [1]


module_guard = Guard(policy(r={"never": "wipe"}))


@module_guard.tool
def wipe():
    return "wiped"


class Disk:
    @module_guard.tool
    def wipe(self):
        return "wiped"


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda tool: pickle.loads(pickle.dumps(tool))])
@pytest.mark.parametrize("tool", [wipe, Disk().wipe], ids=["function", "method"])
def test_a_copy_of_a_guarded_tool_is_guarded(duplicate, tool):
    with module_guard.session():
        assert is_refused(duplicate(tool))


async def test_an_approvers_edit_is_what_runs():
    guard = Guard(policy(r={"never": "pay", "mode": "ask"}), approver=lambda _: Answer(True, arguments={"amount": 90}))

    def pay(amount, currency="EUR"):
        return amount, currency

    async def execute(name, arguments):
        return pay(**arguments)

    async with guard.session() as session:
        assert guard.tool(pay)(300) == (90, "EUR") and await guard.wrap(execute)("pay", {"amount": 300}) == (90, "EUR")
        assert not session.running()


@pytest.mark.parametrize("arguments", [None, MappingProxyType({"env": "dev"}), namedtuple("Given", "env")("dev")])
def test_an_executor_takes_any_kind_of_arguments_and_gets_them_unchanged(arguments):
    assert Guard(policy(r=NOT_PROD)).session().wrap(lambda name, given: given)("deploy", arguments) is arguments


def test_positions_are_unknown_behind_a_decorator_that_passes_an_argument_of_its_own():
    def with_connection(function):
        return functools.wraps(function)(lambda *args, **kwargs: function("connection", *args, **kwargs))

    guard = Guard(policy(not_prod=NOT_PROD))
    deploy = guard.tool(with_connection(lambda connection, env: env), name="deploy")
    with guard.session():
        assert deploy(env="dev") == "dev"
        with pytest.raises(Refused, match="`env` is unknown"):
            deploy("prod")
