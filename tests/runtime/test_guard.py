"""Sessions, decorators, wrapped executors and approvals, under threads and asyncio."""

import asyncio
import inspect
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentltl_guard import Guard, PolicyError, PolicyWarning, Refused, SessionError, StoreError
from tests.support import Clock, broken, call, policy, session_of

TWICE = {"at_most": {"call": "deploy", "times": 2}}
ORDER = {"before": ["fetch", "process"]}
ASK = {"never": "pay", "mode": "ask"}
pytestmark = pytest.mark.filterwarnings("ignore:.*There is no tool")


def test_a_refused_body_never_runs_and_the_message_says_what_to_do():
    rule = {"before": [{"tool": "read", "with": {"path": "$f"}}, {"tool": "write", "with": {"path": "$f"}}]}
    guard, written = Guard(policy(first={**rule, "why": "Unseen text.", "fix": "Read it."})), []

    @guard.tool
    def write(path: str, text: str = "") -> None:
        written.append(path)

    with guard.session(), pytest.raises(Refused) as refusal:
        write("a.py")
    for part in ("`write` did not run", "'first'", "Unseen text.", "Read it.", "read(path='a.py')"):
        assert part in str(refusal.value)
    assert (written, list(inspect.signature(write).parameters)) == ([], ["path", "text"])


def test_arguments_are_judged_with_defaults_on_functions_and_every_kind_of_method():
    guard = Guard(policy(r={"never": {"tool": "*", "with": {"env": "prod"}}}))

    class Tools:
        @guard.tool
        def method(self, env="prod"):
            return env

        @guard.tool
        @classmethod
        def outer(cls, env="prod"):
            return env

        @classmethod
        @guard.tool
        def inner(cls, env="prod"):
            return env

        @guard.tool
        @staticmethod
        def static(env="prod"):
            return env

        def late(self, env="prod"):
            return env

    tools = [Tools().method, Tools.outer, Tools.inner, Tools().static, guard.tool(Tools().late)]
    with guard.session():
        for tool in [*tools, lambda *args: Tools.method(Tools(), *args)]:
            assert tool("dev") == "dev"
            for arguments in ((), ("prod",)):
                with pytest.raises(Refused):
                    tool(*arguments)


def test_a_tool_outside_any_session_does_not_run():
    guard = Guard(policy(r=TWICE))
    with pytest.raises(SessionError, match=r"with guard\.session"):
        guard.tool(lambda: pytest.fail("ran"), name="deploy")()


def test_64_threads_with_a_limit_of_2_run_exactly_2():
    session, barrier, ran = session_of(r=TWICE), threading.Barrier(64), []
    execute = session.wrap(lambda name, arguments: ran.append(name))

    def attempt(_):
        barrier.wait()
        try:
            return execute("deploy", {})
        except Refused:
            return "refused"

    with ThreadPoolExecutor(64) as pool:
        assert (list(pool.map(attempt, range(64))).count("refused"), len(ran)) == (62, 2)


async def test_64_tasks_with_a_limit_of_2_run_exactly_2_in_each_session():
    guard = Guard(policy(r=TWICE))

    @guard.tool
    async def deploy():
        await asyncio.sleep(0)
        return "done"

    async def conversation():
        async with guard.session():
            return (await asyncio.gather(*(deploy() for _ in range(64)), return_exceptions=True)).count("done")

    assert await asyncio.gather(conversation(), conversation()) == [2, 2]
    assert inspect.iscoroutinefunction(deploy)


@pytest.mark.parametrize("ending", [ValueError, asyncio.CancelledError])
async def test_an_exception_or_a_cancellation_ends_the_call_as_failed(ending):
    guard = Guard(policy(order=ORDER, seen="G(failed(fetch) -> G !retry)"))

    async def execute(name, arguments):
        await asyncio.sleep(60 * (ending is asyncio.CancelledError))
        raise ValueError

    async with guard.session() as session:
        task = asyncio.create_task(guard.wrap(execute)("fetch", {}))
        await asyncio.sleep(0)
        if ending is asyncio.CancelledError:
            task.cancel()
        with pytest.raises(ending):
            await task
        assert [broken(session.check(tool)) for tool in ("process", "retry")] == [["order"], ["seen"]]
        assert session.running() == []


async def test_a_generator_succeeds_only_when_it_is_used_up():
    guard = Guard(policy(r=ORDER))

    @guard.tool(name="fetch")
    def lines():
        yield (yield 1)

    @guard.tool(name="fetch")
    async def chunks():
        yield 1

    with guard.session() as session:
        abandoned = lines()
        assert (next(abandoned), abandoned.send("echo")) == (1, "echo")
        abandoned.close()
        assert not session.check("process").allowed and not session.running()
        assert list(lines()) == [1, None] and session.check("process").allowed
    with guard.session() as session:
        assert [each async for each in chunks()] == [1] and session.check("process").allowed


def test_a_call_through_two_layers_counts_once_and_a_recursive_one_each_time():
    guard, ran = Guard(policy(r={"at_most": {"call": "deploy", "times": 3}})), []

    @guard.tool
    def deploy(again=False):
        ran.append(again)
        return again and deploy()

    execute = guard.wrap(lambda name, arguments: deploy(**arguments))
    with guard.session():
        execute("deploy", {})
        execute("deploy", {"again": True})
        with pytest.raises(Refused):
            execute("deploy", {})
    assert len(ran) == 3


def test_an_inner_layer_judges_the_defaults_and_hands_the_place_back():
    guard = Guard(policy(once={"at_most": {"call": "deploy", "times": 1}}, prod='G !deploy(env="prod")'))
    deploy = guard.tool(lambda env="prod": env, name="deploy")
    execute = guard.wrap(lambda name, arguments: deploy(**arguments))
    with guard.session():
        with pytest.raises(Refused, match="prod"):
            execute("deploy", {})
        assert execute("deploy", {"env": "dev"}) == "dev"


def test_a_block_reports_what_it_owed_and_never_hides_an_exception():
    guard = Guard(policy(r={"finally": "report"}))
    with guard.session() as session:
        pass
    assert (session.final.tool, broken(session.final)) == ("completed", ["r"])
    with pytest.raises(KeyError), guard.session() as session:
        raise KeyError
    assert session.final.tool == "failed" and not session.begin("report").allowed
    with guard.session("kept") as session:
        pass
    assert session.final is None and not session.end_turn().allowed


def test_a_finished_session_frees_its_monitor_and_a_late_ending_is_harmless():
    session = session_of(r={"at_most": {"call": {"tool": "a", "with": {"v": "$v"}}, "times": 1}}, o=ORDER)
    running = [session.begin("a", {"v": 1}), session.begin("fetch")]
    assert session.finish("timed_out").allowed
    for decision in running:
        session.end(decision)
    assert session._runner.storage.state.history.session.data == {}
    with pytest.raises(SessionError, match="Did you mean 'cancelled'"):
        session.finish("canceled")


def test_an_unmatched_ending_is_an_error():
    guard = Guard(policy(r=ORDER))
    session, other = guard.session(), guard.session()
    refused, foreign, done = session.begin("process"), other.begin("fetch"), call(session, "ls")
    mine = session.begin("fetch")
    for decision in (refused, foreign, done, session.check("fetch")):
        with pytest.raises(SessionError):
            session.end(decision)
    assert [each.call for each in session.running()] == [mine.call]


def test_calls_of_one_turn_are_concurrent():
    session = session_of(order=ORDER, twice=TWICE)
    decisions = session.begin_turn([("fetch", {}), ("process", {}), *[("deploy", {})] * 3])
    assert [each.allowed for each in decisions] == [True, False, True, True, False]
    assert "wait until fetch has finished, then call `process` again" in decisions[1].message


def test_warn_is_not_overridden_within_a_turn_by_a_retry_or_after_another_call():
    session = session_of(r={"never": "rm", "mode": "warn"})
    assert [each.action for each in session.begin_turn([("rm", {})] * 2)] == ["warn", "warn"]
    assert session.begin("rm", retry=True).action == "warn"
    call(session, "ls")
    assert [call(session, "rm").action for _ in range(2)] == ["warn", "allow"]


def test_check_and_allowed_tools_change_nothing():
    session = session_of(order=ORDER, twice=TWICE, halt={"never": "drop", "mode": "stop"}, ask=ASK, big="G !put(n > 1)")
    assert [session.check(tool).action for tool in ["deploy"] * 3 + ["drop", "ls"]] == ["allow"] * 3 + ["stop", "allow"]
    assert session.allowed_tools(["process", "deploy", "drop", "pay", "put"]) == ["deploy", "pay", "put"]
    call(session, "drop")
    assert session.allowed_tools(["ls"]) == []
    session.resume()
    assert call(session, "ls").allowed


@pytest.mark.parametrize("answer, allowed", [(True, True), (False, False), ("no", False), (KeyError(), False)])
@pytest.mark.parametrize("is_async", [False, True])
def test_only_a_plain_yes_from_the_approver_lets_a_call_through(answer, allowed, is_async):
    asked = []

    def approver(decision):
        asked.append(dict(decision.arguments))
        if isinstance(answer, Exception):
            raise answer
        return answer

    async def async_approver(decision):
        return approver(decision)

    guard = Guard(policy(r=ASK), approver=async_approver if is_async else approver)

    async def execute(name, arguments):
        return "paid"

    async def through_a_wrapper():
        paying = guard.session().wrap(execute)("pay", {"n": 1})
        return await asyncio.gather(paying, return_exceptions=True) == ["paid"]

    assert (call(guard.session(), "pay", n=1).allowed, asyncio.run(through_a_wrapper())) == (allowed, allowed)
    assert asked == [{"n": 1}] * 2


async def test_other_calls_go_on_while_a_person_thinks_and_limits_still_hold():
    answer = asyncio.Event()
    guard = Guard(policy(ask=ASK, once={"at_most": {"call": "pay", "times": 1}}), approver=lambda _: answer.wait())

    async def execute(name, arguments):
        return name

    execute = guard.session().wrap(execute)
    paying = asyncio.gather(*(execute("pay", {}) for _ in range(3)), return_exceptions=True)
    assert await execute("ls", {}) == "ls"
    answer.set()
    assert (await paying).count("pay") == 1


def test_a_missed_deadline_in_block_mode_is_reported_without_refusing():
    clock = Clock()
    session = Guard(policy(r={"finally": {"call": "ack", "since": "alert", "within": 60}}), clock=clock).session()
    call(session, "alert")
    clock.now += 61
    late = call(session, "ack")
    assert (late.allowed, broken(late), session.finish().allowed) == (True, ["r"], True)


def test_a_missing_argument_is_an_error_and_an_unknown_tool_is_reported():
    guard = Guard(policy(r={"never": {"tool": "write", "with": {"pth": "a"}}}))
    with pytest.raises(PolicyError, match="Did you mean 'path'"):
        guard.tool(lambda path: None, name="write")
    guard = Guard(policy(r={"never": "deplyo"}))
    guard.tool(lambda: None, name="deploy")
    with pytest.warns(PolicyWarning, match="Did you mean 'deploy'"):
        guard.session()
    with pytest.warns(PolicyWarning, match="no tool 'fetch'"):
        Guard(policy(r=ORDER)).wrap(lambda name, arguments: None, tools=["process"])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        Guard(policy(r=ORDER)).declare_tools(["fetch", "process"])


def test_a_state_that_a_rule_takes_for_a_tool_is_an_error():
    with pytest.raises(PolicyError, match="takes it for a tool"):
        session_of(r={"before": ["approved", "pay"]}).observe("approved")


@pytest.mark.parametrize(
    "rule, tool, arguments, meant",
    [
        ({"never": "drop_databse"}, "drop_database", {}, "drop_database"),
        ({"never": {"tool": "write", "where": {"path": "*.env"}}}, "write", {"file_path": "a.env"}, "file_path"),
    ],
)
@pytest.mark.parametrize("wrapper", ["guard", "session"])
def test_without_a_list_of_tools_a_typo_is_reported_once_and_its_call_refused(wrapper, rule, tool, arguments, meant):
    guard = Guard(policy(r=rule))
    with guard.session() as session, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        execute = (guard if wrapper == "guard" else session).wrap(lambda name, arguments: None)
        execute("list_files", {"folder": "."})
        for _ in range(2):
            with pytest.raises(Refused, match=f"this call has {meant!r}") as refusal:
                execute(tool, arguments)
            assert refusal.value.decision.obstacle == "misnamed"
    [warning] = caught
    assert warning.category is PolicyWarning and f"Did you mean {meant!r}" in str(warning.message)


def runs(execute, tool, **arguments):
    try:
        return execute(tool, arguments)
    except Refused:
        return False


@pytest.mark.filterwarnings("ignore::agentltl_guard.PolicyWarning")
@pytest.mark.parametrize("tools", [None, ["drop_database"]])
def test_only_a_list_of_tools_or_a_new_policy_lifts_the_refusal_for_a_typo(tools):
    guard = Guard(policy(r={"at_most": {"call": "drop_databse", "times": 1}}))
    execute = guard.wrap(lambda name, arguments: True, tools=tools)
    with guard.session():
        assert not runs(execute, "drop_database")
        assert runs(execute, "drop_databse")
        assert not runs(execute, "drop_database")
        guard.reload(policy(r={"never": "drop_databas"}))
        assert not runs(execute, "drop_database")
        guard.declare_tools(["drop_database", "drop_databas"])
        assert runs(execute, "drop_database")


@pytest.mark.filterwarnings("ignore::agentltl_guard.PolicyWarning")
@pytest.mark.parametrize(
    "rule, options, tool",
    [
        ({"never": "unlock_door"}, {}, "lock_door"),
        ({"never": "drop_databse", "mode": "log"}, {}, "drop_database"),
        ({"never": "drop_databse"}, {"shadow": True}, "drop_database"),
    ],
)
def test_a_near_miss_refuses_no_sibling_and_nothing_that_is_only_watched(rule, options, tool):
    assert runs(Guard(policy(r=rule), **options).session().wrap(lambda name, arguments: True), tool)


@pytest.mark.parametrize("scope", ["session", "project"])
def test_a_clock_that_steps_back_hands_nothing_back(scope):
    clock = Clock()
    rules = policy(
        hourly={"at_most": {"call": "deploy", "times": 1, "within": "1h"}, "scope": scope},
        fresh={"before": {"first": "test", "then": "push", "within": "10m"}, "scope": scope},
    )
    session = Guard(rules, clock=clock).session()
    call(session, "test")
    clock.now += 3600
    assert not call(session, "push").allowed
    clock.now -= 7200
    assert not call(session, "push").allowed
    assert call(session, "deploy").allowed
    clock.now += 7200
    assert not call(session, "deploy").allowed


def test_reading_writes_nothing_to_a_store(store):
    clock = Clock()
    rules = policy(ask=ASK, late={"finally": {"call": "ack", "since": "alert", "within": 60}, "mode": "stop"})
    guard = Guard(rules, store=store, clock=clock, lease=60)
    call(guard.session("chat"), "alert")
    guard.session("chat").begin("ls")
    clock.now += 3600
    before = guard.store.versions("session", "project")
    for reader in (guard, Guard(policy(other=TWICE), store=store, clock=clock)):
        for session in (reader.session("chat"), reader.session("new")):
            session.check("pay"), session.allowed_tools(["pay"]), session.running(), session.snapshot()
            session.note("kept"), reader.pending()
    assert guard.store.versions("session", "project") == before
    assert guard.pending() == []


def test_what_the_model_said_is_heard_only_by_a_policy_that_names_it(tmp_path):
    log = tmp_path / "audit.jsonl"
    assert Guard(policy(r=TWICE), audit=log).session().observe("assistant", {"text": "secret"}).allowed
    assert log.read_text() == ""
    assert (
        not session_of(r={"never": {"state": "assistant", "where": {"text": "*refund*"}}})
        .observe("assistant", {"text": "A refund!"})
        .allowed
    )


def test_what_has_happened_already_is_recorded_and_reported():
    session = session_of(order=ORDER, once={"at_most": {"call": "process", "times": 1}})
    [ran] = session.begin_turn([("process", {})], happened=True)
    assert (ran.allowed, broken(ran)) == (True, ["order"])
    assert broken(session.check("process")) == ["once", "order"]


def test_a_claim_that_is_too_large_hands_its_place_back():
    session = session_of(once={"at_most": {"call": "pay", "times": 1}}, prod='G !pay(env="prod")')
    [held] = session.begin_turn([("pay", {})])
    nested = []
    for _ in range(2_000):
        nested = [nested]
    assert not session.claim(held, {"env": "prod", "data": nested}).allowed
    assert session.running() == [] and session.begin("pay").allowed


def test_a_claim_that_the_store_cannot_take_is_refused_and_its_place_is_handed_back_later(tmp_path, monkeypatch):
    guard = Guard(policy(once={"at_most": {"call": "pay", "times": 1}}), store=f"sqlite:///{tmp_path / 'guard.db'}")
    session = guard.session("chat")
    [held] = session.begin_turn([("pay", {})])

    def fail(changes):
        raise StoreError("The disk is full.")

    with monkeypatch.context() as outage:
        outage.setattr(guard.store.backend, "commit", fail)
        refusal = session.claim(held, {})
    assert (refusal.allowed, refusal.obstacle) == (False, "store")
    assert session.begin("pay").allowed
