"""A parsed line. Plain classes, because a hook imports this on every call."""

from typing import TypeAlias

MAX_LENGTH = 200_000
MAX_DEPTH = 32


class Unreadable(Exception):
    """What the line would run cannot be told. The message is the cause."""


class TooLarge(Exception):
    """The line is past a limit, so reading stops. The message is the cause."""


class Expansion:
    """`$x`, `${x:-y}`, `$(a)`, `$((1))` or `<(a)`. `name` is set where it is nothing but a variable."""

    def __init__(self, kind: str, quoted: bool, scripts: "list[Node]", name: str = "") -> None:
        self.kind, self.quoted, self.scripts, self.name = kind, quoted, scripts, name


class Composite:
    """A word that needs expanding. `template` is its bare text, with one stand-in character for each part."""

    def __init__(self, text: str, template: str, parts: list[str | Expansion]) -> None:
        self.text, self.template, self.parts = text, template, parts


Word: TypeAlias = str | Composite


class Simple:
    def __init__(self) -> None:
        self.text = ""
        self.assignments: list[tuple[str, Word]] = []
        self.words: list[Word] = []
        self.redirects: list[tuple[str, Word]] = []  # the word of a here-document is its body


class Sequence:
    def __init__(self, steps: "list[Node]") -> None:
        self.steps = steps


class Chain:
    """Each link comes with the `&&` or `||` before it."""

    def __init__(self, links: "list[tuple[str, Node]]") -> None:
        self.links = links


class Pipeline:
    def __init__(self, stages: "list[Node]", negated: bool) -> None:
        self.stages, self.negated = stages, negated


class Subshell:
    def __init__(self, body: "Node", background: bool = False) -> None:
        self.body, self.background = body, background


class Redirected:
    def __init__(self, body: "Node", redirects: Simple) -> None:
        self.body, self.redirects = body, redirects


class Conditional:
    def __init__(self, test: "Node", then: "Node", otherwise: "Node") -> None:
        self.test, self.then, self.otherwise = test, then, otherwise


class Case:
    def __init__(self, words: list[Word], branches: "list[Node]", falls_through: bool) -> None:
        self.words, self.branches, self.falls_through = words, branches, falls_through


class Loop:
    def __init__(self, test: "Node", body: "Node", until: bool = False) -> None:
        self.test, self.body, self.until = test, body, until


class ForEach:
    def __init__(self, name: str, words: list[Word] | None, body: "Node") -> None:
        self.name, self.words, self.body = name, words, body


class Function:
    def __init__(self, name: str, body: "Node") -> None:
        self.name, self.body = name, body


class Test:
    """`[[ ]]` or `(( ))`: it runs nothing but its substitutions, and may assign to any variable."""

    def __init__(self, word: Word) -> None:
        self.word = word


Node: TypeAlias = (
    Simple | Sequence | Chain | Pipeline | Subshell | Redirected | Conditional | Case | Loop | ForEach | Function | Test
)
