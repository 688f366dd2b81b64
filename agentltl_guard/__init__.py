"""Keep tool-using AI agents to a procedure: temporal rules, enforced before each call."""

from importlib import import_module
from typing import TYPE_CHECKING

from agentltl_guard.errors import (
    GuardError,
    InputError,
    LimitError,
    PolicyError,
    PolicyWarning,
    SessionError,
    StoreError,
)

if TYPE_CHECKING:
    from agentltl_guard.analysis.explain import explain
    from agentltl_guard.analysis.lint import lint
    from agentltl_guard.logic.conditions import Var
    from agentltl_guard.logic.ctl import CTL
    from agentltl_guard.logic.formulas import (
        And,
        Call,
        Ended,
        Eventually,
        Exists,
        Failed,
        First,
        ForAll,
        Formula,
        Globally,
        Historically,
        Implies,
        Next,
        Not,
        Once,
        Or,
        Predicate,
        Previous,
        Release,
        Running,
        Since,
        State,
        Succeeded,
        Until,
        WeakUntil,
        that,
    )
    from agentltl_guard.logic.occurrences import (
        Called,
        CalledInOrder,
        CalledNTimes,
        CalledWith,
        CalledWithResult,
        WithinSteps,
    )
    from agentltl_guard.logic.remember import Remember
    from agentltl_guard.logic.shorthands import (
        After,
        AllBefore,
        AtMost,
        Before,
        Exclusive,
        Finally,
        Never,
        Only,
        Require,
    )
    from agentltl_guard.logic.text import parse
    from agentltl_guard.policy.rules import Policy, Rule
    from agentltl_guard.runtime.approvals import Approval
    from agentltl_guard.runtime.decision import Decision, Refused
    from agentltl_guard.runtime.guard import Guard
    from agentltl_guard.runtime.questions import Answer, ApprovalError
    from agentltl_guard.runtime.session import Session
    from agentltl_guard.runtime.telemetry import Telemetry
    from agentltl_guard.runtime.verdict import Violation
    from agentltl_guard.traces.scoring import Report, replay_trace, verify_trace
    from agentltl_guard.training import Reward
    from agentltl_guard.workflows import Workflow, verify

# Each module is loaded when one of its names is first used. Some bring heavy libraries, and a hook needs few of them.
_NAMES_BY_MODULE = {
    "analysis.explain": "explain",
    "analysis.lint": "lint",
    "logic.conditions": "Var",
    "logic.ctl": "CTL",
    "logic.formulas": "And Call Ended Eventually Exists Failed First ForAll Formula Globally Historically Implies Next "
    "Not Once Or Predicate Previous Release Running Since State Succeeded Until WeakUntil that",
    "logic.occurrences": "Called CalledInOrder CalledNTimes CalledWith CalledWithResult WithinSteps",
    "logic.remember": "Remember",
    "logic.shorthands": "After AllBefore AtMost Before Exclusive Finally Never Only Require",
    "logic.text": "parse",
    "policy.rules": "Policy Rule",
    "runtime.approvals": "Approval",
    "runtime.decision": "Decision Refused",
    "runtime.guard": "Guard",
    "runtime.questions": "Answer ApprovalError",
    "runtime.session": "Session",
    "runtime.telemetry": "Telemetry",
    "runtime.verdict": "Violation",
    "traces.scoring": "Report replay_trace verify_trace",
    "training": "Reward",
    "workflows": "Workflow verify",
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}

# A type checker that saw this function would accept any name, misspelt ones too.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
        return value


def __dir__() -> list[str]:
    return list(__all__)


__all__ = [
    "CTL",
    "After",
    "AllBefore",
    "And",
    "Answer",
    "Approval",
    "ApprovalError",
    "AtMost",
    "Before",
    "Call",
    "Called",
    "CalledInOrder",
    "CalledNTimes",
    "CalledWith",
    "CalledWithResult",
    "Decision",
    "Ended",
    "Eventually",
    "Exclusive",
    "Exists",
    "Failed",
    "Finally",
    "First",
    "ForAll",
    "Formula",
    "Globally",
    "Guard",
    "GuardError",
    "Historically",
    "Implies",
    "InputError",
    "LimitError",
    "Never",
    "Next",
    "Not",
    "Once",
    "Only",
    "Or",
    "Policy",
    "PolicyError",
    "PolicyWarning",
    "Predicate",
    "Previous",
    "Refused",
    "Release",
    "Remember",
    "Report",
    "Require",
    "Reward",
    "Rule",
    "Running",
    "Session",
    "SessionError",
    "Since",
    "State",
    "StoreError",
    "Succeeded",
    "Telemetry",
    "Until",
    "Var",
    "Violation",
    "WeakUntil",
    "WithinSteps",
    "Workflow",
    "explain",
    "lint",
    "parse",
    "replay_trace",
    "that",
    "verify",
    "verify_trace",
]  # fmt: skip
