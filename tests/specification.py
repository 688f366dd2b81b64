"""What a rule means: a slow evaluator of a whole run, straight from the definitions. The engine is held to it.

It knows flat arguments and results, and no unknown values.
"""

import operator
from fnmatch import fnmatchcase
from itertools import product
from typing import NamedTuple

from agentltl_guard.logic import formulas as f
from agentltl_guard.logic import shorthands as s
from agentltl_guard.logic.conditions import Var

TESTS = {name: getattr(operator, name) for name in ("eq", "ne", "gt", "ge", "lt", "le")}
NO_NUMBER = float("nan")  # stands for text, which is neither above nor below a number


class Event(NamedTuple):
    kind: str  # "call", "end" or "state"
    name: str
    data: dict  # the arguments, also at an ending
    call: int = 0
    ok: bool = True
    result: dict | None = None
    time: float = 0


def kinds(formula):
    if isinstance(formula, f.Pattern):
        return {"state" if isinstance(formula, f.State) else "call"}
    if isinstance(formula, f.Ended | f.Running):
        return {"end"} if isinstance(formula, f.Ended) else {"call", "end"}
    return set() if isinstance(formula, s.Shorthand) else set().union(*map(kinds, formula.operands))


def passes(conditions, data, env):
    return all(
        condition.path in data
        and TESTS[name](data[condition.path], env[operand.name] if isinstance(operand, Var) else operand)
        for condition in conditions
        for name, operand in condition.tests
    )


def fits(pattern, event, env):
    return any(fnmatchcase(event.name, name) for name in pattern.names) and passes(pattern.conditions, event.data, env)


def matches(target, event, env):
    if isinstance(target, f.Or):
        return any(matches(each, event, env) for each in target.operands)
    if isinstance(target, f.Ended):
        outcome = {f.Succeeded: event.ok, f.Failed: not event.ok, f.Ended: True}[type(target)]
        fitting = event.kind == "end" and outcome and fits(target.call, event, env)
        return fitting and passes(target.conditions, event.result or {}, env)
    return event.kind in kinds(target) and fits(target, event, env)


def names_a_call(formula):
    connective = isinstance(formula, f.And | f.Or | f.Implies | f.Not | f.Quantifier)
    return any(map(names_a_call, formula.operands)) if connective else isinstance(formula, f.Call)


class Run:
    def __init__(self, events):
        self.events = events

    def satisfies(self, formula):
        seen = {value for e in self.events for value in (*e.data.values(), *(e.result or {}).values())}
        # Quantifiers range over all values: each one seen, and unseen ones wherever they could differ.
        tests = [test for part in formula.walk() for each in getattr(part, "conditions", ()) for test in each.tests]
        orders = any(name not in ("eq", "ne") and isinstance(operand, Var) for name, operand in tests)
        self.domain = {*seen, 0, 9, NO_NUMBER, *(value + 0.5 for value in seen if orders)}
        names = sorted(f.free_variables(formula))
        valuations = product(self.domain, repeat=len(names))
        return all(self.holds(formula, None, dict(zip(names, values, strict=True))) for values in valuations)

    def holds(self, formula, at, env, beside_call=False):
        """`at` is the index of an event, or None outside every temporal operator."""
        if isinstance(formula, f.Constant):
            return formula.value
        if isinstance(formula, f.Quantifier):
            each = ({**env, formula.variable.name: value} for value in self.domain)
            verdicts = (self.holds(formula.operands[0], at, inner, beside_call) for inner in each)
            return all(verdicts) if isinstance(formula, f.ForAll) else any(verdicts)
        if isinstance(formula, f.Not | f.And | f.Or | f.Implies):
            beside_call = beside_call or names_a_call(formula)
            first, *rest = (self.holds(operand, at, env, beside_call) for operand in formula.operands)
            by_type = {f.Not: not first, f.And: first and all(rest), f.Or: first or any(rest)}
            return by_type.get(type(formula), not first or any(rest))
        if isinstance(formula, s.Shorthand):
            return getattr(self, formula.function + "_holds")(formula, env)
        if isinstance(formula, f.Running):
            others = self.running(at) - ({self.events[at].call} if beside_call else set())
            return any(e.call in others and matches(formula.call, e, env) for e in self.events)
        if isinstance(formula, f.Prefix | f.Infix):
            return self.temporal(formula, at, env)
        return matches(formula, self.events[at], env)

    def running(self, at):
        begun, ended = ({e.call for e in self.events[: at + 1] if e.kind == kind} for kind in ("call", "end"))
        return begun - ended

    def temporal(self, formula, at, env):
        steps = [index for index, event in enumerate(self.events) if event.kind in (kinds(formula) or {"call"})]
        if not steps:
            return isinstance(formula, f.Globally | f.WeakUntil | f.Release | f.Historically)
        at = steps[0] if at is None else at
        ahead, behind = [i for i in steps if i >= at], [i for i in reversed(steps) if i <= at]

        def left(index):
            return self.holds(formula.operands[0], index, env)

        def right(index):
            return self.holds(formula.operands[-1], index, env)

        def until(indexes, keep, goal):
            return any(goal(index) and all(map(keep, indexes[:place])) for place, index in enumerate(indexes))

        return {
            f.First: lambda: left(steps[0]),
            f.Next: lambda: any(map(left, [i for i in ahead if i > at][:1])),
            f.Previous: lambda: any(map(left, [i for i in behind if i < at][:1])),
            f.Globally: lambda: all(map(left, ahead)),
            f.Eventually: lambda: any(map(left, ahead)),
            f.Historically: lambda: all(map(left, behind)),
            f.Once: lambda: any(map(left, behind)),
            f.Until: lambda: until(ahead, left, right),
            f.Since: lambda: until(behind, left, right),
            f.WeakUntil: lambda: until(ahead, left, right) or all(map(left, ahead)),
            f.Release: lambda: not until(ahead, lambda i: not left(i), lambda i: not right(i)),
        }[type(formula)]()

    def spans(self, target, env):
        """Each call or state that the target names: where it began, where it ended, and whether that ending fits."""
        atoms = target.operands if isinstance(target, f.Or) else [target]
        for begin, event in enumerate(self.events):
            fitting = [a for a in atoms if matches(a.call if isinstance(a, f.Ended) else a, event, env)]
            ends = [i for i, e in enumerate(self.events) if e.kind == "end" and e.call == event.call]
            end = begin if event.kind == "state" else next(iter(ends), len(self.events))
            last = self.events[end] if end < len(self.events) else None
            upheld = any(not isinstance(a, f.Ended) or (last and matches(a, last, env)) for a in fitting)
            permits = last and any(matches(a, last, env) if isinstance(a, f.Ended) else last.ok for a in fitting)
            if fitting:
                yield Span(begin, end, upheld, bool(permits))

    def never_holds(self, rule, env):
        return not any(True for _ in self.spans(rule.targets[0], env))

    def before_holds(self, rule, env):
        firsts = [span for span in self.spans(rule.first, env) if span.permits]
        resets = list(self.spans(rule.since, env)) if rule.since is not None else []

        def serves(first, at):
            counted = (r for r in resets if r.begin < at and (r.end > at or (r.upheld and r not in firsts_of(r))))
            recent = rule.within is None or self.events[at].time - self.events[first.end].time <= rule.within
            return first.end < at and recent and all(reset.end < first.begin for reset in counted)

        def firsts_of(reset):
            return [reset] if any(first.begin == reset.begin for first in firsts) else []

        return all(any(serves(first, then.begin) for first in firsts) for then in self.spans(rule.then, env))

    def at_most_holds(self, rule, env):
        calls = list(self.spans(rule.targets[0], env))
        resets = [span.end for span in self.spans(rule.since, env) if span.permits] if rule.since is not None else []
        for call in calls:
            start, now = max((at for at in resets if at <= call.begin), default=0), self.events[call.begin].time
            counted = [
                self.events[other.begin]
                for other in calls
                if start <= other.begin <= call.begin and (other.upheld or other.end > call.begin)
            ]
            counted = [event for event in counted if rule.within is None or now - event.time <= rule.within]
            total = sum(event.data[rule.sum] for event in counted) if rule.sum else len(counted)
            if (len({event.data[rule.distinct] for event in counted}) if rule.distinct else total) > rule.limit:
                return False
        return True

    def finally_holds(self, rule, env):
        answers = [span for span in self.spans(rule.targets[0], env) if span.permits]
        if rule.since is None:
            return bool(answers)
        owed = [s for s in self.spans(rule.since, env) if s.upheld or s.end == len(self.events)]
        owed = [span for span in owed if all(answer.begin != span.begin for answer in answers)]

        def in_time(trigger, answer):
            return rule.within is None or self.events[answer.end].time - self.events[trigger.end].time <= rule.within

        return all(any(a.begin > trigger.end and in_time(trigger, a) for a in answers) for trigger in owed)

    def exclusive_holds(self, rule, env):
        pairs = product(*(self.spans(target, env) for target in rule.targets))
        return all(one.begin == other.begin or one.end < other.begin or other.end < one.begin for one, other in pairs)


class Span(NamedTuple):
    begin: int
    end: int
    upheld: bool
    permits: bool
