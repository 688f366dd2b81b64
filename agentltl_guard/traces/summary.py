"""What many scored runs add up to, in memory that does not grow with their number."""

from collections import Counter
from collections.abc import Iterator

from agentltl_guard.errors import printable
from agentltl_guard.policy.rules import Policy
from agentltl_guard.traces.batch import Checked
from agentltl_guard.traces.coverage import Name, names_in

VERDICTS = ("violated", "owed", "satisfied", "untriggered", "unjudged")
_WORST = 5


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,}" + (f" ({part / whole:.0%})" if whole else "")


class Summary:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.verdicts: dict[str, Counter[str]] = {rule.id: Counter() for rule in policy.rules}
        self.runs = self.calls = self.broken = self.unreadable = self.never_ran = self.read_as_refused = 0
        self._scores = 0.0
        self._worst: list[tuple[float, int, str]] = []
        self._tasks: Counter[tuple[bool, bool | None]] = Counter()  # by (a rule was broken, the task succeeded)
        self._unjudged: dict[str, str] = {}
        self._seen: set[Name] = set()

    def add(self, run: Checked) -> None:
        self.runs += 1
        self.calls += run.calls
        self.broken += bool(run.violated)
        self.unreadable += len(run.unreadable)
        self.never_ran += len(run.never_ran)
        self.read_as_refused += run.read_as_refused
        self._scores += run.score
        self._tasks[bool(run.violated), run.success] += 1
        self._seen |= run.seen
        for result in run.rules:
            self.verdicts[result.rule][result.verdict] += 1
            if result.verdict == "unjudged":
                self._unjudged[result.rule] = result.reason
        if run.violated:
            entry = (run.score, self.runs, printable(f"{run.source}: {run.run} ({', '.join(run.violated)})"))
            self._worst = sorted([*self._worst, entry])[:_WORST]

    def totals(self) -> Iterator[str]:
        mean = f" Mean score {self._scores / self.runs:.3f}." if self.runs else ""
        yield f"{share(self.broken, self.runs)} runs break a rule.{mean} {counted(self.calls, 'call')}."
        for broken, label in ((False, "without a violation"), (True, "with a violation")):
            if known := self._tasks[broken, True] + self._tasks[broken, False]:
                yield f"Task success {label}: {share(self._tasks[broken, True], known)}."

    def table(self) -> Iterator[str]:
        """Runs by rule and verdict. The rate is of the runs in which the rule could be judged."""
        width = max(len(printable(rule)) for rule in ["rule", *self.verdicts])
        yield "  ".join([f"{'rule':{width}}", "broken", *VERDICTS])
        for rule, counts in self.verdicts.items():
            judged = self.runs - counts["unjudged"]
            rate = f"{(counts['violated'] + counts['owed']) / judged:.1%}" if judged else "-"
            cells = (f"{counts[verdict]:>{len(verdict)},}" for verdict in VERDICTS)
            yield "  ".join([f"{printable(rule):{width}}", f"{rate:>6}", *cells])

    def worst(self) -> list[str]:
        return [f"{score:.3f}  {name}" for score, _, name in self._worst]

    def blind_spots(self) -> Iterator[str]:
        """Where a clean score may only mean that nothing was looked at."""
        unmatched: dict[str, list[str]] = {
            rule: ["never triggered"] if self.runs and counts["untriggered"] == self.runs else []
            for rule, counts in self.verdicts.items()
        }
        for rule, name in dict.fromkeys(names_in(self.policy)) if self.runs else ():
            holder = Name("state" if name.kind == "state" else "tool", name.glob)
            if name not in self._seen and (name == holder or holder in self._seen):
                unmatched[rule].append(str(name))
        yield from (f"{rule}: {'; '.join(notes)}." for rule, notes in unmatched.items() if notes)
        for rule, reason in self._unjudged.items():
            yield f"{rule}: unjudged in {counted(self.verdicts[rule]['unjudged'], 'run')}. {reason}"
        if self.unreadable:
            yield f"No rule saw all the commands of {counted(self.unreadable, 'shell line')} that could not be read."
        if self.read_as_refused:
            calls = counted(self.read_as_refused, "call")
            yield f"Counted as failed: {calls} whose result reads as a refusal. --trust-refusals leaves such calls out."
        if self.never_ran:
            yield f"Left out, because the record shows a guard's refusal: {counted(self.never_ran, 'call')}."
