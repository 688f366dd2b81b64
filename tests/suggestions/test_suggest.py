"""Policies suggested from made-up runs whose procedure is known, and from public ones."""

import json
import random

import pytest

from agentltl_guard import Guard, InputError, Policy, replay_trace
from agentltl_guard.suggestions import suggest
from agentltl_guard.traces.readers import read_run, read_runs
from tests.support import broken, call, command


def step(tool, result="ok", **arguments):
    return {"tool": tool, "args": arguments, "result": result}


def shop_run(number):
    """Finds the customer, looks at two orders, and cancels the pending one or refunds the delivered one."""
    customer, pending, delivered, card = f"user{number}", f"P{number}00", f"D{number}00", f"card_{number}00"
    steps = [
        step("get_customer", {"cards": {card: {"id": card}}}, customer=customer),
        step("get_order", "Error: no such order", order_id="nothing"),
        step("get_order", {"status": "pending"}, order_id=pending),
        step("get_order", {"status": "delivered"}, order_id=delivered),
    ]
    if number % 2:
        return [*steps, step("cancel", order_id=pending, reason="late" if number % 3 else "no")]
    return [*steps, step("refund", order_id=delivered, card=card)]


def runs_of(traces, success=True):
    return [read_run({"trace": trace, "success": success}) for trace in traces]


def suggested(runs, tmp_path, **options):
    file = tmp_path / "suggested.yaml"
    file.write_text(suggest(runs, **options), "utf-8")
    return Policy.from_file(file)


def test_the_procedure_of_a_shop_is_found(tmp_path):
    session = Guard(suggested(runs_of(map(shop_run, range(50))), tmp_path)).session()
    assert "get-order-first" in broken(call(session, "cancel", order_id="A1", reason="late"))
    call(session, "get_order", "Error: try again", order_id="A1")
    assert "get-order-first" in broken(call(session, "cancel", order_id="A1", reason="late"))
    call(session, "get_order", {"status": "delivered"}, order_id="A1")
    assert broken(call(session, "cancel", order_id="A1", reason="late")) == ["only-if-pending"]
    assert broken(call(session, "refund", order_id="A1", card="card_7")) == ["known-card"]
    call(session, "get_customer", {"cards": {"card_7": {"id": "card_7"}}}, customer="ann")
    assert call(session, "refund", order_id="A1", card="card_7").allowed
    assert broken(call(session, "refund", order_id="A1", card="card_7")) == ["refund-limit"]
    call(session, "get_order", {"status": "pending"}, order_id="B2")
    assert broken(call(session, "cancel", order_id="B2", reason="bored")) == ["cancel-reason"]
    assert call(session, "cancel", order_id="B2", reason="no").allowed
    assert broken(call(session, "delete_customer")) == ["known-tools"]


def test_tests_after_the_last_edit_are_found_and_what_that_implies_is_dropped(tmp_path):
    def work(rounds):
        return [step("clone"), *[step("edit"), step("test")] * rounds, step("push")]

    policy = suggested(runs_of(work(1 + number % 3) for number in range(12)), tmp_path)
    orders = {str(rule.formula) for rule in policy.rules if rule.id.endswith("-first")}
    assert orders == {"before(clone, edit)", "before(edit, test)", "before(test, push, since=edit)"}


def test_a_coding_agent_gets_rules_on_its_commands_and_none_on_its_habits(tmp_path):
    def work(number):
        file = {"file_path": f"/repo/m{number}.py"}
        edits = [step("Read", "Error handling is here.", **file), step("Edit", **file), step("Write", file_path="/a")]
        return [*edits, step("Bash", command="cd /repo && pytest -q"), step("Bash", command="ls && git push")]

    policy = suggested(runs_of(map(work, range(20))), tmp_path)
    assert [rule.id for rule in policy.rules] == ["Read-first", "pytest-first", "known-tools"]
    assert not policy.failed_when
    late_edit = [*work(1), step("Edit", file_path="/repo/m1.py"), step("Bash", command="git push")]
    assert [refusal.rules for refusal in replay_trace(late_edit, policy).refused] == [["pytest-first"]]


def test_a_login_nested_statuses_and_flags_are_found_and_chance_limits_are_not(tmp_path):
    def work(number):
        steps = [step("login")]
        for offset, status in enumerate(["active", "renewable", "expired"]):
            id, is_covered = f"RX{number}-{offset}", (number + offset) % 2 == 0
            steps.append(step("get_script", {"script": {"status": status}, "covered": is_covered}, id=id))
            steps += [step("refill", id=id)] * (1 + number % 2) * (status != "expired")
            steps += [step("bill", id=id, amount=number * 3 + offset)] * is_covered
        return steps

    session = Guard(suggested(runs_of(map(work, range(24))), tmp_path)).session()
    call(session, "get_script", {"script": {"status": "renewable"}, "covered": False}, id="A1")
    call(session, "get_script", {"script": {"status": "expired"}, "covered": True}, id="B2")
    assert broken(call(session, "refill", id="A1")) == ["login-first"]
    call(session, "login")
    assert call(session, "refill", id="A1").allowed
    assert broken(call(session, "refill", id="B2")) == ["only-if-active-or-renewable"]
    assert broken(call(session, "bill", id="A1", amount=5)) == ["only-if-covered"]
    assert call(session, "bill", id="B2", amount=5).allowed
    assert broken(call(session, "bill", id="B2", amount=6)) == ["bill-once-each"]


@pytest.mark.parametrize("argument", ["ticket_id", "ticket-id", "from"])
def test_an_id_that_comes_from_prose_is_found(tmp_path, argument):
    def work(id):
        return [step("open_ticket", f"Opened ticket {id}."), step("assign", **{argument: id})]

    policy = suggested(runs_of(work(f"T-{number}00") for number in range(10)), tmp_path)
    assert not replay_trace(work("T-1"), policy).refused
    assert replay_trace([work("T-12")[0], work("T-1")[1]], policy).refused


def test_among_many_tools_a_few_runs_give_no_order_and_a_thin_tail_no_limit(tmp_path):
    rng = random.Random(0)
    for runs, calls in [(6, 200), (300, 30)]:
        traces = [[step(f"tool{rng.randrange(40)}") for _ in range(calls)] for _ in range(runs)]
        assert [rule.id for rule in suggested(runs_of(traces), tmp_path).rules] == ["known-tools"]


def test_the_evidence_counts_good_and_failed_runs():
    failed = runs_of([[step("cancel", order_id="X9", reason="late")]] * 3, success=False)
    text = suggest([*runs_of(map(shop_run, range(21))), *failed], successful=True)
    assert "Suggested from 17 runs, and checked on 4 more" in text
    assert "# held in 21 of 21 runs that set it off (4 kept aside); broken in 3 failed ones\n  - id: get-order" in text


def test_a_rule_that_the_runs_kept_aside_break_is_dropped():
    traces = [shop_run(number) for number in range(21)]
    assert "get-order-first" in suggest(runs_of(traces))
    traces[5] = traces[9] = [step("cancel", order_id="X9", reason="late")]
    assert "get-order-first" not in suggest(runs_of(traces))


def test_chance_gives_no_rule_about_order_or_values(tmp_path):
    rng = random.Random(1)

    def noise():
        return [step(rng.choice(["ship", "pay", "mail"]), id=f"x{rng.randrange(999)}") for _ in range(6)]

    policy = suggested(runs_of(noise() for _ in range(60)), tmp_path)
    assert not any(replay_trace(noise(), policy).refused for _ in range(20))


@pytest.mark.parametrize("name", ["a*b", "x\n# y: [", "\x1b[2J", "user", "yes", "naïve 🙂", "$t"])
def test_a_name_from_a_model_stays_text(name, tmp_path):
    runs = runs_of([step("login", id=f"u{n}"), step(name, id=f"u{n}")] for n in range(8))
    assert "\x1b" not in suggest(runs)
    policy = suggested(runs, tmp_path)
    assert not any(replay_trace(run, policy).refused for run in runs)


def test_too_little_to_go_on_is_an_error():
    with pytest.raises(InputError, match="at least 5 runs with calls, and there are 2"):
        suggest(runs_of([shop_run(1), shop_run(2), [], [], []]))
    with pytest.raises(InputError, match="Leave out --successful"):
        suggest([read_run(shop_run(number)) for number in range(9)], successful=True)


def test_the_command_prints_a_policy_that_its_runs_pass(tmp_path):
    logs, file = tmp_path / "logs.jsonl", tmp_path / "policy.yaml"
    logs.write_text("".join(json.dumps({"trace": shop_run(number)}) + "\n" for number in range(12)))
    file.write_text(command("suggest", logs).out)
    assert "get-order-first" in file.read_text()
    assert command("check", file, logs).status == 0


@pytest.mark.slow
@pytest.mark.parametrize("half", [0, 1])
def test_what_solved_retail_runs_suggest_holds_up_few_others(shared, tmp_path, half):
    files = sorted(shared.glob("traces/tau*/**/*-retail.json.gz"))
    solved = [run for run in read_runs(map(str, files)) if run.success]
    policy = suggested(solved[half::2], tmp_path)
    assert "get-order-details-first" in {rule.id for rule in policy.rules}
    unseen = solved[1 - half :: 2]
    assert sum(bool(replay_trace(run, policy).refused) for run in unseen) <= len(unseen) / 10
