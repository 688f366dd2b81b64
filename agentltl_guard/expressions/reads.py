"""Which fields an expression reads. The analysis runs backwards, from what is wanted of each node to its operands."""

import ast
from collections import defaultdict

from agentltl_guard.expressions.fields import PRESENCE, WHOLE, Fields, Reads
from agentltl_guard.expressions.program import Program
from agentltl_guard.expressions.syntax import called_function, called_method, constant_field


def fields_read(program: Program, wanted: Fields = WHOLE) -> Reads:
    """What the program reads, if the caller then reads `wanted` of its value. It may be too much, never too little."""
    reads: Reads = defaultdict(Fields)
    pending = {program: wanted}
    while pending:
        # A `let` is shallower than all that use it, so by its turn all that they want of it is known.
        deepest = max(pending, key=lambda each: each.depth)
        _Analysis(deepest, reads, pending).want(deepest.expression.tree, pending.pop(deepest))
    return dict(reads)


class _Analysis:
    def __init__(self, program: Program, reads: Reads, lets: dict[Program, Fields]) -> None:
        self.program = program
        self.reads = reads
        self.lets = lets
        self.variables: dict[str, Fields] = {}

    def want(self, node: ast.AST, wanted: Fields) -> None:
        if isinstance(node, ast.Name):
            self._name(node, wanted)
        elif isinstance(node, ast.Attribute | ast.Subscript):
            self._field(node, wanted)
        elif isinstance(node, ast.IfExp):
            self.want(node.test, WHOLE)
            self.want(node.body, wanted)
            self.want(node.orelse, wanted)
        elif isinstance(node, ast.List | ast.Tuple):
            for element in node.elts:
                self.want(element, wanted.under_any())
        elif isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                self.want(key or value, WHOLE)
                self.want(value, wanted.under_any())
        elif isinstance(node, ast.ListComp | ast.GeneratorExp | ast.SetComp | ast.DictComp):
            self._comprehension(node, wanted)
        elif isinstance(node, ast.Call):
            self._call(node, wanted)
        elif isinstance(node, ast.Compare) and isinstance(node.ops[-1], ast.In | ast.NotIn):
            *members, holder = node.left, *node.comparators
            for member in members:
                self.want(member, WHOLE)
            is_table = isinstance(holder, ast.Name) and holder.id in self.program.tables
            self.want(holder, PRESENCE if is_table else WHOLE)
        else:
            for child in ast.iter_child_nodes(node):
                self.want(child, WHOLE)

    def _name(self, node: ast.Name, wanted: Fields) -> None:
        if node.id in self.variables:
            self.variables[node.id] |= wanted
        elif node in self.program.lets:
            let = self.program.lets[node]
            self.lets[let] = self.lets.get(let, PRESENCE) | wanted
        elif node.id in self.program.sources:
            self.reads[node.id] |= wanted

    def _field(self, node: ast.Attribute | ast.Subscript, wanted: Fields) -> None:
        name = constant_field(node)
        self.want(node.value, Fields(each=wanted) if name is None else Fields(named={name: wanted}))
        if isinstance(node, ast.Subscript):
            self.want(node.slice, WHOLE)

    def _call(self, node: ast.Call, wanted: Fields) -> None:
        element = wanted.under_any()
        if isinstance(node.func, ast.Attribute):
            values = {"keys": PRESENCE, "values": element, "items": _at_place(element, 1)}.get(node.func.attr)
            self.want(node.func.value, WHOLE if values is None else Fields(each=values))
        function = called_function(node)
        for place, operand in enumerate(node.args):
            needs = {"known": PRESENCE, "len": Fields(each=PRESENCE), "zip": Fields(each=_at_place(element, place))}
            self.want(operand, needs.get(function, WHOLE))

    def _comprehension(
        self, node: ast.ListComp | ast.GeneratorExp | ast.SetComp | ast.DictComp, wanted: Fields
    ) -> None:
        hidden = []  # for each clause, the outer variables that its own hide
        for clause in node.generators:
            names = _bound_names(clause)
            hidden.append({name: self.variables[name] for name in names if name in self.variables})
            self.variables.update(dict.fromkeys(names, PRESENCE))
        if isinstance(node, ast.DictComp):
            self.want(node.key, WHOLE)
            self.want(node.value, wanted.under_any())
        else:
            self.want(node.elt, WHOLE if isinstance(node, ast.SetComp) else wanted.under_any())
        for clause in reversed(node.generators):
            for test in clause.ifs:
                self.want(test, WHOLE)
            parts = [self.variables.pop(name) for name in _bound_names(clause)]
            self.variables.update(hidden.pop())
            self.want(clause.iter, Fields(each=_unpacked(parts, clause) if _unpacks(clause) else parts[0]))


def _unpacks(clause: ast.comprehension) -> bool:
    return isinstance(clause.target, ast.Tuple)


def _bound_names(clause: ast.comprehension) -> list[str]:
    return [node.id for node in ast.walk(clause.target) if isinstance(node, ast.Name)]


def _unpacked(parts: list[Fields], clause: ast.comprehension) -> Fields:
    """What `for a, b in ...` reads of each element. The pairs that zip and items make are followed place by place."""
    if called_function(clause.iter) == "zip" or called_method(clause.iter) == "items":
        return Fields(named={str(place): part for place, part in enumerate(parts)})
    return Fields(each=Fields.union(parts))


def _at_place(pair: Fields, place: int) -> Fields:
    return pair.under(str(place))
