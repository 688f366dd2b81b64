"""Give each rule its verdict, or say why the declaration cannot."""

from collections.abc import Iterable
from functools import cached_property

from agentltl_guard.errors import InputError, LimitError
from agentltl_guard.logic.ctl import CtlFormula
from agentltl_guard.policy.rules import Policy, Rule, as_policy
from agentltl_guard.workflows.branching import CtlChecker
from agentltl_guard.workflows.findings import Finding, Verification
from agentltl_guard.workflows.linear import check_linear
from agentltl_guard.workflows.model import Model
from agentltl_guard.workflows.scope import undetermined
from agentltl_guard.workflows.transitions import MAX_MOVES
from agentltl_guard.workflows.workflow import Workflow


def verify(workflow: Workflow, policy: Policy | Iterable[Rule], *, max_moves: int = MAX_MOVES) -> Verification:
    """Check every order of steps that the workflow permits. A search past `max_moves` gives `undecided`.

    >>> from agentltl_guard import Before, Rule
    >>> workflow = Workflow(steps=[{"parallel": [["test"], ["ship"]]}])
    >>> verify(workflow, [Rule("tested", Before("test", "ship"))])["tested"].counterexample
    ['ship', 'test']
    """
    if not isinstance(workflow, Workflow):
        raise InputError(f"Expected a Workflow first, got {type(workflow).__name__}. Use one of Workflow.from_*.")
    policy = as_policy(policy)
    verifier = _Verifier(workflow.model, policy, max_moves)
    has_ctl_rules = any(isinstance(rule.formula, CtlFormula) for rule in policy.rules)
    return Verification([verifier.finding(rule) for rule in policy.rules], workflow.model, has_ctl_rules)


class _Verifier:
    def __init__(self, model: Model, policy: Policy, max_moves: int) -> None:
        self._model = model
        self._policy = policy
        self._max_moves = max_moves

    def finding(self, rule: Rule) -> Finding:
        if needs := list(dict.fromkeys(undetermined(rule, self._policy, self._model.steps))):
            how = " as a linear rule" if isinstance(rule.formula, CtlFormula) else ""
            reason = f"It depends on {'; '.join(needs)}. Monitor it at run time{how}."
            return Finding(rule.id, "out-of-scope", reason=reason)
        try:
            return self._check(rule)
        except LimitError as error:
            return Finding(rule.id, "undecided", reason=f"The search stopped at its bound: {error}.")

    def _check(self, rule: Rule) -> Finding:
        if not isinstance(rule.formula, CtlFormula):
            return check_linear(rule.id, self._policy.machines[rule.id], self._model.start, self._max_moves)
        if isinstance(self._ctl_checker, LimitError):
            raise self._ctl_checker
        return self._ctl_checker.check(rule.id, rule.formula)

    @cached_property
    def _ctl_checker(self) -> CtlChecker | LimitError:
        """All CTL rules share it, and also the failure to build it."""
        try:
            return CtlChecker(self._model.kripke(self._max_moves))
        except LimitError as error:
            return error
