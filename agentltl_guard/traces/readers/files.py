"""Read the runs in files, folders and standard input."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

from agentltl_guard.errors import InputError
from agentltl_guard.traces.events import BadRun, Run
from agentltl_guard.traces.readers.documents import items_in
from agentltl_guard.traces.readers.formats import read_run
from agentltl_guard.traces.readers.grouping import Grouper, RawRun
from agentltl_guard.traces.readers.scanner import Scanner

Paths: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_SUFFIXES = (".json", ".jsonl", ".ndjson")


def read_runs(paths: Paths) -> Iterator[Run | BadRun]:
    """Every run in these files and folders, one at a time. "-" is standard input."""
    return map(read_raw, split_runs(paths))


def split_runs(paths: Paths) -> Iterator[RawRun | BadRun]:
    """The first half of `read_runs`: find where each run is. Workers can do the other half with `read_raw`."""
    given = [os.fspath(each) for each in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    # A missing path or a folder without traces stays in, to be reported.
    for path in [file for each in given for file in _files_under(each) or [each]]:
        try:
            if path != "-" and os.path.isdir(path):
                os.listdir(path)  # raises if the folder cannot be read
                yield BadRun(path, "", f"the folder has no {', '.join(_SUFFIXES)} files, gzipped or not")
                continue
            with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
                yield from Grouper(path).runs(items_in(Scanner(file)))
        except MemoryError:
            yield BadRun(path, "", "cannot be read: there is not enough memory")
        except OSError as error:
            yield BadRun(path, "", f"cannot be read: {error.strerror or error}")


def read_raw(raw: RawRun | BadRun) -> Run | BadRun:
    if isinstance(raw, BadRun):
        return raw
    try:
        run = read_run(raw.data)
    except InputError as error:
        return BadRun(raw.source, raw.name, f"in the run at line {raw.line}: {error}")
    return run._replace(source=raw.source, name=run.name or raw.name)


def _files_under(folder: str) -> list[str]:
    if folder == "-" or not os.path.isdir(folder):
        return []
    found: list[str] = []
    for parent, folders, names in os.walk(folder, onerror=lambda error: found.append(error.filename)):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__MACOSX"]
        found.extend(os.path.join(parent, name) for name in names if is_trace_name(name))
    return sorted(found, key=lambda path: Path(path).parts)


def is_trace_name(name: str) -> bool:
    return not name.startswith(".") and name.lower().removesuffix(".gz").endswith(_SUFFIXES)
