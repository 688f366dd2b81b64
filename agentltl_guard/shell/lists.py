"""Lists of commands: how their operators bind, and how to read one that has no other syntax."""

import re
from itertools import pairwise

from agentltl_guard.shell import nodes
from agentltl_guard.shell.here_documents import cut_here_document
from agentltl_guard.shell.nodes import Node, Unreadable, Word
from agentltl_guard.shell.words import WordReader

Item = Node | str  # a command or an operator

_MAX_PLAIN_COMMANDS = 500
_OPERATOR = re.compile(r"(&&|\|\||\|)\s*|([;&\n])\s*")
_OPENS_A_COMPOUND = frozenset(["[[", "{", "!"])


def grouped(items: list[Item]) -> Node:
    """Bind `|` tighter than `!`, that tighter than `&&` and `||`, and those tighter than `;` and `&`."""
    if len(items) == 1 and not isinstance(items[0], str):
        return items[0]
    steps: list[Node] = []
    links: list[tuple[str, Node]] = []
    stages: list[Node] = []
    operator, negated = "", False
    for item, following in pairwise([*items, ";"]):
        if isinstance(item, str):
            negated ^= item == "!"
            continue
        stages.append(item)
        if following in ("|", "|&"):
            continue
        link = nodes.Pipeline(stages) if len(stages) > 1 else item
        links.append((operator, nodes.Negation(link) if negated else link))
        stages, negated = [], False
        if following in ("&&", "||"):
            operator = str(following)
            continue
        (_, first), *rest = links
        step = nodes.Chain(first, rest) if rest else first
        steps.append(nodes.Background(step) if following == "&" else step)
        links = []
    if links or stages:
        raise Unreadable("it ends in an operator")
    return steps[0] if len(steps) == 1 else nodes.Sequence(steps)


def plain_list(text: str) -> Node | None:
    """None unless the text is just simple commands with operators between them.

    Most lines are, and a hook would spend a third of its time on importing the grammar for them.
    """
    try:
        return grouped(_PlainReader(text).items())
    except Unreadable:
        return None


def _is_plain(command: nodes.Simple) -> bool:
    words = (word if isinstance(word, str) else word.text for word in command.words)
    targets = (redirect.target for redirect in command.redirects)
    lacks_target = any(isinstance(each, nodes.Composite) and not each.text for each in targets)
    return bool(command.words) and not lacks_target and _OPENS_A_COMPOUND.isdisjoint(words)


class _PlainReader(WordReader):
    """It gives up at anything that needs the grammar."""

    def items(self) -> list[Item]:
        items: list[Item] = []
        while self.at < len(self.text):
            command = self.simple(self.at)
            if not _is_plain(command) or len(items) > 2 * _MAX_PLAIN_COMMANDS:
                raise Unreadable
            items.append(command)
            if operator := _OPERATOR.match(self.text, self.at):
                items.append(operator[1] or operator[2])
                self.at = operator.end()
        return items

    def substitution(self) -> Node:
        raise Unreadable

    def script(self, text: str) -> Node:
        raise Unreadable

    def here_document(self, operator_end: int) -> Word:
        document = cut_here_document(self, operator_end)
        return _PlainReader(document.body).quoted_word() if document.expands else document.body
