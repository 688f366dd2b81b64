"""From the events of a coding agent to a session, and back to the replies that the agent understands."""

import json
import os
from functools import cached_property
from typing import TYPE_CHECKING

from agentltl_guard.hooks.host import Calls, Host, Payload, Reply, notice, specific, text
from agentltl_guard.hooks.inheritance import follow_fork, migrate_notes
from agentltl_guard.integration import Integration, OpenCall, Said, ToolCall
from agentltl_guard.logic.core import digest
from agentltl_guard.message_prefix import MESSAGE_PREFIX
from agentltl_guard.policy.rules import MODES
from agentltl_guard.runtime.decision import Decision
from agentltl_guard.runtime.session import Session

if TYPE_CHECKING:
    from agentltl_guard.hooks.watching import Watcher

MAX_MESSAGES = 5  # in one reply
MAX_REMEMBERED = 32

_READING_TOOLS = ("Read", "Grep", "Glob", "WebFetch", "WebSearch")
_OVER = "over"  # a note: the ids of the latest tool uses that have been closed
_GAVE_UP = "gave_up"  # a note: the agent has been sent back often enough since the user last spoke


def answer(host: Host, payload: Payload, integration: Integration, session: Session, restart: str = "") -> Reply:
    """The reply to one event, which is empty if the guard has nothing to say.

    `restart` is the command with which the user can restart a rule whose state did not survive an edit.
    """
    moment = host.moment(payload)
    if moment is None:
        return {}
    hook = _Hook(host, {"cwd": os.getcwd(), **payload}, integration, session)
    migrate_notes(hook.run)
    if not follow_fork(integration.guard, hook.run, host, hook.payload):
        hook.tell_user("The session that this was forked from is not known, so its limits start afresh.")
    reply = {
        "session_start": hook.session_start,
        "user_prompt": hook.user_prompt,
        "before_call": hook.before_call,
        "after_call": hook.after_call,
        "after_batch": hook.after_batch,
        "stop": hook.stop,
        "session_end": hook.session_end,
    }[moment]()
    if restart and hook.waits_for_restart:
        hook.tell_user(f"A rule was edited and cannot go on in this session. To let it start afresh, run: {restart}")
    return {} if integration.guard.shadow else reply | notice(hook.notices[:MAX_MESSAGES])


class _Hook:
    """One event. An open call's details say what it does (`content`), whether the user was `asked` about it, and
    whether it runs on `in_background`."""

    def __init__(self, host: Host, payload: Payload, integration: Integration, session: Session) -> None:
        self.host = host
        self.payload = payload
        self.cwd = text(payload, "cwd")
        self.integration = integration
        self.policy = session.policy
        self.run = integration.run(session, agent=str(payload.get("agent_id") or ""), can_pause=False)
        self.notices: list[str] = []  # for the user
        self.waits_for_restart = False
        session.set_directory(self.cwd)

    @cached_property
    def watcher(self) -> "Watcher | None":
        if not self.policy.program.machines_naming_state("changed"):
            return None
        from agentltl_guard.hooks.watching import Watcher

        return Watcher(self.run, self.cwd)

    def tell_user(self, sentence: str) -> None:
        self.notices.append(f"{MESSAGE_PREFIX} {sentence}")

    def _show(self, decisions: list[Decision]) -> None:
        self.notices += [decision.message for decision in decisions[:MAX_MESSAGES]]

    def _catch_up_with_files(self) -> None:
        if self.watcher:
            self._show(self.watcher.catch_up())

    # The conversation

    def session_start(self) -> Reply:
        if self.payload.get("source") == "resume":
            self._settle_all()
        self._catch_up_with_files()
        rules = self.integration.rules_text() if self.policy.announce else ""
        return specific("SessionStart", additionalContext=rules) if rules else {}

    def user_prompt(self) -> Reply:
        from agentltl_guard.hooks.codes import approve_by_reply

        prompt = self.host.prompt(self.payload)
        is_our_send_back = prompt.lstrip().startswith(MESSAGE_PREFIX)
        if is_our_send_back or not self.host.is_user(self.payload):
            for id, succeeded in self.host.notified(prompt).items():
                self._catch_up_with_files()
                self._close(id, succeeded)
            return {}
        self._catch_up_with_files()
        self._settle_all()
        self.run.note(_GAVE_UP, None)
        if problem := approve_by_reply(self.run, prompt):
            self.tell_user(problem)
        decision = self.run.report(Said("user", prompt))
        if decision is None or not decision.violations:
            return {}
        if not decision.allowed:
            return self.host.block(decision.message)
        self._show([decision])
        return {}

    def stop(self) -> Reply:
        from agentltl_guard.hooks.pipes import with_hint

        self._catch_up_with_files()
        for call in self._own_calls():
            if call.details["asked"] and not call.details["in_background"]:  # the user has declined it
                self._never_ran(call.id)
        self._settle_all()
        finish = self.run.finish(Said("assistant", self.host.last_words(self.payload)))
        rules = finish.debt["rules"] if finish.debt else []
        if finish.send_back and not self.run.note(_GAVE_UP):
            return self.host.block(with_hint(self.run, finish.send_back, rules))
        if rules:
            self.run.note(_GAVE_UP, True)
            self.tell_user(f"The agent has stopped with rules unmet: {', '.join(map(repr, rules))}.")
        return {}

    def session_end(self) -> Reply:
        self._settle_all()
        return {}

    # Before a call

    @cached_property
    def content(self) -> str:
        """A digest of what the tool use does."""
        return digest(json.dumps([self.payload.get("tool_name"), self.payload.get("tool_input")], sort_keys=True))

    @property
    def id(self) -> str:
        return str(self.payload.get("tool_use_id") or self.content)

    @cached_property
    def calls(self) -> Calls:
        return self.host.calls(self.payload, self.policy)

    def before_call(self) -> Reply:
        earlier = self.run.open_calls.all().get(self.id)
        if earlier and self.id != self.content == earlier.details["content"]:
            self._never_ran(self.id)  # a deferred call is announced again when it resumes
        for id, succeeded in self.host.ended_unseen(self.payload, self._own_tools()).items():
            self._close(id, succeeded)
        objection = self._report_words()
        if objection is not None:
            return self._deny([objection])
        if self.watcher:
            self._show(self.watcher.before_call(self.id, self.calls))
        refusals = self._begin()
        if not refusals:
            return {}
        return self._ask(refusals) if all(each.action == "ask" for each in refusals) else self._deny(refusals)

    def _report_words(self) -> Decision | None:
        """What the model has said so far. Returns the refusal, if a rule objects to it."""
        if self.run.agent or not self.policy.names_state("assistant"):
            return None
        decision = self.run.report(*self.host.said_before(self.payload))
        return None if decision is None or decision.allowed else decision

    def _begin(self, *, asked: bool = False, happened: bool = False) -> list[Decision]:
        """All of the calls begin, or none. Returns the refusals, strongest first."""
        use = ToolCall(self.id, self.payload["tool_name"], {})
        details = {"content": self.content, "asked": asked, "in_background": False}
        decisions = self.run.before_all(use, self.calls, details, happened=happened)
        refusals = [each for each in decisions if not each.allowed]
        if not refusals:
            self._show([each for each in decisions if any(violation.mode == "log" for violation in each.violations)])
        return sorted(refusals, key=lambda each: MODES.index(each.action))

    def _deny(self, refusals: list[Decision], advice: str = "") -> Reply:
        from agentltl_guard.hooks.pipes import with_hint

        messages = dict.fromkeys(each.message for each in refusals[:MAX_MESSAGES])
        rules = [violation.rule for each in refusals for violation in each.violations]
        reason = with_hint(self.run, "\n\n".join(messages), rules)
        self.waits_for_restart = refusals[0].obstacle == "edited_rule"
        if refusals[0].action == "stop":
            self.notices.append(reason)
        return self.host.deny(f"{reason}\n{advice}".rstrip())

    def _ask(self, refusals: list[Decision]) -> Reply:
        from agentltl_guard.hooks.codes import new_code
        from agentltl_guard.hooks.questions import question_for

        question = question_for(refusals)
        if not self.host.can_ask(self.payload):
            self.notices.append(f"{question}\nTo allow it once, reply: approve {new_code(self.run, refusals)}")
            return self._deny(refusals, "The user has been shown how. If they approve, repeat exactly this call.")
        # After a yes the call runs with no further hook, so it takes its place now. After a no it is released.
        for approval in dict.fromkeys(filter(None, (each.approval for each in refusals))):
            self.run.session.approve(approval, note="Left to the host's own prompt. A release follows if it is a no.")
        refusals = self._begin(asked=True)
        return self._deny(refusals) if refusals else self.host.ask(question)

    # After a call

    def after_call(self) -> Reply:
        if self.id not in self.run.open_calls.all():
            if self.id in (self.run.note(_OVER) or ()):
                return {}
            self._begin(happened=True)  # it began before the hooks were in place
        call = self.run.open_calls.all().get(self.id)
        if call is not None and self.host.goes_on(self.payload):
            self.run.open_calls.put(call._replace(details={**call.details, "in_background": True}))
            return {}
        broken = self._end_with_changes()
        self._show(broken)
        if not broken:
            return {}
        told = "\n".join(dict.fromkeys(each.message for each in broken[:MAX_MESSAGES]))
        return specific(self.payload["hook_event_name"], additionalContext=told)

    def _end_with_changes(self) -> list[Decision]:
        """End this call, and report the files that it has changed. Returns what those broke."""
        watcher = self.watcher
        if watcher is None or all(tool in _READING_TOOLS for tool, _ in self.calls):
            self._end()
            return []
        may_reorder = watcher.may_reorder(self.id, self.calls)
        changes = watcher.look()
        if not (changes and may_reorder):
            self._end()
            return watcher.report(changes, by_agent=True)
        self.run.open_calls.never_ran(self.id)
        broken = watcher.report(changes, by_agent=True)
        self._begin(happened=True)
        self._end()
        return broken

    def _end(self) -> None:
        from agentltl_guard.hooks.pipes import note_success

        succeeded = self.host.succeeded(self.payload)
        self._close(self.id, succeeded, self.host.result(self.payload))
        if succeeded:
            note_success(self.run, self.calls, self.cwd)

    def after_batch(self) -> Reply:
        """A call that the user or the host has denied gets no event of its own."""
        open_calls = self.run.open_calls.all()
        for id in self.host.batch(self.payload, self._own_tools()):
            if id in open_calls and not open_calls[id].details["in_background"]:
                if open_calls[id].details["asked"]:
                    self._never_ran(id)
                else:
                    self._close(id, None)
        return {}

    # Open calls

    def _own_calls(self) -> list[OpenCall]:
        return [call for call in self.run.open_calls.all().values() if call.agent == self.run.agent]

    def _own_tools(self) -> dict[str, str]:
        return {call.id: call.tool for call in self._own_calls()}

    def _settle_all(self) -> None:
        """Calls with no known ending stay counted and unlock nothing."""
        tools = {call.id: call.tool for call in self.run.open_calls.all().values()}
        outcomes = self.host.ended_unseen(self.payload, tools)
        for id in tools:
            self._close(id, outcomes.get(id))

    def _close(self, id: str, succeeded: bool | None, result: object = None) -> None:
        if succeeded is None:
            self.run.open_calls.outcome_unknown(id)
        else:
            self._show(self.run.after(id, result, None if succeeded else "The tool failed."))
        self._note_over(id)

    def _never_ran(self, id: str) -> None:
        self.run.open_calls.never_ran(id)
        self._note_over(id)

    def _note_over(self, id: str) -> None:
        self.run.note(_OVER, [*(self.run.note(_OVER) or ()), id][-MAX_REMEMBERED:])
