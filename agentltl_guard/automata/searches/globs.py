"""What can be told of two globs without any text to try them on."""

import re

from agentltl_guard.values.patterns import glob_matcher, is_glob

_WILDCARD = re.compile(r"[*?\[\]]")


def may_overlap(one: str, other: str) -> bool:
    """Whether some name might match both."""
    if not is_glob(one):
        return bool(glob_matcher(other)(one))
    if not is_glob(other):
        return bool(glob_matcher(one)(other))
    start, *_, end = _WILDCARD.split(one)
    other_start, *_, other_end = _WILDCARD.split(other)
    starts_agree = start.startswith(other_start) or other_start.startswith(start)
    ends_agree = end.endswith(other_end) or other_end.endswith(end)
    return starts_agree and ends_agree


def implies(glob: str, wider: str) -> bool:
    """Whether all that matches `glob` is sure to match `wider`."""
    if wider in (glob, "*"):
        return True
    has_only_stars = not any(mark in glob + wider for mark in "?[")
    return has_only_stars and is_glob(wider) and bool(glob_matcher(wider)(glob))
