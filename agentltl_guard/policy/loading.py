"""From a policy file, with the library rules that it uses, to the arguments of a policy."""

import os
import warnings
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from agentltl_guard.errors import PolicyError, PolicyWarning, did_you_mean
from agentltl_guard.policy import schema
from agentltl_guard.policy.documents import Document, Location, read_document
from agentltl_guard.policy.example_reader import read_example
from agentltl_guard.policy.kinds import RuleEntry, read_remember, read_rule
from agentltl_guard.policy.placeholders import with_options
from agentltl_guard.policy.schema import checked, keys_of
from agentltl_guard.policy.settings import Predicates
from agentltl_guard.policy.targets import TargetReader

PROJECT_FILE = "AGENTLTL.yaml"
MAX_RULES = 10_000

_PLAIN_SETTINGS = {"mode", "retries", "finish_retries", "announce", "failed_when", "read_only", "paths"}


class Loaded(NamedTuple):
    document: Document
    rules: dict[str, RuleEntry]
    options: dict[str, Any]  # the keywords of `Policy`

    def placed(self, error: PolicyError) -> PolicyError:
        """An error that building the policy gave, with its place in the file."""
        entry = None if error.rule is None else self.rules.get(error.rule)
        if entry is None:
            found = self.document.error(error.keys or ("tools",), str(error))
        else:
            found = entry.document.error((*entry.at, *(error.keys or [entry.kind])), str(error))
        placed = type(error)(str(found))
        placed.rule = error.rule
        return placed


def load(document: Document, predicates: Predicates) -> Loaded:
    file = _file(document, {})
    if file.rules is None and not (file.use or file.include):
        raise document.error((), "The policy has no `rules` and no `use`, so it would enforce nothing.")
    settings = checked(schema.Settings, file.settings or {}, document, ("settings",))
    loader = _Loader(predicates, {"scope": settings.scope})
    loader.read(document, file, {})
    loader.disable(file.disable or [])
    examples = [
        read_example(document, ("examples", index), entry, list(loader.rules))
        for index, entry in enumerate(file.examples or ())
    ]
    shell_tools = settings.shell_tools
    options = {
        **settings.model_dump(include=_PLAIN_SETTINGS),
        "shell_tools": shell_tools if isinstance(shell_tools, dict) else dict.fromkeys(shell_tools, "command"),
        "root": _root(document, settings),
        "predicates": predicates,
        "examples": examples,
        **loader.declarations,
    }
    return Loaded(document, loader.rules, options)


def library() -> dict[str, Path]:
    """Our own rules, and under other names those of agentltl-coding, if it is installed."""
    peer = find_spec("agentltl_coding")
    folders = [Path(origin).with_name("library") for origin in (peer and peer.origin, __file__) if origin]
    return {file.stem: file for folder in folders for file in sorted(folder.glob("*.yaml"))}


def _file(document: Document, options: Mapping[str, Any]) -> schema.File:
    return checked(schema.File, with_options(document.data, options), document, ())


def _root(document: Document, settings: schema.Settings) -> str | None:
    if not settings.root and os.path.basename(document.source) != PROJECT_FILE:
        return None
    return os.path.abspath(os.path.join(os.path.dirname(document.source), os.path.expanduser(settings.root or "")))


class _Loader:
    """Gathers what a file and the library files that it uses declare."""

    def __init__(self, predicates: Predicates, defaults: Mapping[str, Any]) -> None:
        self.predicates = predicates
        self.defaults = defaults  # for options that a rule does not give
        self.rules: dict[str, RuleEntry] = {}
        self.bundles: dict[str, list[str]] = {}  # the ids that each library entry has brought in
        self.declarations: dict[str, Any] = {"states": [], "context": [], "tools": {}, "let": {}, "remember": {}}

    def read(self, document: Document, file: schema.File, overrides: Mapping[str, Any]) -> list[str]:
        """Returns the ids that it brought in. A file's own rule replaces a library rule with the same id."""
        if len(file.rules or ()) > MAX_RULES:
            raise document.error(("rules",), f"The policy has more than {MAX_RULES:,} rules.")
        used: list[str] = []
        for key, entries in [("include", file.include), ("use", file.use)]:
            for index, entry in enumerate(entries or ()):
                used += self._use(document, (key, index), entry, overrides)
        result_names = self._declare(document, file)
        own: dict[str, RuleEntry] = {}
        for index, given in enumerate(file.rules or ()):
            rule = read_rule(document, ("rules", index), given, self.predicates, result_names)
            if rule.id in own:
                raise document.error((*rule.at, "id"), f"Rule {rule.id!r}: Two rules have this id.")
            own[rule.id] = rule._replace(options={**self.defaults, **rule.options, **overrides})
        self.rules |= own
        return [*used, *own]

    def _declare(self, document: Document, file: schema.File) -> set[str]:
        """Returns the names through which an expression reads a result."""
        reader = TargetReader(document, "In `let`")
        self.declarations["states"] += file.states or []
        self.declarations["context"] += file.context or []
        self.declarations["tools"] |= file.tools or {}
        self.declarations["let"] |= reader.lets(file.let or {}, ("let",))
        for name, entry in (file.remember or {}).items():
            self.declarations["remember"][name] = read_remember(
                document, ("remember", name), entry, reader.result_names
            )
        return reader.result_names

    def _use(self, document: Document, at: Location, entry: Any, overrides: Mapping[str, Any]) -> list[str]:
        name, given = next(iter(entry.items())) if isinstance(entry, Mapping) and len(entry) == 1 else (entry, {})
        known = library()
        if not isinstance(name, str) or name not in known:
            hint = did_you_mean(str(name), known) or " For one of AgentLTL's, install agentltl-coding."
            raise document.error(at, f"The library has no rule {name!r}.{hint}")
        if not isinstance(given or {}, Mapping):
            raise document.error((*at, name), "Expected a mapping of options, such as {mode: ask}.")
        own_options = {key: value for key, value in (given or {}).items() if key not in keys_of(schema.Options)}
        rule_options = {key: value for key, value in (given or {}).items() if key not in own_options}
        rule_options = checked(schema.Options, rule_options, document, (*at, name)).model_dump(exclude_none=True)
        try:
            bundle = read_document(known[name])
            self.bundles[name] = self.read(bundle, _file(bundle, own_options), {**rule_options, **overrides})
        except PolicyError as error:
            raise document.error(at, str(error)) from None
        return self.bundles[name]

    def disable(self, names: list[str]) -> None:
        known = [*self.rules, *self.bundles, "memory-first"]  # the last is built into AgentLTL's hooks
        for name in names:
            if name not in known:
                message = f"`disable` names no rule: {name!r}.{did_you_mean(name, known)}"
                warnings.warn(message, PolicyWarning, stacklevel=2)
            for id in [name] if name in self.rules else self.bundles.get(name, []):
                self.rules.pop(id, None)
