"""Expressions: the small subset of Python in which rules speak of values.

`Expression` is checked text. `compile_expression` resolves its names and gives a `Program`, which runs in an
`Environment`. It only reads data. Whatever it cannot work out is unknown, which is None here.
"""

from agentltl_guard.expressions.compiler import compile_expression
from agentltl_guard.expressions.environment import Environment, Interval, Table, Texts
from agentltl_guard.expressions.fields import Fields
from agentltl_guard.expressions.findings import Finding, explain
from agentltl_guard.expressions.program import Names, Program
from agentltl_guard.expressions.syntax import Expression
from agentltl_guard.expressions.templates import Template

__all__ = [
    "Environment",
    "Expression",
    "Fields",
    "Finding",
    "Interval",
    "Names",
    "Program",
    "Table",
    "Template",
    "Texts",
    "compile_expression",
    "explain",
]
