"""What a rule needs besides its formula in order to read an event."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from agentltl_guard.expressions import Fields
from agentltl_guard.expressions.fields import Reads, merged
from agentltl_guard.logic.checks import Check
from agentltl_guard.logic.conditions import Test, judge_of
from agentltl_guard.logic.formulas import Atom, Ended, ExpressionText, Formula, atoms_in
from agentltl_guard.logic.matching import Matcher
from agentltl_guard.values.judges import Judge
from agentltl_guard.values.paths import WORKING_DIRECTORY, Paths
from agentltl_guard.values.results import FAILURE_FIELDS

if TYPE_CHECKING:  # a policy without expressions never loads these
    from agentltl_guard.expressions import Program, Template
    from agentltl_guard.logic.memory import Memory

Lets = Mapping[str, ExpressionText]


class Definitions:
    """How one rule reads paths, its compiled expressions, and what it remembers. `Vocabulary.define` makes them."""

    def __init__(
        self,
        formulas: Iterable[Formula] = (),
        paths: Paths = WORKING_DIRECTORY,
        programs: "Mapping[str, Program] | None" = None,
        template: "Template | None" = None,
    ) -> None:
        """`programs` are the rule's `that`s by their text, and `template` its message."""
        self.paths = paths
        self.template = template
        self._programs = programs or {}
        self.programs = list(self._programs.values())
        self.reads = merged(program.reads for program in [*self.programs, *(template.programs if template else ())])
        self.memories: dict[str, Memory] = {}  # those that the rule reads, and those that they read
        self.fingerprint = ""  # tells apart rules that read alike, but whose `let`s give them different meanings
        self.path_variables: set[str] = set()  # a variable that is a path in one place is spelt as one in all
        for formula in formulas:
            for atom in atoms_in(formula):
                for condition in atom.conditions:
                    if condition.variables and paths.holds_path(condition.path):
                        self.path_variables.update(condition.variables)

    def program_of(self, atom: Atom) -> "Program | None":
        return None if atom.that is None else self._programs[atom.that.text]

    @property
    def walks(self) -> set[str]:
        """The remembered tables that the rule runs through, so that its cost grows with them."""
        programs = [*self.programs, *(program for memory in self.memories.values() for program in memory.programs)]
        return {table for program in programs for table in program.walks}

    def matcher(self, atom: Atom, *, every: bool = False, shares: bool = False, measure: str | None = None) -> Matcher:
        """For the atom's conditions."""
        return Matcher(
            atom.conditions,
            every=every,
            shares=shares,
            measure=measure,
            binds_absent=not every and not isinstance(atom, Ended),
            optional=atom.optional,
            paths=self.paths,
            path_variables=self.path_variables,
        )

    def shown(self, values: Mapping[str, str]) -> dict[str, str]:
        """The values of variables as a report gives them: a path is relative, if it lies under the base."""
        return {name: self.paths.shown(text) if name in self.path_variables else text for name, text in values.items()}

    def judge(self, path: str, test: Test) -> Judge:
        return judge_of(test, path, self.paths)

    def check(self, atom: Formula) -> Check | None:
        """For the atom's `that` and `unless`, if it has any."""
        if not isinstance(atom, Atom) or not (atom.that or atom.unless):
            return None
        check = Check(atom, self.program_of, self.paths)
        check.memories = frozenset(memories_behind(check.reads, self.memories))
        return check

    def failure_fields_tested(self, ending: Ended) -> frozenset[str]:
        """Of the fields by which a result says that it failed, those that the atom tests. It sees such failures."""
        tested = {condition.path.partition(".")[0] for condition in ending.conditions}
        program = self.program_of(ending)
        if program is not None:
            tested.update(program.reads.get("result", Fields()).named)
        return frozenset(tested.intersection(FAILURE_FIELDS))


def memories_behind(reads: Reads, memories: "Mapping[str, Memory]") -> "dict[str, Memory]":
    """The memories that are read, and those that they read in turn."""
    found: dict[str, Memory] = {}
    pending = list(reads)
    while pending:
        name = pending.pop()
        if name in memories and name not in found:
            found[name] = memories[name]
            pending += found[name].reads
    return found
