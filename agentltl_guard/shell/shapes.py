"""A shape is text with holes, for a value that is only partly known. This compares shapes with a rule's globs.

A verdict is True if every text of the shape matches, False if none does, and None if some may.
"""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from glob import escape
from unicodedata import normalize

from agentltl_guard.values.paths import absolute, starts_below

# The holes are lone surrogates, which no line may hold.
ANY = "\ud800"  # any text; in a path it may climb out with `..`
BELOW = "\ud801"  # any text that stays below the folder before it
NAME = "\ud802"  # any text without a slash
DIGITS = "\ud803"
ONE = "\ud804"  # one character, not a slash
VISIBLE = "\ud805"  # one character, not a slash or a dot
HOLES = ANY + BELOW + NAME + DIGITS + ONE + VISIBLE
MAX_COMPARED = 400  # the middle of a longer shape counts as unknown

Verdict = bool | None

has_holes = re.compile(f"[{HOLES}]").search
_NOT_IN_HOLE = {ANY: "", BELOW: "", NAME: "/", ONE: "/", VISIBLE: "/."}
_REPEATING_HOLES = (ANY, BELOW, NAME, DIGITS)
_GLOB_CLASS = r"\[!?+.[^]]*\]"


def some(verdicts: Iterable[Verdict]) -> Verdict:
    found = set(verdicts)
    if True in found:
        return True
    return None if None in found else False


def agreed(verdicts: Iterable[Verdict]) -> Verdict:
    """For alternatives of which it is not known which one is meant."""
    found = set(verdicts)
    return found.pop() if len(found) == 1 else None


def glob_shape(glob: str, *, hidden: bool = False) -> str:
    """The shape of the names that a shell's glob gives. With `hidden`, a leading wildcard also matches a dot."""
    shape = re.sub(r"\[[!^]?+[^/](?:\[:\w+:\]|[^]/]){0,99}\]|\?", ONE, glob)
    shape = re.sub(r"\*\*+/?", BELOW, shape).replace("*", NAME)
    return shape if hidden else re.sub(f"(?<![^/]){NAME}(?![^/.])", VISIBLE + NAME, shape)


def match(shape: str, glob: str) -> Verdict:
    if not has_holes(shape):
        return fnmatchcase(shape, glob)
    if "?" not in glob and "[" not in glob and fnmatchcase(shape, glob):  # every hole lies within a star
        return True
    if len(shape) > MAX_COMPARED:
        shape = shape[: MAX_COMPARED // 2] + ANY + shape[-MAX_COMPARED // 2 :]
    return None if _overlap(shape, re.findall(f"{_GLOB_CLASS}|.", glob, re.DOTALL)) else False


def _overlap(shape: str, glob: list[str]) -> bool:
    """Whether some text fits both. This walks both at once, over every way to spell such a text."""
    visited = set()
    pending = [(0, 0)]
    while pending:
        in_shape, in_glob = position = pending.pop()
        if position in visited:
            continue
        visited.add(position)
        ours = shape[in_shape : in_shape + 1]
        theirs = glob[in_glob] if in_glob < len(glob) else ""
        ours_repeats, theirs_repeats = ours in _REPEATING_HOLES, theirs == "*"
        if ours_repeats:
            pending.append((in_shape + 1, in_glob))
        if theirs_repeats:
            pending.append((in_shape, in_glob + 1))
        if ours and theirs and _share_a_character(ours, theirs):
            pending.append((in_shape if ours_repeats else in_shape + 1, in_glob if theirs_repeats else in_glob + 1))
    return (len(shape), len(glob)) in visited


def _share_a_character(ours: str, theirs: str) -> bool:
    if ours in _NOT_IN_HOLE:
        return len(theirs) > 1 or theirs not in _NOT_IN_HOLE[ours]
    characters = "-0123456789" if ours == DIGITS else ours
    if len(theirs) == 1:
        return theirs in "*?" or theirs in characters
    return any(fnmatchcase(each, theirs) for each in characters)


@lru_cache(maxsize=1024)
def resolved(shape: str, cwd: str) -> str:
    """The normal form of a path. Nothing is known of what comes before a hole that may climb."""
    path = shape if shape.startswith("/") else f"{cwd}/{shape}"
    if has_holes(path):
        climbs_from_a_hole = re.search(f"{BELOW}.*/\\.\\.(/|$)|(^|/)\\.[{NAME}{ONE}]+/", path)
        if climbs_from_a_hole:
            name = posixpath.basename(path)
            return f"{ANY}/{name}" if name.strip(".") else ANY
        if ANY in path:
            tail = posixpath.normpath(f"/{ANY}{path.rpartition(ANY)[2]}").rstrip("/")
            return tail[1:] if ANY in tail else ANY + tail
    return absolute(path, "/") if path.startswith("/") else normalize("NFC", posixpath.normpath(path))


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(f"{folder.rstrip('/')}/")


@lru_cache(maxsize=4096)
def literal_part(glob: str) -> str:
    """Text that every path which matches the glob holds. To look for it is far quicker than to match."""
    pieces = re.split(f"{_GLOB_CLASS}|[*?/]", normalize("NFC", glob).rpartition("..")[2])
    return max((piece for piece in pieces if piece != "." and not piece.startswith("~")), key=len, default="")


def match_path(shape: str, glob: str, project: str | None, deep: bool) -> Verdict:
    """A glob is relative to the project, and one without a slash also matches a file's own name, in any folder.

    With `deep`, what is under the path is reached too.
    """
    if "://" in glob or not (deep or literal_part(glob) in shape or has_holes(shape)):
        return False
    glob = normalize("NFC", posixpath.expanduser(f"{glob}*" if glob.endswith("/") else glob))
    verdicts = [] if "/" in glob else [match(posixpath.basename(shape), glob)]
    if verdicts and not deep and not glob.startswith("*") and has_holes(posixpath.dirname(shape)):
        return verdicts[0]  # or else `.env.*` may match any file in an unknown folder, as `.env.d/a`
    for form in {glob, glob.replace("/**/", "/")}:
        match_form = _match_anywhere if form.startswith("*") else _match_in_place
        verdicts.append(match_form(shape, form, project, deep))
    return some(verdicts)


def _match_anywhere(shape: str, glob: str, project: str | None, deep: bool) -> Verdict:
    """A glob that starts with a star."""
    root = (project or "").rstrip("/")
    inside = shape[len(root) :] if shape.startswith(f"{root}/") else posixpath.join("/", shape)
    verdict = match(inside if starts_below(root, glob) else posixpath.join("/", shape), glob)
    if verdict is not False or not deep:
        return verdict
    # Such a glob fits files in every folder, so only the whole project, or a folder that it names, reaches them.
    named_folders = [glob[:at] for at, each in enumerate(glob) if each == "/" and glob[:at].strip("*/")]
    is_named = any(match(inside, folder) is not False for folder in named_folders)
    holds_project = match(f"{shape.rstrip('/')}/{BELOW}", f"{escape(root or '.')}/") is not False
    return None if is_named or holds_project else False


def _match_in_place(shape: str, glob: str, project: str | None, deep: bool) -> Verdict:
    """A glob that starts at the project, or at the top of the file system."""
    glob = posixpath.normpath(posixpath.join(escape(project or ""), glob))
    verdict = match(shape, glob)
    if verdict is not False:
        return verdict
    below = BELOW if shape == "." else f"{shape.rstrip('/')}/{BELOW}"
    if deep and match(below, glob) is not False:
        return None
    may_hold_project = project is None and shape.startswith(("/", "..", ANY)) and not glob.startswith("/")
    if may_hold_project and (not shape.strip("./") or match_path(shape, f"*/{glob}", "/", deep) is not False):
        return None
    return False
