"""The two built-in rules that keep an agent from editing its own policy, hook settings and store."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from glob import escape
from typing import Any

from agentltl_guard.logic.formulas import Predicate
from agentltl_guard.logic.shorthands import Never
from agentltl_guard.policy.rules import Rule
from agentltl_guard.shell.places import Operand, Path
from agentltl_guard.shell.shapes import Verdict, is_within, some
from agentltl_guard.shell.tables.files import ONLY_READ
from agentltl_guard.unknown import Globbed, Unknown

POLICY_FILE = "AGENTLTL.yaml"

_HOST_FOLDERS = (".claude", ".codex", ".gemini")
_SETTINGS = (
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex/hooks.json",
    ".codex/config.toml",
    ".gemini/settings.json",
)
_CODEX_TRANSCRIPTS = "~/.codex/sessions"  # from which the hook reads exit statuses
_PRIVATE_NAMES = ("*.db", "*.db-wal", "*.pickle", "*.jsonl", "code-*.cpython-*[0-9]")  # for paths that are partly known

# Arguments, and the tools that change what they name. Any other tool is taken to change each guarded file it names.
_TOOLS_BY_ARGUMENTS = {
    "paths": """chgrp chmod chown git_apply git_checkout git_clean git_mv git_restore git_rm git_stash_push patch perl
        rm sed shred tee truncate unlink""",
    "destination destination_dir": "install rsync scp",
    "overwrite_to": "cp",
    "sources overwrite_to": "mv",
    "files": "curl",
    "output": "sort",
    "of": "dd",
    "file": "sponge",
    # Those that write nothing, and those that only run another command, which is judged in its turn.
    "": f"""{" ".join(ONLY_READ)} Glob Grep Read agentltl_guard git_commit mkdir
        Bash bash env find nice poetry sh sudo time timeout uv uvx xargs""",
}
_CHANGED_ARGUMENTS = {tool: names.split() for names, tools in _TOOLS_BY_ARGUMENTS.items() for tool in tools.split()}
_INLINE_SCRIPT = r"\b(python[\d.]*|node|perl|ruby) +(-\w+ +){0,5}(- *)?(-[ce]\b|<<)"
_OWN_COMMANDS_THAT_WRITE = ("hook", "install", "sessions", "approvals", "--store")


class GuardFiles:
    """`private` are further folders or files that only the guard writes."""

    def __init__(self, root: str, private: Sequence[str]) -> None:
        self.root = root
        bases = _with_real_paths([root, os.path.expanduser("~")])
        private = _with_real_paths([*private, os.path.expanduser(_CODEX_TRANSCRIPTS)])
        settings = [f"{base}/{name}" for base in bases for name in _SETTINGS]
        files = _with_real_paths([f"{root}/{POLICY_FILE}", *settings])
        self.paths = {*files, *(f"{base}/{name}" for base in bases for name in _HOST_FOLDERS)}
        self.private = private
        self.globs = [*map(escape, files), *(f"./{name}" for name in _SETTINGS)]  # the latter in any worktree
        self.globs += [f"{escape(folder)}/{name}" for folder in private for name in _PRIVATE_NAMES]

    def surely_changed(self, tool: str, arguments: Mapping[str, Any]) -> bool:
        return self._changed_by(tool, arguments) is True

    def maybe_changed(self, tool: str, arguments: Mapping[str, Any]) -> bool:
        return self._changed_by(tool, arguments) is None

    def _changed_by(self, tool: str, arguments: Mapping[str, Any]) -> Verdict:
        if tool == "agentltl_guard" and any(word in _OWN_COMMANDS_THAT_WRITE for word in arguments.get("argv", ())):
            return True
        verdict = some(map(self._is_guarded, _written(tool, arguments)))
        line = str(arguments.get("command")) if tool == "Bash" else ""
        is_named_in_script = any(name in line for name in (POLICY_FILE, *_SETTINGS)) and re.search(_INLINE_SCRIPT, line)
        return None if is_named_in_script and not verdict else verdict

    def _is_guarded(self, value: object) -> Verdict:
        if isinstance(value, str) and self._names_one(value):
            return True
        if not isinstance(value, Globbed | Unknown):
            return False
        verdict = some(map(value.matches, self.globs))
        # A word that its program may or may not take as a file is taken to be one.
        return True if verdict is None and isinstance(value, Operand) and value.place.folder else verdict

    def _names_one(self, text: str) -> bool:
        path = os.path.realpath(os.path.join(self.root, os.path.expanduser(text.replace("\0", ""))))
        # A policy further down would take over for an agent started there.
        is_nested_policy = os.path.basename(path) == POLICY_FILE and is_within(path, os.path.realpath(self.root))
        return is_nested_policy or path in self.paths or any(is_within(path, each) for each in self.private)


def _with_real_paths(paths: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*paths, *map(os.path.realpath, paths)]))


def _written(tool: str, arguments: Mapping[str, Any]) -> Iterator[object]:
    """The values that name what a call may write."""
    yield from _listed(arguments.get("redirect_to"))
    if tool not in _CHANGED_ARGUMENTS:
        yield from _possible_files(arguments)
    elif _writes_files(tool, arguments):
        yield from (value for name in _CHANGED_ARGUMENTS[tool] for value in _listed(arguments.get(name)))


def _writes_files(tool: str, arguments: Mapping[str, Any]) -> bool:
    if tool in ("sed", "perl"):
        return bool(arguments.get("in_place"))
    only_in_index = arguments.get("cached") is True or (
        arguments.get("staged") is True and not arguments.get("worktree")
    )
    return not (only_in_index or arguments.get("dry_run") is True)


def _possible_files(arguments: Mapping[str, Any]) -> Iterator[str]:
    """Of a tool that is not known, only what it names itself counts: `ruff check .` changes no guarded file."""
    for name, given in arguments.items():
        is_path = any(word in name.lower() for word in ("path", "file", "source", "dest"))
        for value in () if name == "redirect_from" else _listed(given):
            if isinstance(value, Path) and value.deep:
                yield str(value)
            elif isinstance(value, Globbed) or (is_path and isinstance(value, str)):
                yield value


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def protecting_rules(files: GuardFiles) -> tuple[Rule, ...]:
    why = f"Only the user changes {POLICY_FILE}, the hook settings and the guard's store."
    return (
        Rule(
            "guard-files",
            Never(Predicate(files.surely_changed, "changes the guard's files")),
            message="This changes the guard's own files.",
            why=why,
            fix="Tell the user which change you need.",
            mode="block",
        ),
        Rule(
            "guard-files-maybe",
            Never(Predicate(files.maybe_changed, "may change the guard's files")),
            message="This may change the guard's own files.",
            why=why,
            fix="Name the files that you mean, written out.",
            mode="ask",
        ),
    )
