"""What an argument or a result is, whatever Python type carries it.

Every value has one canonical text, so `1`, `1.0` and `"1"` are one dictionary key, in memory and in a store.
"""

import json
import os
import re
from collections.abc import Mapping, Sequence, Set
from decimal import Context, Decimal
from enum import Enum
from numbers import Real
from typing import Any

from agentltl_guard.errors import LimitError
from agentltl_guard.unknown import Unknown

MAX_NESTING = 100
MAX_DIGITS = 400
EXACT = Context(prec=4 * MAX_DIGITS)  # the application's own decimal context must not round our sums

_SCALARS = (str, bool, int, float, Decimal, Unknown, type(None))
_NUMERAL = re.compile(r"[-+]?(\d{1,400}(\.\d{0,400})?|\.\d{1,400})([eE][-+]?\d{1,3})?", re.ASCII)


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
    if isinstance(value, bytes | bytearray | os.PathLike):
        return os.fsdecode(bytes(value) if isinstance(value, bytearray) else value)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return value._asdict()
    if isinstance(value, Sequence | Set):
        return sorted(value, key=repr) if isinstance(value, Set) else list(value)
    if hasattr(type(value), "model_fields"):
        return plain(value.root) if getattr(value, "__pydantic_root_model__", False) else dict(value)
    if hasattr(type(value), "__dataclass_fields__"):
        return {name: getattr(value, name, None) for name in value.__dataclass_fields__}
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Real):
        return float(value)
    if type(value).__module__ in ("uuid", "ipaddress", "pydantic.networks"):
        return str(value)
    return Unknown(type(value).__name__)


class _UnknownArguments(dict[str, Any]):
    def get(self, name: str, default: Any = None) -> Any:
        return Unknown()

    def values(self) -> Any:
        return [Unknown()]


_PLAIN = frozenset([*_SCALARS, dict, list, _UnknownArguments])


def as_arguments(arguments: Any) -> dict[str, Any]:
    """The data of a call or a state."""
    if isinstance(arguments, _UnknownArguments | Unknown):
        return _UnknownArguments()
    data = {} if arguments is None else plain(arguments)
    if not isinstance(data, dict):
        raise TypeError(f"Expected a mapping of argument names to values, got {type(arguments).__name__}.")
    return data


def number(value: Any) -> Decimal | None:
    """A finite number, or text that spells one, as an exact decimal."""
    if isinstance(value, str):
        value = Decimal(value) if _NUMERAL.fullmatch(value) else None
    elif isinstance(value, float):
        value = Decimal(float.__repr__(value))
    elif isinstance(value, int) and not isinstance(value, bool) and value.bit_length() < 4 * MAX_DIGITS:
        value = Decimal(value)
    return value if isinstance(value, Decimal) and value.is_finite() and abs(value.adjusted()) < MAX_DIGITS else None


def canonical(value: Any, depth: int = 0) -> str | None:
    """The one spelling of a value, or None when it cannot be judged."""
    if type(value) is str:
        return value
    value = plain(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bool) or value is None:
        return json.dumps(value)
    if isinstance(value, list | dict):
        check_nesting(depth)
        names = sorted(value, key=str) if isinstance(value, dict) else range(len(value))
        parts = [_canonical_part(value[name], depth + 1) for name in names]
        if None in parts:
            return None
        if isinstance(value, list):
            return f"[{', '.join(map(str, parts))}]"
        return "{" + ", ".join(f"{_quoted(str(name))}: {part}" for name, part in zip(names, parts, strict=True)) + "}"
    exact = number(value)
    return None if exact is None else format(EXACT.normalize(exact), "f") if exact else "0"


def _canonical_part(value: Any, depth: int) -> str | None:
    value = plain(value)
    text = canonical(value, depth)
    is_text = isinstance(value, str) and value not in ("true", "false") and canonical(number(value)) != value
    return _quoted(value) if is_text or (isinstance(value, str) and value == "null") else text


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise LimitError(f"a value is nested more than {MAX_NESTING} levels deep")


def is_error_message(result: Any) -> bool:
    """Whether a framework's message says that its tool failed."""
    return _is_message(result) and bool(getattr(result, "is_error", False) or getattr(result, "status", "") == "error")


def message_text(result: Any) -> Any:
    """What a framework's message, or a list of text blocks, says. Any other result is returned as it is."""
    if _is_message(result):
        result = result.content
    if type(result) is list and result:
        blocks = [plain(block) for block in result[:MAX_NESTING]]
        if all(isinstance(b, dict) and b.get("type") == "text" and isinstance(b.get("text"), str) for b in blocks):
            return "\n".join(plain(block)["text"] for block in result) if len(result) <= MAX_NESTING else result
    return result


def result_data(result: Any) -> Any:
    """A result as data: messages are opened and JSON text is parsed."""
    structured = getattr(result, "structured_content", None) if _is_message(result) else None
    # MCP servers wrap a result that is no object as {"result": ...}; the text then says the same more directly.
    if structured is not None and list(structured) != ["result"]:
        return structured
    result = message_text(result) if structured is None else structured["result"]
    result = plain(result) if isinstance(result, bytes) else result
    if isinstance(result, str) and result.lstrip()[:1] in ("{", "[", '"'):
        try:
            return json.loads(result, parse_float=Decimal, parse_int=Decimal)
        except json.JSONDecodeError:
            return result
        except (RecursionError, ArithmeticError):
            return Unknown()
    return result


def _is_message(result: Any) -> bool:
    return hasattr(result, "content") and (hasattr(result, "tool_call_id") or hasattr(result, "structured_content"))
