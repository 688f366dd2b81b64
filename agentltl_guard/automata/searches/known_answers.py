"""Look-ups that have been made, and did not return what a rule needs. To make one again would only loop."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.keys import Key, covers
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.searches.rule_slices import RuleSlice
from agentltl_guard.automata.sensors import EndingSensor
from agentltl_guard.expressions import Environment
from agentltl_guard.logic.conditions import Condition
from agentltl_guard.logic.core import Op
from agentltl_guard.values import canonical


class KnownAnswer(NamedTuple):
    sensor: EndingSensor  # that waits for a better one
    values: dict[str, tuple[Any, ...]]  # the first few at each path that the rule tests


def unhelpful_answers(rule_slice: RuleSlice, cells: Cells) -> Iterator[KnownAnswer]:
    """For a slice that is not satisfied. An answer that was good, and has only gone stale, is worth asking for."""
    machine, key = rule_slice
    if not machine.reads_results:
        return
    sensors = {sensor.bit: sensor for sensor in machine.atoms.endings}
    for bit, call_key, values in machine.answers(cells):
        if bit in sensors and covers(call_key, key):
            answer = KnownAnswer(sensors[bit], dict(values))
            if not _can_go_stale(machine) or _falls_short(answer, key):
                yield answer


def _can_go_stale(machine: Machine) -> bool:
    """Whether time, or a later event, can undo what a look-up has permitted."""
    # "At some time" is "since" with nothing that must have held in between: a conjunction of no parts.
    held_since = (node.children[0] for node in machine.temporal_nodes if node.op in (Op.SINCE, Op.EARLIER))
    return machine.timed or machine.stepwise or any(node.op is not Op.AND or node.children for node in held_since)


def _falls_short(answer: KnownAnswer, key: Key) -> bool:
    sensor = answer.sensor

    def meets(value: Any, condition: Condition) -> bool:
        slots = (sensor.slots[name] for name in condition.variables)
        # A nested variable has no place in the key, and any value may do for it.
        is_the_slices_value = all(canonical(value) == key[slot] for slot in slots if slot < len(key))
        return is_the_slices_value and condition.verdict(value, sensor.definitions.paths) is True

    if sensor.check is not None and sensor.check.holds(Environment("", {}, lambda: _result_of(answer))) is False:
        return True
    return not all(any(meets(value, each) for value in answer.values.get(each.path, ())) for each in sensor.conditions)


def _result_of(answer: KnownAnswer) -> dict[str, Any]:
    """As much of the result as is known for certain: the fields that had one value, outside any list."""
    result: dict[str, Any] = {}
    for path, values in answer.values.items():
        if len(values) == 1 and "*" not in path:
            *parents, name = path.split(".")
            holder = result
            for parent in parents:
                holder = holder.setdefault(parent, {}) if isinstance(holder.get(parent, {}), dict) else {}
            holder[name] = values[0]
    return result
