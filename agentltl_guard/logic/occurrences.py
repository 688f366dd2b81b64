"""AgentLTL's forms for which calls a run has, how many, and in what order."""

from collections.abc import Sequence
from typing import Any

from agentltl_guard.errors import PolicyError
from agentltl_guard.logic.conditions import Var
from agentltl_guard.logic.formulas import (
    FALSE,
    TRUE,
    Call,
    Eventually,
    Formula,
    Globally,
    Next,
    Recall,
    Succeeded,
    applied,
)
from agentltl_guard.logic.measures import Earlier, Exceeds, Soon
from agentltl_guard.logic.shorthands import Shorthand, listed, whole_number
from agentltl_guard.logic.targets import Target, permitting, restricting

COMPARISONS = ("==", "<=", ">=", "<", ">")


def _counting(target: Formula, wanted: bool) -> Formula:
    return permitting(target) if wanted else restricting(target)


class Called(Shorthand):
    """A call of the target succeeds before the run completes. Under a negation, none even begins."""

    function = "called"

    def __init__(self, target: Target) -> None:
        super().__init__(target)

    def expand(self, wanted: bool) -> Formula:
        return Eventually(_counting(self.targets[0], wanted))


def _equal_to(arguments: dict[str, Any] | None) -> dict[str, Any]:
    return {path: {"eq": value} for path, value in (arguments or {}).items()}


class CalledWith(Called):
    """`Called`, with exactly these values for some arguments: `CalledWith("deploy", {"env": "staging"})`."""

    def __init__(self, tool: str, arguments: dict[str, Any] | None = None, /, **keywords: Any) -> None:
        super().__init__(Call(tool, _equal_to(arguments), **keywords))


class CalledWithResult(Called):
    """`Called`, with this result or these fields in it: `CalledWithResult("test", {"failed": 0})`."""

    def __init__(self, tool: str, result: Any | Var, arguments: dict[str, Any] | None = None) -> None:
        expected = _equal_to(result if isinstance(result, dict) else {"": result})
        super().__init__(Succeeded(Call(tool, _equal_to(arguments)), expected))


class CalledNTimes(Shorthand):
    """Compares the number of calls with `n`. An upper bound counts beginnings, and a lower one successes.

    >>> formula = CalledNTimes("search", 3, "<=")
    """

    function = "called_n"

    def __init__(self, target: Target, n: int, op: str = "==") -> None:
        if op not in COMPARISONS:
            raise PolicyError(f"{op!r} is no comparison: use one of {', '.join(COMPARISONS)}.")
        self.n = whole_number(n, "The number of calls")
        self.op = op
        super().__init__(target)
        if op in ("<", "<=") and type(self) is CalledNTimes:
            self.recall = Recall(f"called_n {op}", restricts=self.targets, counts_events=True)

    def _more_than(self, n: int, wanted: bool) -> Formula:
        return TRUE if n < 0 else Eventually(Exceeds(_counting(self.targets[0], wanted), n))

    def expand(self, wanted: bool) -> Formula:
        least = {"==": self.n, ">=": self.n, ">": self.n + 1}.get(self.op, 0)
        most = {"==": self.n, "<=": self.n, "<": self.n - 1}.get(self.op)
        return self._more_than(least - 1, wanted) & ~(FALSE if most is None else self._more_than(most, not wanted))

    def __repr__(self) -> str:
        return applied(self.function, self.targets[0], f"{self.op} {self.n}")


class CountBefore(CalledNTimes):
    """Compares the number of matching events before the present one. Unlike the others, it speaks of a position."""

    function = "count_before"

    def _more_than(self, n: int, wanted: bool) -> Formula:
        return TRUE if n < 0 else Earlier(TRUE, Exceeds(self.targets[0], n))


class InstanceBefore(Shorthand):
    """The m-th `then` needs n earlier successes of `first`."""

    function = "instance_before"

    def __init__(self, first: Target, n: int, then: Target, m: int) -> None:
        self.n = whole_number(n, "An instance", 1)
        self.m = whole_number(m, "An instance", 1)
        super().__init__(first, then)

    def expand(self, wanted: bool) -> Formula:
        enough = Exceeds(permitting(self.targets[0]), self.n - 1)
        return Globally(Exceeds(restricting(self.targets[1]), self.m - 1) >> Earlier(TRUE, enough))

    def __repr__(self) -> str:
        return applied(self.function, f"{self.targets[0]}[{self.n}]", f"{self.targets[1]}[{self.m}]")


class CalledInOrder(Shorthand):
    """Each is called, in this order, with anything in between."""

    function = "in_order"

    def __init__(self, steps: Sequence[Target]) -> None:
        super().__init__(*listed(steps))

    def expand(self, wanted: bool) -> Formula:
        # To count, a step must begin after the one before has succeeded.
        events: list[Formula] = []
        for target in self.targets:
            events += dict.fromkeys([restricting(target), _counting(target, wanted)])
        sequence = events.pop()
        for event in reversed(events):
            sequence = event & Next(Eventually(sequence))
        return Eventually(sequence)

    def __repr__(self) -> str:
        return applied(self.function, list(self.targets))


class WithinSteps(Shorthand):
    """After each `trigger`, one of the next n calls is `answer`, and an `answer` succeeds."""

    function = "within_steps"

    def __init__(self, trigger: Target, answer: Target, n: int) -> None:
        self.n = whole_number(n, "The number of steps", 1)
        super().__init__(trigger, answer)

    def expand(self, wanted: bool) -> Formula:
        trigger, answer = self.targets
        return Globally(trigger >> (Soon(answer, self.n) & Eventually(_counting(answer, wanted))))

    def __repr__(self) -> str:
        return applied(self.function, *self.targets, self.n)
