"""The commands that a policy adds under `tools:`."""

from collections.abc import Mapping
from typing import Any

from agentltl_guard.errors import PolicyError, did_you_mean
from agentltl_guard.shell.specs import COUNT, FLAG, LIST, PATH, VALUE, Argument, Spec
from agentltl_guard.tool_names import tool_name

Entry = Mapping[str, Any]

_KIND_OF_TYPE = {"str": VALUE, "int": VALUE, "bool": FLAG, "count": COUNT, "list": LIST}
_KIND_OF_NARGS = {None: VALUE, "?": VALUE, 1: VALUE, "*": LIST, "+": LIST, "...": LIST}
_PATH_NAMES = {
    "path", "paths", "file", "files", "file_path", "notebook_path", "directory", "sources", "destination", "input",
    "destination_dir", "output", "archive", "if", "of", "patches", "patchfile", "script_file", "program_file",
}  # fmt: skip

# The keys of each mapping, with the types of their values.
_COMMAND_KEYS: Entry = {
    "tool": str, "aliases": list, "posix": bool, "extend": bool, "options": list, "positionals": list,
    "subcommands": Mapping, "help": str, "description": str,
}  # fmt: skip
_ARGUMENT_KEYS: Entry = {"type": str, "path": bool, "help": str, "choices": list}
_OPTION_KEYS: Entry = {**_ARGUMENT_KEYS, "flags": list, "dest": str, "global": bool}
_SLOT_KEYS: Entry = {**_ARGUMENT_KEYS, "name": str, "nargs": str | int}
_CHOICES: Entry = {"type": _KIND_OF_TYPE, "nargs": _KIND_OF_NARGS}


def checked_command(entry: object, command: str) -> Entry:
    return _checked({} if entry is None else entry, _COMMAND_KEYS, command)


def _checked(entry: object, keys: Entry, command: str) -> Entry:
    if not isinstance(entry, Mapping):
        raise PolicyError(f"tools: {command}: expected a mapping, got {entry!r:.60}.")
    for key, value in entry.items():
        if key not in keys:
            hint = did_you_mean(str(key), list(keys))
            raise PolicyError(f"tools: {command}: the key {key!r} is not supported.{hint}")
        if not isinstance(value, keys[key]) or (key in _CHOICES and value not in _CHOICES[key]):
            raise PolicyError(f"tools: {command}: {key!r} cannot be {value!r:.60}.")
    return entry


def extend(spec: Spec, entry: Entry) -> None:
    for option in entry.get("options", ()):
        _add_option(spec, _checked(option, _OPTION_KEYS, spec.tool))
    if slots := [_slot(spec, _checked(each, _SLOT_KEYS, spec.tool)) for each in entry.get("positionals", ())]:
        spec.slots = slots
        spec.arguments |= {slot.name: slot for slot in slots}
    if entry.get("options") and spec.has_only_argv:  # without a slot, its calls would not carry the new options
        spec.slots = [Argument("extra_args", LIST)]
    if entry.get("posix"):
        spec.traits["posix"] = ""
    spec.tool = entry.get("tool", spec.tool)


def _add_option(spec: Spec, option: Entry) -> None:
    flags = option.get("flags")
    if not flags or not all(isinstance(flag, str) and flag.startswith("-") and flag.strip("-") for flag in flags):
        raise PolicyError(f"tools: {spec.tool}: an option needs 'flags' that start with a dash, got {flags!r:.60}.")
    long_flag = next((flag for flag in flags if flag.startswith("--")), flags[0])
    argument = _argument(option, option.get("dest") or tool_name(long_flag), _KIND_OF_TYPE[option.get("type", "str")])
    spec.add(flags, argument, shared=option.get("global", False))


def _slot(spec: Spec, slot: Entry) -> Argument:
    if not slot.get("name"):
        raise PolicyError(f"tools: {spec.tool}: a positional needs a 'name'.")
    return _argument(slot, slot["name"], _KIND_OF_NARGS[slot.get("nargs")])


def _argument(entry: Entry, name: str, kind: str) -> Argument:
    return Argument(name, kind, PATH if entry.get("path", name in _PATH_NAMES) else "")
