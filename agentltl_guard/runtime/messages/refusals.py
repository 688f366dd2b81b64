"""Whole messages: for the model, and for a person who is asked."""

from collections.abc import Iterator
from itertools import islice

from agentltl_guard.message_prefix import MESSAGE_PREFIX
from agentltl_guard.runtime.messages.evidence import Evidence, RuleEvidence
from agentltl_guard.runtime.messages.findings import what_was_found
from agentltl_guard.runtime.messages.instructions import advice_text
from agentltl_guard.runtime.messages.quoting import cut, shown, unquoted
from agentltl_guard.runtime.messages.wording import PlainWording
from agentltl_guard.runtime.verdict import Verdict, Violation

_MAX_RESULT = 1_000
_MAX_PROMPT_ARGUMENTS = 20
_MAX_PROMPT_LINE = 1_000
_STOPPED = "All calls are now refused until a person steps in. Stop and tell the user what happened."
_HOW_TO_OVERRIDE = {
    "ask": "A person must approve exactly this before it can go ahead.",
    "confirm": "Tell the user exactly what this would do, and ask for a yes. If they agree, repeat the same call.",
    "warn": "If you are sure, repeat exactly this in your next turn and it will go through.",
}


def message_for(verdict: Verdict) -> str:
    """For the model: that the call did not run, which rule, what was found, and what can be done."""
    if verdict.allowed and not verdict.violations:
        return ""
    wording = PlainWording(verdict, verdict.evidence)
    lines = [_sentences(MESSAGE_PREFIX, _headline(verdict), verdict.reason), *_rule_lines(verdict, wording)]
    if not verdict.allowed:
        lines += _what_to_do(verdict, wording)
    return "\n".join(lines)


def repeat_refused(verdict: Verdict, earlier_result: str, failed: bool) -> str:
    """For a call that is refused when it is tried again. The model must learn how the first attempt went."""
    outcome = "failed" if failed else "returned"
    headline = f"`{unquoted(verdict.tool)}` already ran, and {outcome}: {unquoted(earlier_result, _MAX_RESULT)}"
    lines = [f"{MESSAGE_PREFIX} {headline}", _sentences("It was not run again.", verdict.reason)]
    return "\n".join([*lines, *_rule_lines(verdict, PlainWording(verdict, verdict.evidence))])


def prompt_for(verdict: Verdict) -> str:
    """For a person: one line on what the agent wants to do, and one on why that needs a look."""
    wording = PlainWording(verdict, verdict.evidence)
    reasons = [f"{_account(each, verdict, wording)} (rule {each.rule!r})" for each in _refusing(verdict)]
    return f"The agent wants to {_wish(verdict)}.\n{_sentences(verdict.reason, *reasons)}".rstrip()


def finding_for(verdict: Verdict, violation: Violation) -> str:
    """Only what was found: the rule's own `message`, or the generated sentence."""
    return what_was_found(violation, verdict.evidence, PlainWording(verdict, verdict.evidence))


def _sentences(*texts: str) -> str:
    return " ".join(filter(None, (text.strip() for text in texts)))


def _headline(verdict: Verdict) -> str:
    if verdict.allowed:
        return "The run ended with rules unmet." if verdict.subject == "finish" else "Rules were broken."
    if verdict.subject in ("finish", "end_turn"):
        return "You cannot finish yet."
    name = unquoted(verdict.tool)
    return f"Refused: `{name}` did not run." if verdict.subject == "call" else f"Refused: the state `{name}`."


def _wish(verdict: Verdict) -> str:
    if verdict.subject in ("finish", "end_turn"):
        return "finish"
    evidence: Evidence | None = verdict.evidence
    line = verdict.arguments.get(evidence.policy.shell_tools.get(verdict.tool, "")) if evidence else None
    if isinstance(line, str):
        return f"run `{unquoted(line, _MAX_PROMPT_LINE)}`"
    given = islice(verdict.arguments.items(), _MAX_PROMPT_ARGUMENTS)
    arguments = [f"{unquoted(name)}={shown(value)}" for name, value in given]
    if len(verdict.arguments) > _MAX_PROMPT_ARGUMENTS:
        arguments.append("…")
    verb = "call" if verdict.subject == "call" else "report the state"
    return f"{verb} {unquoted(verdict.tool)}({', '.join(arguments)})"


def _refusing(verdict: Verdict) -> list[Violation]:
    """A rule that only logs, or that a person has waived, is no reason for a refusal."""
    if verdict.allowed and verdict.would is None:
        return list(verdict.violations)
    return [each for each in verdict.violations if each.mode != "log" and each.rule not in verdict.approved]


def _rule_lines(verdict: Verdict, wording: PlainWording) -> Iterator[str]:
    violations = _refusing(verdict)
    if any(violation.cause == "conflict" for violation in violations):
        yield "It would leave no way to satisfy these rules together:"
    # One record that is missing often holds up many rules, and is said only once. Their `why` can wait until the
    # record shows that they are broken.
    by_missing_record: dict[str, list[str]] = {}
    for violation in violations:
        if _only_lacks_records(violation, verdict):
            by_missing_record.setdefault(_found(violation, verdict, wording), []).append(violation.rule)
        else:
            yield f"- Rule {violation.rule!r}: {_account(violation, verdict, wording)}"
    for missing, (rule, *others) in by_missing_record.items():
        more = f" and {len(others)} more" if others else ""
        yield f"- Rule {rule!r}{more}: {missing}"


def _account(violation: Violation, verdict: Verdict, wording: PlainWording) -> str:
    """What was found, and why the rule is there."""
    return _sentences(_found(violation, verdict, wording), violation.definition.why)


def _found(violation: Violation, verdict: Verdict, wording: PlainWording) -> str:
    is_whole_line = any(value == violation.part for value in verdict.arguments.values() if isinstance(value, str))
    part = f"This is about {shown(violation.part)}." if violation.part and not is_whole_line else ""
    overdue = "The time for that has run out." if violation.cause == "overdue" else ""
    return _sentences(part, what_was_found(violation, verdict.evidence, wording), overdue)


def _evidence_on(violation: Violation, verdict: Verdict) -> RuleEvidence | None:
    evidence: Evidence | None = verdict.evidence
    return evidence.by_rule.get(violation.rule) if evidence else None


def _only_lacks_records(violation: Violation, verdict: Verdict) -> bool:
    own = _evidence_on(violation, verdict)
    return own is not None and own.only_lacks_records


def _what_to_do(verdict: Verdict, wording: PlainWording) -> Iterator[str]:
    is_finish = verdict.subject in ("finish", "end_turn")
    if verdict.action == "stop" and not is_finish:
        yield _STOPPED
        return
    if verdict.rewritten:
        yield f"A pipe hides an exit status here. Run this instead: {cut(repr(verdict.rewritten), 10 * _MAX_RESULT)}"
    if verdict.obstacle is None:
        yield from _fixes(verdict) or _advice(verdict, wording)
    if verdict.action in _HOW_TO_OVERRIDE:
        yield _HOW_TO_OVERRIDE[verdict.action]


def _fixes(verdict: Verdict) -> list[str]:
    """Generated steps are about all the rules at once, so one rule's `fix` replaces them all."""
    violations = _refusing(verdict)
    if not all(violation.definition.fix for violation in violations):
        # A rule that only waits for a record may not be broken at all, and another rule's advice will fetch it.
        violations = [violation for violation in violations if not _only_lacks_records(violation, verdict)]
    fixes = dict.fromkeys(violation.definition.fix.strip() for violation in violations)
    return [f"What to do: {' '.join(filter(None, fixes))}"] if any(fixes) else []


def _advice(verdict: Verdict, wording: PlainWording) -> list[str]:
    evidence: Evidence | None = verdict.evidence
    if evidence is None or verdict.rewritten:
        return []
    by_rule = [own for violation in _refusing(verdict) if (own := _evidence_on(violation, verdict))]
    if by_rule and all(any(cause.path for cause in own.unknown_arguments) for own in by_rule):
        return ["What to do: write the value out, in its plain form."]
    steps = evidence.steps()
    if steps:
        again = f"call `{unquoted(verdict.tool)}` again" if verdict.subject == "call" else "try again"
        return [advice_text(steps, again, wording)]
    if steps is not None or verdict.action in _HOW_TO_OVERRIDE:
        return []
    if by_rule and all(own.answers or own.only_lacks_records for own in by_rule):  # the facts may yet change
        return []
    if verdict.subject in ("finish", "end_turn"):
        return ["Nothing can meet this any more. Tell the user what could not be done."]
    findings = [finding for own in by_rule for finding in own.findings]
    sources = [operand.sources for finding in findings for operand in finding.operands]
    if {"args"} in sources:  # one side of a comparison is all the model's own
        return ["Fix it, or tell the user."]
    is_worded = findings or any(own.own_message for own in by_rule)
    return ["Tell the user." if is_worded else "Do without it, or tell the user."]
