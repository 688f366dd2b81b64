"""A rule, and a policy of rules."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

from agentltl_guard.automata.compiler import compile_formula
from agentltl_guard.automata.machine import Machine
from agentltl_guard.automata.program import Program
from agentltl_guard.errors import PolicyError, did_you_mean
from agentltl_guard.logic.conditions import glob_matcher
from agentltl_guard.logic.formulas import Branching, Formula
from agentltl_guard.logic.values import number
from agentltl_guard.policy.examples import Example
from agentltl_guard.policy.slips import warn_of_slips

if TYPE_CHECKING:
    from agentltl_guard.automata.searches.lookahead import LookAhead
    from agentltl_guard.automata.searches.neighbours import Neighbours
    from agentltl_guard.shell import Splitter

Mode = Literal["stop", "block", "ask", "retry", "warn", "log"]  # TEMPORARY: "confirm" joins once Action has it
Scope = Literal["session", "project"]
Predicates = Mapping[str, Callable[[str, Mapping[str, Any]], object]]

MODES: tuple[Mode, ...] = ("stop", "block", "ask", "confirm", "retry", "warn", "log")  # type: ignore[assignment]
SHELL_TOOLS = {"Bash": "command", "bash": "command"}
FILE_TOOLS = {
    **dict.fromkeys(["Read", "Write", "Edit", "MultiEdit"], "file_path"),
    "NotebookEdit": "notebook_path",
    "Grep": "path",
    "Glob": "path",
}


def check_choice(what: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise PolicyError(f"{value!r} is no {what}: use {', '.join(choices)}.{did_you_mean(str(value), list(choices))}")


def _check_retries(retries: object) -> None:
    if isinstance(retries, bool) or not isinstance(retries, int) or retries < 0:
        raise PolicyError(f"`retries` must be a whole number, 0 or more; got {retries!r}.")


def _parsed(text: str) -> Formula | Branching:
    from agentltl_guard.logic.ctl import parse_ctl
    from agentltl_guard.logic.text import parse

    unquoted = re.sub(r"([\"']).*?\1", "", text[:10_000])
    is_ctl = re.search(r"\b([AE][GFXU]|always_reachable|never_foreclosed)\b|\b[AE]\[", unquoted)
    return parse_ctl(text) if is_ctl else parse(text)


class Rule:
    """A formula, or formula text, with an id. `why` and `fix` are shown to the model when it is refused."""

    def __init__(
        self,
        id: str,
        formula: Formula | Branching | str,
        *,
        why: str = "",
        fix: str = "",
        message: str = "",
        mode: Mode | None = None,
        weight: float = 1,
        scope: Scope = "session",
        retries: int | None = None,
    ) -> None:
        if not isinstance(id, str) or not id.strip():
            raise PolicyError(f"A rule needs an id as text, got {id!r}.")
        self.id, self.why, self.fix, self.mode, self.scope, self.retries = id, why, fix, mode, scope, retries
        self.message = message
        try:
            if isinstance(formula, str):
                formula = _parsed(formula)
            if not isinstance(formula, Formula | Branching):
                raise PolicyError(f"Expected a formula or formula text, got {formula!r}.")
            check_choice("mode", "block" if mode is None else mode, MODES)
            check_choice("scope", scope, ("session", "project"))
            _check_retries(0 if retries is None else retries)
            exact_weight = number(weight)
            if exact_weight is None or exact_weight < 0:
                raise PolicyError(f"`weight` must be a number, 0 or more; got {weight!r}.")
        except PolicyError as error:
            raise error.in_rule(id) from None
        self.formula, self.weight = formula, float(exact_weight)

    def describe(self) -> str:
        """In plain words, with its `why`. A long list of targets would drown a message, so it is cut."""
        from agentltl_guard.logic.words import sentence

        words = sentence(self.formula) if isinstance(self.formula, Formula) else f"{self.formula}."
        most = 400 if self.why else 1200
        return f"{words if len(words) <= most else words[:most] + '…'} {self.why.strip()}".rstrip()

    def __repr__(self) -> str:
        return f"Rule({self.id!r}, {str(self.formula)!r})"


class Policy:
    """Rules with their settings, checked and compiled. Guards and scorers can share one."""

    def __init__(
        self,
        rules: Iterable[Rule],
        *,
        mode: Mode = "block",
        retries: int = 3,
        finish_retries: int = 3,
        announce: bool = True,
        failed_when: str | Sequence[str] = (),
        states: Iterable[str] = (),
        shell_tools: Mapping[str, str] | None = None,
        tools: Mapping[str, Any] | None = None,
        root: str | None = None,
        read_only: str | Sequence[str] = (),
        context: Iterable[str] = (),
        examples: Iterable[Example] = (),
    ) -> None:
        """`shell_tools` maps more shell tools to their argument, `tools` adds commands, `root` is the project."""
        check_choice("mode", mode, MODES)
        _check_retries(retries)
        self.rules, self.mode, self.retries = tuple(rules), mode, retries
        self.finish_retries, self.announce = finish_retries, announce
        self.failed_when = (failed_when,) if isinstance(failed_when, str) else tuple(failed_when)
        self.states = frozenset([states] if isinstance(states, str) else states)
        self.shell_tools, self.tools, self.root = {**SHELL_TOOLS, **(shell_tools or {})}, dict(tools or {}), root
        self.read_only = (read_only,) if isinstance(read_only, str) else tuple(read_only)
        self.context = (context,) if isinstance(context, str) else tuple(context)
        self.examples = tuple(examples)
        ids: set[str] = set()
        for rule in self.rules:
            if not isinstance(rule, Rule):
                raise PolicyError(f"Expected Rule(id, formula), got {rule!r}.")
            if rule.id in ids:
                raise PolicyError("Two rules have this id.").in_rule(rule.id)
            ids.add(rule.id)
        self.program  # noqa: B018  (a faulty rule fails here, not at the first call)
        if self.tools:
            self.splitter  # noqa: B018
        warn_of_slips(self.rules, self.states)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any], *, predicates: Predicates | None = None) -> "Policy":
        from agentltl_guard.policy.loading import policy_from_dict

        return policy_from_dict(data, predicates or {})

    @classmethod
    def from_file(cls, path: str | PathLike[str], *, predicates: Predicates | None = None) -> "Policy":
        from agentltl_guard.policy.loading import policy_from_file

        return policy_from_file(path, predicates or {})

    def only(self, rules: Iterable[Rule]) -> "Policy":
        """Some of the rules, with the same settings and automata."""
        policy = copy(self)
        policy.rules = tuple(rules)
        policy.machines = {rule.id: self.machines[rule.id] for rule in policy.rules if rule.id in self.machines}
        return self if policy.rules == self.rules else policy

    def is_read_only(self, tool: str) -> bool:
        """Whether the policy says that this tool changes nothing."""
        return bool(glob_matcher(*self.read_only)(tool))

    def mode_of(self, rule: Rule) -> Mode:
        return rule.mode or self.mode

    @cached_property
    def machines(self) -> dict[str, Machine]:
        """By rule id, without the branching-time rules. Rules that say the same share one machine."""
        by_name: dict[str, Machine] = {}
        machines = {}
        for rule in self.rules:
            if isinstance(rule.formula, Formula):
                try:
                    machine = compile_formula(rule.formula, self.states, rule.scope, rule.id)
                except PolicyError as error:
                    raise error.in_rule(rule.id) from None
                machines[rule.id] = by_name.setdefault(machine.name, machine)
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
        return Program(self.machines.values(), self.failed_when, self._is_indirect)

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
        machines = self.machines_in(*MODES[:-1])
        sensors = (sensor for machine in machines for sensor in machine.atoms.calls)
        return any(machine.stepwise for machine in machines) or any(
            set(s.names) - self.shell_tools.keys() for s in sensors
        )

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

        return Neighbours(self.machines_in(*MODES[:-1]))

    @cached_property
    def splitter(self) -> "Splitter":
        from agentltl_guard.shell import Splitter

        return Splitter(self.tools)

    def describe(self) -> str:
        """The rules as plain sentences, for a system prompt."""
        lines = (f"- {rule.describe()}" for rule in self.rules if self.mode_of(rule) != "log")
        return "\n".join(["Follow these rules. A tool call that breaks one is refused and does not run.", *lines])

    def __getstate__(self) -> dict[str, Any]:
        """Automata are caches, so a worker process builds its own."""
        return {name: value for name, value in vars(self).items() if not hasattr(Policy, name)}


def as_policy(policy: Policy | Iterable[Rule]) -> Policy:
    if isinstance(policy, str | PathLike | Mapping) or not isinstance(policy, Policy | Iterable):
        raise PolicyError("Expected a Policy or a list of rules. Use Policy.from_file or Policy.from_dict to load one.")
    return policy if isinstance(policy, Policy) else Policy(policy)
