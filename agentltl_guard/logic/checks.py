"""The tests of an atom that bind no variable: `that` and `unless`."""

from collections.abc import Callable, Iterable
from typing import Any

from agentltl_guard import expressions
from agentltl_guard.expressions import Environment, Fields
from agentltl_guard.expressions.fields import WHOLE, Reads, merged
from agentltl_guard.logic.conditions import Condition
from agentltl_guard.logic.formulas import Atom, Ended, Pattern
from agentltl_guard.logic.matching import Matcher
from agentltl_guard.values.judges import Truth, all_of, any_of, negated
from agentltl_guard.values.paths import Paths
from agentltl_guard.values.patterns import glob_matcher

ProgramOf = Callable[[Atom], "expressions.Program | None"]


class Reader:
    """Something that evaluates expressions, and so what must be kept for it."""

    reads: Reads

    @property
    def arguments(self) -> Fields:
        """What it reads of a call's arguments or a state's data."""
        return Fields.union(self.reads.get(name, Fields()) for name in ("args", "data"))

    @property
    def result(self) -> Fields:
        return self.reads.get("result", Fields())

    @property
    def reads_result(self) -> bool:
        return "result" in self.reads

    @property
    def reads_now(self) -> bool:
        return "now" in self.reads


class Check(Reader):
    def __init__(self, atom: Atom, program_of: ProgramOf, paths: Paths) -> None:
        self.program = program_of(atom)
        self._exceptions = [_Exception(exception, program_of, paths) for exception in atom.unless]
        own = [] if self.program is None else [self.program.reads]
        self.reads = merged([*own, *(reads for exception in self._exceptions for reads in exception.reads)])
        self.memories: frozenset[str] = frozenset()  # those it reads, and those that they read; Definitions sets it
        self.holds: Callable[[Environment], Truth] = self._holds
        if self.program is not None and not self._exceptions:
            self.holds = self.program.holds

    def _holds(self, env: Environment) -> Truth:
        is_excepted = any_of(exception.matches(env) for exception in self._exceptions)
        if is_excepted or self.program is None:
            return negated(is_excepted)
        return all_of([negated(is_excepted), self.program.holds(env)])

    def explain(self, env: Environment) -> "list[expressions.Finding]":
        """The parts of `that` which decided it."""
        return [] if self.program is None else expressions.explain(self.program, env)


class _Exception:
    """One target under `unless`."""

    def __init__(self, atom: Pattern | Ended, program_of: ProgramOf, paths: Paths) -> None:
        pattern: Any = atom.call if isinstance(atom, Ended) else atom
        self.names = pattern.names
        self.arguments = _Conditions(pattern.conditions, paths)
        self.result = _Conditions(atom.conditions, paths) if isinstance(atom, Ended) and atom.conditions else None
        self.checks = [Check(each, program_of, paths) for each in dict.fromkeys([pattern, atom])]
        self.reads = [{"args": self.arguments.fields}, *(check.reads for check in self.checks)]
        if self.result is not None:
            self.reads.append({"result": self.result.fields})

    def matches(self, env: Environment) -> Truth:
        if not glob_matcher(*self.names)(env.tool):
            return False
        verdicts = [self.arguments.verdict(env.args), *(check.holds(env) for check in self.checks)]
        if self.result is not None:
            verdicts.append(self.result.verdict(env.result()))
        return all_of(verdicts)


class _Conditions:
    def __init__(self, conditions: Iterable[Condition], paths: Paths) -> None:
        self.for_some = Matcher(conditions, paths=paths)
        self.for_all = Matcher(conditions, paths=paths, every=True)
        first_names = {condition.path.partition(".")[0] for condition in conditions}
        self.fields = WHOLE if first_names & {"", "*"} else Fields(named=dict.fromkeys(first_names, WHOLE))

    def verdict(self, data: Any) -> Truth:
        """A list of which only some elements match is neither excepted nor not, so it counts against the call."""
        some = self.for_some.verdict(data)
        return (self.for_all.verdict(data) or None) if some else some
