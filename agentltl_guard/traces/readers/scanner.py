"""Take JSON values one at a time from a stream of any length.

The standard decoder does the parsing. Streaming parsers reject or alter what Python agents write: NaN, 128-bit trace
ids and halves of surrogate pairs.
"""

import codecs
import gzip
import json
import re
import zlib
from io import BufferedIOBase, BufferedReader
from typing import Any

from agentltl_guard.errors import InputError, LimitError
from agentltl_guard.traces.readers.fields import MAX_DEPTH, too_deep

MAX_RUN_SIZE = 128 * 2**20
# Small values take twenty times their text in memory. They are counted by their commas and brackets, before parsing.
MAX_VALUES = 4_000_000
MAX_ENTRIES = 500_000  # the lines or spans of a run, or the keys of its object
_CHUNK = 2**16
_LONGEST_TOKEN = 32  # so near the end of the buffer, a fault may be only a token cut in two
_CONTENT = re.compile(r"[^ \t\r\n\ufeff]")
_LINE_THAT_OPENS = re.compile(r"[\r\n](?=[\[{])")
_UNDECODED = re.compile("[\udc80-\udcff]")
_decode = json.JSONDecoder().raw_decode


class BrokenStream(InputError):
    """Nothing more can be read from this file."""


class InvalidJson(InputError):
    """The message names the line of the fault, which may be far into the value."""


class Unfinished(InputError):
    """The value goes on past the text that has been read."""


def too_large() -> str:
    limits = f"{MAX_RUN_SIZE // 2**20} MiB, {MAX_VALUES:,} values or {MAX_ENTRIES:,} entries"
    return f"one run is larger than the limit of {limits}"


def _values_in(text: str, start: int = 0, end: int | None = None) -> int:
    return text.count(",", start, end) + text.count("{", start, end) + text.count("[", start, end)


class Scanner:
    def __init__(self, file: "BufferedReader[Any]") -> None:
        self._bytes: BufferedIOBase = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        self._decoder: codecs.IncrementalDecoder | None = None
        self._exhausted = False
        self._failure: str | None = None
        self._text = ""
        self._at = 0  # the place in the text that has been reached
        self._dropped = 0  # how many characters came before the text
        self._line = 1
        self._counted = 0  # the place up to which `_line` has counted
        self.values = 0  # taken so far

    @property
    def offset(self) -> int:
        return self._dropped + self._at

    @property
    def line(self) -> int:
        self._line += self._text.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line

    def peek(self) -> str:
        """The next character that is not white space, or "" at the end."""
        start = self.offset
        while not (found := _CONTENT.search(self._text, self._at)):
            if not self._read_on(start):
                return ""
        self._at = found.start()
        return found[0]

    def take(self, expected: str) -> str:
        """Step over one of these characters."""
        found = self.peek()
        if not found or found not in expected:
            wanted = " or ".join(map(repr, expected))
            raise InvalidJson(f"invalid JSON at line {self.line}: expected {wanted}, found {found or 'the end'!r}")
        self._at += 1
        return found

    def value(self, *, wait: bool = True) -> Any:
        """The next value. Without `wait`, one that is not in the buffer yet raises Unfinished."""
        self.peek()
        value, end = self._decoded(0, wait)
        if not self._text.isascii() and _UNDECODED.search(self._text, self._at, end):
            raise InvalidJson(f"the value at line {self.line} is not valid UTF-8. Save the file as UTF-8")
        if end - self._at > 2 * MAX_DEPTH:
            _check_depth(value)
        self.values += _values_in(self._text, self._at, end)
        self._at = end
        return value

    def first_element(self) -> Any:
        """Look at the first element of the array that comes next, without moving. None if it is empty."""
        while not (found := _CONTENT.search(self._text, self._at + 1)):
            if not self._grow():
                return None
        return None if found[0] == "]" else self._decoded(found.start() - self._at, True)[0]

    def skip_to_next_record(self, failed_at: int) -> None:
        """Go to the next line that opens an object or array in its first column, as JSON Lines do."""
        self._at = max(failed_at - self._dropped, self._at - 1, 0)
        self._counted = min(self._counted, self._at + 1)
        start = self.offset
        while not (found := _LINE_THAT_OPENS.search(self._text, self._at)):
            if not self._read_on(start, keep=1):
                self._at = len(self._text)
                return
        self._at = found.end()

    def _decoded(self, skip: int, wait: bool) -> tuple[Any, int]:
        """The value that begins `skip` characters ahead, and the place where it ends."""
        while True:
            try:
                value, end = _decode(self._text, self._at + skip)
                # A number at the very end of the text may have more digits to come.
                is_whole = end + _LONGEST_TOKEN < len(self._text) or isinstance(value, dict | list | str)
                if is_whole or not self._grow():
                    return value, end
            except json.JSONDecodeError as error:
                # The decoder has no other way to say that the text merely stops too soon.
                unfinished = error.msg.startswith("Unterminated") or error.pos + _LONGEST_TOKEN > len(self._text)
                if unfinished and not wait and not self._exhausted:
                    raise Unfinished from None
                if not unfinished or not self._grow():
                    raise self._invalid(error) from None
            except RecursionError:
                raise too_deep() from None
            except ValueError:
                raise LimitError("a number has too many digits") from None

    def _invalid(self, error: json.JSONDecodeError) -> InvalidJson:
        line = self.line + self._text.count("\n", self._at, error.pos)
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        found = self._text[error.pos : error.pos + 20].partition("\n")[0] or "the end"
        return InvalidJson(f"invalid JSON at line {line}: {cause}, at {found!r}")

    def _read_on(self, start: int, keep: int = 0) -> bool:
        """Drop the buffer and read more, in search of something that should have come since `start`."""
        self._at = max(self._at, len(self._text) - keep)
        if self.offset - start > MAX_RUN_SIZE:
            raise BrokenStream(too_large())
        return self._grow()

    def _grow(self) -> bool:
        """Read several times what is pending, which keeps parsing a long value again and again linear."""
        pending = len(self._text) - self._at
        values = _values_in(self._text, self._at)
        if pending > MAX_RUN_SIZE or values > MAX_VALUES:
            raise BrokenStream(too_large())
        wanted = max(1, min(3 * pending, MAX_RUN_SIZE + 1 - pending))
        pieces = []
        while wanted > 0 and values <= MAX_VALUES and not self._exhausted:
            piece = self._read()
            pieces.append(piece)
            wanted -= len(piece)
            values += _values_in(piece)
        if not any(pieces):
            if self._failure:
                raise BrokenStream(self._failure)
            return False
        self._line = self.line
        self._text = "".join((self._text[self._at :], *pieces))
        self._dropped += self._at
        self._at = self._counted = 0
        return True

    def _read(self) -> str:
        try:
            data = self._bytes.read1(_CHUNK) if self._decoder else self._bytes.read(4)
            if self._decoder is None:
                self._decoder = codecs.getincrementaldecoder(json.detect_encoding(data))("surrogateescape")
            self._exhausted = not data
            return self._decoder.decode(data, final=not data)
        except (OSError, EOFError, zlib.error, UnicodeError) as error:
            # Reported only once the runs before the damage have been read.
            self._exhausted = True
            self._failure = f"the file is damaged or cut short: {error}"
            return ""


def _check_depth(value: Any) -> None:
    level = [value] if type(value) in (dict, list) else []
    for _ in range(MAX_DEPTH):
        level = [
            inner
            for outer in level
            for inner in (outer.values() if type(outer) is dict else outer)
            if type(inner) is dict or type(inner) is list
        ]
        if not level:
            return
    raise too_deep()
