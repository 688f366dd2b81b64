"""Call tree-sitter-bash on a masked copy of a line, which has the same length and none of what it misreads."""

import re
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from time import thread_time
from typing import Any

import tree_sitter

from agentltl_guard.shell.nodes import TooLarge, Unreadable

# The grammar recovers from some errors in quadratic time, and from one in a long pipeline in quadratic memory.
MAX_SECONDS = 0.5  # of this thread's processor time
MAX_PIPES = 1000
_SHORT = 4096  # too short for that to matter

_PRINTABLE = bytes(each if each in b"\t\n" or 32 <= each < 127 else ord("_") for each in range(256))
_BEFORE_COMPOUND = rb"(?= {1,8}(?:[({]|for |while |until |if |case ))"
# A hint that is quick to find, what to mask, and with what. All of it is a word, or a redirection like any other.
_MASKS: tuple[tuple[str, bytes, Any], ...] = (
    ("\\", rb"\\[^'\n]", b"__"),
    ("[ ", rb"\[(?<![^\s;&|(]\[) ", b"_ "),
    ("#", rb"#(?<=[A-Za-z_]#)", b"_"),
    ("${", rb"""\$\{(?:[^{}()'"`\n]|"[^{}()'"`\n]*")*+\}""", lambda found: b"$".ljust(len(found[0]), b"_")),
    ("==", rb"==(?<= ==)(?= *(?:[\n;&|]|\Z))", b"__"),
    ("<<<", rb"<<<", b"<  "),
    ("<>", rb"<>", b"< "),
    ("` `", rb"` `", b"___"),
    ("time ", rb"time(?<!\wtime)" + _BEFORE_COMPOUND, b"    "),
    ("! ", rb"!(?<![^\s;&|(]!)" + _BEFORE_COMPOUND, b" "),
)


@cache
def _shared_parser() -> tree_sitter.Parser:
    # The package's own __init__ imports importlib.resources, which would cost a hook more than all of the splitting.
    package: Any = find_spec("tree_sitter_bash")
    binding: Any = PathFinder.find_spec("tree_sitter_bash._binding", package.submodule_search_locations)
    module = module_from_spec(binding)
    binding.loader.exec_module(module)
    return tree_sitter.Parser(tree_sitter.Language(module.language()))


def masked(text: str) -> bytearray:
    source = text.encode("ascii", "replace").translate(_PRINTABLE)
    for hint, pattern, mask in _MASKS:
        if hint in text:
            source = re.sub(pattern, mask, source)
    if len(source) > MAX_PIPES:  # a later `|` is text, or makes the line unreadable
        *first, rest = source.split(b"|", MAX_PIPES)
        source = b"|".join([*first, rest.replace(b"|", b"_")])
    return bytearray(source)


def tree_of(source: bytes, deadline: float) -> tree_sitter.Node:
    def read(at: int, _: object) -> bytes:
        return source[at : at + 256] if thread_time() < deadline else b""

    parser = _shared_parser()  # threads can share it, as long as it runs no Python code
    tree = parser.parse(source) if len(source) < _SHORT else tree_sitter.Parser(parser.language).parse(read)
    if thread_time() > deadline:
        raise TooLarge("it is too long and intricate")
    return tree.root_node


def here_document_body(text: str, start: int, delimiter: str, joins_lines: bool, strips_tabs: bool) -> tuple[str, int]:
    """The body of a here-document, and where the line goes on. Like bash, take the end of the text as a delimiter."""
    rest = f"\n{text[start:]}\n"
    spelling = rest.replace("\\\\", "__") if joins_lines else rest
    gap = r"(?:\\\n)*" if joins_lines else ""
    opening = r"\n(?<!\\\n)" if joins_lines else r"\n"
    indent = rf"(?:{gap}\t)*" if strips_tabs else ""
    found = re.search(rf"{opening}{indent}{gap}{gap.join(map(re.escape, delimiter))}{gap}(\n|.*\))", spelling)
    if found and found[1] != "\n":  # inside $(…), bash ends the body here
        raise Unreadable("a here-document in it has no clear end")
    body = rest[: found.start() + 1] if found else rest
    return (re.sub(r"\n\t+", "\n", body) if strips_tabs else body)[1:], min(
        start + (found.end() - 1 if found else len(rest)), len(text)
    )
