"""From a Python call to the arguments that rules read: positionals named, defaults filled."""

import inspect
from collections.abc import Mapping
from functools import partial
from inspect import Parameter
from typing import Any

from agentltl_guard.values import PartlyKnownArguments


class Binder:
    """Names the arguments of one function."""

    def __init__(self, function: Any) -> None:
        if isinstance(function, classmethod | staticmethod):
            function = function.__func__
        # What a partial fixes is still an argument of the tool, but its signature no longer shows it.
        fixed: tuple[Any, ...] = ()
        keywords: dict[str, Any] = {}
        while isinstance(function, partial):
            fixed, keywords = function.args + fixed, function.keywords | keywords
            function = function.func

        parameters = inspect.signature(function).parameters.values()
        kinds = {each.kind: each.name for each in parameters}
        self._fixed = fixed
        self._positional = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        self._after_self = self._positional if inspect.ismethod(function) else self._positional[1:]
        self._rest = kinds.get(Parameter.VAR_POSITIONAL)
        self._hides_names = _passes_arguments_on(function, kinds)
        # A decorator with `functools.wraps` may still pass arguments of its own, which shift the positions.
        required = {p.name for p in parameters if p.default is p.empty}.intersection(self._positional)
        self._required_behind_wraps = required if hasattr(function, "__wrapped__") else None
        self.takes_all_by_name = not (fixed or self._rest or self._hides_names or Parameter.POSITIONAL_ONLY in kinds)
        defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        self.defaults = defaults | dict(zip(self._positional, fixed, strict=False)) | keywords
        self.schema = {
            "properties": {each.name: True for each in parameters},
            "additionalProperties": Parameter.VAR_KEYWORD in kinds or self._hides_names,
        }

    def bind(self, instance: object, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """`instance` is the `self` of a method, which is no argument of the tool."""
        arguments = {**self.defaults, **kwargs}
        if self._fixed:
            args = self._fixed + args
        if args:
            names = self._positional if instance is None else self._after_self
            arguments.update(zip(names, args))  # noqa: B905  (the keyword costs as much as the rest)
            if self._required_behind_wraps and not self._required_behind_wraps.intersection(names) <= arguments.keys():
                return PartlyKnownArguments(dict(kwargs))
            if self._rest:
                arguments[self._rest] = args[len(names) :]
        return PartlyKnownArguments(arguments) if self._hides_names else arguments


def _passes_arguments_on(function: Any, kinds: Mapping[Any, str]) -> bool:
    """Whether this looks like a decorator without `functools.wraps`, which hides the real names and defaults."""
    takes_rest, takes_keywords = Parameter.VAR_POSITIONAL in kinds, Parameter.VAR_KEYWORD in kinds
    if takes_rest and takes_keywords and kinds[Parameter.VAR_POSITIONAL] in ("args", "a"):
        return True
    function = inspect.unwrap(function)
    if not (takes_rest or takes_keywords):
        return False
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        return any(map(callable, getattr(function, "__dict__", {}).values()))
    return any(map(_holds_function, function.__closure__ or ()))


def _holds_function(cell: Any) -> bool:
    try:
        return callable(cell.cell_contents)
    except ValueError:  # the variable has no value yet
        return False


def is_async(function: Any) -> bool:
    """Whether calling it gives a coroutine, as far as that shows beforehand."""
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)
