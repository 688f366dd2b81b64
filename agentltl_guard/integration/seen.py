"""Without a store, workers that take turns on a conversation each see a part of it. The messages show the rest."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import dropwhile
from typing import Any, NamedTuple

_MESSAGES_IN_DIGEST = 4


class UserMessage(NamedTuple):
    """Knows a user's message again, without keeping its text."""

    digest: int

    @classmethod
    def of(cls, text: str) -> "UserMessage":
        return cls(hash("".join(text.split())))  # frameworks differ in how they join a message's blocks


class Seen:
    """What a session has seen of its conversation."""

    __slots__ = ("_digest", "_read", "_shown", "counts", "has_finished", "visit")

    def __init__(self) -> None:
        self.counts: dict[Hashable, int] = {}  # of each call id that ran, and of each `UserMessage`; both may repeat
        self.has_finished = False  # the agent has handed back to the user here, so all its calls were made here
        self.visit: object = None  # as given to `AgentRun.catch_up`
        self._read, self._digest = 0, 0  # how many messages have been read, and a digest of the last few
        self._shown: dict[Hashable, int] = {}  # as `counts`, for what those messages show

    def add(self, mark: Hashable) -> None:
        self.counts[mark] = self.counts.get(mark, 0) + 1

    def take_unread(self, messages: Sequence[Any]) -> Sequence[Any]:
        """Those added since the last time. All of them, if the history has been trimmed or rewritten."""
        start = self._read
        if _digest_of_end(messages[:start]) != self._digest:
            start, self._shown = 0, {}
        self._read, self._digest = len(messages), _digest_of_end(messages)
        return messages[start:]

    def take_missed(self, marks: Mapping[int, Hashable]) -> list[int]:
        """The positions of those of the unread messages' `marks` that were missed. From now on they count as seen."""
        missed: list[int] = []
        for position, mark in marks.items():
            self._shown[mark] = self._shown.get(mark, 0) + 1
            if self._shown[mark] > self.counts.get(mark, 0):
                self.add(mark)
                missed.append(position)
            elif not isinstance(mark, UserMessage):
                # A message before a known call only looks new: it is a summary, or has been rewritten.
                missed = [each for each in missed if not isinstance(marks[each], UserMessage)]
        if self.has_finished:
            # Until the user wrote again, a call that the guard did not see is one that other hooks kept from running.
            return list(dropwhile(lambda position: not isinstance(marks[position], UserMessage), missed))
        return missed


def _digest_of_end(messages: Sequence[Any]) -> int:
    return hash((len(messages), repr(messages[-_MESSAGES_IN_DIGEST:])))
