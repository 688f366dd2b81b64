"""What `verify` found."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from agentltl_guard.errors import did_you_mean
from agentltl_guard.workflows.model import Model

Basis = Literal["sound", "possibilistic"]
_MAX_SHOWN = 16


@dataclass(frozen=True)
class Finding:
    """The verdict on one rule.

    `counterexample` has the steps in the order they begin. `reason` says how they break the rule, or why the rule
    has no verdict.
    """

    rule: str
    verdict: Literal["holds", "violated", "out-of-scope", "undecided"]
    basis: Basis | None = None
    counterexample: list[str] | None = None
    reason: str = ""
    nodes: Sequence[Hashable] = field(default=(), repr=False, compare=False)  # of the counterexample, for drawing

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "nodes"}

    def __str__(self) -> str:
        basis = f" ({self.basis})" if self.basis else ""
        steps = "" if self.counterexample is None else shortened(self.counterexample) or "a run without steps"
        return "\n    ".join(filter(None, [f"{self.rule}: {self.verdict}{basis}", steps, self.reason]))


def shortened(names: Sequence[str], separator: str = " -> ", most: int = _MAX_SHOWN) -> str:
    """The names in a row, with the middle left out if there are too many."""
    if len(names) > most:
        names = [*names[: most // 2], f"({len(names) - most:,} more)", *names[-most // 2 :]]
    return separator.join(names)


class Verification:
    """What `verify` returns: the findings in the order of the rules. Index it by rule id, or print it."""

    def __init__(self, findings: list[Finding], model: Model, has_ctl_rules: bool) -> None:
        self.findings = findings
        self._model = model
        self._has_ctl_rules = has_ctl_rules

    @property
    def ok(self) -> bool:
        """No rule is violated or undecided."""
        return all(finding.verdict in ("holds", "out-of-scope") for finding in self.findings)

    def __bool__(self) -> bool:
        return self.ok

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.findings)

    def __getitem__(self, rule: str) -> Finding:
        for finding in self.findings:
            if finding.rule == rule:
                return finding
        raise KeyError(f"No rule has the id {rule!r}.{did_you_mean(str(rule), [each.rule for each in self])}")

    @cached_property
    def notes(self) -> list[str]:
        """What the verdicts assume."""
        notes = [
            "The workflow may permit more orders than really occur: a sound `holds` covers every real run, while a "
            "possibilistic one only says that the declaration has such a path."
        ]
        if self._has_ctl_rules:
            notes.append("For CTL, a terminal step has a self-loop: a run that has ended stays at its last step.")
        if looping := self._model.looping():
            notes.append(
                f"A loop may never exit ({shortened(looping, ', ', 10)}). Obligations are judged on runs that end"
                f"{'; CTL also counts endless ones' if self._has_ctl_rules else ''}."
            )
        return [*notes, *self._model.notes]

    def __str__(self) -> str:
        return "\n".join([*map(str, self.findings), "", *self.notes])
