"""Examples written beside the rules: a few steps, each with the verdict that its author expects."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

StepKind = Literal["call", "begin", "end", "sh", "observe", "finish", "approve", "wait"]


class ExampleStep(NamedTuple):
    kind: StepKind
    name: str = ""  # the tool, the shell line, the state or the outcome
    label: str = ""  # ties a `begin` to its `end`
    data: Mapping[str, Any] = MappingProxyType({})  # a call's arguments, or a state's data
    result: Any = None
    error: str | None = None
    seconds: float = 0  # of a `wait`
    expect: str = "allow"  # the decision's action
    broken: tuple[str, ...] | None = None  # exactly the rules that the decision names, if given
    says: tuple[str, ...] = ()
    not_says: tuple[str, ...] = ()
    place: str = ""  # such as "policy.yaml:12"


class Example(NamedTuple):
    """One session, from its start."""

    name: str
    steps: tuple[ExampleStep, ...]
    context: Mapping[str, Any] = MappingProxyType({})
    now: float | None = None  # the clock at the first step, in seconds since 1970
