"""The values behind a piece of arithmetic in a condition: for `refunded + args.amount`, each of the two."""

import ast
from collections.abc import Iterable, Iterator, Sequence

from agentltl_guard.expressions import Environment
from agentltl_guard.expressions.findings import Finding, Operand
from agentltl_guard.expressions.program import Program, within_limits


def terms_of(findings: Sequence[Finding], programs: Iterable[Program], env: Environment) -> dict[str, list[Operand]]:
    """By the text of each operand that is arithmetic."""
    wanted = {operand.text for finding in findings for operand in finding.operands}
    terms = {}
    for program in _with_lets(programs):
        for node in program.parts:
            if isinstance(node, ast.BinOp) and (text := program.expression.text_of(node)) in wanted:
                terms[text] = list(_terms(node, program, env))
    return terms


def _with_lets(programs: Iterable[Program]) -> list[Program]:
    found = list(programs)
    for program in found:  # the list grows while it is walked
        found += [let for let in dict.fromkeys(program.lets.values()) if let not in found]
    return found


def _terms(node: ast.expr, program: Program, env: Environment) -> Iterator[Operand]:
    if isinstance(node, ast.BinOp):
        yield from _terms(node.left, program, env)
        yield from _terms(node.right, program, env)
        return
    part = program.parts.get(node)
    # The variable of a comprehension has no value once its loop is over.
    if part is not None and part.sources and "for" not in part.sources:
        yield Operand(program.expression.text_of(node), within_limits(part.evaluate, env), part.sources)
