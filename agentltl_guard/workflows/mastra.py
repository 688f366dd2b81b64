"""A Mastra workflow's `serializedStepGraph`, restated as a structure."""

from typing import Any

from agentltl_guard.policy.documents import MAX_NESTING, Document, Location
from agentltl_guard.workflows.description import from_description
from agentltl_guard.workflows.model import Model

MAX_CONCURRENCY = 100
_NOTE = "Mastra runs every branch whose condition is true, so any of them may run, together or not at all."


def from_mastra(document: Document) -> Model:
    notes = ["A step that calls bail() or abort() ends the run early. That is not declared, and not modelled."]

    def flow(entries: Any, at: Location) -> list[Any]:
        return [item for part in each(entries, at) for item in part]

    def each(entries: Any, at: Location) -> list[list[Any]]:
        if not isinstance(entries, list):
            raise document.error(at, "Expected a list of Mastra step entries.")
        return [items(entry, (*at, index)) for index, entry in enumerate(entries)]

    def items(entry: Any, at: Location) -> list[Any]:
        if not isinstance(entry, dict) or len(at) > MAX_NESTING:
            raise document.error(at, f"Expected a Mastra step entry, at most {MAX_NESTING} levels deep.")
        match entry:
            case {"type": "mapping" | "sleep" | "sleepUntil"}:
                return []
            case {"serializedStepFlow": inner}:
                return flow(inner, (*at, "serializedStepFlow"))
            case {"type": "workflow"} | {"component": "WORKFLOW"}:
                raise document.error(at, "A nested workflow without its `serializedStepFlow` is not modelled.")
            case {"type": "step", "step": {"id": str(name)} as step}:
                return items(step, (*at, "step")) if step.get("component") == "WORKFLOW" else [name]
            case {"type": "agent" | "tool" | "classifier", "id": str(name)}:
                return [name]
            case {"type": "parallel"}:
                return [{"parallel": each(entry.get("steps"), (*at, "steps")) or [[]]}]
            case {"type": "conditional"}:
                notes.append(_NOTE)
                arms = each(entry.get("steps"), (*at, "steps")) or [[]]
                return [{"parallel": [[{"branch": [arm, []]}] for arm in arms]}]
            case {"type": "loop"}:
                return _loop(items(entry.get("step"), (*at, "step")))
            case {"type": "foreach"}:
                options = entry.get("opts") or {}
                workers = options.get("concurrency", 1) if isinstance(options, dict) and "fn" not in options else None
                if not isinstance(workers, int) or not 0 < workers <= MAX_CONCURRENCY:
                    problem = f"A `foreach` whose concurrency is computed, or over {MAX_CONCURRENCY}, is not modelled."
                    raise document.error((*at, "opts"), problem)
                worker = [{"branch": [_loop(items(entry.get("step"), (*at, "step"))), []]}]
                return worker if workers == 1 else [{"parallel": [worker] * workers}]
        raise document.error((*at, "type"), f"This Mastra entry of type {entry.get('type')!r:.60} is not modelled.")

    key = ("serializedStepGraph",) if isinstance(document.data, dict) else ()
    steps = flow(document.data.get(key[0]) if key else document.data, key)
    return from_description(Document({"steps": steps}), notes)


def _loop(body: list[Any]) -> list[Any]:
    return [{"loop": body}] if body else []
