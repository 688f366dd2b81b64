"""Whether deleting some paths loses anything."""

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase

from agentltl_guard.shell import git
from agentltl_guard.shell.disk import Disk
from agentltl_guard.shell.places import Path, PathPattern, Place, Project
from agentltl_guard.shell.shapes import has_holes, is_within
from agentltl_guard.shell.tables.files import BUILD_OUTPUT


def is_disposable(paths: Sequence[object], place: Place) -> bool:
    """True if each is temporary, or is in a checkout and either absent or build output that git ignores."""
    shapes = [shape for path in paths for shape in _possible(path)]
    if place.disk is None or any(map(has_holes, shapes)):
        return False
    built: dict[str, list[str]] = {}  # by checkout
    for path in shapes:
        if any(is_within(moved, path) or is_within(path, moved) for moved in place.disk.moved_in):
            return False
        if _is_temporary(path, place.project, place.disk):
            continue
        top = git.top_of(os.path.dirname(path)) if place.project.holds(path) else None
        if top is None or not _stays_inside(path, top):
            return False
        if os.path.lexists(path) or not path.isascii():  # a name that is not ASCII may be spelt otherwise on the disk
            if not is_build_output(os.path.relpath(path, top)):
                return False
            built.setdefault(top, []).append(path)
    return all(_holds_nothing_of_gits(top, inside) for top, inside in built.items())


def is_build_output(relative: str) -> bool:
    return any(fnmatchcase(part, glob) for part in relative.split("/") for glob in BUILD_OUTPUT)


def _possible(path: object) -> Sequence[str]:
    if isinstance(path, Path):
        return [str(path), *path.others]
    return path.shapes if isinstance(path, PathPattern) else []


def _stays_inside(path: str, top: str) -> bool:
    """It is no checkout of its own, no part of git's folder, and no link leads it elsewhere."""
    relative = os.path.relpath(path, top)
    is_direct = os.path.realpath(path) == os.path.join(os.path.realpath(top), relative)
    return is_direct and ".git" not in relative.split("/") and not os.path.lexists(os.path.join(path, ".git"))


def _is_temporary(path: str, project: Project, disk: Disk) -> bool:
    """Strictly inside a temporary folder, and not in an entry of it that also holds the project or the home."""
    real = os.path.realpath(path)
    kept = [os.path.realpath(each) for each in (*project.checkouts, os.path.expanduser("~"))]
    for temporary in map(os.path.realpath, {disk.temporary_folder, "/tmp"}):
        if real != temporary and is_within(real, temporary):
            entry = os.path.join(temporary, os.path.relpath(real, temporary).split("/")[0])
            return not any(is_within(each, entry) or is_within(real, each) for each in kept)
    return False


def _holds_nothing_of_gits(top: str, paths: list[str]) -> bool:
    """No file under them is tracked, or would be."""
    literal = [f":(literal){os.path.relpath(path, top)}" for path in paths]
    return git.ask(top, "ls-files", "--cached", "--others", "--exclude-standard", "--", *literal) == ""
