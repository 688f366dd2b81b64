"""Approvals as records: found and answered by id, in memory and from another worker."""

import json
import logging
import pickle
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from agentltl_guard import Answer, ApprovalError, Guard, Policy, SessionError
from tests.support import Clock, call, command, policy

RULES = policy(
    large={"never": {"tool": "refund", "where": {"amount": "???"}}, "mode": "ask", "why": "Large refunds need a look."},
    closed={"never": {"tool": "refund", "with": {"order": "closed"}}},
)


class Workers:
    """The guard that runs the agent, and one that takes the answers. Without a store they are the same."""

    def __init__(self, store):
        self.clock = Clock()
        self.agent = Guard(RULES, store=store, clock=self.clock)
        self.desk = Guard(RULES, store=store, clock=self.clock) if store else self.agent
        self.session = self.agent.session("chat")

    def refund(self, amount="300", order="A"):
        return call(self.session, "refund", order=order, amount=amount)


@pytest.fixture(params=["memory", "sqlite"])
def workers(request, tmp_path):
    return Workers(None if request.param == "memory" else f"sqlite:///{tmp_path / 'guard.db'}")


def test_another_worker_finds_and_approves_a_call_for_one_run(store):
    workers = Workers(store)
    asked = workers.refund()
    [waiting] = workers.desk.pending()
    assert json.loads(json.dumps(waiting.to_json())) == {
        "id": asked.approval,
        "session": "chat",
        "subject": "call",
        "tool": "refund",
        "arguments": {"order": "A", "amount": "300"},
        "rules": ["large"],
        "prompt": asked.prompt,
        "asked_at": workers.clock.now,
        "expires_at": workers.clock.now + 3600,
    }
    workers.clock.now += 600
    workers.desk.approve(waiting.id, by="dana")
    assert workers.desk.pending() == []
    assert [workers.refund(amount).action for amount in ("301", "300", "300")] == ["ask", "allow", "ask"]


def test_repeating_a_waiting_call_adds_no_approval_but_a_twin_in_its_turn_does(workers):
    assert workers.refund().approval == workers.refund().approval
    assert len(workers.desk.pending()) == 1
    twins = workers.session.begin_turn([("refund", {"order": "A", "amount": "300"})] * 2)
    for twin in twins:
        workers.desk.approve(twin.approval)
    assert [workers.refund().action for _ in range(3)] == ["allow", "allow", "ask"]


def test_a_question_lapses_and_so_does_an_unused_yes(workers):
    lapsed = workers.refund()
    workers.clock.now += 3600
    assert workers.desk.pending() == []
    with pytest.raises(ApprovalError, match="lapsed"):
        workers.desk.approve(lapsed.approval)
    with pytest.raises(ApprovalError, match="lapsed"):
        workers.session.approve(lapsed)

    workers.desk.approve(workers.refund().approval)
    workers.clock.now += 3600
    assert workers.refund().action == "ask"


@pytest.mark.parametrize(
    "overtake",
    [
        lambda workers, id: workers.desk.approve(id),
        lambda workers, id: workers.desk.decline(id),
        lambda workers, id: workers.session.withdraw(id),
        lambda workers, id: workers.session.finish("cancelled"),
        lambda workers, id: workers.agent.forget("chat"),
    ],
)
def test_an_answer_that_was_overtaken_is_an_error(workers, overtake):
    id = workers.refund().approval
    overtake(workers, id)
    assert workers.desk.pending() == []
    for answer in (workers.desk.approve, workers.desk.decline):
        with pytest.raises(ApprovalError, match=id):
            answer(id)


def test_a_call_that_went_ahead_by_itself_can_no_longer_be_approved():
    guard = Guard(policy(tested={"before": ["test", "deploy"], "mode": "ask"}))
    session = guard.session()
    asked = call(session, "deploy")
    assert call(session, "test").allowed and call(session, "deploy").allowed
    with pytest.raises(ApprovalError):
        guard.approve(asked.approval)


def test_the_note_of_a_decline_reaches_the_model_until_the_user_writes(workers):
    workers.desk.decline(workers.refund().approval, by="dana", note="Offer a voucher.")
    declined = workers.refund()
    assert (declined.action, declined.obstacle) == ("block", "declined")
    assert "Offer a voucher." in declined.message and workers.desk.pending() == []
    workers.session.observe("user", {"text": "Please ask again."})
    assert workers.refund().action == "ask"


@pytest.mark.parametrize("amount", ["90", "200"])
def test_an_edit_approves_the_new_call_and_not_the_old_one(workers, amount):
    workers.desk.approve(workers.refund().approval, arguments={"order": "A", "amount": amount})
    original = workers.refund()
    assert (original.allowed, original.edited) == (False, {"order": "A", "amount": amount})
    assert workers.refund(amount).allowed
    assert workers.refund().action == "ask"
    assert workers.agent.counts["block"] == 0


def test_an_edit_is_held_to_the_other_rules(workers):
    workers.desk.approve(workers.refund().approval, arguments={"order": "closed", "amount": "90"})
    assert workers.refund("90", order="closed").action == "block"


def test_only_an_ask_can_be_answered(workers):
    with pytest.raises(SessionError, match="'block'"):
        workers.session.approve(workers.refund(order="closed"))
    with pytest.raises(ApprovalError, match="No approval 'nothing'"):
        workers.desk.approve("nothing")


def test_a_session_without_an_id_is_answered_in_its_own_process(workers):
    workers.session = workers.agent.session()
    workers.refund()
    [waiting] = workers.agent.pending()
    workers.agent.approve(waiting.id)
    assert waiting.session is None and workers.refund().allowed


def test_an_approver_can_give_a_note_or_an_edit():
    answers = iter([Answer(False, note="Too much."), Answer(True, arguments={"amount": "200"}), False])
    guard = Guard(RULES, approver=lambda decision: next(answers))
    session = guard.session()
    assert "Too much." in call(session, "refund", amount="900").message
    assert call(session, "refund", amount="300").edited == {"amount": "200"}
    assert call(session, "refund", amount="200").allowed
    assert call(session, "refund", amount="200").action == "ask"
    assert guard.pending() == []


def test_an_approver_that_fails_is_logged_with_its_reason_and_the_question_stays(caplog):
    def approver(decision):
        raise ConnectionError("the chat service is down")

    guard = Guard(RULES, approver=approver)
    session = guard.session()
    with caplog.at_level(logging.ERROR, "agentltl_guard"):
        assert call(session, "refund", amount="300").action == "ask"
    assert "ConnectionError: the chat service is down" in caplog.text
    assert len(guard.pending()) == 1


def test_a_decision_can_be_pickled_and_answered_elsewhere(workers):
    asked = workers.refund()
    copy = pickle.loads(pickle.dumps(asked))
    assert (copy.message, copy.prompt, copy.way_out) == (asked.message, asked.prompt, asked.way_out)
    workers.desk.session("chat").approve(copy)
    running = pickle.loads(pickle.dumps(workers.session.begin("refund", {"order": "A", "amount": "300"})))
    workers.session.end(running)
    assert workers.session.running() == []


@pytest.mark.slow
def test_the_command_lists_approves_and_declines(tmp_path):
    store = f"sqlite:///{tmp_path / 'guard.db'}"
    workers = Workers(store)
    workers.clock.now = time.time()
    first, second = workers.refund(), workers.refund("400", order="\x1b[2JB")

    listing = command("approvals", "list", store).out
    assert first.approval in listing and "lapses in 60 min" in listing and "\x1b" not in listing
    assert command("approvals", "approve", store, first.approval, "--arguments", "[]").status == 2
    assert command("approvals", "approve", store, first.approval, "--by", "dana").out == "Approved 'refund'.\n"
    [line] = command("approvals", "list", store, "--json").out.splitlines()
    assert command("approvals", "decline", store, json.loads(line)["id"], "--note", "No.").status == 0
    again = command("approvals", "approve", store, second.approval)
    assert again.status == 2 and "already been declined" in again.err

    assert workers.refund().allowed
    assert "declined it: No." in workers.refund("400", order="\x1b[2JB").message


@pytest.mark.slow
def test_in_the_example_app_an_approval_arrives_by_a_request_to_another_worker():
    example = Path(__file__).resolve().parents[2] / "examples" / "approvals_app.py"
    printed = subprocess.run([sys.executable, example], capture_output=True, text=True, check=True).stdout
    ports, statuses = zip(*re.findall(r":(\d+)/\S+ -> (\d+)", printed), strict=True)
    assert statuses == ("202", "200", "200", "409", "200", "202", "200", "200", "403")
    assert ports[0] != ports[2]
    assert "Refunded $300" in printed and "Offer a voucher" in printed and "Refunded $900" not in printed


@pytest.mark.parametrize(
    "line, action",
    [("rm $TARGET", "ask"), ("rm secret.txt", "block"), ("rm $TARGET; rm secret.txt", "block"), ("rm a", "allow")],
)
def test_a_refusal_that_rests_only_on_an_unknown_value_can_be_a_question(line, action):
    rules = policy(r={"never": {"tool": "rm", "where": {"*": "*secret*"}}})
    session = Guard(rules, ask_when_unknown=True).session()
    decision = session.begin("Bash", {"command": line})
    assert decision.action == action
    if action == "ask":
        assert Guard(rules).session().begin("Bash", {"command": line}).action == "block"
        session.approve(decision)
        [held] = session.begin_turn([("Bash", {"command": line})])
        session.observe("user", {"text": "Go on."})
        assert session.claim(held, {"command": line}).allowed


def test_of_eight_workers_that_answer_at_once_exactly_one_is_heard(store):
    id = Workers(store).refund().approval

    def answer(number):
        desk = Workers(store).desk
        try:
            (desk.approve if number % 2 else desk.decline)(id)
        except ApprovalError:
            return False
        return True

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(answer, range(8))) == 1


def test_lapsed_approvals_do_not_pile_up_in_the_store(tmp_path):
    workers = Workers(f"sqlite:///{tmp_path / 'guard.db'}")
    for amount in range(100, 250):
        workers.refund(str(amount))
        workers.clock.now += 1000
    assert len(workers.desk.pending()) == 3
    assert workers.desk.store.read("approvals", len) <= 64


def test_a_record_that_was_never_looked_up_is_no_question_for_a_person():
    fits = {"id": "fits", "require": {"tool": "refund", "that": "args.amount <= order[args.id].total"}}
    rules = Policy.from_dict({"remember": {"order": {"from": "get_order", "key": "args.id"}}, "rules": [fits]})
    assert call(Guard(rules, ask_when_unknown=True).session(), "refund", id="A", amount=5).action == "block"
