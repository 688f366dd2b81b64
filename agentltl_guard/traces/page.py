"""One self-contained HTML page. Runs are written as JSON data, which the page's script shows only as text."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import Any, TextIO

from agentltl_guard.traces.batch import Checked
from agentltl_guard.traces.comparison import GROUPINGS, Comparison, group_of
from agentltl_guard.traces.events import BadRun
from agentltl_guard.traces.evidence import RuleResult
from agentltl_guard.traces.summary import Summary


@contextmanager
def page(file: TextIO, summary: Summary, by: str | None) -> Iterator[Callable[[Checked | BadRun], None]]:
    """Gives the function that adds a run. The summary is read at the end. `by` is the comparison to open with."""
    template = Path(__file__).with_suffix(".html").read_text("utf-8")
    head, tail = template.replace("NONCE", token_hex(16)).split("<!-- data -->")
    comparisons = [Comparison(grouping) for grouping in GROUPINGS]

    def write(kind: str, data: dict[str, Any]) -> None:
        text = json.dumps(data).replace("<", "\\u003c")  # Nothing in it can then end the element.
        file.write(f'<script type="application/json" class="{kind}">{text}</script>\n')

    def add(run: Checked | BadRun) -> None:
        if isinstance(run, BadRun):
            write("bad", run._asdict())
            return
        write("run", _run(run))
        for comparison in comparisons:
            comparison.add(run)

    file.write(head)
    yield add
    overview = {
        "rules": [{"id": rule, "broken": runs["violated"] + runs["owed"]} for rule, runs in summary.verdicts.items()],
        "totals": list(summary.totals()),
        "blind": list(summary.blind_spots()),
        "comparisons": {comparison.by: comparison.table() for comparison in comparisons},
        "by": by,
    }
    write("summary", overview)
    file.write(tail)


def _run(run: Checked) -> dict[str, Any]:
    return {
        "source": run.source,
        "name": run.run,
        "groups": {by: group_of(run, by) for by in GROUPINGS},
        "score": run.score,
        "calls": run.calls,
        "verdicts": [result.verdict for result in run.rules],
        "faults": [_fault(result) for result in run.rules if result.rule in run.violated],
        "timeline": run.timeline,
    }


def _fault(result: RuleResult) -> dict[str, Any]:
    return {
        "rule": result.rule,
        "text": str(result._replace(counterexample=None)),
        "broke": result.event and result.event["position"],
        "shown": [entry["position"] for entry in result.counterexample or ()],
    }
