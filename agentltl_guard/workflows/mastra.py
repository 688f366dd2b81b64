"""A Mastra workflow's `serializedStepGraph`, restated as a structure."""

from typing import Any

from agentltl_guard.policy.documents import MAX_NESTING, Document, Location
from agentltl_guard.workflows.description import from_description
from agentltl_guard.workflows.model import Model

MAX_CONCURRENCY = 100
_EARLY_ENDS = "A step that calls bail() or abort() ends the run early. That is not declared, and not modelled."
_BRANCHES = "Mastra runs every branch whose condition is true, so any of them may run, together or not at all."

Steps = list[Any]  # as under `steps` in a description


def from_mastra(document: Document) -> Model:
    reader = _Reader(document)
    if isinstance(document.data, dict):
        steps = reader.flow(document.data.get("serializedStepGraph"), ("serializedStepGraph",))
    else:
        steps = reader.flow(document.data, ())
    return from_description(Document({"steps": steps}), reader.notes)


class _Reader:
    def __init__(self, document: Document) -> None:
        self._document = document
        self.notes = [_EARLY_ENDS]

    def flow(self, entries: Any, at: Location) -> Steps:
        return [step for steps in self._each(entries, at) for step in steps]

    def _each(self, entries: Any, at: Location) -> list[Steps]:
        if not isinstance(entries, list):
            raise self._document.error(at, "Expected a list of Mastra step entries.")
        return [self._entry(entry, (*at, index)) for index, entry in enumerate(entries)]

    def _entry(self, entry: Any, at: Location) -> Steps:
        if not isinstance(entry, dict) or len(at) > MAX_NESTING:
            raise self._document.error(at, f"Expected a Mastra step entry, at most {MAX_NESTING} levels deep.")
        match entry:
            case {"type": "mapping" | "sleep" | "sleepUntil"}:
                return []
            case {"serializedStepFlow": inner}:
                return self.flow(inner, (*at, "serializedStepFlow"))
            case {"type": "workflow"} | {"component": "WORKFLOW"}:
                raise self._document.error(at, "A nested workflow without its `serializedStepFlow` is not modelled.")
            case {"type": "step", "step": {"id": str(), "component": "WORKFLOW"}}:
                return self._body(entry, at)
            case {"type": "step", "step": {"id": str(name)}}:
                return [name]
            case {"type": "agent" | "tool" | "classifier", "id": str(name)}:
                return [name]
            case {"type": "parallel"}:
                return [{"parallel": self._arms(entry, at)}]
            case {"type": "conditional"}:
                self.notes.append(_BRANCHES)
                return [{"parallel": [_optional(arm) for arm in self._arms(entry, at)]}]
            case {"type": "loop"}:
                return _repeated(self._body(entry, at))
            case {"type": "foreach"}:
                workers = self._concurrency(entry, at)
                worker = _optional(_repeated(self._body(entry, at)))
                return worker if workers == 1 else [{"parallel": [worker] * workers}]
        problem = f"This Mastra entry of type {entry.get('type')!r:.60} is not modelled."
        raise self._document.error((*at, "type"), problem)

    def _body(self, entry: dict[str, Any], at: Location) -> Steps:
        return self._entry(entry.get("step"), (*at, "step"))

    def _arms(self, entry: dict[str, Any], at: Location) -> list[Steps]:
        return self._each(entry.get("steps"), (*at, "steps")) or [[]]

    def _concurrency(self, entry: dict[str, Any], at: Location) -> int:
        options = entry.get("opts") or {}
        workers = options.get("concurrency", 1) if isinstance(options, dict) and "fn" not in options else None
        if not isinstance(workers, int) or not 0 < workers <= MAX_CONCURRENCY:
            problem = f"A `foreach` whose concurrency is computed, or over {MAX_CONCURRENCY}, is not modelled."
            raise self._document.error((*at, "opts"), problem)
        return workers


def _optional(steps: Steps) -> Steps:
    return [{"branch": [steps, []]}]


def _repeated(steps: Steps) -> Steps:
    return [{"loop": steps}] if steps else []
