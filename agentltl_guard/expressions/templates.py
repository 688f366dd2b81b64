"""A rule's `message`: text with {expressions} in it."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from agentltl_guard.errors import TextError, printable, underlined
from agentltl_guard.expressions.access import ValueSet
from agentltl_guard.expressions.compiler import compile_expression
from agentltl_guard.expressions.environment import Environment, Interval
from agentltl_guard.expressions.program import Names, Program
from agentltl_guard.expressions.syntax import Expression
from agentltl_guard.values.data import canonical, plain

MAX_SHOWN = 200  # characters of one value

# Inside a pair of braces, those in quotes do not count.
_PIECE = re.compile(r"""\{\{|\}\}|\{((?:"[^"]*"|'[^']*'|[^{}"'])*+)\}|[{}]|[^{}]+""")


class Template:
    """`{{` and `}}` are the braces themselves."""

    def __init__(self, text: str, names: Names) -> None:
        self.text = text
        self.pieces = [
            piece if isinstance(piece, str) else compile_expression(piece, names) for piece in _pieces(text.strip())
        ]
        self.programs = [piece for piece in self.pieces if isinstance(piece, Program)]

    def render(self, env: Environment, show: Callable[[Any], str] | None = None) -> str:
        show = show or shown
        return "".join(piece if isinstance(piece, str) else show(piece.evaluate(env)) for piece in self.pieces)

    def is_complete(self, env: Environment) -> bool:
        """Whether every value in it is known."""
        return all(program.evaluate(env) is not None for program in self.programs)


def _pieces(text: str) -> Iterator[str | Expression]:
    for match in _PIECE.finditer(text):
        if match[0] in ("{", "}", "{}"):
            problem = "A message puts an expression between { and }. For the brace itself, write it twice."
            raise TextError(f"{problem}\n{underlined(text, match.start(), match.end())}")
        if match[1] is not None:
            yield Expression(match[1])
        else:
            yield match[0][0] if match[0] in ("{{", "}}") else match[0]


def shown(value: Any) -> str:
    """A value in a sentence. It came from a model or a tool, so it is kept short and on one line."""
    value = list(value.values()) if isinstance(value, ValueSet) else value
    if isinstance(value, list):
        text = ", ".join(_scalar(plain(element)) for element in value[:MAX_SHOWN]) or "none"
    else:
        text = _scalar(value)
    return printable(text if len(text) <= MAX_SHOWN else f"{text[:MAX_SHOWN]}…")


def _scalar(value: Any) -> str:
    if isinstance(value, Interval):
        return f"{canonical(value.low)} to {canonical(value.high)}"
    if isinstance(value, list | dict):
        return "…"
    text = None if value is None else canonical(value)
    return "(unknown)" if text is None else text
