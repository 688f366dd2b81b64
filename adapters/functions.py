"""A user's plain function as a tool: its schema, and a model's arguments checked and coerced for it."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from concurrent.futures import Future
from functools import partial
from typing import Any, get_type_hints

from pydantic import ConfigDict, Field, create_model

from agentltl_guard.errors import InputError
from agentltl_guard.integration import json_object
from agentltl_guard.runtime.wrappers.binding import Binder, is_async


class Function:
    def __init__(self, name: str, call: Callable[..., Any]) -> None:
        self.name, self.call = name, call
        self.is_async = is_async(call)
        self._binder = Binder(call)
        inner = call
        while isinstance(inner, partial):
            inner = inner.func
        self.description = inspect.getdoc(inner) or ""
        if inspect.isgeneratorfunction(call) or inspect.isasyncgenfunction(call):
            raise InputError(f"The tool {name!r} is a generator, but a model needs one answer.")
        parameters = inspect.signature(call).parameters.values()
        if any(p.kind is p.POSITIONAL_ONLY for p in parameters):
            raise InputError(f"The tool {name!r} has positional-only parameters, but a model passes names.")

        hints = get_type_hints(inner, include_extras=True) if inspect.isroutine(inner) else {}
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        # Fields go by position, as pydantic keeps names such as `schema` and `_id` for itself.
        self._names = {f"field_{index}": p.name for index, p in enumerate(named)}
        fields: dict[str, Any] = {
            field: (hints.get(p.name, Any), Field(... if p.default is p.empty else p.default, alias=p.name))
            for field, p in zip(self._names, named, strict=True)
        }
        takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
        self._model = create_model(name, __config__=ConfigDict(extra="allow" if takes_any else "forbid"), **fields)
        self.schema = self._model.model_json_schema()

    def schema_for_rules(self) -> dict[str, Any]:
        """Rules know a model's fields by name, not by alias, and also see what a `partial` has fixed."""
        schema = self._model.model_json_schema(by_alias=False)
        properties = {self._names[field]: each for field, each in schema["properties"].items()}
        return {**schema, "properties": dict.fromkeys(self._binder.defaults, True) | properties}

    def keywords(self, given: Any) -> dict[str, Any]:
        """What to call the function with, from JSON text or data. Raises `ValueError`, with words for the model."""
        parsed = self._model.model_validate(json_object(given))
        values = vars(parsed)
        return {**(parsed.model_extra or {}), **{name: values[field] for field, name in self._names.items()}}

    def arguments(self, keywords: dict[str, Any]) -> dict[str, Any]:
        """What the rules see of a call with these keywords."""
        return self._binder.bind(None, (), keywords)

    def run(self, keywords: dict[str, Any]) -> Any:
        """The finished result: a model cannot be sent work that is still to be done."""
        result = self.call(**keywords)
        if isinstance(result, str | dict):
            return result
        if inspect.isawaitable(result) or isinstance(result, AsyncGenerator):
            if inspect.iscoroutine(result):
                result.close()
            raise self.needs_loop()
        return _waited_for(result)

    async def arun(self, keywords: dict[str, Any]) -> Any:
        result = self.call(**keywords) if self.is_async else await asyncio.to_thread(partial(self.call, **keywords))
        while inspect.isawaitable(result):
            result = await result
        if isinstance(result, AsyncGenerator):
            return [item async for item in result]
        return await asyncio.to_thread(_waited_for, result) if isinstance(result, Generator | Future) else result

    def needs_loop(self) -> InputError:
        return InputError(f"The tool {self.name!r} is async: use `await dispatcher.adispatch(...)`.")


def _waited_for(result: Any) -> Any:
    if isinstance(result, Future):
        return result.result()
    return list(result) if isinstance(result, Generator) else result
