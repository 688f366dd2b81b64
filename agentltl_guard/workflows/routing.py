"""Where a LangGraph node or router can send a run, as far as its annotations and its code tell."""

import dis
import inspect
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import combinations
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from agentltl_guard.errors import InputError

START = "__start__"
END = "__end__"

_RETURNS_SEVERAL = re.compile(r"\b(list|List|Sequence|Iterable|tuple|Tuple|Send)\b")
_RETURNS_ONE = re.compile(r"\b(Literal|str|bool|int)\b")
_RETURNS_ONLY_COMMANDS = re.compile(r"[\w.]*Command\[.*\]")


class Trigger(NamedTuple):
    node: str
    is_sent: bool = False  # it is reached by Send, and so may run any number of times


class Route(NamedTuple):
    targets: list[str]  # END stands for none
    picks_several: bool = False
    may_send: bool = False

    def choices(self, is_repeated: bool) -> Iterator[frozenset[Trigger]]:
        """Each copy of a repeated node chooses for itself."""
        nodes = [target for target in self.targets if target != END]
        least = 0 if self.picks_several or END in self.targets else 1
        most = len(nodes) if self.picks_several or is_repeated else 1
        for size in range(least, most + 1):
            for chosen in combinations(nodes, size):
                yield frozenset(map(Trigger, chosen))
                if self.may_send:
                    yield frozenset(Trigger(node, is_sent=True) for node in chosen)


def routes_of(builder: Any, notes: list[str]) -> dict[str, list[Route]]:
    """By the node that they leave from. What had to be assumed is added to `notes`."""
    reader = _RouteReader(list(builder.nodes), notes)
    routes: dict[str, list[Route]] = {name: [] for name in (START, *builder.nodes)}
    for source, target in sorted(builder.edges):
        routes[source].append(Route([target]))
    for source, branches in builder.branches.items():
        routes[source] += [reader.router(source, branch) for branch in branches.values()]
    for name, node in builder.nodes.items():
        if route := reader.goto(name, node, has_edges=bool(routes[name])):
            routes[name].append(route)
    return routes


class _RouteReader:
    def __init__(self, nodes: list[str], notes: list[str]) -> None:
        self._anywhere = [*nodes, END]
        self._notes = notes

    def router(self, source: str, branch: Any) -> Route:
        returns, words = _clues(branch.path)
        if _RETURNS_SEVERAL.search(returns):
            picks_several = True
        elif _RETURNS_ONE.search(returns):
            picks_several = False
        else:
            picks_several = bool(words & {"list", "sorted", "Send"})
            if not picks_several:
                self._notes.append(f"The router after {source!r} has no return type, and is taken to pick one target.")
        targets = branch.ends.values() if branch.ends else ()
        return self._route(source, targets, picks_several, may_send="Send" in words or "Send" in returns)

    def goto(self, name: str, node: Any, has_edges: bool) -> Route | None:
        returns, words = _clues(node.runnable)
        if words & {"PARENT", "__parent__"}:
            raise InputError(f"The node {name!r} uses Command.PARENT, which is not modelled.")
        if not (node.ends or words & {"goto", "Send"} or "Command" in returns):
            return None
        targets = list(node.ends or ())
        always_goes = _RETURNS_ONLY_COMMANDS.fullmatch(returns) and not has_edges
        if targets and not always_goes:
            targets.append(END)
        may_send = "Send" in words
        return self._route(name, targets, may_send or _goes_to_several(node.runnable), may_send)

    def _route(self, source: str, targets: Iterable[str], picks_several: bool, may_send: bool) -> Route:
        if not targets:
            self._notes.append(f"Routing after {source!r} is undeclared, so any node is assumed to be its target.")
        if may_send:
            self._notes.append(f"Send after {source!r} is taken to run its targets any number of times, two at once.")
        if outside := set(targets).difference(self._anywhere):
            problem = f"The node {source!r} routes to {min(outside)!r}, outside its graph: that is not modelled."
            raise InputError(problem)
        return Route(list(dict.fromkeys(targets or self._anywhere)), picks_several, may_send)


class _Clues(NamedTuple):
    returns: str  # a function's return annotation
    words: set[str]  # the names and texts in its code; "list" also if it builds one


def _clues(runnable: Any) -> _Clues:
    """Of a function, and of the helpers whose results it returns."""
    functions = _with_helpers(_function(runnable))
    annotations = (str(getattr(each, "__annotations__", {}).get("return", "")) for each in functions)
    return _Clues(next(filter(None, annotations), ""), set().union(*map(_words, functions)))


def _words(function: Any) -> set[str]:
    words: set[str] = set()
    parts = [getattr(function, "__code__", None)]
    for part in parts:  # the list grows while it is walked
        if isinstance(part, CodeType):
            parts += [*part.co_consts, *part.co_names, *part.co_freevars]
            if any(instruction.opname == "BUILD_LIST" for instruction in dis.get_instructions(part)):
                words.add("list")
        elif isinstance(part, tuple):
            parts += part
        elif isinstance(part, str):
            words.add(part)
    return words


def _with_helpers(function: Any) -> list[Any]:
    """The function, those that it calls by name for what it returns, and so on."""
    functions = [function]
    for each in functions:  # the list grows while it is walked
        source = _source(each)
        if not (source and inspect.isfunction(each)):
            continue
        assignments = [rf"{variable} *=" for variable in re.findall(r"return (\w+)\n", source)]
        returned = "|".join(["return ", "lambda[^:]*:", *assignments])
        visible = each.__globals__ | _closure(each)
        for name in re.findall(rf"\b(?:{returned}) *(?:await )?(\w+)\(", source):
            helper = visible.get(name)
            if inspect.isfunction(helper) and helper not in functions:
                functions.append(helper)
    return functions


def _closure(function: FunctionType) -> dict[str, Any]:
    variables = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has not been assigned yet
            variables[name] = cell.cell_contents
    return variables


def _source(function: Any) -> str:
    try:
        return inspect.getsource(function)
    except (OSError, TypeError):
        return ""


def _function(runnable: Any) -> Any:
    function = getattr(runnable, "func", None) or getattr(runnable, "afunc", None) or runnable
    while isinstance(function, partial):
        function = function.func
    if callable(function) and not inspect.isroutine(function):
        function = function.__call__
    return inspect.unwrap(function)


def _goes_to_several(runnable: Any) -> bool:
    """Whether a `goto` is given a list, directly or through a variable. Without the source, any list counts."""
    source = "".join(map(_source, _with_helpers(_function(runnable))))
    if not source:
        return "list" in _clues(runnable).words
    variables = "|".join(["goto", *re.findall(r"\bgoto\s*=\s*(\w+)", source)])
    is_given_a_list = r"\s*(:[^=\n]*)?=\s*(\[|list\(|sorted\(|\([^()]*,)"
    return bool(re.search(rf"\b({variables})({is_given_a_list}|\.append)", source))
