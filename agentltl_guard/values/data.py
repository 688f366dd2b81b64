"""What an argument or a result is, whatever Python type carries it.

Every value has one canonical text, so `1`, `1.0` and `"1"` are one dictionary key, in memory and in a store.
"""

import json
import os
import re
from collections.abc import Mapping, Sequence, Set
from decimal import Context, Decimal
from enum import Enum
from hashlib import blake2b
from json.encoder import encode_basestring as _quoted
from numbers import Real
from typing import Any

from agentltl_guard.errors import LimitError
from agentltl_guard.unknown import Unknown
from agentltl_guard.values.records import Record, as_record, from_pandas

MAX_NESTING = 100
MAX_DIGITS = 400
MAX_VALUES = 1_000_000
MAX_TEXT = 16_000_000
EXACT = Context(prec=4 * MAX_DIGITS)  # the application's own decimal context must not round our sums

_NUMERAL = re.compile(r"[-+]?(\d{1,400}(\.\d{0,400})?|\.\d{1,400})([eE][-+]?\d{1,3})?", re.ASCII)
_OPENS_CONTAINER = re.compile(r"\s*[\[{]").match
_OPENS_OBJECT = re.compile(r"[\s\[]*\{").match
_decode_json = json.JSONDecoder(parse_float=Decimal).decode


class PartlyKnownArguments(dict[str, Any]):
    """The arguments that could be read. Any other is unknown, where in an ordinary dict it would be absent."""

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else Unknown()

    def values(self) -> Any:
        return [*super().values(), Unknown()]


_SCALARS = (str, bool, int, float, Decimal, Unknown, type(None))
_PLAIN = frozenset([*_SCALARS, dict, list, Record, PartlyKnownArguments])
_MODULES_OF_TEXT = ("uuid", "ipaddress", "pydantic.networks")


def plain(value: Any) -> Any:
    """The value as a scalar, a list, a dict or Unknown. What is inside is left as it is."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, _SCALARS):
        return value
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, bytearray):
        return os.fsdecode(bytes(value))
    if isinstance(value, bytes | os.PathLike):
        return os.fsdecode(value)
    if getattr(type(value), "__pydantic_root_model__", False):
        return plain(value.root)
    if (record := as_record(value)) is not None:
        return record
    if isinstance(value, Set):
        return sorted(value, key=repr)
    if isinstance(value, Sequence):
        return list(value)
    if hasattr(type(value), "iloc"):
        return from_pandas(value)
    if hasattr(type(value), "isoformat"):
        return value.isoformat()
    if hasattr(type(value), "tolist"):
        return value.tolist()
    if isinstance(value, Real):
        return float(value)
    if type(value).__module__ in _MODULES_OF_TEXT:
        return str(value)
    return Unknown(type(value).__name__)


def opened(value: Any) -> Any:
    """Like `plain`, for a value whose fields or elements are wanted: JSON text is read as its data."""
    value = plain(value)
    if not isinstance(value, str) or not _OPENS_CONTAINER(value):
        return value
    data = from_json(value)
    if data is value and _OPENS_OBJECT(value):
        return Unknown("text that is not valid JSON")  # the tool may be able to read it
    return data


def from_json(text: str) -> Any:
    """The data that the text spells, or the text itself if it is not JSON."""
    if len(text) > MAX_TEXT:
        return Unknown("a text that is too long")
    try:
        return _decode_json(text)
    except json.JSONDecodeError:
        return text
    except (RecursionError, ArithmeticError, ValueError):
        return Unknown("JSON that is too deep, or has too long a number")


def as_arguments(arguments: Any) -> dict[str, Any]:
    """The data of a call or a state."""
    if isinstance(arguments, Unknown):
        return PartlyKnownArguments()
    data = {} if arguments is None else plain(arguments)
    if not isinstance(data, dict):
        raise TypeError(f"Expected a mapping of argument names to values, got {type(arguments).__name__}.")
    return data


def is_unreadable(value: Any) -> bool:
    """Whether a plain value stands for one that could not be read, or only in part."""
    return isinstance(value, Unknown | PartlyKnownArguments)


def has_unknown_length(items: list[Any]) -> bool:
    """As the words of `rm $FILES` have."""
    return any(item.many for item in items if isinstance(item, Unknown))


def values_at(data: Any, path: str) -> list[Any]:
    """The values at a dotted path. A list on the way or at the end stands for its elements."""
    found = _elements([data])
    for name in path.split(".") if path else ():
        mappings = [each for each in _elements(list(map(opened, found))) if isinstance(each, dict)]
        if name == "*":
            found = _elements([item for mapping in mappings for item in mapping.values()])
        else:
            found = _elements([mapping.get(name) for mapping in mappings])
    return [value for value in found if value is not None]


def _elements(values: list[Any], depth: int = 0) -> list[Any]:
    check_nesting(depth)
    flat = []
    for value in map(plain, values):
        flat += _elements(value, depth + 1) if isinstance(value, list) else [value]
    return flat


def number(value: Any) -> Decimal | None:
    """A finite number, or text that spells one, as an exact decimal."""
    if not isinstance(value, Decimal):
        if isinstance(value, float):
            value = Decimal(float.__repr__(value))
        elif _is_numeral(value) or _is_whole_number(value):
            value = Decimal(value)
        else:
            return None
    exact: Decimal = value
    return exact if exact.is_finite() and abs(exact.adjusted()) < MAX_DIGITS else None


def _is_numeral(value: Any) -> bool:
    return isinstance(value, str) and _NUMERAL.fullmatch(value) is not None


def _is_whole_number(value: Any) -> bool:
    return isinstance(value, int) and not isinstance(value, bool) and value.bit_length() < 4 * MAX_DIGITS


def canonical(value: Any, depth: int = 0) -> str | None:
    """The one spelling of a value, or None when it cannot be judged."""
    if type(value) is str:
        return value
    if type(value) is int and value.bit_length() <= 64:
        return str(value)
    value = plain(value)
    if isinstance(value, list):
        return _canonical_list(value, depth)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bool) or value is None:
        return json.dumps(value)
    if isinstance(value, dict):
        return _canonical_mapping(value, depth)
    exact = number(value)
    if exact is None:
        return None
    return format(EXACT.normalize(exact), "f") if exact else "0"


def _canonical_list(items: list[Any], depth: int) -> str | None:
    check_nesting(depth)
    parts: list[Any] = [_canonical_part(item, depth + 1) for item in items]
    return None if None in parts else f"[{', '.join(parts)}]"


def _canonical_mapping(mapping: dict[Any, Any], depth: int) -> str | None:
    check_nesting(depth)
    parts = {name: _canonical_part(mapping[name], depth + 1) for name in sorted(mapping, key=str)}
    if None in parts.values() or is_unreadable(mapping):
        return None
    return "{" + ", ".join(f"{_quoted(str(name))}: {part}" for name, part in parts.items()) + "}"


def _canonical_part(value: Any, depth: int) -> str | None:
    """Inside a list or mapping, text is quoted unless it is the spelling of a number or a boolean."""
    if type(value) is not str:
        value = plain(value)
        if not isinstance(value, str):
            return canonical(value, depth)
    is_spelling = value in ("true", "false") or (_NUMERAL.fullmatch(value) and canonical(number(value)) == value)
    return str.__str__(value) if is_spelling else _quoted(value)


def call_digest(tool: str, arguments: Any) -> str | None:
    """The same short text for calls of one tool with equal arguments. None if an argument cannot be judged."""
    text = canonical([tool, arguments])
    if text is None:
        return None
    return blake2b(text.encode(errors="surrogatepass"), digest_size=16).hexdigest()


def check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise LimitError(f"a value is nested more than {MAX_NESTING} levels deep")
