"""Why a condition came out as it did: the parts that decided it, with their values. Refusals put these into words."""

import ast
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from agentltl_guard.errors import LimitError
from agentltl_guard.expressions.environment import MAX_STEPS, Environment
from agentltl_guard.expressions.operators import truth
from agentltl_guard.expressions.program import Program
from agentltl_guard.expressions.syntax import called_function
from agentltl_guard.values.judges import Truth

MAX_FINDINGS = 10


class Operand(NamedTuple):
    text: str
    value: Any  # None if it is unknown
    sources: frozenset[str]  # such as "args", "context" or a memory's name; none for a literal


class Gap(NamedTuple):
    """The innermost part whose value is unknown."""

    text: str
    sources: frozenset[str]
    memory: str | None = None  # if what is missing is a remembered record
    key: Operand | None = None  # and its key


class Finding(NamedTuple):
    """One comparison or test."""

    text: str
    verdict: Truth
    operators: tuple[str, ...]  # of a comparison, by their names in `ast`, such as "LtE"; otherwise none
    operands: tuple[Operand, ...]
    gaps: tuple[Gap, ...]
    is_alternative: bool  # it would have been enough for one of the findings marked so to come out the other way


def explain(program: Program, env: Environment) -> list[Finding]:
    """For `a and b`, the part that is false; for `a or b`, both; for `all(...)`, the element that fails; and so on."""
    env.steps_left = 10 * MAX_STEPS
    findings: list[Finding] = []
    try:
        findings += islice(_Explainer(program, env).findings(program.expression.tree, False), MAX_FINDINGS)
    except LimitError:
        gap = Gap(program.expression.text, program.sources)
        findings = [Finding(program.expression.text, None, (), (), (gap,), False)]
    return findings


class _Explainer:
    def __init__(self, program: Program, env: Environment) -> None:
        self.program = program
        self.env = env

    def value(self, node: ast.expr) -> Any:
        return self.program.parts[node].evaluate(self.env)

    def findings(self, node: ast.expr, is_alternative: bool) -> Iterator[Finding]:
        verdict = truth(self.value(node))
        if node in self.program.lets:
            let = self.program.lets[node]
            yield from _Explainer(let, self.env).findings(let.expression.tree, is_alternative)
        elif isinstance(node, ast.UnaryOp):
            yield from self.findings(node.operand, is_alternative)
        elif isinstance(node, ast.IfExp):
            test = truth(self.value(node.test))
            branch = node.test if test is None else node.body if test else node.orelse
            yield from self.findings(branch, is_alternative)
        elif isinstance(node, ast.BoolOp):
            is_decided_by_one = verdict is isinstance(node.op, ast.Or)
            parts = [part for part in node.values if truth(self.value(part)) is verdict]
            for part in parts[:1] if is_decided_by_one else parts:
                yield from self.findings(part, is_alternative or (not is_decided_by_one and len(parts) > 1))
        else:
            yield from self._deciding_element(node, verdict, is_alternative) or [self._leaf(node, is_alternative)]

    def _deciding_element(self, node: ast.expr, verdict: Truth, is_alternative: bool) -> list[Finding]:
        """Nothing, unless the node is `any` or `all` over a comprehension and an element gives it its verdict."""
        function = called_function(node)
        comprehension = node.args[0] if isinstance(node, ast.Call) and function in ("any", "all") else None
        if not isinstance(comprehension, ast.GeneratorExp | ast.ListComp) or verdict is (function == "all"):
            return []
        findings: list[Finding] = []
        for certain in self.program.loops[comprehension](self.env):
            if certain and truth(self.value(comprehension.elt)) is verdict:
                findings += islice(self.findings(comprehension.elt, is_alternative), MAX_FINDINGS)
                # One element is enough to decide it. Of those that are unknown, each has to be looked up.
                if verdict is not None or len(findings) >= MAX_FINDINGS:
                    break
        return findings

    def _leaf(self, node: ast.expr, is_alternative: bool) -> Finding:
        verdict = truth(self.value(node))
        operators = tuple(type(op).__name__ for op in getattr(node, "ops", ()))
        parts = self._operands(node) if isinstance(node, ast.Compare | ast.Call) else [node]
        operands = tuple(self._operand(part) for part in parts)
        gaps: list[Gap] = []
        if verdict is None:
            gaps += self._gaps(node)
        elif verdict is False and called_function(node) == "known":
            gaps += self._gaps(parts[0])
        distinct_gaps = tuple({gap.text: gap for gap in gaps}.values())
        return Finding(
            self.program.expression.text_of(node), verdict, operators, operands, distinct_gaps, is_alternative
        )

    def _operand(self, node: ast.expr) -> Operand:
        return Operand(self.program.expression.text_of(node), self.value(node), self.program.parts[node].sources)

    def _operands(self, node: ast.AST) -> list[ast.expr]:
        """The nearest parts below a node that have a value of their own, outside any loop."""
        if node in self.program.loops:
            return [node.generators[0].iter]  # type: ignore[attr-defined]
        found: list[Any] = []
        for child in ast.iter_child_nodes(node):
            found += [child] if child in self.program.parts else self._operands(child)
        return found

    def _gaps(self, node: ast.expr) -> Iterator[Gap]:
        if node in self.program.lets:
            let = self.program.lets[node]
            yield from _Explainer(let, self.env)._gaps(let.expression.tree)
            return
        inner = [gap for part in self._unknown_operands(node) for gap in self._gaps(part)]
        yield from inner or self._gaps_in_loop(node) or [self._gap(node)]

    def _unknown_operands(self, node: ast.expr) -> list[ast.expr]:
        operands = self._operands(node)
        if isinstance(node, ast.IfExp):
            test = truth(self.value(node.test))
            operands = [node.test if test is None else node.body if test else node.orelse]
        return [part for part in operands if self.program.parts[part].sources and self.value(part) is None]

    def _gaps_in_loop(self, node: ast.expr) -> list[Gap]:
        """Those of the first round that has any, if the node is a comprehension or is applied to one."""
        for loop in [node, *getattr(node, "args", ())]:
            if not isinstance(loop, ast.GeneratorExp | ast.ListComp | ast.SetComp):
                continue
            inner = [part for clause in loop.generators for part in (clause.iter, *clause.ifs)]
            for _ in self.program.loops[loop](self.env):
                for part in [*inner, loop.elt]:
                    if self.value(part) is None:
                        return list(self._gaps(part))
        return []

    def _gap(self, node: ast.expr) -> Gap:
        gap = Gap(self.program.expression.text_of(node), self.program.parts[node].sources)
        if isinstance(node, ast.Subscript) and getattr(node.value, "id", "") in self.program.tables:
            return gap._replace(memory=self.program.expression.text_of(node.value), key=self._operand(node.slice))
        return gap._replace(memory=gap.text) if gap.text in self.program.memories else gap
