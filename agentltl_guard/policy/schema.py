"""The keys of a policy file. Each mapping is checked by itself, so that an error names one cause."""

from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from agentltl_guard.errors import did_you_mean
from agentltl_guard.policy.documents import Document, Location

KINDS = ("never", "require", "before", "at_most", "finally", "exclusive", "ltl", "ctl")
_NOT_SUPPORTED = ("formula", "report", "unparseable")


class Spec(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)


class File(Spec):
    rules: list[Any] | None = None
    settings: dict[str, Any] | None = None
    states: list[str] | None = None
    tools: dict[str, Any] | None = None
    use: list[Any] | None = None
    include: list[Any] | None = None
    disable: list[str] | None = None
    context: list[str] | None = None
    examples: list[Any] | None = None
    summary: Any = None
    tags: Any = None
    harnesses: Any = None


class Settings(Spec):
    mode: Any = "block"
    retries: int = Field(3, ge=0)
    finish_retries: int = Field(3, ge=0)
    announce: bool = True
    scope: Literal["session", "project"] = "session"
    failed_when: str | list[str] = []
    shell_tools: dict[str, str] | list[str] = []
    root: str | None = None
    read_only: str | list[str] = []
    # AgentLTL's switches, in the one position that this guard has.
    retry_counting: Literal["cumulative"] = "cumulative"
    scan_output: Literal[False] = False
    memory_first: Literal[False] = False


class Options(Spec):
    why: str | None = None
    fix: str | None = None
    message: str | None = None
    mode: Any = None
    weight: Any = None
    scope: Any = None
    retries: Any = None


class Narrowing(Spec):
    with_: dict[str, Any] = Field({}, alias="with")
    where: dict[str, Any] = {}
    exists: bool | None = None


class RuleSpec(Options, Narrowing):
    id: str | int
    summary: Any = None
    from_: Any = Field(None, alias="from")


class TargetSpec(Narrowing):
    tool: str | list[str] | None = None
    state: str | list[str] | None = None
    result: Any = None
    succeeded: Literal[True, False, "any"] | None = None


class FinallySpec(Spec):
    call: Any
    since: Any = None
    within: Any = None


class AtMostSpec(FinallySpec):
    times: Any = None
    sum: str | None = None
    total: Any = None
    distinct: str | None = None


class BeforeSpec(Spec):
    first: Any
    then: Any
    since: Any = None
    within: Any = None


class ExampleSpec(Spec):
    name: str
    steps: list[Any] = Field(min_length=1)
    context: dict[str, Any] = {}
    now: float | str | None = None


class StepSpec(Spec):
    call: str | None = None
    begin: str | None = None
    end: str | None = None
    sh: str | None = None
    observe: str | None = None
    finish: Literal["completed", "failed", "cancelled", "timed_out"] | None = None
    approve: Literal[True] | None = None
    wait: float | str | None = None
    label: str | None = Field(None, alias="as")
    args: dict[str, Any] = {}
    data: dict[str, Any] = {}
    result: Any = None
    error: str | None = None
    expect: Literal["allow", "stop", "block", "ask", "confirm", "retry", "warn"] = "allow"
    broken: list[str] | None = None
    says: str | list[str] = []
    not_says: str | list[str] = []


S = TypeVar("S", bound=Spec)


def checked(spec: type[S], data: Any, document: Document, at: Location, also: tuple[str, ...] = ()) -> S:
    """`also` are further keys that the caller reads itself."""
    keys = [*(field.alias or name for name, field in spec.model_fields.items()), *also]
    if not isinstance(data, Mapping):
        raise document.error(at, f"Expected a mapping with keys such as {', '.join(keys[:4])}.")
    for key, value in data.items():
        if key in _NOT_SUPPORTED and key not in keys:
            raise document.error((*at, key), f"AgentLTL's key {key!r} is not supported.", at_key=True)
        if key not in keys:
            hint = did_you_mean(str(key), keys) or f" The keys here are {', '.join(keys)}."
            raise document.error((*at, key), f"Unknown key {key!r}.{hint}", at_key=True)
        if value is None and spec is not File and key not in ("why", "fix", "result"):
            raise document.error((*at, key), f"The key {key!r} has no value.", at_key=True)
    try:
        return spec.model_validate({key: value for key, value in data.items() if key not in also})
    except ValidationError as error:
        fault = error.errors()[0]
        key = fault["loc"][0]
        if key in ("retry_counting", "scan_output", "memory_first"):
            raise document.error((*at, key), f"AgentLTL's {key!r} is not supported with this value.") from None
        problem = f"The key {key!r} is missing." if fault["type"] == "missing" else f"{key!r}: {fault['msg']}."
        raise document.error((*at, *fault["loc"]), problem) from None
