"""A workflow as a formula for run time.

The steps are dealt into lanes, each a set of steps that never overlap. In each lane, a step needs the last one that
succeeded to be a predecessor. The lanes are then checked to permit exactly the workflow's runs.
"""

from glob import escape

from agentltl_guard.errors import InputError
from agentltl_guard.logic import formulas as f
from agentltl_guard.workflows.model import Model
from agentltl_guard.workflows.places import BEGINS, MAX_MOVES, Explorer, Place

Lane = dict[str, None]
Follows = dict[str | None, set[str | None]]  # in one lane; None is the start as a key, and the end as a member


class _Procedure(f.And):
    self_evident = True  # no step is admitted that leaves the end out of reach, so the engine need not search
    wording = "The steps of the workflow follow its edges, each after the one before has succeeded, to its end."


def as_formula(model: Model, states: bool) -> f.Formula:
    lanes = _lanes(model)
    tables = zip(lanes, _follows(model, lanes), strict=True)
    return _Procedure(*(part for lane, follows in tables for part in _lane_formulas(lane, follows, states)))


def _lanes(model: Model) -> list[Lane]:
    """Any two steps that never overlap share some lane."""
    explorer, places = Explorer(MAX_MOVES), {model.start: None}
    overlapping = Explorer(MAX_MOVES, overlap=True)
    beside: dict[str, set[str]] = {name: set() for name in model.steps}
    queue = [model.start]
    for place in queue:
        for _, step, _, running in overlapping.moves(place)[0]:
            for events, other, _, _ in overlapping.moves(running)[0]:
                beside[step.name] |= {other.name} if events == BEGINS else set()
        for *_, after in explorer.moves(place)[0]:
            if after not in places:
                places[after] = None
                queue.append(after)
    parallel = [name for name in beside if beside[name]]
    lanes: list[Lane] = []
    for pair in ((one, other) for one in parallel for other in parallel):
        if pair[0] in beside[pair[0]]:
            raise InputError(f"The workflow cannot be a rule, since {pair[0]!r} may run beside itself.")
        if pair[1] not in beside[pair[0]] and not any(lane.keys() >= set(pair) for lane in lanes):
            lanes.append(dict.fromkeys(pair))
            for name in beside:
                lanes[-1] |= {name: None} if beside[name].isdisjoint(lanes[-1]) else {}
    return lanes or [model.steps]


def _follows(model: Model, lanes: list[Lane]) -> list[Follows]:
    explorer = Explorer(MAX_MOVES)
    queue: list[tuple[frozenset[Place], tuple[str | None, ...]]] = [(frozenset([model.start]), (None,) * len(lanes))]
    permitted: dict[tuple[frozenset[Place], tuple[str | None, ...]], set[str | None]] = {queue[0]: set()}
    tables: list[Follows] = [{} for _ in lanes]
    for places, lasts in queue:
        onward: dict[str, set[Place]] = {}
        for moves, ends in map(explorer.moves, places):
            permitted[places, lasts] |= {None} if ends else set()
            for _, step, _, after in moves:
                onward.setdefault(step.name, set()).add(after)
        permitted[places, lasts] |= onward.keys()
        for lane, table, last in zip(lanes, tables, lasts, strict=True):
            table.setdefault(last, set()).update(name for name in permitted[places, lasts] if not name or name in lane)
        for name, reached in onward.items():
            state = (
                frozenset(reached),
                tuple(name if name in lane else x for lane, x in zip(lanes, lasts, strict=True)),
            )
            if state not in permitted:
                permitted[state] = set()
                queue.append(state)
        if len(queue) > MAX_MOVES // 10:
            raise InputError(f"The workflow cannot be a rule: it has more than {MAX_MOVES // 10:,} states.")
    for (_, lasts), names in permitted.items():
        now = [(lane, table[last]) for lane, table, last in zip(lanes, tables, lasts, strict=True)]
        for extra in sorted(set().union(*(each for _, each in now)) - names, key=str):
            if all(extra in each for lane, each in now if not extra or extra in lane):
                raise InputError(
                    f"The workflow cannot be a rule: whether {repr(extra) if extra else 'the end'} may come next "
                    "depends on more than the last step of each arm. Give repeated steps their own names, and start "
                    "a loop around a parallel block with a step."
                )
    return tables


def _lane_formulas(lane: Lane, follows: Follows, states: bool) -> list[f.Formula]:
    def begun(names: list[str]) -> f.Formula:
        return (f.State if states else f.Call)([*map(escape, names)])

    def done(names: list[str]) -> f.Formula:
        return f.FALSE if not names else begun(names) if states else f.Succeeded(begun(names))

    def earlier(formula: f.Formula) -> f.Formula:
        return f.Previous(formula) if states else formula

    every = [*lane]
    sources: dict[str | None, list[str]] = {name: [] for name in [*lane, None]}
    for last in lane:
        for name in follows.get(last, ()):
            sources[name].append(last)
    leads_to_end = {*sources[None]}
    while more := {last for name in leads_to_end for last in sources[name]} - leads_to_end:
        leads_to_end |= more
    demands = [] if states else [begun(every) >> ~f.Running(begun(every))]
    for name in lane:
        ways = [earlier(f.Since(~done(every), done(sources[name])))] if sources[name] else []
        ways += [~earlier(f.Once(done(every)))] * (name in follows[None])
        is_trap = sources[None] and name not in leads_to_end
        demands.append(begun([name]) >> (f.FALSE if is_trap or not ways else f.Or(*ways)))
    ends: list[f.Formula] = [f.Globally(~done(every))] * (None in follows[None])
    if sources[None]:
        ends.append(f.Eventually(done(sources[None]) & ~f.Next(f.Eventually(done(every)))))
    return [f.Globally(f.And(*demands)), *([f.Or(*ends)] if ends else [])]
