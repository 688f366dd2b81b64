"""Branching-time formulas. They speak of all the runs that a workflow permits, so only `verify` can judge them."""

from typing import TYPE_CHECKING, Any, TypeAlias

from agentltl_guard.errors import PolicyError, TextError
from agentltl_guard.logic import formulas as f
from agentltl_guard.logic.conditions import literal_text

if TYPE_CHECKING:
    from agentltl_guard.logic.syntax import Syntax
    from agentltl_guard.logic.text import FormulaReader

Operand: TypeAlias = "CtlFormula | f.Formula | str"
_CONNECTIVES = {"implication": "->", "disjunction": "|", "conjunction": "&"}
_LINEAR_PREFIXES = ("G", "F", "X", "Y", "O", "H")
_FUNCTION_ARITIES = {"AU": 2, "EU": 2, "always_reachable": 1, "never_foreclosed": 2}


class CtlFormula(f.Branching):
    """`operator` is one of AG AF AX AU EG EF EX EU ! & | ->, or "true", "false", or "step" with its `name`."""

    def __init__(self, operator: str, *operands: Operand, name: str = "") -> None:
        self.operator = operator
        self.name = name
        self.operands: tuple[CtlFormula, ...] = tuple(map(as_ctl, operands))
        self.depth: int = 1 + max((operand.depth for operand in self.operands), default=0)
        if self.depth > f.MAX_DEPTH:
            raise PolicyError(f"The formula is nested more than {f.MAX_DEPTH} levels deep.")

    def __invert__(self) -> "CtlFormula":
        return CtlFormula("!", self)

    def __and__(self, other: Operand) -> "CtlFormula":
        return CtlFormula("&", self, other)

    def __or__(self, other: Operand) -> "CtlFormula":
        return CtlFormula("|", self, other)

    def __rshift__(self, other: Operand) -> "CtlFormula":
        return CtlFormula("->", self, other)

    def __rrshift__(self, other: Operand) -> "CtlFormula":
        return CtlFormula("->", other, self)

    __rand__, __ror__ = __and__, __or__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CtlFormula) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        if self.operator == "step":
            return repr(f.Call(self.name))
        if not self.operands:
            return self.operator
        if self.operator in ("AU", "EU"):
            return f.applied(self.operator, *self.operands)
        parts = [f"({each})" if each.operator in _CONNECTIVES.values() else str(each) for each in self.operands]
        if self.operator in _CONNECTIVES.values():
            return f" {self.operator} ".join(parts)
        space = "" if self.operator == "!" or parts[0].startswith("(") else " "
        return f"{self.operator}{space}{parts[0]}"


def as_ctl(value: Operand) -> CtlFormula:
    if isinstance(value, CtlFormula):
        return value
    formula = f.as_formula(value)
    if isinstance(formula, f.Constant):
        return CtlFormula(literal_text(formula.value))
    if isinstance(formula, f.Not | f.And | f.Or | f.Implies):
        return CtlFormula(formula.symbol, *formula.operands)
    if isinstance(formula, f.Pattern) and not formula.is_narrowed:
        steps = [CtlFormula("step", name=name) for name in formula.names]
        return steps[0] if len(steps) == 1 else CtlFormula("|", *steps)
    if isinstance(formula, f.Prefix | f.Infix):
        raise PolicyError(f"`{formula}` needs a path quantifier in CTL: use AG, AF, AX, AU, EG, EF, EX or EU.")
    raise PolicyError(
        f"CTL sees only the names of steps, and `{formula}` depends on more: arguments, results or history. "
        "Make it a runtime rule."
    )


def _operator(name: str) -> Any:
    def build(*operands: Operand) -> CtlFormula:
        if len(operands) != 1 + name.endswith("U"):
            raise PolicyError(f"{name} takes {'two operands' if name.endswith('U') else 'one operand'}.")
        return CtlFormula(name, *operands)

    return staticmethod(build)


class CTL:
    """The operators of branching time, for `verify`. A is "on every path", and E "on some path".

    Text inside an operator is the name of a step.

    >>> CTL.AG(CTL.EF("refund"))
    AG EF refund
    """

    AG, AF, AX, AU = map(_operator, ["AG", "AF", "AX", "AU"])
    EG, EF, EX, EU = map(_operator, ["EG", "EF", "EX", "EU"])

    @staticmethod
    def always_reachable(step: Operand) -> CtlFormula:
        """From wherever a run stands, it can still get to this step."""
        return CtlFormula("AG", CtlFormula("EF", step))

    @staticmethod
    def never_foreclosed(trigger: Operand, step: Operand) -> CtlFormula:
        """After the trigger, a run can still get to this step."""
        return CtlFormula("AG", trigger >> CtlFormula("EF", step))


def parse_ctl(text: str) -> CtlFormula:
    """Until is written `AU(a, b)`, `A(a U b)` or `A[a U b]`."""
    from agentltl_guard.logic.text import FormulaReader

    reader = FormulaReader(text, {})
    return _read(reader, reader.tree)


def _read(reader: "FormulaReader", node: "Syntax") -> CtlFormula:
    try:
        return _built(reader, node)
    except TextError:
        raise
    except PolicyError as error:
        raise reader.error(node, str(error)) from None


def _built(reader: "FormulaReader", node: "Syntax") -> CtlFormula:
    if node.data in _CONNECTIVES:
        return CtlFormula(_CONNECTIVES[node.data], *(_read(reader, part) for part in node.children))
    if node.data == "prefix" and len(node.children) == 2:
        symbol, operand = node.children
        if symbol not in _LINEAR_PREFIXES:
            is_negation = len(symbol) == 1
            return CtlFormula("!" if is_negation else str(symbol), _read(reader, operand))
    if node.data in ("call", "indexed"):
        name, operands = _function_and_operands(node)
        if name in _FUNCTION_ARITIES:
            if len(operands) != _FUNCTION_ARITIES[name]:
                raise PolicyError(f"{name} takes {_FUNCTION_ARITIES[name]} operand(s).")
            return as_ctl(getattr(CTL, name)(*(_read(reader, operand) for operand in operands)))
    return as_ctl(reader.formula(node))


def _function_and_operands(node: "Syntax") -> "tuple[str, list[Syntax]]":
    """`A(a U b)` and `A[a U b]` are read as `AU(a, b)`."""
    head, *operands = node.children
    name = str(head.children[0] if node.data == "indexed" and head.children else head)
    if name in ("A", "E", "AU", "EU") and len(operands) == 1 and operands[0].data == "infix":
        keep, *symbols, goal = operands[0].children
        if symbols == ["U"]:
            return f"{name[0]}U", [keep, goal]
    return name, operands
