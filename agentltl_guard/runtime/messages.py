"""What the model is told."""

from collections.abc import Mapping
from typing import Any

from agentltl_guard.automata.searches.advice import Step
from agentltl_guard.logic.shorthands import AtMost, Never, Require
from agentltl_guard.message_prefix import MESSAGE_PREFIX
from agentltl_guard.runtime.decision import Decision, Violation
from agentltl_guard.unknown import Unknown

_MAX_SHOWN = 200
_BY_ACTION = {
    "stop": "All calls are now refused until the user replies. Stop and tell the user what happened.",
    "ask": "A person must approve exactly this before it can go ahead.",
    "warn": "If you are sure, repeat exactly this in your next turn and it will go through.",
}


def message_for(decision: Decision) -> str:
    if decision.allowed and not decision.violations:
        return ""
    lines = [f"{MESSAGE_PREFIX} {_headline(decision)} {decision.reason}".rstrip()]
    if any(violation.cause == "conflict" for violation in decision.violations):
        lines.append("It would leave no way to satisfy these rules together:")
    lines += map(_about, decision.violations)
    if not decision.allowed:
        stopped = decision.action == "stop" and decision.subject in ("call", "state")
        lines += [] if stopped else _what_to_do(decision)
        lines += (
            [_BY_ACTION[decision.action]]
            if decision.action in _BY_ACTION and (stopped or decision.action != "stop")
            else []
        )
    return "\n".join(lines)


def shown(value: Any) -> str:
    """A value from the model or a tool: quoted, on one line, and not too long."""
    if isinstance(value, Unknown):
        return f"<{value.text[:_MAX_SHOWN]!r}>".replace("<'", "<").replace("'>", ">")
    text = repr(value[: _MAX_SHOWN + 1] if isinstance(value, str) else value)
    return text if len(text) <= _MAX_SHOWN else f"{text[:_MAX_SHOWN]}…"


def _name(name: str) -> str:
    return shown(name)[1:].removesuffix("'")


def _headline(decision: Decision) -> str:
    name = _name(decision.tool)
    if decision.allowed:
        return "The run ended with rules unmet." if decision.subject == "finish" else "Rules were broken."
    if decision.subject in ("finish", "end_turn"):
        return "You cannot finish yet."
    return f"Refused: `{name}` did not run." if decision.subject == "call" else f"Refused: the state `{name}`."


def _about(violation: Violation) -> str:
    rule = violation.definition
    parts = [f"- Rule {rule.id!r}: {rule.describe()}"]
    if violation.cause == "overdue":
        parts.append("The time for that has run out.")
    if violation.part:
        parts.append(f"The part of the line that breaks it: {shown(violation.part)}.")
    if values := "; ".join(", ".join(f"${name} = {shown(v)}" for name, v in each.items()) for each in violation.values):
        parts.append(f"Here {values}.")
    if rule.fix:
        parts.append(f"Fix: {rule.fix.strip()}")
    return " ".join(filter(None, parts))


def _what_to_do(decision: Decision) -> list[str]:
    again = f"call `{_name(decision.tool)}` again" if decision.subject == "call" else "try again"
    lines = (
        [f"A pipe hides an exit status here. Run this instead: {decision.rewritten!r}"] if decision.rewritten else []
    )
    if decision.way_out:
        return [*lines, f"What to do: {', then '.join(map(step_text, decision.way_out))}, then {again}."]
    if decision.action in ("ask", "warn"):
        return lines
    hints = [hint for violation in decision.violations if (hint := _hint(violation.definition.formula))]
    if decision.way_out is None:
        if decision.subject in ("finish", "end_turn"):
            return [*lines, "No sequence of calls can meet this any more. Tell the user what could not be done."]
        lines.append("No sequence of calls makes this one legal.")
        hints = hints or ["Take another approach, or tell the user."]
    return [*lines, *dict.fromkeys(hints)]


def _hint(formula: object) -> str:
    if isinstance(formula, Require):
        return "Change the arguments to fit the rule."
    if isinstance(formula, AtMost) and (formula.sum or formula.distinct or formula.within):
        choices = [f"give a valid, smaller `{formula.sum}`" if formula.sum else ""]
        choices += [f"keep to a `{formula.distinct}` already used" if formula.distinct else ""]
        return f"You may {', or '.join(filter(None, [*choices, 'try later' if formula.within else '']))}."
    return "Do without it, or tell the user." if isinstance(formula, Never) else ""


def step_text(step: Step) -> str:
    name = "any other tool" if step.name == "*" else _name(step.name)
    if step.action == "state" and step.name == "user":
        return f"ask the user and wait for a reply{f' ({_pairs(step.arguments)})' if step.arguments else ''}"
    if step.action == "state":
        return f"wait for the state {name}({_pairs(step.arguments)})"
    text = f"wait until {name} has finished" if step.action == "wait" else f"call {name}({_pairs(step.arguments)})"
    text += " (it must fail)" if step.fails else ""
    return text + (f" (its result must show {_pairs(step.result)})" if step.result else "")


def _pairs(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{path}={shown(value)}" if path else shown(value) for path, value in values.items())
