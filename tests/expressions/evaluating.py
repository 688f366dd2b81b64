"""Evaluate an expression by itself, with memories given as plain data."""

from agentltl_guard.expressions import Environment, Expression, Names, Table, compile_expression
from agentltl_guard.expressions.program import Remembered
from agentltl_guard.logic.vocabulary import with_lets


class Rows(Table):
    def __init__(self, rows):
        self.rows = rows

    def get(self, key):
        return self.rows.get(key)

    def keys(self):
        return self.rows.keys()


REMEMBERED = {
    "order": Remembered(is_keyed=True, is_text=False),
    "spent": Remembered(is_keyed=False, is_text=False),
    "said": Remembered(is_keyed=False, is_text=True),
}


def program_of(text, lets=None, predicates=None, **options):
    names = with_lets(Names(("user",), predicates or {}, REMEMBERED), lets or {})
    return compile_expression(Expression(text), names, **options)


def environment(args=None, order=None, spent=0):
    memories = {"order": Rows(order or {}), "spent": spent}
    return Environment("pay", args or {}, context={"user": "ann"}, now=1_715_785_200.0, memory=memories.get)


def value_of(text, **args):
    return program_of(text).evaluate(environment(args))
