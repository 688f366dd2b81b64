"""Put the hooks into a project's settings, and leave all else in them as it is."""

import json
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any

from agentltl_guard.errors import InputError
from agentltl_guard.hooks.host import Host
from agentltl_guard.hooks.options import DEADLINE, HookOptions

STARTER = """\
# The rules that coding agents are held to in this project. Check them with `agentltl-guard lint AGENTLTL.yaml`.
settings:
  announce: true  # tell the agent the rules when a session starts

use:
  - no-force-push
  - no-secret-files
  - no-skipped-hooks
  - ask-before-destructive-commands
  - ask-before-infrastructure-commands
  # - no-push-to-main
  # - read-before-overwrite
  # - tests-before-push: {ignore: ["*.md"]}
  # - tests-before-finishing

rules:
  # - id: lint-before-commit
  #   before: {first: ruff, then: git_commit, since: changed}
  #   why: CI rejects code that fails the linter.
"""
# Only exit 2 refuses a call. Without this, a program that is missing or killed would let it run.
_OR_REFUSE = "|| { echo '[agentltl-guard] Refused: the guard could not be run. Tell the user.' >&2; exit 2; }"
_OR_GO_ON = "|| true"


def this_program() -> str:
    """By its full path: the agent's PATH need not hold it, and with -m the project's files could stand in for it."""
    script = Path(sys.executable).with_name("agentltl-guard")
    return shlex.join([str(script)] if script.exists() else [sys.executable, "-P", "-m", "agentltl_guard"])


def with_hooks(file: Path, host: Host, program: str, options: HookOptions) -> str:
    """The new text of a settings file. Earlier hooks of ours are replaced."""
    settings, indent = _read(file)
    hooks = settings.setdefault("hooks", {})
    command = f"{program} {shlex.join(['hook', host.name, *options.words()])}"
    is_ours = re.compile(rf"(agentltl[-_]guard\S*|^{re.escape(program)}) hook {host.name}\b")
    for event, moment in host.moments.items():
        groups = hooks.get(event, []) if isinstance(hooks, dict) else None
        if not _are_hook_groups(groups):
            raise InputError(f"{file}: `hooks.{event}` is not a list of hook groups. Nothing was changed.")
        handler: dict[str, Any] = {"type": "command", "command": command}
        if moment == "before_call":
            handler["command"] += f" {_OR_GO_ON if options.shadow else _OR_REFUSE}"
            handler |= host.time_limit(2 * DEADLINE, refuses=not options.shadow)
        hooks[event] = [*_without(is_ours, hooks.get(event, [])), {"hooks": [handler]}]
    return json.dumps(settings, indent=indent, ensure_ascii=False) + "\n"


def _are_hook_groups(groups: object) -> bool:
    def are_mappings(items: object) -> bool:
        return isinstance(items, list) and all(isinstance(item, dict) for item in items)

    return isinstance(groups, list) and are_mappings(groups) and all(are_mappings(g.get("hooks", [])) for g in groups)


def _without(ours: re.Pattern[str], groups: list[dict[str, Any]]) -> list[dict[str, Any]]:
    kept = []
    for group in groups:
        handlers = group.get("hooks", [])
        others = [handler for handler in handlers if not ours.search(str(handler.get("command")))]
        if others == handlers:
            kept.append(group)
        elif others:
            kept.append({**group, "hooks": others})
    return kept


def _read(file: Path) -> tuple[dict[str, Any], str]:
    """The settings, and how they are indented."""
    try:
        content = file.read_text("utf-8-sig") if file.exists() else ""
        settings = json.loads(content.strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not JSON ({error}). Nothing was changed.") from None
    if not isinstance(settings, dict):
        raise InputError(f"{file} does not hold a JSON object. Nothing was changed.")
    indent = re.search(r"\n([ \t]+)", content)
    return settings, indent[1] if indent else "  "


def replace(file: Path, content: str) -> None:
    """In one step, since a running agent reads its settings again when they change."""
    file = file.resolve()
    file.parent.mkdir(exist_ok=True)
    draft = file.with_name(f"{file.name}.{os.getpid()}")
    draft.touch(file.stat().st_mode & 0o777 if file.exists() else 0o666)
    draft.write_text(content, "utf-8", "backslashreplace")
    draft.replace(file)
