"""Reduce a formula to the core, with the sensors and registers that its atoms need."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from agentltl_guard.automata.atoms import Atoms, Variables
from agentltl_guard.automata.registers.window import Sought
from agentltl_guard.errors import PolicyError
from agentltl_guard.logic import formulas as f
from agentltl_guard.logic import measures
from agentltl_guard.logic.core import CALL, END, STATE, TICK, Node, Op, certainly, possibly
from agentltl_guard.logic.definitions import Definitions
from agentltl_guard.logic.occurrences import CountBefore
from agentltl_guard.logic.shorthands import Shorthand


class Lowered(NamedTuple):
    atoms: Atoms
    root: Node
    nodes: list[Node]
    variables: list[str]  # the name of each sliced variable, in the order of their slots
    compares: bool  # some argument is compared with a variable


class _Place(NamedTuple):
    """Where in a rule a part stands."""

    variables: Variables
    positive: bool = True  # under an even number of negations
    at_start: bool = True  # outside every temporal operator
    can_slice: bool = True  # a universal variable here could as well be bound around the whole rule
    beside_call: bool = False  # a call atom speaks of the same event
    free_slot: int = 1


def lower(conjuncts: list[f.Formula], name: str, states: frozenset[str], definitions: Definitions) -> Lowered:
    """The conjunction of some formulas, whose free variables are universal."""
    compared = _compared_variables(conjuncts)
    conjuncts = [_closed(conjunct, compared) for conjunct in conjuncts]

    # Keys need their length before atoms get their sensors, so a first pass only counts variables.
    widths = []
    inner = 0
    for conjunct in conjuncts:
        most = sum(isinstance(part, f.Quantifier) or _is_bounded(part) for part in conjunct.walk())
        counting = _Lowering(Atoms(name, states, 1 + most, most, definitions), compared)
        if most:
            counting.lower_conjunct(conjunct, 1 + most)
        widths.append(1 + len(counting.sliced))
        inner += counting.inner

    lowering = _Lowering(Atoms(name, states, max(widths), inner, definitions), compared)
    roots = [lowering.lower_conjunct(conjunct, width) for conjunct, width in zip(conjuncts, widths, strict=True)]
    root = lowering.node(Op.AND, *roots)
    variables = ["/".join(lowering.sliced[slot]) for slot in sorted(lowering.sliced)]
    return Lowered(lowering.atoms, root, list(lowering.nodes.values()), variables, bool(compared))


def _compared_variables(formulas: list[f.Formula]) -> set[str]:
    """Those that some atom only compares with, as in `amount > $limit`. Such a variable cannot be sliced."""
    atoms = [part for formula in formulas for part in formula.walk() if isinstance(part, f.Pattern | f.Ended)]
    return {name for atom in atoms for name in f.free_variables(atom) - f.free_variables(atom, binding=True)}


def _closed(formula: f.Formula, compared: set[str]) -> f.Formula:
    """With each free variable bound. Those that can be sliced go outermost."""
    for name in sorted(f.free_variables(formula), key=lambda name: (name in compared, name), reverse=True):
        formula = f.ForAll(name, formula)
    return formula


@lru_cache(maxsize=4096)
def _shared_node(op: Op, children: tuple[Node, ...], kinds: int, weak: bool, number: int) -> Node:
    """Most rules of a large policy differ only in their sensors, so what follows from a node is worked out once."""
    return Node(op, children, kinds, weak, number)


class _Lowering:
    def __init__(self, atoms: Atoms, compared: set[str]) -> None:
        self.atoms = atoms
        self.compared = compared
        self.sliced: dict[int, dict[str, None]] = {}  # the names that each sliced slot has, in different conjuncts
        self.inner = 0  # the number of variables that stay inside the automaton
        self.nodes: dict[tuple[Any, ...], Node] = {}
        self._kinds: dict[int, tuple[f.Formula, int]] = {}
        self._highest_slot = 0

    def node(self, op: Op, *children: Node, kinds: int = 0, weak: bool = False, number: int = 0) -> Node:
        parts = (op, children, kinds, weak, number)
        if parts not in self.nodes:
            self.nodes[parts] = _shared_node(*parts)
        return self.nodes[parts]

    def constant(self, value: bool) -> Node:
        return self.node(Op.AND if value else Op.OR)

    def lower_conjunct(self, formula: f.Formula, width: int) -> Node:
        """A conjunct with fewer variables than the rule pads its keys, so that they name one slice each."""
        self._highest_slot = 0
        return self.lower(formula, _Place(Variables(padded_from=width)))

    def lower(self, formula: f.Formula, at: _Place) -> Node:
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
        if isinstance(formula, f.Operator) and formula.bounds is not None:
            return self._bounded(formula, formula.bounds, at)
        if isinstance(formula, f.Prefix | f.Infix):
            return self._temporal(formula, at)
        return self._atom(formula, at)

    def _atom(self, atom: f.Formula, at: _Place) -> Node:
        if at.at_start:
            raise PolicyError(
                f"`{atom}` is outside any temporal operator, so only the first event would be checked. "
                f"Write `G {'' if at.positive else '!'}{atom}` for every event, `F ...` for some event, "
                "or `First(...)` if the first is meant."
            )
        if isinstance(atom, f.Running):
            others = measures.OthersRunning(atom.call)
            return self.lower(others if at.beside_call else atom.call | others, at)
        bits = self.atoms.bits(atom, at.variables, at.positive)
        must_be_certain = at.positive and not isinstance(atom, measures.Possibly)
        self.atoms.asking |= certainly(bits)
        return self.node(Op.LITERAL, number=bits if must_be_certain else possibly(bits), weak=not at.positive)

    def _connective(self, formula: f.Formula, at: _Place) -> Node:
        operands = list(formula.operands)
        if isinstance(formula, f.Implies):
            operands[0] = f.Not(operands[0])
        conjoins = isinstance(formula, f.And) == at.positive
        if any(isinstance(atom, f.Call) for atom in _present_atoms(formula)):
            at = at._replace(beside_call=True)
        children = []
        for operand in operands:
            # Conjuncts can share a slot, since "for all" distributes over "and". Disjuncts cannot.
            slot = at.free_slot if conjoins else max(at.free_slot, self._highest_slot + 1)
            children.append(self.lower(operand, at._replace(free_slot=slot)))
        return self.node(Op.AND if conjoins else Op.OR, *children)

    def _quantifier(self, formula: f.Quantifier, at: _Place) -> Node:
        name = formula.variable.name
        body = formula.operands[0]
        universal = isinstance(formula, f.ForAll) == at.positive
        if name not in f.free_variables(body):
            raise PolicyError(f"`{formula.symbol} ${name}` binds a variable that its body never uses.")
        if universal and at.can_slice and name not in self.compared:
            slot = at.free_slot
            self.sliced.setdefault(slot, {})[name] = None
            self._highest_slot = max(self._highest_slot, slot)
            return self.lower(body, at._replace(variables=at.variables.bind(name, slot), free_slot=slot + 1))
        index = self.inner
        self.inner += 1
        variables = at.variables.bind(name, self.atoms.width + index, existential=not universal)
        lowered = self.lower(body, at._replace(variables=variables, can_slice=False))
        return self.node(Op.EVERY if universal else Op.SOME, lowered, number=index)

    def _shorthand(self, formula: Shorthand, at: _Place) -> Node:
        unbound, slip = formula.unbound()
        if at.positive and (universal := unbound - at.variables.existential):
            names = ", ".join(f"${name}" for name in sorted(universal))
            raise PolicyError(f"{slip.format(names)}, so the rule would speak of every possible value.")
        expansion = formula.expand(at.positive)
        if at.at_start or not _speaks_of_whole_run(formula):
            return self.lower(expansion, at)
        return self.node(Op.WHOLE, self.lower(expansion, at._replace(at_start=True)))

    def _temporal(self, formula: f.Prefix | f.Infix, at: _Place) -> Node:
        kinds = self.kinds(formula) or CALL
        negated = not at.positive
        inside = at._replace(at_start=False, beside_call=False)
        if isinstance(formula, f.First | f.Next | measures.Soon):
            steps = formula.steps if isinstance(formula, measures.Soon) else 1
            operand = self.lower(formula.operands[0], inside._replace(can_slice=at.can_slice and steps == 1))
            node = self.node(Op.AT, operand, kinds=kinds, weak=negated, number=steps)
            if isinstance(formula, f.First):
                return node if at.at_start else self.node(Op.WHOLE, node)
            node = self.node(Op.NEXT, node, weak=negated)
        elif isinstance(formula, f.Previous):
            node = self.node(Op.PREVIOUS, self.lower(formula.operands[0], inside), kinds=kinds, weak=negated)
        else:
            node = self._until_or_since(formula, kinds, inside)
        if at.at_start and node.op is not Op.UNTIL:  # it speaks of the first event, so it must wait for one
            return self.node(Op.AT, node, kinds=kinds, weak=node.weak, number=1)
        return node

    def _until_or_since(self, formula: f.Prefix | f.Infix, kinds: int, at: _Place) -> Node:
        """All of these are "keep until goal", forwards or backwards, or its dual: "keep until keep and goal"."""
        weak = isinstance(formula, f.Globally | f.Historically | f.WeakUntil | f.Release)
        dual = isinstance(formula, f.Globally | f.Historically | f.Release)
        left, right = formula.operands[0], formula.operands[-1]
        if isinstance(formula, f.Prefix):
            left = f.FALSE if dual else f.TRUE
        if not at.positive:
            weak = not weak
            dual = not dual
        keep = self.lower(right if dual else left, at)
        goal = self.lower(left if dual else right, at._replace(can_slice=False))
        if dual and goal is not self.constant(False):
            goal = self.node(Op.AND, keep, goal)
        if isinstance(formula, f.Globally | f.Eventually | f.Until | f.WeakUntil | f.Release):
            op = Op.UNTIL
        else:
            op = Op.EARLIER if isinstance(formula, measures.Earlier) else Op.SINCE
        return self.node(op, keep, goal, kinds=kinds, weak=weak)

    def _bounded(self, formula: f.Operator, bounds: f.Bounds, at: _Place) -> Node:
        """A past operator with a time bound. `O a` is `true S a`, and `H a` is `!O !a`."""
        kinds = self.kinds(formula) or CALL
        inside = at._replace(at_start=False, beside_call=False, can_slice=False)
        keep, goal = formula.operands if isinstance(formula, f.Infix) else (f.TRUE, formula.operands[0])
        if isinstance(formula, f.Historically):
            goal = f.Not(goal)
            inside = inside._replace(positive=not at.positive)
        since = measures.Earlier if isinstance(formula, measures.Earlier) else f.Since
        low, high = bounds
        if _fits_a_window(goal) and (keep is f.TRUE or not low):
            sought = Sought(self.lower(goal, inside), not inside.positive, kinds, with_present=since is f.Since)
            node = self.lower(measures.Given(self.atoms.window(sought, low, high, reading=str(formula))), inside)
            if keep is not f.TRUE:  # if any goal will do, the latest one does
                unbounded = self._beside_a_window(since(keep, goal), kinds, inside)
                node = self.node(Op.AND if inside.positive else Op.OR, unbounded, node)
        else:
            node = self._at_some_time(since(keep, goal), low, high, kinds, inside)
        return self.node(Op.AT, node, kinds=kinds, weak=not inside.positive, number=1) if at.at_start else node

    def _beside_a_window(self, since: f.Infix, kinds: int, at: _Place) -> Node:
        """An event that only interrupts the `since` has no need to ask the window, which might mean all its values."""
        asking = self.atoms.asking
        node = self._until_or_since(since, kinds, at)
        reads_levels = node.bits & certainly(sum(self.atoms.levels))
        if not reads_levels and all(child.is_propositional for child in node.children):
            self.atoms.asking = asking
        return node

    def _at_some_time(self, since: f.Infix, low: float, high: float, kinds: int, at: _Place) -> Node:
        """Any bounded `since`, as: there is a time within the bounds at which the goal came.

        The time is a nested variable. Once it is too old, `keep` fails for it, and the automaton forgets it.
        """
        index = self.inner
        self.inner += 1
        is_now, is_not_too_old, is_old_enough = map(
            measures.Given, self.atoms.clock(self.atoms.width + index, low, high)
        )
        keep, goal = since.operands
        came = self._until_or_since(type(since)(keep & is_not_too_old, goal & is_now), kinds, at)
        in_bounds = self.lower(is_not_too_old & is_old_enough, at)
        body = self.node(Op.AND if at.positive else Op.OR, came, in_bounds)
        return self.node(Op.SOME if at.positive else Op.EVERY, body, number=index)

    def kinds(self, formula: f.Formula) -> int:
        """The kinds of event that a formula names, as written."""
        if id(formula) not in self._kinds:
            self._kinds[id(formula)] = (formula, self._kinds_of(formula))  # holding the formula keeps its id unique
        _, kinds = self._kinds[id(formula)]
        return kinds

    def _kinds_of(self, formula: f.Formula) -> int:
        if isinstance(formula, f.State):
            return STATE
        if isinstance(formula, f.Predicate):
            return CALL
        if isinstance(formula, f.Call):
            return sum({STATE if name in self.atoms.states else CALL for name in formula.names})
        if isinstance(formula, f.Ended):
            kinds = self.kinds(formula.call)
            return kinds & STATE | (END if kinds & CALL else 0)
        if isinstance(formula, f.Running):
            return CALL | END
        if isinstance(formula, measures.Overdue | measures.Lapsed):
            return TICK
        if _speaks_of_whole_run(formula):
            return 0
        kinds = CALL | END | STATE if isinstance(formula, measures.Exceeds) and formula.reserves else 0
        for operand in formula.operands:
            kinds |= self.kinds(operand)
        return kinds


def _is_bounded(formula: f.Formula) -> bool:
    return isinstance(formula, f.Operator) and formula.bounds is not None


def _fits_a_window(formula: f.Formula, positive: bool = True) -> bool:
    """Whether it speaks of one event, and holds for no values but those that the event names, or for all."""
    if isinstance(formula, f.Not):
        return _fits_a_window(formula.operands[0], not positive)
    if isinstance(formula, f.Implies):
        return _fits_a_window(f.Not(formula.operands[0]) | formula.operands[1], positive)
    if isinstance(formula, f.And | f.Or):
        return all(_fits_a_window(operand, positive) for operand in formula.operands)
    if not isinstance(formula, f.Pattern | f.Ended | f.Predicate | f.Constant):
        return False
    return not f.free_variables(formula) or (positive and not _compared_variables([formula]))


def _speaks_of_whole_run(formula: f.Formula) -> bool:
    return isinstance(formula, Shorthand) and not isinstance(formula, CountBefore)


def _present_atoms(formula: f.Formula) -> Iterator[f.Formula]:
    """The parts that speak of the same event as the formula does."""
    if isinstance(formula, f.And | f.Or | f.Implies | f.Not | f.Quantifier):
        for operand in formula.operands:
            yield from _present_atoms(operand)
    else:
        yield formula
