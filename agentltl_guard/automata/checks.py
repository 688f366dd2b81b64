"""The `that` and `unless` of atoms. They may read what is remembered, so they are judged when an event is applied.

A sensor reports an atom as if its check held. The atom is then taken out of the facts, or made uncertain.
"""

from agentltl_guard.automata.atoms import Atoms
from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.events import Event, Facts
from agentltl_guard.automata.sensors import bits_of
from agentltl_guard.expressions import Environment
from agentltl_guard.logic.core import CALL, END, certainly, possibly


class Checks:
    """Those of one machine or recorder."""

    def __init__(self, atoms: Atoms) -> None:
        self._table = f"{atoms.name}/checked"  # by running call: the bits that the checks of its beginning ruled out
        self._checks = []
        self._noted_bits = 0  # those of calls whose endings matter, and of those endings
        for sensor in atoms.sensors:
            if sensor.check is None:
                continue
            affected = sensor.bit | bits_of(sensor.endings)
            self._checks.append((possibly(sensor.bit), sensor.check.holds, affected))
            if sensor is sensor.call:
                sensor.call.minds_beginning = True
                if sensor.endings or sensor.call.minds_ending:
                    sensor.call.minds_ending = True
                    self._noted_bits |= certainly(affected)
        self.exist = bool(self._checks)

    def applied(self, cells: Cells, event: Event, facts: Facts, env: Environment) -> Facts:
        ruled_out = 0
        if self._noted_bits and event.kind == END and (ruled_out := self.ruled_out(cells, event.call)):
            cells.put((self._table, event.call), None)
        present = 0
        for mask in facts.values():
            present |= mask & ~ruled_out
        for bit, holds, affected in self._checks:
            if present & bit and not (verdict := holds(env)):
                ruled_out |= affected if verdict is None else certainly(affected)
        if not ruled_out:
            return facts
        if event.kind == CALL and ruled_out & self._noted_bits:
            cells.put((self._table, event.call), ruled_out & self._noted_bits)
        return without_bits(facts, ruled_out)

    def ruled_out(self, cells: Cells, call: int) -> int:
        bits: int = cells.data.get((self._table, call), 0)
        return bits


def without_bits(facts: Facts, bits: int) -> Facts:
    return {key: mask & ~bits for key, mask in facts.items() if mask & ~bits}
