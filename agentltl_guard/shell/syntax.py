"""The structure of a line, from tree-sitter-bash.

The grammar misreads some valid lines without an error: it ends here-documents early, binds `a && b 2>&1 | c` as
`(a && b) | c`, and can take a new line's command for arguments. So it parses a masked copy of the same length, lists
are regrouped, and each simple command is read again from the text. Where the two readings differ, nothing is guessed.
"""

import re
from time import thread_time

import tree_sitter

from agentltl_guard.shell import nodes
from agentltl_guard.shell.grammar import MAX_SECONDS, here_document_body, masked, tree_of
from agentltl_guard.shell.nodes import MAX_DEPTH, Node, TooLarge, Unreadable, Word
from agentltl_guard.shell.words import WordReader

Tree = tree_sitter.Node
_FLAT = frozenset(["list", "pipeline", "redirected_statement", "negated_command"])
_SIMPLE = frozenset(
    ["command", "declaration_command", "unset_command", "variable_assignment", "variable_assignments", "file_redirect"]
)
_NOTHING_OPEN = re.compile(r"(?:(?<!\S)#.*\n|[\w\s./&|;>=-])*+").fullmatch
_DELIMITER = r"""[ \t]*((?:[^\s'"\\;&|<>()$`]|\\\w|'[^'\n]*'|"[^"\\\n]*")++)(?![$`\\])"""
_REST_OF_LINE = (
    r"""(?:[^\n'"\\`$#]|\\.|'[^']*'|"(?:[^"\\]|\\.)*"|\$\([^()\n]*\)|\$(?!\()|(?<!\s)#)*+(?:#[^\n]*)?(\n|\Z)"""
)


class Parser:
    """Parses one line and the scripts inside it, within one budget."""

    def __init__(self) -> None:
        self.deadline, self.depth = thread_time() + MAX_SECONDS, 0

    def parse(self, text: str) -> Node:
        return _Source(text, self).read()


class _Mended(Exception):
    """The masked copy has changed, and must be parsed again."""


class _Source(WordReader):
    root: Tree

    def __init__(self, text: str, parser: Parser) -> None:
        super().__init__(text)
        self.parser, self.parsed = parser, b""
        self.bodies: dict[int, tuple[str, bool]] = {}
        self.unread: set[int] = set()

    def read(self) -> Node:
        self.masked = masked(self.text)
        self._cut_here_documents()
        self._parse()
        while not self.root.has_error:
            self.at, self.unread = 0, set(self.bodies)
            try:
                script = self._block(self.root.children)
            except _Mended:
                self._parse()
                continue
            if not self.unread:
                return script
            break
        raise Unreadable("its syntax is wrong or not supported")

    def _parse(self) -> None:
        self.parsed = bytes(self.masked)
        self.root = tree_of(self.parsed, self.parser.deadline)

    def script(self, text: str) -> Node:
        return self.parser.parse(text)

    def substitution(self) -> Node:
        start = self.at
        opener = self.root.descendant_for_byte_range(start, start + 2) if self.parsed else None
        if opener and opener.parent and opener.type in ("$(", "<(", ">("):
            return self._inside(opener.parent)
        end = start
        while (end := self.text.find(")", end + 1)) > 0:  # where the grammar does not look
            try:
                script = self.script(f"( {self.text[start + 2 : end]})")
            except Unreadable:
                continue
            self.at = end + 1
            return script
        raise Unreadable("a substitution in it cannot be read")

    def here_document(self, operator_end: int) -> Word:
        if operator_end not in self.unread:
            raise Unreadable("a here-document in it cannot be read")
        self.unread.remove(operator_end)
        body, expands = self.bodies[operator_end]
        return _Source(body, self.parser).quoted_word() if expands else body

    def _opens_here_document(self, at: int) -> bool:
        if at < 500 and _NOTHING_OPEN(self.text, 0, at):
            return True
        if self.parsed != self.masked:
            self._parse()
        token = self.root.descendant_for_byte_range(at, at + 2)
        return bool(token and token.type in ("<<", "<<-") and token.parent and token.parent.type != "binary_expression")

    def _cut_here_documents(self) -> None:
        """Take each body out of the text, and leave `< DELIMITER` in the masked copy."""
        start = -2
        while (start := self.masked.find(b"<<", start + 2)) >= 0:
            if not self._opens_here_document(start):
                continue
            end = self.at = start + 2 + self.text.startswith("<<-", start)
            written = self._take(_DELIMITER)
            delimiter = re.sub(r"""'(.*?)'|"(.*?)"|\\""", lambda quote: quote[1] or quote[2] or "", written)
            if len(written) > 200:
                raise Unreadable("the delimiter of a here-document is too long")
            self._take(_REST_OF_LINE)
            body, resume = here_document_body(self.text, self.at, delimiter, delimiter == written, end - start == 3)
            self.bodies[end] = body, delimiter == written
            self.text = self.text[: self.at] + self.text[resume:]
            self.masked[start:resume] = b"<".ljust(end - start) + self.masked[end : self.at]

    def _block(self, children: list[Tree]) -> Node:
        self.parser.depth += 1
        try:
            if self.parser.depth > MAX_DEPTH:
                raise TooLarge(f"it is nested more than {MAX_DEPTH} levels deep")
            return _grouped(self._items(children[::-1]))
        finally:
            self.parser.depth -= 1

    def _items(self, pending: list[Tree]) -> list[Node | str]:
        """Commands and operators, in the order of the text."""
        items: list[Node | str] = []
        while pending:
            tree = pending.pop()
            kind = tree.type
            if kind in _FLAT:
                pending += tree.children[::-1]
            elif kind in _SIMPLE:
                if tree.start_byte >= self.at:
                    items.append(self.simple(tree.start_byte))
                if tree.end_byte > self.at:
                    self._end_command_here()
            elif tree.start_byte < self.at:
                raise Unreadable("its syntax is ambiguous")
            elif not tree.is_named:
                items.append(kind)
            elif kind != "comment":
                items += ["!"] * self._hidden_negations(tree.start_byte)
                compound = self._compound(tree, kind)
                after = self.simple(max(self.at, tree.end_byte), is_command=False)
                items.append(nodes.Redirected(compound, after) if after.redirects else compound)
                if after.words:
                    raise Unreadable("its syntax is ambiguous")
        return items

    def _hidden_negations(self, start: int) -> int:
        before = self.masked[max(start - 9, 0) : start]
        return self.text.count("!", start - len(before) + len(before.rstrip(b" ")), start)

    def _end_command_here(self) -> None:
        if not self.text.startswith(("\n", "#"), self.at) or self.masked[self.at] == ord(";"):
            raise Unreadable("its syntax is ambiguous")
        width = len(self.text[self.at :].partition("\n")[0]) or 1
        self.masked[self.at : self.at + width] = b";".ljust(width)
        raise _Mended

    def _inside(self, tree: Tree) -> Node:
        body = self._block(tree.children[1:-1])
        if self.at >= tree.end_byte:
            raise Unreadable("its syntax is ambiguous")
        self.at = tree.end_byte
        return body

    def _expression(self, start: int, end: int) -> Word:
        self.at = start
        return self.quoted_word(end)

    def _compound(self, tree: Tree, kind: str) -> Node:
        children = tree.children
        kinds = [child.type for child in children]
        if kind == "test_command" or kinds[:1] == ["(("]:
            return nodes.Test(self._expression(tree.start_byte, tree.end_byte))
        if kind in ("subshell", "compound_statement"):
            return nodes.Subshell(self._inside(tree)) if kind == "subshell" else self._inside(tree)
        if kind == "if_statement":
            return self._branches(children[:-1])
        if kind == "while_statement":
            return nodes.Loop(self._block(children[1:-1]), self._inside(children[-1]), kinds[0] == "until")
        if kind == "c_style_for_statement":
            test = nodes.Test(self._expression(children[1].start_byte, children[kinds.index("))")].end_byte))
            return nodes.Loop(test, self._inside(children[-1]))
        if kind == "for_statement":
            words = self.simple(children[2].end_byte, is_command=False).words if kinds[2] == "in" else None
            name, body = self.text[children[1].start_byte : children[1].end_byte], self._inside(children[-1])
            loop = nodes.ForEach(name, words, body)
            return loop if kinds[0] == "for" else nodes.Loop(nodes.Test(""), loop)
        if kind == "case_statement":
            return self._cases(children)
        if kind == "function_definition":
            name_at, inner = children[kinds.index("word")], tree.child_by_field_name("body")
            return nodes.Function(self.text[name_at.start_byte : name_at.end_byte], self._block([inner or tree]))
        raise Unreadable("its syntax is not supported")

    def _branches(self, children: list[Tree]) -> Node:
        """From `if` or `elif` to the end."""
        kinds = [child.type for child in children]
        then = kinds.index("then")
        end = next((at for at, kind in enumerate(kinds) if kind in ("elif_clause", "else_clause")), len(kinds))
        test, body = self._block(children[1:then]), self._block(children[then + 1 : end])
        rest = children[end].children + children[end + 1 :] if children[end:] else []
        return nodes.Conditional(test, body, self._branches(rest) if "elif_clause" in kinds else self._block(rest[1:]))

    def _cases(self, children: list[Tree]) -> Node:
        words, branches, falls_through = [self._expression(children[1].start_byte, children[1].end_byte)], [], False
        for item in (child.children for child in children if child.type == "case_item"):
            close = [child.type for child in item].index(")")
            words.append(self._expression(item[0].start_byte, item[close].start_byte))
            branches.append(self._block(item[close + 1 :]))
            falls_through |= item[-1].type in (";&", ";;&")
        return nodes.Case(words, branches, falls_through)


def _grouped(items: list[Node | str]) -> Node:
    """Bind `|` tighter than `!`, that tighter than `&&` and `||`, and those tighter than `;` and `&`."""
    if len(items) == 1 and not isinstance(items[0], str):
        return items[0]
    steps: list[Node] = []
    links: list[tuple[str, Node]] = []
    stages: list[Node] = []
    joiner, negated = "&&", False
    for item, following in zip(items, [*items[1:], ";"], strict=False):
        if isinstance(item, str):
            negated ^= item == "!"
            continue
        stages.append(item)
        if following in ("|", "|&"):
            continue
        links.append((joiner, nodes.Pipeline(stages, negated) if negated or len(stages) > 1 else item))
        stages, negated, joiner = [], False, "||" if following == "||" else "&&"
        if following not in ("&&", "||"):
            step = nodes.Chain(links) if len(links) > 1 else links[0][1]
            steps.append(nodes.Subshell(step, background=True) if following == "&" else step)
            links = []
    if links or stages:
        raise Unreadable("it ends in an operator")
    return steps[0] if len(steps) == 1 else nodes.Sequence(steps)
