"""How a refusal names tools and values: real ones, with no variables, globs or regexes, and nothing withheld."""

import re
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from itertools import islice
from typing import Any

from agentltl_guard.logic import formulas as f
from agentltl_guard.logic.conditions import Condition, Test, Var
from agentltl_guard.logic.matching import MISSING
from agentltl_guard.logic.words import Wording
from agentltl_guard.runtime.messages.catalogue import Catalogue
from agentltl_guard.runtime.messages.evidence import Evidence
from agentltl_guard.runtime.messages.quoting import listed, shown, unquoted
from agentltl_guard.runtime.verdict import Verdict, Violation
from agentltl_guard.values import canonical, plain
from agentltl_guard.values.paths import WORKING_DIRECTORY
from agentltl_guard.values.patterns import is_glob

NOT_GIVEN = "…"  # a value that the guard does not know, or may not tell

_MAX_ARGUMENT_VALUES = 1_000
_MAX_ELEMENTS = 3  # fewer than a known answer keeps, so that one which was cut short shows it
_MAX_LABEL = 100
_KEY_OR_ORIGIN = re.compile(r"(?<=[\w\]])\[[A-Za-z_][\w., ]*\](?=\.)|(?<![\w.])(args|data)\.|\.keys\(\)")
_PATTERN_ARGUMENT = re.compile(r"""(\b(?:matches|glob)\([^,]*, *)r?(?:"[^"]*"|'[^']*')\)""")
_SIMPLE_GLOB = re.compile(r"(\**)([^*?\[]+)(\**)")
_COMPARISONS = {"ne": "other than", "gt": "above", "ge": "at least", "lt": "below", "le": "at most"}


class PlainWording(Wording):
    def __init__(self, verdict: Verdict, evidence: Evidence | None) -> None:
        self.catalogue = evidence.catalogue if evidence else Catalogue()
        self.paths = evidence.policy.paths if evidence else WORKING_DIRECTORY
        self.values: Mapping[str, str] = {}  # of the variables of the rule at hand
        self.name = evidence.event.name if evidence and evidence.event else verdict.tool
        self.arguments = evidence.event.arguments if evidence and evidence.event else verdict.arguments
        # The model knows what it has written itself, and reads it back best as it wrote it: 5 and not "5".
        self._own = {canonical(value): self._relative(value) for value in _scalars(self.arguments)}
        self._own |= {canonical(value): value for value in _scalars(verdict.arguments)}
        self._is_in_shell = evidence is not None and verdict.tool in evidence.policy.shell_tools
        self._withheld = {*_from_other_sessions(verdict.violations), *_from_context(evidence)}

    def with_values(self, values: Mapping[str, str]) -> "PlainWording":
        wording = copy(self)
        # Variables that share a slot of the rule's keys are named together, as "a/b".
        wording.values = {name: value for names, value in values.items() for name in names.split("/")}
        return wording

    # Values

    def value(self, value: Any) -> str:
        """A value that the guard has worked out or remembered."""
        value = plain(value)
        if isinstance(value, list):
            first, more = value[:_MAX_ELEMENTS], value[_MAX_ELEMENTS:]
            return f"[{', '.join(map(self.value, first))}{', …' if more else ''}]"
        text = None if isinstance(value, dict) else canonical(value)
        if text in self._own:
            return shown(self._own[text] if isinstance(value, str) else value)
        if text is None or text == MISSING or text in self._withheld:
            return NOT_GIVEN
        return shown(self._relative(value))

    def as_written(self, value: Any) -> str:
        """One of the call's own values."""
        return shown(self._own.get(value, value) if isinstance(value, str) else value)

    def _relative(self, value: Any) -> Any:
        """Paths are remembered in their absolute spelling."""
        return self.paths.shown(value) if isinstance(value, str) and value.startswith("/") else value

    def pair(self, path: str, value: str) -> str:
        return f"{field_name(path)}={value}" if field_name(path) else value

    def conditions(self, conditions: Sequence[Condition]) -> str:
        return ", ".join(filter(None, map(self._condition, conditions)))

    def _condition(self, condition: Condition) -> str:
        if any(self.values.get(name) == MISSING for name in condition.variables):
            return f"no {field_name(condition.path)}"
        if (value := self._exact_value(condition)) is not None:
            return self.pair(condition.path, value)
        return f"{field_name(condition.path)} {self.demand(condition)}".strip()

    def _exact_value(self, condition: Condition) -> str | None:
        for test in condition.tests:
            if test.operator == "eq":
                return self._operand(test.operand)
        return None

    def _operand(self, operand: Any) -> str:
        if not isinstance(operand, Var):
            return shown(operand)
        value = self.values.get(operand.name)
        return NOT_GIVEN if value is None else self.value(value)

    def demand(self, condition: Condition) -> str:
        """What a condition asks of a value, to follow "it must be"."""
        return " and ".join(map(self._test, condition.tests))

    def _test(self, test: Test) -> str:
        operator, operand = test
        if operator == "eq":
            return self._operand(operand)
        if operator in _COMPARISONS:
            return "given" if operand is None else f"{_COMPARISONS[operator]} {self._operand(operand)}"
        if operator in ("in", "not_in"):
            choices = listed([shown(each) for each in operand] or ["nothing"], "or")
            return choices if operator == "in" else f"other than {choices}"
        if operator == "glob":
            return listed([_glob_in_words(glob) for glob in operand if not glob.startswith("!")] or ["given"], "or")
        if operator == "exists":
            return "an existing file" if operand else "a new file"
        return "in the form that the rule sets"

    # Tools

    def either(self, texts: Sequence[str]) -> str:
        return listed(texts, "or")

    def event(self, names: Sequence[str], conditions: Sequence[Condition]) -> str:
        tools = [tool for name in names for tool in self.catalogue.matching(name)]
        telling = [each for each in conditions if not all(self._is_default_test(tool, each) for tool in tools)]
        if len(tools) == 1 and not is_glob(tools[0]) and all(map(self._exact_value, telling)):
            arguments = self.conditions(telling)
            return f"`{unquoted(tools[0])}({arguments})`" if arguments else f"`{unquoted(tools[0])}`"
        text = self.either([tool_in_words(tool) for tool in tools])
        return f"{text} with {self.conditions(telling)}" if telling else text

    def user_message(self, conditions: Sequence[Condition]) -> str:
        return "a fitting reply from the user" if conditions else "a message from the user"

    def for_each(self, target: f.Formula) -> str:
        return ""  # the target is shown with its values

    def variable(self, formula: f.Quantifier) -> str:
        return "value"

    def is_command(self, tool: str) -> bool:
        """Whether the model would run it in its shell, rather than call it."""
        return self._is_in_shell and self.catalogue.command_arguments(tool) is not None

    def expression(self, text: str) -> str:
        return expression_in_words(text)

    def result(self, conditions: Sequence[Condition]) -> str:
        """That a result must show the call's own value would read as something to bring about."""
        return self.conditions([each for each in conditions if not each.variables]) or "a matching value"

    def _is_default_test(self, tool: str, condition: Condition) -> bool:
        test, *others = condition.tests
        return not others and test.operator == "eq" and self.catalogue.is_default(tool, condition.path, test.operand)


def field_name(path: str) -> str:
    """A dotted path without its wildcards."""
    return unquoted(".".join(name for name in path.split(".") if name != "*"))


def expression_in_words(text: str) -> str:
    """A part of an expression as a label: `order[args.id].total` is `order.total`."""
    text = _PATTERN_ARGUMENT.sub(rf"\1{NOT_GIVEN})", text)
    return unquoted(_KEY_OR_ORIGIN.sub("", text), _MAX_LABEL)


def tool_in_words(name: str) -> str:
    if not is_glob(name):
        return f"`{unquoted(name)}`"
    return "any tool" if name == "*" else f"a tool with a name {_glob_in_words(name)}"


def _glob_in_words(glob: str) -> str:
    if not glob.strip("*"):
        return "given"
    simple = _SIMPLE_GLOB.fullmatch(glob)
    if simple is None:
        return "in the form that the rule sets"
    before, text, after = simple.groups()
    if before and after:
        return f"containing {shown(text)}"
    if before or after:
        return f"{'ending in' if before else 'starting with'} {shown(text)}"
    return shown(text)


def _scalars(data: Any) -> Iterator[Any]:
    """The values in some data, the shallowest first."""
    queue = [data]
    for value in map(plain, islice(queue, _MAX_ARGUMENT_VALUES)):
        if isinstance(value, dict | list):
            queue += islice(value.values() if isinstance(value, dict) else value, _MAX_ARGUMENT_VALUES)
        elif canonical(value) is not None and value is not None:
            yield value


def _from_other_sessions(violations: Sequence[Violation]) -> Iterator[str]:
    """Any value of a project's rule may be another session's."""
    for violation in violations:
        if violation.definition.scope == "project":
            yield from (value for values in violation.values for value in values.values())


def _from_context(evidence: Evidence | None) -> Iterator[str | None]:
    return map(canonical, _scalars(evidence.context if evidence else {}))
