"""The value of a word: text, or a pattern for text that is only partly known."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from glob import escape
from typing import NamedTuple, TypeAlias

from agentltl_guard.shell.shapes import ANY, Verdict, agreed, has_holes, match
from agentltl_guard.unknown import Unknown

MAX_LISTED = 256  # more names than this stand as one pattern, not as a word each


class Pattern(Unknown):
    """A word of one of these shapes, written as `text`."""

    __slots__ = ("many", "shapes", "splits")

    def __init__(self, text: str, *shapes: str, many: bool = False, splits: bool = False) -> None:
        super().__init__(text)
        self.shapes = shapes or (ANY,)
        self.many = many or splits  # it stands for any number of such words
        self.splits = splits  # it may fall apart into any words at all

    def matches(self, glob: str) -> Verdict:
        if "$" in glob:  # a rule about how the word is written, such as `*$*TOKEN*`
            return fnmatchcase(self.text, glob)
        return agreed(match(shape, glob) for shape in shapes_of(self))

    def may_equal(self, text: str) -> bool:
        return any(match(shape, escape(text)) is not False for shape in shapes_of(self))


class Implicit(Pattern):
    """The value of an argument that the line does not spell out, such as the branch of a commit."""

    __slots__ = ()
    implicit = True


class Found(str):
    """The name of a file that the line did not pick itself: a `*` or a listing turned it up."""

    __slots__ = ()


Value: TypeAlias = str | Pattern


class Printed(NamedTuple):
    """What a command prints."""

    lines: Sequence[str]  # as shapes
    exact: bool = True  # if not, it prints any of these lines and no others

    def words(self, text: str) -> list[Value]:
        """A word for each line, or one that stands for them all. `text` names them in messages."""
        if not self.lines or (self.exact and len(self.lines) <= MAX_LISTED):
            return [Pattern(text, line) if has_holes(line) else Found(line) for line in self.lines]
        return [one_of(text, self.lines, many=True)]


def one_of(text: str, shapes: Iterable[str], *, many: bool = False) -> Value:
    """A word that has one of these shapes, of which there is at least one."""
    choices = tuple(dict.fromkeys(shapes))
    if len(choices) == 1 and not (many or has_holes(choices[0])):
        return choices[0]
    if len(choices) > 1 and any(each.startswith(("-", ANY)) for each in choices):
        # Options are read from a single shape, so all that stays known is a shared `--name=`.
        flag = choices[0].partition("=")[0] + "="
        return Pattern(text, flag + ANY if all(each.startswith(flag) for each in choices) else ANY, many=many)
    return Pattern(text, *choices, many=many)


def either_boolean(source: Pattern) -> Pattern:
    """The value of a flag that this word may set."""
    return Pattern(source.text, "true", "false")


def shapes_of(value: Value) -> tuple[str, ...]:
    if isinstance(value, str):
        return (value,)
    return (ANY,) if value.splits else value.shapes


def known_part(value: Value) -> str:
    """The value's shape, or one that is typical of its shapes. Its start and its end tell what it can be."""
    return value if isinstance(value, str) else value.shapes[-1]


def written(value: Value) -> str:
    return value if isinstance(value, str) else value.text


def is_many(value: Value) -> bool:
    return isinstance(value, Pattern) and value.many


def piece_of(source: Value, shape: str) -> Value:
    """The value for a piece of the shape of `source`."""
    return Pattern(source.text, shape) if isinstance(source, Pattern) and has_holes(shape) else shape


def as_texts(values: Sequence[Value]) -> list[str] | None:
    """None unless all are known."""
    texts = [value for value in values if isinstance(value, str)]
    return texts if len(texts) == len(values) else None
