"""A YAML or JSON file as plain data that can still say where each part of it stands."""

import os
from collections.abc import Sequence
from typing import Any

from agentltl_guard.errors import PolicyError, printable, underlined

MAX_BYTES = 2_000_000
MAX_VALUES = 500_000  # counted after aliases are expanded
MAX_NESTING = 60

Location = tuple[str | int, ...]


class Document:
    """Data from a file, or from Python, in which case errors give the path to the fault."""

    def __init__(self, data: Any, source: str = "", nodes: dict[Location, tuple[Any, Any]] | None = None) -> None:
        """`nodes` holds the YAML nodes of the key and of the value at each location."""
        self.data, self.source, self._nodes = data, source, nodes or {}

    def is_unquoted(self, location: Location) -> bool:
        return location in self._nodes and not getattr(self._nodes[location][1], "style", None)

    def place(self, location: Location) -> str:
        """The file and line, such as "policy.yaml:12", or nothing for data from Python."""
        if location not in self._nodes:
            return ""
        return f"{printable(self.source)}:{self._nodes[location][1].start_mark.line + 1}"

    def error(self, location: Sequence[str | int], message: str, *, at_key: bool = False) -> PolicyError:
        location = tuple(location)
        if not self._nodes:
            path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
            return PolicyError(f"{printable(path)}: {message}" if path else message)
        while location not in self._nodes:
            location, at_key = location[:-1], False
        key, value = self._nodes[location]
        node = key if key is not None and (at_key or value.start_mark.line > key.start_mark.line) else value
        return _placed(self.source, node.start_mark, node.end_mark, message)


def _placed(source: str, start: Any, end: Any, message: str) -> PolicyError:
    # A formula's error already has the finer underline.
    shown = "" if message.endswith("^") else f"\n{underlined(start.buffer.rstrip(chr(0)), start.pointer, end.pointer)}"
    return PolicyError(f"{printable(source)}:{start.line + 1}: {message}{shown}")


def read_document(path: str | os.PathLike[str]) -> Document:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import MarkedYAMLError
    from ruamel.yaml.reader import ReaderError

    source, yaml = os.fspath(path), YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_NESTING
    try:
        with open(source, "rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise PolicyError(f"{source}: the file is larger than {MAX_BYTES:,} bytes.")
        root = yaml.compose(content)
    except OSError as error:
        raise PolicyError(f"{source}: cannot be read: {error.strerror}.") from None
    except ReaderError as error:
        cause = f"{error.reason} at position {error.position}"
        raise PolicyError(f"{source}: this is not clean UTF-8 text ({cause}). Save it as UTF-8.") from None
    except MarkedYAMLError as error:
        cause = printable(", ".join(filter(None, [error.context, error.problem])))
        hint = "Indent with spaces, and quote text that starts with * ! & { or holds a colon."
        raise _placed(source, error.problem_mark, error.problem_mark, f"Bad YAML: {cause}. {hint}") from None
    if root is None:
        raise PolicyError(f"{source}: the file is empty.")
    builder = _Builder(source, yaml.constructor)
    return Document(builder.data(None, root, ()), source, builder.nodes)


class _Builder:
    def __init__(self, source: str, constructor: Any) -> None:
        self.source, self.constructor = source, constructor
        self.nodes: dict[Location, tuple[Any, Any]] = {}
        self._sizes: dict[int, int] = {}

    def _size(self, node: Any) -> int:
        """With aliases expanded. A node that holds itself is too large."""
        if id(node) not in self._sizes:
            self._sizes[id(node)] = MAX_VALUES
            items = [] if node.id == "scalar" else node.value if node.id == "sequence" else [v for _, v in node.value]
            self._sizes[id(node)] = 1 + sum(map(self._size, items))
        return self._sizes[id(node)]

    def data(self, key: Any, node: Any, at: Location) -> Any:
        self.nodes[at] = (key, node)
        kind = str(node.tag).removeprefix("tag:yaml.org,2002:")
        if self._size(node) > MAX_VALUES or len(at) > MAX_NESTING:
            raise self._error(node, f"The file holds more than {MAX_VALUES:,} values or {MAX_NESTING} levels.")
        if (node.id, kind) == ("sequence", "seq"):
            return [self.data(None, item, (*at, index)) for index, item in enumerate(node.value)]
        if (node.id, kind) == ("mapping", "map"):
            return self._mapping(node, at)
        if node.id == "scalar" and kind in ("str", "timestamp", "value", "merge"):
            return node.value
        if node.id != "scalar" or kind not in ("int", "float", "bool", "null"):
            raise self._error(node, "YAML reads this as a tag. Put text that starts with ! in quotes.")
        try:
            return self.constructor.construct_object(node)
        except (ValueError, KeyError, IndexError):
            raise self._error(node, "This is no valid number or boolean. Put it in quotes if it is text.") from None

    def _mapping(self, node: Any, at: Location) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if key.id != "scalar":
                raise self._error(key, "A key must be text. Put it in quotes.")
            if key.value in own:
                raise self._error(key, f"The key {key.value!r} is given twice. Does an entry lack its dash?")
            if str(key.tag).endswith(":merge"):
                given = self.data(key, value, (*at, key.value))
                for other in given if isinstance(given, list) else [given]:
                    if not isinstance(other, dict):
                        raise self._error(value, "Only mappings can be merged.")
                    merged = other | merged
            else:
                own[key.value] = self.data(key, value, (*at, key.value))
        return merged | own

    def _error(self, node: Any, message: str) -> PolicyError:
        return _placed(self.source, node.start_mark, node.end_mark, message)
