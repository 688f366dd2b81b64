"""A shape is text with holes, for a value that is only partly known. This compares shapes with a rule's globs."""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from glob import escape

# The holes are lone surrogates, which no line may hold.
ANY = "\ud800"  # any text; in a path it may climb out with `..`
BELOW = "\ud801"  # any text that stays below the folder before it
NAME = "\ud802"  # any text without a slash
DIGITS = "\ud803"
ONE = "\ud804"  # one character, not a slash
VISIBLE = "\ud805"  # one character, not a slash or a dot
HOLES = ANY + BELOW + NAME + DIGITS + ONE + VISIBLE
MAX_COMPARED = 400  # the middle of a longer shape counts as unknown

has_holes = re.compile(f"[{HOLES}]").search
_EXCLUDED = {ANY: "", BELOW: "", NAME: "/", ONE: "/", VISIBLE: "/."}
_REPEATING = ANY + BELOW + NAME + DIGITS


def some(verdicts: Iterable[bool | None]) -> bool | None:
    seen = set(verdicts)
    return True if True in seen else None if None in seen else False


def agreed(verdicts: Iterable[bool | None]) -> bool | None:
    seen = set(verdicts)
    return seen.pop() if len(seen) == 1 else None


def match(shape: str, glob: str) -> bool | None:
    """True if every text of this shape matches, False if none does."""
    if not has_holes(shape):
        return fnmatchcase(shape, glob)
    if "?" not in glob and "[" not in glob and fnmatchcase(shape, glob):
        return True
    if len(shape) > MAX_COMPARED:
        shape = shape[: MAX_COMPARED // 2] + ANY + shape[-MAX_COMPARED // 2 :]
    return None if _overlap(shape, re.findall(r"\[!?+.[^]]*\]|.", glob, re.DOTALL)) else False


def _overlap(shape: str, glob: list[str]) -> bool:
    """Walk both at once, over every way to spell a common text."""
    seen, pending = set(), [(0, 0)]
    while pending:
        at, to = place = pending.pop()
        if place in seen:
            continue
        seen.add(place)
        ours, theirs = shape[at : at + 1], glob[to] if to < len(glob) else ""
        repeats, star = bool(ours) and ours in _REPEATING, theirs == "*"
        pending += [(at + 1, to)] * repeats + [(at, to + 1)] * star
        if ours and theirs and _share_a_character(ours, theirs):
            pending.append((at + (not repeats), to + (not star)))
    return (len(shape), len(glob)) in seen


def _share_a_character(ours: str, theirs: str) -> bool:
    if ours in _EXCLUDED:
        return len(theirs) > 1 or theirs not in _EXCLUDED[ours]
    return any(fnmatchcase(each, theirs) for each in ("-0123456789" if ours == DIGITS else ours))


def resolved(shape: str, cwd: str) -> str:
    """The normal form of a path. Nothing is known of what comes before a hole that may climb."""
    path = shape if shape.startswith("/") else f"{cwd}/{shape}"
    if has_holes(path):
        if re.search(f"{BELOW}.*/\\.\\.(/|$)|(^|/)\\.[{NAME}{ONE}]+/", path):
            return f"{ANY}/{posixpath.basename(path)}" if posixpath.basename(path).strip(".") else ANY
        if ANY in path:
            tail = posixpath.normpath(f"/{ANY}{path.rpartition(ANY)[2]}").rstrip("/")
            return tail[1:] if ANY in tail else ANY + tail
    path = posixpath.normpath(path)
    return path[1:] if path.startswith("//") else path


def match_path(shape: str, glob: str, project: str | None, deep: bool) -> bool | None:
    """A glob is relative to the project, and one without a slash also matches a file's own name, in any folder."""
    if "://" in glob:
        return False
    glob = posixpath.expanduser(f"{glob}*" if glob.endswith("/") else glob)
    verdicts = [match(posixpath.basename(shape), glob)] if "/" not in glob else []
    root = (project or "").rstrip("/")
    for form in {glob, glob.replace("/**/", "/")}:
        if form.startswith("*"):
            inside = shape[len(root) :] if shape.startswith(f"{root}/") else posixpath.join("/", shape)
            verdicts.append(match(inside, form))
            # Such a glob fits files in every folder, so only the whole project or a folder that it names reaches them.
            folders = [form[:at] for at, each in enumerate(form) if each == "/" and form[:at].strip("*/")]
            reaches = deep and (
                any(match(inside, folder) is not False for folder in folders)
                or match(f"{shape.rstrip('/')}/{BELOW}", f"{escape(root or '.')}/") is not False
            )
        else:
            form = posixpath.normpath(posixpath.join(escape(project or ""), form))
            verdicts.append(match(shape, form))
            below = BELOW if shape == "." else f"{shape.rstrip('/')}/{BELOW}"
            reaches = deep and match(below, form) is not False
            if project is None and shape.startswith(("/", "..", ANY)) and not form.startswith("/"):
                reaches = reaches or match_path(shape, f"*/{form}", "/", deep) is not False or not shape.strip("./")
        verdicts.append(None if reaches else False)
    return some(verdicts)
