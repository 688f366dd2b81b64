"""The way out, in words. A model does what it is told, so only harmless steps are ordered."""

from collections.abc import Mapping, Sequence
from typing import Any

from agentltl_guard.automata.searches.instructions import Instruction
from agentltl_guard.runtime.messages.quoting import listed, unquoted
from agentltl_guard.runtime.messages.wording import NOT_GIVEN, PlainWording, tool_in_words
from agentltl_guard.values.patterns import is_glob


def advice_text(steps: Sequence[Instruction], again: str, wording: PlainWording) -> str:
    """`again` says how to repeat what was refused."""
    text = ", then ".join(_step_text(step, wording) for step in steps)
    # Where it depends on a result, the call may yet be refused. What the result must show is not said, since a model
    # would take it as something to bring about.
    text += " first" if any(step.result is not None or step.has_condition for step in steps) else f", then {again}"
    is_harmless = wording.catalogue.is_harmless
    if all(step.action != "call" or all(map(is_harmless, _tools_for(step, wording))) for step in steps):
        return f"What to do: {text}."
    return f"Only if the task itself calls for it: {text}. Otherwise tell the user."


def _tools_for(step: Instruction, wording: PlainWording) -> list[str]:
    """Of the tools that a glob stands for, the harmless ones if there are any."""
    tools = [tool for tool in wording.catalogue.matching(step.name) if tool != wording.name] or [step.name]
    return list(filter(wording.catalogue.is_harmless, tools)) or tools


def _step_text(step: Instruction, wording: PlainWording) -> str:
    if step.action == "wait":
        return f"wait until {unquoted(step.name)} has finished"
    if step.action == "state":
        if step.name == "user":
            return "ask the user and wait for a reply"
        return "wait for the application" if is_glob(step.name) else f"wait for the state `{unquoted(step.name)}`"
    calls = [_call_text(tool, step.arguments, wording) for tool in _tools_for(step, wording)]
    verb = "run" if wording.is_command(step.name) else "call"
    return f"{verb} {listed(calls, 'or')}{' and see it fail' if step.fails else ''}"


def _call_text(tool: str, arguments: Mapping[str, Any], wording: PlainWording) -> str:
    catalogue = wording.catalogue
    pairs = [
        wording.pair(path, wording.value(catalogue.typed(tool, path, value)))
        for path, value in arguments.items()
        if not catalogue.is_default(tool, path, value)
    ]
    given = {path.partition(".")[0] for path in arguments}
    pairs += [wording.pair(name, NOT_GIVEN) for name in catalogue.required_arguments(tool) if name not in given]
    if not is_glob(tool) and not wording.is_command(tool):
        return f"{unquoted(tool)}({', '.join(pairs)})"
    name = (
        "another tool" if tool == "*" else tool_in_words(tool.replace("_", " ") if wording.is_command(tool) else tool)
    )
    return f"{name} with {', '.join(pairs)}" if pairs else name
