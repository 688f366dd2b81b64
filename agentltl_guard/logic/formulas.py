"""Atoms and operators, as users write them. `str()` of any of them is formula text that parses back."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from agentltl_guard.errors import PolicyError
from agentltl_guard.logic.conditions import OPERATORS, Condition, Conditions, Var, conditions_from, literal_text

MAX_DEPTH = 100
OUTCOMES = ("completed", "failed", "cancelled", "timed_out")
BUILT_IN_STATES = ("user", *OUTCOMES)

# A tool with one of these names is written now("name").
_RESERVED = """
    G F X U W R Y O H S AG AF AX AU EG EF EX EU true false null forall exists First now state succeeded ended running
    predicate never require before after at_most finally exclusive called called_with called_with_result called_n
    all_before in_order within_steps eventually always branch_called instance_before count_before
"""
KEYWORDS = frozenset([*_RESERVED.split(), *BUILT_IN_STATES])
_BARE_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


class Formula:
    operands: "tuple[Formula, ...]" = ()
    depth = 0
    self_evident = False  # whatever it owes can always be paid, so nothing has to search for doom
    wording = ""  # in place of the sentence made from its parts

    def __init__(self, *operands: "Formula | str") -> None:
        self.operands = tuple(map(as_formula, operands))
        self.depth = 1 + max((operand.depth for operand in self.operands), default=0)
        if self.depth > MAX_DEPTH:
            raise PolicyError(f"The formula is nested more than {MAX_DEPTH} levels deep.")

    def walk(self) -> "Iterator[Formula]":
        yield self
        for operand in self.operands:
            yield from operand.walk()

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


def as_formula(value: "Formula | str") -> Formula:
    """Inside an operator, text is a tool's name."""
    if isinstance(value, str):
        return Call(value)
    if not isinstance(value, Formula):
        raise PolicyError(f"Expected a formula or a tool name, got {value!r}.")
    return value


def applied(function: str, *arguments: object) -> str:
    return f"{function}({', '.join(map(str, arguments))})"


class Constant(Formula):
    def __init__(self, value: bool) -> None:
        self.value = value

    def __repr__(self) -> str:
        return literal_text(self.value)


TRUE, FALSE = Constant(True), Constant(False)


class Pattern(Formula):
    """Events by name or glob, with conditions on their data."""

    names: tuple[Any, ...]

    def __init__(self, name: str | Sequence[str], conditions: Conditions = (), /, **keywords: Any) -> None:
        self.names = tuple(name) if isinstance(name, list | tuple) else (name,)
        if not self.names or not all(isinstance(each, str) and each for each in self.names):
            raise PolicyError(f"Expected a name or a list of names, got {name!r}.")
        self.conditions = conditions_from(conditions, keywords)

    def _quoted(self, function: str) -> str:
        names = self.names[0] if len(self.names) == 1 else list(self.names)
        return applied(function, literal_text(names), *self.conditions)


class Call(Pattern):
    """A call begins: `Call("pay", currency="EUR", amount={"gt": 100}, invoice=Var("i"))`."""

    def __repr__(self) -> str:
        name = self.names[0]
        if (
            len(self.names) > 1
            or name in KEYWORDS
            or name.lower() in ("true", "false")
            or not _BARE_NAME.fullmatch(name)
        ):
            return self._quoted("now")
        return applied(name, *self.conditions) if self.conditions else str(name)


class State(Pattern):
    """The application reports a state."""

    def __repr__(self) -> str:
        return self._quoted("state")


class Predicate(Formula):
    """A call begins for which `test(tool, arguments)` is true. If it raises, the answer counts against the call."""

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


class Ended(Formula):
    """A call ends, well or not. `result` is a mapping of paths, or one value or test for the whole result."""

    function = "ended"

    def __init__(self, call: Formula | str | Sequence[str], result: Any = (), /, **keywords: Any) -> None:
        self.call = _as_call(call)
        super().__init__(self.call)
        is_paths = isinstance(result, Mapping) and not (result and all(key in OPERATORS for key in result))
        is_listed = isinstance(result, tuple) and all(isinstance(item, Condition) for item in result)
        self.conditions = conditions_from(result if is_paths or is_listed else {"": result}, keywords)

    def __repr__(self) -> str:
        return applied(self.function, self.call, *self.conditions)


class Succeeded(Ended):
    """A call ends well: `Succeeded(Call("get", id=order), status="pending")`."""

    function = "succeeded"


class Failed(Ended):
    """A call ends with an error."""

    function = "failed"


class Running(Formula):
    """A call has begun and not ended. Beside a call atom, as in `deploy -> !running(deploy)`, it means another call."""

    def __init__(self, call: Formula | str | Sequence[str]) -> None:
        self.call = _as_call(call)
        super().__init__(self.call)

    def __repr__(self) -> str:
        return applied("running", self.call)


def _grouped(formula: Formula) -> str:
    return f"({formula})" if isinstance(formula, Infix | Quantifier) else str(formula)


class Prefix(Formula):
    symbol: str

    def __init__(self, operand: Formula | str) -> None:
        super().__init__(operand)

    def __repr__(self) -> str:
        operand = _grouped(self.operands[0])
        return f"{self.symbol}{'' if operand[0] == '(' or self.symbol == '!' else ' '}{operand}"


class Not(Prefix):
    symbol = "!"


class Globally(Prefix):
    symbol = "G"


class Eventually(Prefix):
    symbol = "F"


class Next(Prefix):
    symbol = "X"


class Previous(Prefix):
    symbol = "Y"


class Once(Prefix):
    symbol = "O"


class Historically(Prefix):
    symbol = "H"


class First(Prefix):
    """Holds of the first event of the kinds that the operand names."""

    def __repr__(self) -> str:
        return applied("First", self.operands[0])


class Infix(Formula):
    symbol: str

    def __init__(self, left: Formula | str, right: Formula | str) -> None:
        super().__init__(left, right)

    def __repr__(self) -> str:
        return f" {self.symbol} ".join(map(_grouped, self.operands))


class _Chain(Infix):
    def __init__(self, first: Formula | str, *others: Formula | str) -> None:
        nested = map(as_formula, (first, *others))
        Formula.__init__(self, *(x for each in nested for x in (each.operands if type(each) is type(self) else [each])))


class And(_Chain):
    symbol = "&"


class Or(_Chain):
    symbol = "|"


class Implies(Infix):
    symbol = "->"


class Until(Infix):
    symbol = "U"


class WeakUntil(Infix):
    symbol = "W"


class Release(Infix):
    symbol = "R"


class Since(Infix):
    symbol = "S"


class Quantifier(Formula):
    symbol: str

    def __init__(self, variable: Var | str, body: Formula | str) -> None:
        self.variable = variable if isinstance(variable, Var) else Var(variable)
        super().__init__(body)

    def __repr__(self) -> str:
        return f"{self.symbol} {self.variable}. {self.operands[0]}"


class ForAll(Quantifier):
    symbol = "forall"


class Exists(Quantifier):
    symbol = "exists"


def free_variables(formula: Formula, *, binding: bool = False) -> set[str]:
    """`binding` leaves out variables that are only compared with, as in `amount > $limit`."""
    tests = (test for condition in getattr(formula, "conditions", ()) for test in condition.tests)
    names = {var.name for name, var in tests if isinstance(var, Var) and (name == "eq" or not binding)}
    names = names.union(*(free_variables(operand, binding=binding) for operand in formula.operands))
    return names - {formula.variable.name} if isinstance(formula, Quantifier) else names
