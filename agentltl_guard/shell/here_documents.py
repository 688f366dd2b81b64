"""Take the body of a here-document out of a script."""

import re
from typing import NamedTuple

from agentltl_guard.shell.nodes import Unreadable
from agentltl_guard.shell.words import WordReader

_DELIMITER = r"""[ \t]*((?:[^\s'"\\;&|<>()$`]|\\\w|'[^'\n]*'|"[^"\\\n]*")++)(?![$`\\])"""
_REST_OF_LINE = (
    r"""(?:[^\n'"\\`$#]|\\.|'[^']*'|"(?:[^"\\]|\\.)*"|\$\([^()\n]*\)|\$(?!\()|(?<!\s)#)*+(?:#[^\n]*)?(\n|\Z)"""
)


class HereDocument(NamedTuple):
    body: str
    expands: bool
    start: int  # where the body began in the text
    end: int  # where its closing line ended


def cut_here_document(reader: WordReader, operator_end: int) -> HereDocument:
    """The reader's text loses the body, and its place stays as it was."""
    place = reader.at
    reader.at = operator_end
    written = reader.take(_DELIMITER)
    if len(written) > 200:
        raise Unreadable("the delimiter of a here-document is too long")
    delimiter = re.sub(r"""'(.*?)'|"(.*?)"|\\""", lambda quote: quote[1] or quote[2] or "", written)
    expands = delimiter == written
    reader.take(_REST_OF_LINE)
    start, text = reader.at, reader.text
    body, end = _body(text, start, delimiter, joins_lines=expands, strips_tabs=text[operator_end - 1] == "-")
    reader.text, reader.at = text[:start] + text[end:], place
    return HereDocument(body, expands, start, end)


def _body(text: str, start: int, delimiter: str, joins_lines: bool, strips_tabs: bool) -> tuple[str, int]:
    """The body of a here-document, and where the line goes on. Like bash, take the end of the text as a delimiter."""
    rest = f"\n{text[start:]}\n"
    searched = rest.replace("\\\\", "__") if joins_lines else rest
    gap = r"(?:\\\n)*" if joins_lines else ""
    line_start = r"\n(?<!\\\n)" if joins_lines else r"\n"
    indent = rf"(?:{gap}\t)*" if strips_tabs else ""
    spelling = gap.join(map(re.escape, delimiter))
    found = re.search(rf"{line_start}{indent}{gap}{spelling}{gap}(\n|.*\))", searched)
    if found and found[1] != "\n":  # inside $(…), bash ends the body here
        raise Unreadable("a here-document in it has no clear end")
    body = rest[: found.start() + 1] if found else rest
    if strips_tabs:
        body = re.sub(r"\n\t+", "\n", body)
    resume = start + found.end() - 1 if found else len(text)
    return body[1:], min(resume, len(text))
