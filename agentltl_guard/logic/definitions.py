"""What a policy defines for its rules to use: `let`, `remember`, `context`, predicates, and how paths are read."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from keyword import iskeyword
from typing import Any

from agentltl_guard.errors import PolicyError
from agentltl_guard.expressions import Expression, Fields, Names, Program, Template, compile_expression
from agentltl_guard.expressions.compiler import RESERVED
from agentltl_guard.expressions.program import Remembered
from agentltl_guard.expressions.reads import Reads, fields_read, merged
from agentltl_guard.expressions.syntax import as_expression, names_a_path
from agentltl_guard.logic.checks import Check
from agentltl_guard.logic.conditions import Test, judge_of
from agentltl_guard.logic.core import digest
from agentltl_guard.logic.formulas import Atom, Call, Ended, Formula, State, atoms_in
from agentltl_guard.logic.matching import Matcher
from agentltl_guard.logic.memory import Memory, Remember, Source
from agentltl_guard.logic.targets import alternatives
from agentltl_guard.values.judges import Judge
from agentltl_guard.values.paths import WORKING_DIRECTORY, Paths
from agentltl_guard.values.results import FAILURE_FIELDS

Lets = Mapping[str, Expression | str]


class Definitions:
    """The policy's definitions as one rule sees them, and that rule's expressions, compiled."""

    def __init__(
        self,
        formulas: Iterable[Formula] = (),
        vocabulary: "Vocabulary | None" = None,
        lets: Lets | None = None,
        message: str = "",
    ) -> None:
        self._vocabulary = vocabulary or _NO_VOCABULARY
        self.names = with_lets(self._vocabulary.names, lets) if lets else self._vocabulary.names
        self.paths = self.names.paths
        self.path_variables: set[str] = set()  # a variable that is a path in one place is spelt as one in all
        self._programs: dict[str, Program] = {}
        self.reads: Reads = {}  # of its `that`s and its message
        for formula in formulas:
            for atom in atoms_in(formula):
                self._take_in(atom)
        self.programs = list(self._programs.values())
        self.template: Template | None = None
        if message:
            with defining("message"):
                self.template = Template(message, self.names)
            self.reads = merged([self.reads, *map(fields_read, self.template.programs)])

    def _take_in(self, atom: Atom) -> None:
        for condition in atom.conditions:
            if condition.variables and self.paths.holds_path(condition.path):
                self.path_variables.update(condition.variables)
        program = self._program_of(atom)
        if program is not None:
            self._vocabulary.check_event_names(program, atom)
            self.reads = merged([self.reads, fields_read(program)])

    def _program_of(self, atom: Atom) -> Program | None:
        if atom.that is None:
            return None
        if atom.that.text not in self._programs:
            self._programs[atom.that.text] = compile_expression(atom.that, self.names, is_condition=True)
        return self._programs[atom.that.text]

    @property
    def memories(self) -> dict[str, Memory]:
        """Those that the rule reads, and those that they read."""
        return self._vocabulary.memories_behind(self.reads)

    @property
    def walks(self) -> set[str]:
        """The remembered tables that the rule runs through, so that its cost grows with them."""
        programs = [*self.programs, *(program for memory in self.memories.values() for program in memory.programs)]
        return {table for program in programs for table in program.walks}

    @property
    def fingerprint(self) -> str:
        """Tells apart rules whose formulas read alike, but whose own `let`s give them different meanings."""
        has_own_lets = self.names is not self._vocabulary.names
        meanings = [program.fingerprint for program in self.programs if program.lets and has_own_lets]
        return digest(*meanings) if meanings else ""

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

    def judge(self, path: str, test: Test) -> Judge:
        return judge_of(test, path, self.paths)

    def check(self, atom: Formula) -> Check | None:
        """For the atom's `that` and `unless`, if it has any."""
        if not isinstance(atom, Atom) or not (atom.that or atom.unless):
            return None
        check = Check(atom, self._program_of, self.paths)
        check.memories = frozenset(self._vocabulary.memories_behind(check.reads))
        return check

    def tests_failure(self, ending: Ended) -> bool:
        """Whether the atom tests a field by which a result says that it failed, and so wants to see such results."""
        tested = {condition.path.partition(".")[0] for condition in ending.conditions}
        program = self._program_of(ending)
        if program is not None:
            tested.update(fields_read(program).get("result", Fields()).named)
        return not tested.isdisjoint(FAILURE_FIELDS)


class Vocabulary:
    """The names that a policy declares. Each error says which definition it is in."""

    def __init__(
        self,
        lets: Lets | None = None,
        remember: Mapping[str, Remember | Sequence[Remember]] | None = None,
        context: Sequence[str] = (),
        predicates: Mapping[str, Callable[..., object]] | None = None,
        paths: Paths = WORKING_DIRECTORY,
        states: frozenset[str] = frozenset(),
    ) -> None:
        self.states = states
        declared = {name: _sources(name, given) for name, given in (remember or {}).items()}
        remembered = {name: _described(sources, paths) for name, sources in declared.items()}
        self.names = with_lets(Names(tuple(context), predicates or {}, remembered, {}, paths), lets or {})
        self.memories: dict[str, Memory] = {}
        for name, sources in declared.items():
            with defining("remember", name):
                self.memories[name] = self._memory(name, sources)
        self._reads_of = {
            name: merged([memory.definitions.reads, *(source.reads for source in memory.sources)])
            for name, memory in self.memories.items()
        }

    def _memory(self, name: str, declared: Sequence[Remember]) -> Memory:
        memory = Memory(name, declared, self.names)
        memory.definitions = Definitions([target for each in declared for target in each.targets], self)
        programs = [*memory.programs, *memory.definitions.programs]
        memory.fingerprint = digest(name, repr(declared), *(program.fingerprint for program in programs))
        for source in memory.sources:
            self._check_source(source)
        return memory

    def _check_source(self, source: Source) -> None:
        for atom in alternatives(source.target):
            for program in source.programs:
                self.check_event_names(program, Ended(atom) if isinstance(atom, Call) else atom)

    def check_event_names(self, program: Program, atom: Formula) -> None:
        """An expression must not read what its event never has."""
        pattern = atom.call if isinstance(atom, Ended) else atom
        is_state = isinstance(pattern, State)
        may_be_state = is_state or not self.states.isdisjoint(getattr(pattern, "names", ()))
        if "result" in program.sources and is_state:
            problem = "A state has no `result`: read its `data`."
        elif "result" in program.sources and not isinstance(atom, Ended):
            problem = "This reads the `result` through a `let`, so the target must be an ending: add `succeeded`."
        elif "args" in program.sources and is_state:
            problem = "A state has no `args`: read its `data`."
        elif "data" in program.sources and not may_be_state:
            problem = "Only a state has `data`. A call has `args`, and its ending a `result`."
        else:
            return
        raise program.expression.error(program.expression.tree, problem)

    def memories_behind(self, reads: Reads) -> dict[str, Memory]:
        """The memories that are read, and those that they read in turn."""
        found: dict[str, Memory] = {}
        pending = list(reads)
        while pending:
            name = pending.pop()
            if name in self.memories and name not in found:
                found[name] = self.memories[name]
                pending += self._reads_of[name]
        return found

    def keep_only_what_is_read(self, rules: Iterable[Definitions]) -> None:
        reads = merged([*(rule.reads for rule in rules), *self._reads_of.values()])
        for name, memory in self.memories.items():
            memory.keep_only(reads.get(name, Fields()))


def with_lets(names: Names, lets: Lets) -> Names:
    """Each `let` can use those before it."""
    compiled = dict(names.lets)
    names = names._replace(lets=compiled)
    for name, expression in lets.items():
        with defining("let", name):
            _check_name(name, taken=name in names.remembered)
            compiled[name] = compile_expression(as_expression(expression), names)
    return names


def _sources(name: str, given: Any) -> list[Remember]:
    sources = list(given) if isinstance(given, list | tuple) else [given]
    with defining("remember", name):
        _check_name(name, taken=False)
        if not sources or not all(isinstance(source, Remember) for source in sources):
            raise PolicyError(f"Expected a Remember or a list of them, got {given!r}.")
    return sources


def _described(sources: list[Remember], paths: Paths) -> Remembered:
    keys = [source.key for source in sources if source.key is not None]
    return Remembered(
        is_keyed=bool(keys),
        is_text=sources[0].kind == "texts",
        has_path_keys=any(names_a_path(key.tree, paths) for key in keys),
    )


def _check_name(name: str, *, taken: bool) -> None:
    if not isinstance(name, str) or not name.isidentifier() or iskeyword(name):
        raise PolicyError("No expression could use this name: write it with letters, digits and underscores.")
    if taken or name in RESERVED:
        raise PolicyError("This name is taken. Choose another.")


@contextmanager
def defining(*keys: str) -> Iterator[None]:
    """Errors in the block say which definition they are in."""
    try:
        yield
    except PolicyError as error:
        placed = type(error)(f"In `{'.'.join(map(str, keys))}`: {error}")
        placed.keys = keys
        raise placed from None


_NO_VOCABULARY = Vocabulary()
