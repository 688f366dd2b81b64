"""From one entry under `rules` or `remember` to what it declares."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from agentltl_guard.logic import shorthands
from agentltl_guard.logic.formulas import Branching, Formula
from agentltl_guard.logic.remember import Remember
from agentltl_guard.policy import schema
from agentltl_guard.policy.documents import Document, Location
from agentltl_guard.policy.schema import KINDS, checked, keys_of
from agentltl_guard.policy.settings import Predicates
from agentltl_guard.policy.targets import Placed, TargetReader


class RuleEntry(NamedTuple):
    """The arguments of a `Rule`, and where it was written."""

    id: str
    formula: Formula | Branching
    options: dict[str, Any]
    document: Document
    at: Location
    kind: str


class _Kind(NamedTuple):
    build: Callable[..., Formula]
    spec: type[schema.Spec] | None = None  # of its form with named parts
    takes_target: bool = True  # it can be given one target, with no named parts
    is_narrowed: bool = False  # by tests that stand beside the rule's id


_KINDS = {
    "never": _Kind(lambda call, **rest: shorthands.Never(call, **rest), schema.NeverSpec, is_narrowed=True),
    "require": _Kind(shorthands.Require, is_narrowed=True),
    "only": _Kind(shorthands.Only),
    "before": _Kind(shorthands.Before, schema.BeforeSpec, takes_target=False),
    "at_most": _Kind(shorthands.AtMost, schema.AtMostSpec, takes_target=False, is_narrowed=True),
    "finally": _Kind(shorthands.Finally, schema.FinallySpec),
}
_TARGET_KEYS = ("call", "first", "then", "since", "after", "until")


def read_rule(
    document: Document, at: Location, entry: Any, predicates: Predicates, result_names: Collection[str]
) -> RuleEntry:
    spec = checked(schema.RuleSpec, entry, document, at)
    reader = TargetReader(document, f"Rule {str(spec.id)!r}", result_names)
    kinds = [key for key in entry if key in KINDS]
    if len(kinds) != 1:
        problem = f"It has both {' and '.join(kinds[:2])}; make them two rules." if kinds else "It has no kind."
        raise reader.fault((*at, *kinds[1:2]), f"{problem} A rule has one of {', '.join(KINDS)}.")
    [kind] = kinds
    narrowing = [key for key in entry if key in keys_of(schema.Narrowing)]
    if narrowing and not (kind in _KINDS and _KINDS[kind].is_narrowed):
        raise reader.fault((*at, narrowing[0]), f"Put `{narrowing[0]}` inside the targets of `{kind}`.")

    options = {key: value for key, value in entry.items() if key in keys_of(schema.Options) and value is not None}
    options["let"] = reader.lets(spec.let, (*at, "let"))
    reader.names_states = kind not in ("exclusive", "only")
    formula: Formula | Branching
    if kind in ("ltl", "ctl"):
        formula = _parsed(reader, kind, entry[kind], (*at, kind), predicates)
    else:
        formula = _built(reader, kind, entry[kind], (*at, kind), Placed(spec, at) if narrowing else None)
    return RuleEntry(str(spec.id), formula, options, document, at, kind)


def _parsed(reader: TargetReader, kind: str, given: Any, at: Location, predicates: Predicates) -> Formula | Branching:
    from agentltl_guard.logic.ctl import parse_ctl  # the parser takes time to load, and most policies need none
    from agentltl_guard.logic.text import parse

    if not isinstance(given, str):
        raise reader.fault(at, "Expected a formula as text, in quotes.")
    with reader.placed(at):
        return parse(given, predicates) if kind == "ltl" else parse_ctl(given)


def _built(reader: TargetReader, name: str, given: Any, at: Location, beside: Placed | None) -> Formula:
    if name == "exclusive" or (name == "before" and isinstance(given, list)):
        return _of_several(reader, name, given, at)
    kind = _KINDS[name]
    if kind.spec is None or (kind.takes_target and not _has_keys_of(kind.spec, given)):
        target = reader.target(given, at, beside)
        with reader.placed(at):
            return kind.build(target)
    checked(kind.spec, given, reader.document, at)
    parts = dict(given)
    for key in _TARGET_KEYS:
        if key in given:
            parts[key] = reader.target(given[key], (*at, key), beside if key == "call" else None)
    with reader.placed(at):
        return kind.build(**parts)


def _of_several(reader: TargetReader, name: str, given: Any, at: Location) -> Formula:
    if not isinstance(given, list) or len(given) < 2 or (name == "before" and len(given) > 2):
        raise reader.fault(at, f"`{name}` takes a list of two targets. Put alternatives in a list of their own.")
    targets = [reader.target(item, (*at, index)) for index, item in enumerate(given)]
    with reader.placed(at):
        return shorthands.Before(*targets) if name == "before" else shorthands.Exclusive(*targets)


def _has_keys_of(spec: type[schema.Spec], given: Any) -> bool:
    return isinstance(given, Mapping) and not given.keys().isdisjoint(keys_of(spec))


def read_remember(document: Document, at: Location, entry: Any, result_names: Collection[str]) -> list[Remember]:
    """An entry is one source or a list of them."""
    reader = TargetReader(document, f"In `remember.{at[-1]}`", result_names)
    if isinstance(entry, list) and entry:
        return [_source(reader, (*at, index), source) for index, source in enumerate(entry)]
    return [_source(reader, at, entry)]


def _source(reader: TargetReader, at: Location, given: Any) -> Remember:
    checked(schema.RememberSpec, given, reader.document, at)
    parts = dict(given)
    for key in given:
        if key in ("from", "forget"):
            # A source reads either `data` or `args`, so a bare `user` cannot also be a tool there.
            is_state = key == "from" and given[key] in ("user", "assistant", "changed")
            parts[key] = reader.target({"state": given[key]} if is_state else given[key], (*at, key))
        elif key not in ("within", "count"):
            parts[key] = reader.expression(given[key], (*at, key))
    with reader.placed(at):
        return Remember(parts.pop("from"), **parts)
