"""The grammar of formula text, linear and branching, and errors that point into the text."""

import re
from decimal import Decimal
from functools import cache
from typing import Any

from lark import Lark, Token, Tree, UnexpectedInput

from agentltl_guard.errors import PolicyError, TextError, underlined
from agentltl_guard.logic.conditions import Var
from agentltl_guard.logic.formulas import MAX_DEPTH

MAX_TEXT = 200_000

Syntax = Any  # a lark Tree, whose children are trees and tokens

# A quantifier reaches as far right as it can, because the parser prefers to shift.
_GRAMMAR = r"""
?formula: disjunction | disjunction ("->" | "→" | "=>") formula -> implication
?disjunction: conjunction (("|" | "||" | "∨") conjunction)*
?conjunction: temporal (("&" | "&&" | "∧") temporal)*
?temporal: unary | unary INFIX BOUNDS? temporal -> infix
?unary: primary | PREFIX BOUNDS? unary -> prefix | QUANTIFIER VARIABLE ("," VARIABLE)* "." formula -> quantified
?primary: "(" formula ")"
    | NAME -> name | STRING -> string | NUMBER -> number | VARIABLE -> variable
    | NAME "(" _listed{argument}? ")" -> call
    | "[" _listed{formula}? "]" -> list
    | "{" _listed{pair}? "}" -> mapping
    | primary "[" formula "]" -> indexed
?argument: formula | PATH COMPARISON formula -> keyword | COMPARISON formula -> bound
pair: KEY ":" formula
_listed{item}: item ("," item)* ","?

PREFIX.2: /[!¬~]|([GFXYOH]|[AE][GFX])\b/
INFIX.2: /[UWRS]\b/
BOUNDS.2: /\[\s*\d[^\[\]]*\]/
QUANTIFIER.2: /(forall|exists)\b|[∀∃]/
PATH.3: (/[\w*]+(\.[\w*]+)*/ | STRING) /(?=\s*([<>]|!=|=(?!>)))/
KEY: NAME | STRING
COMPARISON: /[<>!=]=|[<>=]/
VARIABLE: /\$\w+/
NAME: /[^\W\d]\w*/
NUMBER: /-?\d+(\.\d+)?([eE][-+]?\d{1,3})?/
STRING: /"([^"\\]|\\.)*"|'([^'\\]|\\.)*'/
%ignore /\s+/
"""
_CONSTANTS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\", '"': '"', "'": "'"}
_HINTS = {
    **dict.fromkeys(["and", "AND"], "Write & for 'and'."),
    **dict.fromkeys(["or", "OR"], "Write | for 'or'."),
    **dict.fromkeys("-.*/:", 'A name with such a character is written now("odd.name"), and an arrow is ->.'),
    **dict.fromkeys("“”‘’", "Use straight quotes."),  # noqa: RUF001
    **dict.fromkeys("\"'", "Close the quote."),
}


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, start="formula", parser="lalr", propagate_positions=True)


class Reader:
    """Parses the text into a tree, and reads the literals in it."""

    def __init__(self, text: str) -> None:
        self.text = text
        if len(text) > MAX_TEXT:
            raise PolicyError(f"The formula has more than {MAX_TEXT:,} characters.")
        try:
            self.tree: Syntax = _parser().parse(text)
        except UnexpectedInput as error:
            raise self._syntax_error(error) from None
        # The tree is read by recursion, so its depth is checked first. Atoms and literals add a few levels.
        level = [self.tree]
        for _ in range(MAX_DEPTH + 20):
            level = [child for node in level for child in node.children if isinstance(child, Tree)]
        if level:
            raise self.error(level[0], f"The formula is nested more than {MAX_DEPTH} levels deep.")

    def _syntax_error(self, error: Any) -> TextError:
        token = getattr(error, "token", None)
        if token is not None and token.type == "$END":
            hint = "Close the bracket." if self.text.count("(") > self.text.count(")") else "Something must follow."
            end = len(self.text.rstrip())
            return TextError(f"The formula ends too early. {hint}\n{underlined(self.text, end, end + 1)}")
        found = str(error.char if token is None else token)
        start = error.pos_in_stream
        follows_not = self.text[:start].rstrip().endswith("not")
        usual_hint = "Write ! for 'not'." if follows_not else "Look for a missing operator, operand or bracket."
        hint = _HINTS.get(found, usual_hint)
        return TextError(f"Unexpected {found[:40]!r}. {hint}\n{underlined(self.text, start, start + len(found))}")

    def error(self, node: Syntax, message: str) -> TextError:
        return TextError(f"{message}\n{underlined(self.text, node.meta.start_pos, node.meta.end_pos)}")

    def value(self, node: Syntax) -> Any:
        if node.data == "list":
            return [self.value(child) for child in node.children]
        if node.data == "mapping":
            entries = {unquoted(key): self.value(item) for key, item in (pair.children for pair in node.children)}
            if len(entries) < len(node.children):
                raise self.error(node, "A key is given twice.")
            return entries
        token = node.children[0]
        if node.data == "number":
            return int(token) if token.lstrip("-").isdigit() and len(token) < 100 else Decimal(token)
        if node.data == "string":
            return unquoted(token)
        if node.data == "variable":
            return Var(token)
        if node.data != "name" or token not in _CONSTANTS:
            raise self.error(node, 'Expected a value. Text goes in quotes, like "prod", and a variable is $name.')
        return _CONSTANTS[token]


def unquoted(token: Token | str) -> str:
    """Other backslashes stay as they are, so that a regex can be written plainly."""

    def meaning(escape: re.Match[str]) -> str:
        return chr(int(escape[1][1:], 16)) if len(escape[1]) > 1 else _ESCAPES.get(escape[1], escape[0])

    return re.sub(r"\\(u[0-9a-fA-F]{4}|.)", meaning, token[1:-1]) if token[0] in "\"'" else str(token)
