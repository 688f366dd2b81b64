"""From one entry under `examples` in a policy file to an example."""

from typing import Any

from agentltl_guard.errors import PolicyError, did_you_mean
from agentltl_guard.policy.documents import Document, Location
from agentltl_guard.policy.examples import Example, ExampleStep, StepKind
from agentltl_guard.policy.schema import ExampleSpec, StepSpec, checked
from agentltl_guard.values.times import seconds, timestamp

_VERDICT = ("expect", "broken", "says", "not_says")
_KEYS_OF_KIND: dict[StepKind, tuple[str, ...]] = {
    "call": ("args", "result", "error", *_VERDICT),
    "begin": ("args", "as", *_VERDICT),
    "end": ("result", "error"),
    "sh": ("result", "error", *_VERDICT),
    "observe": ("data", *_VERDICT),
    "finish": _VERDICT,
    "approve": (),
    "wait": (),
}


def read_example(document: Document, at: Location, entry: Any, rule_ids: list[str]) -> Example:
    spec = checked(ExampleSpec, entry, document, at)
    steps = []
    running: set[str] = set()
    for index, given in enumerate(spec.steps):
        step_at = (*at, "steps", index)
        step = _read_step(document, step_at, given)
        for rule_id in step.broken or ():
            if rule_id not in rule_ids:
                problem = f"There is no rule {rule_id!r}.{did_you_mean(rule_id, rule_ids)}"
                raise document.error((*step_at, "broken"), problem)
        if step.kind == "begin" and step.expect == "allow":
            running.add(step.label)
        if step.kind == "end":
            if step.label not in running:
                raise document.error(step_at, f"No call {step.label!r} is running here: `begin` it first.")
            running.remove(step.label)
        steps.append(step)
    now = timestamp(spec.now) if isinstance(spec.now, str) else spec.now
    if now is None and spec.now is not None:
        raise document.error((*at, "now"), "Expected a time such as 2024-05-15T15:00:00.")
    return Example(spec.name, tuple(steps), spec.context, now)


def _read_step(document: Document, at: Location, given: Any) -> ExampleStep:
    if isinstance(given, str):
        given = {"call": given}
    spec = checked(StepSpec, given, document, at)
    kinds = [kind for kind in _KEYS_OF_KIND if kind in given]
    if len(kinds) != 1:
        raise document.error(at, f"A step has exactly one of {', '.join(_KEYS_OF_KIND)}.")
    [kind] = kinds
    for key in given:
        if key != kind and key not in _KEYS_OF_KIND[kind]:
            raise document.error((*at, key), f"The key {key!r} does not go with `{kind}`.", at_key=True)
    try:
        waited = seconds(spec.wait) or 0
    except PolicyError as error:
        raise document.error((*at, "wait"), str(error)) from None
    name = "" if kind in ("approve", "wait") else given[kind]
    return ExampleStep(
        kind=kind,
        name=name,
        label=spec.label or name,
        data=spec.args or spec.data,
        result=spec.result,
        error=spec.error,
        seconds=waited,
        expect=spec.expect,
        broken=None if spec.broken is None else tuple(spec.broken),
        says=_texts(spec.says),
        not_says=_texts(spec.not_says),
        place=document.place(at),
    )


def _texts(given: str | list[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)
