"""The entries under `remember`, compiled. They say what each event adds; the automata keep it."""

import ast
from collections.abc import Sequence
from typing import Any, NamedTuple

from agentltl_guard.errors import PolicyError
from agentltl_guard.expressions import Environment, Fields, Names, Program, compile_expression
from agentltl_guard.expressions.access import ValueSet, elements, key_of
from agentltl_guard.expressions.compiler import ITEM
from agentltl_guard.expressions.evaluators import as_path
from agentltl_guard.expressions.fields import PRESENCE, WHOLE, Reads, merged
from agentltl_guard.expressions.operators import as_number
from agentltl_guard.expressions.program import within_limits
from agentltl_guard.expressions.reads import fields_read
from agentltl_guard.expressions.search import texts_in
from agentltl_guard.logic.checks import Reader
from agentltl_guard.logic.remember import Remember


class Entry(NamedTuple):
    """What one event adds to a memory."""

    key: str | None  # None if the memory has no keys, or this one is unknown
    value: Any  # the fields that rules read, an amount, or a list of folded texts; None if it is unknown


class Source(Reader):
    """A `Remember`, compiled."""

    def __init__(self, declared: Remember, names: Names, has_path_keys: bool) -> None:
        self.kind = declared.kind
        self.target = declared.target
        self.forget = declared.forget
        self.within = declared.within
        has_item = declared.each is not None
        self.each = None if declared.each is None else compile_expression(declared.each, names)
        self.key = None if declared.key is None else compile_expression(declared.key, names, has_item=has_item)
        self.value = compile_expression(declared.value, names, has_item=has_item)
        self.programs = [program for program in (self.each, self.key, self.value) if program is not None]
        if self.key is not None and has_path_keys:
            self.key.run = as_path(names.paths, self.key.run)
        self.keep_only(WHOLE)

    def keep_only(self, kept: Fields) -> None:
        """Say which fields of a record the policy reads."""
        self.kept = kept if self.kind == "record" else WHOLE
        self.reads = self.reads_for(self.kept)

    def reads_for(self, kept: Fields) -> Reads:
        """What it has to read in order to keep these fields of a record."""
        parts: list[Reads] = [fields_read(self.value, kept if self.kind == "record" else WHOLE)]
        if self.key is not None:
            parts.append(fields_read(self.key))
        if self.each is not None:
            parts.append(fields_read(self.each, Fields(each=merged(parts).get(ITEM, PRESENCE))))
        return merged(parts)

    def entries(self, env: Environment) -> list[Entry]:
        if self.each is None:
            return [self._entry(env)]
        each, unreadable = self.each, env.unreadable
        items = within_limits(lambda env: elements(env, each.run(env)), env)
        if items is None:
            # A list that is merely missing holds no record and no text, but leaves an amount open.
            return [Entry(None, None)] if self.kind == "total" or env.unreadable > unreadable else []
        entries = []
        for item in items:
            env.variables[ITEM] = item
            entries.append(self._entry(env))
        return entries

    def _entry(self, env: Environment) -> Entry:
        unreadable = env.unreadable
        value = self.value.evaluate(env)
        if isinstance(value, ValueSet):
            value = list(value.values())
        if self.kind == "total":
            value = self._amount(value)
        elif self.kind == "texts":
            value = texts_in(value) if env.unreadable == unreadable else None
        else:
            value = self.kept.keep(value)
        return Entry(self._key(env), value)

    def _amount(self, value: Any) -> Any:
        """A model must not make room under a limit with a negative amount. Only `sum: -args.n` takes away."""
        amount = as_number(value)
        if amount is None or self.value.sources.isdisjoint(["args", ITEM]) or self.reads_result:
            return amount
        tree = self.value.expression.tree
        takes_away = isinstance(tree, ast.UnaryOp) and isinstance(tree.op, ast.USub)
        return amount if (amount <= 0 if takes_away else amount >= 0) else None

    def _key(self, env: Environment) -> str | None:
        key = None if self.key is None else self.key.evaluate(env)
        text: str | None = key if type(key) is str else within_limits(lambda env: key_of(env, key), env)
        return text

    def forgotten_key(self, env: Environment) -> str | None:
        """The key that a beginning call of `forget` names. None stands for all keys."""
        if self.key is None or ITEM in self.key.sources:
            return None
        # A write to several records at once has a list where a look-up has one key.
        is_compound = isinstance(self.key.expression.tree, ast.List | ast.Tuple)
        if self.kind == "record" and not is_compound and isinstance(self.key.evaluate(env), list | dict):
            return None
        return self._key(env)


class Memory:
    """One entry under `remember`, with all its sources."""

    # The vocabulary sets these.
    definitions: Any  # the Definitions for its sources' targets
    reads: Reads  # by all its expressions, which may read other memories
    fingerprint: str  # its state is stored under this

    def __init__(self, name: str, declared: Sequence[Remember], names: Names) -> None:
        self.name = name
        self.declared = declared
        self.kind = declared[0].kind
        self.keyed = declared[0].key is not None
        if any(each.kind != self.kind or (each.key is not None) != self.keyed for each in declared):
            raise PolicyError("Its sources must agree: all with a `key` or none, and all records, totals or texts.")
        self.sources = [Source(each, names, names.remembered[name].has_path_keys) for each in declared]
        self.programs: list[Program] = [program for source in self.sources for program in source.programs]

    def keep_only(self, read: Fields) -> None:
        """`read` is what expressions read of the entry as a whole."""
        for source in self.sources:
            source.keep_only(self.of_record(read))

    def of_record(self, read: Fields) -> Fields:
        return read.under_any() if self.keyed else read
