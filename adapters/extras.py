"""Frameworks are optional, so a missing one must say what to install."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        advice = f'In a checkout of agentltl-guard, run: pip install ".[{extra}]"'
        raise type(error)(f"This adapter needs the extra {extra!r} ({error}). {advice}", name=error.name) from error
