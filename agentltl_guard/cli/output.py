"""What commands print. Text from policies, traces and models stays text: no markup, no control characters."""

import json
import sys
from collections.abc import Callable
from typing import Any

from rich.console import Console
from rich.text import Text

from agentltl_guard.errors import printable

# A progress bar asks here to be wiped, since it shares the terminal with what is printed.
before_printing: list[Callable[[], None]] = []


def say(text: str, style: str = "", *, error: bool = False) -> None:
    """Print text for a person, on stderr if it is an `error`."""
    for prepare in before_printing:
        prepare()
    lines = "\n".join(map(printable, text.split("\n")))
    Console(stderr=error, soft_wrap=True).print(Text(lines, style))


def emit(line: dict[str, Any]) -> None:
    """Print one line of JSON."""
    text = json.dumps(line, default=str)
    if "NaN" in text or "Infinity" in text:  # Python writes these, but they are not JSON.
        text = json.dumps(json.loads(text, parse_constant=str))
    for prepare in before_printing if before_printing and sys.stdout.isatty() else ():
        prepare()
    sys.stdout.write(text + "\n")
