"""An XState machine's JSON as a graph. Entering a state without children is a step, named by its dotted path."""

from collections.abc import Iterator
from typing import Any

from agentltl_guard.policy.documents import MAX_NESTING, Document, Location
from agentltl_guard.workflows.model import GraphModel

Path = tuple[str, ...]  # the keys that lead to a state
_GUARDS = "Guards and events are not known, so every transition of a state and of its parents may be taken."
_LOSSY = "JSON.stringify(machine) leaves out `always` transitions. If there are any, export machine.config instead."
_READ_KEYS = {"id", "type", "initial", "states", "on", "always", "after", "invoke", "onDone", "history", "transitions"}
_ACTION_KEYS = {"entry", "exit", "context", "output", "options"}
_DESCRIPTIVE_KEYS = {"key", "version", "description", "meta", "tags", "types", "schemas", "$schema", "order"}
_KNOWN_KEYS = _READ_KEYS | _ACTION_KEYS | _DESCRIPTIVE_KEYS


def from_xstate(document: Document) -> GraphModel:
    return _Reader(document).graph()


def _location(path: Path) -> Location:
    return tuple(part for key in path for part in ("states", key))


def _many(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _transitions(state: dict[str, Any], is_done: bool) -> Iterator[Any]:
    """Those that a state can take. It is done when its final child has been entered."""
    done_event = f"xstate.done.state.{state.get('id')}"
    handlers = [*state.get("after", {}).values(), state.get("always")]
    if is_done:
        handlers.append(state.get("onDone"))
    handlers += [handler for event, handler in state.get("on", {}).items() if is_done or event != done_event]
    for actor in _many(state.get("invoke")):
        if isinstance(actor, dict):
            handlers += [actor.get(key) for key in ("onDone", "onError", "onSnapshot")]
    for handler in handlers:
        yield from _many(handler)


class _Reader:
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
            if key not in _KNOWN_KEYS:
                raise self._error(path, f"XState's {key!r} is not modelled.", key)
            if key in ("states", "on", "after") and not isinstance(value, dict):
                raise self._error(path, f"Expected `{key}` as a mapping.", key)
        self.states[path] = state
        if isinstance(state.get("id"), str):
            self.ids[state["id"]] = path
        for key, child in state.get("states", {}).items():
            self._collect((*path, key), child)

    def graph(self) -> GraphModel:
        leaves = [path for path, state in self.states.items() if path and not state.get("states")]
        successors = {".".join(leaf): list(dict.fromkeys(map(".".join, self._after(leaf)))) for leaf in leaves}
        if not leaves or len(successors) < len(leaves):
            raise self._error((), "The machine needs states, each with a dotted name of its own.")
        initial = ".".join(self._entered(()))
        if "transitions" not in self.states[()]:
            return GraphModel(initial, successors, [_GUARDS])
        # Only JSON.stringify(machine) has the key `transitions`.
        entered = {initial}.union(*successors.values())
        for leaf, (name, targets) in zip(leaves, successors.items(), strict=True):
            if name not in entered or not (targets or self._is_final(leaf)):
                raise self._error(leaf, f"The state {name!r} has no way in or no way out. {_LOSSY}")
        return GraphModel(initial, successors, [_GUARDS, _LOSSY])

    def _is_final(self, path: Path) -> bool:
        return self.states[path].get("type") == "final"

    def _after(self, leaf: Path) -> Iterator[Path]:
        """The leaves that the transitions of a leaf, and of its parents, can lead to."""
        if self._is_final(leaf) and len(leaf) == 1:
            return
        for length in range(len(leaf), -1, -1):
            source = leaf[:length]
            is_done = self._is_final(leaf) and source == leaf[:-1]
            for transition in _transitions(self.states[source], is_done):
                if (target := self._target(source, transition)) is not None:
                    yield self._entered(target)

    def _target(self, source: Path, transition: Any, inside: bool = False) -> Path | None:
        """A plain name is a sibling of the source, or with `inside` its child."""
        targets = _many(transition.get("target") if isinstance(transition, dict) else transition)
        if targets in ([], [""]):
            return None
        if len(targets) > 1 or not isinstance(targets[0], str):
            raise self._error(source, "A transition needs one target, as text: several targets are not modelled.")
        [text] = targets
        if text.startswith("#"):
            path = self._path_by_id(text[1:])
        else:
            parent = source if inside or text.startswith(".") else source[:-1]
            path = (*parent, *text.removeprefix(".").split("."))
        if path is None or path not in self.states:
            raise self._error(source, f"The target {text!r} is no state.")
        return path

    def _path_by_id(self, text: str) -> Path | None:
        """An id may itself hold dots, or be followed by a dotted path."""
        if text in self.ids:
            return self.ids[text]
        id, *children = text.split(".")
        return (*self.ids[id], *children) if id in self.ids else None

    def _entered(self, path: Path) -> Path:
        """The leaf that entering a state leads to."""
        while self.states[path].get("states"):
            child = self._target(path, self.states[path].get("initial"), inside=True)
            if child is None or child == path or child[: len(path)] != path:
                raise self._error(path, "A state with children needs one of them as `initial`.")
            path = child
        return path
