"""Claude Code transcripts: Anthropic messages, one content block a line, with sub-agents' lines in between."""

import re
from collections.abc import Sequence
from typing import Any

from agentltl_guard.errors import InputError
from agentltl_guard.traces.events import Run
from agentltl_guard.traces.readers import fields
from agentltl_guard.traces.readers.dialects import blocks_of
from agentltl_guard.traces.readers.fields import Record, label
from agentltl_guard.traces.readers.messages import History

_BOOKKEEPING = ("summary", "file-history-snapshot", "queue-operation")
_NOT_FROM_THE_USER = ("isSidechain", "isMeta", "isCompactSummary", "isSynthetic", "parent_tool_use_id")
_HARNESS_TEXT = re.compile(
    r"\s*(<(local-command-\w+|bash-std\w+|task-notification|user-prompt-submit-hook)>"
    r"|\[Request interrupted by user|\w+ hook feedback:|Caveat: The messages below)"
)


def is_line(item: Record) -> bool:
    kind = item.get("type")
    return isinstance(kind, str) and (
        kind in _BOOKKEEPING
        or "sessionId" in item
        or ("session_id" in item and "content" not in item and "data" not in item)
        or has_message(item)
    )


def has_message(item: Record) -> bool:
    return "message" in item and item.get("type") in ("user", "assistant")


def read_transcript(lines: Sequence[Any]) -> Run:
    history = History()
    seen: set[tuple[str, str]] = set()
    session = model = directory = None
    has_messages = False
    cut_off = False
    for number, item in enumerate(lines, 1):
        try:
            line = fields.record(item, "a line")
            kind = fields.name_of(line.get("type"), "'type'")
            cut_off |= kind == "result" and str(line.get("subtype")).startswith("error")
            if kind in ("user", "assistant"):
                has_messages = True
                session = session or label(fields.first(line, "sessionId", "session_id"))
                model = model or label(fields.dig(line, "message", "model"))
                directory = directory or label(line.get("cwd"))
                _read_line(history, line, seen)
        except InputError as error:
            raise fields.placed(f"entry {number}", error) from None
    if not has_messages:
        raise InputError("the Claude Code transcript holds no messages")
    return Run("", session or "", history.events(), cut_off=cut_off, model=model, directory=directory)


def _read_line(history: History, line: Record, seen: set[tuple[str, str]]) -> None:
    message = fields.record(line.get("message"), "'message'")
    if uuid := label(line.get("uuid")):
        # Resuming a session can write earlier lines again, so only what is new under a line's id is read.
        blocks = {(uuid, repr(block)): block for block in blocks_of(message)}
        new = [block for key, block in blocks.items() if key not in seen]
        if blocks and not new:
            return
        seen.update(blocks)
        message = {**message, "content": new}
    time = fields.time_of(line.get("timestamp"))
    if line["type"] == "assistant":
        history.assistant(message, label(message.get("id")) or object(), time)
        return
    text = history.user(message, time)
    if text is not None and not any(map(line.get, _NOT_FROM_THE_USER)) and not _HARNESS_TEXT.match(text):
        history.run.user(text, time)
