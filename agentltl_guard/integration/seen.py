"""Without a store, workers that take turns on a conversation each see a part of it. The messages show the rest."""

from collections import Counter
from collections.abc import Hashable, Mapping
from typing import NamedTuple


class UserMessage(NamedTuple):
    """Knows a user's message again, without keeping its text."""

    digest: int

    @classmethod
    def of(cls, text: str) -> "UserMessage":
        return cls(hash("".join(text.split())))  # frameworks differ in how they join a message's blocks


class Seen:
    """What a session has seen of its conversation."""

    __slots__ = ("counts", "has_finished", "visit")

    def __init__(self) -> None:
        self.counts: dict[Hashable, int] = {}  # of each call id that ran, and of each `UserMessage`; both may repeat
        self.has_finished = False  # the agent has handed back to the user here, so all its calls were made here
        self.visit: object = None  # as given to `AgentRun.catch_up`

    def add(self, mark: Hashable) -> None:
        self.counts[mark] = self.counts.get(mark, 0) + 1

    def take_missed(self, marks: Mapping[int, Hashable]) -> list[int]:
        """The positions of those of a history's `marks` that were missed. From now on they count as seen."""
        shown, missed = Counter[Hashable](), list[int]()
        for position, mark in marks.items():
            shown[mark] += 1
            if shown[mark] > self.counts.get(mark, 0):
                self.add(mark)
                missed.append(position)
            elif not isinstance(mark, UserMessage):
                # A message before a known call only looks new: it is a summary, or has been rewritten.
                missed = [each for each in missed if not isinstance(marks[each], UserMessage)]
        if self.has_finished:
            # Until the user wrote again, a call that the guard did not see is one that other hooks kept from running.
            first = next((at for at, each in enumerate(missed) if isinstance(marks[each], UserMessage)), len(missed))
            missed = missed[first:]
        return missed
