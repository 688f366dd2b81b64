"""The two built-in rules that keep an agent from editing its own policy, hook settings and store."""

import os
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from glob import escape
from typing import Any

from agentltl_guard.logic.formulas import Predicate
from agentltl_guard.logic.shorthands import Never
from agentltl_guard.policy.rules import Rule
from agentltl_guard.unknown import Globbed, Unknown

_SETTINGS = (".claude/settings.json", ".claude/settings.local.json", ".codex/hooks.json", ".codex/config.toml")
_NAMES = ("AGENTLTL.yaml", *_SETTINGS)

# Arguments, and the tools that change what they name. Any other tool is taken to change each guarded file it names.
_CHANGED_BY = {
    "paths": """chgrp chmod chown find git_apply git_checkout git_clean git_mv git_restore git_rm git_stash_push patch
        perl rm sed shred tee truncate unlink""",
    "destination destination_dir": "cp install rsync scp",
    "sources destination destination_dir": "mv",
    "output": "curl sort",
    "of": "dd",
    "file": "sponge",
    "": """Glob Grep Read [ agentltl_guard basename bat cat cd cmp cut diff dirname du echo file grep head jq less ls
        md5sum mkdir more nl printf readlink realpath rg sha256sum stat tail test tree wc yamllint
        git_add git_blame git_check_ignore git_commit git_diff git_grep git_log git_ls_files git_show git_status
        Bash bash env nice poetry sh sudo time timeout uv uvx xargs""",
}
_CHANGES = {tool: names.split() for names, tools in _CHANGED_BY.items() for tool in tools.split()}
_ONLY_WITH = {"sed": "in_place", "perl": "in_place", "find": "delete"}
_INLINE_SCRIPT = r"\b(python[\d.]*|node|perl|ruby) +(-\w+ +){0,5}(- *)?(-[ce]\b|<<)"
_OWN_COMMANDS = ("hook", "install", "sessions")


class _Touches:
    """With `surely`, whether a call changes a guarded file; without, whether it only may."""

    def __init__(self, root: str, state: str, surely: bool) -> None:
        bases = {spell(base) for base in (root, os.path.expanduser("~")) for spell in (str, os.path.realpath)}
        self.root, self.surely = root, surely
        self.folders = {state, *(f"{base}/{name}" for base in bases for name in (".claude", ".codex"))}
        files = [f"{root}/{_NAMES[0]}", *(f"{base}/{name}" for base in bases for name in _SETTINGS)]
        files += [os.path.realpath(file) for file in files]
        # Codex's exit statuses are read from its transcripts.
        private = [state, os.path.realpath(state), os.path.expanduser("~/.codex/sessions")]
        self.globs = {*map(escape, files), *(f"{escape(folder)}/*" for folder in private)}
        # A policy further down would take over for an agent started there.
        self.nested = f"{escape(os.path.realpath(root))}/*/{_NAMES[0]}"

    def __call__(self, tool: str, arguments: Mapping[str, Any]) -> bool:
        verdicts = {self._verdict(value) for value in _changed(tool, arguments)}
        if tool == "agentltl_guard":
            verdicts.add(any(word in _OWN_COMMANDS for word in arguments.get("argv", ())))
        line = str(arguments.get("command")) if tool == "Bash" else ""
        if any(name in line for name in _NAMES) and re.search(_INLINE_SCRIPT, line):
            verdicts.add(None)
        return True in verdicts if self.surely else None in verdicts and True not in verdicts

    def _verdict(self, value: Any) -> bool | None:
        if isinstance(value, str):
            path = os.path.realpath(os.path.join(self.root, os.path.expanduser(value.replace("\0", ""))))
            if path in self.folders or any(fnmatchcase(path, glob) for glob in (*self.globs, self.nested)):
                return True
        if not isinstance(value, Globbed | Unknown):
            return False
        verdicts = set(map(value.matches, self.globs))
        is_one_file = isinstance(value, str) and not (getattr(value, "deep", False) or getattr(value, "others", ()))
        return verdicts != {False} and (True in verdicts or is_one_file or None)


def _changed(tool: str, arguments: Mapping[str, Any]) -> Iterator[Any]:
    yield from _listed(arguments.get("redirect_to"))
    if tool not in _CHANGES:
        for name, given in arguments.items():
            is_path = any(word in name.lower() for word in ("path", "file", "source", "dest"))
            for value in _listed(given) if name != "redirect_from" else ():
                if isinstance(value, str) and (is_path or isinstance(value, Globbed)):
                    yield str(value) if getattr(value, "deep", False) else value
    elif tool not in _ONLY_WITH or arguments.get(_ONLY_WITH[tool]):
        glob = arguments.get("name") if tool == "find" else None
        if not isinstance(glob, str) or any(fnmatchcase(os.path.basename(each), glob) for each in _NAMES):
            yield from (value for name in _CHANGES[tool] for value in _listed(arguments.get(name)))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def protecting_rules(root: str, state: str) -> tuple[Rule, ...]:
    surely, maybe = (
        Never(Predicate(_Touches(root, state, mood == "changes"), f"{mood} the guard's files"))
        for mood in ("changes", "may change")
    )
    why = "Only the user changes AGENTLTL.yaml, the hook settings and the guard's store."
    return (
        Rule("guard-files", surely, why=why, fix="Tell the user which change you need.", mode="block"),
        Rule("guard-files-maybe", maybe, why=why, fix="Name the files that you mean, written out.", mode="ask"),
    )
