"""The differences between two policies, in plain words."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from agentltl_guard.automata.machine import Machine, recorder_name
from agentltl_guard.expressions import Expression
from agentltl_guard.logic.formulas import Formula
from agentltl_guard.logic.remember import Remember
from agentltl_guard.logic.words import sentence
from agentltl_guard.policy.rules import Policy, Rule
from agentltl_guard.stores.records import records_of
from agentltl_guard.stores.succession import Fate, Succession, fate_of_rule, successions

_RULE_OPTIONS = ("scope", "retries", "weight", "summary", "why", "fix", "message", "let")
_SETTINGS = (
    *("mode", "retries", "finish_retries", "announce", "failed_when", "states"),
    *("shell_tools", "tools", "root", "read_only", "context", "let"),
)


class RuleChange(NamedTuple):
    rule: str  # its id, in the new policy if it is there
    change: Literal["added", "removed", "changed"]
    details: list[str]
    fate: Fate | None = None  # of its state in open sessions, unless it was removed


def changed_settings(old: Policy, new: Policy) -> list[str]:
    lines = [line for name in _SETTINGS for line in _difference(name, getattr(old, name), getattr(new, name))]
    lines += _difference("paths", old.paths.arguments, new.paths.arguments)
    return [*lines, *_changed_entries(old, new)]


def _changed_entries(old: Policy, new: Policy) -> Iterator[str]:
    for name in old.remember | new.remember:
        if name in old.remember and name in new.remember:
            yield from _difference(f"remember.{name}", _options(old.remember[name]), _options(new.remember[name]))
        else:
            yield f"`remember.{name}` was {'removed' if name in old.remember else 'added'}."


def _options(entry: Remember | Sequence[Remember]) -> dict[str, Any]:
    """An entry as it is written in a policy file. Several sources are numbered from 1."""
    if not isinstance(entry, Remember):
        return _options(entry[0]) if len(entry) == 1 else {str(n): _options(each) for n, each in enumerate(entry, 1)}
    kept = {"record": "value", "total": "sum", "texts": "text"}[entry.kind]
    options = {"key": entry.key, "each": entry.each, "forget": entry.forget, "within": entry.within}
    return {"from": entry.target, kept: entry.value, **options}


def changed_rules(old: Policy, new: Policy) -> list[RuleChange]:
    """In the new policy's order, and then the rules that were removed."""
    # Any session may have recorded something, so this is the worst that can happen to one.
    records = records_of(new, "session")
    found = successions(records_of(old, "session"), records, has_recorded=lambda *_: True)
    old_rules = {rule.id: rule for rule in old.rules}
    new_ids = {rule.id for rule in new.rules}
    unmatched = {id: rule for id, rule in old_rules.items() if id not in new_ids}
    changes = []
    for rule in new.rules:
        machine = new.machines.get(rule.id)  # a CTL rule has none, and no state
        fate = fate_of_rule(machine, records, found) if machine else Fate.KEPT
        predecessors = [machine.name, *found[machine.name].earlier] if machine else []
        earlier = old_rules.get(rule.id) or _renamed_from(predecessors, old, unmatched)
        if earlier is None:
            changes.append(RuleChange(rule.id, "added", [_in_words(rule)], fate))
            continue
        unmatched.pop(earlier.id, None)
        details = list(_rule_differences(earlier, old, rule, new))
        if details or fate is not Fate.KEPT:
            details += _edited_entries(machine, found) if machine else []
            changes.append(RuleChange(rule.id, "changed", details, fate))
    return changes + [RuleChange(id, "removed", [_in_words(rule)]) for id, rule in unmatched.items()]


def _edited_entries(machine: Machine, found: Mapping[str, Succession]) -> list[str]:
    entries = {name: found[recorder_name(memory, machine.scope)] for name, memory in machine.memories.items()}
    return [
        f"It reads `{name}`, which is new or edited." for name, each in entries.items() if each.fate is not Fate.KEPT
    ]


def _renamed_from(machines: list[str], old: Policy, unmatched: Mapping[str, Rule]) -> Rule | None:
    """An old rule whose id is gone, and that ran on one of these machines."""
    candidates = (each for name in machines for each in old.rules_by_machine.get(name, ()))
    return next((each for each in candidates if each.id in unmatched), None)


def _rule_differences(earlier: Rule, old: Policy, rule: Rule, new: Policy) -> Iterator[str]:
    if earlier.id != rule.id:
        yield f"Renamed from {earlier.id!r}."
    if repr(earlier.formula) != repr(rule.formula):
        before, after = _in_words(earlier), _in_words(rule)
        if before == after:
            before, after = repr(earlier.formula), repr(rule.formula)
        yield f"Was: {before}"
        yield f"Now: {after}"
    yield from _edited_lets(earlier, old, rule, new)
    yield from _difference("mode", old.mode_of(earlier), new.mode_of(rule))
    for name in _RULE_OPTIONS:
        yield from _difference(name, getattr(earlier, name), getattr(rule, name))


def _edited_lets(earlier: Rule, old: Policy, rule: Rule, new: Policy) -> Iterator[str]:
    """Those of the policy. An edit of the rule's own is shown as an edit of its option."""
    before, after = _lets_read(earlier, old), _lets_read(rule, new)
    for name in sorted(before.keys() & after.keys() - rule.let.keys()):
        if before[name] != after[name]:
            yield f"It reads `let.{name}`, which was edited."


def _lets_read(rule: Rule, policy: Policy) -> dict[str, str]:
    """The text of each `let` that the rule reads, also through other ones."""
    texts = {}
    pending = list(policy.definitions[rule.id].programs) if rule.id in policy.definitions else []
    while pending:
        for node, let in pending.pop().lets.items():
            if (name := ast.unparse(node)) not in texts:
                texts[name] = let.expression.text
                pending.append(let)
    return texts


def _in_words(rule: Rule) -> str:
    return sentence(rule.formula) if isinstance(rule.formula, Formula) else f"{rule.formula}."


def _difference(name: str, before: Any, after: Any) -> Iterator[str]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _difference(f"{name}.{key}", before.get(key), after.get(key))
    elif _shown(before) != _shown(after):
        yield f"`{name}` was {_shown(before)}, and is now {_shown(after)}."


def _shown(value: Any) -> str:
    if isinstance(value, list | tuple | frozenset):
        return ", ".join(sorted(map(_shown, value))) or "not set"
    if isinstance(value, Expression):
        return repr(value.text)
    if isinstance(value, dict):
        return "; ".join(f"{key}: {_shown(each)}" for key, each in value.items() if each is not None)
    return "not set" if value is None or value == "" else repr(value)
