"""From the text of a script to its nodes."""

from time import thread_time

from agentltl_guard.shell.lists import plain_list
from agentltl_guard.shell.nodes import Node

MAX_SECONDS = 0.5  # of this thread's processor time


class Parser:
    """Parses one line and the scripts inside it, all within one allowance of time."""

    def __init__(self) -> None:
        self._seconds_left = MAX_SECONDS

    def parse(self, text: str) -> Node:
        plain = plain_list(text) if self._seconds_left > 0 else None
        if plain is not None:
            return plain
        from agentltl_guard.shell.syntax import parse

        began = thread_time()
        try:
            return parse(text, began + self._seconds_left)
        finally:
            self._seconds_left -= thread_time() - began
