"""Read one simple command from the text itself: its words, their quoting, and its redirections."""

import re
from abc import ABC, abstractmethod

from agentltl_guard.shell.nodes import Composite, Expansion, Node, Simple, Unreadable, Word

FIRST_PART = 0xD810  # parts stand in a template as lone surrogates, which no line may hold
MAX_PARTS = 2000

_TOKEN = re.compile(
    r"""(?:[ \t]|\\\n)*+(?:
      (?P<name>[A-Za-z_]\w*+(?:\[[^\s;&|]{0,200}?\])?\+?)=
    | (?:(?P<bare>[^\s'"\\$`;&|<>(){*?\[~\#]++)|'(?P<single>[^']*+)'|"(?P<double>(?:[^"\\$`]++|\\[^"\\$`\n])*+)")
      (?![^ \t\n;&|)])
    | (?P<redirect>(?:\d++|\{\w++\})?(?:<<<|<<-?|<[>&]|>[>|&]|[<>](?!\())|&>>?)
    | (?P<end>(?=[\n;&|()\#]|\Z))
    | (?P<word>))""",
    re.VERBOSE | re.ASCII,
)
_BARE = re.compile(r"""[^ \t\n'"\\$`;&|<>()]+""")
_QUOTED = re.compile(r"""[^"'\\$`(){}]+""")
_ANSI_ESCAPE = r"\\(?:[0-7]{1,3}|x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U[0-9a-fA-F]{1,8}|c.|.)"
_LETTERS = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))
_RESERVED = frozenset(["if", "then", "elif", "else", "fi", "do", "done", "case", "esac", "while", "until", "for",
                       "select", "function", "coproc", "!", "}"])  # fmt: skip


class WordReader(ABC):
    def __init__(self, text: str) -> None:
        self.text, self.at = text, 0

    @abstractmethod
    def substitution(self) -> Node:
        """Read the `$(…)`, `<(…)` or `>(…)` that starts here."""

    @abstractmethod
    def script(self, text: str) -> Node: ...

    @abstractmethod
    def here_document(self, operator_end: int) -> Word: ...

    def simple(self, start: int, *, is_command: bool = True) -> Simple:
        """Read up to the next operator, comment or end of line."""
        command, text, self.at = Simple(), self.text, start
        while token := _TOKEN.match(text, self.at):
            kind, self.at = token.lastgroup or "", token.end()
            if kind == "end":
                break
            if kind == "redirect":
                operator = token[kind].rpartition("}")[2].lstrip("0123456789")
                while text.startswith((" ", "\t", "\\\n"), self.at):
                    self.at += 1 + (text[self.at] == "\\")
                target = self.word()
                body = self.here_document(token.end()) if operator in ("<<", "<<-") else target
                is_aside = operator.startswith("<<") and token[kind][0] not in "0<"  # text for another descriptor
                command.redirects.append(("<<&" if is_aside else operator, body))
            elif kind == "name" and is_command and not command.words:
                if "$(" in token[kind] or "`" in token[kind]:
                    raise Unreadable("a substitution in a subscript is not supported")
                command.assignments.append((token[kind], self.word()))
            elif kind in ("name", "word"):
                self.at = token.start(kind)
                command.words.append(self.word())
            elif kind == "bare" and is_command and not command.words and token[kind] in _RESERVED:
                raise Unreadable(f"{token[kind]!r} is out of place or not supported")
            else:
                command.words.append(token[kind])
        command.text = text[start : self.at].strip()
        return command

    def word(self) -> Word:
        text, start, template = self.text, self.at, ""
        parts: list[str | Expansion] = []
        while self.at < len(text):
            character, known = text[self.at], len(parts)
            if bare := _BARE.match(text, self.at):
                template, self.at = template + bare[0], bare.end()
            elif character == "\\":
                escaped, self.at = text[self.at + 1 : self.at + 2], min(self.at + 2, len(text))
                parts += [] if escaped == "\n" else [escaped or "\\"]
            elif character == "'":
                parts.append(self._take(r"'([^']*)'"))
            elif character == '"' or text.startswith('$"', self.at):
                self.at = text.index('"', self.at) + 1
                parts += self.quoted('"')
            elif text.startswith("$'", self.at):
                parts.append(re.sub(_ANSI_ESCAPE, _unescaped, self._take(r"\$'((?:[^'\\]|\\.)*+)'")).partition("\0")[0])
            elif character in "$`":
                parts.append(self._expansion(quoted=False))
            elif text.startswith(("<(", ">("), self.at):
                parts.append(Expansion("process", True, [self.substitution()]))
            elif character == "(" and template.endswith("=") | (self.at == start and text[start - 1] == "="):
                self.at += 1
                parts.append(Expansion("other", True, _scripts(self.quoted(")", nests=True))))
            else:
                break
            template += _stand_ins(known, len(parts))
        return Composite(text[start : self.at], template, parts)

    def quoted_word(self, end: int | None = None) -> Word:
        """The text up to `end`, in which only expansions mean something."""
        start, parts = self.at, self.quoted("", end=end)
        return Composite(self.text[start:end], _stand_ins(0, len(parts)), parts)

    def quoted(self, closer: str, *, nests: bool = False, end: int | None = None) -> list[str | Expansion]:
        """With `nests`, quotes and brackets pair up. Substitutions count even in single quotes, where some do run."""
        text, literal = self.text, ""
        parts: list[str | Expansion] = []
        while self.at < (len(text) if end is None else end):
            character = text[self.at]
            if plain := _QUOTED.match(text, self.at, end or len(text)):
                literal, self.at = literal + plain[0], plain.end()
            elif character in "$`":
                parts, literal = [*parts, literal, self._expansion(quoted=True)], ""
                _stand_ins(len(parts), len(parts))
            elif character == "(" and (nests or end) and text[self.at - 1] in "<>":
                raise Unreadable("a process substitution inside an expansion or a test is not supported")
            elif character == "\\":
                escaped, self.at = text[self.at + 1 : self.at + 2], self.at + 2
                literal += "" if escaped == "\n" else escaped if escaped in f"$`\\{closer}" else f"\\{escaped}"
            else:
                self.at += 1
                if character == closer:
                    return [*parts, literal]
                if nests and (character in "'\"" or character + closer == "()"):
                    parts += self.quoted(closer if character == "(" else character, nests=character == "(")
                literal += character
        if closer:
            raise Unreadable(f"a closing {closer} is missing")
        return [*parts, literal]

    def _expansion(self, *, quoted: bool) -> str | Expansion:
        text = self.text
        if text[self.at] == "`":
            escapes = r'\\([$`\\"])' if quoted else r"\\([$`\\])"
            inner = re.sub(escapes, r"\1", self._take(r"`((?:[^`\\]|\\.)*+)`"))
            return Expansion("command", quoted, [self.script(inner)])
        if text.startswith(("$\\\n", "$[", "${ ", "${|", "${\t", "${\n"), self.at):
            raise Unreadable(f"the expansion {text[self.at : self.at + 3]!r} is not supported")
        if text.startswith("$((", self.at):
            self.at += 3
            scripts = _scripts(self.quoted(")", nests=True))
            self._take(r"(\))")
            return Expansion("arithmetic", quoted, scripts)
        if text.startswith("$(", self.at):
            return Expansion("command", quoted, [self.substitution()])
        if name := self._take(r"\$(\{(?:\w+|[@*#?$!-])\}|[A-Za-z_](?:\w|\\\n)*|[\d@*#?$!-]|)").strip("{}"):
            return Expansion("variable", quoted and name != "@", [], name.replace("\\\n", ""))
        if not text.startswith("{", self.at):
            return "$"
        start, self.at = self.at, self.at + 1
        scripts = _scripts(self.quoted("}", nests=True))
        if text.endswith("@P}", start, self.at):
            raise Unreadable("it expands a variable as a prompt, which can run commands")
        return Expansion("other", quoted and "@" not in text[start : self.at], scripts)

    def _take(self, pattern: str) -> str:
        found = re.compile(f"(?sa){pattern}").match(self.text, self.at)
        if not found:
            raise Unreadable("a quote or a bracket is not closed")
        self.at = found.end()
        return found[1]


def _stand_ins(first: int, end: int) -> str:
    if end > MAX_PARTS:
        raise Unreadable(f"a word has more than {MAX_PARTS:,} parts")
    return "".join(map(chr, range(FIRST_PART + first, FIRST_PART + end)))


def _scripts(parts: list[str | Expansion]) -> list[Node]:
    return [script for part in parts if isinstance(part, Expansion) for script in part.scripts]


def _unescaped(escape: re.Match[str]) -> str:
    kind, digits = escape[0][1], escape[0][2:]
    if kind in "01234567":
        return chr(int(kind + digits, 8) % 256)
    if not digits:
        return _LETTERS.get(kind, escape[0])
    code = ord(digits) % 32 if kind == "c" else int(digits, 16)
    return chr(code) if code < 0xD800 or 0xE000 <= code < 0x110000 else "\ufffd"
