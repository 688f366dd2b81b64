"""`guard.wrap`: an `execute(name, arguments)` that is judged each time it is called."""

import inspect
from collections.abc import Callable
from typing import Any

from agentltl_guard.runtime.session import Session
from agentltl_guard.runtime.wrappers.binding import is_async
from agentltl_guard.runtime.wrappers.functions import GuardedFunction
from agentltl_guard.runtime.wrappers.layers import Layers
from agentltl_guard.runtime.wrappers.unfinished import FINISHED, aend_when_done, end_when_done
from agentltl_guard.values import as_arguments


def guarded_executor(layers: Layers, execute: Callable[..., Any], session: Session | None) -> Any:
    layers.has_other_layers = True
    executor = _Executor(layers, execute, session)
    return GuardedFunction(execute, executor.arun if is_async(execute) else executor.run)


class _Executor:
    def __init__(self, layers: Layers, execute: Callable[..., Any], session: Session | None) -> None:
        self.layers, self.session = layers, session
        try:
            parameters = list(inspect.signature(execute).parameters)
        except ValueError:  # some built-in functions have no signature
            parameters = ["name", "arguments"]
        self.name_parameter, self.arguments_parameter = [*parameters, "", ""][:2]

    def run(self, execute: Any, instance: object, args: Any, kwargs: Any) -> Any:
        tool, arguments = self._read(args, kwargs)
        # The call is held if a decorated tool is going to judge it again.
        call = self.layers.admit(self.session, tool, arguments, self, self.bind_edit, tool in self.layers.defaults)
        if call.edited is not None:
            args, kwargs = self._with_arguments(args, kwargs, call.edited)
        result = call.invoke(execute, args, kwargs)
        if type(result) not in FINISHED:
            return end_when_done(call, result)
        call.end(result)
        return result

    async def arun(self, execute: Any, instance: object, args: Any, kwargs: Any) -> Any:
        layers = self.layers
        tool, arguments = self._read(args, kwargs)
        if may_wait := layers.shared.may_wait:
            call = await layers.admit_in_thread(self.session, tool, arguments, self, self.bind_edit)
        else:
            call = layers.admit(self.session, tool, arguments, self, self.bind_edit, tool in layers.defaults)
        if call.edited is not None:
            args, kwargs = self._with_arguments(args, kwargs, call.edited)
        result = await call.ainvoke(execute, args, kwargs)
        if may_wait or type(result) not in FINISHED:
            return await aend_when_done(call, result)
        call.end(result)
        return result

    def bind_edit(self, tool: str, edited: dict[str, Any]) -> Any:
        return {**self.layers.defaults.get(tool, {}), **edited}

    def _with_arguments(self, args: Any, kwargs: Any, arguments: dict[str, Any]) -> tuple[Any, Any]:
        """Put `arguments` where `_read` found the original ones."""
        if len(args) >= 2:
            return (args[0], arguments, *args[2:]), kwargs
        if self.arguments_parameter in kwargs:
            return args, {**kwargs, self.arguments_parameter: arguments}
        return args, arguments if args else {**arguments, self.name_parameter: kwargs[self.name_parameter]}

    def _read(self, args: Any, kwargs: Any) -> tuple[str, Any]:
        """The tool and its arguments, with the defaults that are known."""
        if len(args) >= 2:
            tool, arguments = args[0], args[1]
        else:
            keywords = dict(kwargs)
            tool = args[0] if args else keywords.pop(self.name_parameter, None)
            # Without a mapping of arguments, the other keywords are the arguments.
            arguments = keywords.get(self.arguments_parameter, keywords)
        if type(arguments) is not dict:
            arguments = as_arguments(arguments)
        if (defaults := self.layers.defaults.get(tool)) and type(arguments) is dict:  # else some are unknown
            arguments = defaults | arguments
        self.layers.shared.tools.notice(tool, arguments)
        return tool, arguments
