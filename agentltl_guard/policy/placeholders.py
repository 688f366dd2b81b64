"""The options of a library file: `options` gives their defaults, and `${name}` stands for one's value.

In a list, the placeholder of a list is spliced in. `!${name}` puts a ! before each glob, and `${commands:name}` turns
each command line into a target. Inside a longer text, a list reads "a or b".
"""

import re
from collections.abc import Mapping
from typing import Any

from agentltl_guard.errors import PolicyError, did_you_mean

_PLACEHOLDER = re.compile(r"(?P<negated>!?)\$\{(?P<commands>commands:)?(?P<name>\w+)\}")


def with_options(data: Any, given: Mapping[str, Any]) -> Any:
    """A file's data with its placeholders filled."""
    defaults = data.get("options") if isinstance(data, Mapping) else None
    defaults = defaults if isinstance(defaults, Mapping) else {}
    for name in given:
        if name not in defaults:
            hint = did_you_mean(str(name), [*defaults, "mode", "why", "fix", "message", "weight", "scope", "retries"])
            raise PolicyError(f"This library entry has no option {name!r}.{hint}")
    if not defaults:
        return data
    options = {**defaults, **given}
    for name, default in defaults.items():
        if isinstance(default, list) and not isinstance(options[name], list):
            options[name] = [options[name]]
    return {key: value if key == "options" else _filled(value, options) for key, value in data.items()}


def _filled(data: Any, options: Mapping[str, Any]) -> Any:
    if isinstance(data, Mapping):
        return {key: _filled(value, options) for key, value in data.items()}
    if isinstance(data, list):
        items = []
        for item in data:
            filled = _filled(item, options)
            items += filled if isinstance(item, str) and isinstance(filled, list) else [filled]
        return items
    if not isinstance(data, str):
        return data
    placeholder = _PLACEHOLDER.fullmatch(data)
    if placeholder is None or placeholder["name"] not in options:
        return _PLACEHOLDER.sub(lambda inner: _in_words(inner, options), data)
    value = options[placeholder["name"]]
    if isinstance(value, list):
        return [_converted(item, placeholder) for item in value]
    return _converted(value, placeholder)


def _in_words(placeholder: re.Match[str], options: Mapping[str, Any]) -> str:
    if placeholder["name"] not in options:
        return placeholder[0]
    value = options[placeholder["name"]]
    return placeholder["negated"] + " or ".join(map(str, value if isinstance(value, list) else [value]))


def _converted(value: Any, placeholder: re.Match[str]) -> Any:
    if placeholder["commands"] and isinstance(value, str):
        from agentltl_guard import shell

        return shell.target_of(value)
    return f"!{value}" if placeholder["negated"] else value
