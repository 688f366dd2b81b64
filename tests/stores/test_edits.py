"""What a stored session sees when its policy changes."""

import os
import random

import pytest

from agentltl_guard import Guard, Never, Rule
from tests.generators import policy_of, random_kind, random_run
from tests.support import Clock, broken, call, policy


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def under(store, clock):
    """The session as a new worker with these rules sees it."""
    return lambda **rules: Guard(policy(**rules), store=store, clock=clock).session("a")


def limit(times, tool="deploy", **more):
    return {"at_most": {"call": tool, "times": times}, **more}


def deploys(session, count):
    return [call(session, "deploy").allowed for _ in range(count)]


def test_unchanged_rules_keep_their_state_whatever_their_order_id_why_or_mode(under):
    order = {"before": ["fetch", "process"]}
    session = under(once=limit(1), order=order)
    call(session, "deploy"), call(session, "fetch")
    session = under(new={"never": "drop"}, order=order, renamed=limit(1, why="Careful.", mode="warn"))
    assert [call(session, tool).action for tool in ("process", "deploy", "drop")] == ["allow", "warn", "block"]


def test_a_new_rule_starts_from_now(under):
    call(under(other={"never": "drop"}), "fetch")
    session = under(order={"before": ["fetch", "process"]})
    assert [call(session, tool).allowed for tool in ("process", "fetch", "process")] == [False, True, True]


@pytest.mark.parametrize("scope", ["session", "project"])
def test_a_changed_limit_keeps_its_count_also_while_old_and_new_workers_alternate(under, scope):
    old, new = under(cap=limit(2, scope=scope)), under(renamed=limit(4, scope=scope))
    assert deploys(old, 1) + deploys(new, 2) + deploys(old, 1) + deploys(new, 2) == [True] * 3 + [False, True, False]


def test_a_changed_budget_keeps_its_sums_and_can_still_refund_a_running_call(under):
    def budget(total):
        return {
            "at_most": {"call": {"tool": "pay", "with": {"to": "$t"}, "succeeded": True}, "sum": "n", "total": total}
        }

    call(under(budget=budget(10)), "pay", to="a", n=4)
    running = under(budget=budget(10)).begin("pay", {"to": "a", "n": 5})
    session = under(budget=budget(12))
    assert not session.check("pay", {"to": "a", "n": 4}).allowed
    session.end(running, error="declined")
    assert [session.check("pay", {"to": "a", "n": n}).allowed for n in (8, 9)] == [True, False]


@pytest.mark.parametrize("edit", [limit(1, "dep*"), limit(1, scope="project"), "G(succeeded(deploy) -> G !deploy)"])
def test_any_other_edit_of_a_spent_limit_needs_a_person(under, edit):
    call(under(cap=limit(1)), "deploy")
    assert "was edited" in under(cap=edit).begin("deploy").message
    assert call(under(cap=edit), "ls").allowed
    assert broken(under(cap=limit(1)).begin("deploy")) == ["cap"]
    under(cap=edit).restart_rule("cap")
    assert deploys(under(cap=edit), 2) == [True, False]


def test_a_rule_that_was_away_keeps_its_limit_but_not_a_permission_that_may_have_lapsed(under):
    rules = {"cap": limit(1), "tested": {"before": {"first": "test", "then": "push", "since": "edit"}}}
    call(under(**rules), "deploy"), call(under(**rules), "test")
    call(under(other={"never": "drop"}), "edit")
    assert [broken(call(under(**rules), tool)) for tool in ("deploy", "push")] == [["cap"], ["tested"]]


def test_a_snapshot_follows_the_same_edits():
    session = Guard(policy(cap=limit(2))).session()
    deploys(session, 2)
    assert deploys(Guard(policy(cap=limit(3))).restore(session.snapshot()), 2) == [True, False]
    edited = Guard(policy(cap=limit(2, "dep*"))).restore(session.snapshot())
    assert deploys(edited, 1) == [False]
    assert deploys(Guard(policy(cap=limit(2, "dep*"))).restore(edited.snapshot()), 1) == [False]
    edited.restart_rule("cap")
    assert deploys(edited, 1) == [True]


def test_a_limit_that_is_renamed_while_it_is_edited_hands_nothing_back(under):
    call(under(cap=limit(1)), "deploy")
    assert broken(under(ceiling=limit(1, ["deploy", "release"])).check("deploy")) == ["ceiling"]
    session = under(ceiling=limit(1, "dep*"))
    assert "was edited" in session.begin("deploy").message
    session.restart_rule("ceiling")
    assert deploys(session, 2) == [True, False]


def test_restarting_a_rule_that_has_its_state_changes_nothing(under):
    call(under(cap=limit(1)), "deploy")
    under(cap=limit(1)).restart_rule("cap")
    assert deploys(under(cap=limit(1)), 1) == [False]


def for_user(tool):
    return {"tool": tool, "with": {"user": "$u"}}


def logged_in(then, first="login", since="logout"):
    first, then, since = ([for_user(tool) for tool in tools.split()] for tools in (first, then, since))
    return {"before": {"first": first, "then": then, "since": since}}


@pytest.mark.parametrize(
    "edited, stays_logged_in",
    [
        (logged_in("view cancel"), True),
        (logged_in("cancel"), True),
        (logged_in("cancel view", first="sso login"), True),
        (logged_in("cancel", first="sso"), False),
        (logged_in("cancel", since="logout lock"), False),
    ],
)
def test_a_prerequisite_is_kept_as_long_as_it_is_still_the_one_needed(under, edited, stays_logged_in):
    session = under(auth=logged_in("view"))
    for tool, user in [("login", "ann"), ("login", "bob"), ("logout", "bob")]:
        call(session, tool, user=user)
    session = under(auth=edited)
    assert [call(session, "cancel", user=user).allowed for user in ("ann", "bob", "cy")] == [stays_logged_in, 0, 0]
    call(session, "logout", user="ann")
    assert not call(session, "cancel", user="ann").allowed


def test_a_call_that_runs_through_an_edit_still_counts(under):
    def tested(*then):
        return {"before": {"first": "test", "then": list(then), "since": "edit"}}

    call(under(rule=tested("push")), "test")
    editing = under(rule=tested("push")).begin("edit")
    session = under(rule=tested("tag", "push"))
    assert not session.check("tag").allowed
    session.end(editing)
    assert [call(session, tool).allowed for tool in ("tag", "test", "tag")] == [False, True, True]


@pytest.mark.parametrize("scope", ["session", "project"])
def test_a_tool_added_to_a_limit_shares_its_count_even_if_an_old_worker_calls_it(under, scope):
    old, new = under(cap=limit(4, scope=scope)), under(cap=limit(4, ["release", "deploy"], scope=scope))
    for session, tool in [(old, "deploy"), (new, "release"), (old, "release")]:
        assert call(session, tool).allowed
    assert deploys(new, 2) == [True, False]


def test_a_limit_that_is_split_in_two_gives_both_its_count(under):
    deploys(under(cap=limit(5)), 2)
    session = under(careful=limit(2, mode="ask"), cap=limit(3))
    assert session.check("deploy").action == "ask"
    assert deploys(under(cap=limit(3)), 2) == [True, False]


def test_a_limit_may_come_back_beside_the_one_that_took_its_count(under):
    deploys(under(cap=limit(3)), 1)
    deploys(under(cap=limit(4)), 1)
    assert deploys(under(cap=limit(4), fresh=limit(3)), 3) == [True, True, False]
    assert deploys(under(fresh=limit(3)), 2) == [True, False]


def test_a_window_can_be_shortened_but_not_lengthened(under, clock):
    def hourly(within):
        return {"at_most": {"call": "deploy", "times": 1, "within": within}}

    call(under(cap=hourly("1h")), "deploy")
    assert "was edited" in under(cap=hourly("2h")).check("deploy").message
    assert deploys(under(cap=hourly("10m")), 1) == [False]
    clock.now += 601
    assert deploys(under(cap=hourly("10m")), 1) == [True]


def test_a_debt_is_kept_when_another_way_to_pay_it_is_added(under):
    def closed(*tools):
        return {"finally": {"call": [for_user(tool) for tool in tools], "since": for_user("open")}}

    call(under(rule=closed("close")), "open", user="ann")
    session = under(rule=closed("archive", "close"))
    assert broken(session.end_turn()) == ["rule"]
    call(session, "archive", user="ann")
    assert session.finish().allowed


def test_workers_with_different_totals_do_not_rewrite_each_others_cells(store):
    def worker(total):
        budget = {"call": {"tool": "pay", "with": {"to": "$t"}}, "sum": "n", "total": total}
        return Guard(policy(budget={"at_most": budget}), store=store)

    old, new = worker(10), worker(12)
    call(old.session("a"), "pay", to=[f"payee {number}" for number in range(500)], n=1)
    rows = []
    for backend in (old.store.backend, new.store.backend):
        backend.commit = lambda changes, commit=backend.commit: rows.append(len(changes[0].rows)) or commit(changes)
    payments = [(new, 5), (old, 4), (old, 1), (new, 2), (new, 1)]
    verdicts = [call(guard.session("a"), "pay", to="payee 7", n=n).allowed for guard, n in payments]
    assert verdicts == [True, True, False, True, False]
    assert max(rows) < 8


APART = {"exclusive": ["backup", "migrate"]}
OTHER = {"never": "drop", "scope": "project"}


def test_reading_changes_nothing(store, under):
    new = under(apart=APART)
    new.begin("migrate")
    backend = Guard([], store=store).store.backend
    before, old = backend.versions(), under(other=OTHER)
    old.check("ls"), old.running(), old.allowed_tools(["ls"]), old.snapshot(), old.note("unset")
    assert backend.versions() == before
    assert broken(new.begin("backup")) == ["apart"]


@pytest.mark.parametrize("scope", ["session", "project"])
@pytest.mark.parametrize("begins", ["old", "new", "old before new"])
@pytest.mark.parametrize("ends", ["old", "new"])
def test_a_running_call_excludes_others_whichever_worker_begins_or_ends_it(under, scope, begins, ends):
    concerned = {"at_most": {"call": "migrate", "times": 9}, "scope": "project"}
    workers = {"old": under(other=concerned), "new": under(other=concerned, apart={**APART, "scope": scope})}
    if begins != "old before new":
        call(workers["new"], "ls")
    migration = workers[begins[:3]].begin("migrate")
    call(workers["old"], "ls")
    assert broken(workers["new"].begin("backup")) == ["apart"]
    workers[ends].end(migration)
    assert call(workers["new"], "backup").allowed


@pytest.mark.parametrize(
    "rule, before, missed, refused",
    [
        (limit(2), ["deploy"], ["deploy"], "deploy"),
        ({"at_most": {"call": for_user("pay"), "times": 1}}, [], ["pay"], "pay"),
        ({"before": {"first": "test", "then": "push", "since": "edit"}}, ["test"], ["edit"], "push"),
        ("G(seal -> G !fill)", [], ["seal"], "fill"),
        ("G(push -> !(O freeze))", [], ["ls", "freeze"], "push"),
    ],
)
def test_a_rule_learns_of_the_calls_that_a_worker_without_it_made(under, rule, before, missed, refused):
    new, old = under(rule=rule), under(other=OTHER)
    for tool in ["ls", *before]:
        call(new, tool, user="ann")
    call(old, "unrelated")
    assert new.check(refused, {"user": "ann"}).allowed
    for tool in missed:
        call(old, tool, user="bob")
    assert broken(new.begin(refused, {"user": "ann"})) == ["rule"]


def test_a_rule_learns_of_a_missed_state_and_of_a_missed_command(under):
    rules = {
        "fresh": {"before": {"first": "look", "then": "act", "since": {"state": "user"}}},
        "once": limit(1, "git_push"),
    }
    new, old = under(**rules), under(other=OTHER)
    call(new, "look")
    old.observe("user", {"text": "Wait."})
    call(old, "Bash", command="git push")
    assert [broken(call(new, tool)) for tool in ("act", "git_push")] == [["fresh"], ["once"]]


def test_a_budget_that_missed_an_amount_needs_a_person(under):
    budget = {"at_most": {"call": "pay", "sum": "n", "total": 10}}
    new = under(budget=budget)
    call(new, "pay", n=1)
    call(under(other=OTHER), "pay", n=9)
    assert not new.begin("pay", {"n": 1}).allowed
    new.restart_rule("budget")
    assert [call(new, "pay", n=n).allowed for n in (10, 1)] == [True, False]


def test_a_rule_that_missed_too_many_events_to_list_hands_nothing_back(under):
    rules = {
        "cap": limit(100, ["a", "b"]),
        "tested": {"before": {"first": "test", "then": "push", "since": ["a", "b"]}},
    }
    call(under(**rules), "test")
    old = under(other=OTHER)
    for tool in "ab" * 30:
        call(old, tool)
    new = under(**rules)
    assert [call(new, tool).allowed for tool in ("a", "push", "test", "push")] == [False, False, True, True]


@pytest.mark.parametrize("scope", ["session", "project"])
@pytest.mark.parametrize("id", ["a", None])
@pytest.mark.parametrize("is_stored", [True, False])
def test_reloading_carries_state_over_in_the_same_way(tmp_path, scope, id, is_stored):
    def rules(times, then):
        return policy(cap=limit(times, scope=scope), auth=logged_in(then))

    guard = Guard(rules(1, "view"), store=f"sqlite:///{tmp_path}/g.db" if is_stored else None)
    session = guard.session(id)
    call(session, "deploy"), call(session, "login", user="ann")
    guard.reload(rules(2, "view cancel"))
    assert deploys(session, 2) == [True, False]
    assert [call(session, "cancel", user=user).allowed for user in ("ann", "bob")] == [True, False]


@pytest.mark.slow
@pytest.mark.parametrize("scope", ["session", "project"])
def test_a_rule_that_some_workers_lack_never_admits_what_it_would_have_refused(tmp_path, scope):
    store, admitted, refused = f"sqlite:///{tmp_path}/g.db", 0, 0
    for seed in range(int(os.environ.get("SEEDS", 60))):
        rng, clock = random.Random(seed), Clock()
        rules = policy_of(random_kind(rng, owes=False))
        if rules is None:
            continue
        rule = Rule("rule", rules.rules[0].formula, scope=scope)
        other = Rule("other", Never("drop"), scope="project")
        watcher = Guard([Rule("rule", rule.formula, mode="log")], clock=clock).session()
        new, old = (
            Guard(each, store=store, clock=clock).session(str(seed), project=str(seed))
            for each in ([rule, other], [other])
        )
        clock.now = 0
        call(new, "ls")
        running = {}
        for event in random_run(rng, 20):
            clock.now, worker = event.time, rng.choice([new, new, old])
            if event.kind == "call":
                decision = worker.begin(event.name, event.data)
                refused += not decision.allowed
                if decision.allowed:
                    running[event.call] = decision, (watched := watcher.begin(event.name, event.data))
                    assert worker is old or not watched.violations, (seed, rule)
                    admitted += worker is new
            elif event.kind == "state":
                if worker.observe(event.name, event.data).allowed:
                    watcher.observe(event.name, event.data)
            elif event.call in running:
                for session, decision in zip((worker, watcher), running.pop(event.call), strict=True):
                    session.end(decision, event.result, not event.ok)
    assert admitted > 2 * refused > 20
