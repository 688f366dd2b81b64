"""The machines of one policy, indexed by tool name, so that a call costs only the rules that can react to it."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

from agentltl_guard.automata.cells import EventFacts
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.plans import Plan
from agentltl_guard.automata.sensors import FAILURE, SUCCESS, PatternSensor
from agentltl_guard.logic.conditions import glob_matcher, is_glob
from agentltl_guard.logic.values import is_error_message, message_text
from agentltl_guard.tool_names import tool_name

_MAX_PLANS = 10_000  # a model can make up any number of tool names
_PLAIN_RESULTS = frozenset([type(None), dict, int, float, bool])


class _Plans(dict[str, Plan]):
    def __init__(
        self,
        sensors: Iterable[tuple[Machine, PatternSensor]],
        indirect: Callable[[str], bool] | None = None,
        spelled: Callable[[str], str] = str,
    ) -> None:
        self.indirect, self.spelled = indirect, spelled
        self.named: dict[str, list[tuple[Machine, PatternSensor]]] = {}
        self.globbed: list[tuple[Machine, PatternSensor]] = []
        for machine, sensor in sensors:
            if any(map(is_glob, sensor.names)):
                self.globbed.append((machine, sensor))
            else:
                for name in dict.fromkeys(map(spelled, sensor.names)):
                    self.named.setdefault(name, []).append((machine, sensor))

    def __missing__(self, name: str) -> Plan:
        if not isinstance(name, str):
            raise TypeError(f"Expected the name of a tool or state as text, got {name!r}.")
        if len(self) > _MAX_PLANS:
            self.clear()
        sensors = [*self.named.get(name, ()), *(pair for pair in self.globbed if self._concerns(pair[1], name))]
        plan = self[name] = Plan(name, sensors, not (self.indirect and self.indirect(name)))
        return plan

    def _concerns(self, sensor: PatternSensor, name: str) -> object:
        return sensor.concerns(name) or any(self.spelled(each) == name for each in sensor.names if not is_glob(each))


class Scoped:
    """The machines that share one monitor."""

    def __init__(self, machines: Iterable[Machine]) -> None:
        self.machines: Mapping[str, Machine] = {machine.name: machine for machine in machines}
        self.restless = frozenset(name for name, machine in self.machines.items() if machine.initial.restless)
        self.owing = [machine for machine in self.machines.values() if machine.may_owe]
        self.deadlines: EventFacts = {name: {} for name, machine in self.machines.items() if machine.has_deadlines}


class Program:
    def __init__(
        self,
        machines: Iterable[Machine],
        failed_when: tuple[str, ...] = (),
        indirect: Callable[[str], bool] | None = None,
    ) -> None:
        """The arguments of `indirect` tools are a shell line or paths, which the caller must prepare."""
        self.machines = {machine.name: machine for machine in machines}
        every = self.machines.values()
        self.calls = _Plans(((machine, sensor) for machine in every for sensor in machine.atoms.calls), indirect)
        # A shell line stands for its commands, so "*" means those and not the line as well.
        self.lines = _Plans(
            (m, s) for m in every for s in m.atoms.calls if "*" not in s.names or hasattr(s, "predicate")
        )
        self.states = _Plans((machine, sensor) for machine in every for sensor in machine.atoms.observers)
        self.session = Scoped(machine for machine in every if machine.name[0] == "s")
        self.project = Scoped(machine for machine in every if machine.name[0] == "p")
        self.stepwise = any(machine.stepwise for machine in every)
        self.timed = any(machine.timed for machine in every)
        self._failure_text = glob_matcher(*failed_when) if failed_when else None

    @cached_property
    def commands(self) -> _Plans:
        """For the commands of shell lines, where a rule's `apt-get` is the tool `apt_get`."""
        sensors = ((machine, sensor) for machine in self.machines.values() for sensor in machine.atoms.calls)
        return _Plans(sensors, spelled=tool_name)

    def outcome_of(self, result: Any) -> int:
        """Of a call that raised nothing."""
        if type(result) is not str:
            if type(result) in _PLAIN_RESULTS:
                return SUCCESS
            if is_error_message(result):
                return FAILURE
            result = self._failure_text and message_text(result)
        return FAILURE if self._failure_text and isinstance(result, str) and self._failure_text(result) else SUCCESS
