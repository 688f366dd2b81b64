"""A session's context: what the application says about it, such as who the user is. It is given once."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from agentltl_guard.errors import SessionError, did_you_mean
from agentltl_guard.runtime.encoding import to_json
from agentltl_guard.values import canonical

Context = Mapping[str, Any]


def checked_context(given: object, declared: Collection[str]) -> Context:
    """A copy as JSON data, so that it reads the same after a restart and cannot be changed from outside."""
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise SessionError(f"A context must be a mapping from names to values, got {type(given).__name__}.")
    missing = [name for name in declared if name not in given]
    for name in given:
        if name not in declared and (hint := did_you_mean(name, missing)):
            raise SessionError(f"The policy declares no context {name!r}.{hint}")
    for name, value in given.items():
        if canonical(value) is None:
            raise SessionError(
                f"The context {name!r} must be data, such as text or a number; got {type(value).__name__}."
            )
    copy: Context = json.loads(to_json(dict(given)))
    return copy


def agreed_context(known: Context, given: Context | None, declared: Collection[str]) -> Context:
    """The session's context, once `given` has been offered. Raises SessionError if the two disagree.

    A declared name that is not given at first stays unknown. A name that the session has never heard of is taken
    on, so that a policy can come to need one more.
    """
    if given is None:
        return known or dict.fromkeys(declared)
    for name in known:
        if (name in given or name in declared) and known[name] != given.get(name):
            # The values stay out of the message, since they may be another user's.
            raise SessionError(f"The session was opened with another context: {name!r} differs. Use a new session.")
    return {**dict.fromkeys(declared), **given, **known}
