"""From the targets and expressions of a policy file to atoms."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from agentltl_guard.errors import PolicyError
from agentltl_guard.expressions import Expression
from agentltl_guard.logic import formulas as f
from agentltl_guard.logic.conditions import OPERATORS, SYMBOLS, Condition, Var, literal_text
from agentltl_guard.logic.targets import either
from agentltl_guard.policy.documents import MAX_NESTING, Document, Location
from agentltl_guard.policy.schema import Narrowing, TargetSpec, checked
from agentltl_guard.policy.settings import FILE_TOOLS

_ENDINGS: dict[object, type[f.Ended]] = {None: f.Succeeded, True: f.Succeeded, False: f.Failed, "any": f.Ended}
_VARIABLE = re.compile(r"\$[A-Za-z_]\w*", re.ASCII)
_LOOKS_LIKE_EXPRESSION = re.compile(r"^(args|result|data|context)\.|\bfor [\w, ]+ in ")
_AMBIGUOUS_WORDS = ("yes", "no", "on", "off")


class Placed(NamedTuple):
    """Tests, and where in the file they stand."""

    tests: Narrowing
    at: Location


class _Draft(NamedTuple):
    """A condition whose tests are still being gathered."""

    path: str
    tests: dict[str, Any]
    key: str  # under which it was written


class TargetReader:
    def __init__(self, document: Document, subject: str, result_names: Collection[str] = ("result",)) -> None:
        """`subject` starts each error. An expression that uses one of the `result_names` reads a call's result."""
        self.document = document
        self.subject = subject
        self.result_names = set(result_names)
        self.names_states = True  # whether a bare name such as `user` also means the state

    def fault(self, at: Location, message: str) -> PolicyError:
        return self.document.error(at, f"{self.subject}: {message}")

    @contextmanager
    def placed(self, at: Location) -> Iterator[None]:
        try:
            yield
        except PolicyError as error:
            raise self.fault(at, str(error)) from None

    def expression(self, given: Any, at: Location) -> Expression:
        """YAML reads `key: [args.a, args.b]` as a list of texts, so its parts are joined into one expression again."""
        with self.placed(at):
            return Expression(_expression_text(given))

    def lets(self, given: Mapping[str, Any], at: Location) -> dict[str, Expression]:
        """Under `let`, a list or a mapping that was written as YAML is a table of literals."""
        lets = {}
        for name, value in given.items():
            if not isinstance(value, str):
                self._check_literals(value, (*at, name))
            lets[name] = self.expression(value if isinstance(value, str) else literal_text(value), (*at, name))
            if not self.result_names.isdisjoint(lets[name].names):
                self.result_names.add(name)
        return lets

    def _check_literals(self, given: Any, at: Location) -> None:
        if isinstance(given, list | Mapping) and len(at) < MAX_NESTING:
            for place, item in given.items() if isinstance(given, Mapping) else enumerate(given):
                self._check_literals(item, (*at, place))
        elif isinstance(given, str) and _LOOKS_LIKE_EXPRESSION.search(given) and self.document.is_unquoted(at):
            hint = "For an expression, put the whole list or mapping in quotes. For that very text, quote just it."
            raise self.fault(at, f"YAML reads {given!r} as text here. {hint}")

    def target(self, given: Any, at: Location, beside: Placed | None = None) -> f.Formula:
        """`beside` are tests that stand beside the rule's id, and narrow this target too."""
        if isinstance(given, list) and given and len(at) < MAX_NESTING:
            if all(isinstance(name, str) and name not in f.BUILT_IN_STATES for name in given):
                return self._atom({"tool": given}, at, beside)
            return either([self.target(item, (*at, index), beside) for index, item in enumerate(given)])
        if isinstance(given, str):
            meanings = ("tool", "state") if given in f.BUILT_IN_STATES and self.names_states else ("tool",)
            return either([self._atom({meaning: given}, at, beside) for meaning in meanings])
        if not isinstance(given, Mapping) or len(at) >= MAX_NESTING:
            raise self.fault(at, "Expected a target: a tool's name, a list of targets, or {tool: ..., with: ...}.")
        return self._atom(given, at, beside)

    def _atom(self, given: Mapping[str, Any], at: Location, beside: Placed | None) -> f.Formula:
        spec = checked(TargetSpec, given, self.document, at)
        is_ending = "result" in given or "succeeded" in given
        if (spec.tool is None) == (spec.state is None) or (is_ending and spec.tool is None):
            raise self.fault(at, 'A target has either `tool` ("*" for any) or `state`, and only a tool has an outcome.')
        subject = {"state": spec.state} if spec.tool is None else {"tool": spec.tool}
        names = _listed(spec.state if spec.tool is None else spec.tool)
        for name in names:
            if name != name.strip() or "(" in name or ", " in name:
                raise self.fault(at, f"{name!r} is no name. Put several in [brackets], and arguments under `with`.")

        places = [Placed(spec, at)] if beside is None else [Placed(spec, at), beside]
        conditions = [condition for place in places for condition in self._conditions(place)]
        optional = [path for place in places for path in _listed(place.tests.optional)]
        exceptions = [exception for place in places for exception in self._exceptions(place, subject)]
        that = self._that(places)
        result = self._result(given["result"], (*at, "result")) if "result" in given else ()
        reads_result = spec.tool is not None and that is not None and not self.result_names.isdisjoint(that.names)

        with self.placed(at):
            kind = f.State if spec.tool is None else f.Call
            pattern = kind(names, conditions, that=None if reads_result else that, unless=exceptions, optional=optional)
            if is_ending or reads_result:
                return _ENDINGS[spec.succeeded](pattern, result, that=that if reads_result else None)
            return f.as_formula(pattern)

    def _that(self, places: list[Placed]) -> Expression | None:
        given = [self.expression(tests.that, (*at, "that")) for tests, at in places if tests.that is not None]
        if len(given) > 1:
            return Expression(" and ".join(f"({expression})" for expression in given))
        return given[0] if given else None

    def _exceptions(self, place: Placed, subject: Mapping[str, Any]) -> list[f.Formula]:
        """`subject` is the tool or state of the target, which an exception has unless it names its own."""
        given, at = place.tests.unless, (*place.at, "unless")
        if given is None:
            return []

        def completed(target: Any) -> Any:
            is_unnamed = isinstance(target, Mapping) and "tool" not in target and "state" not in target
            if is_unnamed and not target:
                raise self.fault(at, "This exception is empty, so it would except everything.")
            return {**subject, **target} if is_unnamed else target

        return [self.target(list(map(completed, given)) if isinstance(given, list) else completed(given), at)]

    def _result(self, given: Any, at: Location) -> tuple[Condition, ...]:
        if not isinstance(given, Mapping) or all(name in OPERATORS for name in given):
            return (self._condition("", self._tests(given, at), at),)
        return tuple(self._condition(path, self._tests(item, (*at, path)), (*at, path)) for path, item in given.items())

    def _conditions(self, place: Placed) -> list[Condition]:
        spec, at = place
        drafts = [_Draft(path, self._tests(item, (*at, "with", path)), "with") for path, item in spec.with_.items()]
        bound = {draft.path: draft for draft in drafts if isinstance(draft.tests.get("eq"), Var)}
        for path, given in spec.where.items():
            globs = list(map(str, _listed(given)))
            if path in bound:  # the glob picks the elements that the variable stands for
                bound[path].tests["glob"] = globs
            else:
                drafts.append(_Draft(path, {"glob": globs}, "where"))
        if spec.exists is not None:
            picked = [draft for draft in drafts if "glob" in draft.tests] or list(bound.values())
            for draft in picked or [self._path_of_tool(place, drafts)]:
                draft.tests["exists"] = spec.exists
        return [self._condition(draft.path, draft.tests, (*at, draft.key, draft.path)) for draft in drafts]

    def _path_of_tool(self, place: Placed, drafts: list[_Draft]) -> _Draft:
        """The condition on the argument that holds a single tool's path. It is added if there is none."""
        tool = getattr(place.tests, "tool", None)
        if not isinstance(tool, str):
            raise self.fault((*place.at, "exists"), "`exists` needs a `where` glob or a variable to pick the path.")
        path = FILE_TOOLS.get(tool, "paths")
        if path not in place.tests.with_:
            drafts.append(_Draft(path, {}, "exists"))
        return next(draft for draft in drafts if draft.path == path)

    def _condition(self, path: str, tests: dict[str, Any], at: Location) -> Condition:
        with self.placed(at):
            return Condition(str(path), tests)

    def _tests(self, given: Any, at: Location) -> dict[str, Any]:
        if not isinstance(given, Mapping):
            return {"eq": self._operand(given, at)}
        return {name: self._operand(item, (*at, name)) if name in SYMBOLS else item for name, item in given.items()}

    def _operand(self, given: Any, at: Location) -> Any:
        if not isinstance(given, str):
            return given
        if given.lower() in _AMBIGUOUS_WORDS and self.document.is_unquoted(at):
            raise self.fault(at, f"YAML readers disagree on {given}. Write true or false, or put it in quotes.")
        return Var(given) if _VARIABLE.fullmatch(given) else given


def _expression_text(given: Any) -> str:
    if isinstance(given, list):
        return f"[{', '.join(map(_expression_text, given))}]"
    if isinstance(given, Mapping):
        return "{" + ", ".join(f"{literal_text(key)}: {_expression_text(item)}" for key, item in given.items()) + "}"
    return given if isinstance(given, str) else literal_text(given)


def _listed(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given]
