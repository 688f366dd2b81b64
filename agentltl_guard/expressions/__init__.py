"""Expressions: the small subset of Python in which rules speak of values.

`Expression` is checked text. `compile_expression` resolves its names and gives a `Program`, which runs in an
`Environment`. It only reads data. Whatever it cannot work out is unknown, which is None here.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from agentltl_guard.expressions.environment import Environment, Interval, Table, Texts
from agentltl_guard.expressions.fields import Fields

# These load on first use: a hook is a new process for each call, and its policy may have no expression.
if TYPE_CHECKING:
    from agentltl_guard.expressions.compiler import compile_expression
    from agentltl_guard.expressions.findings import Finding, explain
    from agentltl_guard.expressions.program import Names, Program
    from agentltl_guard.expressions.syntax import Expression
    from agentltl_guard.expressions.templates import Template
else:
    _MODULES = {
        "Expression": "syntax",
        "Finding": "findings",
        "Names": "program",
        "Program": "program",
        "Template": "templates",
        "compile_expression": "compiler",
        "explain": "findings",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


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
