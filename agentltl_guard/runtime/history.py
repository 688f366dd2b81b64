"""The events of one session, in its own monitor and in its project's. Writes stand once `keep` is called."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from agentltl_guard.automata.cells import Event, EventFacts, Key
from agentltl_guard.automata.monitor import Breach, Monitor
from agentltl_guard.automata.sensors import SUCCESS, UNKNOWN_OUTCOME
from agentltl_guard.logic.core import CALL, END
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime import lines
from agentltl_guard.runtime.lines import Inner, Line

# Tool, facts, turn, time, the commands of a shell line, and the (argument prints, rules) of an override.
Running = tuple[str, EventFacts, int, float, tuple[Inner, ...] | None, tuple[tuple[str, ...], tuple[str, ...]] | None]
Later = list[list[tuple[Event, int | None]]]  # for each monitor, the events after a call that is being rewritten

PROJECT_CALLS: Key = ("calls",)  # so that any session can settle a call whose own session is gone


class Attempt(NamedTuple):
    tool: str
    arguments: Any
    seen: EventFacts
    line: Line | None


class History:
    __slots__ = ("calls", "cwd", "monitor", "monitors", "policy", "program", "project")

    def __init__(self, policy: Policy, cells: dict[Key, Any], project_cells: dict[Key, Any] | None) -> None:
        self.policy, self.program = policy, policy.program
        self.monitor = Monitor(self.program.session, cells)
        self.project = None if project_cells is None else Monitor(self.program.project, project_cells)
        self.monitors = tuple(filter(None, [self.monitor, self.project]))
        self.calls: dict[int, Running] = {}
        self.cwd: str | None = None

    def apply(self, event: Event, holder: int | None = None) -> list[Breach]:
        return [breach for monitor in self.monitors for breach in monitor.apply(event, holder)]

    def keep(self) -> None:
        for monitor in self.monitors:
            monitor.undo.clear()

    def mark(self) -> list[int]:
        return [len(monitor.undo) for monitor in self.monitors]

    def revert(self, marks: Iterable[int] = (0, 0)) -> None:
        for monitor, mark in zip(self.monitors, marks, strict=False):
            monitor.revert(mark)

    def read(self, tool: str, arguments: Any) -> Attempt:
        plan = self.program.calls[tool]
        if plan.direct:
            return Attempt(tool, arguments, plan.read(arguments), None)
        if tool not in self.policy.shell_tools:
            return Attempt(tool, arguments, plan.read(lines.with_paths(self.policy, tool, arguments, self.cwd)), None)
        line = lines.read_line(self.policy, tool, arguments, self.cwd)
        plan = self.program.lines[tool] if line and line.splits else plan
        return Attempt(tool, arguments, plan.read(arguments), line)

    def try_line(self, line: Line, call: int, now: float) -> list[tuple[int, Breach]]:
        """What each command would break, if it came to run."""
        found = list(line.unbounded)
        marks = self.mark()
        for index, rivals in enumerate(line.rivals):
            outcomes = lines.assumed_outcomes(line.commands, index)
            events = lines.history(self.program, line.commands, call, now, outcomes, None, last=index, without=rivals)
            for event in events:
                breaches = self.apply(event)
            found += [(index, breach) for breach in breaches]
            self.revert(marks)
        return found

    def try_success(self, line: Line, call: int, now: float) -> None:
        for event in lines.history(self.program, line.commands, call, now, [SUCCESS] * len(line.commands), None):
            self.apply(event)

    def record_call(self, call: int, running: Running, hold: bool) -> list[Breach]:
        """Of a line, only the breaches of the outer call: `try_line` has judged its commands."""
        _, seen, _, now, commands, _ = running
        breaches = self.apply((CALL, _number(call, commands), now, seen), call if hold or commands else None)
        for event in lines.beginnings(commands or (), call, now):
            self.apply(event, call)
        if self.project is not None:
            self.project.put(PROJECT_CALLS, {**(self.project.data.get(PROJECT_CALLS) or {}), call: running})
        return breaches

    def record_ending(
        self, monitor: Monitor, call: int, running: Running, now: float, outcome: int, result: Any
    ) -> list[Breach]:
        tool, seen, _, began, commands, _ = running
        if monitor is self.project and not self._unlist(call):
            return []
        if commands is None:
            plan = self.program.calls[tool]
            facts = plan.fixed_endings[outcome] if plan.fixed_endings else plan.read_ending(seen, outcome, result)
            monitor.confirm(call)
            return monitor.apply((END, call, now, facts))
        commands = tuple(Inner(*each) for each in commands)
        events = list(
            lines.history(self.program, commands, call, now, lines.proved_outcomes(commands, outcome), result)
        )
        if monitor.holds(call) and monitor.is_latest(call):
            monitor.rewind(call)
            events.insert(0, (CALL, -call, began, seen))
        else:  # something else happened meanwhile, and it is not known between which commands
            monitor.confirm(call)
            events = [event for event in events if event[0] == END]
        events.append((END, -call, now, self.program.lines[tool].read_ending(seen, outcome, result)))
        return [breach for event in events for breach in monitor.apply(event) if event[0] == END]

    def _unlist(self, call: int) -> bool:
        assert self.project is not None
        listed = dict(self.project.data.get(PROJECT_CALLS) or {})
        known = listed.pop(call, None) is not None
        self.project.put(PROJECT_CALLS, listed or None)
        return known

    def settle_project(self, before: float, now: float) -> None:
        if self.project is not None:
            for call, running in (self.project.data.get(PROJECT_CALLS) or {}).items():
                if running[3] < before:
                    self.record_ending(self.project, call, running, now, UNKNOWN_OUTCOME, None)

    def rewind(self, call: int) -> Later | None:
        """Take a call out of history. None if it is not held, and so stays."""
        if not all(monitor.holds(call) for monitor in self.monitors):
            return None
        if self.project is not None:
            self._unlist(call)
        return [monitor.rewind(call) for monitor in self.monitors]

    def replay(self, later: Later) -> list[Breach]:
        """Returns what the later calls break now."""
        pairs = ((monitor, *entry) for monitor, entries in zip(self.monitors, later, strict=False) for entry in entries)
        return [
            breach for monitor, event, holder in pairs for breach in monitor.apply(event, holder) if event[0] == CALL
        ]

    def running_facts(self) -> list[tuple[int, str, EventFacts]]:
        found = []
        for call, (tool, seen, _, _, commands, _) in self.calls.items():
            found.append((_number(call, commands), tool, seen))
            found += [(call + 1 + index, inner[0], inner[1]) for index, inner in enumerate(commands or ())]
        return found


def _number(call: int, commands: tuple[Inner, ...] | None) -> int:
    """The call that carries a line is no step of its own: its commands are."""
    return call if commands is None else -call
