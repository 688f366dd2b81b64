"""From formula text to a formula."""

from collections.abc import Callable, Mapping
from typing import Any

from agentltl_guard.errors import PolicyError, did_you_mean
from agentltl_guard.logic import formulas as f
from agentltl_guard.logic import occurrences as o
from agentltl_guard.logic import shorthands as s
from agentltl_guard.logic.conditions import Condition
from agentltl_guard.logic.syntax import Reader, Syntax, TextError, unquoted
from agentltl_guard.logic.targets import Target

_OPERATORS: dict[str, Callable[..., f.Formula]] = {
    **{kind.symbol: kind for kind in (f.Globally, f.Eventually, f.Next, f.Previous, f.Once, f.Historically)},
    **{kind.symbol: kind for kind in (f.Until, f.WeakUntil, f.Release, f.Since)},
    **dict.fromkeys("!¬~", f.Not),
    "implication": f.Implies,
    "disjunction": f.Or,
    "conjunction": f.And,
}
_TESTS = {"=": "eq", "==": "eq", "!=": "ne", ">": "gt", ">=": "ge", "<": "lt", "<=": "le"}


def _branch_called(right: Target, wrong: Target | None = None) -> f.Formula:
    return o.Called(right) if wrong is None else o.Called(right) & ~o.Called(wrong)


# What builds each function, and how it is written.
_FUNCTIONS: dict[str, tuple[Callable[..., f.Formula], str]] = {
    "First": (f.First, "First(a)"),
    "running": (f.Running, "running(a)"),
    "never": (s.Never, "never(a)"),
    "require": (s.Require, "require(a(x=1))"),
    "before": (s.Before, 'before(a, b, since=c, within="10m")'),
    "after": (s.After, "after(b, a)"),
    "all_before": (s.AllBefore, "all_before([a, b], c)"),
    "at_most": (s.AtMost, "at_most(a, times=2)"),
    "finally": (s.Finally, 'finally(a, since=b, within="10m")'),
    "exclusive": (s.Exclusive, "exclusive(a, b)"),
    "called": (o.Called, "called(a)"),
    "eventually": (o.Called, "eventually(a)"),
    "always": (lambda target: f.Globally(o.Called(target)), "always(a)"),
    "branch_called": (_branch_called, "branch_called(right, wrong)"),
    "called_n": (lambda target, bound: o.CalledNTimes(target, *bound), "called_n(a, <= 2)"),
    "count_before": (lambda target, bound: o.CountBefore(target, *bound), "count_before(a, <= 2)"),
    "instance_before": (lambda first, then: o.InstanceBefore(*first, *then), "instance_before(a[2], b[1])"),
    "in_order": (o.CalledInOrder, "in_order([a, b])"),
    "within_steps": (o.WithinSteps, "within_steps(a, b, 3)"),
}
# Functions of one subject and any conditions.
_MATCHERS: dict[str, Callable[..., f.Formula]] = {
    **{kind.function: kind for kind in (f.Ended, f.Succeeded, f.Failed)},
    "now": f.Call,
    "state": f.State,
    "called_with": lambda name, conditions: o.Called(f.Call(name, conditions)),
    "called_with_result": lambda name, conditions: o.Called(f.Succeeded(name, conditions)),
}


def parse(text: str, predicates: Mapping[str, Callable[..., object]] | None = None) -> f.Formula:
    """`predicate("name")` in the text stands for that entry of `predicates`."""
    reader = FormulaReader(text, predicates or {})
    return reader.formula(reader.tree)


class FormulaReader(Reader):
    def __init__(self, text: str, predicates: Mapping[str, Callable[..., object]]) -> None:
        super().__init__(text)
        self.predicates = predicates

    def formula(self, node: Syntax) -> f.Formula:
        try:
            return self._built(node)
        except PolicyError as error:
            raise error if isinstance(error, TextError) else self.error(node, str(error)) from None

    def _built(self, node: Syntax) -> f.Formula:
        parts = node.children
        if node.data == "quantified":
            body = self.formula(parts[-1])
            for variable in reversed(parts[1:-1]):
                body = (f.ForAll if parts[0] in ("forall", "∀") else f.Exists)(str(variable), body)
            return body
        if node.data == "prefix" and parts[0] not in _OPERATORS:
            raise PolicyError(f"{parts[0]} is CTL, which only `verify` can check: write the rule as `ctl`.")
        if node.data in ("prefix", "infix", *_OPERATORS):
            symbol = next((part for part in parts if isinstance(part, str)), node.data)
            return _OPERATORS[symbol](*(self.formula(part) for part in parts if not isinstance(part, str)))
        if node.data == "string":
            return f.Call(self.value(node))
        if node.data == "name" and parts[0].lower() in ("true", "false"):
            return f.TRUE if parts[0].lower() == "true" else f.FALSE
        if node.data not in ("name", "call"):
            raise PolicyError("Expected a formula here.")
        return self._applied(str(parts[0]), parts[1:])

    def _applied(self, name: str, arguments: list[Syntax]) -> f.Formula:
        has_subject = bool(arguments) and arguments[0].data != "keyword"
        if name == "predicate" and len(arguments) == 1:
            return self._predicate(str(self.value(arguments[0])))
        if name in _MATCHERS and has_subject:
            subject = self.value(arguments[0]) if arguments[0].data in ("string", "list") else None
            subject = self.formula(arguments[0]) if subject is None else subject
            if name in ("now", "state") and isinstance(subject, f.Pattern) and not subject.conditions:
                subject = subject.names
            reads_result = name not in ("now", "state", "called_with")
            return _MATCHERS[name](subject, tuple(self._condition(each, reads_result) for each in arguments[1:]))
        if name in _FUNCTIONS and has_subject:
            return self._function(name, arguments)
        if has_subject:
            hint = did_you_mean(name, [*_FUNCTIONS, *_MATCHERS, *(key for key in _OPERATORS if len(key) == 1)])
            hint = hint or (f" Did you mean {name.upper()!r}?" if name.upper() in _OPERATORS else "")
            raise PolicyError(f"{name!r} is no function, and a tool's arguments need names: {name}(x=1).{hint}")
        conditions = [self._condition(argument, False) for argument in arguments]
        return (f.State if name in f.BUILT_IN_STATES else f.Call)(name, conditions)

    def _predicate(self, name: str) -> f.Formula:
        if name not in self.predicates:
            hint = did_you_mean(name, list(self.predicates)) or " Pass it in `predicates`."
            raise PolicyError(f"There is no predicate {name!r}.{hint}")
        return f.Predicate(self.predicates[name], name)

    def _condition(self, node: Syntax, may_be_whole: bool) -> Condition:
        if node.data != "keyword":
            if not may_be_whole:
                raise self.error(node, "An argument needs a name, like x=1.")
            return Condition("", self.value(node))
        path, comparison, operand = node.children
        expected = self.value(operand)
        return Condition(unquoted(path), expected if comparison == "=" else {_TESTS[comparison]: expected})

    def _function(self, name: str, arguments: list[Syntax]) -> f.Formula:
        build, usage = _FUNCTIONS[name]
        given = [self._operand(argument) for argument in arguments if argument.data != "keyword"]
        keywords = [argument.children for argument in arguments if argument.data == "keyword"]
        options = {
            str(key): self._operand(value) if key == "since" else self.value(value)
            for key, comparison, value in keywords
            if comparison == "="
        }
        try:
            if len(options) == len(keywords):
                return build(*given, **options)
        except TypeError:
            pass
        raise PolicyError(f"These arguments do not fit `{name}`, which is written like {usage}.")

    def _operand(self, node: Syntax) -> Any:
        parts = node.children
        if node.data == "bound":
            return self.value(parts[1]), "==" if parts[0] == "=" else str(parts[0])
        if node.data == "indexed":
            return self.formula(parts[0]), self.value(parts[1])
        if node.data == "list":
            return [self.formula(part) for part in parts]
        return self.value(node) if node.data == "number" else self.formula(node)
