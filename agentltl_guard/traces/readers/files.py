"""Read the runs in files, folders and standard input."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from io import BufferedReader
from pathlib import Path
from typing import Any, TypeAlias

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


def find_files(paths: Paths) -> list[str]:
    """The files that `read_runs` reads. A missing path or a folder without traces stays in, to be reported."""
    found: list[str] = []
    for path in map(os.fspath, [paths] if isinstance(paths, str | os.PathLike) else paths):
        found += (path != "-" and os.path.isdir(path) and _files_under(path)) or [path]
    return found


def split_runs(paths: Paths) -> Iterator[RawRun | BadRun]:
    """The first half of `read_runs`: find where each run is. Workers can do the other half with `read_raw`."""
    for path in find_files(paths):
        try:
            if path != "-" and os.path.isdir(path):
                os.listdir(path)  # raises if the folder cannot be read
                yield BadRun(path, "", f"the folder has no {', '.join(_SUFFIXES)} files, gzipped or not")
                continue
            with nullcontext(_standard_input()) if path == "-" else open(path, "rb") as file:
                yield from Grouper(path).runs(items_in(Scanner(file)))
        except OSError as error:
            yield BadRun(path, "", f"cannot be read: {error.strerror or error}")


def read_raw(raw: RawRun | BadRun) -> Run | BadRun:
    if isinstance(raw, BadRun):
        return raw
    try:
        run = read_run(raw.data)
    except InputError as error:
        return BadRun(raw.source, raw.name, f"in the run at line {raw.line}: {error}")
    return Run(raw.source, run.name or raw.name, run.events, run.success, run.cut_off)


def _standard_input() -> "BufferedReader[Any]":
    stream: Any = sys.stdin.buffer
    return stream if hasattr(stream, "peek") else BufferedReader(stream)


def _files_under(folder: str) -> list[str]:
    found: list[str] = []
    for parent, folders, names in os.walk(folder, onerror=lambda error: found.append(error.filename)):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__MACOSX"]
        found += [os.path.join(parent, name) for name in names if is_trace_name(name)]
    return sorted(found, key=lambda path: Path(path).parts)


def is_trace_name(name: str) -> bool:
    return not name.startswith(".") and name.lower().removesuffix(".gz").endswith(_SUFFIXES)
