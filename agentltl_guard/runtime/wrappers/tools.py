"""`@guard.tool`: a function, method or generator that is judged each time it is called."""

import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from agentltl_guard.runtime.wrappers.binding import Binder, is_async
from agentltl_guard.runtime.wrappers.calls import AdmittedCall
from agentltl_guard.runtime.wrappers.functions import GuardedFunction
from agentltl_guard.runtime.wrappers.layers import Layers
from agentltl_guard.runtime.wrappers.unfinished import (
    FINISHED,
    Started,
    aend_when_done,
    end_when_done,
    follow_async_generator,
    follow_generator,
)


def guarded_tool(layers: Layers, function: Callable[..., Any], name: str) -> Any:
    if getattr(function, "_self_guarded_as", None) == (layers, name):
        return function
    binder = Binder(function)
    layers.shared.tools.register(name, binder.schema)
    layers.defaults[name] = binder.defaults
    guarded: Any = GuardedFunction(function, _Tool(layers, name, binder).wrapper_for(function))
    guarded._self_guarded_as = layers, name
    return guarded


class _Tool:
    """One wrapper for each kind of function. wrapt gives each the function, its `self` and the call's arguments."""

    def __init__(self, layers: Layers, name: str, binder: Binder) -> None:
        self.layers, self.name, self.binder, self.bind = layers, name, binder, binder.bind

    def wrapper_for(self, function: Any) -> Callable[..., Any]:
        function = getattr(function, "__func__", function)
        if inspect.isgeneratorfunction(function):
            return self.generate
        if inspect.isasyncgenfunction(function):
            return self.agenerate
        return self.arun if is_async(function) else self.run

    def bind_edit(self, tool: str, edited: dict[str, Any]) -> Any:
        if not self.binder.takes_all_by_name:
            raise ValueError("The tool cannot be called with names alone.")
        return self.bind(None, (), edited)

    def run(self, function: Any, instance: object, args: Any, kwargs: Any) -> Any:
        layers = self.layers
        call = layers.admit(None, self.name, self.bind(instance, args, kwargs), self, self.bind_edit, False)
        if call.edited is not None:
            args, kwargs = (), call.edited
        result = call.invoke(function, args, kwargs, layers.has_other_layers)
        if type(result) not in FINISHED:
            return end_when_done(call, result)
        call.end(result)
        return result

    async def arun(self, function: Any, instance: object, args: Any, kwargs: Any) -> Any:
        layers, arguments = self.layers, self.bind(instance, args, kwargs)
        if may_wait := layers.shared.may_wait:
            call = await layers.admit_in_thread(None, self.name, arguments, self, self.bind_edit)
        else:
            call = layers.admit(None, self.name, arguments, self, self.bind_edit, False)
        if call.edited is not None:
            args, kwargs = (), call.edited
        result = await call.ainvoke(function, args, kwargs, layers.has_other_layers)
        if may_wait or type(result) not in FINISHED:
            return await aend_when_done(call, result)
        call.end(result)
        return result

    def generate(self, function: Any, instance: object, args: Any, kwargs: Any) -> Generator[Any, Any, Any]:
        """A generator's call begins at its first step."""
        call = self.layers.admit(None, self.name, self.bind(instance, args, kwargs), self, self.bind_edit, False)
        return (yield from follow_generator(call, _new_generator(call, function, args, kwargs)))

    def agenerate(self, function: Any, instance: object, args: Any, kwargs: Any) -> AsyncGenerator[Any, Any]:
        async def start() -> Started:
            layers, arguments = self.layers, self.bind(instance, args, kwargs)
            if layers.shared.may_wait:
                call = await layers.admit_in_thread(None, self.name, arguments, self, self.bind_edit)
            else:
                call = layers.admit(None, self.name, arguments, self, self.bind_edit, False)
            return call, _new_generator(call, function, args, kwargs)

        return follow_async_generator(start)


def _new_generator(call: AdmittedCall, function: Any, args: Any, kwargs: Any) -> Any:
    return call.invoke(function, args, kwargs) if call.edited is None else call.invoke(function, (), call.edited)
