"""Give each rule its verdict, or say why the declaration cannot."""

from collections.abc import Iterable, Iterator
from functools import cache

from agentltl_guard.errors import InputError, LimitError, did_you_mean
from agentltl_guard.logic import formulas as f
from agentltl_guard.logic.conditions import glob_matcher, is_glob
from agentltl_guard.logic.ctl import CtlFormula
from agentltl_guard.policy.rules import Policy, Rule, as_policy
from agentltl_guard.workflows.branching import Checker
from agentltl_guard.workflows.findings import Finding, Verification
from agentltl_guard.workflows.linear import check_linear
from agentltl_guard.workflows.places import MAX_MOVES
from agentltl_guard.workflows.workflow import Workflow


def verify(workflow: Workflow, policy: Policy | Iterable[Rule], *, max_moves: int = MAX_MOVES) -> Verification:
    """Check every order of steps that the workflow permits. A search past `max_moves` gives `undecided`."""
    if not isinstance(workflow, Workflow):
        raise InputError(f"Expected a Workflow first, got {type(workflow).__name__}. Use one of Workflow.from_*.")
    rules, model = as_policy(policy), workflow.model

    @cache
    def checker() -> Checker | LimitError:
        try:
            return Checker(model.kripke(max_moves))
        except LimitError as error:
            return error

    def judge(rule: Rule) -> Finding:
        if unknowns := list(dict.fromkeys(_unknowns(rule, rules, model.steps))):
            advice = "Monitor it at run time" + " as a linear rule" * isinstance(rule.formula, CtlFormula)
            return Finding(rule.id, "out-of-scope", reason=f"It depends on {'; '.join(unknowns)}. {advice}.")
        try:
            if not isinstance(rule.formula, CtlFormula):
                return check_linear(rule.id, rules.machines[rule.id], model.start, max_moves)
            found = checker()
            if isinstance(found, LimitError):
                raise found
            return found.check(rule.id, rule.formula)
        except LimitError as error:
            return Finding(rule.id, "undecided", reason=f"The search stopped at its bound: {error}.")

    branching = any(isinstance(rule.formula, CtlFormula) for rule in rules.rules)
    return Verification([judge(rule) for rule in rules.rules], model, branching)


def _unknowns(rule: Rule, policy: Policy, steps: dict[str, None]) -> Iterator[str]:
    """What a rule depends on that a declaration does not determine."""

    def strangers(names: Iterable[str]) -> Iterator[str]:
        for name in names:
            if name in policy.states:
                yield f"the state {name!r}"
            elif not (any(map(glob_matcher(name), steps)) if is_glob(name) else name in steps):
                hint = did_you_mean(name, list(steps)[:5_000]).strip()
                yield f"{name!r}, which is no step of the workflow{hint and f' ({hint})'}"

    if isinstance(rule.formula, CtlFormula):
        parts = [rule.formula]
        for each in parts:
            parts += each.operands
        yield from strangers(each.name for each in parts if each.operator == "step" and each.name not in steps)
        return
    assert isinstance(rule.formula, f.Formula)
    if rule.scope == "project":
        yield "the other sessions of its project"
    for part in rule.formula.walk():
        if isinstance(part, f.State):
            yield f"the state {', '.join(map(repr, part.names))}"
        elif isinstance(part, f.Call):
            yield from strangers(part.names)
        if isinstance(part, f.Predicate) or (isinstance(part, f.Call) and part.conditions):
            yield f"the arguments in `{part}`"
        if isinstance(part, f.Failed) or (isinstance(part, f.Ended) and part.conditions):
            yield f"the result in `{part}`"
        if measure := getattr(part, "sum", None) or getattr(part, "distinct", None):
            yield f"the argument {measure!r}"
        if getattr(part, "within", None):
            yield "how long steps take"
