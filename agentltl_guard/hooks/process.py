"""One hook event as a process of its own. Hosts run the call when a hook crashes, so nothing here may."""

import io
import json
import os
import sys
from contextlib import redirect_stderr
from threading import Timer
from typing import Any

from agentltl_guard.errors import GuardError, InputError, printable
from agentltl_guard.hooks.host import Host, Payload, Reply, notice
from agentltl_guard.hooks.hosts import HOSTS, host_named
from agentltl_guard.hooks.options import DEADLINE, SHADOW, HookOptions
from agentltl_guard.message_prefix import MESSAGE_PREFIX

MAX_BYTES = 64_000_000


def run_hook(argv: list[str], deadline: float = DEADLINE) -> int:
    """Answer the event on stdin. Exit 2, which refuses a call, is for input that names no event."""
    shadow = SHADOW in argv
    try:
        payload = _read_payload()
    except InputError as error:
        print(f"{MESSAGE_PREFIX} {error}", file=sys.stderr)
        return 1 if shadow else 2
    timer = Timer(deadline, _give_up, [payload, shadow, deadline])
    timer.start()
    try:
        with redirect_stderr(io.StringIO()):  # the guard's log; Gemini CLI would take it for the reply
            reply = _answer(argv, payload)
    except BaseException as error:
        cause = str(error) if isinstance(error, GuardError) else printable(f"{type(error).__name__}: {error}")
        reply = _failure(payload, shadow, cause)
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
    from agentltl_guard.hooks.project import answer_in_project

    name, *options = argv
    return answer_in_project(host_named(name), payload, HookOptions.from_words(options))


def _failure(payload: Payload, shadow: bool, cause: str) -> Reply:
    """A call is refused. The user can still be heard, and the agent can still stop."""
    # The name of the event tells whose it is, even if the command names no host.
    hosts: list[Host] = [host for host in HOSTS.values() if host.moment(payload) == "before_call"]
    if hosts and not shadow:
        return hosts[0].deny(f"{MESSAGE_PREFIX} Refused: the guard cannot decide. Tell the user. {cause}")
    return notice([f"{MESSAGE_PREFIX} The guard has failed. {cause}"])


def _give_up(payload: Payload, shadow: bool, deadline: float) -> None:
    print(json.dumps(_failure(payload, shadow, f"It took more than {deadline} seconds.")), flush=True)
    os._exit(0)
