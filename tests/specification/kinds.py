"""The kinds of rule. Each is defined by the events that offend against it, for one value of each variable."""

from itertools import permutations
from typing import NamedTuple

from agentltl_guard import AtMost, Before, Exclusive, Finally, Never, Require, Succeeded
from agentltl_guard.logic.formulas import Ended, free_variables
from tests.specification.events import UNKNOWN, alternatives, elements, is_named, matches, meets


class Span(NamedTuple):
    """A call from its beginning to its ending, as places in the run. A state begins and ends at one place."""

    begin: int
    end: int  # past the last event, while the call is running
    still_counts: bool  # its ending did not show that the target does not mean it
    permits: bool  # it is certain to match, and has succeeded

    def restricts_at(self, place):
        return self.begin <= place and (self.end > place or self.still_counts)


def spans(target, events, binding):
    """The calls and states that the target may mean."""
    found = []
    for begin, event in enumerate(events):
        atoms = [atom for atom in alternatives(target) if matches(beginning(atom), event, binding, doubt=True)]
        if not atoms:
            continue
        if event.kind == "state":
            found.append(Span(begin, begin, True, matches(target, event, binding, doubt=False)))
            continue
        end = place_of_ending(event, events)
        if end == len(events):
            found.append(Span(begin, end, still_counts=True, permits=False))
            continue
        still_counts = any(not isinstance(atom, Ended) or matches(atom, events[end], binding, True) for atom in atoms)
        permits = any(matches(success(atom), events[end], binding, doubt=False) for atom in atoms)
        found.append(Span(begin, end, still_counts, permits))
    return found


def beginning(atom):
    return atom.call if isinstance(atom, Ended) else atom


def success(atom):
    return atom if isinstance(atom, Ended) else Succeeded(atom)


def place_of_ending(call, events):
    places = (place for place, event in enumerate(events) if event.kind == "end" and event.call == call.call)
    return next(places, len(events))


def in_time(rule, earlier, later):
    return rule.within is None or later.time - earlier.time <= rule.within


def is_in_window(calls, call, events, place, seconds):
    """The calls leave a window in the order of their places.

    That shows only where a held call was claimed after a wait: it keeps its place, and takes the time of the claim.
    """
    latest = max(events[other.begin].time for other in calls if other.begin <= call.begin)
    return seconds is None or events[place].time - latest <= seconds


def never(rule, events, binding):
    return [span.begin for span in spans(rule.targets[0], events, binding)]


def require(rule, events, binding):
    def offends(event):
        concerned = [atom for atom in alternatives(rule.targets[0]) if is_named(atom, event)]
        conforms = any(meets(atom.conditions, event.data, binding, False, of_a_list=all) for atom in concerned)
        return event.kind == "call" and concerned and not conforms

    return [place for place, event in enumerate(events) if offends(event)]


def before(rule, events, binding):
    firsts = [span for span in spans(rule.first, events, binding) if span.permits]
    resets = [] if rule.since is None else spans(rule.since, events, binding)

    # An event that is both `first` and `since` counts as `first`, if it succeeded and no mere `since` overlapped it.
    beginnings = {first.begin for first in firsts}
    mere_endings = [reset.end for reset in resets if reset.still_counts and reset.begin not in beginnings]
    both = {first.begin for first in firsts if not any(first.begin < end < first.end for end in mere_endings)}

    def undoes(reset, first, place):
        if reset.begin >= place or reset.end < first.begin:
            return False
        if reset.end > place:
            return True
        if reset.begin in beginnings and reset.end < first.end:
            return False
        return reset.still_counts and reset.begin not in both

    def serves(first, place):
        if first.end >= place or not in_time(rule, events[first.end], events[place]):
            return False
        return not any(undoes(reset, first, place) for reset in resets)

    places = [then.begin for then in spans(rule.then, events, binding)]
    return [place for place in places if not any(serves(first, place) for first in firsts)]


def at_most(rule, events, binding):
    calls = spans(rule.targets[0], events, binding)
    resets = [] if rule.since is None else [span.end for span in spans(rule.since, events, binding) if span.permits]

    def offends(place):
        start = max((reset for reset in resets if reset <= place), default=0)
        since = [call for call in calls if call.begin >= start]
        recent = [call for call in since if is_in_window(since, call, events, place, rule.within)]
        counted = [events[call.begin] for call in recent if call.restricts_at(place)]
        if rule.sum:
            amounts = elements(events[place].data[rule.sum])
            return UNKNOWN in amounts or None in amounts or total(counted, rule.sum) > rule.limit
        if rule.distinct:
            # A value that is already in use takes nothing more from the limit.
            return distinct(counted, rule.distinct) > max(rule.limit, distinct(counted[:-1], rule.distinct))
        return len(counted) > rule.limit

    return [call.begin for call in calls if offends(call.begin)]


def total(events, path):
    return sum(amount for event in events for amount in elements(event.data[path]) if amount not in (UNKNOWN, None))


def distinct(events, path):
    """Each unknown value may be one more."""
    values = [value for event in events for value in elements(event.data[path])]
    return len(set(values) - {UNKNOWN}) + values.count(UNKNOWN)


def exclusive(rule, events, binding):
    return [
        later.begin
        for one, other in permutations(rule.targets, 2)
        for later in spans(one, events, binding)
        if any(earlier.begin < later.begin < earlier.end for earlier in spans(other, events, binding))
    ]


def finally_(rule, events, binding):
    """What is owed offends at the end of the run."""
    answers = [span for span in spans(rule.targets[0], events, binding) if span.permits]

    def is_answered(trigger):
        if any(answer.begin == trigger.begin for answer in answers):
            return True
        later = [answer for answer in answers if answer.begin > trigger.end]
        return any(in_time(rule, events[trigger.end], events[answer.end]) for answer in later)

    if rule.since is None:
        paid = bool(answers)
    else:
        paid = all(is_answered(span) for span in spans(rule.since, events, binding) if span.still_counts)
    return [] if paid else [len(events)]


DEFINITIONS = {Never: never, Require: require, Before: before, AtMost: at_most, Exclusive: exclusive, Finally: finally_}


def may_be_stricter_on_unknowns(rule):
    """Where only one of two values is unknown, the engine may take both to be. It is never more lenient."""
    return type(rule) in DEFINITIONS and len(free_variables(rule)) + bool(getattr(rule, "distinct", None)) > 1


def offences(rule, events, binding):
    return DEFINITIONS[type(rule)](rule, events, binding)
