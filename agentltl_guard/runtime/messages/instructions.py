"""The way out, in words. A model does what it is told, so only harmless steps are ordered."""

from collections.abc import Sequence

from agentltl_guard.automata.searches.advice import Instruction
from agentltl_guard.runtime.messages.quoting import unquoted
from agentltl_guard.runtime.messages.wording import NOT_GIVEN, PlainWording, tool_in_words
from agentltl_guard.values.patterns import is_glob


def advice_text(steps: Sequence[Instruction], again: str, wording: PlainWording) -> str:
    """`again` says how to repeat what was refused."""
    steps = [_with_real_tool(step, wording) for step in steps]
    text = ", then ".join([*(_step_text(step, wording) for step in steps), again])
    # What a result must show is not said: a model would take it as something to bring about.
    if any(step.result is not None for step in steps):
        text += " if the result allows it"
    if all(step.action != "call" or wording.is_harmless(step.name) for step in steps):
        return f"What to do: {text}."
    return f"Only if the task itself calls for it: {text}. Otherwise tell the user."


def _with_real_tool(step: Instruction, wording: PlainWording) -> Instruction:
    if step.action != "call":
        return step
    tools = [tool for tool in wording.tools_matching(step.name) if tool != wording.name] or [step.name]
    return step._replace(name=next(filter(wording.is_harmless, tools), tools[0]))


def _step_text(step: Instruction, wording: PlainWording) -> str:
    if step.action == "wait":
        return f"wait until {unquoted(step.name)} has finished"
    if step.action == "state":
        if step.name == "user":
            return "ask the user and wait for a reply"
        return "wait for the application" if is_glob(step.name) else f"wait for the state `{unquoted(step.name)}`"
    arguments = _arguments_text(step, wording)
    if not is_glob(step.name):
        text = f"call {unquoted(step.name)}({arguments})"
    else:
        tool = "another tool" if step.name == "*" else tool_in_words(step.name)
        text = f"call {tool} with {arguments}" if arguments else f"call {tool}"
    return f"{text} and see it fail" if step.fails else text


def _arguments_text(step: Instruction, wording: PlainWording) -> str:
    pairs = [
        wording.pair(path, wording.value(value))
        for path, value in step.arguments.items()
        if not wording.is_default(step.name, path, value)
    ]
    given = {path.partition(".")[0] for path in step.arguments}
    pairs += [wording.pair(name, NOT_GIVEN) for name in wording.required_arguments(step.name) if name not in given]
    return ", ".join(pairs)
