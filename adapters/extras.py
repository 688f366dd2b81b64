"""Frameworks are optional, so a missing one must say what to install."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs(extra: str, version: str = "") -> Iterator[None]:
    """`version` is a requirement to add, where the extra allows older releases than the adapter can use."""
    try:
        yield
    except ImportError as error:
        advice = f'In a checkout of agentltl-guard, run: pip install ".[{extra}]"' + (version and f' "{version}"')
        raise type(error)(f"This adapter needs the extra {extra!r} ({error}). {advice}", name=error.name) from error
