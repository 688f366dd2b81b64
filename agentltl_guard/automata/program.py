"""The machines of one policy, indexed by tool name, so that a call costs only the rules that can react to it."""

from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from typing import Any

from agentltl_guard.automata.events import EventFacts
from agentltl_guard.automata.machine import Breach, Machine
from agentltl_guard.automata.outcomes import Outcomes
from agentltl_guard.automata.plans import Plan
from agentltl_guard.automata.scope import Scope
from agentltl_guard.automata.sensors import PatternSensor, PredicateSensor
from agentltl_guard.tool_names import tool_name
from agentltl_guard.values.patterns import is_glob

_MAX_PLANS = 10_000  # a model can make up any number of tool names


class Plans(dict[str, Plan]):
    """The plan for each name, made when the name first comes."""

    def __init__(
        self,
        sensors: Iterable[PatternSensor],
        outcomes: Outcomes,
        *,
        indirect: Callable[[str], bool] | None = None,
        spelled: Callable[[str], str] = str,
    ) -> None:
        """`spelled` turns a name in a rule into the name that events carry."""
        self._outcomes = outcomes
        self._indirect = indirect
        self._spelled = spelled
        self.named: dict[str, list[PatternSensor]] = {}  # the sensors that have no glob among their names
        self._globbed: list[PatternSensor] = []
        for sensor in sensors:
            if any(map(is_glob, sensor.names)):
                self._globbed.append(sensor)
            else:
                for name in dict.fromkeys(map(spelled, sensor.names)):
                    self.named.setdefault(name, []).append(sensor)

    def __missing__(self, name: str) -> Plan:
        if not isinstance(name, str):
            raise TypeError(f"Expected the name of a tool or state as text, got {name!r}.")
        if len(self) > _MAX_PLANS:
            self.clear()
        globbed = [sensor for sensor in self._globbed if self._concerns(sensor, name)]
        direct = not (self._indirect and self._indirect(name))
        plan = self[name] = Plan(name, [*self.named.get(name, ()), *globbed], direct, self._outcomes)
        return plan

    def _concerns(self, sensor: PatternSensor, name: str) -> object:
        return sensor.concerns(name) or any(self._spelled(each) == name for each in sensor.names if not is_glob(each))


class Program:
    def __init__(
        self,
        machines: Iterable[Machine],
        failed_when: tuple[str, ...] = (),
        indirect: Callable[[str], bool] | None = None,
        shell_tools: Collection[str] = (),
    ) -> None:
        """The arguments of `indirect` tools are a shell line or paths, which the caller must prepare."""
        self.machines = {machine.name: machine for machine in machines}
        every = list(self.machines.values())
        self.session = Scope("session", [machine for machine in every if machine.scope == "session"])
        self.project = Scope("project", [machine for machine in every if machine.scope == "project"])
        self.stepwise = any(machine.stepwise for machine in every)
        self.timed = self.session.timed or self.project.timed

        # An `only` that lists a shell tool judges the line as one call, since none of its commands is that tool.
        self._judging_whole_lines = {
            machine.name for machine in every if any(tool in shell_tools for tool in machine.formula.listed_tools)
        }
        self._outcomes = Outcomes(failed_when)
        all_atoms = [*self.session.atoms, *self.project.atoms]
        self._call_sensors = [sensor for atoms in all_atoms for sensor in atoms.calls]
        self.calls = Plans(self._call_sensors, self._outcomes, indirect=indirect)
        self.states = Plans((sensor for atoms in all_atoms for sensor in atoms.observers), self._outcomes)

    @cached_property
    def lines(self) -> Plans:
        """For a call that carries a shell line. It stands for its commands, so "*" means those and not it as well."""
        return Plans(filter(self._sees_lines, self._call_sensors), self._outcomes)

    def _sees_lines(self, sensor: PatternSensor) -> bool:
        is_for_any_call = "*" in sensor.names and not isinstance(sensor, PredicateSensor)
        return not is_for_any_call or sensor.owner in self._judging_whole_lines

    @cached_property
    def commands(self) -> Plans:
        """For the commands of shell lines, where a rule's `apt-get` is the tool `apt_get`."""
        sensors = (sensor for sensor in self._call_sensors if sensor.owner not in self._judging_whole_lines)
        return Plans(sensors, self._outcomes, spelled=tool_name)

    def outcome_of(self, result: Any) -> int:
        """Of a call that raised nothing."""
        return self._outcomes.of(result)

    def machines_naming_tool(self, name: str) -> list[Machine]:
        """Those that name it without a glob, or read something that is remembered of it."""
        return self._machines_behind(self.calls.named.get(name, []))

    def machines_naming_state(self, name: str) -> list[Machine]:
        return self._machines_behind(self.states.named.get(name, []))

    def _machines_behind(self, sensors: list[PatternSensor]) -> list[Machine]:
        owners = {sensor.owner for sensor in sensors}
        return [machine for machine in self.machines.values() if owners & machine.inputs] if owners else []

    def depends_on_time(self, facts: EventFacts) -> bool:
        """Whether it matters when an event with these facts comes: to its own verdict, or to when it expires."""
        return self._times_every_event or not self._timed_inputs.isdisjoint(facts)

    @cached_property
    def _timed_inputs(self) -> frozenset[str]:
        return frozenset(name for machine in self.machines.values() if machine.timed for name in machine.inputs)

    @cached_property
    def _times_every_event(self) -> bool:
        return any(machine.timed and machine.stepwise for machine in self.machines.values())

    def limits_counting(self, facts: EventFacts) -> list[Breach]:
        """The limits that a call with these facts could exceed, if it were repeated any number of times."""
        breaches = []
        tables = [*self.session.tables, *self.project.tables]
        totals = [table.name for table in tables if table.is_total and table.name in facts]
        for name in [name for name in facts if name in self.machines]:
            machine = self.machines[name]
            for register in machine.registers:
                if keys := register.limited_keys(facts[name]):
                    breaches.append(Breach(machine, [key[: len(machine.root)] for key in keys]))
            if not machine.inputs.isdisjoint(totals):  # no bound is known on what the total comes to
                breaches.append(Breach(machine, [machine.root]))
        return breaches
