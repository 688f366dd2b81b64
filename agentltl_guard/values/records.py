"""Objects that are data with named fields: pydantic models, dataclasses, named tuples, processes and the like."""

from collections.abc import Iterable
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

from agentltl_guard.unknown import Unknown

_PROCESS_FIELDS = ("args", "returncode", "stdout", "stderr")


class Record(dict[str, Any]):
    """An object's fields. `get` also finds them by alias, and runs a property only when a rule asks for it."""

    __slots__ = ("_source",)

    def __init__(self, source: Any, fields: Iterable[tuple[str, Any]]) -> None:
        super().__init__(fields)
        self._source = source

    def get(self, name: str, default: Any = None) -> Any:
        if name in self:
            return self[name]
        kind: type = type(self._source)
        name = _names_by_alias(kind).get(name, name)
        if name.startswith("_") or not (hasattr(kind, name) or name in getattr(self._source, "__dict__", ())):
            return default
        try:
            return getattr(self._source, name)
        except Exception:
            return Unknown(f"the property {name}")


def as_record(value: Any) -> Record | None:
    kind = type(value)
    if hasattr(kind, "model_fields"):
        return Record(value, value)
    if isinstance(value, tuple) and hasattr(kind, "_fields"):
        names = kind._fields
    elif hasattr(kind, "__dataclass_fields__"):
        names = kind.__dataclass_fields__
    elif isinstance(value, SimpleNamespace):
        names = vars(value)
    elif kind.__module__.endswith("subprocess") and hasattr(value, "returncode"):
        names = _PROCESS_FIELDS
    else:
        return None
    return Record(value, ((name, getattr(value, name, None)) for name in names))


@lru_cache(maxsize=256)
def _names_by_alias(model: type) -> dict[str, str]:
    fields = {**getattr(model, "__pydantic_fields__", {}), **getattr(model, "model_computed_fields", {})}
    names: dict[str, str] = {}
    for name, field in fields.items():
        accepted = getattr(field, "validation_alias", None)
        aliases = [field.alias, getattr(field, "serialization_alias", None), *getattr(accepted, "choices", [accepted])]
        names |= {alias: name for alias in aliases if isinstance(alias, str)}
    return names


def from_pandas(table: Any) -> Any:
    """A DataFrame is a list of rows. A Series is a mapping if its labels are names, and otherwise a list."""
    is_frame = table.ndim == 2
    labels = table.columns if is_frame else table.index
    if not is_frame and labels.inferred_type != "string":
        return table.tolist()
    if not labels.is_unique:
        return Unknown("a table with repeated labels")
    return table.to_dict("records") if is_frame else table.to_dict()
