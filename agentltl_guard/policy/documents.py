"""A YAML or JSON file as plain data that can still say where each part of it stands."""

import json
import os
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from agentltl_guard.errors import PolicyError, printable, underlined

MAX_BYTES = 2_000_000
MAX_VALUES = 500_000  # counted after aliases are expanded
MAX_NESTING = 60

Location = tuple[str | int, ...]
Event = Any  # of the YAML parser

# What unquoted text means in YAML 1.2. The parser's own table is that of 1.1, where `no` is false and 1:30 is 90.
_WORDS: dict[str, Any] = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
_NUMBER = re.compile(
    r"""[-+]?(?:
        (?P<decimal>\d[\d_]*)
        | (?P<prefixed>0x[\da-fA-F_]+|0o[0-7_]+|0b[01_]+)
        | (?P<fraction>(?:\d[\d_]*\.?[\d_]*|\.\d[\d_]*)(?:[eE][-+]?\d+)?)
        | (?P<special>\.(?:inf|Inf|INF|nan|NaN|NAN))
    )""",
    re.VERBOSE | re.ASCII,
)
_NUMBER_READERS: dict[str | None, Callable[[str], int | float]] = {
    "decimal": int,
    "prefixed": lambda text: int(text, 0),
    "fraction": float,
    "special": lambda text: float(text.replace(".", "")),
}
_TEXT_TAG = "tag:yaml.org,2002:str"
_SURROGATE_PAIR = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..", re.IGNORECASE)


class _Place(NamedTuple):
    key: Event | None
    value: Event


class Document:
    """Data from a file, or from Python, in which case errors give the path to the fault."""

    def __init__(self, data: Any, source: str = "", text: str = "") -> None:
        self.data = data
        self.source = source
        self._text = text

    @cached_property
    def _places(self) -> dict[Location, _Place]:
        """Few loads need them, so they come from reading the text a second time."""
        places: dict[Location, _Place] = {}
        if self._text:
            _Reader(self.source, self._text, places).document()
        return places

    def is_unquoted(self, location: Location) -> bool:
        return location in self._places and getattr(self._places[location].value, "style", "alias") in ("", None)

    def place(self, location: Location) -> str:
        """The file and line, such as "policy.yaml:12", or nothing for data from Python."""
        if location not in self._places:
            return ""
        return f"{printable(self.source)}:{self._places[location].value.start_mark.line + 1}"

    def error(self, location: Sequence[str | int], message: str, *, at_key: bool = False) -> PolicyError:
        location = tuple(location)
        if not self._text:
            path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
            return PolicyError(f"{printable(path)}: {message}" if path else message)
        while location not in self._places:
            location, at_key = location[:-1], False
        key, value = self._places[location]
        event = key if key is not None and (at_key or value.start_mark.line > key.start_mark.line) else value
        return _placed(self.source, self._text, event.start_mark, event.end_mark, message)


def _placed(source: str, text: str, start: Any, end: Any, message: str) -> PolicyError:
    heading = f"{printable(source)}:{start.line + 1}: {message}"
    if message.endswith("^"):  # the error of a formula or an expression already has the finer underline
        return PolicyError(heading)
    line = "".join(re.split(r"\r\n|[\r\n\x85\u2028\u2029]", text)[start.line : start.line + 1])
    last = end.column if end.line == start.line else len(line)
    return PolicyError(f"{heading}\n{underlined(line, start.column, last)}")


def read_document(path: str | os.PathLike[str]) -> Document:
    source = os.fspath(path)
    try:
        with open(source, "rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise PolicyError(f"{source}: the file is larger than {MAX_BYTES:,} bytes.")
        text = content.decode(json.detect_encoding(content))
    except OSError as error:
        raise PolicyError(f"{source}: cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise _not_text(source, error.reason, error.start) from None
    if text.lstrip().startswith("{"):
        # JSON writers spell an emoji as two escapes, which YAML does not join.
        text = _SURROGATE_PAIR.sub(lambda pair: pair[0] if len(pair[0]) == 2 else json.loads(f'"{pair[0]}"'), text)
    return Document(_Reader(source, text).document(), source, text)


def _not_text(source: str, reason: str, position: int) -> PolicyError:
    return PolicyError(f"{source}: this is not clean UTF-8 text ({reason} at position {position}). Save it as UTF-8.")


class _Anchored(NamedTuple):
    data: Any
    size: int
    height: int


class _Reader:
    """Builds data from the parser's events. It stops at a limit at once, without reading the rest."""

    def __init__(self, source: str, text: str, places: dict[Location, _Place] | None = None) -> None:
        import yaml

        self.yaml = yaml
        self.source = source
        self.text = text
        self.places = places
        self.anchors: dict[str, _Anchored | None] = {}  # None while it is being read
        self.size = 0
        self.deepest = 0

    def document(self) -> Any:
        try:
            # The parser in C is twenty times as fast, and comes with every wheel of PyYAML.
            self.next_event = getattr(self.yaml, "CBaseLoader", self.yaml.BaseLoader)(self.text).get_event
            self.next_event()  # the start of the stream
            if type(self.next_event()) is self.yaml.StreamEndEvent:
                raise PolicyError(f"{self.source}: the file is empty.")
            data = self._value(None, self.next_event(), ())
            self.next_event()  # the end of the document
            if type(event := self.next_event()) is not self.yaml.StreamEndEvent:
                raise self._error(event, "Bad YAML: expected a single document, but another starts here.")
        except self.yaml.reader.ReaderError as error:
            raise _not_text(self.source, error.reason, error.position) from None
        except self.yaml.MarkedYAMLError as error:
            cause = printable(", ".join(filter(None, [error.context, error.problem])))
            hint = "Indent with spaces, and quote text that starts with * ! & { or a quote, or holds a colon or [ ]."
            mark = error.problem_mark
            raise _placed(self.source, self.text, mark, mark, f"Bad YAML: {cause}. {hint}") from None
        return data

    def _value(self, key: Event | None, event: Event, at: Location) -> Any:
        if self.places is not None:
            self.places[at] = _Place(key, event)
        if type(event) is self.yaml.AliasEvent:
            return self._alias(event, at)
        if event.anchor is None:
            return self._unanchored(event, at)
        size, deepest = self.size, self.deepest
        self.anchors[event.anchor], self.deepest = None, 0
        data = self._unanchored(event, at)
        self.anchors[event.anchor] = _Anchored(data, self.size - size, self.deepest - len(at))
        self.deepest = max(self.deepest, deepest)
        return data

    def _unanchored(self, event: Event, at: Location) -> Any:
        self._count(event, 1, len(at))
        is_scalar = type(event) is self.yaml.ScalarEvent
        if event.tag is not None and not (is_scalar and event.tag == _TEXT_TAG):
            raise self._error(event, "YAML reads this as a tag. Put text that starts with ! in quotes.")
        if is_scalar:
            return event.value if event.style or event.tag else self._unquoted(event)
        if type(event) is self.yaml.MappingStartEvent:
            return self._mapping(event, at)
        items: list[Any] = []
        while type(item := self.next_event()) is not self.yaml.SequenceEndEvent:
            items.append(self._value(None, item, (*at, len(items))))
        event.end_mark = item.end_mark
        return items

    def _unquoted(self, event: Event) -> Any:
        text = event.value
        if text in _WORDS:
            return _WORDS[text]
        self._check_spaces(event)
        number = _NUMBER.fullmatch(text)
        try:
            return text if number is None else _NUMBER_READERS[number.lastgroup](text.replace("_", ""))
        except ValueError:
            raise self._error(event, "This is no valid number. Put it in quotes if it is text.") from None

    def _check_spaces(self, event: Event) -> None:
        """Text that was pasted from a page often has no-break spaces, which YAML takes as part of a word."""
        if ":\xa0" in event.value or event.value.startswith("\xa0"):
            raise self._error(event, "This has a no-break space where YAML needs an ordinary one.")

    def _mapping(self, start: Event, at: Location) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        while type(key := self.next_event()) is not self.yaml.MappingEndEvent:
            if type(key) is not self.yaml.ScalarEvent:
                raise self._error(key, "A key must be text. Put it in quotes.")
            if key.value in own:
                raise self._error(key, f"The key {key.value!r} is given twice. Does an entry lack its dash?")
            value = self._value(key, self.next_event(), (*at, key.value))
            if not key.style:
                self._check_spaces(key)
                if value is None and ":" in key.value and start.flow_style:
                    raise self._error(key, "YAML reads all this as one key. Put a space after the colon.")
            if key.value != "<<" or key.style:
                own[key.value] = value
                continue
            for other in value if isinstance(value, list) else [value]:
                if not isinstance(other, dict):
                    raise self._error(key, "Only mappings can be merged.")
                merged = other | merged
        start.end_mark = key.end_mark
        return merged | own if merged else own

    def _alias(self, event: Event, at: Location) -> Any:
        if event.anchor not in self.anchors:
            raise self._error(event, "Bad YAML: no anchor has this name. Put text that starts with * in quotes.")
        anchored = self.anchors[event.anchor] or _Anchored(None, MAX_VALUES, 0)  # one that holds itself has no end
        self._count(event, anchored.size, len(at) + anchored.height)
        return anchored.data

    def _count(self, event: Event, values: int, depth: int) -> None:
        self.size += values
        if self.size > MAX_VALUES:
            raise self._error(event, f"The file holds more than {MAX_VALUES:,} values.")
        if depth > self.deepest:
            self.deepest = depth
            if depth > MAX_NESTING:
                raise self._error(event, f"The file is nested to a depth of more than {MAX_NESTING} levels.")

    def _error(self, event: Event, message: str) -> PolicyError:
        return _placed(self.source, self.text, event.start_mark, event.end_mark, message)
