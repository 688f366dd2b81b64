"""What an expression can see: the present event, and what the policy remembers of earlier ones."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from types import MappingProxyType
from typing import Any

from agentltl_guard.errors import LimitError

MAX_STEPS = 1_000_000  # of one evaluation; a step is about one operation on one value

Number = int | Decimal


class Interval:
    """A number that is only known to lie between two others, such as a total while a call is running.

    It is no tuple, so that nothing mistakes it for data.
    """

    __slots__ = ("high", "low")

    def __init__(self, low: Number, high: Number) -> None:
        self.low = low
        self.high = high

    def __iter__(self) -> Iterator[Number]:
        return iter((self.low, self.high))

    def __repr__(self) -> str:
        return f"Interval({self.low}, {self.high})"


class Table:
    """What is remembered for each key. A key is a value's canonical text."""

    __slots__ = ()

    def get(self, key: str) -> Any:
        """The record, total or texts under this key, or None."""
        raise NotImplementedError

    def keys(self) -> Iterable[str]:
        raise NotImplementedError

    def has(self, key: str) -> bool | None:
        return self.get(key) is not None


class Texts:
    """Remembered texts, which can only be searched."""

    __slots__ = ()

    def contains(self, text: str) -> bool | None:
        """Whether this case-folded text occurs as a whole in one of them. None if some were too long to keep."""
        raise NotImplementedError


def _nothing(*_: object) -> None:
    return None


class Environment:
    """One event. `args` is also a state's data. `result` and `memory` are only called if an expression needs them."""

    __slots__ = ("args", "context", "memory", "now", "result", "steps_left", "tool", "unreadable", "variables")

    def __init__(
        self,
        tool: str,
        args: Any,
        result: Callable[[], Any] = _nothing,
        context: Mapping[str, Any] = MappingProxyType({}),
        now: float | None = None,
        memory: Callable[[str], Any] = _nothing,
    ) -> None:
        self.tool = tool
        self.args = args
        self.result = result
        self.context = context
        self.now = now
        self.memory = memory
        self.variables: dict[object, Any] = {}  # of comprehensions, and each `let` that has been worked out
        self.steps_left = MAX_STEPS
        self.unreadable = 0  # how often a value was there but could not be read; `known` must not call that missing

    def spend(self, steps: int) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            raise LimitError(f"an expression takes more than {MAX_STEPS:,} steps")
