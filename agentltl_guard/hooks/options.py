"""The options of the `hook` command. They are read here, since a hook has no time to import the command line."""

from collections.abc import Mapping
from typing import NamedTuple

from agentltl_guard.errors import InputError

DEADLINE = 25  # seconds; a host that gives up on a hook runs the call
SHADOW = "--shadow"
_UNPROTECTED, _AUDIT, _CONTEXT = "--unprotected", "--audit", "--context"


class HookOptions(NamedTuple):
    protects: bool = True  # the guard's own files
    shadow: bool = False
    audit: str | None = None  # a file, relative to the project
    context: Mapping[str, str] = {}

    @staticmethod
    def from_words(words: list[str]) -> "HookOptions":
        options = HookOptions()
        pending = words[::-1]
        while pending:
            word = pending.pop()
            flag, equals, attached = word.partition("=")
            if word == _UNPROTECTED:
                options = options._replace(protects=False)
            elif word == SHADOW:
                options = options._replace(shadow=True)
            elif flag == _AUDIT and (equals or pending):
                options = options._replace(audit=attached if equals else pending.pop())
            elif flag == _CONTEXT and (equals or pending):
                options = options.with_context(attached if equals else pending.pop())
            else:
                raise InputError(f"The hook has no option {word!r}, or its value is missing.")
        return options

    def with_context(self, assignment: str) -> "HookOptions":
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"{_CONTEXT} takes NAME=VALUE, got {assignment!r}.")
        return self._replace(context={**self.context, name: value})

    def words(self) -> list[str]:
        words = [] if self.protects else [_UNPROTECTED]
        if self.shadow:
            words.append(SHADOW)
        if self.audit:
            words += [_AUDIT, self.audit]
        for name, value in self.context.items():
            words += [_CONTEXT, f"{name}={value}"]
        return words
