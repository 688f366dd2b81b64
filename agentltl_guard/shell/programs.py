"""The programs that are known, from the tables and from a policy's `tools:`, and the call that each one stands for."""

import re
import shlex
from collections.abc import Mapping
from functools import cache
from posixpath import basename
from typing import Any, NamedTuple

from agentltl_guard.errors import PolicyError
from agentltl_guard.shell import custom, git
from agentltl_guard.shell.nodes import Unreadable
from agentltl_guard.shell.options import Args, Reading
from agentltl_guard.shell.places import Place
from agentltl_guard.shell.quirks import AFTER, BEFORE
from agentltl_guard.shell.shapes import has_holes
from agentltl_guard.shell.specs import SUFFIX, Spec
from agentltl_guard.shell.tables import entries
from agentltl_guard.shell.values import Pattern, Value, known_part
from agentltl_guard.tool_names import tool_name

MAX_SUBCOMMANDS = 8

_SPELLINGS = {":": "true", ".": "source", "[": "test"}


class Invocation(NamedTuple):
    """A program with its words, and the call that they stand for."""

    program: str
    words: list[Value]
    tool: str
    args: Args
    spec: Spec | None  # None if it is in no table
    reading: Reading


def program_name(word: Value) -> str:
    name = known_part(word).rpartition("/")[2]
    if isinstance(word, Pattern) and (has_holes(name) or len({basename(each) for each in word.shapes}) > 1):
        raise Unreadable(f"the program {word.text[:60]!r} is not known until the line runs")
    if name[-1:].isdigit() and (versioned := re.fullmatch(r"(python|pip)[23][\d.]*", name)):
        return versioned[1]
    return _SPELLINGS.get(name, name)


@cache
def _groups() -> frozenset[str]:
    return frozenset(key.rpartition(" ")[0] for key in entries())


class Programs:
    """A key is a program with its subcommands, such as `git stash pop`. A group is a key that has subcommands."""

    def __init__(self, tools: Mapping[str, Any]) -> None:
        self.notations = dict(entries())
        self.groups = set(_groups())
        self.added: dict[str, custom.Entry] = {}
        self.specs: dict[str, Spec] = {}
        self._add(tools, "")

    def spec(self, key: str) -> Spec:
        if key not in self.specs:
            self.specs[key] = self._new_spec(key)
        return self.specs[key]

    def _new_spec(self, key: str) -> Spec:
        above, _, name = key.rpartition(" ")
        parent = self.spec(above) if above else None
        if parent is not None:
            # `uv run` is the tool `uv`, like every other use of a program that only has `argv`.
            keeps_name = "argv" in parent.traits and key not in self.added
            name = parent.tool if keeps_name else f"{parent.tool}_{name}"
        spec = Spec(tool_name(name), self.notations[key], parent)
        if key in self.added:
            custom.extend(spec, self.added[key])
        return spec

    def _unaliased(self, key: str) -> str:
        notation = self.notations.get(key, "")
        return notation[1:] if notation.startswith("=") else key

    def all_specs(self) -> dict[str, Spec]:
        """By tool."""
        keys = dict.fromkeys(map(self._unaliased, self.notations))
        return {spec.tool: spec for spec in map(self.spec, keys)}

    @staticmethod
    def arguments_of(spec: Spec) -> list[str]:
        if spec.has_only_argv:
            return ["argv"]
        suffixes = [f"{name}_suffix" for name, each in spec.arguments.items() if each.kind == SUFFIX]
        argv = ["argv"] if "argv" in spec.traits else []
        return [*spec.arguments, *suffixes, *spec.traits.get("adds", "").split(), *argv]

    def invocation(self, program: str, words: list[Value], place: Place) -> Invocation:
        key = self._unaliased(program)
        reading = Reading(place)
        if key not in self.notations:
            subcommand = program.removeprefix("git-")
            if subcommand != program and f"git {subcommand}" in self.notations:  # as it is in git's own folder
                return self.invocation("git", [subcommand, *words], place)
            return Invocation(program, words, tool_name(program), _argv(words, place), None, reading)
        rest = BEFORE[key](words) if key in BEFORE and self.notations[key] else words
        key, rest = self._subcommand(key, rest, reading)
        spec = self.spec(key)
        is_unlisted_subcommand = rest and key in self.groups and not spec.slots and "argv" not in spec.traits
        if is_unlisted_subcommand and key == "git" and (meaning := _git_alias(rest[0], reading)):
            before = words[: len(words) - len(rest)]
            return self.invocation(program, [*before, *meaning, *rest[1:]], place)
        if is_unlisted_subcommand:
            reading.read(spec, rest, stop=False)
            args = spec.defaults | reading.found | _argv(words, place)
            return Invocation(program, words, tool_name(f"{spec.tool}_{rest[0]}"), args, None, reading)
        rest = reading.read(spec, rest, stop="posix" in spec.traits)
        reading.operands += rest
        args = {} if spec.has_only_argv else reading.arguments(spec)
        if "argv" in spec.traits:
            args |= _argv(words, place)
        if key in AFTER and self.notations[key]:
            AFTER[key](args, reading)
        return Invocation(program, words, spec.tool, args, spec, reading)

    def _subcommand(self, key: str, rest: list[Value], reading: Reading) -> tuple[str, list[Value]]:
        """The key of the innermost subcommand that is in the tables, and the words after it."""
        while key in self.groups:
            spec = self.spec(key)
            rest = reading.read(spec, rest, stop=True)
            if not rest:
                break
            # An unlisted option may take a value, and may belong to the subcommand.
            candidates = rest[:8] if reading.unlisted else rest[:1]
            at = next((at for at, word in enumerate(candidates) if f"{key} {word}" in self.notations), None)
            if at is None and "default" in spec.traits:
                at, rest = 0, [spec.traits["default"], *rest]
            if at is None:
                _check_subcommand(key, rest[0], spec, reading)
                break
            key = self._unaliased(f"{key} {rest[at]}")
            rest = reading.unlisted + rest[:at] + rest[at + 1 :]
            reading.unlisted, reading.dashes = [], None
        return key, rest

    def _add(self, commands: object, above: str) -> None:
        if not isinstance(commands, Mapping) or above.count(" ") > MAX_SUBCOMMANDS:
            raise PolicyError(f"tools: expected a mapping from commands to their options, got {commands!r:.60}.")
        for name, given in commands.items():
            if not isinstance(name, str) or len(name.split()) != 1:
                raise PolicyError(f"tools: {name!r} is no command name. Put a subcommand under 'subcommands'.")
            key = self._unaliased(f"{above} {name}".strip())
            entry = custom.checked_command(given, key)
            if entry.get("extend") is False:
                self._remove(key)
            self.notations.setdefault(key, "")
            self.notations |= {f"{above} {alias}".strip(): f"={key}" for alias in entry.get("aliases", ())}
            self.added[key] = entry
            self.groups.add(above)
            self.spec(key)  # a faulty entry fails now, not at the first call
            self._add(entry.get("subcommands", {}), key)

    def _remove(self, key: str) -> None:
        """With its subcommands."""
        for each in [each for each in self.notations if f"{each} ".startswith(f"{key} ")]:
            del self.notations[each]
        self.groups.discard(key)


def _argv(words: list[Value], place: Place) -> Args:
    return {"argv": list(map(place.operand, words))}


def _git_alias(name: Value, reading: Reading) -> list[str]:
    """The words that an alias stands for. Nothing for one that runs a script, into which no guard can see."""
    folder = reading.place.folder if reading.place.disk else None
    meaning = git.ask(folder, "config", "--get", f"alias.{name}") if folder and isinstance(name, str) else None
    words = [] if meaning is None or meaning.startswith("!") else shlex.split(meaning)
    return [] if words[:1] == [name] else words


def _check_subcommand(key: str, word: Value, spec: Spec, reading: Reading) -> None:
    """A word that names no subcommand in the tables must not be able to stand for one."""
    if isinstance(word, Pattern) and (reading.any_option or not spec.slots):
        raise Unreadable(f"the subcommand of {key}, {word.text[:60]!r}, is not known until the line runs")
    if key == "git" and any("alias." in known_part(each).lower() for each in reading.found.get("config", ())):
        raise Unreadable("it runs a git alias that it defines")
