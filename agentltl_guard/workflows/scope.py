"""What a rule depends on that a declared workflow does not determine. Such a rule has no static verdict."""

from collections.abc import Collection, Iterable, Iterator

from agentltl_guard.errors import did_you_mean
from agentltl_guard.logic import formulas as f
from agentltl_guard.logic.ctl import CtlFormula
from agentltl_guard.logic.shorthands import Only
from agentltl_guard.policy.rules import Policy, Rule
from agentltl_guard.values.patterns import glob_matcher, is_glob
from agentltl_guard.workflows.description import MAX_SUGGESTED


def undetermined(rule: Rule, policy: Policy, steps: Collection[str]) -> Iterator[str]:
    """Each such thing, in words."""
    if isinstance(rule.formula, CtlFormula):
        yield from _not_steps((name for name in _ctl_names(rule.formula) if name not in steps), policy, steps)
        return
    assert isinstance(rule.formula, f.Formula)
    if rule.scope == "project":
        yield "the other sessions of its project"
    # To allow a tool that is no step changes no verdict.
    is_allow_list = isinstance(rule.formula, Only)
    for part in rule.formula.walk():
        if isinstance(part, f.State):
            yield f"the state {', '.join(map(repr, part.names))}"
        elif isinstance(part, f.Call) and not is_allow_list:
            yield from _not_steps(part.names, policy, steps)
        yield from _data_read_by(part)


def _data_read_by(part: f.Formula) -> Iterator[str]:
    if isinstance(part, f.Atom) and part.that:
        yield f"the condition `{part.that.text}`"
    elif isinstance(part, f.Predicate) or (isinstance(part, f.Call) and part.is_narrowed):
        yield f"the arguments in `{part}`"
    elif isinstance(part, f.Failed) or (isinstance(part, f.Ended) and part.is_narrowed):
        yield f"the result in `{part}`"
    if part.measured_path:
        yield f"the argument {part.measured_path!r}"
    if getattr(part, "identical", False):
        yield "whether calls have the same arguments"
    if part.is_timed:
        yield "how long steps take"


def _ctl_names(formula: CtlFormula) -> Iterator[str]:
    if formula.operator == "step":
        yield formula.name
    for operand in formula.operands:
        yield from _ctl_names(operand)


def _not_steps(names: Iterable[str], policy: Policy, steps: Collection[str]) -> Iterator[str]:
    for name in names:
        is_step = any(map(glob_matcher(name), steps)) if is_glob(name) else name in steps
        if name in policy.states:
            yield f"the state {name!r}"
        elif not is_step:
            hint = did_you_mean(name, list(steps)[:MAX_SUGGESTED]).strip()
            yield f"{name!r}, which is no step of the workflow" + (f" ({hint})" if hint else "")
