"""The coding agents that there are hooks for."""

from agentltl_guard.errors import InputError
from agentltl_guard.hooks.claude_code import ClaudeCode
from agentltl_guard.hooks.codex import Codex
from agentltl_guard.hooks.gemini import Gemini
from agentltl_guard.hooks.host import Host

HOSTS: dict[str, Host] = {host.name: host for host in (ClaudeCode(), Codex(), Gemini())}


def host_named(name: str) -> Host:
    host = HOSTS.get(name.removesuffix("-cli"))
    if host is None:
        raise InputError(f"{name!r} is no coding agent that this knows: use {', '.join(HOSTS)}.")
    return host
