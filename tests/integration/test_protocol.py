"""The protocol on its own: what no adapter's suite reaches, above all calls between two callbacks."""

import asyncio
import subprocess
import sys

import pytest

from agentltl_guard import Answer, Refused, SessionError
from agentltl_guard.integration import Integration, Said, ToolCall
from tests.adapters.shop import ASK_TO_DEPLOY, CHECK_FIRST, TWO_PAYMENTS, guard_of

pytestmark = pytest.mark.filterwarnings("ignore:.*There is no tool")
ONE_CHECK = {"at_most": {"call": "check", "times": 1}}
CHECK, DEPLOY = ToolCall("c", "check", {}), ToolCall("d", "deploy", {})


@pytest.fixture(params=["one process", "a process for each callback"])
def runs(request, tmp_path):
    """Gives a function that returns the run, as each callback would find it."""

    def runs(*rules):
        if request.param == "one process":
            integration = Integration(guard_of(*rules))
            return lambda **options: integration.run("chat", **options)
        store = f"sqlite:///{tmp_path}/guard.db"
        return lambda **options: Integration(guard_of(*rules, store=store)).run("chat", **options)

    return runs


@pytest.mark.parametrize(
    ("close", "unlocks", "counts"),
    [
        (lambda run: run.after("c", "fine"), True, True),
        (lambda run: run.after("c", error="broken"), False, True),
        (lambda run: run.open_calls.outcome_unknown("c"), False, True),
        (lambda run: run.open_calls.never_ran("c"), False, False),
        (lambda run: run.finish(), False, True),
        (lambda run: run.report(Said("user", "Hello?")), False, True),
    ],
    ids=["succeeded", "failed", "unknown", "never ran", "finish", "user"],
)
def test_a_call_between_two_callbacks_is_closed_once(runs, close, unlocks, counts):
    run = runs(CHECK_FIRST, ONE_CHECK)
    run().before(CHECK)
    assert list(run().open_calls.all()) == ["c"] and not run().session.check("deploy")
    close(run())
    assert run().after("c", "too late") == [] and run().session.running() == []
    assert (run().session.check("deploy").allowed, not run().session.check("check").allowed) == (unlocks, counts)


def test_a_refused_call_is_not_open(runs):
    run = runs(CHECK_FIRST)
    with pytest.raises(Refused):
        run().before(DEPLOY)
    assert run().after("d", "deployed") == [] and run().open_calls.all() == {}


def test_one_agents_finish_leaves_anothers_calls_open(runs):
    run = runs(CHECK_FIRST)
    run(agent="helper").before(CHECK)
    run().finish()
    run(agent="helper").after("c", "fine")
    assert run().session.check("deploy")


def test_the_calls_of_one_use_all_begin_or_none_does(runs):
    run, use, payment = runs(TWO_PAYMENTS), ToolCall("u", "batch", {}), ("pay", {})
    assert [each.allowed for each in run().before_all(use, [payment] * 3)] == [True, True, False]
    assert all(run().before_all(use, [payment] * 2, {"asked": True}))
    assert run().open_calls.all()["u"].details == {"asked": True}
    run().after("u")
    assert not run().session.running() and not run().session.check("pay")


def test_reserved_calls_keep_the_models_order_between_callbacks(runs):
    run, calls = runs(TWO_PAYMENTS), [ToolCall(f"c{n}", "pay", {"n": n}) for n in range(3)]
    run().reserve(calls)
    with pytest.raises(Refused):
        run().before(calls[2])
    assert run().before(calls[1]) and run().before(calls[0])


def test_a_refused_retry_between_callbacks_tells_the_first_outcome():
    run = Integration(guard_of(ONE_CHECK)).run("chat")
    run.reserve([CHECK])
    run.before(CHECK)
    run.after("c", error=TimeoutError("no reply"))
    with pytest.raises(Refused, match="no reply"):
        run.before(CHECK)


def test_a_pause_that_is_raised_is_resumed_with_the_answer(runs):
    def pause(request):
        raise InterruptedError(request.id)

    run = runs(ASK_TO_DEPLOY)
    run().reserve([DEPLOY])
    with pytest.raises(InterruptedError):
        run().admit(DEPLOY, ask=pause)
    assert run().admit(DEPLOY, ask=lambda request: Answer(True)).run(lambda: "deployed") == "deployed"


def test_an_announced_call_is_taken_over_by_a_decorated_tool():
    guard = guard_of(ONE_CHECK, CHECK_FIRST)
    check, run = guard.tool(lambda: "fine", name="check"), Integration(guard).run("chat")
    with run.before(CHECK):
        assert check() == "fine"
    run.after("c", "fine")
    assert run.session.check("deploy")
    with pytest.raises(SessionError):
        check()


def test_send_backs_are_counted_across_processes(runs):
    run = runs({"finally": "check"})
    assert [run().finish().send_back is not None for _ in range(4)] == [True, True, True, False]


async def test_a_caller_that_is_cancelled_while_a_person_thinks_holds_no_place():
    asked = asyncio.Event()

    async def approver(decision):
        asked.set()
        await asyncio.Event().wait()

    integration = Integration(guard_of(ASK_TO_DEPLOY, approver=approver))
    run = integration.run("chat")
    admitting = asyncio.create_task(integration.offload(run.admit, DEPLOY))
    await asked.wait()
    admitting.cancel()
    await asyncio.gather(admitting, return_exceptions=True)
    assert run.session.running() == []


@pytest.mark.parametrize(
    ("rule", "needs_history"),
    [
        ({"never": "drop"}, False),
        ({"only": ["read"]}, False),
        ({"never": {"call": "send", "after": "read"}}, True),
        ({"never": "drop", "mode": "stop"}, True),
        ({"require": {"tool": "pay", "with": {"amount": 1}}}, False),
        ({"before": {"first": "check", "then": "deploy", "since": "edit"}}, False),
        ({"ltl": "G !drop"}, False),
        ({"ltl": "G(read -> G !send)"}, True),
        ({"ltl": "G(send -> !O read)"}, True),
        (TWO_PAYMENTS, True),
        ({**TWO_PAYMENTS, "mode": "log"}, False),
    ],
)
def test_which_rules_a_fresh_history_would_loosen(rule, needs_history):
    assert Integration(guard_of(rule)).rules_that_need_history() == ["r0"] * needs_history


def test_the_protocol_loads_nothing_that_a_hook_cannot_afford():
    code = "import sys, agentltl_guard.integration; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"asyncio", "wrapt", "pydantic"} & set(loaded)
