"""What commands print. Text from policies, traces and models stays text: no markup, no control characters."""

import json
import sys
from typing import Any

from rich.console import Console
from rich.text import Text

from agentltl_guard.errors import printable


def say(text: str, style: str = "", *, error: bool = False) -> None:
    lines = "\n".join(map(printable, text.split("\n")))
    Console(stderr=error, soft_wrap=True).print(Text(lines, style))


def emit(line: dict[str, Any]) -> None:
    text = json.dumps(line, default=str)
    if "NaN" in text or "Infinity" in text:  # Python writes these, but they are not JSON
        text = json.dumps(json.loads(text, parse_constant=str))
    sys.stdout.write(text + "\n")
