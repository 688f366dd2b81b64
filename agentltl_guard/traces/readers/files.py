"""Read the runs in files, folders and standard input."""

import os
from collections.abc import Callable, Iterable, Iterator
from io import BufferedReader
from itertools import groupby
from pathlib import Path
from typing import Any, Generic, TypeAlias, TypeVar

from agentltl_guard.errors import InputError
from agentltl_guard.traces.events import BadRun, Run
from agentltl_guard.traces.readers.documents import Item, items_in
from agentltl_guard.traces.readers.fields import UnknownFormat
from agentltl_guard.traces.readers.formats import read_run
from agentltl_guard.traces.readers.grouping import Grouper, RawRun
from agentltl_guard.traces.readers.scanner import Scanner

Paths: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
Result = TypeVar("Result")

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".traj", ".eval")


def read_runs(paths: Paths) -> Iterator[Run | BadRun]:
    """Every run in these files and folders, one at a time. "-" is standard input.

    What cannot be read comes as a `BadRun`, and does not stop the rest:

        for run in read_runs("logs/"):
            print(run.problem if isinstance(run, BadRun) else verify_trace(run, policy).score)
    """
    return merging_unknown_formats(map(read_raw, Reading(paths, Grouper().runs)))


class Reading(Generic[Result]):
    """Goes through files and folders. `read` is given the name and the items of each file."""

    def __init__(self, paths: Paths, read: Callable[[str, Iterator[Item]], Iterator[Result | BadRun]]) -> None:
        self._read = read
        given = [paths] if isinstance(paths, str | os.PathLike) else paths
        # A missing path or a folder without traces stays in, to be reported.
        self._paths = [file for path in given for file in _files_under(os.fspath(path)) or [os.fspath(path)]]
        self._sizes = [os.path.getsize(path) if os.path.isfile(path) else 0 for path in self._paths]
        self._bytes_done = 0  # of the files before the open one
        self._file: BufferedReader[Any] | None = None

    def __iter__(self) -> Iterator[Result | BadRun]:
        for path, size in zip(self._paths, self._sizes, strict=True):
            try:
                yield from self._read_file(path)
            except MemoryError:
                yield BadRun(path, "", "cannot be read: there is not enough memory")
            except OSError as error:
                yield BadRun(path, "", f"cannot be read: {error.strerror or error}")
            self._bytes_done += size

    def _read_file(self, path: str) -> Iterator[Result | BadRun]:
        if path != "-" and os.path.isdir(path):
            os.listdir(path)  # This raises if the folder cannot be read.
            yield BadRun(path, "", f"the folder has no {', '.join(_SUFFIXES)} files, gzipped or not")
        elif path.endswith(".eval"):
            yield BadRun(path, "", "convert this Inspect log first: inspect log convert --to json --output-dir DIR LOG")
        else:
            with open(0 if path == "-" else path, "rb", closefd=path != "-") as self._file:
                yield from self._read(path, items_in(Scanner(self._file)))

    def share_done(self) -> float | None:
        """How much of the input has been read, from 0 to 1. None for a pipe, whose size nobody knows."""
        is_open = self._file is not None and not self._file.closed and self._file.seekable()
        position = self._file.tell() if self._file and is_open else 0
        total = sum(self._sizes)
        return (self._bytes_done + position) / total if total else None


def read_raw(raw: RawRun | BadRun) -> Run | BadRun:
    """The second half of `read_runs`, which worker processes can do."""
    if isinstance(raw, BadRun):
        return raw
    try:
        run = read_run(raw.data)
    except InputError as error:
        problem = f"in the run at line {raw.line}: {error}"
        return BadRun(raw.source, raw.name, problem, unknown_format=isinstance(error, UnknownFormat))
    return run._replace(source=raw.source, name=run.name or raw.name)


def merging_unknown_formats(results: Iterable[Result | BadRun]) -> Iterator[Result | BadRun]:
    """A file in an unknown format gets one error, and not one for each of its entries."""

    def unknown_source(result: Result | BadRun) -> str | None:
        return result.source if isinstance(result, BadRun) and result.unknown_format else None

    for source, neighbours in groupby(results, unknown_source):
        group = iter(neighbours)
        if source is None:
            yield from group
            continue
        first = next(group)
        assert isinstance(first, BadRun)
        others = sum(1 for _ in group)
        yield first._replace(problem=f"{first.problem}. Nor are the next {others:,} understood") if others else first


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
