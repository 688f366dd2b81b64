"""A compiled expression, and the names that it may use."""

import ast
from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from agentltl_guard.errors import LimitError
from agentltl_guard.expressions.environment import MAX_STEPS, Environment
from agentltl_guard.expressions.fields import Reads
from agentltl_guard.expressions.operators import truth
from agentltl_guard.expressions.syntax import Expression
from agentltl_guard.values.judges import Truth
from agentltl_guard.values.paths import WORKING_DIRECTORY, Paths

Evaluator = Callable[[Environment], Any]
# Binds a comprehension's variables to each element in turn. It yields None where it is unknown whether one belongs.
Loop = Callable[[Environment], Iterator[Truth]]

EVENT_NAMES = ("tool", "args", "result", "data", "context", "now")
LITERALS = {"true": True, "false": False, "null": None}


class Remembered(NamedTuple):
    """What an expression needs to know of an entry under `remember`."""

    is_keyed: bool
    is_text: bool
    has_path_keys: bool = False  # then every spelling of a path is the same key
    is_total: bool = False


class Names(NamedTuple):
    """What the names in an expression can stand for, besides those of the event."""

    context: tuple[str, ...] = ()
    predicates: Mapping[str, Callable[..., object]] = MappingProxyType({})
    remembered: Mapping[str, Remembered] = MappingProxyType({})
    lets: Mapping[str, "Program"] = MappingProxyType({})
    paths: Paths = WORKING_DIRECTORY


class Part(NamedTuple):
    """One node of an expression, compiled."""

    evaluate: Evaluator
    sources: frozenset[str]  # what its value comes from: names of the event and of memories, "f()" and "for"


class Program:
    def __init__(self, expression: Expression) -> None:
        """The compiler fills in the rest."""
        self.expression = expression
        self.parts: dict[ast.AST, Part] = {}
        self.loops: dict[ast.AST, Loop] = {}
        self.lets: dict[ast.AST, Program] = {}  # by the name that stands for each
        self.memories: set[str] = set()  # the entries under `remember` that its own text names
        self.tables: set[str] = set()  # those of them that have a key
        self.walks: set[str] = set()  # the remembered tables that it runs through, so that its cost grows with them
        self.depth = 0  # with each `let` written out
        self.fingerprint = ""  # follows from its text and that of each `let`
        self.reads: Reads = {}
        self.run: Evaluator = _unknown

    @property
    def sources(self) -> frozenset[str]:
        return self.parts[self.expression.tree].sources

    def evaluate(self, env: Environment) -> Any:
        """Its value, or None if that is unknown."""
        return within_limits(self.run, env)

    def holds(self, env: Environment) -> Truth:
        value = within_limits(self.run, env)
        return value if type(value) is bool else truth(value)


def within_limits(evaluate: Evaluator, env: Environment) -> Any:
    env.steps_left = MAX_STEPS
    try:
        return evaluate(env)
    except LimitError:
        env.unreadable += 1
        return None


def _unknown(env: Environment) -> None:
    return None
