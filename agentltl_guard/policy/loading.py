"""From a policy file, with the library rules that it uses, to a policy."""

import os
import warnings
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from agentltl_guard.errors import PolicyError, PolicyWarning, Unsatisfiable, did_you_mean
from agentltl_guard.policy import schema
from agentltl_guard.policy.checks import misspelt_commands
from agentltl_guard.policy.documents import Document, Location, read_document
from agentltl_guard.policy.example_reader import read_example
from agentltl_guard.policy.kinds import RuleReader
from agentltl_guard.policy.rules import MODES, Policy, Predicates, Rule, check_choice
from agentltl_guard.policy.schema import checked

PROJECT_FILE = "AGENTLTL.yaml"
MAX_RULES = 10_000


def policy_from_dict(data: Mapping[str, Any], predicates: Predicates) -> Policy:
    return _Loader(predicates).policy(Document(data))


def policy_from_file(
    path: str | os.PathLike[str], predicates: Predicates, unsatisfiable: list[PolicyError] | None = None
) -> Policy:
    """Given a list, rules that no run can satisfy go there and are left out. That is for lint alone."""
    return _Loader(predicates, unsatisfiable).policy(read_document(path))


def library() -> dict[str, Path]:
    """Our own rules, and under other names those of agentltl-coding, if it is installed."""
    peer = find_spec("agentltl_coding")
    folders = [Path(origin).with_name("library") for origin in (peer and peer.origin, __file__) if origin]
    return {file.stem: file for folder in folders for file in sorted(folder.glob("*.yaml"))}


class _Loader:
    def __init__(self, predicates: Predicates, unsatisfiable: list[PolicyError] | None = None) -> None:
        self.predicates, self.unsatisfiable = predicates, unsatisfiable
        self.rules: dict[str, tuple[Rule, RuleReader]] = {}
        self.bundles: dict[str, list[str]] = {}  # the ids that each library entry has brought in
        self.states: list[str] = []
        self.tools: dict[str, Any] = {}

    def policy(self, document: Document) -> Policy:
        file = checked(schema.File, document.data, document, ())
        if file.rules is None and not (file.use or file.include):
            raise document.error((), "The policy has no `rules` and no `use`, so it would enforce nothing.")
        settings = checked(schema.Settings, file.settings or {}, document, ("settings",))
        try:
            check_choice("mode", settings.mode, MODES)
        except PolicyError as error:
            raise document.error(("settings", "mode"), str(error)) from None
        self.defaults = {"scope": settings.scope}
        self._read(document, file, {})
        self._disable(file.disable or [])
        self.context = file.context or []
        self.examples = [
            read_example(document, ("examples", index), entry, list(self.rules))
            for index, entry in enumerate(file.examples or ())
        ]
        policy = self._compiled(document, settings)
        own = {id for id, (_, reader) in self.rules.items() if reader.document is document}
        for rule, _, message in dict.fromkeys(misspelt_commands(policy) if policy.root else ()):
            if rule in own:
                warnings.warn(f"In rule {rule!r}: {message}", PolicyWarning, stacklevel=2)
        return policy

    def _compiled(self, document: Document, settings: schema.Settings) -> Policy:
        shell_tools = settings.shell_tools
        is_project = os.path.basename(document.source) == PROJECT_FILE
        root = os.path.join(os.path.dirname(document.source), settings.root or "")
        try:
            return Policy(
                [rule for rule, _ in self.rules.values()],
                **settings.model_dump(include={"mode", "retries", "finish_retries", "announce", "failed_when"}),
                read_only=settings.read_only,
                context=self.context,
                examples=self.examples,
                states=self.states,
                shell_tools=shell_tools if isinstance(shell_tools, dict) else dict.fromkeys(shell_tools, "command"),
                tools=self.tools,
                root=os.path.abspath(root) if settings.root or is_project else None,
            )
        except PolicyError as error:
            if error.rule not in self.rules:
                raise document.error(("tools",), str(error)) from None
            reader = self.rules[error.rule][1]
            placed = reader.document.error((*reader.at, reader.kind), str(error))
            if self.unsatisfiable is None or not isinstance(error, Unsatisfiable):
                raise placed from None
            placed.rule = error.rule
            self.unsatisfiable.append(placed)
        del self.rules[reader.id]
        return self._compiled(document, settings)

    def _read(self, document: Document, file: schema.File, overrides: Mapping[str, Any]) -> list[str]:
        """A file's own rule replaces a library rule with the same id."""
        if len(file.rules or ()) > MAX_RULES:
            raise document.error(("rules",), f"The policy has more than {MAX_RULES:,} rules.")
        used = [
            id
            for key in ("include", "use")
            for index, entry in enumerate(getattr(file, key) or ())
            for id in self._use(document, (key, index), entry, overrides)
        ]
        self.states += file.states or []
        self.tools |= file.tools or {}
        own: dict[str, tuple[Rule, RuleReader]] = {}
        for index, entry in enumerate(file.rules or ()):
            reader = RuleReader(document, ("rules", index), entry, self.predicates)
            if reader.id in own:
                raise reader.fault((*reader.at, "id"), "Two rules have this id.")
            own[reader.id] = (reader.rule(self.defaults, overrides), reader)
        self.rules |= own
        return [*used, *own]

    def _use(self, document: Document, at: Location, entry: Any, overrides: Mapping[str, Any]) -> list[str]:
        name, given = next(iter(entry.items())) if isinstance(entry, Mapping) and len(entry) == 1 else (entry, {})
        known = library()
        if not isinstance(name, str) or name not in known:
            hint = did_you_mean(str(name), list(known)) or " For one of AgentLTL's, install agentltl-coding."
            raise document.error(at, f"The library has no rule {name!r}.{hint}")
        options = checked(schema.Options, given or {}, document, (*at, name)).model_dump(exclude_none=True)
        try:
            bundle = read_document(known[name])
            file = checked(schema.File, bundle.data, bundle, ())
            self.bundles[name] = self._read(bundle, file, {**options, **overrides})
        except PolicyError as error:
            raise document.error(at, str(error)) from None
        return self.bundles[name]

    def _disable(self, names: list[str]) -> None:
        known = [*self.rules, *self.bundles, "memory-first"]  # the last is built into AgentLTL's hooks
        for name in names:
            if name not in known:
                message = f"`disable` names no rule: {name!r}.{did_you_mean(name, known)}"
                warnings.warn(message, PolicyWarning, stacklevel=2)
            for id in [name] if name in self.rules else self.bundles.get(name, []):
                self.rules.pop(id, None)
