"""Random workflows, and their runs straight from the definitions."""

from itertools import count

from agentltl_guard import Rule
from agentltl_guard.workflows import verify
from agentltl_guard.workflows.transitions import Explorer


def finding(workflow, formula, **options):
    return verify(workflow, [Rule("r", formula)], **options)["r"]


def random_steps(rng, name, depth=2):
    def item():
        kind = rng.choice(["step", "step", "parallel", "branch", "loop"]) if depth else "step"
        if kind == "step":
            return name()
        if kind == "loop":
            return {kind: random_steps(rng, name, depth - 1)}
        return {kind: [random_steps(rng, name, depth - 1), random_steps(rng, name, 0) * (rng.random() < 0.7)]}

    return [item() for _ in range(rng.choice([1, 1, 2]))]


def shuffles(one, other):
    if not one or not other:
        return [one + other]
    return [(a[0], *rest) for a, b in ((one, other), (other, one)) for rest in shuffles(a[1:], b)]


def runs_of(steps, most, overlap, numbers=None):
    """Every whole run of at most `most` steps, as (kind, name, call) entries. Without overlap, only the calls."""
    numbers, runs, length = numbers or count(1), {()}, most * (1 + overlap)
    for item in steps:
        if isinstance(item, str):
            call = next(numbers)
            own = {(("call", item, call), ("end", item, call))[: 1 + overlap]}
        elif "loop" in item:
            own = body = runs_of(item["loop"], most, overlap, numbers)
            for _ in range(most):
                own = own | {a + b for a in own for b in body if len(a + b) <= length}
        else:
            one, other = (runs_of(arm, most, overlap, numbers) for arm in next(iter(item.values())))
            pairs = [(a, b) for a in one for b in other if len(a + b) <= length]
            own = one | other if "branch" in item else {run for pair in pairs for run in shuffles(*pair)}
        runs = {a + b for a in runs for b in own if len(a + b) <= length}
    return runs


def permits(workflow, names):
    explorer = Explorer(10**6)
    remainders = {workflow.model.start}
    for name in names:
        transitions = (each for remainder in remainders for each in explorer.outlook(remainder).transitions)
        remainders = {each.after for each in transitions if each.step.name == name}
    return any(explorer.outlook(remainder).can_end for remainder in remainders)
