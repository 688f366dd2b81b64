"""What a line would find on the disk. A hook runs beside the project, so it can look where a guard must assume."""

import fnmatch
import glob
import os
import re
from time import monotonic

from agentltl_guard.shell import git
from agentltl_guard.shell.shapes import is_within, resolved

MAX_SECONDS = 3  # for listing one folder; past that, what it holds is unknown
MAX_BYTES = 4_000_000
INHERITED = "(inherited)"  # among the variables for as long as no script can have set others

_USUAL_VARIABLES = ("USER", "VIRTUAL_ENV", "GOPATH", "CARGO_HOME")  # none of them holds a secret


class Disk:
    """The files as they are now, and what the commands read so far will have done to them. It serves one line."""

    def __init__(self) -> None:
        self.made: set[str] = set()
        self.moved_in: set[str] = set()  # those of `made` that will be the only copy of something
        self.removed: set[str] = set()
        self.repository_changed = False
        self._listings: dict[str, list[str] | None] = {}

    checkouts = staticmethod(git.checkouts)

    @property
    def temporary_folder(self) -> str:
        return resolved(os.environ.get("TMPDIR") or "/tmp", "/")

    def variables(self) -> dict[str, str]:
        """Those that an agent's shell inherits, as the hook does."""
        inherited = {name: os.environ[name] for name in _USUAL_VARIABLES if name in os.environ}
        return {**inherited, "TMPDIR": self.temporary_folder, INHERITED: ""}

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path) and not any(is_within(path, each) for each in self.removed)

    def expand(self, pattern: str, folder: str) -> list[str] | None:
        """The names that a shell gives for a glob. With `**`, all that it may give. None: there are too many."""
        normal = os.path.normpath(pattern)
        prefix = "" if pattern.startswith("/") else f"{folder.rstrip('/')}/"
        coming = [path.removeprefix(prefix) for path in self.made if path.startswith(prefix)]
        if "**" not in pattern:
            fitting = [
                name for name in coming if name.count("/") == normal.count("/") and fnmatch.fnmatch(name, normal)
            ]
            return sorted({*glob.glob(pattern, root_dir=folder), *fitting})
        top = os.path.dirname(re.split(r"[*?[]", normal)[0])
        files = self.files_under(os.path.join(folder, top))
        if files is None:
            return None
        names = {*coming, *(file.removeprefix(prefix) for file in files)}
        folders = names
        while folders := set(map(os.path.dirname, folders)) - names:
            names |= folders
        return sorted(fnmatch.filter(names - {""}, normal.replace("**/", "*")))

    def files_under(self, path: str) -> list[str] | None:
        """A file stands for itself. None: there are too many to list."""
        if path not in self._listings:
            self._listings[path] = _walk(path)
        return self._listings[path]

    def unignored_files_under(self, folder: str, *, with_tracked: bool) -> list[str] | None:
        """The files that git would track. None outside a repository."""
        tracked = ["--cached"] if with_tracked else []
        listed = git.ask(folder, "ls-files", "-z", "--others", "--exclude-standard", *tracked)
        return None if listed is None else [os.path.join(folder, name) for name in git.entries(listed)]

    def is_ignored(self, path: str) -> bool:
        top = git.top_of(os.path.dirname(path))
        return top is not None and git.ask(top, "check-ignore", "--quiet", "--", path) is not None


def lines_of(file: str) -> list[bytes] | None:
    """None if the file is too large to look through."""
    if not os.path.isfile(file):
        return []
    try:
        with open(file, "rb") as opened:
            content = opened.read(MAX_BYTES + 1)
    except OSError:
        return []
    return None if len(content) > MAX_BYTES else content.splitlines()


def _walk(path: str) -> list[str] | None:
    if not os.path.isdir(path):
        return [path] if os.path.lexists(path) else []
    deadline = monotonic() + MAX_SECONDS
    files = []
    for folder, _, names in os.walk(path):
        if monotonic() > deadline:
            return None
        files += [f"{folder.rstrip('/')}/{name}" for name in names]
    return files
