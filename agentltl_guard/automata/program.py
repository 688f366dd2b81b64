"""The machines of one policy, indexed by tool name, so that a call costs only the rules that can react to it."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from agentltl_guard.automata.events import FAILURE, SUCCESS, EventFacts
from agentltl_guard.automata.machine import Breach, Machine
from agentltl_guard.automata.monitor import Scope
from agentltl_guard.automata.plans import Listener, Plan
from agentltl_guard.automata.sensors import PatternSensor, PredicateSensor
from agentltl_guard.logic.conditions import glob_matcher, is_glob
from agentltl_guard.logic.values import is_error_message, message_text
from agentltl_guard.tool_names import tool_name

_MAX_PLANS = 10_000  # a model can make up any number of tool names
_PLAIN_RESULTS = frozenset([type(None), dict, int, float, bool])


class Plans(dict[str, Plan]):
    """The plan for each name, made when the name first comes."""

    def __init__(
        self,
        listeners: Iterable[Listener],
        outcome_of: Callable[[Any], int],
        *,
        indirect: Callable[[str], bool] | None = None,
        spelled: Callable[[str], str] = str,
    ) -> None:
        """`spelled` turns a name in a rule into the name that events carry."""
        self._outcome_of = outcome_of
        self._indirect = indirect
        self._spelled = spelled
        self.named: dict[str, list[Listener]] = {}
        self._globbed: list[Listener] = []
        for listener in listeners:
            if any(map(is_glob, listener.sensor.names)):
                self._globbed.append(listener)
            else:
                for name in dict.fromkeys(map(spelled, listener.sensor.names)):
                    self.named.setdefault(name, []).append(listener)

    def __missing__(self, name: str) -> Plan:
        if not isinstance(name, str):
            raise TypeError(f"Expected the name of a tool or state as text, got {name!r}.")
        if len(self) > _MAX_PLANS:
            self.clear()
        globbed = [listener for listener in self._globbed if self._concerns(listener.sensor, name)]
        direct = not (self._indirect and self._indirect(name))
        plan = self[name] = Plan(name, [*self.named.get(name, ()), *globbed], direct, self._outcome_of)
        return plan

    def _concerns(self, sensor: PatternSensor, name: str) -> object:
        return sensor.concerns(name) or any(self._spelled(each) == name for each in sensor.names if not is_glob(each))


class Program:
    def __init__(
        self,
        machines: Iterable[Machine],
        failed_when: tuple[str, ...] = (),
        indirect: Callable[[str], bool] | None = None,
    ) -> None:
        """The arguments of `indirect` tools are a shell line or paths, which the caller must prepare."""
        self.machines = {machine.name: machine for machine in machines}
        every = list(self.machines.values())
        self.session = Scope([machine for machine in every if machine.scope == "session"])
        self.project = Scope([machine for machine in every if machine.scope == "project"])
        self.stepwise = any(machine.stepwise for machine in every)
        self.timed = any(machine.timed for machine in every)
        self._failure_text = glob_matcher(*failed_when) if failed_when else None

        self._call_listeners = [Listener(machine, sensor) for machine in every for sensor in machine.atoms.calls]
        observers = [Listener(machine, sensor) for machine in every for sensor in machine.atoms.observers]
        self.calls = Plans(self._call_listeners, self.outcome_of, indirect=indirect)
        self.states = Plans(observers, self.outcome_of)

    @cached_property
    def lines(self) -> Plans:
        """For a call that carries a shell line. It stands for its commands, so "*" means those and not it as well."""
        listeners = (
            listener
            for listener in self._call_listeners
            if "*" not in listener.sensor.names or isinstance(listener.sensor, PredicateSensor)
        )
        return Plans(listeners, self.outcome_of)

    @cached_property
    def commands(self) -> Plans:
        """For the commands of shell lines, where a rule's `apt-get` is the tool `apt_get`."""
        return Plans(self._call_listeners, self.outcome_of, spelled=tool_name)

    def outcome_of(self, result: Any) -> int:
        """Of a call that raised nothing."""
        if type(result) is not str:
            if type(result) in _PLAIN_RESULTS:
                return SUCCESS
            if is_error_message(result):
                return FAILURE
            result = self._failure_text and message_text(result)
        return FAILURE if self._failure_text and isinstance(result, str) and self._failure_text(result) else SUCCESS

    def machines_naming_tool(self, name: str) -> list[Machine]:
        """Those that name it without a glob."""
        return [listener.machine for listener in self.calls.named.get(name, ())]

    def machines_naming_state(self, name: str) -> list[Machine]:
        return [listener.machine for listener in self.states.named.get(name, ())]

    def depends_on_time(self, facts: EventFacts) -> bool:
        """Whether the verdict on an event with these facts can change while nothing happens."""
        if not self.timed:
            return False
        concerned = (self.machines[name] for name in facts if name in self.machines)
        return self._times_every_event or any(machine.timed for machine in concerned)

    @cached_property
    def _times_every_event(self) -> bool:
        return any(machine.timed and machine.stepwise for machine in self.machines.values())

    def limits_counting(self, facts: EventFacts) -> list[Breach]:
        """The limits that a call with these facts could exceed, if it were repeated any number of times."""
        breaches = []
        for name in [name for name in facts if name in self.machines]:
            machine = self.machines[name]
            for register in machine.registers:
                if keys := register.limited_keys(facts[name]):
                    breaches.append(Breach(machine, [key[: len(machine.root)] for key in keys]))
        return breaches
