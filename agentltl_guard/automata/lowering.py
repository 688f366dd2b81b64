"""Reduce a formula to the core, with the sensors and registers that its atoms need."""

from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

from agentltl_guard.automata.atoms import Atoms, Scope
from agentltl_guard.errors import PolicyError
from agentltl_guard.logic import formulas as f
from agentltl_guard.logic import gauges
from agentltl_guard.logic.core import CALL, END, KINDS, STATE, TICK, Node, Op
from agentltl_guard.logic.occurrences import CountBefore
from agentltl_guard.logic.shorthands import Shorthand


class Context(NamedTuple):
    scope: Scope
    positive: bool = True
    at_start: bool = True  # outside every temporal operator
    hoists: bool = True  # a universal variable here could as well be bound around the whole rule
    beside_call: bool = False
    free_slot: int = 1


class Lowering:
    def __init__(self, atoms: Atoms, compared: set[str]) -> None:
        """Variables in `compared` are compared with arguments, so a table of seen values cannot hold them."""
        self.atoms, self.compared = atoms, compared
        self.outer: dict[int, dict[str, None]] = {}  # the names of each sliced variable
        self.inner = count()
        self.nodes: dict[tuple[Any, ...], Node] = {}
        self._kinds: dict[int, tuple[f.Formula, int]] = {}
        self._highest_slot = 0

    def node(self, op: Op, *children: Node, kinds: int = 0, weak: bool = False, number: int = 0) -> Node:
        parts = (op, children, kinds, weak, number)
        if parts not in self.nodes:
            self.nodes[parts] = Node(*parts)
        return self.nodes[parts]

    def constant(self, value: bool) -> Node:
        return self.node(Op.AND if value else Op.OR)

    def lower_conjunct(self, formula: f.Formula, width: int) -> Node:
        """A conjunct with fewer variables than the rule pads its keys, so that they name one slice each."""
        self._highest_slot = 0
        return self.lower(formula, Context(Scope(padded_from=width)))

    def lower(self, formula: f.Formula, at: Context) -> Node:
        if isinstance(formula, f.Constant):
            return self.constant(formula.value == at.positive)
        if isinstance(formula, f.Not):
            return self.lower(formula.operands[0], at._replace(positive=not at.positive))
        if isinstance(formula, f.And | f.Or | f.Implies):
            return self._connective(formula, at)
        if isinstance(formula, f.Quantifier):
            return self._quantifier(formula, at)
        if isinstance(formula, Shorthand):
            return self._shorthand(formula, at)
        if isinstance(formula, f.Prefix | f.Infix):
            return self._temporal(formula, at)
        if at.at_start:
            raise PolicyError(
                f"`{formula}` is outside any temporal operator, so only the first event would be checked. "
                f"Write `G {'' if at.positive else '!'}{formula}` for every event, `F ...` for some event, "
                "or `First(...)` if the first is meant."
            )
        if isinstance(formula, f.Running):
            others = gauges.OthersRunning(formula.call)
            return self.lower(others if at.beside_call else formula.call | others, at)
        certain = at.positive and not isinstance(formula, gauges.Possibly)
        bits = self.atoms.bits(formula, at.scope, at.positive)
        return self.node(Op.LITERAL, number=bits if certain else bits << 1, weak=not at.positive)

    def _connective(self, formula: f.Formula, at: Context) -> Node:
        operands = list(formula.operands)
        if isinstance(formula, f.Implies):
            operands[0] = f.Not(operands[0])
        conjoins = isinstance(formula, f.And) == at.positive
        at = at._replace(beside_call=at.beside_call or any(isinstance(a, f.Call) for a in _present_atoms(formula)))
        children = []
        for operand in operands:
            # Conjuncts can share a slot, since "for all" distributes over "and". Disjuncts cannot.
            slot = at.free_slot if conjoins else max(at.free_slot, self._highest_slot + 1)
            children.append(self.lower(operand, at._replace(free_slot=slot)))
        return self.node(Op.AND if conjoins else Op.OR, *children)

    def _quantifier(self, formula: f.Quantifier, at: Context) -> Node:
        name, body = formula.variable.name, formula.operands[0]
        universal = isinstance(formula, f.ForAll) == at.positive
        if name not in f.free_variables(body):
            raise PolicyError(f"`{formula.symbol} ${name}` binds a variable that its body never uses.")
        if universal and at.hoists and name not in self.compared:
            self.outer.setdefault(at.free_slot, {})[name] = None
            self._highest_slot = max(self._highest_slot, at.free_slot)
            return self.lower(body, at._replace(scope=at.scope.bind(name, at.free_slot), free_slot=at.free_slot + 1))
        index = next(self.inner)
        scope = at.scope.bind(name, self.atoms.width + index, existential=not universal)
        return self.node(
            Op.EVERY if universal else Op.SOME, self.lower(body, at._replace(scope=scope, hoists=False)), number=index
        )

    def _shorthand(self, formula: Shorthand, at: Context) -> Node:
        names, slip = formula.unbound()
        if at.positive and (names := names - at.scope.existential):
            variables = ", ".join(f"${name}" for name in sorted(names))
            raise PolicyError(f"{slip.format(variables)}, so the rule would speak of every possible value.")
        expansion = formula.expand(at.positive)
        if at.at_start or isinstance(formula, CountBefore):
            return self.lower(expansion, at)
        return self.node(Op.WHOLE, self.lower(expansion, at._replace(at_start=True)))

    def _temporal(self, formula: f.Prefix | f.Infix, at: Context) -> Node:
        kinds, negated = self.kinds(formula) or CALL, not at.positive
        inside = at._replace(at_start=False, beside_call=False)
        if isinstance(formula, f.First | f.Next | gauges.Soon):
            steps = getattr(formula, "steps", 1)
            operand = self.lower(formula.operands[0], inside._replace(hoists=at.hoists and steps == 1))
            node = self.node(Op.AT, operand, kinds=kinds, weak=negated, number=steps)
            if isinstance(formula, f.First):
                return node if at.at_start else self.node(Op.WHOLE, node)
            node = self.node(Op.NEXT, node, weak=negated)
        elif isinstance(formula, f.Previous):
            node = self.node(Op.PREVIOUS, self.lower(formula.operands[0], inside), kinds=kinds, weak=negated)
        else:
            node = self._until_or_since(formula, kinds, inside)
        if at.at_start and node.op is not Op.UNTIL:
            return self.node(Op.AT, node, kinds=kinds, weak=node.weak, number=1)
        return node

    def _until_or_since(self, formula: f.Prefix | f.Infix, kinds: int, at: Context) -> Node:
        """All of these are "keep until goal", forwards or backwards, or its dual: "keep until keep and goal"."""
        first, last = formula.operands[0], formula.operands[-1]
        weak = isinstance(formula, f.Globally | f.Historically | f.WeakUntil | f.Release)
        dual = isinstance(formula, f.Globally | f.Historically | f.Release)
        if isinstance(formula, f.Prefix):
            first = f.FALSE if dual else f.TRUE
        if not at.positive:
            weak, dual = not weak, not dual
        keep = self.lower(last if dual else first, at)
        goal = self.lower(first if dual else last, at._replace(hoists=False))
        future = isinstance(formula, f.Globally | f.Eventually | f.Until | f.WeakUntil | f.Release)
        op = Op.UNTIL if future else Op.EARLIER if isinstance(formula, gauges.Earlier) else Op.SINCE
        if dual and goal is not self.constant(False):
            goal = self.node(Op.AND, keep, goal)
        return self.node(op, keep, goal, kinds=kinds, weak=weak)

    def kinds(self, formula: f.Formula) -> int:
        """The kinds of event that a formula names, as written."""
        if id(formula) not in self._kinds:
            self._kinds[id(formula)] = (formula, self._kinds_of(formula))  # holding the formula keeps its id unique
        return self._kinds[id(formula)][1]

    def _kinds_of(self, formula: f.Formula) -> int:
        if isinstance(formula, f.State | f.Predicate):
            return STATE if isinstance(formula, f.State) else CALL
        if isinstance(formula, f.Call):
            declared = self.atoms.states.intersection(formula.names)
            return (STATE if declared else 0) | (0 if declared.issuperset(formula.names) else CALL)
        if isinstance(formula, f.Ended):
            kinds = self.kinds(formula.call)
            return kinds & STATE | (END if kinds & CALL else 0)
        if isinstance(formula, f.Running):
            return CALL | END
        if isinstance(formula, gauges.Overdue | gauges.Lapsed):
            return TICK
        if isinstance(formula, Shorthand) and not isinstance(formula, CountBefore):
            return 0
        kinds = KINDS & ~TICK if isinstance(formula, gauges.Exceeds) and formula.reserves else 0
        for operand in formula.operands:
            kinds |= self.kinds(operand)
        return kinds


def _present_atoms(formula: f.Formula) -> Iterator[f.Formula]:
    if isinstance(formula, f.And | f.Or | f.Implies | f.Not | f.Quantifier):
        for operand in formula.operands:
            yield from _present_atoms(operand)
    else:
        yield formula
