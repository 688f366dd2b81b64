"""The JSON Lines file in which a host records a session. It has what the host does not tell its hooks."""

import json
import os
import time
from contextlib import suppress
from typing import Any

MAX_TAIL = 8_000_000  # bytes
MAX_WAIT = 0.6  # seconds

Record = dict[str, Any]


class Transcript:
    def __init__(self, payload: dict[str, Any]) -> None:
        path = payload.get("transcript_path")
        self.path = path if isinstance(path, str) else ""

    @property
    def exists(self) -> bool:
        return os.path.isfile(self.path) and os.path.getsize(self.path) > 0

    def first_record(self) -> Record:
        with suppress(OSError), open(self.path, "rb") as file:
            return _parsed(file.readline(MAX_TAIL))
        return {}

    def records_with(self, *texts: str) -> list[Record]:
        """Those near its end in which one of these is a key or a value."""
        quoted = [json.dumps(text).encode() for text in texts]
        with suppress(OSError), open(self.path, "rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - MAX_TAIL))
            return [_parsed(line) for line in file if any(text in line for text in quoted)]
        return []

    def wait_for(self, text: object) -> list[Record]:
        """As `records_with`. A host writes in the background, so the record of a call can come after its hook."""
        if not (self.path and isinstance(text, str)):
            return []
        deadline = time.monotonic() + MAX_WAIT
        while not (records := self.records_with(text)) and time.monotonic() < deadline:
            time.sleep(0.03)
        return records


def field(record: object, *names: str) -> Any:
    """None if the record has another form."""
    for name in names:
        record = record.get(name) if isinstance(record, dict) else None
    return record


def text_of(content: object) -> str:
    """Of a message's blocks."""
    texts = (field(block, "text") for block in content) if isinstance(content, list) else ()
    return "\n".join(text for text in texts if isinstance(text, str))


def _parsed(line: bytes) -> Record:
    with suppress(ValueError, RecursionError):  # the first and the last line may be cut
        if isinstance(record := json.loads(line), dict):
            return record
    return {}
