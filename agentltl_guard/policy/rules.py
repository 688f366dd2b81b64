"""A rule, and a policy of rules."""

import gc
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

from agentltl_guard.automata.compiler import compile_formula
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.program import Program
from agentltl_guard.errors import PolicyError, PolicyWarning, Unsatisfiable, did_you_mean
from agentltl_guard.logic.core import digest
from agentltl_guard.logic.definitions import Definitions, Lets
from agentltl_guard.logic.formulas import BUILT_IN_STATES, Atom, Branching, Call, Ended, Formula, State, atoms_in
from agentltl_guard.logic.remember import Remember
from agentltl_guard.logic.shorthands import whole_number
from agentltl_guard.policy.examples import Example
from agentltl_guard.policy.mentions import FieldRead, NamedCall, atoms_behind, calls_named, fields_named
from agentltl_guard.policy.mistakes import check_for_mistakes
from agentltl_guard.policy.settings import FILE_TOOLS, MODES, SCOPES, SHELL_TOOLS, Mode, Predicates, Scope
from agentltl_guard.policy.slips import misspelt_commands, slips
from agentltl_guard.values import number
from agentltl_guard.values.paths import Paths
from agentltl_guard.values.patterns import glob_matcher

if TYPE_CHECKING:  # these load on first use, since most policies need none of them
    from agentltl_guard.automata.searches.lookahead import LookAhead
    from agentltl_guard.automata.searches.neighbours import Neighbours
    from agentltl_guard.policy.loading import Loaded
    from agentltl_guard.shell import Splitter

__all__ = ["FILE_TOOLS", "MODES", "Mode", "Policy", "Predicates", "Rule", "as_policy", "policy_from_file"]

_REFUSING_MODES = tuple(mode for mode in MODES if mode != "log")


class Rule:
    """A formula, or formula text, with an id.

    Args:
        summary: The rule in a sentence, for `describe`, in place of the generated one.
        why: The reason for the rule, which the model is shown.
        fix: What to do about a refusal, in place of the generated advice.
        message: What was found, in place of the generated sentence. It may hold {expressions}.
        let: Named expressions for this rule alone, each of which can use those before it.
        mode: What a violation leads to, if not what the policy says.
        weight: Its share in a recorded run's score.
        scope: Whether it reads the events of one session, or of all in a project.
        retries: The refusals in the mode `retry`, if not as many as the policy says.

    >>> rule = Rule("tested", Before("test", "push", since="edit"), why="Push only what was tested.")
    """

    def __init__(
        self,
        id: str,
        formula: Formula | Branching | str,
        *,
        summary: str = "",
        why: str = "",
        fix: str = "",
        message: str = "",
        let: Lets | None = None,
        mode: Mode | None = None,
        weight: float = 1,
        scope: Scope = "session",
        retries: int | None = None,
    ) -> None:
        if not isinstance(id, str) or not id.strip():
            raise PolicyError(f"A rule needs an id as text, got {id!r}.")
        self.id = id
        self.summary = summary
        self.why = why
        self.fix = fix
        self.message = message
        self.let = dict(let or {})
        self.mode = mode
        self.scope = scope
        with _in_rule(id):
            self.formula = _as_rule_formula(formula)
            self.weight = _as_weight(weight)
            self.retries = None if retries is None else whole_number(retries, "`retries`")
            _check_choice("mode", "block" if mode is None else mode, MODES)
            _check_choice("scope", scope, SCOPES)

    def describe(self, mode: Mode | None = None) -> str:
        """In plain words, with its `why`. A long list of targets would drown a message, so it is cut."""
        from agentltl_guard.logic.words import sentence

        if self.summary:
            words = self.summary.strip()
        elif isinstance(self.formula, Formula):
            words = sentence(self.formula, mode or self.mode or "block")
        else:
            words = f"{self.formula}."
        most = 400 if self.why else 1200
        if len(words) > most:
            words = f"{words[:most]}…"
        return f"{words} {self.why.strip()}".rstrip()

    def __repr__(self) -> str:
        return f"Rule({self.id!r}, {str(self.formula)!r})"


class Policy:
    """Rules with their settings, checked and compiled. Guards and scorers can share one.

    The options are the keys and settings of a policy file, which `from_file` reads.

    >>> policy = Policy(
    ...     [Rule("pending", Require(Call("cancel", that='order[args.id].status == "pending"')))],
    ...     remember={"order": Remember("get_order", key="args.id")},
    ... )
    """

    def __init__(
        self,
        rules: Iterable[Rule],
        *,
        let: Lets | None = None,
        remember: Mapping[str, Remember | Sequence[Remember]] | None = None,
        context: Iterable[str] = (),
        predicates: Predicates | None = None,
        states: Iterable[str] = (),
        examples: Iterable[Example] = (),
        mode: Mode = "block",
        retries: int = 3,
        finish_retries: int = 3,
        announce: bool = True,
        failed_when: str | Sequence[str] = (),
        read_only: str | Sequence[str] = (),
        paths: str | Sequence[str] = (),
        root: str | None = None,
        shell_tools: Mapping[str, str] | None = None,
        tools: Mapping[str, Any] | None = None,
    ) -> None:
        _check_choice("mode", mode, MODES)
        self.rules = _checked_rules(rules)
        self.let = dict(let or {})
        self.remember = dict(remember or {})
        self.context = _as_texts(context)
        self.predicates = dict(predicates or {})
        self.states = frozenset(_as_texts(states))
        self.examples = tuple(examples)
        self.mode = mode
        self.retries = whole_number(retries, "`retries`")
        self.finish_retries = finish_retries
        self.announce = announce
        self.failed_when = _as_texts(failed_when)
        self.read_only = _as_texts(read_only)
        self.paths = Paths(root, _as_texts(paths))
        self.root = root
        self.shell_tools = {**SHELL_TOOLS, **(shell_tools or {})}
        self.tools = dict(tools or {})
        with _collector_paused():
            self._check()

    def _check(self) -> None:
        """A faulty rule fails here, not at the first call."""
        for rule, formula, definitions in self._linear_rules():
            with _in_rule(rule.id):
                check_for_mistakes(formula, definitions, self.states)
        self.program  # noqa: B018
        if self.tools:
            self.splitter  # noqa: B018
        for rule, formula, _ in self._linear_rules():
            for slip in slips(formula, self.states):
                warnings.warn(f"Rule {rule.id!r}: {slip}", PolicyWarning, stacklevel=3)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any], *, predicates: Predicates | None = None) -> "Policy":
        """From the data of a policy file. `predicates` are the functions that its rules call by name."""
        from agentltl_guard.policy.documents import Document
        from agentltl_guard.policy.loading import load

        return _built(load(Document(data), predicates or {}))

    @classmethod
    def from_file(cls, path: str | PathLike[str], *, predicates: Predicates | None = None) -> "Policy":
        """From a YAML or JSON file. It loads whole or not at all, and a `PolicyError` shows the place."""
        return policy_from_file(path, predicates or {})

    def only(self, rules: Iterable[Rule]) -> "Policy":
        """Some of the rules, with the same settings and automata."""
        policy = copy(self)
        policy.rules = tuple(rules)
        if policy.rules == self.rules:
            return self
        kept = [rule.id for rule in policy.rules if rule.id in self.machines]
        policy.machines = {id: self.machines[id] for id in kept}
        policy.definitions = {id: self.definitions[id] for id in kept}
        return policy

    def describe(self) -> str:
        """The rules as plain sentences, for a system prompt."""
        enforced = (rule for rule in self.rules if self.mode_of(rule) != "log")
        lines = (f"- {rule.describe(self.mode_of(rule))}" for rule in enforced)
        return "\n".join(["Follow these rules. A tool call that breaks one is refused and does not run.", *lines])

    def mode_of(self, rule: Rule) -> Mode:
        return rule.mode or self.mode

    def is_read_only(self, tool: str) -> bool:
        """Whether the policy says that this tool changes nothing."""
        return bool(glob_matcher(*self.read_only)(tool))

    @cached_property
    def digest(self) -> str:
        """A short text that changes with any rule, definition or setting."""
        rules = [sorted(vars(rule).items()) for rule in self.rules]
        definitions = [self.let, self.remember, self.context, sorted(self.states), self.tools]
        settings = [self.mode, self.retries, self.finish_retries, self.announce, self.failed_when, self.read_only]
        return digest(rules, definitions, settings, self.paths.arguments, self.root, self.shell_tools)

    # What the rules name

    def _linear_rules(self) -> Iterator[tuple[Rule, Formula, Definitions]]:
        for rule in self.rules:
            if isinstance(rule.formula, Formula):
                yield rule, rule.formula, self.definitions[rule.id]

    @cached_property
    def _atoms(self) -> list[Atom]:
        return [atom for _, formula, definitions in self._linear_rules() for atom in atoms_behind(formula, definitions)]

    @cached_property
    def named_calls(self) -> list[NamedCall]:
        """Each tool or glob that a rule names, with the conditions on its arguments."""
        states = self.states.union(BUILT_IN_STATES)
        calls: list[NamedCall] = []
        for rule, formula, definitions in self._linear_rules():
            calls += calls_named(rule.id, formula, definitions)
        return [call for call in calls if call.tool not in states]

    def fields_read(self) -> list[FieldRead]:
        """The fields of arguments, results, states and the context that expressions read."""
        return self._fields_read

    @cached_property
    def _fields_read(self) -> list[FieldRead]:
        fields: list[FieldRead] = []
        for rule, formula, definitions in self._linear_rules():
            fields += fields_named(rule.id, formula, definitions)
        return list(dict.fromkeys(fields))

    @cached_property
    def _named_states(self) -> frozenset[str]:
        return self.states.union(*(atom.names for atom in self._atoms if isinstance(atom, State)))

    def names_state(self, name: str) -> bool:
        """Whether the policy names this state itself, and not just through a glob."""
        return name in self._named_states

    @cached_property
    def _tools_with_read_results(self) -> tuple[str, ...]:
        endings = (atom for atom in self._atoms if isinstance(atom, Ended) and atom.is_narrowed)
        targets: list[Formula] = list(endings)
        for definitions in self.definitions.values():
            sources = (source for memory in definitions.memories.values() for source in memory.sources)
            targets += (source.target for source in sources if source.reads_result)
        calls = (part for target in targets for part in target.walk() if not part.operands)
        return tuple({name for call in calls for name in (call.names if isinstance(call, Call) else ["*"])})

    def reads_result(self, tool: str) -> bool:
        """Whether a rule may read more of this tool's result than whether it says that it failed."""
        return bool(self.failed_when or glob_matcher(*self._tools_with_read_results)(tool))

    # The rules, compiled

    @cached_property
    def definitions(self) -> dict[str, Definitions]:
        """By rule id, without the branching-time rules."""
        linear = [(rule, rule.formula) for rule in self.rules if isinstance(rule.formula, Formula)]
        if not (self.let or self.remember or any(_has_expressions(*each) for each in linear)):
            return {rule.id: Definitions([formula], self.paths) for rule, formula in linear}
        from agentltl_guard.logic.vocabulary import Vocabulary

        vocabulary = Vocabulary(self.let, self.remember, self.context, self.predicates, self.paths, self.states)
        definitions = {}
        for rule, formula in linear:
            with _in_rule(rule.id):
                definitions[rule.id] = vocabulary.define([formula], rule.let, rule.message)
        vocabulary.keep_only_what_is_read(definitions.values())
        return definitions

    @cached_property
    def machines(self) -> dict[str, Machine]:
        """By rule id, without the branching-time rules. Rules that say the same share one machine."""
        by_name: dict[str, Machine] = {}
        machines = {}
        for rule, formula, definitions in self._linear_rules():
            with _in_rule(rule.id):
                machine = compile_formula(formula, self.states, rule.scope, rule.id, definitions)
            machines[rule.id] = by_name.setdefault(machine.name, machine)
            machines[rule.id].memories |= machine.memories  # one rule's message may read more than another's
        return machines

    @cached_property
    def rules_by_machine(self) -> dict[str, list[Rule]]:
        rules: dict[str, list[Rule]] = {}
        for rule in self.rules:
            if rule.id in self.machines:
                rules.setdefault(self.machines[rule.id].name, []).append(rule)
        return rules

    @cached_property
    def program(self) -> Program:
        return Program(self.machines.values(), self.failed_when, self._is_indirect, self.shell_tools)

    def _is_indirect(self, tool: str) -> bool:
        return tool in self.shell_tools or tool in FILE_TOOLS or self.root is not None

    def machines_in(self, *modes: Mode) -> list[Machine]:
        rules = (rule for rule in self.rules if self.mode_of(rule) in modes and rule.id in self.machines)
        return list(dict.fromkeys(self.machines[rule.id] for rule in rules))

    @cached_property
    def firm(self) -> dict[Machine, None]:
        """The rules that nobody can override."""
        return dict.fromkeys(self.machines_in("stop", "block"))

    @cached_property
    def restricts_commands(self) -> bool:
        """Whether a shell line that cannot be read might hide a call that some rule would refuse."""
        for machine in self.machines_in(*_REFUSING_MODES):
            names = {name for sensor in machine.atoms.calls for name in sensor.names}
            if machine.stepwise or names - self.shell_tools.keys():
                return True
        return False

    @cached_property
    def look_ahead(self) -> "LookAhead | None":
        """Other sessions may pay a project's debts, so its rules stay out."""
        firm = [machine for machine in self.firm if machine.name in self.program.session.machines]
        if len(firm) < 2 or not any(machine.may_owe for machine in firm):
            return None
        from agentltl_guard.automata.searches.lookahead import LookAhead

        look_ahead = LookAhead(firm)
        return look_ahead if look_ahead.clusters else None

    @cached_property
    def neighbours(self) -> "Neighbours":
        """Among the rules that can refuse a call."""
        from agentltl_guard.automata.searches.neighbours import Neighbours

        return Neighbours(self.machines_in(*_REFUSING_MODES))

    @cached_property
    def splitter(self) -> "Splitter":
        from agentltl_guard.shell import Splitter

        return Splitter(self.tools)

    def __getstate__(self) -> dict[str, Any]:
        """What is compiled is a cache, so a worker process builds its own."""
        return {name: value for name, value in vars(self).items() if not hasattr(Policy, name)}


def as_policy(policy: Policy | Iterable[Rule]) -> Policy:
    if isinstance(policy, str | PathLike | Mapping) or not isinstance(policy, Policy | Iterable):
        raise PolicyError("Expected a Policy or a list of rules. Use Policy.from_file or Policy.from_dict to load one.")
    return policy if isinstance(policy, Policy) else Policy(policy)


def policy_from_file(
    path: str | PathLike[str], predicates: Predicates, unsatisfiable: list[PolicyError] | None = None
) -> Policy:
    """Given a list, rules that no run can satisfy go there and are left out. That is for lint alone."""
    from agentltl_guard.policy.documents import read_document
    from agentltl_guard.policy.loading import load

    with _collector_paused():
        loaded = load(read_document(path), predicates)
    while True:
        try:
            return _built(loaded)
        except Unsatisfiable as error:
            if unsatisfiable is None or error.rule is None:
                raise
            unsatisfiable.append(error)
            del loaded.rules[error.rule]


def _built(loaded: "Loaded") -> Policy:
    try:
        rules = [Rule(id, entry.formula, **entry.options) for id, entry in loaded.rules.items()]
        policy = Policy(rules, **loaded.options)
    except PolicyError as error:
        raise loaded.placed(error) from None
    if policy.root:
        own = [call for call in policy.named_calls if loaded.rules[call.rule].document is loaded.document]
        for rule, message in dict.fromkeys(misspelt_commands(own, policy.splitter, policy.shell_tools)):
            warnings.warn(f"In rule {rule!r}: {message}", PolicyWarning, stacklevel=2)
    return policy


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Loading makes many objects and little garbage, and the collector would go through them again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def _in_rule(id: str) -> Iterator[None]:
    try:
        yield
    except PolicyError as error:
        raise error.in_rule(id) from None


def _has_expressions(rule: Rule, formula: Formula) -> bool:
    has_template = "{" in rule.message or "}" in rule.message
    return bool(rule.let) or has_template or any(atom.that for atom in atoms_in(formula))


def _checked_rules(given: Iterable[Rule]) -> tuple[Rule, ...]:
    rules: dict[str, Rule] = {}
    for rule in given:
        if not isinstance(rule, Rule):
            raise PolicyError(f"Expected Rule(id, formula), got {rule!r}.")
        if rule.id in rules:
            raise PolicyError("Two rules have this id.").in_rule(rule.id)
        rules[rule.id] = rule
    return tuple(rules.values())


def _as_rule_formula(given: object) -> Formula | Branching:
    if isinstance(given, Formula | Branching):
        return given
    if not isinstance(given, str):
        raise PolicyError(f"Expected a formula or formula text, got {given!r}.")
    from agentltl_guard.logic.ctl import parse_ctl
    from agentltl_guard.logic.text import parse

    unquoted = re.sub(r"([\"']).*?\1", "", given[:10_000])
    is_ctl = re.search(r"\b([AE][GFXU]|always_reachable|never_foreclosed)\b|\b[AE]\[", unquoted)
    return parse_ctl(given) if is_ctl else parse(given)


def _as_weight(given: object) -> float:
    weight = number(given)
    if weight is None or weight < 0:
        raise PolicyError(f"`weight` must be a number, 0 or more; got {given!r}.")
    return float(weight)


def _as_texts(given: str | Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _check_choice(what: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise PolicyError(f"{value!r} is no {what}: use {', '.join(choices)}.{did_you_mean(str(value), choices)}")
