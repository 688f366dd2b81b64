"""A parsed line. These are plain classes, which a hook imports in a fraction of the time that dataclasses take."""

from typing import Literal, TypeAlias

MAX_LENGTH = 200_000
MAX_DEPTH = 32


class Unreadable(Exception):
    """What the line would run cannot be told. The message is the cause."""


class TooLarge(Exception):
    """The line is past a limit, so reading stops. The message is the cause."""


class Expansion:
    """`$x` or `${x%.py}` (a variable), `$(a)` (a command), `<(a)` (a process), `$((1))`, or any other `${…}`."""

    def __init__(
        self,
        kind: Literal["variable", "command", "process", "arithmetic", "other"],
        quoted: bool,
        scripts: "list[Node]",
        name: str = "",
        operator: str = "",
        operand: str = "",
    ) -> None:
        self.kind = kind
        self.quoted = quoted
        self.scripts = scripts  # the substitutions in it
        self.name = name  # of `${x%.py}`, these three are "x", "%" and ".py"
        self.operator = operator
        self.operand = operand  # also the text of an arithmetic expression


class Composite:
    """A word that needs expanding. `template` is its unquoted text, with one stand-in character for each other part."""

    def __init__(self, text: str, template: str, parts: list[str | Expansion]) -> None:
        self.text = text
        self.template = template
        self.parts = parts


Word: TypeAlias = str | Composite


class Redirect:
    def __init__(self, descriptor: str, operator: str, target: Word) -> None:
        self.descriptor = descriptor  # as written, so usually empty
        self.operator = operator
        self.target = target  # of a here-document, its body


class Simple:
    """One command with its words."""

    def __init__(self) -> None:
        self.text = ""
        self.assignments: list[tuple[str, Word]] = []
        self.words: list[Word] = []
        self.redirects: list[Redirect] = []


class Sequence:
    def __init__(self, steps: "list[Node]") -> None:
        self.steps = steps


class Chain:
    """`a && b || c`. Each link after the first comes with the operator before it."""

    def __init__(self, first: "Node", links: "list[tuple[str, Node]]") -> None:
        self.first = first
        self.links = links


class Pipeline:
    def __init__(self, stages: "list[Node]") -> None:
        self.stages = stages


class Negation:
    def __init__(self, body: "Node") -> None:
        self.body = body


class Subshell:
    def __init__(self, body: "Node") -> None:
        self.body = body


class Background:
    def __init__(self, body: "Node") -> None:
        self.body = body


class Redirected:
    """A compound command with redirections, which are written as `text`."""

    def __init__(self, body: "Node", redirects: list[Redirect], text: str) -> None:
        self.body = body
        self.redirects = redirects
        self.text = text


class Conditional:
    def __init__(self, test: "Node", then: "Node", otherwise: "Node") -> None:
        self.test = test
        self.then = then
        self.otherwise = otherwise


class Case:
    def __init__(self, words: list[Word], branches: "list[Node]", falls_through: bool) -> None:
        self.words = words
        self.branches = branches
        self.falls_through = falls_through


class Loop:
    def __init__(self, test: "Node", body: "Node", until: bool = False) -> None:
        self.test = test
        self.body = body
        self.until = until


class ForEach:
    """Without `words`, it goes over the script's own arguments."""

    def __init__(self, name: str, words: list[Word] | None, body: "Node") -> None:
        self.name = name
        self.words = words
        self.body = body


class Function:
    def __init__(self, name: str, body: "Node") -> None:
        self.name = name
        self.body = body


class Test:
    """`[[ ]]` or `(( ))`, which runs nothing but its substitutions. The second may assign to any variable."""

    def __init__(self, word: Word, assigns: bool) -> None:
        self.word = word
        self.assigns = assigns


Node: TypeAlias = (
    Simple
    | Sequence
    | Chain
    | Pipeline
    | Negation
    | Subshell
    | Background
    | Redirected
    | Conditional
    | Case
    | Loop
    | ForEach
    | Function
    | Test
)
