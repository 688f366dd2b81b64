"""Atoms and operators, as users write them. `str()` of any of them is formula text that parses back."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

from agentltl_guard import expressions
from agentltl_guard.errors import PolicyError
from agentltl_guard.logic.conditions import OPERATORS, Condition, Conditions, Var, conditions_from, literal_text
from agentltl_guard.values.times import Duration, duration_seconds

MAX_DEPTH = 100
OUTCOMES = ("completed", "failed", "cancelled", "timed_out")
BUILT_IN_STATES = ("user", "assistant", "changed", *OUTCOMES)

# A tool with one of these names is written now("name").
_RESERVED = """
    G F X U W R Y O H S AG AF AX AU EG EF EX EU true false null forall exists First now state succeeded ended running
    predicate never require before after at_most finally exclusive called called_with called_with_result called_n
    all_before in_order within_steps eventually always branch_called instance_before count_before that only
"""
KEYWORDS = frozenset([*_RESERVED.split(), *BUILT_IN_STATES])
_BARE_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)

ExpressionText: TypeAlias = "expressions.Expression | str"


class Recall(NamedTuple):
    """What a rule keeps of the past, so that an edited rule can go on from the state of its earlier version."""

    kind: str  # all that gives its state a meaning, except the fields below and its limit
    permits: "tuple[Formula, ...]" = ()  # targets whose past events can only let calls through
    restricts: "tuple[Formula, ...]" = ()  # targets whose past events can refuse calls
    safe_to_forget: bool = False  # starting afresh only makes it stricter
    counts_events: bool = False  # it needs only how many events there were, not their order or amounts
    window: float | None = None  # the seconds after which an event no longer counts


class Formula:
    """What a rule says. Combine formulas with `&`, `|`, `~` and `>>`; `str(formula)` is text that `parse` reads.

    >>> formula = Globally(Call("push") >> Once(Succeeded("test")))
    """

    operands: "tuple[Formula, ...]" = ()
    depth = 0

    # What is known of a kind of formula without looking at its automaton.
    self_evident = False  # some run satisfies it, and whatever it owes can always be paid
    debts_are_payable = False  # no event can put what it owes out of reach
    overlap_is_useless = False  # running calls at once never satisfies it where running them in turn would not
    triggers: "tuple[Formula, ...] | None" = None  # the targets whose events set it off
    recall: Recall | None = None
    listed_tools: frozenset[str] = frozenset()  # if it is a list of what is allowed, the names in it
    measured_path: str | None = None  # the argument that it adds up, or whose different values it counts
    wording = ""  # in place of the sentence made from its parts

    def __init__(self, *operands: "Formula | str") -> None:
        self.operands = tuple(map(as_formula, operands))
        self.depth = 1 + max((operand.depth for operand in self.operands), default=0)
        if self.depth > MAX_DEPTH:
            raise PolicyError(f"The formula is nested more than {MAX_DEPTH} levels deep.")

    @property
    def is_timed(self) -> bool:
        """Whether this formula itself, apart from its operands, reads the clock."""
        return False

    def walk(self) -> "Iterator[Formula]":
        """This formula and all its parts, from left to right."""
        pending = [self]
        while pending:
            formula = pending.pop()
            yield formula
            pending += reversed(formula.operands)

    def __invert__(self) -> "Formula":
        return Not(self)

    def __and__(self, other: "Formula | str") -> "Formula":
        return NotImplemented if isinstance(other, Branching) else And(self, other)

    def __or__(self, other: "Formula | str") -> "Formula":
        return NotImplemented if isinstance(other, Branching) else Or(self, other)

    def __rshift__(self, other: "Formula | str") -> "Formula":
        return NotImplemented if isinstance(other, Branching) else Implies(self, other)

    def __bool__(self) -> bool:
        raise PolicyError("`and`, `or` and `not` would drop part of a formula: use &, | and ~.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))


class Branching:
    """Base of branching-time formulas, which only `verify` can judge."""


def as_formula(value: Formula | str) -> Formula:
    """Inside an operator, text is a tool's name, and a call that speaks of its result is that call's success."""
    if isinstance(value, str):
        return Call(value)
    if not isinstance(value, Formula):
        raise PolicyError(f"Expected a formula or a tool name, got {value!r}.")
    return Succeeded(value) if isinstance(value, Call) and value.speaks_of_result else value


def as_expression(given: "ExpressionText") -> "expressions.Expression":
    return given if isinstance(given, expressions.Expression) else expressions.Expression(given)


def applied(function: str, *arguments: object) -> str:
    return f"{function}({', '.join(map(str, arguments))})"


class Constant(Formula):
    def __init__(self, value: bool) -> None:
        self.value = value

    def __repr__(self) -> str:
        return literal_text(self.value)


TRUE, FALSE = Constant(True), Constant(False)

Exceptions = Formula | str | Sequence[Formula | str]


class Atom(Formula):
    """Events that pass some tests: `conditions` on their data, the expression `that`, and none of `unless`."""

    conditions: tuple[Condition, ...] = ()
    that: "expressions.Expression | None" = None
    unless: "tuple[Pattern | Ended, ...]" = ()
    optional: tuple[str, ...] = ()

    @property
    def is_narrowed(self) -> bool:
        """Whether it tests more than a name and an outcome."""
        return bool(self.conditions or self.that or self.unless)

    def replace(self, **changes: Any) -> Self:
        """A copy with other values for some attributes."""
        atom = object.__new__(type(self))  # several times as quick as `copy`, and compiling a rule makes many
        vars(atom).update(vars(self))
        vars(atom).update({name: tuple(new) if isinstance(new, list) else new for name, new in changes.items()})
        if "call" in changes:
            atom.operands = (changes["call"],)
        return atom

    def _tests(self) -> list[object]:
        tests: list[object] = [*self.conditions]
        if self.that:
            tests.append(applied("that", literal_text(self.that.text)))
        if self.unless:
            tests.append(applied("unless", *self.unless))
        if self.optional:
            tests.append(applied("optional", *map(literal_text, self.optional)))
        return tests


class Pattern(Atom):
    """Events by name or glob, with tests on their data."""

    names: tuple[Any, ...]

    def __init__(
        self,
        name: str | Sequence[str],
        conditions: Conditions = (),
        /,
        *,
        that: "ExpressionText | None" = None,
        unless: Exceptions = (),
        optional: str | Sequence[str] = (),
        **keywords: Any,
    ) -> None:
        self.names = tuple(name) if isinstance(name, list | tuple) else (name,)
        if not self.names or not all(isinstance(each, str) and each for each in self.names):
            raise PolicyError(f"Expected a name or a list of names, got {name!r}.")
        self.conditions = conditions_from(conditions, keywords)
        self.that = None if that is None else as_expression(that)
        self.unless = _as_exceptions(unless)
        self.optional = _as_optional(optional, self.conditions)

    def as_state(self, name: str, **keywords: Any) -> "State":
        """The same tests, and further ones, on a state."""
        return State(name, self.conditions, that=self.that, unless=self.unless, optional=self.optional, **keywords)

    def _quoted(self, function: str) -> str:
        names = self.names[0] if len(self.names) == 1 else list(self.names)
        return applied(function, literal_text(names), *self._tests())


def _as_exceptions(given: Exceptions) -> "tuple[Pattern | Ended, ...]":
    exceptions: list[Pattern | Ended] = []
    for each in given if isinstance(given, list | tuple) else [given]:
        formula = as_formula(each)  # type: ignore[arg-type]
        for atom in formula.operands if isinstance(formula, Or) else [formula]:
            is_result = isinstance(atom, Succeeded) and atom.is_narrowed and isinstance(atom.call, Call)
            if not isinstance(atom, Pattern | Ended) or (isinstance(atom, Ended) and not is_result):
                raise PolicyError(f"`unless` takes tools or states, with tests on their data or result; got {atom}.")
            if variables := free_variables(atom):
                raise PolicyError(f"`unless` cannot use the variable ${min(variables)}. Compare values with `that`.")
            exceptions.append(atom)
    return tuple(exceptions)


def _as_optional(given: str | Sequence[str], conditions: tuple[Condition, ...]) -> tuple[str, ...]:
    paths = tuple(given) if isinstance(given, list | tuple) else (given,)
    for path in paths:
        if not any(f"{condition.path}.".startswith(f"{path}.") for condition in conditions):
            raise PolicyError(f"`optional` names {path!r}, which no `with` or `where` tests. In `that`, use known().")
    return tuple(map(str, paths))


class Call(Pattern):
    """A call begins. The name may be a glob or a list, and keywords test the arguments.

    `that` is an expression that must hold too, `unless` names calls that do not count, and `optional` lists tested
    arguments that a call may leave out. Arguments with those three names, and dotted paths, go in a mapping.

    >>> formula = Call("pay", currency="EUR", amount={"gt": 100}, invoice=Var("i"))
    >>> formula = Call("book", {"flights.number": Var("n")}, that="len(args.passengers) <= 5")
    """

    @property
    def speaks_of_result(self) -> bool:
        return _reads_result(self.that) or any(isinstance(exception, Ended) for exception in self.unless)

    def __repr__(self) -> str:
        name, tests = self.names[0], self._tests()
        is_keyword = name in KEYWORDS or name.lower() in ("true", "false")
        if len(self.names) > 1 or is_keyword or not _BARE_NAME.fullmatch(name):
            return self._quoted("now")
        return applied(name, *tests) if tests else str(name)


def _reads_result(expression: "expressions.Expression | None") -> bool:
    return expression is not None and "result" in expression.names


class State(Pattern):
    """The application reports a state. Keywords test its data, as those of `Call` test arguments.

    >>> formula = State("approved", invoice=Var("i"))
    """

    def __repr__(self) -> str:
        return self._quoted("state")


def that(text: str) -> Formula:
    """A call begins for which the expression holds. If it reads `result`, a call succeeds; if `data`, a state comes.

    >>> formula = Globally(Call("refund") >> that("args.amount <= order[args.id].total"))
    """
    expression = expressions.Expression(text)
    kind = State if "data" in expression.names else Call
    return kind("*", that=expression)


class Predicate(Formula):
    """A call begins for which `test(tool, arguments)` is true. If it raises, the answer counts against the call.

    >>> formula = Never(Predicate(lambda tool, arguments: tool == "deploy" and arguments["day"] == "sun"))
    """

    def __init__(self, test: Callable[[str, Mapping[str, Any]], object], name: str | None = None) -> None:
        if not callable(test):
            raise PolicyError(f"Predicate needs a function of (tool, arguments), got {test!r}.")
        self.test = test
        self.name = name or getattr(test, "__name__", type(test).__name__)

    def __repr__(self) -> str:
        return applied("predicate", literal_text(self.name))


def _as_call(call: Formula | str | Sequence[str]) -> Call | Predicate:
    if not isinstance(call, Formula):
        return Call(call)
    if not isinstance(call, Call | Predicate):
        raise PolicyError(f"Expected a call, got {call}.")
    return call


class Ended(Atom):
    """A call ends, well or not. `result` is a mapping of paths, or one value or test for the whole result.

    >>> formula = Ended(Call("job", id=Var("j")))
    """

    function = "ended"

    def __init__(
        self,
        call: Formula | str | Sequence[str],
        result: Any = (),
        /,
        *,
        that: "ExpressionText | None" = None,
        unless: Exceptions = (),
        **keywords: Any,
    ) -> None:
        self.call = _as_call(call)
        self.that = None if that is None else as_expression(that)
        self.unless = _as_exceptions(unless)
        if isinstance(self.call, Call) and self.call.speaks_of_result:
            self.call = self._take_over_result_tests(self.call)
        super().__init__(self.call)
        is_paths = isinstance(result, Mapping) and not (result and all(key in OPERATORS for key in result))
        is_listed = isinstance(result, tuple) and all(isinstance(item, Condition) for item in result)
        self.conditions = conditions_from(result if is_paths or is_listed else {"": result}, keywords)

    def _take_over_result_tests(self, call: Call) -> Call:
        """Returns the call with only the tests that can be made when it begins."""
        if _reads_result(call.that):
            self.that = call.that if self.that is None else expressions.Expression(f"({call.that}) and ({self.that})")
            call = call.replace(that=None)
        self.unless += tuple(each for each in call.unless if isinstance(each, Ended))
        return call.replace(unless=[each for each in call.unless if not isinstance(each, Ended)])

    def __repr__(self) -> str:
        return applied(self.function, self.call, *self._tests())


class Succeeded(Ended):
    """A call ends well. Keywords and `that` test its result.

    >>> formula = Succeeded(Call("get_order", id=Var("o")), status="pending")
    >>> formula = Succeeded("test", that="result.passed > 0 and result.failed == 0")
    """

    function = "succeeded"


class Failed(Ended):
    """A call ends with an error, or with a result that says it failed."""

    function = "failed"


class Running(Formula):
    """A call has begun and not ended. Beside a call atom, as in `deploy -> !running(deploy)`, it means another call."""

    def __init__(self, call: Formula | str | Sequence[str]) -> None:
        self.call = _as_call(call)
        if isinstance(self.call, Call) and self.call.speaks_of_result:
            raise PolicyError("A call that is still running has no result.")
        super().__init__(self.call)

    def __repr__(self) -> str:
        return applied("running", self.call)


class Bounds(NamedTuple):
    """How many seconds ago an event must have been, at least and at most."""

    low: float
    high: float

    def __repr__(self) -> str:
        ends = self if self.low else [self.high]
        return f"[{', '.join(map(literal_text, ends))}]"


Within = Duration | tuple[Duration, Duration] | None


def _as_bounds(within: Within) -> Bounds | None:
    if within is None:
        return None
    ends = [duration_seconds(end) for end in (within if isinstance(within, tuple | list) else (0, within))]
    if len(ends) != 2 or ends[0] is None or not ends[1] or ends[0] > ends[1]:
        raise PolicyError(f"{within!r} is no bound in time: give one duration such as 10m, or two, the shorter first.")
    return Bounds(ends[0], ends[1])


def _grouped(formula: Formula) -> str:
    return f"({formula})" if isinstance(formula, Infix | Quantifier) else str(formula)


class Operator(Formula):
    symbol: str
    bounds: Bounds | None = None

    @property
    def is_timed(self) -> bool:
        return self.bounds is not None

    @property
    def bounded_symbol(self) -> str:
        return f"{self.symbol}{self.bounds or ''}"


class Prefix(Operator):
    def __init__(self, operand: Formula | str) -> None:
        super().__init__(operand)

    def __repr__(self) -> str:
        operand = _grouped(self.operands[0])
        space = "" if operand[0] == "(" or self.symbol == "!" else " "
        return f"{self.bounded_symbol}{space}{operand}"


class PastPrefix(Prefix):
    def __init__(self, operand: Formula | str, *, within: Within = None) -> None:
        super().__init__(operand)
        self.bounds = _as_bounds(within)


class Not(Prefix):
    """The operand does not hold. Also written `~a`."""

    symbol = "!"


class Globally(Prefix):
    """The operand holds at this step and at every later one.

    >>> formula = Globally(Call("answer") >> ~Running("search"))
    """

    symbol = "G"


class Eventually(Prefix):
    """The operand holds at this step or at a later one. Until then it is owed."""

    symbol = "F"


class Next(Prefix):
    """There is a next step, and the operand holds at it."""

    symbol = "X"


class Previous(Prefix):
    """There was a step before this one, and the operand held at it."""

    symbol = "Y"


class Once(PastPrefix):
    """The operand holds now or held earlier. `within` is how long ago at most, or a pair: at least and at most.

    >>> formula = Globally(Call("pay") >> Once(Succeeded("login"), within="10m"))
    """

    symbol = "O"


class Historically(PastPrefix):
    """The operand holds now and held at every earlier step, or at those that lie `within` a time, as for `Once`."""

    symbol = "H"


class First(Prefix):
    """The operand holds of the first event of the kinds that it names."""

    def __repr__(self) -> str:
        return applied("First", self.operands[0])


class Infix(Operator):
    def __init__(self, left: Formula | str, right: Formula | str) -> None:
        super().__init__(left, right)

    def __repr__(self) -> str:
        return f" {self.bounded_symbol} ".join(map(_grouped, self.operands))


class PastInfix(Infix):
    def __init__(self, left: Formula | str, right: Formula | str, *, within: Within = None) -> None:
        super().__init__(left, right)
        self.bounds = _as_bounds(within)


class _Chain(Infix):
    """Any number of operands. `a & (b & c)` is flattened, so a long chain is not a deep one."""

    def __init__(self, first: Formula | str, *others: Formula | str) -> None:
        operands: list[Formula] = []
        for operand in map(as_formula, (first, *others)):
            operands += operand.operands if type(operand) is type(self) else [operand]
        Formula.__init__(self, *operands)


class And(_Chain):
    """All the operands hold. Also written `a & b`."""

    symbol = "&"


class Or(_Chain):
    """At least one operand holds. Also written `a | b`."""

    symbol = "|"


class Implies(Infix):
    """If the left operand holds, so does the right. Also written `a >> b`."""

    symbol = "->"


class Until(Infix):
    """The right operand holds sooner or later, and the left one at every step before that."""

    symbol = "U"


class WeakUntil(Infix):
    """The left operand holds at every step before the right one does, which it never has to."""

    symbol = "W"


class Release(Infix):
    """The right operand holds up to and including the first step at which the left one does, if there is one."""

    symbol = "R"


class Since(PastInfix):
    """The right operand held at some step, and the left one at every step after it. `within` is as for `Once`."""

    symbol = "S"


class Quantifier(Formula):
    symbol: str

    def __init__(self, variable: Var | str, body: Formula | str) -> None:
        self.variable = variable if isinstance(variable, Var) else Var(variable)
        super().__init__(body)

    def __repr__(self) -> str:
        return f"{self.symbol} {self.variable}. {self.operands[0]}"


class ForAll(Quantifier):
    """The body holds for every value of the variable, seen or not."""

    symbol = "forall"


class Exists(Quantifier):
    """The body holds for some value of the variable.

    >>> u = Var("u")
    >>> formula = Exists(u, Once(Succeeded(Call("review", by=u))) & Once(Succeeded(Call("approve", by=u))))
    """

    symbol = "exists"


def free_variables(formula: Formula, *, binding: bool = False) -> set[str]:
    """`binding` leaves out variables that are only compared with, as in `amount > $limit`."""
    names = set()
    for condition in formula.conditions if isinstance(formula, Atom) else ():
        for operator, operand in condition.tests:
            if isinstance(operand, Var) and (operator == "eq" or not binding):
                names.add(operand.name)
    for operand in formula.operands:
        names |= free_variables(operand, binding=binding)
    if isinstance(formula, Quantifier):
        names.discard(formula.variable.name)
    return names


def atoms_in(formula: Formula) -> Iterator[Atom]:
    """Every atom of a formula, also those under `unless`."""
    for part in formula.walk():
        if isinstance(part, Atom):
            yield part
            for exception in part.unless:
                yield from atoms_in(exception)
