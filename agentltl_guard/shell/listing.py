"""What the walk over one line has found so far, and how much work it has taken."""

from typing import Any, NamedTuple

from agentltl_guard.shell.nodes import Node, TooLarge

MAX_CALLS = 2048
MAX_WORDS = 50_000
MAX_STEPS = 10_000


class ListedCall(NamedTuple):
    """Sets of calls are bit masks. `Command` says what the fields mean."""

    tool: str
    args: dict[str, Any]
    text: str
    needs: int
    after: int
    rivals: int
    repeats: bool


class Listing:
    def __init__(self, line: str) -> None:
        self.line = line
        self.calls: list[ListedCall] = []
        self.in_background = 0  # the calls that nothing waits for
        self.defined: dict[str, Node | None] = {}  # functions and aliases, on any path; None once called
        self.unreadable: str | None = None  # why, if some part could not be read
        self.pipe_hides_status = False
        self.status_proves_nothing = False
        self._words = 0
        self._steps = 0

    def add(self, call: ListedCall) -> int:
        """Returns the call's bit."""
        if len(self.calls) >= MAX_CALLS:
            raise TooLarge(f"it has more than {MAX_CALLS:,} commands")
        self.calls.append(call)
        return 1 << (len(self.calls) - 1)

    def since(self, first: int) -> int:
        """The calls from this index on."""
        return (1 << len(self.calls)) - (1 << first)

    def forget_since(self, first: int) -> None:
        self.in_background &= ~self.since(first)
        del self.calls[first:]

    def count_words(self, words: int) -> None:
        self._words += words
        if self._words > MAX_WORDS:
            raise TooLarge(f"it has more than {MAX_WORDS:,} words")

    def count_step(self) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise TooLarge("it is nested too deeply or has too many commands")
