"""Linear rules: a breadth-first search of the product of the workflow and the monitor that a live run uses."""

from collections.abc import Hashable
from typing import Any

from agentltl_guard.automata.cells import SWEEP_AT, Key
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.monitor import Monitor
from agentltl_guard.automata.program import Program
from agentltl_guard.automata.sensors import SUCCESS
from agentltl_guard.automata.totals import Counter, Ledger
from agentltl_guard.errors import LimitError
from agentltl_guard.logic.core import CALL, END, STATE
from agentltl_guard.workflows.findings import Finding
from agentltl_guard.workflows.places import BEGINS, ENDS, Explorer, Move, Place

PAIRS_PER_MOVE = 4  # the product may be this many times the bound on the workflow's moves
_BROKEN = -1
Pair = tuple[Place, int]


class _Monitors:
    """The states of one rule's monitor, numbered. A broken rule has one state, since nothing can mend it."""

    def __init__(self, machine: Machine) -> None:
        self.machine, self.program = machine, Program([machine])
        self._cells: list[dict[Key, Any]] = [{}]
        self._numbers: dict[Hashable, int] = {frozenset(): 0}
        self._after: dict[Hashable, int] = {}
        self._calls: dict[tuple[int, ...], int] = {}

    def matters(self, name: str) -> bool:
        return self.machine.stepwise or bool(self.program.calls[name].fixed)

    def after(self, state: int, move: Move) -> int:
        events, step, lane, _ = move
        if state == _BROKEN or not self.matters(step.name):
            return state
        key = (state, events, step.name, lane)
        if key not in self._after:
            plan, call = self.program.calls[step.name], self._calls.setdefault(lane, len(self._calls) + 1)
            assert plan.fixed_endings is not None
            monitor = Monitor(self.program.session, self._cells[state].copy())
            broken = events & BEGINS and monitor.apply((CALL, call, 0, plan.fixed))
            broken = broken or (events & ENDS and monitor.apply((END, call, 0, plan.fixed_endings[SUCCESS])))
            self._after[key] = _BROKEN if broken else self._number(monitor.data)
        return self._after[key]

    def owes(self, state: int) -> bool:
        monitor = Monitor(self.program.session, self._cells[state].copy())
        return bool(monitor.apply((STATE, 1, 0, {})) or monitor.debts())

    def _number(self, cells: dict[Key, Any]) -> int:
        cells.pop(SWEEP_AT, None)
        for register in self.machine.registers:
            if isinstance(register, Counter):
                _saturate(register, cells)
        running = self.machine.atoms.in_flight.key
        calls = ((call, *facts.items()) for call, facts in cells.get(running, ()))
        frozen = frozenset([*(cell for cell in cells.items() if cell[0] != running), *calls])
        number = self._numbers.setdefault(frozen, len(self._cells))
        if number == len(self._cells):
            self._cells.append(cells)
        return number


def _saturate(counter: Counter, cells: dict[Key, Any]) -> None:
    """Totals past the limit are all alike. So are a ledger's serial numbers, and refunds, as no step fails."""
    account, most = (counter.table, *counter.anyone[1:]), counter.limit + 1
    if isinstance(counter, Ledger):
        serials, entry = cells.get((counter.table + "#",)), cells.get(account)
        for key in [key for key in cells if key[0] in (counter.table, counter.table + "#", counter.table + "r")]:
            del cells[key]
        if serials and entry and entry[0] >= serials[0]:
            cells[counter.table + "#",], cells[account] = (0, 1), (0, min(entry[1], most), 0, 0)
    elif account in cells:
        cells[account] = min(cells[account], most)


def check_linear(rule: str, machine: Machine, start: Place, bound: int) -> Finding:
    monitors = _Monitors(machine)
    explorer = Explorer(bound, False, monitors.matters)
    found = _search(explorer, monitors, start)
    # A rule that sees only beginnings cannot tell overlapping steps from the same steps in a row.
    if found is None and explorer.forked and (machine.atoms.endings or machine.atoms.in_flight.tracked):
        found = _search(Explorer(bound, True, monitors.matters), monitors, start)
    if found is None:
        return Finding(rule, "holds", "sound")
    moves, whole = found
    steps = [step for events, step, _, _ in moves if events & BEGINS]
    reason = _account(monitors, moves) + ("" if whole else " No end of this run was found.")
    return Finding(rule, "violated", "sound", [step.name for step in steps], reason, [step.node for step in steps])


def _search(explorer: Explorer, monitors: _Monitors, start: Place) -> tuple[list[Move], bool] | None:
    """A shortest whole run that breaks the rule; failing that, one that breaks it and has not ended."""
    queue: list[Pair] = [(start, 0)]
    sources: dict[Pair, tuple[Pair, Move] | None] = {queue[0]: None}
    first_broken, most = None, PAIRS_PER_MOVE * explorer.bound

    def run_to(pair: Pair) -> list[Move]:
        moves = []
        while source := sources[pair]:
            pair = source[0]
            moves.append(source[1])
        return moves[::-1]

    try:
        for pair in queue:
            moves, ends = explorer.moves(pair[0])
            if ends and (pair[1] == _BROKEN or monitors.owes(pair[1])):
                return run_to(pair), True
            for move in moves:
                after = (move[3], monitors.after(pair[1], move))
                if after not in sources:
                    sources[after] = (pair, move)
                    queue.append(after)
                    first_broken = first_broken or (after if after[1] == _BROKEN else None)
            if len(queue) > most:
                raise LimitError(f"the workflow and the rule have more than {most:,} states together")
    except LimitError:
        if first_broken is None:
            raise
    return first_broken and (run_to(first_broken), False)


def _account(monitors: _Monitors, moves: list[Move]) -> str:
    """Where the run breaks the rule, and which steps overlapped up to there."""
    state, begun = 0, 0
    running: dict[tuple[int, ...], tuple[int, str]] = {}
    overlaps: dict[str, None] = {}
    place = "The run ends with the rule unmet."
    for move in moves:
        events, step, lane, _ = move
        if events & BEGINS:
            begun += 1
            if others := [name for _, name in running.values() if monitors.matters(name)] * monitors.matters(step.name):
                overlaps[f"{step.name} begins while {', '.join(others)} is still running."] = None
            running[lane] = (begun, step.name)
        number, name = running.pop(lane) if events & ENDS else running[lane]
        state = monitors.after(state, move)
        if state == _BROKEN:
            place = f"Step {number:,}, {name}, breaks the rule."
            break
    return " ".join([place, *overlaps])
