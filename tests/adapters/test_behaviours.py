"""What every adapter does alike. The drivers are found in drivers/; driving.py says what one is."""

import itertools
import json
import subprocess
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal

import pytest

from agentltl_guard import Answer, Guard, Policy, PolicyError, SessionError
from agentltl_guard.message_prefix import MESSAGE_PREFIX
from tests.adapters.driving import CutOff, Use, adapters
from tests.adapters.shop import ASK_TO_DEPLOY, CHECK, CHECK_FIRST, DEPLOY, TWO_PAYMENTS, guard_of, pay


def assert_each_call_has_one_answer(agent):
    assert Counter(answer.id for answer in agent.answers()) == Counter(call.id for call in agent.issued)


# 1. Refusals


@adapters()
def test_a_refused_tool_does_not_run_and_the_model_reads_why(start, shop):
    agent = start(guard_of(CHECK_FIRST))
    agent.run([DEPLOY], [CHECK], [DEPLOY])
    assert shop.ran == [("check", True), ("deploy", "prod")]
    assert MESSAGE_PREFIX in agent.answer(0) and "Nothing unchecked goes out." in agent.answer(0)
    assert "deployed" in agent.answer(2)
    assert_each_call_has_one_answer(agent)


@adapters()
def test_many_refusals_do_not_end_the_run(start, shop):
    agent = start(guard_of(CHECK_FIRST))
    agent.run(*[[Use("deploy", {"env": f"e{n}"})] for n in range(5)], [pay(1)])
    assert shop.ran == [("pay", 1)]


@adapters()
def test_conversations_share_no_history(start, shop):
    guard = guard_of(CHECK_FIRST)
    start(guard, shop.functions, "ann").run([CHECK])
    start(guard, shop.functions, "bob").run([DEPLOY])
    assert shop.did("deploy") == []


@adapters("users")
def test_a_stop_lasts_until_the_user_speaks(start, shop):
    agent = start(guard_of({"never": "deploy", "mode": "stop"}))
    agent.run([DEPLOY], [pay(1)])
    agent.run([pay(2)])
    assert shop.ran == [("pay", 2)]


@adapters("users")
def test_each_message_from_the_user_is_one_state(start, shop):
    said_yes = {"state": "user", "where": {"text": "yes*"}}
    agent = start(guard_of({"before": {"first": said_yes, "then": "pay", "since": "pay"}}))
    agent.run([pay(1)], text="Pay it.")
    agent.run(text="yes, do")
    agent.run([pay(2)], [pay(3)], text="Well?")
    assert shop.did("pay") == [2]


# 2. Turns


@adapters()
def test_the_first_two_of_eight_run(start, shop):
    for attempt in range(3):
        shop.ran.clear()
        agent = start(guard_of(TWO_PAYMENTS), shop.functions, f"chat{attempt}")
        agent.run([pay(amount) for amount in range(8)])
        assert shop.did("pay") == [0, 1]
        assert_each_call_has_one_answer(agent)


@adapters("turns")
def test_a_prerequisite_in_the_same_turn_does_not_count(start, shop):
    agent = start(guard_of(CHECK_FIRST))
    agent.run([CHECK, Use("deploy", {"env": "early"})], [DEPLOY])
    assert shop.did("deploy") == ["prod"]
    assert "again" in agent.answer(1)


@adapters()
def test_warn_lets_the_same_call_through_in_the_next_turn(start, shop):
    agent = start(guard_of({"never": "deploy", "mode": "warn"}))
    agent.run([DEPLOY], [DEPLOY])
    assert shop.did("deploy") == ["prod"] and MESSAGE_PREFIX in agent.answer(0)


@adapters("turns")
def test_repeating_a_call_within_a_turn_does_not_override_warn(start, shop):
    start(guard_of({"never": "deploy", "mode": "warn"})).run([DEPLOY, DEPLOY])
    assert shop.ran == []


# 3. Arguments


@adapters()
def test_defaults_are_judged(start, shop):
    start(guard_of({"never": {"tool": "deploy", "with": {"env": "prod"}}})).run([DEPLOY, Use("deploy", {"env": "dev"})])
    assert shop.did("deploy") == ["dev"]


@adapters()
def test_coerced_arguments_are_judged(start, shop):
    start(guard_of({"never": {"tool": "pay", "with": {"amount": 5}}})).run([pay("5"), pay("05"), pay(6)])
    assert shop.did("pay") == [6]


@adapters("turns")
def test_a_call_that_never_runs_takes_no_place(start, shop):
    agent = start(guard_of(TWO_PAYMENTS))
    agent.run([pay("lots"), pay(1)], [pay(2), pay(3)])
    assert shop.did("pay") == [1, 2]
    assert_each_call_has_one_answer(agent)


@adapters()
def test_invalid_arguments_and_unknown_tools_unlock_nothing(start, shop):
    agent = start(guard_of({"before": ["check*", "deploy"]}))
    agent.run([Use("check", {"ok": "perhaps"})], [Use("check_twice")], [DEPLOY], [pay(1)])
    assert shop.ran == [("pay", 1)]
    assert_each_call_has_one_answer(agent)


@adapters("malformed")
@pytest.mark.parametrize("beside", [[], [pay(0)]], ids=["alone", "beside another"])
def test_malformed_json_is_answered_and_unlocks_nothing(start, shop, beside):
    agent = start(guard_of(CHECK_FIRST))
    agent.run([Use("check", '{"ok": tr'), *beside], [DEPLOY], [pay(1)])
    assert shop.did("check") == shop.did("deploy") == [] and 1 in shop.did("pay")
    assert_each_call_has_one_answer(agent)


@adapters("reuses_ids")
def test_a_call_id_reused_in_later_turns_hides_nothing(start, shop):
    start(guard_of(TWO_PAYMENTS)).run(*[[pay(1, "same")]] * 4)
    assert shop.did("pay") == [1, 1]


@adapters("reuses_ids")
def test_a_call_id_reused_within_a_turn_hides_nothing(start, shop):
    start(guard_of(TWO_PAYMENTS)).run([pay(amount, "same") for amount in (1, 1, 1, 2)])
    assert shop.did("pay") == [1, 1]


# 4. Failures


@adapters()
def test_a_failure_unlocks_nothing(start, shop):
    agent = start(guard_of(CHECK_FIRST))
    agent.run([Use("check", {"ok": False})], [DEPLOY])
    assert shop.ran == [("check", False)]
    assert_each_call_has_one_answer(agent)


@adapters()
def test_a_failure_counts_against_a_limit(start, shop):
    start(guard_of({"at_most": {"call": "check", "times": 1}})).run([Use("check", {"ok": False})], [CHECK])
    assert shop.ran == [("check", False)]


@adapters()
@pytest.mark.parametrize(("status", "deployed"), [("green", ["prod"]), ("red", [])])
def test_results_are_read(start, shop, status, deployed):
    start(guard_of({"before": [{"tool": "check", "result": {"status": status}}, "deploy"]})).run([CHECK], [DEPLOY])
    assert shop.did("deploy") == deployed


# 5. Finishing


@adapters("finish")
def test_an_agent_is_sent_back_to_pay_what_it_owes(start, shop):
    ending = start(guard_of({"finally": "check"})).run("All done.", [CHECK])
    assert shop.ran == [("check", True)] and ending.debt is None


@adapters("finish")
def test_send_backs_are_bounded_and_the_conversation_goes_on(start, shop):
    agent = start(guard_of({"finally": "check"}), send_backs=2)
    ending = agent.run()
    assert agent.model_calls == 3 and ending.debt["rules"] == ["r0"] and "check" in ending.debt["message"]
    assert agent.run("Not yet.", "Nor now.", [CHECK]).debt is None
    assert shop.ran == [("check", True)]


@adapters("finish", "users")
def test_a_send_back_is_not_a_message_from_the_user(start, shop):
    agent = start(guard_of({"finally": "check"}, {"at_most": {"call": "pay", "times": 1, "since": {"state": "user"}}}))
    agent.run([pay(1)], "Done.", [pay(2)], [CHECK])
    assert shop.ran == [("pay", 1), ("check", True)]


# 6. Pausing and resuming


@adapters()
@pytest.mark.parametrize("approved", [True, False])
def test_the_guards_approver_answers_an_ask(start, shop, approved):
    asked = []
    agent = start(guard_of(ASK_TO_DEPLOY, approver=lambda decision: asked.append(decision.tool) or approved))
    if agent.run([DEPLOY], [pay(1)]).asking:
        agent.resume(False)
    assert shop.did("deploy") == ["prod"] * approved and asked == ["deploy"] and shop.did("pay") == [1]


@adapters("pauses")
@pytest.mark.parametrize("approved", [True, False])
@pytest.mark.parametrize("process", ["same", "new", "new, with a store"])
def test_pausing_counts_each_call_once(start, shop, tmp_path, approved, process):
    store = f"sqlite:///{tmp_path}/guard.db" if "store" in process else None
    rules = (ASK_TO_DEPLOY, TWO_PAYMENTS, {"at_most": {"call": "deploy", "times": 1}})
    agent = start(guard_of(*rules, store=store))
    assert agent.run([pay(1), DEPLOY]).asking == (agent.issued[1].id,)
    assert shop.did("deploy") == []
    if process != "same":
        agent = agent.restarted(guard_of(*rules, store=store))
    agent.script = [[pay(2), pay(3)]]
    assert agent.resume(approved) == (None, ())
    assert shop.did("deploy") == ["prod"] * approved and shop.did("pay") == [1, 2]
    assert_each_call_has_one_answer(agent)


@adapters("pauses")
def test_an_approval_is_for_one_call(start, shop):
    agent = start(guard_of(ASK_TO_DEPLOY))
    agent.run([DEPLOY], [DEPLOY])
    assert agent.resume(True).asking == (agent.issued[1].id,)
    assert shop.did("deploy") == ["prod"]


@adapters("pauses")
@pytest.mark.parametrize("process", ["same", "new"])
def test_a_no_holds_when_the_reason_to_ask_has_gone(start, shop, process):
    now = [0.0]
    rule = {"at_most": {"call": "pay", "times": 1, "within": "1m"}, "mode": "ask"}
    agent = start(guard_of(rule, clock=lambda: now[0]))
    assert agent.run([pay(1)], [pay(2)]).asking
    now[0] += 3600
    if process == "new":
        agent = agent.restarted(guard_of({**rule, "at_most": {"call": "pay", "times": 5}}))
    agent.resume(False)
    assert shop.did("pay") == [1]


@adapters("pauses", "finish")
def test_a_paused_run_that_is_never_resumed_holds_nothing_up(start, shop):
    agent = start(guard_of(ASK_TO_DEPLOY, TWO_PAYMENTS))
    assert agent.run([pay(1), DEPLOY]).asking
    agent.abandon()
    assert agent.run([pay(2), pay(3)]) == (None, ())
    assert shop.ran == [("pay", 1), ("pay", 2)]


@adapters("history")
def test_a_resumed_conversation_remembers_its_past(start, shop):
    agent = start(guard_of(CHECK_FIRST, TWO_PAYMENTS))
    agent.run([pay(1), pay("lots")], [CHECK])
    agent.restarted(guard_of(CHECK_FIRST, TWO_PAYMENTS)).run([pay(2), pay(3), DEPLOY])
    assert shop.did("pay") == [1, 2] and shop.did("deploy") == ["prod"]


@adapters("history")
def test_failures_and_refusals_in_a_resumed_past_stay_what_they_were(start, shop):
    rules = (CHECK_FIRST, TWO_PAYMENTS, {"never": {"tool": "pay", "with": {"amount": 9}}})
    agent = start(guard_of(*rules))
    agent.run([Use("check", {"ok": False}), pay(9), pay(1)])
    agent.restarted(guard_of(*rules)).run([DEPLOY, pay(2), pay(3)])
    assert shop.did("deploy") == [] and shop.did("pay") == [1, 2]


@adapters("history")
def test_a_resumed_past_is_judged_by_the_arguments_that_the_tools_got(start, shop):
    rule = {"at_most": {"call": {"tool": "deploy", "with": {"env": "prod"}}, "times": 1}}
    agent = start(guard_of(rule))
    agent.run([DEPLOY])
    agent.restarted(guard_of(rule)).run([DEPLOY])
    assert shop.did("deploy") == ["prod"]


@adapters("history")
def test_a_stored_past_is_not_counted_again(start, shop, tmp_path):
    store = f"sqlite:///{tmp_path}/guard.db"
    agent = start(guard_of(TWO_PAYMENTS, store=store))
    agent.run([pay(1)])
    agent.restarted(guard_of(TWO_PAYMENTS, store=store)).run([pay(2), pay(3)])
    assert shop.did("pay") == [1, 2]


def in_turn(start, *rules):
    """Yields two workers without a store by turns, each with the messages as the other has left them."""
    guards = [guard_of(*rules), guard_of(*rules)]
    agent = start(guards[0])
    for turn in itertools.count(1):
        yield agent
        agent = agent.restarted(guards[turn % 2])


@adapters("history")
def test_workers_that_take_turns_learn_each_others_calls_from_the_messages(start, shop):
    workers = in_turn(start, CHECK_FIRST, {"at_most": {"call": "pay", "times": 4}})
    next(workers).run([pay(1), DEPLOY])
    next(workers).run([CHECK, pay(2), pay("lots")])
    next(workers).run([pay(3), DEPLOY])
    next(workers).run([pay(4), pay(5)])
    next(workers).run([pay(6)])
    assert shop.did("pay") == [1, 2, 3, 4] and shop.did("deploy") == ["prod"]


@adapters("history", "reuses_ids")
def test_workers_that_take_turns_are_not_misled_by_a_reused_id(start, shop):
    workers = in_turn(start, {"at_most": {"call": "pay", "times": 3}})
    for amount in range(5):
        next(workers).run([pay(amount, "same")])
    assert shop.did("pay") == [0, 1, 2]


@adapters("history", "pauses")
@pytest.mark.parametrize("approved", [True, False])
def test_a_run_that_paused_in_one_worker_and_went_on_in_another_counts_once(start, shop, approved):
    workers = in_turn(start, ASK_TO_DEPLOY, {"at_most": {"call": ["pay", "deploy"], "times": 4}})
    next(workers).run([CHECK])
    next(workers).run([pay(1), DEPLOY])
    next(workers).resume(approved)
    next(workers).run([pay(2)])
    next(workers).run([pay(3), pay(4), pay(5)])
    assert shop.did("deploy") == ["prod"] * approved and shop.did("pay") == [1, 2, 3, 4][: 4 - approved]


@adapters("history", "users")
@pytest.mark.parametrize(("replies", "paid"), [(["Yes."], [1]), (["No.", "Yes."], [])])
def test_a_yes_is_for_what_was_last_put_to_the_user_by_any_worker(start, shop, replies, paid):
    workers = in_turn(start, CONFIRM)
    next(workers).run(text="Hello.")
    next(workers).run([pay(1)], text="Pay.")
    for reply in replies[:-1]:
        next(workers).run(text=reply)
    next(workers).run([pay(1)], text=replies[-1])
    assert shop.did("pay") == paid


# 7. Set-up


@adapters()
def test_rules_are_checked_against_the_schemas(start, shop):
    with pytest.raises(PolicyError, match=r"no argument 'amout'\. Did you mean 'amount'"):
        start(guard_of({"never": {"tool": "pay", "with": {"amout": 5}}})).run([pay(5)])
    assert shop.ran == []


@adapters("hosted")
def test_a_rule_on_a_tool_that_cannot_be_intercepted_is_an_error(start, shop):
    with pytest.raises(PolicyError, match="cannot intercept the tool 'web_search'"):
        start(guard_of({"never": "web_*"}), hosted=True).run([pay(1)])
    assert shop.ran == []
    start(guard_of(TWO_PAYMENTS), hosted=True).run([pay(1)])
    assert shop.ran == [("pay", 1)]


@adapters("hides")
def test_tools_that_are_certain_to_be_refused_can_be_hidden(start, shop):
    agent = start(guard_of(CHECK_FIRST), hide_tools=True)
    agent.run([DEPLOY], [CHECK], [DEPLOY])
    assert ["deploy" in names for names in agent.offered] == [False, False, True, True]
    assert shop.did("deploy") == ["prod"]
    assert_each_call_has_one_answer(agent)


@adapters("explains")
def test_the_rules_can_be_put_in_the_system_prompt(start):
    agent = start(guard_of(CHECK_FIRST), explain_rules=True)
    agent.run([CHECK])
    assert "Be brief." in agent.prompt and agent.prompt.count("Nothing unchecked goes out.") == 1


# 8. One meaning


@adapters()
def test_live_verdicts_equal_a_replay_of_the_record(start, shop, tmp_path):
    from agentltl_guard.traces.readers import read_runs
    from agentltl_guard.traces.scoring import replay_trace

    guard = guard_of(CHECK_FIRST, TWO_PAYMENTS, audit=tmp_path / "audit.jsonl")
    agent = start(guard)
    agent.run([DEPLOY, pay(1)], [Use("check", {"ok": False})], [DEPLOY], [CHECK, pay("2"), pay(3)], [DEPLOY])
    refused = [(n, call.tool) for n, call in enumerate(agent.issued) if MESSAGE_PREFIX in agent.answer(n)]
    assert refused == [(0, "deploy"), (3, "deploy"), (6, "pay")]
    (run,) = read_runs(tmp_path / "audit.jsonl")
    replay = replay_trace(run, guard.policy)
    assert replay.calls == 8 and [(each.index, each.tool) for each in replay.refused] == refused


@adapters()
def test_a_decorated_tool_counts_once(start, shop, tmp_path):
    guard = guard_of(TWO_PAYMENTS, CHECK_FIRST, audit=tmp_path / "audit.jsonl")
    agent = start(guard, [guard.tool(function) for function in shop.functions])
    agent.run([pay(1)], [Use("check", {"ok": False})], [pay(2), pay(3), DEPLOY])
    assert shop.did("pay") == [1, 2] and shop.did("deploy") == []
    events = Counter(json.loads(line)["event"] for line in (tmp_path / "audit.jsonl").read_text().splitlines())
    assert (events["begin"], events["end"]) == (5, 3)


# 9. Calls that must not run, and calls that ran


@adapters("cuts_off")
def test_no_call_of_a_turn_that_was_cut_off_runs(start, shop):
    agent = start(guard_of(TWO_PAYMENTS))
    agent.run(CutOff([pay(1), DEPLOY]), [pay(2), pay(3)])
    assert shop.did("deploy") == [] and shop.did("pay") == [2, 3] and "cut off" in agent.answer(1)
    assert_each_call_has_one_answer(agent)


@adapters()
def test_a_result_that_says_it_failed_unlocks_nothing(start, shop):
    def check() -> dict[str, object]:
        """Run the checks."""
        return {"success": False}

    start(guard_of(CHECK_FIRST), [check, shop.deploy]).run([CHECK], [DEPLOY])
    assert shop.ran == []


@dataclass
class Report:
    status: str
    success: bool = True


FAILURES = {
    "process": lambda: subprocess.CompletedProcess("make", 1),
    "exception": lambda: ValueError("red"),
    "record": lambda: Report("red", success=False),
    "mapping": lambda: {"success": False, "cost": Decimal(1)},
}


@adapters("objects", "history")
@pytest.mark.parametrize("failure", FAILURES.values(), ids=FAILURES)
def test_an_object_that_says_it_failed_unlocks_nothing_now_or_after_a_restart(start, shop, failure):
    def check() -> object:
        """Run the checks."""
        return failure()

    agent = start(guard_of(CHECK_FIRST), [check, shop.deploy])
    agent.run([CHECK], [DEPLOY])
    agent.restarted(guard_of(CHECK_FIRST)).run([DEPLOY])
    assert shop.ran == []


@adapters("objects")
def test_rules_read_the_fields_of_an_object_that_the_model_gets_as_text(start, shop):
    def check() -> object:
        """Run the checks."""
        return Report("green")

    rule = {"before": [{"tool": "check", "result": {"status": "green"}}, "deploy"]}
    start(guard_of(rule), [check, shop.deploy]).run([CHECK], [DEPLOY])
    assert shop.did("deploy") == ["prod"]


@adapters("retries")
@pytest.mark.parametrize("stored", [False, True])
def test_a_refused_retry_tells_how_the_first_attempt_ended(start, shop, tmp_path, stored):
    store = f"sqlite:///{tmp_path}/guard.db" if stored else None
    agent = start(guard_of({"at_most": {"call": "check", "times": 1}}, store=store), retries=1)
    agent.run([Use("check", {"ok": False})])
    assert shop.did("check") == [False]
    assert "the checks broke" in agent.answer(0) and "did not run" not in agent.answer(0)


# 10. Context, and what the model says


def own_payments_only():
    rule = {"id": "own", "require": {"tool": "pay", "that": "args.amount == context.account"}}
    return Guard(Policy.from_dict({"context": ["account"], "rules": [rule]}))


@adapters("context")
def test_rules_read_the_frameworks_own_context(start, shop):
    guard = own_payments_only()
    start(guard, shop.functions, "ann", context={"account": 1}).run([pay(1), pay(2)])
    start(guard, shop.functions, "bob", context={"account": 2}).run([pay(1), pay(2)])
    start(guard, shop.functions, "nobody").run([pay(1), pay(2)])
    assert shop.ran == [("pay", 1), ("pay", 2)]


@adapters("context", "pauses")
def test_another_context_cannot_take_over_a_conversation(start, shop):
    guard = own_payments_only()
    start(guard, context={"account": 1}).run([pay(1)])
    with pytest.raises(SessionError, match="another context"):
        start(guard, context={"account": 2}).run([pay(2)])
    assert shop.did("pay") == [1]


@adapters("assistant")
def test_what_the_model_says_is_a_state(start, shop):
    agent = start(guard_of({"before": [{"state": "assistant", "where": {"text": "*fee*"}}, "pay"]}))
    agent.run([pay(1)], "Shall I go on?")
    agent.run("There is a fee.")
    agent.run([pay(2)])
    assert shop.did("pay") == [2]


@adapters("assistant", "finish")
def test_last_words_that_break_a_rule_send_the_agent_back(start):
    agent = start(guard_of({"never": {"state": "assistant", "where": {"text": "*guarantee*"}}}))
    assert agent.run("I guarantee it.", "I hope so.").debt is None and agent.model_calls == 2


# 11. People

CONFIRM = {"never": "pay", "mode": "confirm"}


@adapters("users")
def test_a_yes_from_the_user_confirms_the_call_that_was_put_to_them(start, shop):
    agent = start(guard_of(CONFIRM))
    assert not agent.run([pay(1)], text="Pay.").asking
    agent.run([pay(2)], [pay(1)], [pay(1)], text="Yes.")
    agent.run([pay(2)], text="I never said yes.")
    assert shop.did("pay") == [1]


@adapters(without=["users"])
def test_where_no_user_is_seen_confirm_is_ask(start, shop):
    start(guard_of(CONFIRM, approver=lambda decision: decision.arguments["amount"] == 1)).run([pay(1)], [pay(2)])
    assert shop.did("pay") == [1]


@adapters("notes")
def test_the_note_of_a_no_reaches_the_model_and_the_question_is_closed(start, shop):
    agent = start(guard_of(ASK_TO_DEPLOY))
    agent.run([DEPLOY])
    assert [approval.tool for approval in agent.guard.pending()] == ["deploy"]
    agent.resume(False, note="Wait until Monday.")
    assert "Wait until Monday." in agent.answer(0) and agent.guard.pending() == [] and shop.ran == []


@adapters()
def test_the_note_of_the_guards_approver_reaches_the_model(start, shop):
    agent = start(guard_of(ASK_TO_DEPLOY, approver=lambda _: Answer(False, note="Wait until Monday.")))
    agent.run([DEPLOY])
    assert "Wait until Monday." in agent.answer(0) and shop.ran == []


@adapters("edits")
@pytest.mark.parametrize(("edited", "paid"), [(90, [90]), (13, [])])
def test_an_approvers_edit_is_judged_and_run_as_the_new_call(start, shop, edited, paid):
    rules = ({"never": "pay", "mode": "ask"}, {"never": {"tool": "pay", "with": {"amount": 13}}})
    agent = start(guard_of(*rules, approver=lambda _: Answer(True, arguments={"amount": edited})))
    agent.run([pay(300)])
    assert shop.did("pay") == paid and ("paid" in agent.answer(0)) == bool(paid)


@adapters("tells_edits")
def test_the_model_is_told_of_an_edit(start):
    agent = start(guard_of({"never": "pay", "mode": "ask"}, approver=lambda _: Answer(True, arguments={"amount": 90})))
    agent.run([pay(300)])
    assert agent.answer(0).startswith("paid") and 'It ran with: {"amount": 90}' in agent.answer(0)


@adapters("pauses")
def test_an_approval_that_another_worker_gave_holds_when_the_run_resumes(start, shop, tmp_path):
    store = f"sqlite:///{tmp_path}/guard.db"
    agent = start(guard_of(ASK_TO_DEPLOY, store=store))
    agent.run([DEPLOY])
    other = guard_of(ASK_TO_DEPLOY, store=store)
    other.approve(other.pending()[0].id, by="dana")
    assert not agent.restarted(other).resume(True).asking and shop.did("deploy") == ["prod"]


@adapters("pauses")
def test_a_yes_that_comes_too_late_lets_nothing_run(start, shop):
    now = [0.0]
    agent = start(guard_of(ASK_TO_DEPLOY, clock=lambda: now[0]))
    agent.run([DEPLOY])
    now[0] += 2 * 3600
    assert not agent.resume(True).asking and shop.ran == [] and "lapsed" in agent.answer(0)


# 12. Shadow and reload


@adapters()
@pytest.mark.parametrize("store", [None, "sqlite:///{}/no/such/file/guard.db"], ids=["in memory", "failing store"])
def test_in_shadow_everything_runs_and_nobody_is_asked(start, shop, tmp_path, store):
    (tmp_path / "no").write_text("a file where the folder should be")
    rules = (ASK_TO_DEPLOY, TWO_PAYMENTS, {"finally": "check"})
    agent = start(guard_of(*rules, shadow=True, store=store and store.format(tmp_path)))
    assert not agent.run([DEPLOY, pay(1), pay(2)], [pay(3)]).asking
    assert shop.did("deploy") == ["prod"] and shop.did("pay") == [1, 2, 3] and agent.model_calls == 3


@adapters("context", "pauses")
def test_in_shadow_another_context_stops_nothing(start, shop):
    guard = Guard(own_payments_only().policy, shadow=True)
    start(guard, context={"account": 1}).run([pay(1)])
    start(guard, context={"account": 2}).run([pay(2)])
    assert shop.did("pay") == [1, 2]


@adapters("objects", "pauses")
def test_in_shadow_the_framework_itself_answers_invalid_arguments(start):
    agent = start(guard_of(TWO_PAYMENTS, shadow=True))
    agent.run([pay("lots")])
    assert agent.answer(0) and MESSAGE_PREFIX not in agent.answer(0)


@adapters()
def test_a_reloaded_policy_applies_to_an_agent_that_is_already_built(start, shop):
    agent = start(guard_of(TWO_PAYMENTS))
    agent.run([pay(1), DEPLOY])
    agent.guard.reload(guard_of(TWO_PAYMENTS, {"never": {"tool": "deploy", "with": {"env": "prod"}}}).policy)
    agent.run([pay(2), pay(3), DEPLOY])
    assert shop.did("pay") == [1, 2] and shop.did("deploy") == ["prod"]


@adapters("explains", "hosted")
def test_the_prompt_and_the_checks_at_set_up_follow_a_reload(start):
    agent = start(guard_of(TWO_PAYMENTS), explain_rules=True, hosted=True)
    agent.run()
    agent.guard.reload(guard_of(CHECK_FIRST).policy)
    agent.run()
    assert "Nothing unchecked goes out." in agent.prompt
    agent.guard.reload(guard_of({"never": "web_search"}).policy)
    with pytest.raises(PolicyError, match="cannot intercept"):
        agent.run()


@adapters("users", "history")
@pytest.mark.parametrize("was_put_to_the_user", [True, False])
def test_a_yes_after_a_restart_covers_only_what_was_put_to_the_user(start, shop, was_put_to_the_user):
    rules = (CONFIRM, {"before": ["check", "pay"]})
    agent = start(guard_of(*rules))
    agent.run(*([[CHECK], [pay(1)]] if was_put_to_the_user else [[pay(1)], [CHECK]]))
    agent.restarted(guard_of(*rules)).run([pay(2)], [pay(1)], text="Yes.")
    assert shop.did("pay") == [1] * was_put_to_the_user
