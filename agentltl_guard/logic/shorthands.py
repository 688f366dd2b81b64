"""The YAML kinds. Each speaks of the whole run, and expands to operators and gauges."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import permutations
from typing import Any

from agentltl_guard.errors import PolicyError
from agentltl_guard.logic import targets
from agentltl_guard.logic.conditions import literal_text
from agentltl_guard.logic.formulas import (
    TRUE,
    And,
    Ended,
    Eventually,
    Formula,
    Globally,
    Or,
    applied,
    free_variables,
)
from agentltl_guard.logic.gauges import (
    Conforms,
    Earlier,
    Exceeds,
    Lapsed,
    OthersRunning,
    Overdue,
    Overlapped,
    Possibly,
    Recent,
)
from agentltl_guard.logic.targets import Duration, Target, as_target, calls_of, either, permitting, restricting
from agentltl_guard.logic.values import number


class Shorthand(Formula):
    function: str

    def __init__(self, *given: Target, **options: Any) -> None:
        self.targets = tuple(map(as_target, given))
        self.options = {name: value for name, value in options.items() if value is not None}
        super().__init__(*self.targets, *(value for value in self.options.values() if isinstance(value, Formula)))

    def expand(self, wanted: bool) -> Formula:
        """`wanted` is false under a negation, where being called is a ban and no longer a prerequisite."""
        raise NotImplementedError

    def unbound(self) -> tuple[set[str], str]:
        """Variables that would make the rule wait for every possible value, and the slip in words."""
        return set(), ""

    def __repr__(self) -> str:
        options = (f"{k}={v if isinstance(v, Formula) else literal_text(v)}" for k, v in self.options.items())
        return applied(self.function, *self.targets, *options)


def _optional(target: Target | None) -> Formula | None:
    return None if target is None else as_target(target)


def whole_number(value: Any, name: str, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise PolicyError(f"{name} must be a whole number, {least} or more; got {value!r}.")
    return value


def _not_always_bound(needed: Formula | None, binder: Formula | None) -> set[str]:
    names = set() if needed is None else free_variables(needed)
    atoms = [TRUE] if binder is None else targets.alternatives(binder)
    return {name for name in names for atom in atoms if name not in free_variables(atom, binding=True)}


def _none_running(target: Formula) -> list[Formula]:
    return [~OthersRunning(call) for call in calls_of(target)]


class Never(Shorthand):
    function = "never"

    def __init__(self, target: Target) -> None:
        super().__init__(target)

    def expand(self, wanted: bool) -> Formula:
        return Globally(~restricting(self.targets[0]))


class Require(Shorthand):
    """Every call of the target's tools matches it; of a list, every element does."""

    function = "require"

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        for atom in targets.alternatives(self.targets[0]):
            if not isinstance(atom, Ended) and not getattr(atom, "conditions", ()):
                raise PolicyError(f"`require` needs conditions on {atom}. To require the call itself, use `finally`.")

    def expand(self, wanted: bool) -> Formula:
        demands: list[Formula] = []
        atoms: list[Any] = list(targets.alternatives(self.targets[0]))
        starts: list[Any] = [atom.call if isinstance(atom, Ended) else atom for atom in atoms]
        conforming = Or(*map(Conforms, starts))
        demands += [type(start)(start.names) >> conforming for start in starts]
        endings = [atom for atom in atoms if isinstance(atom, Ended)]
        demands += [Ended(atom.call) >> Or(*map(Conforms, endings)) for atom in endings]
        return Globally(And(*demands))


class Before(Shorthand):
    """Each `then` needs a `first` that succeeded, began after every `since` had ended, and is at most `within` old."""

    function = "before"

    def __init__(
        self, first: Target, then: Target, *, since: Target | None = None, within: Duration | None = None
    ) -> None:
        self.since, self.within = _optional(since), targets.seconds(within)
        super().__init__(first, then, since=self.since, within=self.within)
        self.first, self.then = self.targets

    def unbound(self) -> tuple[set[str], str]:
        return _not_always_bound(self.first, self.then), "`first` uses {}, which `then` does not bind"

    def expand(self, wanted: bool) -> Formula:
        first, then = permitting(self.first), restricting(self.then)
        needs: list[Formula] = []
        overlap: list[Formula] = []
        if self.since is not None:
            reset = targets.ending(self.since)
            overlap = [Overlapped(first, reset)]
            needs += [Earlier(~reset, first & ~overlap[0]), *_none_running(self.since)]
        if self.within is not None:
            needs.append(Recent(self.within, then, first, *overlap))
        return Globally(then >> And(*(needs or [Earlier(TRUE, first)])))


class After(Before):
    def __init__(self, then: Target, first: Target) -> None:
        super().__init__(first, then)


class AllBefore(Shorthand):
    function = "all_before"

    def __init__(self, firsts: Sequence[Target], then: Target) -> None:
        super().__init__(*listed(firsts), then)

    def expand(self, wanted: bool) -> Formula:
        return And(*(Before(first, self.targets[-1]) for first in self.targets[:-1]))

    def __repr__(self) -> str:
        return applied(self.function, list(self.targets[:-1]), self.targets[-1])


def listed(items: Sequence[Target]) -> Sequence[Target]:
    if not isinstance(items, list | tuple) or not items:
        raise PolicyError(f"Expected a list of tools, got {items!r}.")
    return items


class AtMost(Shorthand):
    """A limit on calls (`times`), on different values (`distinct`, `times`) or on a sum (`sum`, `total`)."""

    function = "at_most"

    def __init__(
        self,
        call: Target,
        times: int | None = None,
        *,
        sum: str | None = None,
        total: float | Decimal | str | None = None,
        distinct: str | None = None,
        within: Duration | None = None,
        since: Target | None = None,
    ) -> None:
        if (sum is None) != (total is None) or (sum is None) == (times is None) or None not in (sum, distinct):
            raise PolicyError("`at_most` takes `times`, or `distinct` and `times`, or `sum` and `total`.")
        limit = whole_number(times, "`times`") if sum is None else number(total)
        if limit is None or limit < 0:
            raise PolicyError(f"`total` must be a number, 0 or more; got {total!r}.")
        self.limit: int | Decimal = limit
        self.sum, self.distinct, self.within, self.since = sum, distinct, targets.seconds(within), _optional(since)
        total = None if sum is None else limit
        super().__init__(
            call, times=times, sum=sum, total=total, distinct=distinct, within=self.within, since=self.since
        )

    def unbound(self) -> tuple[set[str], str]:
        return _not_always_bound(self.since, self.targets[0]), "`since` uses {}, which `call` does not bind"

    def expand(self, wanted: bool) -> Formula:
        reset = None if self.since is None else permitting(self.since)
        measure: dict[str, Any] = {"sum": self.sum, "distinct": self.distinct, "window": self.within}
        return Globally(~Exceeds(self.targets[0], self.limit, reset=reset, reserves=True, **measure))


class Finally(Shorthand):
    """A `call` has succeeded before the run completes. With `since`, each such call is owed one that begins later."""

    function = "finally"

    def __init__(self, call: Target, *, since: Target | None = None, within: Duration | None = None) -> None:
        self.since, self.within = _optional(since), targets.seconds(within)
        super().__init__(call, since=self.since, within=self.within)

    def unbound(self) -> tuple[set[str], str]:
        return _not_always_bound(self.targets[0], self.since), "`call` uses {}, which `since` does not bind"

    def expand(self, wanted: bool) -> Formula:
        answer = permitting(self.targets[0])
        trigger = [] if self.since is None else [targets.ending(self.since)]
        overdue = [] if self.within is None else [Overdue(self.within, answer, *trigger)]
        paid = And(answer, *(~Overlapped(answer, each) for each in trigger))
        owed: Formula = Eventually(Or(paid, *map(Lapsed, overdue)))
        if self.since is not None:
            # Until a `since` call has ended nothing can answer it, so its ending is owed too.
            ends = [call >> Eventually(Possibly(Ended(call)) & ~OthersRunning(call)) for call in calls_of(self.since)]
            owed = Globally(And((trigger[0] & ~answer) >> owed, *ends))
        return And(owed, *(Globally(~each) for each in overdue))


class Exclusive(Shorthand):
    """Calls of different targets never run at the same time."""

    function = "exclusive"

    def __init__(self, one: Target, other: Target, *more: Target) -> None:
        super().__init__(one, other, *more)
        if any(len(calls_of(target)) != len(targets.alternatives(target)) for target in self.targets):
            raise PolicyError("`exclusive` takes tools: a state does not run.")

    def expand(self, wanted: bool) -> Formula:
        pairs = permutations(self.targets, 2)
        return Globally(And(*(either(calls_of(one)) >> And(*_none_running(other)) for one, other in pairs)))
