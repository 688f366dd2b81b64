"""Read one simple command from the text itself: its words, their quoting, and its redirections."""

import re
from abc import ABC, abstractmethod

from agentltl_guard.shell.nodes import Composite, Expansion, Node, Redirect, Simple, Unreadable, Word

FIRST_PART = 0xD810  # parts stand in a template as lone surrogates, which no line may hold
MAX_PARTS = 2000

Parts = list[str | Expansion]

# A word that needs no expanding is read by this pattern alone, as `bare`, `single` or `double`.
_TOKEN = re.compile(
    r"""(?:[ \t]|\\\n)*+(?:
      (?P<name>[A-Za-z_]\w*+(?:\[[^\s;&|]{0,200}?\])?\+?)=
    | (?:(?P<bare>[^\s'"\\$`;&|<>(){*?\[~\#]++)|'(?P<single>[^']*+)'|"(?P<double>(?:[^"\\$`]++|\\[^"\\$`\n])*+)")
      (?![^ \t\n;&|)])
    | (?P<redirect>(?P<descriptor>\d++|\{\w++\})?(?:<<<|<<-?|<[>&]|>[>|&]|[<>](?!\())|&>>?)
    | (?P<end>(?=[\n;&|()\#]|\Z))
    | (?P<word>))""",
    re.VERBOSE | re.ASCII,
)
needs_expanding = re.compile(r"[{*?\[~]").search  # unquoted text
_UNQUOTED_TEXT = re.compile(r"""[^ \t\n'"\\$`;&|<>()]+""")
_QUOTED_TEXT = re.compile(r"""[^"'\\$`(){}]+""")
_VARIABLE = r"\$(\{(?:\w+|[@*#?$!-])\}|[A-Za-z_](?:\w|\\\n)*|[\d@*#?$!-]|)"
_EDITED_VARIABLE = r"(?a)\{([A-Za-z_]\w*)(:-|%%?|##?|//?)([\w./*?-]*)\}"
_UNSUPPORTED_EXPANSIONS = ("$\\\n", "$[", "${ ", "${|", "${\t", "${\n")
_ANSI_ESCAPE = r"\\(?:[0-7]{1,3}|x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U[0-9a-fA-F]{1,8}|c.|.)"
_ESCAPED_LETTERS = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))
_RESERVED = frozenset(["if", "then", "elif", "else", "fi", "do", "done", "case", "esac", "while", "until", "for",
                       "select", "function", "coproc", "!", "}"])  # fmt: skip


class WordReader(ABC):
    """Reads `text` from the index `at` on. A subclass reads the whole scripts that can stand inside a word."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0

    @abstractmethod
    def substitution(self) -> Node:
        """Read the `$(…)`, `<(…)` or `>(…)` that starts here."""

    @abstractmethod
    def script(self, text: str) -> Node:
        """Read a script that is not part of `text` as it stands."""

    @abstractmethod
    def here_document(self, operator_end: int) -> Word:
        """The body of the here-document whose operator ends at this index."""

    def simple(self, start: int, *, is_command: bool = True) -> Simple:
        """Read up to the next operator, comment or end of line."""
        command = Simple()
        self.at = start
        while token := _TOKEN.match(self.text, self.at):
            kind = token.lastgroup or ""
            self.at = token.end()
            expects_program = is_command and not command.words
            if kind == "end":
                break
            if kind == "redirect":
                command.redirects.append(self._redirect(token))
            elif kind == "name" and expects_program:
                if "$(" in token[kind] or "`" in token[kind]:
                    raise Unreadable("a substitution in a subscript is not supported")
                command.assignments.append((token[kind], self.word()))
            elif kind in ("name", "word"):
                self.at = token.start(kind)
                command.words.append(self.word())
            elif kind == "bare" and expects_program and token[kind] in _RESERVED:
                raise Unreadable(f"{token[kind]!r} is out of place or not supported")
            else:
                command.words.append(token[kind])
        command.text = self.text[start : self.at].strip()
        return command

    def _redirect(self, token: re.Match[str]) -> Redirect:
        descriptor = token["descriptor"] or ""
        operator = token["redirect"].removeprefix(descriptor)
        while self.text.startswith((" ", "\t", "\\\n"), self.at):
            self.at += 2 if self.text[self.at] == "\\" else 1
        target = self.word()
        if operator in ("<<", "<<-"):
            target = self.here_document(token.end())
        return Redirect(descriptor, operator, target)

    def word(self) -> Word:
        start = self.at
        template = ""
        parts: Parts = []
        while self.at < len(self.text):
            if unquoted := _UNQUOTED_TEXT.match(self.text, self.at):
                template += unquoted[0]
                self.at = unquoted.end()
                continue
            after_equals = template.endswith("=") or (self.at == start and self.text[start - 1] == "=")
            more = self._special_parts(may_be_array=after_equals)
            if more is None:
                break
            template += _stand_ins(len(parts), len(parts) + len(more))
            parts += more
        is_literal = template and not parts and not needs_expanding(template)
        return template if is_literal else Composite(self.text[start : self.at], template, parts)

    def _special_parts(self, *, may_be_array: bool) -> Parts | None:
        """Read the quotation, escape or expansion that starts here. None: the word ends here."""
        text, character = self.text, self.text[self.at]
        if character == "\\":
            escaped = text[self.at + 1 : self.at + 2]
            self.at += 1 + len(escaped)
            return [] if escaped == "\n" else [escaped or "\\"]
        if character == "'":
            return [self.take(r"'([^']*)'")]
        if text.startswith(('"', '$"'), self.at):
            self.at = text.index('"', self.at) + 1
            return self.quoted('"')
        if text.startswith("$'", self.at):
            unescaped = re.sub(_ANSI_ESCAPE, _unescaped, self.take(r"\$'((?:[^'\\]|\\.)*+)'"))
            return [unescaped.partition("\0")[0]]
        if character in "$`":
            return [self._expansion(quoted=False)]
        if text.startswith(("<(", ">("), self.at):
            return [Expansion("process", True, [self.substitution()])]
        if character == "(" and may_be_array:
            self.at += 1
            return [Expansion("other", True, _scripts(self.quoted(")", nests=True)))]
        return None

    def quoted_word(self, end: int | None = None) -> Word:
        """The text up to `end`, in which only expansions mean something."""
        start = self.at
        parts = self.quoted("", end=end)
        return Composite(self.text[start:end], _stand_ins(0, len(parts)), parts)

    def quoted(self, closer: str, *, nests: bool = False, end: int | None = None) -> Parts:
        """With `nests`, quotes and brackets pair up. Substitutions count even in single quotes, where some do run."""
        text = self.text
        limit = len(text) if end is None else end
        literal = ""
        parts: Parts = []
        while self.at < limit:
            character = text[self.at]
            if plain := _QUOTED_TEXT.match(text, self.at, limit):
                literal += plain[0]
                self.at = plain.end()
            elif character in "$`":
                parts += [literal, self._expansion(quoted=True)]
                literal = ""
                _check_parts(len(parts))
            elif character == "(" and (nests or end) and text[self.at - 1] in "<>":
                raise Unreadable("a process substitution inside an expansion or a test is not supported")
            elif character == "\\":
                literal += self._escape_in_quotes(closer)
            else:
                self.at += 1
                if character == closer:
                    return [*parts, literal]
                if nests and character in "'\"":
                    parts += self.quoted(character)
                elif nests and character == "(" and closer == ")":
                    parts += self.quoted(closer, nests=True)
                literal += character
        if closer:
            raise Unreadable(f"a closing {closer} is missing")
        return [*parts, literal]

    def _escape_in_quotes(self, closer: str) -> str:
        escaped = self.text[self.at + 1 : self.at + 2]
        self.at += 2
        if escaped == "\n":
            return ""
        return escaped if escaped in f"$`\\{closer}" else f"\\{escaped}"

    def _expansion(self, *, quoted: bool) -> str | Expansion:
        text = self.text
        if text[self.at] == "`":
            escapes = r'\\([$`\\"])' if quoted else r"\\([$`\\])"
            inner = re.sub(escapes, r"\1", self.take(r"`((?:[^`\\]|\\.)*+)`"))
            return Expansion("command", quoted, [self.script(inner)])
        if text.startswith(_UNSUPPORTED_EXPANSIONS, self.at):
            raise Unreadable(f"the expansion {text[self.at : self.at + 3]!r} is not supported")
        if text.startswith("$((", self.at):
            start = self.at = self.at + 3
            scripts = _scripts(self.quoted(")", nests=True))
            self.take(r"(\))")
            return Expansion("arithmetic", quoted, scripts, operand=text[start : self.at - 2])
        if text.startswith("$(", self.at):
            return Expansion("command", quoted, [self.substitution()])
        if name := self.take(_VARIABLE).strip("{}"):
            return Expansion("variable", quoted and name != "@", [], name.replace("\\\n", ""))
        return self._in_braces(quoted=quoted) if text.startswith("{", self.at) else "$"

    def _in_braces(self, *, quoted: bool) -> Expansion:
        """A `${…}` that holds more than a name."""
        start = self.at
        self.at += 1
        scripts = _scripts(self.quoted("}", nests=True))
        written = self.text[start : self.at]
        if written.endswith("@P}"):
            raise Unreadable("it expands a variable as a prompt, which can run commands")
        if edited := re.fullmatch(_EDITED_VARIABLE, written):
            return Expansion("variable", quoted, [], *edited.groups())
        return Expansion("other", quoted and "@" not in written, scripts)

    def take(self, pattern: str) -> str:
        """Move past the pattern, and return its group."""
        found = re.compile(f"(?sa){pattern}").match(self.text, self.at)
        if not found:
            raise Unreadable("a quote or a bracket is not closed")
        self.at = found.end()
        return found[1]


def _check_parts(count: int) -> None:
    if count > MAX_PARTS:
        raise Unreadable(f"a word has more than {MAX_PARTS:,} parts")


def _stand_ins(first: int, end: int) -> str:
    _check_parts(end)
    return "".join(map(chr, range(FIRST_PART + first, FIRST_PART + end)))


def _scripts(parts: Parts) -> list[Node]:
    return [script for part in parts if isinstance(part, Expansion) for script in part.scripts]


def _unescaped(escape: re.Match[str]) -> str:
    kind, digits = escape[0][1], escape[0][2:]
    if kind in "01234567":
        return chr(int(kind + digits, 8) % 256)
    if not digits:
        return _ESCAPED_LETTERS.get(kind, escape[0])
    code = ord(digits) % 32 if kind == "c" else int(digits, 16)
    is_character = code < 0xD800 or 0xE000 <= code < 0x110000
    return chr(code) if is_character else "\ufffd"
