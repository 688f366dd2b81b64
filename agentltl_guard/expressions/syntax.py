"""From an expression's text to its tree, and errors that point into the text."""

import ast
import re
import warnings
from functools import cached_property

from agentltl_guard.errors import PolicyError, TextError, underlined
from agentltl_guard.values.data import number
from agentltl_guard.values.paths import Paths

MAX_TEXT = 100_000
MAX_DEPTH = 50

_HINTS = {
    r"&&": "Write `and`.",
    r"\|\|": "Write `or`.",
    r"!(?!=)": "Write `not`.",
    r"===": "Write ==.",
    r"(?<![=!<>])=(?!=)": "To compare, write ==.",
    r"\$\w": "An expression has no $variables: read the argument, as in args.id.",
    r"[“”‘’]": "Use straight quotes.",  # noqa: RUF001
    r"\.(from|in|is|class|global|pass|return|for|if|as|with|import)\b": 'Write such a field like args["from"].',
}


class Expression:
    """Text that is a Python expression. Which names and operations it may use is settled when it is compiled."""

    def __init__(self, text: str) -> None:
        if not isinstance(text, str) or not text.strip():
            raise PolicyError(f"Expected an expression as text, got {text!r}.")
        if len(text) > MAX_TEXT:
            raise PolicyError(f"The expression has more than {MAX_TEXT:,} characters.")
        # On one line, an expression can be broken anywhere in a YAML block without brackets around it.
        self.text = re.sub(r"[ \t]*[\r\n]\s*", " ", text.strip()) if "\n" in text or "\r" in text else text.strip()
        self.tree = self._parsed()
        self.names: set[str] = set()  # those that it does not bind itself
        self._read_names(self.tree, frozenset(), 0)

    def _parsed(self) -> ast.expr:
        try:
            with warnings.catch_warnings(action="ignore"):  # so that a regex can be written "\d" as well as r"\d"
                tree = ast.parse(self.text, mode="eval").body
        except SyntaxError as error:
            start = (error.offset or len(self.text) + 1) - 1
            hint = next((hint for slip, hint in _HINTS.items() if re.search(slip, self.text)), "")
            problem = f"Bad expression: {error.msg.rstrip('.')}. {hint}".rstrip()
            raise TextError(f"{problem}\n{underlined(self.text, start, start + 1)}") from None
        except (RecursionError, MemoryError):
            raise PolicyError(f"The expression is nested more than {MAX_DEPTH} levels deep.") from None
        except ValueError as error:
            raise PolicyError(f"Bad expression: {error}.") from None
        after = self._encoded[tree.end_col_offset :].decode()
        if "#" in after:
            start = len(self.text) - len(after) + after.index("#")
            problem = "An expression has no comments: this one would hide all that follows."
            raise TextError(f"{problem}\n{underlined(self.text, start, start + 1)}")
        return tree

    def _read_names(self, node: ast.AST, bound: frozenset[str], depth: int) -> None:
        if isinstance(node, ast.expr) and depth > MAX_DEPTH:
            raise self.error(node, f"The expression is nested more than {MAX_DEPTH} levels deep.")
        if isinstance(node, ast.Name) and node.id not in bound:
            self.names.add(node.id)
        for loop in getattr(node, "generators", ()):
            bound |= {name.id for name in ast.walk(loop.target) if isinstance(name, ast.Name)}
        for child in ast.iter_child_nodes(node):
            self._read_names(child, bound, depth + 1)

    @cached_property
    def _encoded(self) -> bytes:
        """Python counts a node's columns in bytes."""
        return self.text.encode()

    def text_of(self, node: ast.expr) -> str:
        return self._encoded[node.col_offset : node.end_col_offset].decode()

    def error(self, node: ast.expr, message: str) -> TextError:
        start = len(self._encoded[: node.col_offset].decode())
        return TextError(f"{message}\n{underlined(self.text, start, start + len(self.text_of(node)))}")

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Expression({self.text!r})"

    def __reduce__(self) -> tuple[type["Expression"], tuple[str]]:
        return Expression, (self.text,)


def called_function(node: ast.AST) -> str:
    """The name of the function that the node calls, or nothing."""
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else ""


def called_method(node: ast.AST) -> str:
    return node.func.attr if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) else ""


def constant_field(node: ast.expr) -> str | None:
    """The name in `x.name` or `x["name"]`. A numeral is none, since it may be a place in a list."""
    if isinstance(node, ast.Attribute):
        return node.attr
    name = node.slice.value if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant) else None
    return name if isinstance(name, str) and number(name) is None else None


def names_a_path(node: ast.expr, paths: Paths) -> bool:
    """Whether the node is a field that holds a file's path, as `args.file_path` is."""
    name = constant_field(node)
    return name is not None and paths.holds_path(name)
