"""An XState machine's JSON as a graph. Entering a state without children is a step, named by its dotted path."""

from collections.abc import Iterator
from typing import Any

from agentltl_guard.policy.documents import MAX_NESTING, Document, Location
from agentltl_guard.workflows.model import Graph

Path = tuple[str, ...]
_GUARDS = "Guards and events are not known, so every transition of a state and of its parents may be taken."
_LOSSY = "JSON.stringify(machine) leaves out `always` transitions. If there are any, export machine.config instead."
_KEYS = "id key version type initial states on always after invoke onDone entry exit description meta tags context"
_KNOWN = {*_KEYS.split(), "output", "types", "schemas", "$schema", "history", "transitions", "order", "options"}


def from_xstate(document: Document) -> Graph:
    return _Machine(document).graph()


def _location(path: Path) -> Location:
    return tuple(part for key in path for part in ("states", key))


def _many(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


class _Machine:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.states: dict[Path, dict[str, Any]] = {}
        self.ids: dict[str, Path] = {}
        self._collect((), document.data)
        self.ids.setdefault("(machine)", ())

    def _error(self, path: Path, message: str, *keys: str) -> Exception:
        return self.document.error((*_location(path), *keys), message)

    def _collect(self, path: Path, state: Any) -> None:
        if not isinstance(state, dict) or len(path) > MAX_NESTING:
            raise self._error(path, f"Expected an XState state as a mapping, at most {MAX_NESTING} levels deep.")
        kind = state.get("type") or ("history" if state.get("history") else "atomic")
        if kind not in ("atomic", "compound", "final"):
            raise self._error(path, f"XState's {kind!r:.60} states are not modelled.", "type")
        for key, value in state.items():
            if key not in _KNOWN:
                raise self._error(path, f"XState's {key!r} is not modelled.", key)
            if key in ("states", "on", "after") and not isinstance(value, dict):
                raise self._error(path, f"Expected `{key}` as a mapping.", key)
        self.states[path] = state
        if isinstance(state.get("id"), str):
            self.ids[state["id"]] = path
        for key, child in state.get("states", {}).items():
            self._collect((*path, key), child)

    def graph(self) -> Graph:
        leaves = [path for path, state in self.states.items() if path and not state.get("states")]
        successors = {".".join(leaf): list(dict.fromkeys(map(".".join, self._after(leaf)))) for leaf in leaves}
        if not leaves or len(successors) < len(leaves):
            raise self._error((), "The machine needs states, each with a dotted name of its own.")
        initial = ".".join(self._entered(()))
        if "transitions" not in self.states[()]:
            return Graph(initial, successors, [_GUARDS])
        entered = {initial}.union(*successors.values())
        for leaf, (name, targets) in zip(leaves, successors.items(), strict=True):
            if name not in entered or not (targets or self.states[leaf].get("type") == "final"):
                raise self._error(leaf, f"The state {name!r} has no way in or no way out. {_LOSSY}")
        return Graph(initial, successors, [_GUARDS, _LOSSY])

    def _after(self, leaf: Path) -> Iterator[Path]:
        final = self.states[leaf].get("type") == "final"
        if final and len(leaf) == 1:
            return
        for source in (leaf[:length] for length in range(len(leaf), -1, -1)):
            state, done = self.states[source], final and source == leaf[:-1]
            handlers = [*state.get("after", {}).values(), state.get("always"), state.get("onDone") if done else None]
            own_end = f"xstate.done.state.{state.get('id')}"
            handlers += [each for event, each in state.get("on", {}).items() if done or event != own_end]
            actors = (actor for actor in _many(state.get("invoke")) if isinstance(actor, dict))
            handlers += [actor.get(key) for actor in actors for key in ("onDone", "onError", "onSnapshot")]
            for transition in (each for handler in handlers for each in _many(handler)):
                if (target := self._target(source, transition)) is not None:
                    yield self._entered(target)

    def _target(self, source: Path, transition: Any, inside: bool = False) -> Path | None:
        targets = _many(transition.get("target") if isinstance(transition, dict) else transition)
        if targets in ([], [""]):
            return None
        if len(targets) > 1 or not isinstance(targets[0], str):
            raise self._error(source, "A transition needs one target, as text: several targets are not modelled.")
        text = targets[0]
        if text[0] == "#":
            first, *rest = [text[1:]] if text[1:] in self.ids else text[1:].split(".")
            path = (*self.ids[first], *rest) if first in self.ids else None
        else:
            path = (*(source if inside or text[0] == "." else source[:-1]), *text.removeprefix(".").split("."))
        if path is None or path not in self.states:
            raise self._error(source, f"The target {text!r} is no state.")
        return path

    def _entered(self, path: Path) -> Path:
        while self.states[path].get("states"):
            child = self._target(path, self.states[path].get("initial"), inside=True)
            if child is None or child == path or child[: len(path)] != path:
                raise self._error(path, "A state with children needs one of them as `initial`.")
            path = child
        return path
