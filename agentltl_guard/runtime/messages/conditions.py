"""The part of a `that` which decided it, as a statement of fact with its values."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from agentltl_guard.expressions import Interval, Table, Texts
from agentltl_guard.logic.formulas import State
from agentltl_guard.logic.words import as_sentence, rough_duration
from agentltl_guard.runtime.messages.evidence import RuleEvidence
from agentltl_guard.runtime.messages.look_ups import is_about_open_totals, missing_records, tools_behind
from agentltl_guard.runtime.messages.quoting import listed, shown, unquoted
from agentltl_guard.runtime.messages.wording import NOT_GIVEN, PlainWording, expression_in_words, tool_in_words
from agentltl_guard.values.judges import ordered

if TYPE_CHECKING:  # these load the compiler of expressions, which most policies do without
    from agentltl_guard.expressions.findings import Finding, Gap, Operand
    from agentltl_guard.logic.memory import Memory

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
_ORDERINGS = {"Lt": "lt", "LtE": "le", "Gt": "gt", "GtE": "ge"}
_AFFIX_TEST = re.compile(r"\.(start|end)swith\([^()]*\)$")
_PATTERN_TEST = re.compile(r"(matches|glob)\(")


class ConditionWriter:
    def __init__(
        self, evidence: RuleEvidence, wording: PlainWording, memories: Mapping[str, Memory], is_shared: bool
    ) -> None:
        """What a rule remembers `is_shared` with other sessions if its scope is the project."""
        self._findings = evidence.findings
        self._terms = evidence.terms
        self._wording = wording
        self._memories = memories
        self._is_shared = is_shared

    def missing(self) -> str:
        """Only the records that are not there."""
        return _in_one_sentence([self._missing_record(gap) for gap in missing_records(self._findings)])

    def facts(self) -> str:
        # Of several alternatives, one that compares whole collections says little and at length.
        brief = [each for each in self._findings if not (each.is_alternative and " for " in each.text)]
        return _in_one_sentence([text for finding in brief or self._findings for text in self._statements(finding)])

    def _statements(self, finding: Finding) -> Iterator[str]:
        if is_about_open_totals(finding):
            is_a_total = any(not each.sources.isdisjoint(self._memories) for each in finding.operands)
            cause = ", since not every call has succeeded" if is_a_total else ""
            yield f"it is unknown whether `{expression_in_words(finding.text)}`{cause}: {self._values(finding)}"
        elif finding.gaps:
            yield from (self._gap(gap, finding) for gap in finding.gaps)
        elif comparison := _deciding_comparison(finding):
            yield self._comparison(comparison)
        elif _PATTERN_TEST.match(finding.text):
            verb = "has" if finding.verdict else "does not have"
            yield f"{self._described(finding.operands[0], finding)} {verb} the form that the rule sets"
        elif (method := _AFFIX_TEST.search(finding.text)) and len(finding.operands) == 2:
            text, affixes = finding.operands
            verb = f"{method[1]}s" if finding.verdict else f"does not {method[1]}"
            yield f"{self._described(text, finding)} {verb} with {self._choices(affixes, finding)}"
        else:
            statement = f"`{expression_in_words(finding.text)}` is {'true' if finding.verdict else 'false'}"
            values = self._values(finding)
            yield f"{statement}: {values}" if values else statement

    def _comparison(self, finding: Finding) -> str:
        [operator], [left, right] = finding.operators, finding.operands
        if not finding.verdict:
            operator = _OPPOSITES[operator]
        if not left.sources and operator in _SWAPPED:  # a literal reads better last
            left, right, operator = right, left, _SWAPPED[operator]
        value = self._value(left, finding)
        if right.sources or value == NOT_GIVEN or operator not in ("Eq", "In", "NotEq", "NotIn"):
            return f"{self._described(left, finding)} {_PHRASES[operator]} {self._described(right, finding)}"
        if operator in ("Eq", "In"):
            return f"{_label(left)} is {value}"
        wanted = self._choices(right, finding) if operator == "NotIn" else self._described(right, finding)
        return f"{_label(left)} is {value}, not {wanted}"

    def _choices(self, operand: Operand, finding: Finding) -> str:
        if operand.sources or not operand.value or not isinstance(operand.value, list):
            return self._described(operand, finding)
        return listed([shown(each) for each in operand.value], "or")

    def _values(self, finding: Finding) -> str:
        """Those that the finding's operands are made of."""
        parts = (term for each in finding.operands for term in self._terms.get(each.text, [each]))
        return self._each_with_its_value([part for part in parts if part.text != finding.text], finding)

    def _each_with_its_value(self, operands: Sequence[Operand], finding: Finding | None = None) -> str:
        values = ((_label(each), self._value(each, finding)) for each in operands if each.sources)
        return " and ".join(f"{label} is {value}" for label, value in dict.fromkeys(values) if value != NOT_GIVEN)

    def _described(self, operand: Operand, finding: Finding) -> str:
        value = self._value(operand, finding)
        if not operand.sources:
            return value
        if isinstance(operand.value, Texts) and operand.text in self._memories:
            return self._texts(self._memories[operand.text])
        if isinstance(operand.value, Table) and (tools := self._tools_behind(operand.text)):
            return f"{_label(operand)}, which comes from {listed(tools, 'or')}"
        if value == NOT_GIVEN:
            return _label(operand)
        terms = "" if "time(" in operand.text else self._each_with_its_value(self._terms.get(operand.text, ()))
        return f"{_label(operand)} ({value}, as {terms})" if terms else f"{_label(operand)} ({value})"

    def _tools_behind(self, memory: str) -> list[str]:
        catalogue = self._wording.catalogue
        sources = tools_behind(self._memories[memory], catalogue) if memory in self._memories else []
        return [tool_in_words(tool) for *_, name in sources for tool in catalogue.matching(name)]

    def _texts(self, memory: Memory) -> str:
        is_the_users = all(repr(source.target) == repr(State("user")) for source in memory.sources)
        return "what the user wrote" if is_the_users else f"`{unquoted(memory.name)}`"

    def _value(self, operand: Operand, finding: Finding | None = None) -> str:
        from agentltl_guard.expressions.access import ValueSet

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
        if isinstance(value, dict) or (
            isinstance(value, list) and any(isinstance(each, dict | list) for each in value)
        ):
            return NOT_GIVEN  # whole records would drown the message
        return self._wording.value(value) if operand.sources else shown(value)

    def _gap(self, gap: Gap, finding: Finding) -> str:
        if gap.memory is not None:
            return self._missing_record(gap)
        label = f"`{expression_in_words(gap.text)}`"
        if gap.text.startswith("context."):
            return f"{label} is unknown, since the application has not given it"
        if gap.text == finding.text or gap.text in self._terms:  # its parts are known, and do not go together
            values = self._values(finding)
            return f"{label} is unknown, since {values}" if values else f"{label} is unknown"
        return f"{label} is unknown: it is missing or unusable"

    def _missing_record(self, gap: Gap) -> str:
        sources = tools_behind(self._memories[str(gap.memory)], self._wording.catalogue)
        tools = self._tools_behind(str(gap.memory))
        key = NOT_GIVEN if gap.key is None else self._value(gap.key)
        if tools and key != NOT_GIVEN and all(source.each is not None for source, *_ in sources):
            return f"{key} is not in any result of {listed(tools, 'or')} so far"
        return f"`{unquoted(gap.memory)}`{'' if key == NOT_GIVEN else f' for {key}'} is unknown so far"


def _deciding_comparison(finding: Finding) -> Finding | None:
    """The finding if it compares two operands. Of a chain such as `1 <= n <= 5`, the first link that fails."""
    if not finding.operators or not all(operator in _PHRASES for operator in finding.operators):
        return None
    if len(finding.operators) == 1:
        return finding
    for operator, (left, right) in zip(finding.operators, pairwise(finding.operands), strict=True):
        ordering = _ORDERINGS.get(operator)
        if ordering and ordered(ordering, right.value)(left.value) is False:
            return finding._replace(operators=(operator,), operands=(left, right))
    return None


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
