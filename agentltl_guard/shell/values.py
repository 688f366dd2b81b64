"""What arguments are made of besides plain text: paths, and values that are only partly known."""

import posixpath
import re
from fnmatch import fnmatchcase
from functools import lru_cache
from glob import escape
from typing import Any, TypeAlias

from agentltl_guard.shell.shapes import ANY, agreed, has_holes, match, match_path, resolved
from agentltl_guard.unknown import Globbed, Unknown

MAX_PATH = 4096
MAX_FOLDERS = 8  # that the line may be in at one point; past that, it may be anywhere


class Pattern(Unknown):
    """A word of one of these shapes. `many`: any number of such words. `splits`: it may fall apart into any words."""

    __slots__ = ("many", "shapes", "splits")

    def __init__(self, text: str, *shapes: str, many: bool = False, splits: bool = False) -> None:
        super().__init__(text)
        self.shapes, self.many, self.splits = shapes or (ANY,), many or splits, splits

    def matches(self, glob: str) -> bool | None:
        if "$" in glob:  # a rule about how the word is written, such as `*$*TOKEN*`
            return fnmatchcase(self.text, glob)
        return agreed(match(shape, glob) for shape in shapes_of(self))

    def may_equal(self, text: str) -> bool:
        return any(match(shape, escape(text)) is not False for shape in shapes_of(self))


Value: TypeAlias = str | Pattern


def shapes_of(value: Value) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else (ANY,) if value.splits else value.shapes


def known_part(value: Value) -> str:
    """The value's shape, if it has just one. Its start and its end tell what it can be."""
    return value if isinstance(value, str) else value.shapes[0] if len(value.shapes) == 1 else value.shapes[-1]


def from_shape(shape: str, source: Value) -> Value:
    """A piece of `source`."""
    return Pattern(source.text, shape) if isinstance(source, Pattern) and has_holes(shape) else shape


class Path(Globbed):
    """A normalised path. `deep`: what is under it is reached too."""

    project: str | None = None
    deep = False
    others: tuple[str, ...] = ()  # paths that may be meant instead
    inside: tuple[str, ...] = ()  # if given, all that is reached under it: whole paths, or names at any depth

    def matches(self, glob: str) -> bool | None:
        deep = self.deep and not self.inside
        verdict = agreed(match_path(shape, glob, self.project, deep) for shape in (str(self), *self.others))
        return None if verdict is False and any(self._reaches(each, glob) for each in self.inside) else verdict

    def _reaches(self, shape: str, glob: str) -> bool:
        if shape.startswith(f"{self.rstrip('/')}/"):
            return match_path(shape, glob, self.project, self.deep) is not False
        return (
            match(shape, posixpath.basename(glob) or "*") is not False
            and match_path(self, glob, self.project, True) is not False
        )

    def equals(self, text: str) -> bool:
        """Whether a rule's literal, which may be relative to the project, names this path."""
        return bool(text) and self == resolved(posixpath.expanduser(text), self.project or ".")


class PathPattern(Pattern):
    __slots__ = ("deep", "project")
    project: str | None
    deep: bool

    def matches(self, glob: str) -> bool | None:
        return agreed(match_path(shape, glob, self.project, self.deep) for shape in self.shapes)

    def may_equal(self, text: str) -> bool:
        return super().may_equal(resolved(posixpath.expanduser(text), self.project or "."))


class Operand(Globbed):
    """Text that its program may take as a file, whole or after `@`, `=` or `:`. It equals what was written."""

    place: "Place"

    def matches(self, glob: str) -> bool | None:
        if fnmatchcase(self, glob):
            return True
        if not self or "\n" in self:
            return False
        names = {re.split("[=@:]", self)[-1], "" if self[0] == "-" else str(self)} - {""}
        return None if any(self.place.path(name).matches(glob) is not False for name in names) else False


class Place:
    """Where relative paths start: one of `folders`, or of `stayed` if a `cd` failed and the line went on."""

    __slots__ = ("folders", "project", "stayed")

    def __init__(self, project: str | None, folders: tuple[str, ...], stayed: tuple[str, ...] = ()) -> None:
        self.project = project
        self.folders, self.stayed = (folders, stayed) if len(folders + stayed) <= MAX_FOLDERS else ((ANY,), ())

    @staticmethod
    @lru_cache(maxsize=64)
    def at(cwd: str | None, project: str | None) -> "Place":
        project = resolved(root, ".") if (root := project or cwd) else None
        return Place(project, (resolved(cwd or ".", project or "."),))

    def __eq__(self, other: Any) -> bool:
        return bool(self.folders == other.folders and self.stayed == other.stayed)

    def __or__(self, other: "Place") -> "Place":
        folders = _distinct(*self.folders, *other.folders)
        stayed = [each for each in self.stayed + other.stayed if each not in folders]
        return self.anywhere() if ANY in folders else Place(self.project, folders, _distinct(*stayed))

    def _resolve(self, value: Value, folders: tuple[str, ...]) -> tuple[str, ...]:
        if isinstance(value, str) and len(folders) == 1:
            return (resolved(value, folders[0]),)
        return _distinct(*(resolved(shape, folder) for shape in shapes_of(value) for folder in folders))

    def moved(self, target: Value) -> "Place":
        folders = self._resolve(target, self.folders or self.stayed)
        if any(len(folder) > MAX_PATH for folder in folders):
            return self.anywhere()
        return Place(self.project, folders, self._resolve(target, self.stayed) if self.stayed else ())

    def anywhere(self) -> "Place":
        return Place(self.project, (ANY,))

    def unmoved(self) -> "Place":
        return Place(self.project, (), self.folders + self.stayed)

    def path(self, value: Value, deep: bool = False) -> Path | PathPattern:
        shapes = self._resolve(value, self.folders or self.stayed)
        others = self._resolve(value, self.stayed) if self.stayed else ()
        path: Path | PathPattern
        if len(shapes) == 1 and not has_holes(shapes[0]):
            path = Path(shapes[0])
            path.others = others
        else:
            path = PathPattern(value if isinstance(value, str) else value.text, *shapes, *others)
        path.project, path.deep = self.project, deep
        return path

    def operand(self, value: Value) -> Value:
        if not isinstance(value, str):
            return value
        operand = Operand(value)
        operand.place = self
        return operand


def _distinct(*texts: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))


def path_value(text: str, cwd: str | None, project: str | None) -> Globbed:
    """A file tool's path, equal to the same path in a shell line."""
    place = Place.at(cwd, project)
    path = Path(
        resolved(posixpath.expanduser(text.encode(errors="replace").decode().replace("\0", "?")), place.folders[0])
    )
    path.project = place.project
    return path
