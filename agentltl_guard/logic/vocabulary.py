"""The names that a policy declares with `let`, `remember`, `context` and predicates, and the rules that use them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from keyword import iskeyword
from typing import Any

from agentltl_guard.errors import PolicyError
from agentltl_guard.expressions import Fields, Names, Program, Template, compile_expression
from agentltl_guard.expressions.compiler import RESERVED
from agentltl_guard.expressions.fields import merged
from agentltl_guard.expressions.program import Remembered
from agentltl_guard.expressions.syntax import names_a_path
from agentltl_guard.logic.core import digest
from agentltl_guard.logic.definitions import Definitions, Lets, memories_behind
from agentltl_guard.logic.formulas import Call, Ended, Formula, State, as_expression, atoms_in
from agentltl_guard.logic.memory import Memory, Source
from agentltl_guard.logic.remember import Remember
from agentltl_guard.logic.targets import alternatives
from agentltl_guard.values.paths import WORKING_DIRECTORY, Paths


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
        declared = {name: _sources(name, given, states) for name, given in (remember or {}).items()}
        remembered = {name: _described(sources, paths) for name, sources in declared.items()}
        self.names = with_lets(Names(tuple(context), predicates or {}, remembered, {}, paths), lets or {})
        self.memories: dict[str, Memory] = {}
        for name, sources in declared.items():
            with defining("remember", name):
                self.memories[name] = self._memory(name, sources)
        for memory in self.memories.values():
            memory.definitions.memories = memories_behind(memory.definitions.reads, self.memories)

    def define(self, formulas: Sequence[Formula], lets: Lets | None = None, message: str = "") -> Definitions:
        """The definitions of one rule, with its expressions compiled."""
        definitions = self._compiled(formulas, lets, message)
        definitions.memories = memories_behind(definitions.reads, self.memories)
        return definitions

    def _compiled(self, formulas: Sequence[Formula], lets: Lets | None = None, message: str = "") -> Definitions:
        names = with_lets(self.names, lets) if lets else self.names
        programs: dict[str, Program] = {}
        for atom in (atom for formula in formulas for atom in atoms_in(formula)):
            if atom.that is not None:
                if atom.that.text not in programs:
                    programs[atom.that.text] = compile_expression(atom.that, names, is_condition=True)
                self._check_event_names(programs[atom.that.text], atom)
        with defining("message"):
            template = Template(message, names) if message else None
        definitions = Definitions(formulas, names.paths, programs, template)
        if meanings := [program.fingerprint for program in programs.values() if program.lets]:
            definitions.fingerprint = digest(*meanings)
        return definitions

    def _memory(self, name: str, declared: Sequence[Remember]) -> Memory:
        memory = Memory(name, declared, self.names)
        memory.definitions = self._compiled([target for each in declared for target in each.targets])
        programs = [*memory.programs, *memory.definitions.programs]
        memory.reads = merged([memory.definitions.reads, *(source.reads for source in memory.sources)])
        memory.fingerprint = digest(name, repr(declared), *(program.fingerprint for program in programs))
        for source in memory.sources:
            self._check_source(source)
        return memory

    def _check_source(self, source: Source) -> None:
        for atom in alternatives(source.target):
            for program in source.programs:
                self._check_event_names(program, Ended(atom) if isinstance(atom, Call) else atom)

    def _check_event_names(self, program: Program, atom: Formula) -> None:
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

    def keep_only_what_is_read(self, rules: Iterable[Definitions]) -> None:
        reads = merged([*(rule.reads for rule in rules), *(memory.reads for memory in self.memories.values())])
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


def _sources(name: str, given: Any, states: frozenset[str]) -> list[Remember]:
    sources = list(given) if isinstance(given, list | tuple) else [given]
    with defining("remember", name):
        _check_name(name, taken=False)
        if not sources or not all(isinstance(source, Remember) for source in sources):
            raise PolicyError(f"Expected a Remember or a list of them, got {given!r}.")
        return [source.with_states(states) for source in sources]


def _described(sources: list[Remember], paths: Paths) -> Remembered:
    keys = [source.key for source in sources if source.key is not None]
    return Remembered(
        is_keyed=bool(keys),
        is_text=sources[0].kind == "texts",
        is_total=sources[0].kind == "total",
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
