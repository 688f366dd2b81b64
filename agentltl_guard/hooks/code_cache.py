"""The package's compiled modules in one file. To find and open some 170 files is a tenth of what a hook costs.

The file holds the code of each module, then an index, and in its last four bytes where the index starts.
"""

import marshal
import mmap
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import NamedTuple
from zlib import crc32

from agentltl_guard.hooks.state_folder import is_private, replace_private, state_home


class _Entry(NamedTuple):
    source: str
    version: tuple[int, int]  # the size and time of the source
    start: int  # of its code in the file
    length: int
    checksum: int


@contextmanager
def cached_imports() -> Iterator[None]:
    """A module that is not in the cache, or whose file has changed, is imported as usual and then added."""
    home = state_home()
    if not is_private(home):
        yield
        return
    file = os.path.join(home, f"code-{crc32(os.fsencode(__file__)):08x}.{sys.implementation.cache_tag}")
    importer = _Importer(file)
    sys.meta_path.insert(0, importer)
    try:
        yield
    finally:
        sys.meta_path.remove(importer)
    if importer.missed:
        with suppress(OSError):
            replace_private(file, importer.with_missed())


class _Importer:
    def __init__(self, file: str) -> None:
        self.index: dict[str, tuple[str, tuple[int, int], int, int, int]] = {}
        self.missed: list[str] = []
        with suppress(OSError, ValueError, EOFError, TypeError), open(file, "rb") as opened:
            self.content = mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ)
            self.index = dict(marshal.loads(self.content[int.from_bytes(self.content[-4:]) : -4]))

    def _current(self, name: str) -> tuple[_Entry, bytes] | None:
        """With its code, unless that is outdated or damaged."""
        with suppress(KeyError, TypeError, OSError):
            entry = _Entry(*self.index[name])
            code = self.content[entry.start : entry.start + entry.length]
            if entry.version == _version_of(entry.source) and entry.checksum == crc32(code):
                return entry, code
        return None

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not name.startswith("agentltl_guard."):
            return None
        current = self._current(name)
        if current is None:
            self.missed.append(name)
            return None
        entry, code = current
        spec = ModuleSpec(name, self, origin=entry.source, loader_state=marshal.loads(code))  # type: ignore[arg-type]
        spec.has_location = True
        if entry.source.endswith("__init__.py"):
            spec.submodule_search_locations = [os.path.dirname(entry.source)]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        """The usual kind will do."""

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        exec(module.__spec__.loader_state, vars(module))

    def with_missed(self) -> bytes:
        """The new content of the file."""
        modules = {name: (found[0].source, found[1]) for name in self.index if (found := self._current(name))}
        for name in self.missed:
            if source := getattr(sys.modules.get(name), "__file__", None):
                modules[name] = source, marshal.dumps(SourceFileLoader(name, source).get_code(name))
        index, content = {}, bytearray()
        for name, (source, code) in modules.items():
            index[name] = tuple(_Entry(source, _version_of(source), len(content), len(code), crc32(code)))
            content += code
        return bytes(content) + marshal.dumps(index) + len(content).to_bytes(4)


def _version_of(source: str) -> tuple[int, int]:
    status = os.stat(source)
    return status.st_size, status.st_mtime_ns
