"""From the events of a coding agent to a session."""

import json
import os
import re
from typing import Any

from agentltl_guard.hooks.host import Calls, Host, Payload, Reply, permission, specific, text
from agentltl_guard.hooks.project import POLICY_FILE, Project
from agentltl_guard.logic.core import digest
from agentltl_guard.message_prefix import MESSAGE_PREFIX
from agentltl_guard.policy.rules import MODES
from agentltl_guard.runtime.decision import Decision, decided
from agentltl_guard.runtime.guard import Guard
from agentltl_guard.runtime.session import Session

LEASE = "6h"  # frees a project's rules from the calls of an agent that was killed
_MAX_REMEMBERED = 32


def answer(host: Host, payload: Payload, *, protects: bool) -> Reply:
    event = payload["hook_event_name"]
    if event not in _HANDLERS:
        return {}
    payload["cwd"] = text({"cwd": os.getcwd(), **payload}, "cwd")
    project = Project.around([host.start_folder(), payload["cwd"]])
    if project is None:
        return _notice(
            [f"{MESSAGE_PREFIX} No {POLICY_FILE} was found, so no rule applies."] * (event == "SessionStart")
        )
    policy, warnings = project.load(protects)
    guard = Guard(policy, store=project.store, project=os.path.realpath(project.root), lease=LEASE)
    session = guard.session(text(payload, "session_id"))
    session.set_directory(payload["cwd"])
    assert guard.store is not None
    with guard.store.one_transaction():  # hooks run in parallel, and each is one transaction
        hook = _Hook(host, payload, session)
        reply = _HANDLERS[event](hook)
        session.note("hooks", hook.memory)
    return reply | _notice([f"{MESSAGE_PREFIX} {each}" for each in warnings if event == "SessionStart"] + hook.notices)


def _notice(lines: list[str]) -> Reply:
    """For the user. The model does not see it."""
    return {"systemMessage": "\n".join(lines)} if lines else {}


class _Hook:
    def __init__(self, host: Host, payload: Payload, session: Session) -> None:
        self.host, self.payload, self.session, self.policy = host, payload, session, session.policy
        self.memory = session.note("hooks") or {"running": {}, "over": [], "requests": [], "sent_back": 0}
        self.running: dict[str, dict[str, Any]] = self.memory["running"]  # by the host's id of the tool use
        self.notices: list[str] = []

    def session_start(self) -> Reply:
        if self.payload.get("source") == "resume":
            self.settle()
        return specific("SessionStart", additionalContext=self.policy.describe()) if self.policy.announce else {}

    def before_call(self) -> Reply:
        (id, content), calls = self._identity(), self.host.calls(self.payload, self.policy)
        if id in self.running:  # a deferred call is announced again when it resumes
            self._close(id, None, never_ran=id != content == self.running[id]["content"])
        for other, outcome in self.host.ended_unseen(self.payload, self._own()).items():
            self._close(other, outcome)
        refusals = self._begin(calls)
        if not refusals:
            return {}
        reason = "\n\n".join(dict.fromkeys(each.message for each in refusals[:5]))
        if all(each.action == "ask" for each in refusals):
            return self._ask(calls, refusals, reason)
        self.notices += [reason] * (refusals[0].action == "stop")
        return permission("deny", reason)

    def _own(self) -> dict[str, str]:
        """This agent's running calls: the tool by id."""
        return {id: use["tool"] for id, use in self.running.items() if use["agent"] == self.payload.get("agent_id")}

    def _identity(self) -> tuple[str, str]:
        """The tool use's id, and a digest of what it does."""
        content = digest(json.dumps([self.payload.get("tool_name"), self.payload.get("tool_input")], sort_keys=True))
        return str(self.payload.get("tool_use_id") or content), content

    def _begin(self, calls: Calls, asked: bool = False) -> list[Decision]:
        """All of them begin, or none. Returns the refusals, strongest first."""
        decisions = self.session.begin_turn(calls)
        refusals = sorted((each for each in decisions if not each.allowed), key=lambda each: MODES.index(each.action))
        if refusals:
            for decision in reversed(list(filter(None, decisions))):
                self.session.release(decision)
            return refusals
        self.notices += [each.message for each in decisions if any(v.mode == "log" for v in each.violations)]
        id, content = self._identity()
        use = {"tool": self.payload["tool_name"], "agent": self.payload.get("agent_id"), "content": content}
        self.running[id] = {**use, "calls": [each.call for each in decisions], "asked": asked, "seen": False}
        return []

    def _ask(self, calls: Calls, refusals: list[Decision], reason: str) -> Reply:
        causes = [line for line in reason.split("\n") if line.startswith("- ")] + [each.reason for each in refusals]
        question = "\n".join([f"{MESSAGE_PREFIX} This call needs your approval.", *filter(None, causes)])
        if self.host.can_ask(self.payload):
            # After a yes the call runs with no further hook, so it takes its place now.
            for refusal in refusals:
                self.session.approve(refusal)
            refusals = self._begin(calls, asked=True)
            return permission("deny", refusals[0].message) if refusals else permission("ask", question)
        # Only the user sees the code, so nothing that the model gets into a prompt can approve.
        code = os.urandom(3).hex()
        request = [code, [[each.fingerprint, each.approvable] for each in refusals]]
        self.memory["requests"] = [*self.memory["requests"], request][-_MAX_REMEMBERED:]
        self.notices.append(f"{question}\nTo allow it once, reply: approve {code}")
        return permission("deny", f"{reason}\nThe user has been shown how. If they approve, repeat exactly this call.")

    def after_call(self) -> Reply:
        id, _ = self._identity()
        if id not in self.running and id not in self.memory["over"]:  # it began before the hooks were in place
            self._begin(self.host.calls(self.payload, self.policy))
        if self.payload["hook_event_name"] == "PostToolUseFailure":
            self._close(id, None if self.payload.get("is_interrupt") else False)
        elif id in self.running and self.host.goes_on(self.payload):
            self.running[id]["seen"] = True
        elif id in self.running:
            self._close(id, self.host.succeeded(self.payload), self.payload.get("tool_response"))
        return {}

    def after_batch(self) -> Reply:
        """A call that the user or the host denied has had no after-event."""
        listed = [each.get("tool_use_id") for each in self.payload.get("tool_calls") or ()]
        for id in listed or self._own():
            if id in self.running and not self.running[id]["seen"]:
                self._close(id, None, never_ran=self.running[id]["asked"])
        return {}

    def user_prompt(self) -> Reply:
        prompt = self.payload["prompt"] = str(self.payload.get("prompt") or "")
        if not self.host.is_user(self.payload) or prompt.lstrip().startswith(MESSAGE_PREFIX):
            for id, outcome in self.host.notified(prompt).items():
                self._close(id, outcome)
            return {}
        self.settle()
        self.memory["sent_back"] = 0
        reply = re.match(r"(?i)\s*approve ([0-9a-f]{6})\b", prompt)
        for request in [each for each in self.memory["requests"] if reply and each[0] == reply[1].lower()]:
            self.memory["requests"].remove(request)
            for fingerprint, rules in request[1]:
                self.session.approve(decided("call", "", "ask", fingerprint=fingerprint, approvable=tuple(rules)))
        decision = self.session.observe("user", {"text": prompt})
        if decision.violations and not decision.allowed:
            return {"decision": "block", "reason": decision.message}
        self.notices += filter(None, [decision.message])
        return {}

    def stop(self) -> Reply:
        for id in [id for id, use in self.running.items() if use["asked"] and not (use["seen"] or use["agent"])]:
            self._close(id, None, never_ran=True)
        self.settle()
        decision = self.session.end_turn()
        if not decision.allowed and self.memory["sent_back"] < self.policy.finish_retries:
            self.memory["sent_back"] += 1
            return {"decision": "block", "reason": decision.message}
        if decision.violations:
            unmet = ", ".join(repr(each.rule) for each in decision.violations)
            self.notices.append(f"{MESSAGE_PREFIX} The agent has stopped with rules unmet: {unmet}.")
        return {}

    def settle(self) -> Reply:
        """Calls with no known ending stay counted and unlock nothing."""
        running = {id: use["tool"] for id, use in self.running.items()}
        for id, outcome in (dict.fromkeys(running) | self.host.ended_unseen(self.payload, running)).items():
            self._close(id, outcome)
        return {}

    def _close(self, id: str, succeeded: bool | None, result: Any = None, *, never_ran: bool = False) -> None:
        if id not in self.running:
            return
        self.memory["over"] = [*self.memory["over"], id][-_MAX_REMEMBERED:]
        for call in (decided("call", "", call=number) for number in self.running.pop(id)["calls"]):
            if never_ran:
                self.session.release(call)
            elif succeeded is None:
                self.session.settle(call)
            else:
                self.notices += filter(None, [self.session.end(call, result, not succeeded).message])


_HANDLERS = {
    "SessionStart": _Hook.session_start,
    "UserPromptSubmit": _Hook.user_prompt,
    "PreToolUse": _Hook.before_call,
    "PostToolUse": _Hook.after_call,
    "PostToolUseFailure": _Hook.after_call,
    "PostToolBatch": _Hook.after_batch,
    "Stop": _Hook.stop,
    "SessionEnd": _Hook.settle,
}
