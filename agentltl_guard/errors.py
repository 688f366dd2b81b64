"""The errors that every layer may raise."""


class GuardError(Exception):
    """Base of every error that this package raises on purpose."""


class InputError(GuardError, ValueError):
    """A policy, trace or workflow cannot be used. The message names the cause and the place."""


class PolicyError(InputError):
    """A rule or a policy is wrong."""

    rule: str | None = None

    def in_rule(self, rule: str) -> "PolicyError":
        error = PolicyError(f"Rule {rule!r}: {self}")
        error.rule = rule
        return error


class PolicyWarning(UserWarning):
    """A rule probably does not do what its author meant."""


class LimitError(InputError):
    """Input is past a stated limit."""


class SessionError(GuardError, RuntimeError):
    """The application used a session in a way that would leave rules unenforced."""


class StoreError(GuardError, RuntimeError):
    """Stored state cannot be read or written."""


def did_you_mean(name: str, known: "list[str]") -> str:
    """A sentence that suggests the closest known name, with a leading space, or nothing."""
    from difflib import get_close_matches

    close = get_close_matches(name[:200], known, n=1)
    return f" Did you mean {close[0]!r}?" if close else ""
