"""From formula text to a formula."""

from collections.abc import Callable, Mapping
from typing import Any

from agentltl_guard.errors import PolicyError, TextError, did_you_mean
from agentltl_guard.logic import formulas as f
from agentltl_guard.logic import occurrences as o
from agentltl_guard.logic import shorthands as s
from agentltl_guard.logic.conditions import Condition
from agentltl_guard.logic.syntax import Reader, Syntax, unquoted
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
    "never": (s.Never, 'never(a) or never(a, after=b, until=c, within="10m")'),
    "only": (s.Only, "only(a, b)"),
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
    "called_with": lambda *given, **tests: o.Called(f.Call(*given, **tests)),
    "called_with_result": lambda *given, **tests: o.Called(f.Succeeded(*given, **tests)),
}
_FURTHER_TESTS = ("that", "unless", "optional")  # written like functions among an atom's conditions
_TARGET_OPTIONS = ("since", "after", "until")


def parse(text: str, predicates: Mapping[str, Callable[..., object]] | None = None) -> f.Formula:
    """The formula that the text spells. `predicate("name")` in it stands for that entry of `predicates`.

    >>> formula = parse('G(deploy(env="prod") -> O[1h] succeeded(test))')
    """
    reader = FormulaReader(text, predicates or {})
    return reader.formula(reader.tree)


class FormulaReader(Reader):
    def __init__(self, text: str, predicates: Mapping[str, Callable[..., object]]) -> None:
        super().__init__(text)
        self.predicates = predicates

    def formula(self, node: Syntax) -> f.Formula:
        try:
            return self._built(node)
        except TextError:
            raise  # it is already underlined, at a smaller part
        except PolicyError as error:
            raise self.error(node, str(error)) from None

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
            return self._operator(node)
        if node.data == "string":
            return f.Call(self.value(node))
        if node.data == "name" and parts[0].lower() in ("true", "false"):
            return f.TRUE if parts[0].lower() == "true" else f.FALSE
        if node.data not in ("name", "call"):
            raise PolicyError("Expected a formula here.")
        return self._applied(str(parts[0]), parts[1:])

    def _operator(self, node: Syntax) -> f.Formula:
        symbol, *bounds = [part for part in node.children if isinstance(part, str)] or [node.data]
        operands = [self.formula(part) for part in node.children if not isinstance(part, str)]
        if not bounds:
            return _OPERATORS[symbol](*operands)
        if symbol not in ("O", "H", "S"):
            raise PolicyError("Only O, H and S take a bound in time. For a deadline, use `finally` with `within`.")
        ends = tuple(end.strip() for end in bounds[0][1:-1].split(","))
        return _OPERATORS[symbol](*operands, within=ends if len(ends) > 1 else ends[0])

    def _applied(self, name: str, arguments: list[Syntax]) -> f.Formula:
        has_subject = bool(arguments) and arguments[0].data != "keyword"
        if name == "predicate" and len(arguments) == 1:
            return self._predicate(str(self.value(arguments[0])))
        if name == "that" and has_subject:
            return f.that(self._expression_text(arguments))
        if name in _MATCHERS and has_subject:
            reads_result = name not in ("now", "state", "called_with")
            return self._atom(_MATCHERS[name], self._subject(name, arguments[0]), arguments[1:], reads_result)
        if name in _FUNCTIONS and has_subject:
            return self._function(name, arguments)
        if has_subject and _further_test(arguments[0]) is None:
            hint = did_you_mean(name, [*_FUNCTIONS, *_MATCHERS, *(key for key in _OPERATORS if len(key) == 1)])
            hint = hint or (f" Did you mean {name.upper()!r}?" if name.upper() in _OPERATORS else "")
            raise PolicyError(f"{name!r} is no function, and a tool's arguments need names: {name}(x=1).{hint}")
        return self._atom(f.State if name in f.BUILT_IN_STATES else f.Call, name, arguments, False)

    def _subject(self, function: str, node: Syntax) -> Any:
        if node.data in ("string", "list"):
            return self.value(node)
        subject = self.formula(node)
        if function in ("now", "state") and isinstance(subject, f.Pattern) and not subject.is_narrowed:
            return subject.names
        return subject

    def _atom(self, build: Callable[..., f.Formula], subject: Any, nodes: list[Syntax], is_ending: bool) -> f.Formula:
        conditions = []
        tests: dict[str, Any] = {}
        for node in nodes:
            name = _further_test(node)
            given = node.children[2:] if node.data == "keyword" else node.children[1:]
            if name is None:
                conditions.append(self._condition(node, is_ending))
            elif name in tests:
                raise self.error(node, f"`{name}` is given twice.")
            elif name == "that":
                tests[name] = self._expression_text(given)
            elif name == "optional" and is_ending:
                raise self.error(node, "`optional` names arguments, so it goes inside the call.")
            else:
                tests[name] = [self.formula(each) if name == "unless" else self.value(each) for each in given]
        return build(subject, tuple(conditions), **tests)

    def _expression_text(self, nodes: list[Syntax]) -> str:
        if len(nodes) != 1 or nodes[0].data != "string":
            raise PolicyError('`that` takes one expression in quotes, like that("args.amount <= 100").')
        return str(self.value(nodes[0]))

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
            str(key): self._operand(value) if key in _TARGET_OPTIONS else self.value(value)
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


def _further_test(node: Syntax) -> str | None:
    """Which of `that(...)`, `unless(...)` and `optional(...)` this is, if any. `that="..."` is the first too."""
    if node.data == "keyword":
        return "that" if node.children[:2] == ["that", "="] else None
    return str(node.children[0]) if node.data == "call" and node.children[0] in _FURTHER_TESTS else None
