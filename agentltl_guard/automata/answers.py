"""What the latest look-ups returned, so that a refusal can state an answer in place of asking for it again."""

from collections.abc import Callable
from typing import Any, NamedTuple

from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.events import Event, EventFacts, Facts
from agentltl_guard.automata.keys import Key
from agentltl_guard.automata.sensors import EndingSensor
from agentltl_guard.errors import LimitError
from agentltl_guard.values import canonical, number, values_at

_MAX_ANSWERS = 16
_MAX_VALUES = 4
_MAX_CHARACTERS = 80


class Answer(NamedTuple):
    bit: int  # of the ending's sensor
    key: Key  # of the call's beginning
    values: tuple[tuple[str, tuple[Any, ...]], ...]  # each path that the rule tests, with the first values there


_QUESTION = slice(2)  # of an answer, which may be a plain tuple: its bit and its key


class Answers:
    """Those of one machine. They come as the keys of facts, so that they are undone and replayed like all else."""

    def __init__(self, machine: str) -> None:
        self.name = _table_of(machine)
        self.key = (self.name,)

    def step(self, cells: Cells, event: Event, facts: Facts) -> None:
        renewed = {answer[_QUESTION] for answer in facts}
        others = [answer for answer in cells.data.get(self.key, ()) if answer[_QUESTION] not in renewed]
        cells.put(self.key, (*others, *facts)[-_MAX_ANSWERS:])

    def known(self, cells: Cells) -> tuple[Answer, ...]:
        return tuple(map(Answer._make, cells.data.get(self.key, ())))


def add_answers(facts: EventFacts, sensor: EndingSensor, begun: Facts, result: Callable[[], Any]) -> None:
    """To the facts of a successful ending."""
    keys = [key for key, mask in begun.items() if mask & sensor.call.bit]
    if not keys:
        return
    try:
        values = tuple((path, _first_values(result(), path)) for path in sensor.tested_paths)
    except LimitError:
        return
    own = facts.setdefault(_table_of(sensor.owner), {})
    for key in keys[-_MAX_ANSWERS:]:
        own[Answer(sensor.bit, key, values)] = 0


def _first_values(result: Any, path: str) -> tuple[Any, ...]:
    return tuple(map(_short, values_at(result, path)[:_MAX_VALUES]))


def _short(value: Any) -> Any:
    if isinstance(value, bool):
        return value
    if not isinstance(value, str) and (exact := number(value)) is not None:
        return exact
    return "…" if isinstance(value, dict) else (canonical(value) or "")[:_MAX_CHARACTERS]


def _table_of(machine: str) -> str:
    return f"{machine}/answers"
