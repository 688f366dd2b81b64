"""The options and operands that a program takes. Their notation is described in tables/__init__.py."""

import re
from typing import Any

# The kinds of argument, and the roles of their values, by their marks in the notation.
FLAG, COUNT, VALUE, LIST, SUFFIX, ATTACHED = "", "+", "=", "=*", "?", "=?"
PATH = "/"

_OPTION = re.compile(r"(?:(?P<name>\w+):)?(?P<flags>.+?)(?P<kind>=\*|=\?|[=+?]|)(?P<role>[/~]?)")
_SLOT = re.compile(r"<(?P<dashes>--)?(?P<name>\w+)(?P<many>\*?)(?P<role>[/~]?)(?:!(?P<unless>[\w,]+))?>")
_INHERITED_TRAITS = ("exact", "single")


class Argument:
    """An option or a slot for operands. A slot is skipped if one of the options in `unless` was given."""

    __slots__ = ("kind", "name", "role", "unless")

    def __init__(self, name: str, kind: str, role: str = "", unless: tuple[str, ...] = ()) -> None:
        self.name = name
        self.kind = kind
        self.role = role
        self.unless = unless


class Spec:
    def __init__(self, tool: str, notation: str = "", parent: "Spec | None" = None) -> None:
        self.tool = tool
        self.is_built_in = bool(notation)  # a policy has not replaced its arguments by its own
        self.options: dict[str, Argument] = dict(parent.shared) if parent else {}  # by flag
        self.shared: dict[str, Argument] = dict(self.options)  # the options that are also accepted after a subcommand
        self.slots: list[Argument] = []
        self.after_dashes: Argument | None = None
        self.traits: dict[str, str] = {name: "" for name in _INHERITED_TRAITS if parent and name in parent.traits}
        self.arguments: dict[str, Argument] = dict(parent.arguments) if parent else {}  # by name
        self.defaults: dict[str, Any] = dict(parent.defaults) if parent else {}
        for token in notation.split():
            self._read(token)

    def _read(self, token: str) -> None:
        if token.startswith("@"):
            name, _, value = token[1:].partition(":")
            self.traits[name] = value
        elif slot := _SLOT.fullmatch(token):
            unless = tuple(slot["unless"].split(",")) if slot["unless"] else ()
            argument = Argument(slot["name"], LIST if slot["many"] else VALUE, slot["role"], unless)
            self.arguments[argument.name] = argument
            if slot["dashes"]:
                self.after_dashes = argument
            else:
                self.slots.append(argument)
        elif option := _OPTION.fullmatch(token):
            flags = option["flags"].split(",")
            long_flag = next((flag for flag in flags if len(flag) > 2), flags[0])
            name = option["name"] or long_flag.lstrip("-").replace("-", "_")
            self.add(flags, Argument(name, option["kind"], option["role"]), shared="local" not in self.traits)

    def add(self, flags: list[str], option: Argument, *, shared: bool) -> None:
        self.arguments[option.name] = option
        self.defaults.pop(option.name, None)
        if option.kind in (FLAG, SUFFIX, COUNT):
            self.defaults[option.name] = 0 if option.kind == COUNT else False
        for flag in flags:
            self.options[flag] = option
            if shared:
                self.shared[flag] = option

    @property
    def has_only_argv(self) -> bool:
        return "argv" in self.traits and not self.slots

    def may_be_option(self, shape: str) -> bool:
        """`"$dir/file"` can only be an option with a value."""
        return "/" not in shape or any(option.kind != FLAG for option in self.options.values())

    def lookup(self, flag: str) -> list[Argument]:
        """An abbreviation that fits several options counts as all of them: some version may have only one."""
        if flag in self.options:
            return [self.options[flag]]
        if "single" in self.traits:
            return [self.options[flag[1:]]] if flag[1:] in self.options else []
        if "exact" in self.traits:
            return []
        return [option for name, option in self.options.items() if name.startswith(flag)]
