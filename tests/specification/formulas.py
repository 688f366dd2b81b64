"""Whether a whole run satisfies a formula."""

from itertools import product
from typing import NamedTuple

from agentltl_guard.logic import formulas as f
from agentltl_guard.logic.conditions import Var
from tests.specification import kinds
from tests.specification.events import matches, values_of

NO_NUMBER = float("nan")  # stands for text, which is neither above nor below a number
CONNECTIVES = f.Not | f.And | f.Or | f.Implies


class Reading(NamedTuple):
    """How a part of a formula is read."""

    binding: dict
    place: int | None = None  # of an event, or None outside every temporal operator
    negated: bool = False  # an unknown value counts against the run, so under a negation it matches
    beside_call: bool = False  # `running` then means another call

    def flipped(self):
        return self._replace(negated=not self.negated)


def kinds_of_event(formula):
    if isinstance(formula, f.Pattern):
        return {"state" if isinstance(formula, f.State) else "call"}
    if isinstance(formula, f.Ended):
        return {"end"}
    if isinstance(formula, f.Running):
        return {"call", "end"}
    if type(formula) in kinds.DEFINITIONS:
        return set()
    return set().union(*map(kinds_of_event, formula.operands))


def names_a_call(formula):
    if isinstance(formula, CONNECTIVES | f.Quantifier):
        return any(map(names_a_call, formula.operands))
    return isinstance(formula, f.Call)


def until(places, keep, goal):
    return any(goal(place) and all(map(keep, places[:index])) for index, place in enumerate(places))


class Run:
    def __init__(self, events):
        self.events = events

    def satisfies(self, formula):
        return all(self.holds(formula, Reading(binding)) for binding in self.bindings(formula))

    def offences(self, kind):
        """The places of the events that offend against a kind of rule, for any values."""
        return {place for binding in self.bindings(kind) for place in kinds.offences(kind, self.events, binding)}

    def bindings(self, formula):
        """Variables range over all values: each one seen, and unseen ones wherever they could differ."""
        seen = set().union(*map(values_of, self.events))
        tests = [test for part in formula.walk() for each in getattr(part, "conditions", ()) for test in each.tests]
        orders = any(test.operator not in ("eq", "ne") and isinstance(test.operand, Var) for test in tests)
        self.domain = {*seen, 0, *([9, NO_NUMBER, *(value + 0.5 for value in seen)] if orders else [9])}
        names = sorted(f.free_variables(formula))
        return [dict(zip(names, values, strict=True)) for values in product(self.domain, repeat=len(names))]

    def running(self, place):
        so_far = self.events[: place + 1]
        return {e.call for e in so_far if e.kind == "call"} - {e.call for e in so_far if e.kind == "end"}

    def holds(self, formula, reading):
        if isinstance(formula, f.Constant):
            return formula.value
        if isinstance(formula, f.Quantifier):
            return self.quantifier(formula, reading)
        if isinstance(formula, CONNECTIVES):
            return self.connective(formula, reading._replace(beside_call=reading.beside_call or names_a_call(formula)))
        if type(formula) in kinds.DEFINITIONS:
            return not kinds.offences(formula, self.events, reading.binding)
        if isinstance(formula, f.Running):
            return self.is_running(formula.call, reading)
        if isinstance(formula, f.Prefix | f.Infix):
            return self.temporal(formula, reading)
        return matches(formula, self.events[reading.place], reading.binding, doubt=reading.negated)

    def quantifier(self, formula, reading):
        bindings = ({**reading.binding, formula.variable.name: value} for value in self.domain)
        verdicts = (self.holds(formula.operands[0], reading._replace(binding=each)) for each in bindings)
        return all(verdicts) if isinstance(formula, f.ForAll) else any(verdicts)

    def connective(self, formula, reading):
        first, last = formula.operands[0], formula.operands[-1]
        if isinstance(formula, f.Not):
            return not self.holds(first, reading.flipped())
        if isinstance(formula, f.Implies):
            return not self.holds(first, reading.flipped()) or self.holds(last, reading)
        verdicts = (self.holds(operand, reading) for operand in formula.operands)
        return all(verdicts) if isinstance(formula, f.And) else any(verdicts)

    def is_running(self, call, reading):
        running = self.running(reading.place)
        if reading.beside_call:
            running.discard(self.events[reading.place].call)
        return any(matches(call, e, reading.binding, reading.negated) for e in self.events if e.call in running)

    def temporal(self, formula, reading):
        """An operator steps over the kinds of event that its operands name."""
        stepped = kinds_of_event(formula) or {"call"}
        steps = [place for place, event in enumerate(self.events) if event.kind in stepped]
        if not steps:
            return isinstance(formula, f.Globally | f.WeakUntil | f.Release | f.Historically)
        here = steps[0] if reading.place is None else reading.place
        ahead = [place for place in steps if place >= here]
        behind = [place for place in reversed(steps) if place <= here]

        def left(place):
            return self.holds(formula.operands[0], Reading(reading.binding, place, reading.negated))

        def right(place):
            return self.holds(formula.operands[-1], Reading(reading.binding, place, reading.negated))

        definitions = {
            f.First: lambda: left(steps[0]),
            f.Next: lambda: any(map(left, [place for place in ahead if place > here][:1])),
            f.Previous: lambda: any(map(left, [place for place in behind if place < here][:1])),
            f.Globally: lambda: all(map(left, ahead)),
            f.Eventually: lambda: any(map(left, ahead)),
            f.Historically: lambda: all(map(left, behind)),
            f.Once: lambda: any(map(left, behind)),
            f.Until: lambda: until(ahead, left, right),
            f.Since: lambda: until(behind, left, right),
            f.WeakUntil: lambda: until(ahead, left, right) or all(map(left, ahead)),
            f.Release: lambda: not until(ahead, lambda place: not left(place), lambda place: not right(place)),
        }
        return definitions[type(formula)]()
