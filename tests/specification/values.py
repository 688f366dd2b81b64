"""Rules about values, and the kinds that came with them.

Each function makes a rule at random, as its entry in a policy file together with what it means. The meaning looks only
at the list of events: what is remembered at a call is worked out afresh from all that came before.
"""

from collections.abc import Callable
from typing import NamedTuple

from agentltl_guard import Call, Succeeded, Var
from tests.specification.events import UNKNOWN
from tests.specification.kinds import is_in_window, spans


class Defined(NamedTuple):
    entry: dict
    offends: Callable  # of some events: whether the last of them, a call, does
    remember: dict | None = None


def rule_on_a(entry, offends, remember=None):
    """All of these rules restrict the tool `a`."""
    return Defined(entry, lambda events: events[-1].name == "a" and offends(events), remember)


def given(parts):
    return {name: value for name, value in parts.items() if value}


def calls_of(tool, events, p=None):
    """With `p`, only the calls that may have had that value."""
    return spans(Call(tool) if p is None else Call(tool, p=Var("p")), events, {"p": p})


def age(events, place):
    return events[-1].time - events[place].time


def record(events, key, forget, within):
    """The result of the latest `b` for the key, or None."""
    past = events[:-1]
    forgetting = calls_of(forget, past, key) if forget else []

    def overlapped(look_up):
        others = (other for other in forgetting if other.begin != look_up.begin)
        return any(other.begin < look_up.end and look_up.begin < other.end for other in others)

    recorded = [span for span in calls_of("b", past, key) if span.permits and not overlapped(span)]
    latest = max(recorded, key=lambda span: span.end, default=None)
    if latest is None or any(other.begin > latest.end for other in forgetting):
        return None
    return None if has_expired(events, latest.end, within) else past[latest.end].result


def last_forgetting(events, forget, key=None):
    """The place at which the latest call of `forget` for the key began, or -1."""
    return max((span.begin for span in calls_of(forget, events[:-1], key)), default=-1) if forget else -1


def has_expired(events, place, within):
    return within is not None and age(events, place) > within


def total(events, tool, key, less_failures, amount, forget, within):
    """The least and the most that it can be: what has succeeded, and what has begun."""
    past = events[:-1]
    call = Call(tool) if key is None else Call(tool, p=Var("p"))
    calls = spans(Succeeded(call) if less_failures else call, past, {"p": key})
    kept = [span for span in calls if span.begin > last_forgetting(events, forget, key)]
    counted = [span for span in kept if is_in_window(kept, span, events, -1, within)]
    least = sum(amount(past[span.begin]) for span in counted if span.permits)
    most = sum(amount(past[span.begin]) for span in counted if span.still_counts)
    return least, most


def latest_record(rng):
    forget, within = rng.choice([None, "a", "b", "c"]), rng.choice([None, None, 3])
    remember = {"record": given({"from": "b", "key": "args.p", "forget": forget, "within": within})}

    def holds(events):
        found = record(events, events[-1].data["p"], forget, within)
        return None if found is None or found["r"] is UNKNOWN else found["r"] > events[-1].data["q"]

    return _condition(rng, "record[args.p].r > args.q", holds, remember)


def running_total(rng):
    tool, less_failures, keyed, sums = rng.choice("ab"), *(rng.random() < 0.5 for _ in range(3))
    source = {"from": {"tool": tool, "succeeded": True} if less_failures else tool}
    source |= {"key": "args.p"} if keyed else {}
    source |= {"sum": "args.q"} if sums else {"count": True}
    forget, within = rng.choice([None, "c"]), rng.choice([None, 3])
    source |= given({"forget": forget, "within": within})

    def amount(call):
        return call.data["q"] if sums else 1

    def holds(events):
        data = events[-1].data
        ends = total(events, tool, data["p"] if keyed else None, less_failures, amount, forget, within)
        verdicts = {end + data["q"] <= 3 for end in ends}
        return verdicts.pop() if len(verdicts) == 1 else None

    return _condition(rng, f"{'used[args.p]' if keyed else 'used'} + args.q <= 3", holds, {"used": source})


def record_for_each(rng):
    within = rng.choice([None, 3])
    source = {"from": "b", "each": "result.ids", "key": "item", "value": "result.r", "within": within}

    def holds(events):
        data = events[-1].data
        endings = [span.end for span in calls_of("b", events[:-1]) if span.permits]
        latest = max((end for end in endings if data["p"] in events[end].result["ids"]), default=None)
        return None if latest is None or has_expired(events, latest, within) else events[latest].result["r"] > data["q"]

    return _condition(rng, "rank[args.p] > args.q", holds, {"rank": given(source)})


def texts(rng):
    forget, within = rng.choice([None, "c"]), rng.choice([None, 3])
    source = {"from": "b", "text": "result.ids", "forget": forget, "within": within}

    def holds(events):
        places = range(last_forgetting(events, forget) + 1, len(events))
        kept = [events[place] for place in places if not has_expired(events, place, within)]
        results = [event.result for event in kept if event.kind == "end" and event.name == "b" and event.ok]
        return any(events[-1].data["p"] in result["ids"] for result in results)

    return _condition(rng, "args.p in said", holds, {"said": given(source)})


def _condition(rng, text, holds, remember):
    """An unknown condition counts against the call, whether the rule demands it or bans it."""
    kind = rng.choice(["require", "never"])
    passing = kind == "require"
    return rule_on_a({kind: {"tool": "a", "that": text}}, lambda events: holds(events) is not passing, remember)


def never_after(rng):
    until, within, tied = rng.choice([None, "c"]), rng.choice([None, 3]), rng.random() < 0.5

    def offends(events):
        p = events[-1].data["p"] if tied else None
        lifted = [span.end for span in calls_of(until, events, p) if span.permits] if until else []
        standing = [span for span in calls_of("b", events, p) if not any(end > span.begin for end in lifted)]
        return any(within is None or age(events, span.begin) <= within for span in standing)

    def target(tool):
        return {"tool": tool, "with": {"p": "$p"}} if tied else tool

    parts = {"call": target("a"), "after": target("b"), "until": until and target(until), "within": within}
    return rule_on_a({"never": given(parts)}, offends)


def identical(rng):
    times = rng.randint(1, 2)

    def offends(events):
        return sum(events[span.begin].data == events[-1].data for span in calls_of("a", events)) > times

    return rule_on_a({"at_most": {"call": "a", "identical": True, "times": times}}, offends)


def exception(rng):
    banned = {"never": {"tool": "a", "unless": {"with": {"q": 1}}}}
    allowed = {"only": ["b", "c", {"tool": "a", "with": {"q": 1}}]}
    return rule_on_a(rng.choice([banned, allowed]), lambda events: events[-1].data["q"] != 1)


def bounded_past(rng):
    low, high = rng.choice([0, 2]), rng.choice([2, 4])
    bounds = f"[{low}s, {high}s]" if low else f"[{high}s]"

    def in_window(events, tool):
        same = calls_of(tool, events, events[-1].data["p"])
        return [span.begin for span in same if low <= age(events, span.begin) <= high]

    def none_since(events):
        latest = max((span.begin for span in calls_of("c", events, events[-1].data["p"])), default=-1)
        return any(place > latest for place in in_window(events, "b"))

    text, holds = rng.choice(
        [
            (f"O{bounds} b(p=$p)", lambda events: bool(in_window(events, "b"))),
            (f"H{bounds} !b(p=$p)", lambda events: not in_window(events, "b")),
            (f"(!c(p=$p) S{bounds} b(p=$p))", none_since),
        ]
    )
    return rule_on_a({"ltl": f"G(a(p=$p) -> {text})"}, lambda events: not holds(events))


FAMILIES = [latest_record, record_for_each, running_total, texts, never_after, identical, exception, bounded_past]
