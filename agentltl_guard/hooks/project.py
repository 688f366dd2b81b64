"""A project: its policy file, and the private folder that holds its store and its loaded policy."""

import os
import pickle
import warnings
from collections.abc import Iterable
from contextlib import suppress

from agentltl_guard.errors import PolicyError, PolicyWarning, StoreError
from agentltl_guard.hooks.protection import protecting_rules
from agentltl_guard.logic.core import digest
from agentltl_guard.policy.rules import Policy

POLICY_FILE = "AGENTLTL.yaml"
_PACKAGE = os.path.dirname(os.path.dirname(__file__))


def state_home() -> str:
    """One that exists is kept even if it cannot be written, since moving on would forget every session."""
    base = os.environ.get("XDG_STATE_HOME", "")
    home = os.path.join(base if os.path.isabs(base) else os.path.expanduser("~/.local/state"), "agentltl-guard")
    above = os.path.abspath(home)
    while not os.path.lexists(above):
        above = os.path.dirname(above)
    if os.path.isabs(home) and os.path.isdir(above) and (os.path.isdir(home) or os.access(above, os.W_OK)):
        return home
    return os.path.join(os.path.abspath(os.environ.get("TMPDIR") or "/tmp"), f"agentltl-guard-{os.getuid()}")


class Project:
    def __init__(self, root: str) -> None:
        self.root, self.file = root, os.path.join(root, POLICY_FILE)
        self.state = os.path.join(state_home(), digest(os.path.realpath(root)))
        self.store = f"sqlite:///{os.path.join(self.state, 'sessions.db')}"

    @classmethod
    def around(cls, folders: Iterable[str | None]) -> "Project | None":
        """A project that has lost its policy is still one, so deleting the file switches nothing off."""
        for folder in map(os.path.abspath, filter(None, folders)):
            while True:
                project = cls(folder)
                if os.path.lexists(project.file) or os.path.isdir(project.state):
                    return project
                if folder == (folder := os.path.dirname(folder)):
                    break
        return None

    def load(self, protects: bool) -> tuple[Policy, list[str]]:
        """The policy and its warnings. Reading YAML takes longer than all the rest of a hook, so it is cached."""
        if not os.path.lexists(self.file):
            raise PolicyError(f"{self.file} is gone. Restore it, or delete {self.state} to stop guarding the project.")
        for folder in (os.path.dirname(self.state), self.state):
            os.makedirs(folder, 0o700, exist_ok=True)
            if os.lstat(folder).st_uid != os.getuid() or os.stat(folder).st_mode & 0o022:
                raise StoreError(f"Other users can write to {folder}, so nothing in it can be trusted.")
        cache = os.path.join(self.state, "policy.pickle")
        with suppress(Exception), open(cache, "rb") as file:  # whatever is wrong with it, it is made again
            sources, key = pickle.load(file)
            if key == self._key(sources, protects):
                policy, notices = pickle.load(file)
                return policy, notices
        from agentltl_guard.policy.loading import library

        sources = [self.file, *map(str, library().values())]
        key, loaded = self._key(sources, protects), self._read(protects)
        if key == self._key(sources, protects):
            with open(os.open(draft := f"{cache}.{os.getpid()}", os.O_WRONLY | os.O_CREAT, 0o600), "wb") as new:
                pickle.dump((sources, key), new)
                pickle.dump(loaded, new)
            os.replace(draft, cache)
        return loaded

    def _key(self, sources: list[str], protects: bool) -> str:
        """The code goes by size and time rather than by version, which an editable install does not change."""
        folders = (os.path.join(_PACKAGE, folder) for folder in ("hooks", "logic", "policy", "policy/library"))
        files = (entry for folder in folders for entry in os.scandir(folder) if entry.is_file())
        code = sorted((entry.path, entry.stat().st_size, entry.stat().st_mtime_ns) for entry in files)
        return digest(self.file, protects, code, [_content(source) for source in sources])

    def _read(self, protects: bool) -> tuple[Policy, list[str]]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", PolicyWarning)
            policy = Policy.from_file(self.file)
        policy = pickle.loads(pickle.dumps(policy))  # without its automata, as it comes from the cache
        for rule in protecting_rules(self.root, state_home()) if protects else ():
            if any(each.id == rule.id for each in policy.rules):
                raise PolicyError("A built-in rule has this id. Choose another.").in_rule(rule.id)
            policy.rules += (rule,)
        return policy, [str(each.message) for each in caught if each.category is PolicyWarning]


def _content(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(4_000_000)
    except OSError:  # the loader says why
        return b""
