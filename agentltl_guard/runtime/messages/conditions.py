"""The part of a `that` which decided it, as a statement of fact with its values."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from agentltl_guard.expressions import Finding, Interval, Table, Texts
from agentltl_guard.expressions.access import ValueSet
from agentltl_guard.expressions.findings import Gap, Operand
from agentltl_guard.logic.memory import Memory
from agentltl_guard.logic.words import as_sentence, rough_duration
from agentltl_guard.runtime.messages.look_ups import missing_records, tools_behind
from agentltl_guard.runtime.messages.quoting import listed, shown, unquoted
from agentltl_guard.runtime.messages.wording import NOT_GIVEN, PlainWording, expression_in_words, tool_in_words
from agentltl_guard.unknown import Unknown

_MAX_FINDINGS = 4
_PHRASES = {
    "Eq": "equals",
    "NotEq": "differs from",
    "Lt": "is below",
    "LtE": "is at most",
    "Gt": "is above",
    "GtE": "is at least",
    "In": "is in",
    "NotIn": "is not in",
}
_OPPOSITES = {"Eq": "NotEq", "Lt": "GtE", "Gt": "LtE", "In": "NotIn"}
_OPPOSITES |= {opposite: operator for operator, opposite in _OPPOSITES.items()}
_SWAPPED = {"Eq": "Eq", "NotEq": "NotEq", "Lt": "Gt", "Gt": "Lt", "LtE": "GtE", "GtE": "LtE"}
_PATTERN_TEST = re.compile(r"(matches|glob)\(")


class ConditionWriter:
    def __init__(self, wording: PlainWording, memories: Mapping[str, Memory], is_shared: bool) -> None:
        """What a rule remembers `is_shared` with other sessions if its scope is the project."""
        self._wording = wording
        self._memories = memories
        self._is_shared = is_shared

    def missing(self, findings: Sequence[Finding]) -> str:
        """Only the records that are not there."""
        return _in_one_sentence([self._missing_record(gap) for gap in missing_records(findings)])

    def facts(self, findings: Sequence[Finding]) -> str:
        return _in_one_sentence([text for finding in findings for text in self._statements(finding)])

    def _statements(self, finding: Finding) -> Iterator[str]:
        if any(isinstance(operand.value, Interval) for operand in finding.operands) and finding.verdict is None:
            yield f"{self._values(finding)}, counting calls that have not succeeded"
        elif finding.gaps:
            yield from map(self._gap, finding.gaps)
        elif len(finding.operators) == 1 and finding.operators[0] in _PHRASES and len(finding.operands) == 2:
            [operator] = finding.operators
            yield self._comparison(finding, operator if finding.verdict else _OPPOSITES[operator])
        elif _PATTERN_TEST.match(finding.text):
            verb = "has" if finding.verdict else "does not have"
            yield f"{self._described(finding.operands[0], finding)} {verb} the form that the rule sets"
        else:
            statement = f"`{expression_in_words(finding.text)}` is {'true' if finding.verdict else 'false'}"
            values = self._values(finding)
            yield f"{statement}: {values}" if values else statement

    def _comparison(self, finding: Finding, operator: str) -> str:
        """`operator` is the one that holds between the operands."""
        left, right = finding.operands
        if not left.sources and operator in _SWAPPED:  # a literal reads better last
            left, right, operator = right, left, _SWAPPED[operator]
        value = self._value(left, finding)
        if not right.sources and value != NOT_GIVEN and operator in ("Eq", "In", "NotEq", "NotIn"):
            statement = f"{_label(left)} is {value}"
            choices = right.value if operator == "NotIn" and isinstance(right.value, list) else [right.value]
            wanted = listed([shown(each) for each in choices] or ["nothing"], "or")
            return statement if operator in ("Eq", "In") else f"{statement}, not {wanted}"
        return f"{self._described(left, finding)} {_PHRASES[operator]} {self._described(right, finding)}"

    def _values(self, finding: Finding) -> str:
        named = (each for each in finding.operands if each.sources and each.text != finding.text)
        values = ((_label(operand), self._value(operand, finding)) for operand in named)
        return " and ".join(f"{label} is {value}" for label, value in values if value != NOT_GIVEN)

    def _described(self, operand: Operand, finding: Finding) -> str:
        value = self._value(operand, finding)
        if not operand.sources:
            return value
        return _label(operand) if value == NOT_GIVEN else f"{_label(operand)} ({value})"

    def _value(self, operand: Operand, finding: Finding | None = None) -> str:
        value: Any = operand.value
        is_number = isinstance(value, int | Decimal | Interval) and not isinstance(value, bool)
        is_from_other_sessions = self._is_shared and not operand.sources.isdisjoint(self._memories) and not is_number
        if "context" in operand.sources or is_from_other_sessions or isinstance(value, Table | Texts | None):
            return NOT_GIVEN
        if isinstance(value, Interval):
            return f"between {shown(value.low)} and {shown(value.high)}"
        if isinstance(value, ValueSet):
            value = list(value.values())
        if is_number and finding is not None and (as_time := _as_time(value, finding)):
            return as_time
        if isinstance(value, dict) or (isinstance(value, list) and any(isinstance(each, dict) for each in value)):
            return NOT_GIVEN  # whole records would drown the message
        return self._wording.value(value) if operand.sources else shown(value)

    def _gap(self, gap: Gap) -> str:
        if gap.memory is not None:
            return self._missing_record(gap)
        label = f"`{expression_in_words(gap.text)}`"
        if gap.text.startswith("context."):
            return f"the application has not given {label}"
        if isinstance(self._wording.arguments.get(gap.text.removeprefix("args.")), Unknown):
            return f"the value of {label} is not known in advance"
        return f"{label} is missing, or cannot be used"

    def _missing_record(self, gap: Gap) -> str:
        sources = tools_behind(self._memories[str(gap.memory)], self._wording.catalogue)
        tools = [tool_in_words(tool) for *_, name in sources for tool in self._wording.catalogue.matching(name)]
        key = NOT_GIVEN if gap.key is None else self._value(gap.key)
        if tools and key != NOT_GIVEN and all(source.each is not None for source, *_ in sources):
            return f"{key} is not in any result of {listed(tools, 'or')} so far"
        return f"`{unquoted(gap.memory)}`{'' if key == NOT_GIVEN else f' for {key}'} is not known yet"


def _label(operand: Operand) -> str:
    return f"`{expression_in_words(operand.text)}`"


def _as_time(seconds: int | Decimal, finding: Finding) -> str:
    """Expressions count time in seconds, which nobody can read. Nothing if the finding is not about time."""
    texts = [operand.text for operand in finding.operands]
    if any(text.startswith("duration(") for text in texts):
        return rough_duration(float(seconds))
    if any(text == "now" or text.startswith("time(") for text in texts) and 10**8 < seconds < 10**11:
        return f"{datetime.fromtimestamp(float(seconds), UTC):%Y-%m-%d %H:%M} UTC"
    return ""


def _in_one_sentence(statements: list[str]) -> str:
    statements = list(dict.fromkeys(statements))[:_MAX_FINDINGS]
    return as_sentence("; ".join(statements)) if statements else ""
