"""Read a program's words as its own option parser does. The notation of specs is described in tables/__init__.py."""

import re
from typing import Any

from agentltl_guard.shell.expansion import glob_shape
from agentltl_guard.shell.shapes import ANY, BELOW, NAME, has_holes
from agentltl_guard.shell.values import Pattern, Place, Value, from_shape, known_part

FLAG, COUNT, VALUE, LIST, SUFFIX, ATTACHED = "", "+", "=", "=*", "?", "=?"
PATH = "/"
_OPTION = re.compile(r"(?:(\w+):)?(.+?)(=\*|=\?|[=+?]|)([/~]?)").fullmatch
_SLOT = re.compile(r"<(--)?(\w+)(\*?)([/~]?)(?:!([\w,]+))?>").fullmatch


class Argument:
    """An option or a positional slot. A slot is skipped if one of the options in `unless` was given."""

    __slots__ = ("kind", "name", "role", "unless")

    def __init__(self, name: str, kind: str, role: str = "", unless: tuple[str, ...] = ()) -> None:
        self.name, self.kind, self.role, self.unless = name, kind, role, unless


class Spec:
    def __init__(self, tool: str, notation: str = "", parent: "Spec | None" = None) -> None:
        self.tool = tool
        self.options: dict[str, Argument] = dict(parent.shared) if parent else {}
        self.shared: dict[str, Argument] = dict(self.options)  # the options that are also accepted after a subcommand
        self.slots: list[Argument] = []
        self.after_dashes: Argument | None = None
        self.traits: dict[str, str] = {name: "" for name in ("exact", "single") if parent and name in parent.traits}
        self.arguments: dict[str, Argument] = dict(parent.arguments) if parent else {}
        self.defaults: dict[str, Any] = dict(parent.defaults) if parent else {}
        for token in notation.split():
            if token.startswith("@"):
                self.traits[token[1:].partition(":")[0]] = token.partition(":")[2]
            elif slot := _SLOT(token):
                argument = Argument(slot[2], LIST if slot[3] else VALUE, slot[4], tuple((slot[5] or "").split(",")))
                self.arguments[argument.name] = argument
                self.slots += [] if slot[1] else [argument]
                self.after_dashes = argument if slot[1] else self.after_dashes
            elif option := _OPTION(token):
                flags = option[2].split(",")
                name = option[1] or next((flag for flag in flags if len(flag) > 2), flags[0]).lstrip("-")
                self.add(flags, Argument(name.replace("-", "_"), option[3], option[4]), "local" not in self.traits)

    def add(self, flags: list[str], option: Argument, shared: bool) -> None:
        self.arguments[option.name] = option
        self.defaults.pop(option.name, None)
        if option.kind in (FLAG, SUFFIX, COUNT):
            self.defaults[option.name] = 0 if option.kind == COUNT else False
        for flag in flags:
            self.options[flag] = option
            if shared:
                self.shared[flag] = option

    def may_be_option(self, shape: str) -> bool:
        """`"$dir/file"` can only be an option with a value."""
        return "/" not in shape or any(option.kind for option in self.options.values())

    def lookup(self, flag: str) -> list[Argument]:
        """An abbreviation that fits several options counts as all of them: some version may have only one."""
        if flag in self.options:
            return [self.options[flag]]
        if "single" in self.traits:
            return [self.options[flag[1:]]] if flag[1:] in self.options else []
        return [] if "exact" in self.traits else [each for name, each in self.options.items() if name.startswith(flag)]


class Reading:
    """The arguments of one call, as they are found."""

    def __init__(self, place: Place) -> None:
        self.place = place
        self.found: dict[str, Any] = {}
        self.operands: list[Value] = []
        self.dashes: int | None = None  # how many operands came before `--`
        self.doubt: Pattern | None = None  # a word that may hold any option
        self.strange: list[Value] = []  # options that the spec does not have

    def read(self, spec: Spec, words: list[Value], *, stop: bool) -> list[Value]:
        """With `stop`, return the words from the first operand on."""
        pending = words[::-1]
        while pending:
            word = pending.pop()
            text = word if isinstance(word, str) else known_part(word)
            if text == "--":
                self.dashes = len(self.operands)
                break
            if not isinstance(word, str) and (word.splits or (text[0] == ANY and spec.may_be_option(text))):
                self.doubt = word
            if text.startswith("-") and len(text) > 1:
                self._option(spec, word, text, pending)
                if "last" in spec.traits and not self.found.keys().isdisjoint(spec.traits["last"].split(",")):
                    break
            elif stop:
                pending.append(word)
                break
            else:
                self.operands.append(word)
        return pending[::-1]

    def _option(self, spec: Spec, word: Value, text: str, pending: list[Value]) -> None:
        flag, equals, attached = text.partition("=")
        if "number" in spec.traits and text[1:].isdigit():
            self.found[spec.traits["number"]] = text[1:]
        elif text[1] == "-" or "single" in spec.traits or (len(flag) > 2 and flag in spec.options):
            if options := spec.lookup(flag):
                for option in options[:1] if any(each.kind for each in options) and len(options) > 1 else options:
                    self._set(spec, option, from_shape(attached, word) if equals else None, pending)
            elif flag.startswith("--no-") and (negated := spec.options.get(f"--{flag[5:]}")):
                self.found.pop(negated.name, None)
            else:
                self._strange(word, flag)
        else:
            for at, letter in enumerate(text[1:], 2):
                if not (short := spec.options.get(f"-{letter}")):
                    self._strange(word, letter)
                elif short.kind in (FLAG, COUNT) and text[at : at + 1] != "=":
                    self._set(spec, short, None, pending)
                else:
                    rest = text[at:].removeprefix("=") if "exact" in spec.traits else text[at:]
                    self._set(spec, short, from_shape(rest, word) if text[at:] else None, pending)
                    break

    def _strange(self, word: Value, flag: str) -> None:
        if isinstance(word, Pattern) and has_holes(flag):
            self.doubt = word
        if not self.strange or self.strange[-1] is not word:
            self.strange.append(word)

    def _set(self, spec: Spec, option: Argument, value: Value | None, pending: list[Value]) -> None:
        name, kind = option.name, option.kind
        if kind == COUNT:
            self.found[name] = self.found.get(name, 0) + 1
        elif kind == FLAG:
            is_off = isinstance(value, str) and value.lower() in ("false", "f", "0") and "exact" in spec.traits
            self.found[name] = _either(value) if isinstance(value, Pattern) else not is_off
        elif kind == SUFFIX:
            self.found |= {name: True} if value is None else {name: True, f"{name}_suffix": value}
        elif value is None and (kind == ATTACHED or not pending):
            self.found[name] = [] if kind == LIST else kind == ATTACHED or ""
        else:
            value = pending.pop() if value is None else value
            if isinstance(value, Pattern) and value.splits:
                self.doubt = value
            if name == spec.traits.get("cd"):
                self.found[name], self.place = self._typed(option, value), self.place.moved(value)
            elif kind == LIST:
                self.found[name] = self._listed(name)
                self.found[name].append(self._typed(option, value))
            else:
                self.found[name] = self._typed(option, value)

    def _listed(self, name: str) -> list[Any]:
        found = self.found.get(name)
        return found if isinstance(found, list) else []

    def _typed(self, argument: Argument, value: Value, deep: bool = False) -> Any:
        if argument.role == PATH and value not in ("-", ""):
            return self.place.path(value, deep)
        return self.place.operand(value) if argument.role else value

    def arguments(self, spec: Spec) -> dict[str, Any]:
        args = spec.defaults | self.found
        if self.doubt:
            anything = Pattern(
                self.doubt.text, ANY if self.doubt.splits else ANY + known_part(self.doubt).rpartition(ANY)[2]
            )
            for option in spec.options.values():
                if option.kind == LIST:
                    args[option.name] = [*self._listed(option.name), self._typed(option, anything)]
                elif args.get(option.name) is not True:
                    args[option.name] = (
                        _either(anything) if option.kind in (FLAG, SUFFIX) else self._typed(option, anything)
                    )
        deep = spec.traits.get("deep") == "" or any(map(args.get, spec.traits.get("deep", "").split(",")))
        operands = list(map(_pathspec, self.operands)) if "pathspec" in spec.traits else self.operands
        if spec.after_dashes and self.dashes is not None:
            operands, paths = operands[: self.dashes], operands[self.dashes :]
            args[spec.after_dashes.name] = [self._typed(spec.after_dashes, each, deep) for each in paths]
        slots = [slot for slot in spec.slots if self.found.keys().isdisjoint(slot.unless)]
        if extra := self.strange + self._fill(slots, operands, args, deep):
            args["extra_args"] = list(map(self.place.operand, extra))
        return args

    def _fill(self, slots: list[Argument], operands: list[Value], args: dict[str, Any], deep: bool) -> list[Value]:
        """Give the operands to the slots, and return those left over."""
        shifted: Value | None = None  # after a word that may be several or none, any later word may land in any slot
        for at, slot in enumerate(slots):
            if slot.kind == LIST:
                end = max(len(operands) - (len(slots) - at - 1), 0)
                taken = operands[: end + (end < len(operands) and getattr(operands[end], "many", False))]
                args[slot.name] = self._listed(slot.name) + [self._typed(slot, each, deep) for each in taken]
                operands = operands[end:]
            elif operands:
                word = operands[0]
                shifted = shifted or (word if isinstance(word, Pattern) and word.many else None)
                args[slot.name] = self._typed(slot, shifted or word, deep)
                operands = operands if shifted and at + 1 < len(slots) else operands[1:]
        return operands


def _pathspec(word: Value) -> Value:
    """git expands globs itself, across folders, and `:/` starts at the top."""
    if not isinstance(word, str) or not re.search(r"^:|[*?[]", word):
        return word
    return Pattern(word, ANY if word[0] == ":" else glob_shape(word, hidden=True).replace(NAME, BELOW))


def _either(source: Pattern) -> Pattern:
    return Pattern(source.text, "true", "false")
