"""What a live session answers: the modes, and calls that are held, claimed and released.

The session is nothing but the list of the events that went through. Its rules are kinds that owe nothing, so a call is
refused just when it offends.
"""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from tests.specification.events import Event

STRONGEST_FIRST = ["stop", "block", "ask", "retry", "warn"]


class Rule(NamedTuple):
    id: str
    mode: str
    offends: Callable  # of some events: whether the last of them, a call, does
    tools: list[str]  # those that it names itself, and not only through what is remembered


class Answer(NamedTuple):
    action: str
    broken: frozenset  # the ids of rules


class Session:
    def __init__(self, rules, retries):
        self.rules = {rule.id: rule for rule in rules}
        self.retries = retries
        self.events = []
        self.now = 0
        self.turn = 0
        self.turn_of = {}  # for each running call
        self.stopped_by = set()
        self.refusals = Counter()  # for each rule in the mode `retry`
        self.warned_in = {}  # for each exact call, the turn
        self.approved = {}  # for each exact call, the rules
        self.asked = set()  # the rules that the latest answer put to a person
        self.overridden = {}  # for each running call, the rules that it broke and went through
        self.overtaken = set()  # running calls after which something happened that was no part of their turn

    def broken_at(self, events, place):
        if events[place].kind != "call":
            return set()
        return {id for id, rule in self.rules.items() if rule.offends(events[: place + 1])}

    def action_of(self, rule, call, turn, waived):
        if rule.mode in ("stop", "block"):
            return rule.mode
        if rule.mode == "log" or rule.id in waived or rule.id in self.approved.get(exactly(call), ()):
            return "allow"
        if rule.mode == "warn" and self.warned_in.get(exactly(call)) == turn - 1:
            return "allow"
        if rule.mode == "retry" and self.refusals[rule.id] >= self.retries:
            return "ask"
        return rule.mode

    def answer(self, call, broken, turn, waived=(), remembers=True):
        if self.stopped_by:
            return Answer("stop", frozenset(self.stopped_by))
        actions = {id: self.action_of(self.rules[id], call, turn, waived) for id in broken}
        action = next((each for each in STRONGEST_FIRST if each in actions.values()), "allow")
        if remembers:
            self.remember(call, actions, action, turn, waived)
        return Answer(action, frozenset(broken))

    def remember(self, call, actions, action, turn, waived):
        self.stopped_by = {id for id in actions if actions[id] == "stop"}
        self.asked = {id for id in actions if actions[id] == "ask"}
        if "warn" in actions.values():
            self.warned_in[exactly(call)] = turn
        if action == "retry":
            self.refusals.update(id for id in actions if actions[id] == "retry")
        if action == "allow":
            self.overridden[call.call] = set(actions)
            self.turn_of[call.call] = turn
        if action == "allow" and actions.keys() - set(waived):
            self.approved.pop(exactly(call), None)
            self.warned_in.pop(exactly(call), None)

    def check(self, call):
        events = [*self.events, call._replace(time=self.now)]
        return self.answer(call, self.broken_at(events, len(self.events)), self.turn + 1, remembers=False)

    def begin_turn(self, calls):
        self.turn += 1
        self.overtaken.update(self.turn_of)
        return [self.begin(call) for call in calls]

    def begin(self, call):
        answer = self.append(call, self.turn)
        if answer.action == "allow":  # it uses up its approval even if it turns out not to need one
            self.approved.pop(exactly(call), None)
        return answer

    def append(self, call, turn, waived=()):
        events = [*self.events, call._replace(time=self.now)]
        answer = self.answer(call, self.broken_at(events, len(self.events)), turn, waived)
        if answer.action == "allow":
            self.events = events
        return answer

    def claim(self, call):
        """In its place in its turn; or, if other things have happened since, after those."""
        place = self.place_of(call.call)
        turn = self.turn_of[call.call]
        unchanged = self.events[place].data == call.data
        waived = self.overridden[call.call] if unchanged else ()
        if call.call in self.overtaken or self.stopped_by:
            self.release(call.call)
            return self.append(call, turn, waived)
        events = self.with_claimed(call)
        broken = self.broken_at(events, place) | self.displaced_by(call)
        answer = self.answer(call, broken, turn, waived)
        if answer.action == "allow":
            self.events = events
        else:
            self.release(call.call)
        return answer

    def with_claimed(self, call):
        place = self.place_of(call.call)
        return [*self.events[:place], call._replace(time=self.now), *self.events[place + 1 :]]

    def displaced_by(self, call):
        """The rules on this call that later calls would break, only because it has changed."""
        changed = self.with_claimed(call)
        later = range(self.place_of(call.call) + 1, len(changed))
        broken = {id for at in later for id in self.broken_at(changed, at) - self.broken_at(self.events, at)}
        return {id for id in broken if call.name in self.rules[id].tools}

    def place_of(self, number):
        return next(place for place, event in enumerate(self.events) if event.call == number)

    def release(self, number):
        del self.events[self.place_of(number)]
        del self.turn_of[number]

    def end(self, number, ok, result):
        if self.turn_of.pop(number) != self.turn:
            self.overtaken.update(self.turn_of)
        call = self.events[self.place_of(number)]
        self.events.append(call._replace(kind="end", ok=ok, result=result, time=self.now))

    def observe(self, name, data):
        self.overtaken.update(self.turn_of)
        self.events.append(Event("state", name, data, time=self.now))
        if name == "user":
            self.resume()

    def approve(self, call):
        self.approved[exactly(call)] = self.approved.get(exactly(call), set()) | self.asked

    def resume(self):
        self.stopped_by = set()


def exactly(call):
    return call.name, repr(call.data)
