"""The steps of a way out, as users get them in `Decision.way_out`."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from agentltl_guard.automata.events import FAILURE
from agentltl_guard.automata.searches.examples import OTHER
from agentltl_guard.automata.searches.scenarios import PlannedEvent
from agentltl_guard.automata.searches.situation import Situation
from agentltl_guard.logic.core import CALL, END
from agentltl_guard.unknown import Unknown


class Instruction(NamedTuple):
    """Make a `call`, `wait` for a running one, or have the application report a `state`. Keys are dotted paths."""

    action: Literal["call", "wait", "state"]
    name: str
    arguments: dict[str, Any]
    result: dict[str, Any] | None = None  # what the call must return; the empty path is the whole result
    fails: bool = False
    has_condition: bool = False  # a `that` decides whether it helps, which only making the call can show


def instructions_for(
    events: list[PlannedEvent], start: Situation, look_ups: Sequence[PlannedEvent]
) -> list[Instruction]:
    """One for each state, each call with its ending, and each ending of a call that is already running."""
    instructions: list[Instruction] = []
    position_of_call: dict[int, int] = {}
    tools_running = {call: begun.name for call, begun in start.running.items()}
    for event in events:
        data = {path: _as_given(value) for path, value in event.data.items()}
        if event.kind != END:
            position_of_call[event.call] = len(instructions)
            action: Literal["call", "state"] = "call" if event.kind == CALL else "state"
            is_look_up = any((each.name, each.data) == (event.name, event.data) for each in look_ups)
            name = "*" if event.name == OTHER else event.name
            instructions.append(Instruction(action, name, data, has_condition=is_look_up or _relies_on_a_check(event)))
            continue
        if event.call and event.call not in position_of_call:
            position_of_call[event.call] = len(instructions)
            instructions.append(Instruction("wait", tools_running.get(event.call, "*"), {}))
        if event.call:
            position = position_of_call.pop(event.call)
            begun = instructions[position]
            instructions[position] = begun._replace(
                result=data or None,
                fails=event.outcome == FAILURE,
                has_condition=begun.has_condition or _relies_on_a_check(event),
            )
    return _without_repeated_look_ups(instructions)


def _relies_on_a_check(event: PlannedEvent) -> bool:
    sensors = ((sensor, mask) for each, mask in event.searched.items() for sensor in each.machine.sensors)
    return any(sensor.opaque and sensor.helps and mask & sensor.bit for sensor, mask in sensors)


def _without_repeated_look_ups(instructions: list[Instruction]) -> list[Instruction]:
    """A look-up for a condition may also be one whose result a prerequisite tests."""
    kept: list[Instruction] = []
    for each in instructions:
        look_ups = [(other.name, other.arguments) for other in kept if other.has_condition]
        if each.result is None or (each.name, each.arguments) not in look_ups:
            kept.append(each)
    return kept


def _as_given(value: Any) -> Any:
    """An example value as a model would write it."""
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else float(value)
    return Unknown("any other value") if isinstance(value, str) and value.startswith("\0") else value
