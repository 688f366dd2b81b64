"""What a session or project records about its rules, so that a later policy can tell what their state means."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from agentltl_guard.automata.cells import Cells
from agentltl_guard.automata.keys import Key
from agentltl_guard.automata.machine import Machine, recorder_name
from agentltl_guard.logic.core import PAST, Node, Op, digest, possibly
from agentltl_guard.logic.definitions import Definitions
from agentltl_guard.logic.formulas import Ended, Formula, Pattern, atoms_in
from agentltl_guard.logic.targets import alternatives
from agentltl_guard.policy.rules import Policy

if TYPE_CHECKING:
    from agentltl_guard.logic.memory import Memory

RULES: Key = ("rules",)  # the records, as JSON text
POLICY: Key = ("policy",)  # a digest of the records in force, or empty while a rule waits for a person
_ALL_BITS = -1


class RuleRecord(NamedTuple):
    """A rule's machine, or an entry under `remember`, that is in the policy or has been. Targets are digests."""

    ids: list[str]  # of the rules that the machine runs, or one made from the entry's name
    scope: str
    kind: str = ""  # machines of one kind differ only in their targets and limits
    permits: Sequence[str] = ()  # the targets whose past events let calls through
    restricts: Mapping[str, list[str]] = {}  # those whose past events refuse calls, with their names
    is_limit: bool = False
    window: float | None = None  # for how many seconds it keeps what restricts
    safe_to_forget: bool = False  # starting afresh only makes it stricter
    nodes: Sequence[str] = ()  # the names of the nodes that its states refer to
    bits: str = ""  # a digest of what the bits of its facts mean

    in_force: bool = True
    has_state: bool = True  # false once another machine has taken its cells over
    running: Mapping[str, str] = {}  # the tool of each call that was running when it left the policy
    format_1_family: str = ""  # set until its cells have been migrated

    @property
    def watched_names(self) -> set[str]:
        """The tools and states, as names or globs, whose events it must not miss."""
        return {name for names in self.restricts.values() for name in names}

    @property
    def is_stateless(self) -> bool:
        return self.safe_to_forget and not (self.permits or self.watched_names)


Records = dict[str, RuleRecord]  # by the name that the cells are filed under


def read_records(text: str) -> Records:
    return {name: RuleRecord(**fields) for name, fields in json.loads(text).items()}


def records_text(records: Records) -> str:
    defaults = RuleRecord._field_defaults
    as_json = {
        name: {field: value for field, value in record._asdict().items() if value != defaults.get(field)}
        for name, record in records.items()
    }
    return json.dumps(as_json, separators=(",", ":"))


@lru_cache(maxsize=64)
def records_of(policy: Policy, scope: str) -> Records:
    records = {}
    for machine in _machines_recorded_in(policy, scope):
        records[machine.name] = record_of(machine, _ids(policy, machine))
        for memory in machine.memories.values():
            if (entry := recorder_name(memory, machine.scope)) not in records:
                records[entry] = _record_of_entry(memory, machine.scope)
    return records


def state_behind(machine: Machine) -> list[str]:
    """The names of all the records that a rule's verdicts rest on."""
    return [machine.name, *(recorder_name(memory, machine.scope) for memory in machine.memories.values())]


@lru_cache(maxsize=64)
def policy_cells(policy: Policy, scope: str) -> Mapping[Key, str]:
    """The cells that record this policy in a session or project that has known no other."""
    return {RULES: records_text(records_of(policy, scope)), POLICY: policy_digest(policy, scope)}


@lru_cache(maxsize=64)
def policy_digest(policy: Policy, scope: str) -> str:
    """It stands for `records_of`, and is much quicker to work out."""
    machines = _machines_recorded_in(policy, scope)
    return digest([(state_behind(machine), *machine.memories, *_ids(policy, machine)) for machine in machines])


def _machines_recorded_in(policy: Policy, scope: str) -> list[Machine]:
    """A session records the project's rules too, because its running calls hold their facts."""
    return [machine for machine in policy.program.machines.values() if scope in ("session", machine.scope)]


def _ids(policy: Policy, machine: Machine) -> list[str]:
    return [rule.id for rule in policy.rules_by_machine[machine.name]]


def record_of(machine: Machine, ids: list[str]) -> RuleRecord:
    sensors = [(sensor.bit, sensor.atom) for sensor in machine.sensors]
    record = RuleRecord(
        ids,
        machine.scope,
        is_limit=machine.usage(Cells({}), machine.root, 0.0) is not None,
        nodes=[node.name for node in machine.temporal_nodes],
        bits=digest(sensors),
    )
    recall = machine.formula.recall
    if recall is None:
        return record._replace(
            kind=machine.name,
            restricts={machine.name: _restricting_names(machine)},
            safe_to_forget=not machine.registers and not _remembered_bits(machine) and not machine.stepwise,
        )
    permits, restricts = _single_targets(recall.permits), _single_targets(recall.restricts)
    return record._replace(
        kind=digest(recall.kind, machine.scope, machine.layout, machine.variables),
        permits=[digest(*_meaning(target, machine.definitions)) for target in permits],
        restricts={digest(*_meaning(target, machine.definitions)): _names(target) for target in restricts},
        is_limit=record.is_limit or recall.counts_events,
        window=recall.window,
        safe_to_forget=recall.safe_to_forget,
    )


def _record_of_entry(memory: "Memory", scope: str) -> RuleRecord:
    """A record that is forgotten is unknown, which counts against a call. A total would be 0, and a text unseen."""
    sources = memory.sources
    meanings = [([each.fingerprint for each in source.programs], source.forget, source.within) for source in sources]
    restricts: dict[str, list[str]] = {}
    for number, source in enumerate(memory.declared):
        for target in _single_targets(source.targets):
            restricts[digest(number, *_meaning(target, memory.definitions))] = _names(target)
    return RuleRecord(
        [f"remember.{scope}.{memory.name}"],
        scope,
        kind=digest(memory.kind, scope, meanings),
        restricts=restricts,
        is_limit=memory.kind == "total",
        safe_to_forget=memory.kind == "record",
    )


def _meaning(target: Formula, definitions: Definitions) -> list[object]:
    """A target reads the same after an edit of a `let` that it uses, but matches other events."""
    programs = [definitions.program_of(atom) for atom in atoms_in(target)]
    return [target, *(program.fingerprint for program in programs if program and program.lets)]


def _single_targets(targets: Iterable[Formula]) -> Iterator[Formula]:
    """One for each tool, so that a list of tools can be compared with a longer one."""
    for target in targets:
        for atom in alternatives(target):
            yield from _for_each_name(atom)


def _for_each_name(atom: Formula) -> list[Formula]:
    if isinstance(atom, Ended):
        return [atom.replace(call=call) for call in _for_each_name(atom.call)]
    if isinstance(atom, Pattern):
        return [atom.replace(names=(name,)) for name in atom.names]
    return [atom]


def _names(target: Formula) -> list[str]:
    """A predicate names no tool, so it may match any."""
    return [name for part in target.walk() if isinstance(part, Pattern) for name in part.names] or ["*"]


def _restricting_names(machine: Machine) -> list[str]:
    """For a formula that is no shorthand: the names whose past events can make it refuse."""
    if machine.stepwise:
        return ["*"]
    remembered = _ALL_BITS if machine.registers else _remembered_bits(machine)
    restricting = [sensor for sensor in machine.sensors if sensor.hurts and remembered & possibly(sensor.bit)]
    return sorted({name for sensor in restricting for name in sensor.call.names})


def _remembered_bits(machine: Machine) -> int:
    """The atoms that matter after their event has passed: in `G(push -> O test)`, only `test`."""
    outermost = _conjuncts(machine.automaton.root)
    bits = 0
    for node in machine.temporal_nodes:
        if node.op in PAST:
            bits |= node.bits
        elif not (node in outermost and _is_always(node)):
            return _ALL_BITS  # a debt can come from any atom
    return bits


def _conjuncts(node: Node) -> list[Node]:
    return [each for child in node.children for each in _conjuncts(child)] if node.op is Op.AND else [node]


def _is_always(node: Node) -> bool:
    """`G a` is "a until false", and false is a disjunction of nothing."""
    return node.op is Op.UNTIL and node.weak and node.children[1].op is Op.OR and not node.children[1].children
