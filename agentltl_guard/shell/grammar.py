"""Call tree-sitter-bash on a masked copy of a line, which has the same length and none of what it misreads."""

import re
from collections.abc import Callable
from functools import cache
from time import thread_time
from typing import NamedTuple

import tree_sitter
import tree_sitter_bash

from agentltl_guard.shell.nodes import TooLarge

# The grammar recovers from some errors in quadratic time, and from one in a long pipeline in quadratic memory.
MAX_PIPES = 1000
_SHORT = 4096  # a line this short is parsed quickly even so

_PRINTABLE = bytes(each if each in b"\t\n" or 32 <= each < 127 else ord("_") for each in range(256))
_BEFORE_COMPOUND = rb"(?= {1,8}(?:[({]|for |while |until |if |case ))"


class _Mask(NamedTuple):
    """Syntax that the grammar misreads, and that is only a word, or a redirection like any other."""

    hint: str  # quicker to look for than the pattern
    pattern: bytes
    replacement: bytes | Callable[[re.Match[bytes]], bytes]


_MASKS = (
    _Mask("\\", rb"\\[^'\n]", b"__"),
    _Mask("[ ", rb"\[(?<![^\s;&|(]\[) ", b"_ "),
    _Mask("#", rb"#(?<=[A-Za-z_]#)", b"_"),
    _Mask("${", rb"""\$\{(?:[^{}()'"`\n]|"[^{}()'"`\n]*")*+\}""", lambda found: b"$".ljust(len(found[0]), b"_")),
    _Mask("==", rb"==(?<= ==)(?= *(?:[\n;&|]|\Z))", b"__"),
    _Mask("<<<", rb"<<<", b"<  "),
    _Mask("<>", rb"<>", b"< "),
    _Mask("` `", rb"` `", b"___"),
    _Mask("time ", rb"time(?<!\wtime)" + _BEFORE_COMPOUND, b"    "),
    _Mask("! ", rb"!(?<![^\s;&|(]!)" + _BEFORE_COMPOUND, b" "),
)


def masked(text: str) -> bytearray:
    source = text.encode("ascii", "replace").translate(_PRINTABLE)
    for mask in _MASKS:
        if mask.hint in text:
            source = re.sub(mask.pattern, mask.replacement, source)
    if len(source) > MAX_PIPES:  # a later `|` is text, or makes the line unreadable
        *first, rest = source.split(b"|", MAX_PIPES)
        source = b"|".join([*first, rest.replace(b"|", b"_")])
    return bytearray(source)


def tree_of(source: bytes, deadline: float) -> tree_sitter.Node:
    """`deadline` is in this thread's processor time."""

    def read_in_time(at: int, _: object) -> bytes:
        return source[at : at + 256] if thread_time() < deadline else b""

    if len(source) < _SHORT:
        tree = _shared_parser().parse(source)
    else:  # threads can share a parser only as long as it runs no Python code
        tree = tree_sitter.Parser(_shared_parser().language).parse(read_in_time)
    if thread_time() > deadline:
        raise TooLarge("it is too long and intricate")
    return tree.root_node


@cache
def _shared_parser() -> tree_sitter.Parser:
    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
