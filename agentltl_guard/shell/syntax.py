"""The structure of a line, from tree-sitter-bash.

The grammar misreads some valid lines without an error: it ends here-documents early, binds `a && b 2>&1 | c` as
`(a && b) | c`, and can take a new line's command for arguments. So it parses a masked copy of the same length, lists
are regrouped, and each simple command is read again from the text. Where the two readings differ, nothing is guessed.
"""

import re

from tree_sitter import Node as Tree

from agentltl_guard.shell import nodes
from agentltl_guard.shell.grammar import masked, tree_of
from agentltl_guard.shell.here_documents import HereDocument, cut_here_document
from agentltl_guard.shell.lists import Item, grouped
from agentltl_guard.shell.nodes import MAX_DEPTH, Node, TooLarge, Unreadable, Word
from agentltl_guard.shell.words import WordReader

_REGROUPED = frozenset(["list", "pipeline", "redirected_statement", "negated_command"])
_SIMPLE = frozenset(
    ["command", "declaration_command", "unset_command", "variable_assignment", "variable_assignments", "file_redirect"]
)
_NOTHING_OPEN = re.compile(r"(?:(?<!\S)#.*\n|[\w\s./&|;>=-])*+")


def parse(text: str, deadline: float) -> Node:
    """`deadline` is in this thread's processor time."""
    return _Source(text, deadline, 0).read()


class _MaskChanged(Exception):
    """The masked copy must be parsed again."""


class _Source(WordReader):
    """One script, with its tree."""

    root: Tree

    def __init__(self, text: str, deadline: float, depth: int) -> None:
        super().__init__(text)
        self.deadline = deadline
        self.depth = depth
        self.parsed = b""  # the masked copy that `root` was made from
        self.bodies: dict[int, HereDocument] = {}  # by where its operator ends
        self.unread_bodies: set[int] = set()

    def read(self) -> Node:
        self.masked = masked(self.text)
        self._cut_here_documents()
        self._parse()
        while not self.root.has_error:
            self.at = 0
            self.unread_bodies = set(self.bodies)
            try:
                script = self._block(self.root.children)
            except _MaskChanged:
                self._parse()
                continue
            if not self.unread_bodies:
                return script
            break
        raise Unreadable("its syntax is wrong or not supported")

    def _parse(self) -> None:
        self.parsed = bytes(self.masked)
        self.root = tree_of(self.parsed, self.deadline)

    def script(self, text: str) -> Node:
        return _Source(text, self.deadline, self.depth).read()

    def substitution(self) -> Node:
        start = self.at
        opener = self.root.descendant_for_byte_range(start, start + 2) if self.parsed else None
        if opener and opener.parent and opener.type in ("$(", "<(", ">("):
            return self._inside(opener.parent)
        # The grammar does not look everywhere. Then the substitution ends at the first bracket that makes a script.
        end = start
        while (end := self.text.find(")", end + 1)) > 0:
            try:
                script = self.script(f"( {self.text[start + 2 : end]})")
            except Unreadable:
                continue
            self.at = end + 1
            return script
        raise Unreadable("a substitution in it cannot be read")

    def here_document(self, operator_end: int) -> Word:
        if operator_end not in self.unread_bodies:
            raise Unreadable("a here-document in it cannot be read")
        self.unread_bodies.remove(operator_end)
        document = self.bodies[operator_end]
        return _Source(document.body, self.deadline, self.depth).quoted_word() if document.expands else document.body

    def _opens_here_document(self, at: int) -> bool:
        if at < 500 and _NOTHING_OPEN.fullmatch(self.text, 0, at):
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
            operator_end = start + (3 if self.text.startswith("<<-", start) else 2)
            document = self.bodies[operator_end] = cut_here_document(self, operator_end)
            del self.masked[document.start : document.end]
            self.masked[start:operator_end] = b"<".ljust(operator_end - start)

    def _block(self, children: list[Tree]) -> Node:
        self.depth += 1
        try:
            if self.depth > MAX_DEPTH:
                raise TooLarge(f"it is nested more than {MAX_DEPTH} levels deep")
            return grouped(self._items(children))
        finally:
            self.depth -= 1

    def _items(self, children: list[Tree]) -> list[Item]:
        """Commands and operators, in the order of the text."""
        items: list[Item] = []
        pending = children[::-1]
        while pending:
            tree = pending.pop()
            kind = tree.type
            if kind in _REGROUPED:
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
                items += ["!"] * self._masked_negations(tree.start_byte)
                items.append(self._with_redirects(self._compound(tree), tree.end_byte))
        return items

    def _with_redirects(self, compound: Node, end: int) -> Node:
        after = self.simple(max(self.at, end), is_command=False)
        if after.words:
            raise Unreadable("its syntax is ambiguous")
        return nodes.Redirected(compound, after.redirects, after.text) if after.redirects else compound

    def _masked_negations(self, start: int) -> int:
        """How many `!` the mask has blanked out before this index."""
        before = self.masked[max(start - 9, 0) : start]
        blanks = len(before) - len(before.rstrip(b" "))
        return self.text.count("!", start - blanks, start)

    def _end_command_here(self) -> None:
        """The grammar has taken the next line for arguments, so the masked copy gets a `;`."""
        if not self.text.startswith(("\n", "#"), self.at) or self.masked[self.at] == ord(";"):
            raise Unreadable("its syntax is ambiguous")
        comment = self.text[self.at :].partition("\n")[0]
        width = max(len(comment), 1)
        self.masked[self.at : self.at + width] = b";".ljust(width)
        raise _MaskChanged

    def _inside(self, tree: Tree) -> Node:
        """What stands between a pair of brackets, or between `do` and `done`."""
        body = self._block(tree.children[1:-1])
        if self.at >= tree.end_byte:
            raise Unreadable("its syntax is ambiguous")
        self.at = tree.end_byte
        return body

    def _expression(self, start: int, end: int) -> Word:
        self.at = start
        return self.quoted_word(end)

    def _text_of(self, tree: Tree) -> str:
        return self.text[tree.start_byte : tree.end_byte]

    def _compound(self, tree: Tree) -> Node:
        children = tree.children
        kinds = [child.type for child in children]
        if tree.type == "test_command" or kinds[:1] == ["(("]:
            return nodes.Test(self._expression(tree.start_byte, tree.end_byte), assigns=kinds[0] != "[[")
        match tree.type:
            case "subshell":
                return nodes.Subshell(self._inside(tree))
            case "compound_statement":
                return self._inside(tree)
            case "if_statement":
                return self._conditional(children[:-1])
            case "while_statement":
                return nodes.Loop(self._block(children[1:-1]), self._inside(children[-1]), until=kinds[0] == "until")
            case "c_style_for_statement":
                header = self._expression(children[1].start_byte, children[kinds.index("))")].end_byte)
                return nodes.Loop(nodes.Test(header, assigns=True), self._inside(children[-1]))
            case "for_statement":
                return self._for(children)
            case "case_statement":
                return self._case(children)
            case "function_definition":
                body = tree.child_by_field_name("body") or tree
                return nodes.Function(self._text_of(children[kinds.index("word")]), self._block([body]))
        raise Unreadable("its syntax is not supported")

    def _for(self, children: list[Tree]) -> Node:
        keyword, name, after_name, *_ = children
        words = self.simple(after_name.end_byte, is_command=False).words if after_name.type == "in" else None
        loop = nodes.ForEach(self._text_of(name), words, self._inside(children[-1]))
        # `select` offers its words again and again.
        return loop if keyword.type == "for" else nodes.Loop(nodes.Test("", assigns=True), loop)

    def _conditional(self, children: list[Tree]) -> Node:
        """From `if` or `elif` up to `fi`."""
        kinds = [child.type for child in children]
        then = kinds.index("then")
        end = next((at for at, kind in enumerate(kinds) if kind in ("elif_clause", "else_clause")), len(kinds))
        test = self._block(children[1:then])
        body = self._block(children[then + 1 : end])
        rest = children[end].children + children[end + 1 :] if children[end:] else []
        otherwise = self._conditional(rest) if "elif_clause" in kinds else self._block(rest[1:])
        return nodes.Conditional(test, body, otherwise)

    def _case(self, children: list[Tree]) -> Node:
        subject = children[1]
        words = [self._expression(subject.start_byte, subject.end_byte)]
        branches = []
        falls_through = False
        for item in (child.children for child in children if child.type == "case_item"):
            close = [child.type for child in item].index(")")
            words.append(self._expression(item[0].start_byte, item[close].start_byte))
            branches.append(self._block(item[close + 1 :]))
            falls_through |= item[-1].type in (";&", ";;&")
        return nodes.Case(words, branches, falls_through)
