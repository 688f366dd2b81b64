"""A project: its policy file, and the private folder that holds its store and its loaded policy."""

import os
import pickle
import shlex
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from typing import NamedTuple

from agentltl_guard.errors import PolicyError, PolicyWarning
from agentltl_guard.hooks.events import answer
from agentltl_guard.hooks.host import Host, Payload, Reply, notice, text
from agentltl_guard.hooks.options import HookOptions
from agentltl_guard.hooks.policies import as_in_hooks
from agentltl_guard.hooks.protection import POLICY_FILE
from agentltl_guard.hooks.state_folder import make_private, replace_private, state_home
from agentltl_guard.integration import Integration
from agentltl_guard.logic.core import digest
from agentltl_guard.message_prefix import MESSAGE_PREFIX
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime.guard import Guard
from agentltl_guard.shell import git
from agentltl_guard.stores.sqlite import SQLite

LEASE = "6h"  # frees a project's rules from the calls of an agent that was killed

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_CODE_OF_POLICIES = ("expressions", "hooks", "logic", "policy", "values")


class Loaded(NamedTuple):
    policy: Policy
    warnings: list[str]


class Project:
    def __init__(self, root: str) -> None:
        self.root = root
        self.file = os.path.join(root, POLICY_FILE)
        self.state = os.path.join(state_home(), digest(os.path.realpath(root)))
        self.store = f"sqlite:///{os.path.join(self.state, 'sessions.db')}"

    @classmethod
    def around(cls, folders: Iterable[str | None]) -> "Project | None":
        """The nearest one. A project that has lost its policy is still one, so deleting that switches nothing off."""
        for start in filter(None, folders):
            for project in map(cls, _candidates(os.path.abspath(start))):
                if os.path.isdir(project.state):
                    return project
                if os.path.lexists(project.file):
                    main = cls(git.checkouts(project.root)[0])
                    return main if os.path.lexists(main.file) else project
        return None

    def audit_file(self, options: HookOptions) -> str | None:
        """In shadow there is always a log, since it is all that the hooks leave."""
        if options.audit:
            return os.path.join(self.root, os.path.expanduser(options.audit))
        return os.path.join(self.state, "audit.jsonl") if options.shadow else None

    def guard(self, policy: Policy, options: HookOptions) -> Guard:
        return Guard(
            policy,
            store=self.store,
            project=os.path.realpath(self.root),
            lease=LEASE,
            shadow=options.shadow,
            audit=self.audit_file(options),
            ask_when_unknown=True,
        )

    def load(self, options: HookOptions) -> Loaded:
        """Reading YAML takes longer than all the rest of a hook, so the policy is cached."""
        if not os.path.lexists(self.file):
            raise PolicyError(f"{self.file} is gone. Restore it, or delete {self.state} to stop guarding the project.")
        make_private(os.path.dirname(self.state))
        make_private(self.state)
        cache = os.path.join(self.state, "policy.pickle")
        with suppress(Exception), open(cache, "rb") as file:  # whatever is wrong with it, it is made again
            sources, key = pickle.load(file)
            if key == self._key(sources, options):
                return Loaded(*pickle.load(file))
        return self._load_into(cache, options)

    def _load_into(self, cache: str, options: HookOptions) -> Loaded:
        from agentltl_guard.policy.loading import library

        sources = [str(file) for file in library().values()]
        key = self._key(sources, options)
        loaded = self._read(options)
        if key == self._key(sources, options):  # nothing was edited meanwhile
            replace_private(cache, pickle.dumps((sources, key)) + pickle.dumps(loaded))
        return loaded

    def _key(self, sources: list[str], options: HookOptions) -> str:
        """The code and the library go by size and time, since an editable install does not change its version."""
        folders = (os.path.join(_PACKAGE, folder) for folder in _CODE_OF_POLICIES)
        files = (entry.path for folder in folders for entry in os.scandir(folder) if entry.is_file())
        code = sorted(map(_size_and_time, [*files, *sources]))
        return digest(self.file, options.protects, options.audit, code, _content(self.file))

    def _read(self, options: HookOptions) -> Loaded:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", PolicyWarning)
            policy = Policy.from_file(self.file)
        private = list(filter(None, [self.audit_file(options)]))
        policy = as_in_hooks(policy, protects=options.protects, private=private)
        return Loaded(policy, [str(each.message) for each in caught if each.category is PolicyWarning])


def _candidates(folder: str) -> Iterator[str]:
    """The folder and those above it. A worktree without a policy of its own leads on to the main checkout."""
    while True:
        yield folder
        if os.path.isfile(os.path.join(folder, ".git")):
            yield git.checkouts(folder)[0]
        if folder == os.path.dirname(folder):
            return
        folder = os.path.dirname(folder)


def _size_and_time(path: str) -> tuple[str, int, int]:
    status = os.stat(path)
    return path, status.st_size, status.st_mtime_ns


def _content(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(4_000_000)
    except OSError:  # the loader says why
        return b""


def answer_in_project(host: Host, payload: Payload, options: HookOptions) -> Reply:
    """Answer an event by the policy of the project that the agent works in."""
    moment = host.moment(payload)
    if moment is None:
        return {}
    project = Project.around([host.start_folder(), text({"cwd": os.getcwd(), **payload}, "cwd")])
    if project is None:
        warning = f"{MESSAGE_PREFIX} No {POLICY_FILE} was found, so no rule applies."
        return notice([warning]) if moment == "session_start" else {}
    policy, policy_warnings = project.load(options)
    guard = project.guard(policy, options)
    restart = shlex.join(
        ["agentltl-guard", "sessions", "restart-rule", project.store, "--all", "--policy", project.file]
    )
    assert guard.store is not None and isinstance(guard.store.backend, SQLite)
    with closing(guard.store.backend), guard.store.one_transaction():  # hooks run in parallel
        session = guard.session(text(payload, "session_id"), context=options.context or None)
        reply = answer(host, payload, Integration(guard, send_backs=policy.finish_retries), session, restart)
    if moment == "session_start":
        lines = [f"{MESSAGE_PREFIX} {each}" for each in policy_warnings]
        reply |= notice([*lines, *reply.get("systemMessage", "").splitlines()])
    return reply
