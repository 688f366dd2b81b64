"""What many scored runs add up to, in memory that does not grow with their number."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, get_args

from agentltl_guard.errors import printable
from agentltl_guard.policy.rules import Policy
from agentltl_guard.traces.batch import Checked
from agentltl_guard.traces.comparison import Tally
from agentltl_guard.traces.coverage import Name, missing_names
from agentltl_guard.traces.evidence import RuleVerdict
from agentltl_guard.traces.tables import counted, share

_WORST = 5


class _Ranked(NamedTuple):
    score: float
    number: int  # of the run, so that equal scores keep the order of the files
    label: str


class Summary:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.total = Tally()
        self.verdicts: dict[str, Counter[str]] = {rule.id: Counter() for rule in policy.rules}
        self._clean = Tally()
        self._broken = Tally()
        self._calls: Counter[str] = Counter()
        self._worst: list[_Ranked] = []
        self._unjudged: dict[str, str] = {}
        self._names_found: set[Name] = set()

    def add(self, run: Checked) -> None:
        self.total.add(run)
        (self._broken if run.violated else self._clean).add(run)
        self._calls.update(
            all=run.calls,
            approved=len(run.approved),
            unreadable=len(run.unreadable),
            never_ran=len(run.never_ran),
            read_as_refused=run.read_as_refused,
        )
        self._names_found |= run.names_found
        for result in run.rules:
            self.verdicts[result.rule][result.verdict] += 1
            if result.verdict == "unjudged":
                self._unjudged[result.rule] = result.reason
        if run.violated:
            label = printable(f"{run.source}: {run.run} ({', '.join(run.violated)})")
            self._worst = sorted([*self._worst, _Ranked(run.score, self.total.runs, label)])[:_WORST]

    def totals(self) -> Iterator[str]:
        total = self.total
        mean = "" if total.mean_score is None else f" Mean score {total.mean_score:.3f}."
        yield f"{share(self._broken.runs, total.runs)} runs break a rule.{mean} {counted(self._calls['all'], 'call')}."
        if total.without_calls:
            yield f"Without any call, and so left out of the mean score: {share(total.without_calls, total.runs)} runs."
        if self._calls["approved"]:
            yield f"Approved by a person: {counted(self._calls['approved'], 'call')}."
        for tally, label in ((self._clean, "without a violation"), (self._broken, "with a violation")):
            if tally.rated:
                yield f"Task success {label}: {share(tally.solved, tally.rated)}."

    def table(self) -> list[list[str]]:
        """Runs by rule and verdict. The rate is of the runs in which the rule could be judged."""
        has_approvals = any(counts["approved"] for counts in self.verdicts.values())
        verdicts = [verdict for verdict in get_args(RuleVerdict) if verdict != "approved" or has_approvals]
        rows = [["rule", "broken", *verdicts]]
        for rule, counts in self.verdicts.items():
            judged = self.total.runs - counts["unjudged"]
            rate = f"{(counts['violated'] + counts['owed']) / judged:.1%}" if judged else "-"
            rows.append([rule, rate, *(f"{counts[verdict]:,}" for verdict in verdicts)])
        return rows

    def worst(self) -> list[str]:
        return [f"{run.score:.3f}  {run.label}" for run in self._worst]

    def blind_spots(self) -> Iterator[str]:
        """Where a clean score may only mean that nothing was looked at."""
        if not self.total.runs:
            return
        notes = {
            rule: ["never triggered"]
            for rule, counts in self.verdicts.items()
            if counts["untriggered"] == self.total.runs
        }
        for rule, name in missing_names(self.policy, self._names_found):
            notes.setdefault(rule, []).append(str(name))
        for rule, remarks in notes.items():
            yield f"{rule}: {'; '.join(remarks)}."
        for rule, reason in self._unjudged.items():
            yield f"{rule}: unjudged in {counted(self.verdicts[rule]['unjudged'], 'run')}. {reason}"
        if count := self._calls["unreadable"]:
            lines = counted(count, "shell line")
            yield f"No rule saw all the commands of {lines} that could not be read. Such a run does not pass."
        if count := self._calls["read_as_refused"]:
            calls = counted(count, "call")
            yield f"Counted as failed: {calls} whose result reads as a refusal. --trust-refusals leaves such calls out."
        if count := self._calls["never_ran"]:
            yield f"Left out, because the record shows a guard's refusal: {counted(count, 'call')}."
