"""Read a program's words as its own option parser does."""

import re
from typing import Any

from agentltl_guard.shell.places import Place
from agentltl_guard.shell.shapes import ANY, BELOW, NAME, glob_shape, has_holes
from agentltl_guard.shell.specs import ATTACHED, COUNT, FLAG, LIST, PATH, SUFFIX, Argument, Spec
from agentltl_guard.shell.values import Pattern, Value, either_boolean, is_many, known_part, piece_of

Args = dict[str, Any]


class Reading:
    """The arguments of one call, as they are found."""

    def __init__(self, place: Place) -> None:
        self.place = place
        self.found: Args = {}
        self.operands: list[Value] = []
        self.dashes: int | None = None  # how many operands came before `--`
        self.any_option: Pattern | None = None  # a word that may hold any option
        self.unlisted: list[Value] = []  # options that the spec does not have

    def read(self, spec: Spec, words: list[Value], *, stop: bool) -> list[Value]:
        """Returns the words after `--`, or with `stop` those from the first operand on."""
        pending = words[::-1]
        while pending:
            word = pending.pop()
            text = word if isinstance(word, str) else known_part(word)
            if text == "--":
                self.dashes = len(self.operands)
                break
            if isinstance(word, Pattern) and (word.splits or (text.startswith(ANY) and spec.may_be_option(text))):
                self.any_option = word
            if text.startswith("-") and len(text) > 1:
                self._option(spec, word, pending)
                if "last" in spec.traits and self.has_any(*spec.traits["last"].split(",")):
                    break
            elif stop:
                pending.append(word)
                break
            else:
                self.operands.append(word)
        return pending[::-1]

    def has_any(self, *options: str) -> bool:
        return not self.found.keys().isdisjoint(options)

    def _option(self, spec: Spec, word: Value, pending: list[Value]) -> None:
        text = known_part(word)
        flag = text.partition("=")[0]
        if "number" in spec.traits and text[1:].isdigit():
            self.found[spec.traits["number"]] = text[1:]
        elif text[1] == "-" or "single" in spec.traits or (len(flag) > 2 and flag in spec.options):
            self._long_option(spec, word, pending)
        else:
            self._short_options(spec, word, pending)

    def _long_option(self, spec: Spec, word: Value, pending: list[Value]) -> None:
        flag, equals, attached = known_part(word).partition("=")
        options = spec.lookup(flag)
        if any(option.kind != FLAG for option in options):
            del options[1:]  # only one of them can take the value
        for option in options:
            self._set(spec, option, piece_of(word, attached) if equals else None, pending)
        if options:
            return
        if flag.startswith("--no-") and (negated := spec.options.get(flag.replace("no-", "", 1))):
            self.found.pop(negated.name, None)
        else:
            self._note_unlisted(word, flag)

    def _short_options(self, spec: Spec, word: Value, pending: list[Value]) -> None:
        text = known_part(word)
        for end, letter in enumerate(text[1:], 2):
            option = spec.options.get(f"-{letter}")
            if option is None:
                self._note_unlisted(word, letter)
            elif option.kind in (FLAG, COUNT) and not text.startswith("=", end):
                self._set(spec, option, None, pending)
            else:
                attached = text[end:].removeprefix("=") if "exact" in spec.traits else text[end:]
                self._set(spec, option, piece_of(word, attached) if text[end:] else None, pending)
                return

    def _note_unlisted(self, word: Value, flag: str) -> None:
        if isinstance(word, Pattern) and has_holes(flag):
            self.any_option = word
        if not self.unlisted or self.unlisted[-1] is not word:
            self.unlisted.append(word)

    def _set(self, spec: Spec, option: Argument, attached: Value | None, pending: list[Value]) -> None:
        name, kind = option.name, option.kind
        if kind == COUNT:
            self.found[name] = self.found.get(name, 0) + 1
        elif kind == FLAG:
            self.found[name] = _flag_value(spec, attached)
        elif kind == SUFFIX:
            self.found[name] = True
            if attached is not None:
                self.found[f"{name}_suffix"] = attached
        elif attached is not None:
            self._set_value(spec, option, attached)
        elif kind == ATTACHED:
            self.found[name] = True
        elif pending:
            self._set_value(spec, option, pending.pop())
        else:
            self.found[name] = [] if kind == LIST else ""

    def _set_value(self, spec: Spec, option: Argument, value: Value) -> None:
        if isinstance(value, Pattern) and value.splits:
            self.any_option = value
        typed = self._typed(option, value)
        if option.kind == LIST:
            self.found[option.name] = self._listed(option.name)
            self.found[option.name].append(typed)
        else:
            self.found[option.name] = typed
        if option.name == spec.traits.get("cd"):
            self.place = self.place.moved(value)

    def _listed(self, name: str) -> list[Any]:
        found = self.found.get(name)
        return found if isinstance(found, list) else []

    def _typed(self, argument: Argument, value: Value, deep: bool = False) -> Any:
        if argument.role == PATH and value not in ("-", ""):
            return self.place.path(value, deep)
        return self.place.operand(value) if argument.role else value

    def arguments(self, spec: Spec) -> Args:
        args = spec.defaults | self.found
        if self.any_option:
            self._allow_for(self.any_option, spec, args)
        deep_with = spec.traits.get("deep")
        deep = deep_with is not None and (deep_with == "" or any(map(args.get, deep_with.split(","))))
        operands = list(map(_pathspec, self.operands)) if "pathspec" in spec.traits else self.operands
        if spec.after_dashes and self.dashes is not None:
            operands, paths = operands[: self.dashes], operands[self.dashes :]
            args[spec.after_dashes.name] = [self._typed(spec.after_dashes, each, deep) for each in paths]
        slots = [slot for slot in spec.slots if not (slot.unless and self.has_any(*slot.unless))]
        if extra := self.unlisted + self._fill(slots, operands, args, deep):
            args["extra_args"] = list(map(self.place.operand, extra))
        return args

    def _allow_for(self, word: Pattern, spec: Spec, args: Args) -> None:
        """The word may set any option."""
        ending = "" if word.splits else known_part(word).rpartition(ANY)[2]
        anything = Pattern(word.text, ANY + ending)
        for option in spec.options.values():
            if option.name == "dry_run":
                continue  # `git push -f "$remote"` is a forced push, though the word could make it a dry run
            if option.kind == LIST:
                args[option.name] = [*self._listed(option.name), self._typed(option, anything)]
            elif args.get(option.name) is not True:
                is_flag = option.kind in (FLAG, SUFFIX)
                args[option.name] = either_boolean(anything) if is_flag else self._typed(option, anything)

    def _fill(self, slots: list[Argument], operands: list[Value], args: Args, deep: bool) -> list[Value]:
        """Give the operands to the slots, and return those left over."""
        several: Value | None = None  # after a word that may be several or none, any later one may land in any slot
        for at, slot in enumerate(slots):
            slots_left = len(slots) - at - 1
            if slot.kind == LIST:
                end = max(len(operands) - slots_left, 0)
                spills_over = end < len(operands) and is_many(operands[end])
                taken = operands[: end + 1 if spills_over else end]
                args[slot.name] = self._listed(slot.name) + [self._typed(slot, each, deep) for each in taken]
                operands = operands[end:]
            elif operands:
                if several is None and is_many(operands[0]):
                    several = operands[0]
                args[slot.name] = self._typed(slot, several or operands[0], deep)
                if several is None or not slots_left:
                    operands = operands[1:]
        return operands


def _flag_value(spec: Spec, attached: Value | None) -> bool | Pattern:
    if isinstance(attached, Pattern):
        return either_boolean(attached)
    return attached is None or "exact" not in spec.traits or attached.lower() not in ("false", "f", "0")


def _pathspec(word: Value) -> Value:
    """git expands globs itself, across folders, and `:/` starts at the top."""
    if not isinstance(word, str) or not re.search(r"^:|[*?[]", word):
        return word
    return Pattern(word, ANY if word.startswith(":") else glob_shape(word, hidden=True).replace(NAME, BELOW))
