"""The errors that any module may raise."""

from collections.abc import Iterable


class GuardError(Exception):
    """Base of every error that this package raises on purpose."""


class InputError(GuardError, ValueError):
    """A policy, trace or workflow cannot be used. The message names the cause and the place."""


class PolicyError(InputError):
    """A rule or a policy is wrong."""

    rule: str | None = None
    keys: tuple[str, ...] = ()  # where in the rule or the policy it is, such as ("let", "limit")

    def in_rule(self, rule: str) -> "PolicyError":
        error = type(self)(f"Rule {rule!r}: {self}")
        error.rule = rule
        error.keys = self.keys
        return error


class TextError(PolicyError):
    """A formula or an expression is wrong. The message shows its text with the fault underlined."""


class Unsatisfiable(PolicyError):
    """No run can satisfy a rule."""


class PolicyWarning(UserWarning):
    """A rule probably does not do what its author meant."""


class LimitError(InputError):
    """Input is past a stated limit."""


class SessionError(GuardError, RuntimeError):
    """The application used a session in a way that would leave rules unenforced."""


class StoreError(GuardError, RuntimeError):
    """Stored state cannot be read or written."""


def closest(name: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    """The known name that is most like this one, if any is alike enough."""
    from difflib import get_close_matches

    matches = get_close_matches(name[:200], list(known), n=1, cutoff=likeness)
    return matches[0] if matches else None


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the closest known name, with a leading space, or nothing."""
    match = closest(name, known)
    return "" if match is None else f" Did you mean {match!r}?"


def printable(text: str) -> str:
    """Text that cannot move a terminal's cursor, change its colours or start a new line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def underlined(text: str, start: int, end: int) -> str:
    """The line of the text around a span, with marks under the span."""
    first = max(text.rfind("\n", 0, start) + 1, start - 70)
    line = text[first : start + 70].partition("\n")[0].rstrip("\r").replace("\t", " ")
    before, span = printable(line[: start - first]), printable(line[start - first : end - first])
    return f"    {printable(line)}\n    {' ' * len(before)}{'^' * max(1, len(span))}"
