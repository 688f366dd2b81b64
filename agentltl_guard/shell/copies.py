"""The files that `cp`, `install` and `mv` write over."""

import os

from agentltl_guard.shell.places import AnyPath, Path, PathPattern
from agentltl_guard.shell.programs import Invocation
from agentltl_guard.shell.shapes import ANY, NAME
from agentltl_guard.shell.values import MAX_LISTED, Value, known_part, one_of, shapes_of, written


def overwritten(invocation: Invocation) -> list[AnyPath]:
    args, reading = invocation.args, invocation.reading
    destination = args.get("destination_dir", args.get("destination"))
    keeps_files = any(args.get(flag) is True for flag in ("no_clobber", "interactive", "directories"))
    if keeps_files or not reading.operands or not isinstance(destination, Path | PathPattern):
        return []
    sources = reading.operands if "destination_dir" in reading.found else reading.operands[:-1]
    is_folder = _is_folder(destination, sources, invocation)
    targets: list[AnyPath] = []
    for source in sources:
        name = _name_of(source) if is_folder else "."
        targets += _files_written(reading.place.moved(destination).path(name), reading.place.path(source))
    return targets


def _is_folder(destination: AnyPath, sources: list[Value], invocation: Invocation) -> bool:
    reading = invocation.reading
    if invocation.args["no_target_directory"] is True:
        return False
    if "destination_dir" in reading.found or len(sources) > 1 or known_part(reading.operands[-1]).endswith(("/", ".")):
        return True
    if not isinstance(destination, Path):
        return False
    # Where the disk cannot be looked at, a name without an extension is taken for a folder's.
    return reading.place.disk.is_folder(destination) if reading.place.disk else "." not in os.path.basename(destination)


def _name_of(source: Value) -> Value:
    names = (os.path.basename(shape.rstrip("/")).replace(ANY, NAME) for shape in shapes_of(source))
    return one_of(written(source), (f"./{name}" for name in names))


def _files_written(target: AnyPath, source: AnyPath) -> list[AnyPath]:
    """A folder that is copied onto another is merged into it."""
    disk = target.project.disk
    if not (disk and isinstance(target, Path) and isinstance(source, Path) and os.path.isdir(target)):
        return [target]
    copies = (target + file.removeprefix(source) for file in disk.files_under(source) or ())
    existing = [copy for copy in copies if os.path.isfile(copy)]
    return [Path.in_project(copy, target.project) for copy in existing[:MAX_LISTED]]
