"""The keys of a policy file. They check what is loaded, and give the JSON Schema that editors use."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, ValidationError
from typing_extensions import TypeAliasType

from agentltl_guard.errors import did_you_mean
from agentltl_guard.policy.documents import Document, Location
from agentltl_guard.policy.settings import Mode, Scope
from agentltl_guard.values.times import Duration

KINDS = ("never", "require", "only", "before", "at_most", "finally", "exclusive", "ltl", "ctl")
_NOT_SUPPORTED = ("formula", "report", "unparseable")
_AGENTLTL_SWITCHES = ("retry_counting", "scan_output", "memory_first")

# A part that its own reader checks later. Checking each mapping by itself lets an error name one cause, and its place.
T = TypeVar("T")
Nested = Annotated[T, SkipValidation()]

Names = str | list[str]
Number = int | float | Decimal
Count = Annotated[int, Field(ge=0)]
Amount = Annotated[Number, Field(json_schema_extra={"minimum": 0})] | str
Span = Nested[Annotated[Duration, Field(description="Seconds, or text such as 90s, 10m, 1h30m or 2d.")]]
ExpressionText = Annotated[str | bool | Number | list[Any] | dict[Any, Any], Field(description="An expression.")]


class Spec(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)


def key(description: str, default: Any = None, **options: Any) -> Any:
    return Field(default, description=description, **options)


class Narrowing(Spec):
    """The tests of a target."""

    with_: dict[str, Any] = key("Path: a literal, a $variable, or tests such as {gt: 100}.", {}, alias="with")
    where: dict[str, str | int | list[str | int]] = key("Path: globs. One that starts with ! is an exception.", {})
    that: ExpressionText | None = key("An expression that must hold too.")
    unless: Nested["Target | None"] = key("Events that do not count. Its tool is the target's, unless given.")
    optional: Names = key("Tested arguments that a call may leave out.", [])
    exists: bool | None = key("Whether the path exists on disk at that moment.")


class TargetSpec(Narrowing):
    tool: Names | None = key('A name, a glob or a list of those. "*" is any tool.')
    state: Names | None = key("A state that the application reports, such as user.")
    result: Any = key("Like `with`, or one value or test for the whole result.")
    succeeded: Literal[True, False, "any"] | None = key("How the call ended.")


Target = TypeAliasType("Target", "str | TargetSpec | list[Target]")


class NeverSpec(Spec):
    call: Nested[Target] = key("What is banned.", ...)
    after: Nested[Target | None] = key("The ban starts when this begins.")
    until: Nested[Target | None] = key("The ban ends when this succeeds.")
    within: Span | None = None


class BeforeSpec(Spec):
    first: Nested[Target] = key("What must have succeeded.", ...)
    then: Nested[Target] = key("What needs it.", ...)
    since: Nested[Target | None] = key("What makes an earlier `first` stale.")
    within: Span | None = None


class FinallySpec(Spec):
    call: Nested[Target] = key("What is owed.", ...)
    since: Nested[Target | None] = key("What makes it owed.")
    within: Span | None = None


class AtMostSpec(Spec):
    call: Nested[Target] = key("What is limited. A variable makes it a limit for each value.", ...)
    times: Nested[Count | None] = key("How many calls, or how many different values.")
    sum: str | None = key("The argument to add up.")
    total: Amount | None = key("The most that the sum may come to.")
    distinct: str | None = key("The argument whose different values are counted.")
    identical: bool = key("A limit for each tool and set of arguments.", False)
    since: Nested[Target | None] = key("What starts the count afresh, when it succeeds.")
    within: Span | None = None


class Options(Spec):
    """What a rule has beside its kind."""

    summary: str | None = key("The rule in a sentence, for a system prompt, in place of the generated one.")
    why: str | None = key("The reason for the rule, which the model is shown.")
    fix: str | None = key("What to do about a refusal, in place of the generated advice.")
    message: str | None = key("What was found, with {expressions}, in place of the generated sentence.")
    mode: Mode | None = key("What a violation leads to.")
    weight: Amount | None = key("The rule's share in a score.")
    scope: Scope | None = key("Whether it reads one session, or all in a project.")
    retries: Count | None = key("Refusals in the mode retry.")


class RuleSpec(Options, Narrowing):
    model_config = ConfigDict(json_schema_extra={"oneOf": [{"required": [kind]} for kind in KINDS]})

    id: str | int = key("The rule's name.", ...)
    let: dict[str, ExpressionText] = key("Named expressions for this rule.", {})
    never: Nested[NeverSpec | Target | None] = key("No event matches this.")
    require: Nested[Target | None] = key("Every call of these tools matches this.")
    only: Nested[Target | None] = key("Every call matches one of these.")
    before: Nested[BeforeSpec | list[Target] | None] = key("Each of the second needs a success of the first.")
    at_most: Nested[AtMostSpec | None] = key("A limit on calls, different values or a sum.")
    finally_: Nested[FinallySpec | Target | None] = key("This succeeds before the run completes.", alias="finally")
    exclusive: Nested[list[Target] | None] = key("These never run at the same time.")
    ltl: Nested[str | None] = key("A formula.")
    ctl: Nested[str | None] = key("A branching-time formula, for `verify` only.")
    from_: Any = Field(None, alias="from")


class RememberSpec(Spec):
    from_: Nested[Target] = key("Its successful endings, or its states, are recorded.", ..., alias="from")
    key_: ExpressionText | None = key("Makes the entry a table, with this key.", alias="key")
    value: ExpressionText | None = key("What is kept; the result or the state's data, unless given.")
    each: ExpressionText | None = key("A list: one record for each element, which is `item`.")
    forget: Nested[Target | None] = key("When this begins, what is kept under its key is dropped.")
    within: Span | None = None
    sum: ExpressionText | None = key("Keeps a total of this.")
    count: bool = key("Keeps a count.", False)
    text: ExpressionText | None = key("Keeps the texts in this, for searching with `in`.")


class Settings(Spec):
    mode: Mode = key("For rules without their own.", "block")
    retries: Count = key("Refusals in the mode retry.", 3)
    scope: Scope = key("For rules without their own.", "session")
    failed_when: Names = key("Globs: a result that matches one is a failure.", [])
    read_only: Names = key("Globs for the tools that change nothing.", [])
    paths: Names = key("Further arguments that hold a file's path.", [])
    root: str | None = key("The project's folder, relative to this file.")
    shell_tools: dict[str, str] | list[str] = key("More shell tools: names, or a mapping from name to argument.", [])
    finish_retries: Count = key("How often a coding agent is sent back for what it owes.", 3)
    announce: bool = key("Whether a coding agent is told the rules at the start.", True)
    # AgentLTL's switches, in the one position that this guard has.
    retry_counting: Literal["cumulative"] = "cumulative"
    scan_output: Literal[False] = False
    memory_first: Literal[False] = False


class StepSpec(Spec):
    call: str | None = key("A tool that begins, and then ends with `result` or `error`.")
    begin: str | None = key("A tool that begins.")
    end: str | None = key("The tool, or the label, of a call that ends.")
    sh: str | None = key("A shell line.")
    observe: str | None = key("A state, with `data`.")
    finish: Literal["completed", "failed", "cancelled", "timed_out"] | None = None
    approve: Literal[True] | None = key("A person approves the last decision.")
    wait: Span | None = None
    label: str | None = key("A label for `end`.", alias="as")
    args: dict[str, Any] = {}
    data: dict[str, Any] = {}
    result: Any = None
    error: str | None = None
    expect: Literal["allow", "stop", "block", "ask", "confirm", "retry", "warn"] = "allow"
    broken: list[str] | None = key("Exactly the rules that the decision names.")
    says: Names = key("Text that the message has.", [])
    not_says: Names = key("Text that the message lacks.", [])


class ExampleSpec(Spec):
    name: str
    steps: list[Nested[str | StepSpec]] = Field(min_length=1)
    context: dict[str, Any] = {}
    now: float | str | None = key("The time of the first step, such as 2024-05-15T15:00:00.")


class LibraryOptions(Options):
    """Beside these, a library entry takes the options that its own file declares."""

    model_config = ConfigDict(extra="allow")


Uses = list[Nested[str | dict[str, LibraryOptions | None]]] | None


class File(Spec):
    """A policy for agentltl-guard."""

    rules: list[Nested[RuleSpec]] | None = None
    let: dict[str, ExpressionText] | None = key("Named expressions. Each can use those before it.")
    remember: dict[str, Nested[RememberSpec | list[RememberSpec]]] | None = key("What expressions know of the past.")
    context: list[str] | None = key("The names that the application gives each session.")
    settings: Nested[Settings | None] = None
    states: list[str] | None = key("Bare names that are states, not tools.")
    examples: list[Nested[ExampleSpec]] | None = key("Steps with the verdicts expected, for `agentltl-guard test`.")
    tools: dict[str, Any] | None = key("More shell commands.")
    use: Uses = key("Rules from the library.")
    include: Uses = key("The same as `use`.")
    disable: list[str] | None = key("Rules or library entries to leave out.")
    options: dict[str, Any] | None = key("In a library file: the default of each ${placeholder}.")
    summary: Any = None
    tags: Any = None
    harnesses: Any = None


S = TypeVar("S", bound=Spec)
_KEYS: dict[type[Spec], dict[str, None]] = {}


def keys_of(spec: type[Spec]) -> Mapping[str, None]:
    if spec not in _KEYS:
        _KEYS[spec] = dict.fromkeys(field.alias or name for name, field in spec.model_fields.items())
    return _KEYS[spec]


def checked(spec: type[S], data: Any, document: Document, at: Location) -> S:
    keys = keys_of(spec)
    if not isinstance(data, Mapping):
        required = [field.alias or name for name, field in spec.model_fields.items() if field.is_required()]
        raise document.error(at, f"Expected a mapping with keys such as {', '.join(required or list(keys)[:4])}.")
    for name, value in data.items():
        if name in _NOT_SUPPORTED and name not in keys:
            raise document.error((*at, name), f"AgentLTL's key {name!r} is not supported.", at_key=True)
        if name not in keys:
            hint = did_you_mean(str(name), keys) or f" The keys here are {', '.join(keys)}."
            if value is None and not str(name).isidentifier():
                hint = " Between { and }, a comma ends a value: put text or an expression that has one in quotes."
            raise document.error((*at, name), f"Unknown key {name!r}.{hint}", at_key=True)
        if value is None and spec is not File and name not in ("summary", "why", "fix", "result"):
            raise document.error((*at, name), f"The key {name!r} has no value.", at_key=True)
    try:
        return spec.model_validate(dict(data))
    except ValidationError as error:
        faults = error.errors()
        raise document.error((*at, *faults[0]["loc"]), _problem(faults)) from None


def _problem(faults: Sequence[Any]) -> str:
    """Pydantic reports one fault for each member of a union, which are joined here."""
    first = faults[0]
    name = first["loc"][0]
    if name in _AGENTLTL_SWITCHES:
        return f"AgentLTL's {name!r} is not supported with this value."
    if first["type"] == "missing":
        return f"The key {name!r} is missing."
    if first["type"] == "literal_error":
        choices = first["ctx"]["expected"].replace(" or ", ", ").replace("'", "")
        return (
            f"{first['input']!r} is no {name}: use {choices}.{did_you_mean(str(first['input']), choices.split(', '))}"
        )
    wanted = (fault["msg"].removeprefix("Input should be ") for fault in faults if fault["input"] is first["input"])
    return f"{name!r} should be {' or '.join(dict.fromkeys(wanted))}."
