"""Hooks for coding agents: one process per event. Both hosts run the call when a hook crashes, so nothing here may."""

import gc
import json
import os
import sys
from importlib import import_module
from threading import Timer
from typing import Any

from agentltl_guard.errors import GuardError, InputError, printable
from agentltl_guard.hooks.host import Host, Payload, Reply, permission
from agentltl_guard.message_prefix import MESSAGE_PREFIX

HOSTS = ("claude-code", "codex")
UNPROTECTED = "--unprotected"
DEADLINE = 25  # seconds; a host that gives up on a hook runs the call
MAX_BYTES = 64_000_000


def host_named(name: str) -> Host:
    if name not in HOSTS:
        raise InputError(f"{name!r} is no coding agent that this knows: use {' or '.join(HOSTS)}.")
    host: Host = import_module(f"{__name__}.{name.replace('-', '_')}").HOST
    return host


def run_hook(argv: list[str]) -> int:
    """Answer the event on stdin. Exit 2, which refuses a call, is for input that names no event."""
    try:
        payload = _read_payload()
    except InputError as error:
        print(f"{MESSAGE_PREFIX} {error}", file=sys.stderr)
        return 2
    timer = Timer(DEADLINE, _give_up, [payload])
    timer.start()
    try:
        reply = _answer(argv, payload)
    except BaseException as error:
        cause = str(error) if isinstance(error, GuardError) else printable(f"{type(error).__name__}: {error}")
        reply = _failure(payload, cause)
    timer.cancel()
    if reply:
        print(json.dumps(reply))
    return 0


def _read_payload() -> Payload:
    content = sys.stdin.buffer.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"The hook's input is larger than {MAX_BYTES:,} bytes.")
    try:
        payload: Any = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The hook's input is not JSON: {error}.") from None
    if not (isinstance(payload, dict) and isinstance(payload.get("hook_event_name"), str)):
        raise InputError("The hook's input has no `hook_event_name`.")
    return payload


def _answer(argv: list[str], payload: Payload) -> Reply:
    from agentltl_guard.hooks.events import answer

    gc.freeze()  # searching the modules for garbage, now and at exit, would take a tenth of the time
    words = [word for word in argv if word != UNPROTECTED]
    return answer(host_named(" ".join(words)), payload, protects=UNPROTECTED not in argv)


def _failure(payload: Payload, cause: str) -> Reply:
    """A call is refused. The user can still be heard, and the agent can still stop."""
    if payload["hook_event_name"] == "PreToolUse":
        return permission("deny", f"{MESSAGE_PREFIX} Refused: the guard cannot decide. Tell the user. {cause}")
    return {"systemMessage": f"{MESSAGE_PREFIX} The guard has failed. {cause}"}


def _give_up(payload: Payload) -> None:
    print(json.dumps(_failure(payload, f"It took more than {DEADLINE} seconds.")), flush=True)
    os._exit(0)
