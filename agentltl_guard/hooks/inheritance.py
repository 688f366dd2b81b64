"""What a session takes over: the history of the one that it was forked from, and its own notes of format version 1."""

from typing import Any

from agentltl_guard.hooks.host import Host, Payload
from agentltl_guard.integration import AgentRun, OpenCall, Said
from agentltl_guard.runtime.guard import Guard

_FORKED = "forked"  # a note, kept until the parent is known: the prompts so far
_VERSION_1 = "hooks"
_OWES_TESTS = "tests-before-finishing"


def follow_fork(guard: Guard, run: AgentRun, host: Host, payload: Payload) -> bool:
    """A fork has a new id, and would start with every limit unspent. False if its parent cannot be found in time."""
    moment = host.moment(payload)
    prompts = [] if moment == "session_start" and payload.get("source") == "fork" else run.note(_FORKED)
    if prompts is None:
        return True
    parent = host.parent_session(payload)
    if parent is None:
        if moment == "user_prompt" and host.is_user(payload):
            prompts.append(host.prompt(payload))
        is_too_late = moment == "before_call"
        run.note(_FORKED, None if is_too_late else prompts)
        return not is_too_late
    guard.restore(guard.session(parent).snapshot(), run.session.id)
    run.note(_FORKED, None)
    for id in run.open_calls.all():
        run.open_calls.outcome_unknown(id)
    run.report(*(Said("user", prompt) for prompt in prompts))
    return True


def migrate_notes(run: AgentRun) -> None:
    """Version 1 kept all in one note."""
    old: dict[str, Any] | None = run.note(_VERSION_1)
    if old is None:
        return
    for id, use in old["running"].items():
        details = {"content": use["content"], "asked": use["asked"], "in_background": use["seen"]}
        run.open_calls.put(OpenCall(id, use["tool"], use["agent"] or "", use["calls"], details))
    run.note("codes", dict(old["requests"]) or None)
    run.note("over", old["over"])
    run.note("sent_back", old["sent_back"])
    run.note(_VERSION_1, None)
    _keep_owed_tests(run)


def _keep_owed_tests(run: AgentRun) -> None:
    """The library's rule now knows edits in another way, so what it was owed is owed again, as one change."""
    session, edit = run.session, {"file_path": "an earlier edit"}
    has_rule = any(rule.id == _OWES_TESTS for rule in session.policy.rules)
    if has_rule and session.check("Edit", edit).obstacle == "edited_rule":
        session.restart_rule(_OWES_TESTS)
        session.observe("changed", {"path": edit["file_path"], "by_agent": True}, happened=True)
