"""Live sessions against the specification: modes, turns, and calls that are claimed and released."""

import re
from collections import Counter

import pytest

from agentltl_guard import Guard, Policy
from tests.generators import SEEDS, TOOLS, data_with_lists, data_with_unknowns, plain_data, random_kind
from tests.specification import Event, Run
from tests.specification.kinds import may_be_stricter_on_unknowns
from tests.specification.sessions import Answer, Rule, Session
from tests.specification.values import FAMILIES, Defined
from tests.support import Clock

pytestmark = pytest.mark.filterwarnings("ignore::agentltl_guard.PolicyWarning")

MODES = ["stop", "block", "ask", "retry", "warn", "log"]
RETRIES = 2


def kinds(rng, data, most):
    def defined(kind):
        return Defined({"ltl": str(kind)}, lambda events: len(events) - 1 in Run(events).offences(kind))

    drawn = dict.fromkeys(random_kind(rng, most_variables=1, owes=False) for _ in range(rng.randint(1, most)))
    return [defined(kind) for kind in drawn if not (data is data_with_unknowns and may_be_stricter_on_unknowns(kind))]


def tools_in(written):
    return [tool for tool in TOOLS if re.search(rf"\b{tool}\b", str(written))]


class Trial:
    """Takes the same random steps in a real session and in the specification, and compares every answer."""

    def __init__(self, rng, modes, data=plain_data, scope="session", store=None, families=()):
        self.rng, self.data, self.store = rng, data, store
        defined = [rng.choice(families)(rng)] if families else []
        defined += kinds(rng, data, most=1 if families else 3)
        rules = [
            Rule(f"r{at}", rng.choice(modes), each.offends, tools_in(each.entry)) for at, each in enumerate(defined)
        ]
        entries = [{"id": rule.id, "mode": rule.mode, **each.entry} for rule, each in zip(rules, defined, strict=True)]
        self.written = {"settings": {"retries": RETRIES, "scope": scope}, "rules": entries}
        if families and defined[0].remember:
            self.written["remember"] = defined[0].remember
        self.policy = Policy.from_dict(self.written)
        self.tools = tools_in(self.written) or TOOLS
        self.name = f"trial{rng.random()}"
        self.clock = Clock()
        self.clock.now = 0
        self.guard = self.new_guard()
        self.real = self.guard.session(self.name, project=self.name)
        self.specified = Session(rules, RETRIES)
        self.set_aside = None  # the other session of the project
        self.calls = []  # all that were tried
        self.held, self.running = {}, {}  # the real decisions, by the number of the call
        self.actions = Counter()
        self.steps = []

    def new_guard(self):
        return Guard(self.policy, clock=self.clock, store=self.store)

    def run(self, length, *more_steps):
        """Mostly as an agent works: a turn, and then what becomes of each of its calls."""
        seldom = [self.begin, self.begin_turn, self.observe, self.wait, *more_steps]
        for _ in range(length):
            usual = [self.claim] * 3 + [self.release] if self.held else [self.begin_turn]
            usual += [self.end] * 2 if self.running else []
            self.rng.choice(seldom if self.rng.random() < len(seldom) / 20 else usual)()
            assert len(self.real.running()) == len(self.held) + len(self.running)
            self.check()
        return self.actions

    def new_call(self):
        """Often one that was tried before, since approvals and warnings are for exactly that call."""
        call = Event("call", self.rng.choice(self.tools), self.data(self.rng))
        if self.calls and self.rng.random() < 0.4:
            call = self.rng.choice(self.calls[-2:])
        self.calls.append(call._replace(call=len(self.calls) + 1))
        return self.calls[-1]

    def compare(self, step, call, decision, answer):
        self.steps.append((step, call.call, call.name, call.data, answer.action))
        actual = Answer(decision.action, frozenset(violation.rule for violation in decision.violations))
        assert decision.allowed == (decision.action == "allow")
        if step == "claim" and answer.action == "allow":  # what was reported at first need not be reported again
            actual = actual._replace(broken=answer.broken)
        assert actual == answer, "\n".join(map(str, [self.written, *self.steps]))
        self.actions[answer.action] += 1

    def begin(self):
        call = self.new_call()
        decision = self.real.begin(call.name, call.data)
        self.compare("begin", call, decision, self.specified.begin_turn([call])[0])
        if decision.allowed:
            self.running[call.call] = decision
        elif decision.action == "ask" and self.rng.random() < 0.7:
            self.steps.append("approve")
            self.real.approve(decision)
            self.specified.approve(call)

    def check(self):
        call = Event("call", self.rng.choice(self.tools), self.data(self.rng))
        self.compare("check", call, self.real.check(call.name, call.data), self.specified.check(call))

    def begin_turn(self):
        calls = [self.new_call() for _ in range(self.rng.randint(1, 4))]
        decisions = self.real.begin_turn([(call.name, call.data) for call in calls])
        self.steps.append("turn")
        for call, decision, answer in zip(calls, decisions, self.specified.begin_turn(calls), strict=True):
            self.compare("hold", call, decision, answer)
            if decision.allowed:
                self.held[call.call] = decision

    def claim(self):
        if not self.held:
            return
        call = self.calls[self.rng.choice(list(self.held)) - 1]
        if self.rng.random() < 0.4:
            call = call._replace(data=self.data(self.rng))
        decision = self.real.claim(self.held.pop(call.call), call.data)
        self.compare("claim", call, decision, self.specified.claim(call))
        if decision.allowed:
            self.running[call.call] = decision

    def release(self):
        if self.held:
            number = self.rng.choice(list(self.held))
            self.steps.append(("release", number))
            self.real.release(self.held.pop(number))
            self.specified.release(number)

    def end(self):
        if not self.running:
            return
        number = self.rng.choice(list(self.running))
        ok = self.rng.choices([True, False, None], weights=[8, 2, 1])[0]
        result = None if ok is None else {"r": self.rng.randint(1, 3), "ids": data_with_lists(self.rng)["p"]}
        self.steps.append(("end", number, ok, result))
        if ok is None:
            self.real.settle(self.running.pop(number))
        else:
            self.real.end(self.running.pop(number), result, error=not ok)
        self.specified.end(number, ok, result)

    def observe(self):
        name, data = self.rng.choice(["s", "user"]), plain_data(self.rng)
        self.steps.append(("observe", name, data))
        assert self.real.observe(name, data).allowed
        self.specified.observe(name, data)

    def wait(self):
        self.clock.now = self.specified.now = self.clock.now + 2
        self.steps.append("wait")

    def resume(self):
        self.steps.append("resume")
        self.real.resume()
        self.specified.resume()

    def switch(self):
        """Go on in the project's other session. The two share their events, and have their own turns."""
        self.steps.append("switch")
        left = self.real, self.specified, self.held, self.running
        events = self.specified.events
        if self.set_aside is None:
            specified = Session(self.specified.rules.values(), RETRIES)
            self.set_aside = self.guard.session("other", project=self.name), specified, {}, {}
        self.real, self.specified, self.held, self.running = self.set_aside
        self.specified.events, self.specified.now = events, self.clock.now
        self.set_aside = left

    def restart(self):
        self.steps.append("restart")
        if self.store is None:
            self.real = self.new_guard().restore(self.real.snapshot(), self.name)
        else:
            self.real = self.new_guard().session(self.name, project=self.name)


@pytest.mark.parametrize("data", [plain_data, data_with_unknowns, data_with_lists])
def test_held_calls(seeded, data):
    actions = sum((Trial(rng, ["block"], data).run(20) for rng in seeded(SEEDS)), Counter())
    assert actions.keys() == {"allow", "block"}


def test_modes(seeded):
    actions = Counter()
    for rng in seeded(SEEDS * 2):
        trial = Trial(rng, MODES)
        actions += trial.run(20, trial.resume, trial.begin, trial.begin)
    assert actions.keys() == {"allow", *MODES} - {"log"}


@pytest.mark.parametrize("family", FAMILIES)
def test_rules_about_values(seeded, family):
    actions = Counter()
    for rng in seeded(SEEDS):
        actions += Trial(rng, ["block", "block", "log"], families=[family]).run(25)
    assert actions.keys() == {"allow", "block"}


@pytest.mark.parametrize("families", [(), FAMILIES], ids=["order", "values"])
def test_two_sessions_of_a_project(seeded, families):
    actions = Counter()
    for rng in seeded(SEEDS):
        trial = Trial(rng, ["block"], scope="project", families=families)
        actions += trial.run(25, trial.switch, trial.switch, trial.switch, trial.switch)
    assert actions.keys() == {"allow", "block"}


@pytest.mark.parametrize("families", [(), FAMILIES], ids=["order", "values"])
@pytest.mark.parametrize("scope", ["session", "project"])
def test_a_restart_changes_nothing_with_a_store(seeded, store, scope, families):
    for rng in seeded(SEEDS // 10):
        trial = Trial(rng, MODES, plain_data, scope, store, families)
        assert trial.run(20, trial.resume, trial.restart, trial.restart)


@pytest.mark.parametrize("families", [(), FAMILIES], ids=["order", "values"])
def test_a_restart_changes_nothing_with_a_snapshot(seeded, families):
    for rng in seeded(SEEDS // 2):
        trial = Trial(rng, MODES, families=families)
        assert trial.run(20, trial.resume, trial.restart, trial.restart)
