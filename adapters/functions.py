"""A user's plain function as a tool: its schema, and a model's arguments checked and coerced for it."""

import asyncio
import inspect
import json
from collections.abc import Callable
from functools import partial
from typing import Any, get_type_hints

from pydantic import ConfigDict, Field, create_model

from agentltl_guard.errors import InputError


class Function:
    def __init__(self, name: str, call: Callable[..., Any]) -> None:
        self.name, self.call = name, call
        self.description = inspect.getdoc(call) or ""
        self.is_async = inspect.iscoroutinefunction(call) or inspect.iscoroutinefunction(type(call).__call__)
        if inspect.isgeneratorfunction(call) or inspect.isasyncgenfunction(call):
            raise InputError(f"The tool {name!r} is a generator, but a model needs one answer.")
        parameters = inspect.signature(call).parameters.values()
        if any(p.kind is p.POSITIONAL_ONLY for p in parameters):
            raise InputError(f"The tool {name!r} has positional-only parameters, but a model passes names.")
        hints = get_type_hints(call, include_extras=True) if inspect.isroutine(call) else {}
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
        by_name = self._model.model_json_schema(by_alias=False)  # rules know a model's fields by name
        self.schema_by_name = by_name | {"properties": {self._names[k]: v for k, v in by_name["properties"].items()}}

    def bind(self, given: Any) -> dict[str, Any]:
        """From JSON text or data. Raises `ValueError` with words for the model."""
        parsed = self._model.model_validate(json_object(given))
        return (parsed.model_extra or {}) | {name: vars(parsed)[field] for field, name in self._names.items()}

    def run(self, arguments: dict[str, Any]) -> Any:
        result = self.call(**arguments)
        if inspect.isawaitable(result):  # the work has only been set up, and must not pass for done
            getattr(result, "close", lambda: None)()
            raise self.needs_loop()
        return result

    async def arun(self, arguments: dict[str, Any]) -> Any:
        result = self.call(**arguments) if self.is_async else await asyncio.to_thread(partial(self.call, **arguments))
        return await result if inspect.isawaitable(result) else result

    def needs_loop(self) -> InputError:
        return InputError(f"The tool {self.name!r} is async: use `await dispatcher.adispatch(...)`.")


def json_object(given: Any) -> dict[str, Any]:
    try:
        given = json.loads(given.strip() or "{}") if isinstance(given, str) else given
    except (ValueError, RecursionError):
        raise ValueError("Its arguments are not valid JSON.") from None
    if not isinstance(given, dict):
        raise ValueError("Its arguments must be a JSON object.")
    return given
