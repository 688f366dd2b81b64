"""Where a command runs, and the paths that its words name from there."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Self

from agentltl_guard.shell.disk import Disk
from agentltl_guard.shell.shapes import (
    ANY,
    Verdict,
    agreed,
    has_holes,
    is_within,
    literal_part,
    match,
    match_path,
    resolved,
    some,
)
from agentltl_guard.shell.values import Found, Pattern, Value, is_many, shapes_of
from agentltl_guard.unknown import Globbed, SelfMatching

UNKNOWN_FOLDER = "<unknown folder>"  # as a working directory
MAX_PATH = 4096
MAX_FOLDERS = 8  # that the line may be in at one point; past that, it may be anywhere

Globs = Sequence[str]


class Project:
    """The folder that a rule's relative globs start from. Each of its git worktrees is the project too."""

    def __init__(self, root: str | None, disk: Disk | None) -> None:
        self.root = root
        self.disk = disk  # None where nothing may be looked at
        self.checkouts = disk.checkouts(root) if disk and root else [root] if root else []

    def roots_of(self, shape: str) -> Sequence[str | None]:
        if len(self.checkouts) < 2:
            return [self.root]
        return [root for root in self.checkouts if is_within(shape, root)] or [self.root]

    def match(self, shape: str, glob: str, deep: bool = False) -> Verdict:
        return some(match_path(shape, glob, root, deep) for root in self.roots_of(shape))

    def holds(self, path: str) -> bool:
        return any(is_within(path, root) for root in self.checkouts)

    def selects(self, shapes: Iterable[str], globs: Globs, exceptions: Globs, deep: bool = False) -> Iterator[Verdict]:
        """A verdict for each of what may be very many paths."""
        hints = [literal_part(glob) for glob in globs]
        for shape in shapes:
            is_candidate = deep or any(map(shape.__contains__, hints)) or has_holes(shape)
            yield _Shape(shape, self, deep).selected_by(globs, exceptions) if is_candidate else False

    def spellings(self, literal: str, shape: str) -> list[str]:
        """The paths that a rule's literal may name, for comparing with this shape."""
        return [resolved(posixpath.expanduser(literal), root or ".") for root in self.roots_of(shape)]


class _Shape(SelfMatching):
    """One of the paths that a value stands for."""

    def __init__(self, shape: str, project: Project, deep: bool) -> None:
        self.shape = shape
        self.project = project
        self.deep = deep

    def matches(self, glob: str) -> Verdict:
        return self.project.match(self.shape, glob, self.deep)


class Path(Globbed):
    """A normalised path."""

    project: Project
    deep = False  # what is under it is reached too
    receives = False  # files may be made under it, so what it holds now tells nothing
    found = False  # the line did not pick it by name
    others: tuple[str, ...] = ()  # paths that may be meant instead
    inside: tuple[str, ...] = ()  # if given, all that is reached under it: whole paths, or names at any depth

    @classmethod
    def in_project(cls, text: str, project: Project) -> Self:
        path = cls(text)
        path.project = project
        return path

    def matches(self, glob: str) -> Verdict:
        deep = self.deep and not self.inside
        verdict = agreed(self.project.match(shape, glob, deep) for shape in (str(self), *self.others))
        if verdict is False and any(self._reaches(each, glob) for each in self.inside):
            return None
        return verdict

    def _reaches(self, shape: str, glob: str) -> bool:
        if is_within(shape, self):
            return self.project.match(shape, glob, self.deep) is not False
        fits_name = match(shape, posixpath.basename(glob) or "*") is not False
        return fits_name and self.project.match(self, glob, deep=True) is not False

    def selected_by(self, globs: Globs, exceptions: Globs) -> Verdict:
        verdict = super().selected_by(globs, exceptions)
        disk = self.project.disk
        if disk is None or verdict is True:
            return verdict
        if verdict is False:  # through a link it may still reach a match
            real = posixpath.realpath(self)
            return None if real != self and any(self.project.selects([real], globs, exceptions)) else False
        if self.receives or self.others or self.inside:
            return None
        files = disk.files_under(self)  # it may reach a match, so what is under it decides
        return any(self.project.selects(files, globs, exceptions)) if files else None

    def equals(self, text: str) -> bool:
        """Whether a rule's literal, which may be relative to the project, names this path."""
        return bool(text) and self in self.project.spellings(text, self)


class PathPattern(Pattern):
    """A path that is only partly known."""

    __slots__ = ("deep", "project")
    project: Project
    deep: bool

    def matches(self, glob: str) -> Verdict:
        return self.selected_by([glob], [])

    def selected_by(self, globs: Globs, exceptions: Globs) -> Verdict:
        return agreed(self.project.selects(self.shapes, globs, exceptions, self.deep))

    def may_equal(self, text: str) -> bool:
        return any(map(super().may_equal, self.project.spellings(text, self.shapes[0])))


AnyPath = Path | PathPattern


class Operand(Globbed):
    """Text that its program may take as a file, whole or after `@`, `=` or `:`. It equals what was written."""

    place: "Place"

    def matches(self, glob: str) -> Verdict:
        if fnmatchcase(self, glob):
            return True
        if "\n" in self:
            return False
        last_piece = re.split("[=@:]", self)[-1]
        names = {last_piece} if self.startswith("-") else {last_piece, str(self)}
        return None if any(self.place.path(name).matches(glob) is not False for name in names if name) else False


class Place:
    """Where relative paths start: one of `folders`, or one of `stayed` if a `cd` failed and the line went on."""

    __slots__ = ("folders", "project", "stayed", "written")

    def __init__(
        self, project: Project, folders: tuple[str, ...], stayed: tuple[str, ...] = (), written: str = "…"
    ) -> None:
        if len(folders) + len(stayed) > MAX_FOLDERS:
            folders, stayed = (ANY,), ()
        self.project = project
        self.folders = folders
        self.stayed = stayed
        self.written = written  # names a folder that is not known

    @staticmethod
    def at(cwd: str | None, project: str | None, disk: Disk | None = None) -> "Place":
        if cwd == UNKNOWN_FOLDER:
            return Place.at(None, project, disk).anywhere()
        root = project or cwd
        root = resolved(root, ".") if root else None
        return Place(Project(root, disk), (resolved(cwd or ".", root or "."),))

    @property
    def disk(self) -> Disk | None:
        return self.project.disk

    @property
    def folder(self) -> str | None:
        """The working directory, if it is known."""
        folder, *others = self.folders + self.stayed
        return folder if folder.startswith("/") and not others and not has_holes(folder) else None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and self.folders == other.folders and self.stayed == other.stayed

    def __or__(self, other: "Place") -> "Place":
        """Either of the two."""
        if other is self:
            return self
        folders = _distinct(self.folders + other.folders)
        if ANY in folders:
            return self.anywhere()
        stayed = _distinct([each for each in self.stayed + other.stayed if each not in folders])
        return Place(self.project, folders, stayed)

    def moved(self, target: Value) -> "Place":
        folders = _resolve(target, self.folders or self.stayed)
        if any(len(folder) > MAX_PATH for folder in folders):
            return self.anywhere()
        name = self.written if isinstance(target, str) else target.text
        return Place(self.project, folders, _resolve(target, self.stayed), name)

    def anywhere(self) -> "Place":
        return Place(self.project, (ANY,))

    def unmoved(self) -> "Place":
        """After a `cd` that failed."""
        return Place(self.project, (), self.folders + self.stayed)

    def path(self, value: Value, deep: bool = False) -> AnyPath:
        shapes = _resolve(value, self.folders or self.stayed)
        others = _resolve(value, self.stayed) if self.stayed else ()
        path: AnyPath
        if len(shapes) == 1 and not has_holes(shapes[0]):
            path = Path(shapes[0])
            path.others = others
            path.found = isinstance(value, Found)
        else:
            text = f"{self.written}/{value}" if isinstance(value, str) else value.text
            path = PathPattern(text, *shapes, *others, many=is_many(value))
        path.project = self.project
        path.deep = deep
        return path

    def file(self, text: str) -> AnyPath:
        """A file tool's path, equal to the same path in a shell line."""
        valid = text.encode(errors="replace").decode().replace("\0", "?")
        return self.path(posixpath.expanduser(valid))

    def operand(self, value: Value) -> Value:
        if not isinstance(value, str):
            return value
        operand = Operand(value)
        operand.place = self
        return operand


def _resolve(value: Value, folders: tuple[str, ...]) -> tuple[str, ...]:
    if not folders:
        return ()
    if isinstance(value, str) and len(folders) == 1:
        return (resolved(value, folders[0]),)
    return _distinct(resolved(shape, folder) for shape in shapes_of(value) for folder in folders)


def _distinct(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))
