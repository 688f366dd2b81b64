"""From one entry of a policy file to a rule."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from agentltl_guard.errors import PolicyError
from agentltl_guard.logic import formulas as f
from agentltl_guard.logic import shorthands as s
from agentltl_guard.logic.conditions import OPERATORS, SYMBOLS, Condition, Var
from agentltl_guard.logic.targets import either
from agentltl_guard.policy import schema
from agentltl_guard.policy.documents import MAX_NESTING, Document, Location
from agentltl_guard.policy.rules import FILE_TOOLS, Predicates, Rule
from agentltl_guard.policy.schema import KINDS, Narrowing, checked

_ENDINGS: dict[object, type[f.Ended]] = {None: f.Succeeded, True: f.Succeeded, False: f.Failed, "any": f.Ended}
_SHAPES: dict[str, tuple[type[schema.Spec], Callable[..., f.Formula]]] = {
    "before": (schema.BeforeSpec, s.Before),
    "at_most": (schema.AtMostSpec, s.AtMost),
    "finally": (schema.FinallySpec, s.Finally),
}


class RuleReader:
    def __init__(self, document: Document, at: Location, entry: Any, predicates: Predicates) -> None:
        self.document, self.at, self.entry, self.predicates = document, at, entry, predicates
        self.spec = checked(schema.RuleSpec, entry, document, at, KINDS)
        self.id = str(self.spec.id)

    @contextmanager
    def placed(self, at: Location) -> Iterator[None]:
        try:
            yield
        except PolicyError as error:
            raise self.document.error(at, str(error if error.rule else error.in_rule(self.id))) from None

    def fault(self, at: Location, message: str) -> PolicyError:
        return self.document.error(at, f"Rule {self.id!r}: {message}")

    def rule(self, defaults: Mapping[str, Any], overrides: Mapping[str, Any]) -> Rule:
        kinds = [key for key in self.entry if key in KINDS]
        if len(kinds) != 1:
            problem = f"It has both {' and '.join(kinds[:2])}; make them two rules." if kinds else "It has no kind."
            raise self.fault((*self.at, *kinds[1:2]), f"{problem} A rule has one of {', '.join(KINDS)}.")
        [self.kind] = kinds
        self.narrows = bool(self.spec.model_fields_set & set(Narrowing.model_fields))
        if self.narrows and self.kind not in ("never", "require", "at_most"):
            raise self.fault(self.at, f"Put `with`, `where` and `exists` inside the targets of `{self.kind}`.")
        formula = self._formula(self.kind, self.entry[self.kind], (*self.at, self.kind))
        own = {name: value for name in schema.Options.model_fields if (value := getattr(self.spec, name)) is not None}
        for name, value in own.items():
            with self.placed((*self.at, name)):
                Rule(self.id, formula, **{name: value})
        with self.placed(self.at):
            return Rule(self.id, formula, **{**defaults, **own, **overrides})

    def _formula(self, kind: str, given: Any, at: Location) -> f.Formula | f.Branching:
        if kind in ("ltl", "ctl"):
            from agentltl_guard.logic.ctl import parse_ctl
            from agentltl_guard.logic.text import parse

            if not isinstance(given, str):
                raise self.fault(at, "Expected a formula as text, in quotes.")
            with self.placed(at):
                return parse(given, self.predicates) if kind == "ltl" else parse_ctl(given)
        options: dict[str, Any] = {}
        build: Callable[..., f.Formula]
        if kind in ("before", "exclusive") and isinstance(given, list):
            if len(given) < 2 or (kind == "before" and len(given) > 2):
                raise self.fault(at, f"`{kind}` takes two targets. Put alternatives in a list of their own.")
            build = s.Before if kind == "before" else s.Exclusive
            targets = [self._target(item, (*at, index)) for index, item in enumerate(given)]
        elif kind == "exclusive":
            raise self.fault(at, "`exclusive` takes a list of two targets.")
        elif kind in _SHAPES and (kind != "finally" or _has_timing(given)):
            spec, build = _SHAPES[kind]
            targets, options = [], dict(checked(spec, given, self.document, at))
            for name in {"first", "then", "call", "since"} & given.keys():
                options[name] = self._target(given[name], (*at, name), narrowed=name == "call")
        else:
            build = {"never": s.Never, "require": s.Require, "finally": s.Finally}[kind]
            targets = [self._target(given, at, narrowed=True)]
        with self.placed(at):
            return build(*targets, **options)

    def _target(self, given: Any, at: Location, narrowed: bool = False) -> f.Formula:
        if isinstance(given, list) and given and len(at) < MAX_NESTING:
            if all(isinstance(name, str) and name not in f.BUILT_IN_STATES for name in given):
                return self._target({"tool": given}, at, narrowed)
            return either([self._target(item, (*at, index), narrowed) for index, item in enumerate(given)])
        if isinstance(given, str):
            meanings = ("tool", "state") if given in f.BUILT_IN_STATES and self.kind != "exclusive" else ("tool",)
            return either([self._target({meaning: given}, at, narrowed) for meaning in meanings])
        if not isinstance(given, Mapping):
            raise self.fault(at, "Expected a target: a tool's name, a list of targets, or {tool: ..., with: ...}.")
        spec = checked(schema.TargetSpec, given, self.document, at)
        ends = "result" in given or "succeeded" in given
        if (spec.tool is None) == (spec.state is None) or (ends and spec.tool is None):
            raise self.fault(at, 'A target has either `tool` ("*" for any) or `state`, and only a tool has an outcome.')
        names = spec.state if spec.tool is None else spec.tool
        for name in [names] if isinstance(names, str) else names or ():
            if name != name.strip() or "(" in name or ", " in name:
                raise self.fault(at, f"{name!r} is no name. Put several in [brackets], and arguments under `with`.")
        conditions = self._conditions(spec, at) + (self._conditions(self.spec, self.at) if narrowed else [])
        result = self._result(given["result"], (*at, "result")) if "result" in given else ()
        with self.placed(at):
            pattern = (f.State if spec.tool is None else f.Call)(names or (), conditions)
            return _ENDINGS[spec.succeeded](pattern, result) if ends else pattern

    def _result(self, given: Any, at: Location) -> tuple[Condition, ...]:
        if isinstance(given, Mapping) and not all(key in OPERATORS for key in given):
            return tuple(
                self._condition(path, self._tests(item, (*at, path)), (*at, path)) for path, item in given.items()
            )
        return (self._condition("", self._tests(given, at), at),)

    def _conditions(self, spec: Narrowing, at: Location) -> list[Condition]:
        listed = [(path, self._tests(item, (*at, "with", path)), "with") for path, item in spec.with_.items()]
        bound = {path: tests for path, tests, _ in listed if isinstance(tests.get("eq"), Var)}
        for path, globs in spec.where.items():
            globs = [str(glob) if type(glob) is int else glob for glob in (globs if type(globs) is list else [globs])]
            if path in bound:  # the glob picks the elements that the variable stands for
                bound[path]["glob"] = globs
            else:
                listed.append((path, {"glob": globs}, "where"))
        if spec.exists is not None:
            paths = [tests for _, tests, _ in listed if "glob" in tests] or list(bound.values())
            tool = getattr(spec, "tool", None)
            if not paths:
                name = FILE_TOOLS.get(tool, "paths") if isinstance(tool, str) else None
                if name is None:
                    raise self.fault((*at, "exists"), "`exists` needs a `where` glob or a variable to pick the path.")
                listed += [] if name in spec.with_ else [(name, {}, "exists")]
                paths = [tests for path, tests, _ in listed if path == name]
            for tests in paths:
                tests["exists"] = spec.exists
        return [self._condition(path, tests, (*at, key, path)) for path, tests, key in listed]

    def _condition(self, path: str, tests: dict[str, Any], at: Location) -> Condition:
        with self.placed(at):
            return Condition(str(path), tests)

    def _tests(self, given: Any, at: Location) -> dict[str, Any]:
        if not isinstance(given, Mapping):
            return {"eq": self._operand(given, at)}
        return {name: self._operand(item, (*at, name)) if name in SYMBOLS else item for name, item in given.items()}

    def _operand(self, given: Any, at: Location) -> Any:
        if isinstance(given, str) and given.lower() in ("yes", "no", "on", "off") and self.document.is_unquoted(at):
            raise self.fault(at, f"YAML readers disagree on {given}. Write true or false, or put it in quotes.")
        return Var(given) if isinstance(given, str) and re.fullmatch(r"\$[A-Za-z_]\w*", given, re.ASCII) else given


def _has_timing(given: Any) -> bool:
    return isinstance(given, Mapping) and not given.keys().isdisjoint(schema.FinallySpec.model_fields)
