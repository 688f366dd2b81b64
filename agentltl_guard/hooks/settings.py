"""Put the hooks into a project's settings, and leave all else in them as it is."""

import json
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any

from agentltl_guard.errors import InputError
from agentltl_guard.hooks import DEADLINE, UNPROTECTED, host_named

STARTER = """\
# The rules that coding agents are held to in this project. Check them with `agentltl-guard lint AGENTLTL.yaml`.
settings:
  announce: true  # tell the agent the rules when a session starts

use:
  - no-force-push
  - no-secret-files
  - ask-before-destructive-commands
  - ask-before-infrastructure-commands
  # - no-push-to-main
  # - read-before-overwrite
  # - tests-before-push
  # - tests-before-finishing

rules:
  # - id: lint-before-commit
  #   before: {first: ruff, then: git_commit, since: [Edit, Write]}
  #   why: CI rejects code that fails the linter.
"""
_FAILED = "echo '[agentltl-guard] Refused: the guard could not be run. Tell the user.' >&2; exit 2"


def this_program() -> str:
    """By its full path: the agent's PATH need not hold it, and with -m the project's files could stand in for it."""
    script = Path(sys.executable).with_name("agentltl-guard")
    return shlex.join([str(script)] if script.exists() else [sys.executable, "-P", "-m", "agentltl_guard"])


def with_hooks(file: Path, name: str, program: str, *, protects: bool) -> str:
    """The new text of a settings file. Earlier hooks of ours are replaced."""
    settings, indent = _read(file)
    hooks = settings.setdefault("hooks", {})
    command = f"{program} hook {name}" + ("" if protects else f" {UNPROTECTED}")
    for event in host_named(name).events:
        handler: dict[str, Any] = {"type": "command", "command": command}
        if event == "PreToolUse":  # only exit 2 refuses; a missing or killed program would let the call run
            handler |= {"command": f"{command} || {{ {_FAILED}; }}", "timeout": 2 * DEADLINE}
            handler |= {"onFailure": "block"} if name == "claude-code" else {}
        try:
            groups = hooks.setdefault(event, [])
            others = filter(None, (_without_ours(each, name, program) for each in list.copy(groups)))
            hooks[event] = [*others, {"hooks": [handler]}]
        except (AttributeError, TypeError):
            raise InputError(f"{file}: `hooks.{event}` is not a list of hook groups. Nothing was changed.") from None
    return json.dumps(settings, indent=indent, ensure_ascii=False) + "\n"


def _without_ours(group: Any, name: str, program: str) -> Any:
    is_ours = re.compile(rf"(agentltl[-_]guard\S*|^{re.escape(program)}) hook {name}\b").search
    others = [handler for handler in group.get("hooks", ()) if not is_ours(handler.get("command", ""))]
    return group if len(others) == len(group.get("hooks", ())) else others and {**group, "hooks": others}


def _read(file: Path) -> tuple[dict[str, Any], str]:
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
