"""The guard's hooks, and what keeps the application's own callbacks from changing a call unseen."""

import asyncio
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from claude_agent_sdk import CanUseTool, ClaudeAgentOptions, HookCallback, HookMatcher, PermissionResultDeny

from agentltl_guard.errors import InputError
from agentltl_guard.hooks.events import answer
from agentltl_guard.hooks.host import Payload, Reply, notice
from agentltl_guard.integration import SEND_BACKS, AgentRun, Integration
from agentltl_guard.message_prefix import MESSAGE_PREFIX
from agentltl_guard.runtime.guard import Guard
from agentltl_guard.runtime.waiting import in_thread

from .host import EmbeddedClaudeCode, own_tools

_PATIENCE = 3600  # seconds for a hook, which may wait for the guard's approver
_STARTED = "started"  # a note: the id of the session, once its start has been reported
_REFUSED = f"{MESSAGE_PREFIX} Refused: the tool did not run. Tell the user."
_EDITED = f"{_REFUSED} A PreToolUse hook changed the call unseen by the guard. Change arguments in `can_use_tool`."


async def guard_options(
    options: ClaudeAgentOptions,
    guard: Guard,
    *,
    conversation: str | None = None,
    context: Any = None,
    send_backs: int = SEND_BACKS,
) -> ClaudeAgentOptions:
    """A copy of `options` with the guard's hooks. Call it last, when they have their tools and other hooks.

    The session is `conversation`, or else Claude's `session_id`. Rules can read `context`.
    """
    if "bare" in options.extra_args:
        raise InputError("With `bare`, Claude Code runs no hooks, so no call would be judged.")
    host = EmbeddedClaudeCode(options, await own_tools(options))
    hooks = _Hooks(host, Integration(guard, send_backs=send_backs), conversation, context)
    hooks.forks = options.fork_session and conversation is None
    hooks.declare_tools()

    matchers: dict[Any, list[HookMatcher]] = {event: list(each) for event, each in (options.hooks or {}).items()}
    matchers["PreToolUse"] = [
        replace(matcher, hooks=[partial(hooks.without_edit, hook) for hook in matcher.hooks])
        for matcher in matchers.get("PreToolUse", ())
    ]
    for event, moment in host.moments.items():
        on_failure: Any = "block" if moment == "before_call" and not guard.shadow else None
        matcher = HookMatcher(hooks=[hooks.on_event], timeout=_PATIENCE, on_failure=on_failure)
        matchers.setdefault(event, []).append(matcher)
    can_use_tool = partial(hooks.on_permission, options.can_use_tool) if options.can_use_tool else None
    return replace(options, hooks=matchers, can_use_tool=can_use_tool)


class _Hooks:
    forks = False  # whether each new session goes on from another, under a new id

    def __init__(self, host: EmbeddedClaudeCode, integration: Integration, conversation: str | None, context: Any):
        self._host, self._integration, self._conversation, self._context = host, integration, conversation, context
        self._queues: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._announced: dict[str | None, Payload] = {}  # the calls that may yet come to `can_use_tool`, by id

    def declare_tools(self) -> None:
        self._integration.declare_tools(self._host.schemas(self._integration.guard.policy), are_all=False)

    async def on_event(self, payload: Any, *_: object) -> Any:
        moment = self._host.moment(payload)
        if moment == "before_call":
            self._announced[payload["tool_use_id"]] = payload
        elif moment == "after_batch":
            for id in self._host.batch(payload, {}):
                self._announced.pop(id, None)
        # The hooks of parallel calls overlap, and one may wait for Claude Code's transcript.
        async with self._queues.setdefault(payload["session_id"], asyncio.Lock()):
            return await in_thread(partial(self._answer, payload), may_wait_long=True)

    def _run(self, payload: Payload) -> AgentRun:
        return self._integration.run(self._conversation or payload["session_id"], context=self._context)

    def _answer(self, payload: Payload) -> Reply:
        try:
            self.declare_tools()
            run = self._run(payload)
            if self.forks and run.note(_STARTED) != run.session.id:  # the SDK's hooks are set up after SessionStart
                start = {**payload, "hook_event_name": "SessionStart", "source": "fork"}
                answer(self._host, start, self._integration, run.session)
                run.note(_STARTED, run.session.id)
            return answer(self._host, payload, self._integration, run.session)
        except Exception as error:  # Claude Code would not say why
            if self._host.moment(payload) == "before_call" and not self._integration.guard.shadow:
                return self._host.deny(f"{_REFUSED} The guard cannot decide. {error}")
            return notice([f"{MESSAGE_PREFIX} The guard has failed. {error}"])

    async def without_edit(self, hook: HookCallback, payload: Any, *rest: Any) -> Any:
        """Claude Code runs all hooks of a call side by side, so the guard's cannot see what another makes of it."""
        reply: Any = await hook(payload, *rest)
        edited = (reply or {}).get("hookSpecificOutput", {}).get("updatedInput")
        is_unchanged = edited in (None, payload["tool_input"])
        return reply if is_unchanged or self._integration.guard.shadow else self._host.deny(_EDITED)

    async def on_permission(self, can_use_tool: CanUseTool, tool: str, given: dict[str, Any], context: Any) -> Any:
        """A call that is denied here counts for nothing, and one that is edited is judged as the new call."""
        payload = self._announced.get(context.tool_use_id)  # none for a question about something else than a call
        result = await can_use_tool(tool, deepcopy(given), context)
        if payload is None or (result.behavior == "allow" and result.updated_input in (None, given)):
            return result
        await self._integration.offload(lambda: self._run(payload).open_calls.never_ran(context.tool_use_id))
        if result.behavior == "deny":
            return result
        reply = (await self.on_event({**payload, "tool_input": result.updated_input})).get("hookSpecificOutput", {})
        if reply.get("permissionDecision") == "deny":
            return PermissionResultDeny(message=reply["permissionDecisionReason"])
        return result
