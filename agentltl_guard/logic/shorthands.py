"""The kinds of rule that a policy file has. Each speaks of the whole run, and expands to operators and measures."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import permutations
from typing import Any, NamedTuple

from agentltl_guard.errors import PolicyError
from agentltl_guard.logic.conditions import literal_text
from agentltl_guard.logic.formulas import (
    TRUE,
    And,
    Atom,
    Call,
    Ended,
    Eventually,
    Formula,
    Globally,
    Or,
    Pattern,
    Predicate,
    Recall,
    Succeeded,
    applied,
    free_variables,
)
from agentltl_guard.logic.measures import (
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
from agentltl_guard.logic.targets import (
    Target,
    alternatives,
    as_target,
    calls_of,
    either,
    ending,
    permitting,
    restricting,
)
from agentltl_guard.values import number
from agentltl_guard.values.times import Duration, seconds

_BAN = Recall("ban", safe_to_forget=True)


class Unbound(NamedTuple):
    """Variables that would make a rule wait for every possible value."""

    names: set[str]
    slip: str  # in words, with {} for the names


class Shorthand(Formula):
    """A kind of rule. It keeps its targets as written, for messages, and `expand` gives the formula that it means."""

    function: str  # its name in formula text

    def __init__(self, *given: Target, **options: Any) -> None:
        self.targets = tuple(map(as_target, given))
        self.options = {name: value for name, value in options.items() if value is not None}
        super().__init__(*self.targets, *(value for value in self.options.values() if isinstance(value, Formula)))

    @property
    def is_timed(self) -> bool:
        return "within" in self.options

    def expand(self, wanted: bool) -> Formula:
        """`wanted` is false under a negation, where being called is a ban and no longer a prerequisite."""
        raise NotImplementedError

    def unbound(self) -> Unbound:
        return Unbound(set(), "")

    def __repr__(self) -> str:
        options = (
            f"{name}={value if isinstance(value, Formula) else literal_text(value)}"
            for name, value in self.options.items()
        )
        return applied(self.function, *self.targets, *options)


def whole_number(value: Any, name: str, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise PolicyError(f"{name} must be a whole number, {least} or more; got {value!r}.")
    return value


def listed(items: Sequence[Target]) -> Sequence[Target]:
    if not isinstance(items, list | tuple) or not items:
        raise PolicyError(f"Expected a list of tools, got {items!r}.")
    return items


def _optional(target: Target | None) -> Formula | None:
    return None if target is None else as_target(target)


def _given(target: Formula | None) -> tuple[Formula, ...]:
    return () if target is None else (target,)


def _not_always_bound(needed: Formula | None, binder: Formula | None) -> set[str]:
    names = set() if needed is None else free_variables(needed)
    atoms = [TRUE] if binder is None else alternatives(binder)
    return {name for name in names for atom in atoms if name not in free_variables(atom, binding=True)}


def _none_running(target: Formula) -> list[Formula]:
    return [~OthersRunning(call) for call in calls_of(target)]


class Never(Shorthand):
    """No event matches the target.

    With `after`, the ban starts when such a call begins, and lasts until an `until` succeeds or `within` has passed.

    >>> formula = Never("drop_database")
    >>> formula = Never("send_email", after="fetch_page", until=State("user"))
    """

    function = "never"
    overlap_is_useless = True

    def __init__(
        self,
        target: Target,
        *,
        after: Target | None = None,
        until: Target | None = None,
        within: Duration | None = None,
    ) -> None:
        if after is None and (until is not None or within is not None):
            raise PolicyError("`until` and `within` end a ban that `after` starts. Without `after`, use `before`.")
        self.after = _optional(after)
        self.until = _optional(until)
        self.within = seconds(within)
        super().__init__(target, after=self.after, until=self.until, within=self.within)
        self.triggers = self.targets
        self.recall = _BAN
        if self.after is not None:
            self.overlap_is_useless = False
            self.recall = Recall("never_after", _given(self.until), (self.after,), window=self.within)

    def expand(self, wanted: bool) -> Formula:
        banned = restricting(self.targets[0])
        if self.after is None:
            return Globally(~banned)
        not_lifted = TRUE if self.until is None else ~permitting(self.until)
        # A call that must have succeeded starts the ban when it has, and holds it while it may still do so.
        pending = [atom for atom in alternatives(self.after) if isinstance(atom, Succeeded) and not atom.is_narrowed]
        none_pending = [absence for atom in pending for absence in _none_running(atom)]
        starts = either([atom if atom in pending else restricting(atom) for atom in alternatives(self.after)])
        in_force = Earlier(not_lifted, starts, within=self.within)
        return Globally(banned >> And(~in_force, *none_pending))


class Require(Shorthand):
    """Every call of the target's tools matches it; of a list, every element does. Calls under `unless` are exempt.

    >>> formula = Require(Call("refund", currency="EUR", that="args.amount <= order[args.id].total"))
    """

    function = "require"
    overlap_is_useless = True
    recall = _BAN

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        for atom in alternatives(self.targets[0]):
            is_predicate = isinstance(atom.call if isinstance(atom, Ended) else atom, Predicate)
            if is_predicate or (isinstance(atom, Pattern) and not (atom.conditions or atom.that)):
                raise PolicyError(f"`require` needs conditions on {atom}. To require the call itself, use `finally`.")
        atoms = alternatives(self.targets[0])
        self._starts: list[Any] = [atom.call if isinstance(atom, Ended) else atom for atom in atoms]
        self._endings = [atom for atom in atoms if isinstance(atom, Ended)]
        self.triggers = tuple(type(start)(start.names, unless=start.unless) for start in self._starts)

    def expand(self, wanted: bool) -> Formula:
        starts_well = Or(*map(_conforms, self._starts))
        demands = [trigger >> starts_well for trigger in self.triggers or ()]
        for atom in self._endings:
            demands.append(Ended(atom.call, unless=atom.unless) >> Or(*map(_conforms, self._endings)))
        return Globally(And(*demands))


def _conforms(atom: Atom) -> Formula:
    return Conforms(atom.replace(unless=()))


class Only(Shorthand):
    """Every call matches one of the targets; of a list, every element does.

    >>> formula = Only(["get_*", Call("write", path={"glob": "docs/*"})])
    """

    function = "only"
    overlap_is_useless = True
    recall = _BAN

    def __init__(self, *targets: Target) -> None:
        super().__init__(targets)
        for atom in alternatives(self.targets[0]):
            if not isinstance(atom, Call | Predicate):
                raise PolicyError(f"`only` decides on a call before it runs, so it cannot take {atom}.")
        self.triggers = (Call("*"),)
        calls = (atom for atom in alternatives(self.targets[0]) if isinstance(atom, Call))
        self.listed_tools = frozenset(name for call in calls for name in call.names)

    def expand(self, wanted: bool) -> Formula:
        return Globally(Call("*") >> Or(*map(Conforms, alternatives(self.targets[0]))))


class Before(Shorthand):
    """Each `then` needs a `first` that succeeded, began after every `since` had ended, and is at most `within` old.

    >>> formula = Before("test", "push", since="edit")
    """

    function = "before"
    overlap_is_useless = True

    def __init__(
        self, first: Target, then: Target, *, since: Target | None = None, within: Duration | None = None
    ) -> None:
        self.since = _optional(since)
        self.within = seconds(within)
        super().__init__(first, then, since=self.since, within=self.within)
        self.first, self.then = self.targets
        self.triggers = (self.then,)
        self.recall = Recall("before", (self.first,), _given(self.since), safe_to_forget=True)

    def unbound(self) -> Unbound:
        return Unbound(_not_always_bound(self.first, self.then), "`first` uses {}, which `then` does not bind")

    def expand(self, wanted: bool) -> Formula:
        first, then = permitting(self.first), restricting(self.then)
        needs: list[Formula] = []
        overlap = None
        if self.since is not None:
            reset = ending(self.since)
            overlap = Overlapped(first, reset)
            needs += [Earlier(~reset, first & ~overlap), *_none_running(self.since)]
        if self.within is not None:
            needs.append(Recent(self.within, then, first, overlap))
        return Globally(then >> And(*(needs or [Earlier(TRUE, first)])))


class After(Before):
    """`Before` with its targets the other way round: `After("push", "test")`."""

    def __init__(self, then: Target, first: Target) -> None:
        super().__init__(first, then)


class AllBefore(Shorthand):
    """Each `then` needs an earlier success of every one of `firsts`: `AllBefore(["lint", "test"], "push")`."""

    function = "all_before"

    def __init__(self, firsts: Sequence[Target], then: Target) -> None:
        super().__init__(*listed(firsts), then)
        self.firsts, self.then = self.targets[:-1], self.targets[-1]
        self.triggers = (self.then,)
        self.recall = Recall(f"all_before {self.firsts!r}", self.firsts, safe_to_forget=True)

    def expand(self, wanted: bool) -> Formula:
        return And(*(Before(first, self.then) for first in self.firsts))

    def __repr__(self) -> str:
        return applied(self.function, list(self.firsts), self.then)


class AtMost(Shorthand):
    """A limit on calls (`times`), on different values (`distinct`, `times`) or on a sum (`sum`, `total`).

    A variable in `call` makes it a limit for each value, and `identical` one for each tool and set of arguments. It
    counts only what is at most `within` old, and came after the last successful `since`.

    >>> formula = AtMost("deploy", 1)
    >>> formula = AtMost(Call("refund", customer=Var("c")), sum="amount", total=500, within="1h")
    """

    function = "at_most"

    def __init__(
        self,
        call: Target,
        times: int | None = None,
        *,
        sum: str | None = None,
        total: float | Decimal | str | None = None,
        distinct: str | None = None,
        identical: bool = False,
        within: Duration | None = None,
        since: Target | None = None,
    ) -> None:
        is_count = times is not None and sum is None and total is None
        is_sum = times is None and sum is not None and total is not None and distinct is None
        if not (is_count or is_sum):
            raise PolicyError("`at_most` takes `times`, or `distinct` and `times`, or `sum` and `total`.")
        if identical and (is_sum or distinct is not None):
            raise PolicyError("`identical` counts calls, so it goes with `times` alone.")
        limit = whole_number(times, "`times`") if is_count else number(total)
        if limit is None or limit < 0:
            raise PolicyError(f"`total` must be a number, 0 or more; got {total!r}.")
        self.limit: int | Decimal = limit
        self.sum = sum
        self.measured_path = sum or distinct
        self.distinct = distinct
        self.identical = bool(identical)
        self.within = seconds(within)
        self.since = _optional(since)
        super().__init__(
            call,
            times=times,
            sum=sum,
            total=limit if is_sum else None,
            distinct=distinct,
            identical=self.identical or None,
            within=self.within,
            since=self.since,
        )
        self.overlap_is_useless = since is None
        self.triggers = self.targets
        kind = f"at_most {sum} {distinct} {self.identical}"
        self.recall = Recall(kind, _given(self.since), self.targets, counts_events=is_count, window=self.within)

    def unbound(self) -> Unbound:
        return Unbound(_not_always_bound(self.since, self.targets[0]), "`since` uses {}, which `call` does not bind")

    def expand(self, wanted: bool) -> Formula:
        exceeds = Exceeds(
            self.targets[0],
            self.limit,
            reset=None if self.since is None else permitting(self.since),
            sum=self.sum,
            distinct=self.distinct,
            identical=self.identical,
            window=self.within,
            reserves=True,
        )
        return Globally(~exceeds)


class Finally(Shorthand):
    """A `call` has succeeded before the run completes. With `since`, each such call is owed one that begins later.

    >>> formula = Finally(Call("close", id=Var("t")), since=Call("open", id=Var("t")), within="1h")
    """

    function = "finally"
    debts_are_payable = True
    overlap_is_useless = True

    def __init__(self, call: Target, *, since: Target | None = None, within: Duration | None = None) -> None:
        self.since = _optional(since)
        self.within = seconds(within)
        super().__init__(call, since=self.since, within=self.within)
        self.triggers = _given(self.since) or None
        self.recall = Recall("finally", self.targets, _given(self.since))

    def unbound(self) -> Unbound:
        return Unbound(_not_always_bound(self.targets[0], self.since), "`call` uses {}, which `since` does not bind")

    def expand(self, wanted: bool) -> Formula:
        answer = permitting(self.targets[0])
        trigger = None if self.since is None else ending(self.since)
        overdue = None if self.within is None else Overdue(self.within, answer, trigger)
        paid = And(answer) if trigger is None else answer & ~Overlapped(answer, trigger)
        owed: Formula = Eventually(Or(paid) if overdue is None else paid | Lapsed(overdue))
        if trigger is not None:
            # Until a `since` call has ended nothing can answer it, so its ending is owed too.
            ends = [call >> Eventually(Possibly(Ended(call)) & ~OthersRunning(call)) for call in calls_of(trigger)]
            owed = Globally(And((trigger & ~answer) >> owed, *ends))
        return And(owed) if overdue is None else owed & Globally(~overdue)


class Exclusive(Shorthand):
    """Calls of different targets never run at the same time: `Exclusive("migrate", "backup")`."""

    function = "exclusive"
    overlap_is_useless = True

    def __init__(self, one: Target, other: Target, *more: Target) -> None:
        super().__init__(one, other, *more)
        if any(len(calls_of(target)) != len(alternatives(target)) for target in self.targets):
            raise PolicyError("`exclusive` takes tools: a state does not run.")
        self.triggers = self.targets
        self.recall = Recall("exclusive", restricts=self.targets, safe_to_forget=True)

    def expand(self, wanted: bool) -> Formula:
        pairs = permutations(self.targets, 2)
        return Globally(And(*(either(calls_of(one)) >> And(*_none_running(other)) for one, other in pairs)))
