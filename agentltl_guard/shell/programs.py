"""The programs that are known, from the tables and from a policy's `tools:`, and the call that each one stands for."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from agentltl_guard.errors import PolicyError, did_you_mean
from agentltl_guard.shell.nodes import Unreadable
from agentltl_guard.shell.options import COUNT, FLAG, LIST, PATH, SUFFIX, VALUE, Argument, Reading, Spec
from agentltl_guard.shell.quirks import AFTER, BEFORE
from agentltl_guard.shell.shapes import has_holes
from agentltl_guard.shell.tables import entries
from agentltl_guard.shell.values import Pattern, Place, Value, known_part
from agentltl_guard.tool_names import tool_name

COMMON_ARGUMENTS = ("redirect_to", "overwrite_to", "redirect_from", "extra_args")
_SPELLINGS = {":": "true", ".": "source", "[": "test"}
_KINDS = {"str": VALUE, "int": VALUE, "bool": FLAG, "count": COUNT, "list": LIST}
_NARGS = {None: VALUE, "?": VALUE, 1: VALUE, "*": LIST, "+": LIST, "...": LIST}
_PATH_NAMES = {
    "path", "paths", "file", "files", "file_path", "notebook_path", "directory", "sources", "destination", "input",
    "destination_dir", "output", "archive", "if", "of", "patches", "patchfile", "script_file", "program_file",
}  # fmt: skip
_COMMAND_KEYS: dict[str, Any] = {
    "tool": str, "aliases": list, "posix": bool, "extend": bool, "options": list, "positionals": list,
    "subcommands": Mapping, "help": str, "description": str,
}  # fmt: skip
_ARGUMENT_KEYS: dict[str, Any] = {"type": str, "path": bool, "help": str, "choices": list}
_OPTION_KEYS = _ARGUMENT_KEYS | {"flags": list, "dest": str, "global": bool}
_SLOT_KEYS = _ARGUMENT_KEYS | {"name": str, "nargs": str | int}


@cache
def _groups() -> frozenset[str]:
    return frozenset(key.rpartition(" ")[0] for key in entries())


def program_name(word: Value) -> str:
    name = known_part(word).rpartition("/")[2]
    if isinstance(word, Pattern) and has_holes(name):
        raise Unreadable(f"the program {word.text[:60]!r} is not known until the line runs")
    return (
        name.rstrip("0123456789.")
        if name.startswith(("python2", "python3", "pip2", "pip3")) and name[-1].isdigit()
        else _SPELLINGS.get(name, name)
    )


class Programs:
    """A key is a program and its subcommands, such as `git stash pop`."""

    def __init__(self, tools: Mapping[str, Any]) -> None:
        self.notations, self.groups = dict(entries()), set(_groups())
        self.added: dict[str, Mapping[str, Any]] = {}
        self.specs: dict[str, Spec] = {}
        self._add(tools, "")

    def spec(self, key: str) -> Spec:
        if key not in self.specs:
            above, _, last = key.rpartition(" ")
            parent = self.spec(above) if above else None
            # `uv run` is the tool `uv`, like every other use of a program that only has `argv`.
            keeps_name = parent and "argv" in parent.traits and key not in self.added
            name = last if not parent else parent.tool if keeps_name else f"{parent.tool}_{last}"
            spec = Spec(tool_name(name), self.notations[key], parent)
            if key in self.added:
                _apply(self.added[key], spec)
            self.specs[key] = spec
        return self.specs[key]

    def _key(self, name: str) -> str:
        notation = self.notations.get(name, "")
        return notation[1:] if notation.startswith("=") else name

    def all_specs(self) -> dict[str, Spec]:
        return {spec.tool: spec for spec in map(self.spec, dict.fromkeys(map(self._key, self.notations)))}

    def arguments_of(self, spec: Spec) -> list[str]:
        if "argv" in spec.traits and not spec.slots:
            return ["argv", *COMMON_ARGUMENTS]
        suffixes = [f"{name}_suffix" for name, each in spec.arguments.items() if each.kind == SUFFIX]
        return [
            *spec.arguments,
            *suffixes,
            *spec.traits.get("adds", "").split(),
            *spec.traits.keys() & {"argv"},
            *COMMON_ARGUMENTS,
        ]

    def call(self, name: str, words: list[Value], place: Place) -> tuple[str, dict[str, Any], Spec | None, Reading]:
        key, reading = self._key(name), Reading(place)
        if key not in self.notations:
            if name.startswith("git-") and f"git {name[4:]}" in self.notations:  # as it is in git's own folder
                return self.call("git", [name[4:], *words], place)
            return tool_name(name), {"argv": list(map(place.operand, words))}, None, reading
        rest = BEFORE[key](words) if key in BEFORE and self.notations[key] else words
        key, rest = self._subcommand(key, rest, reading) if key in self.groups else (key, rest)
        spec = self.spec(key)
        if rest and key in self.groups and not spec.slots and "argv" not in spec.traits:  # one that is in no table
            reading.read(spec, rest, stop=False)
            args = spec.defaults | reading.found | {"argv": list(map(place.operand, words))}
            return tool_name(f"{spec.tool}_{rest[0]}"), args, None, reading
        rest = reading.read(spec, rest, stop="posix" in spec.traits)
        reading.operands += rest
        args = reading.arguments(spec) if spec.slots or "argv" not in spec.traits else {}
        if "argv" in spec.traits:
            args["argv"] = list(map(place.operand, words))
        if key in AFTER and self.notations[key]:
            AFTER[key](args, reading)
        return spec.tool, args, spec, reading

    def _subcommand(self, key: str, rest: list[Value], reading: Reading) -> tuple[str, list[Value]]:
        """The key of the innermost subcommand that is in the tables, and the words after it."""
        while key in self.groups and (rest := reading.read(spec := self.spec(key), rest, stop=True)):
            # An unknown option may take a value, and may belong to the subcommand.
            candidates = enumerate(rest[: 8 if reading.strange else 1])
            at = next((at for at, word in candidates if f"{key} {word}" in self.notations), None)
            if at is None and "default" in spec.traits:
                at, rest = 0, [spec.traits["default"], *rest]
            if at is None:
                if isinstance(rest[0], Pattern) and (reading.doubt or not spec.slots):
                    raise Unreadable(f"the subcommand of {key} is not known until the line runs")
                if key == "git" and any(
                    "alias." in known_part(each).lower() for each in reading.found.get("config", ())
                ):
                    raise Unreadable("it runs a git alias that it defines")
                break
            key, rest = self._key(f"{key} {rest[at]}"), reading.strange + rest[:at] + rest[at + 1 :]
            reading.strange, reading.dashes = [], None
        return key, rest

    def _add(self, commands: Any, above: str) -> None:
        if not isinstance(commands, Mapping) or above.count(" ") > 8:
            raise PolicyError(f"tools: expected a mapping from commands to their options, got {commands!r:.60}.")
        for name, given in commands.items():
            if not isinstance(name, str) or len(name.split()) != 1:
                raise PolicyError(f"tools: {name!r} is no command name. Put a subcommand under 'subcommands'.")
            key = self._key(f"{above} {name}".strip())
            entry = _checked({} if given is None else given, _COMMAND_KEYS, key)
            if entry.get("extend") is False:
                self.notations = {k: v for k, v in self.notations.items() if not f"{k} ".startswith(f"{key} ")}
                self.groups.discard(key)
            self.notations.setdefault(key, "")
            self.notations |= {f"{above} {alias}".strip(): f"={key}" for alias in entry.get("aliases", ())}
            self.added[key] = entry
            self.groups.add(above)
            self.spec(key)
            self._add(entry.get("subcommands", {}), key)


def _checked(entry: Any, keys: Mapping[str, Any], where: str) -> Mapping[str, Any]:
    if not isinstance(entry, Mapping):
        raise PolicyError(f"tools: {where}: expected a mapping, got {entry!r:.60}.")
    for key, value in entry.items():
        if key not in keys:
            raise PolicyError(f"tools: {where}: the key {key!r} is not supported.{did_you_mean(str(key), list(keys))}")
        if (
            not isinstance(value, keys[key])
            or (key == "type" and value not in _KINDS)
            or (key == "nargs" and value not in _NARGS)
        ):
            raise PolicyError(f"tools: {where}: {key!r} cannot be {value!r:.60}.")
    return entry


def _apply(entry: Mapping[str, Any], spec: Spec) -> None:
    def argument(given: Mapping[str, Any], name: str, kind: str) -> Argument:
        return Argument(name, kind, PATH if given.get("path", name in _PATH_NAMES) else "")

    where, spec.tool = spec.tool, entry.get("tool", spec.tool)
    spec.traits |= {"posix": ""} if entry.get("posix") else {}
    for option in (_checked(each, _OPTION_KEYS, where) for each in entry.get("options", ())):
        flags = option.get("flags")
        if not flags or not all(isinstance(flag, str) and flag.startswith("-") and flag.strip("-") for flag in flags):
            raise PolicyError(f"tools: {where}: an option needs 'flags' that start with a dash, got {flags!r:.60}.")
        name = option.get("dest") or tool_name(next((flag for flag in flags if flag.startswith("--")), flags[0]))
        spec.add(flags, argument(option, name, _KINDS[option.get("type", "str")]), option.get("global", False))
    slots = [_checked(each, _SLOT_KEYS, where) for each in entry.get("positionals", ())]
    if not all(slot.get("name") for slot in slots):
        raise PolicyError(f"tools: {where}: a positional needs a 'name'.")
    spec.slots = [argument(slot, slot["name"], _NARGS[slot.get("nargs")]) for slot in slots] or spec.slots
    spec.arguments |= {slot.name: slot for slot in spec.slots}
    if not spec.slots and entry.get("options") and "argv" in spec.traits:
        spec.slots = [Argument("extra_args", LIST)]
