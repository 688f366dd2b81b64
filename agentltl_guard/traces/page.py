"""One self-contained HTML page. Runs are written as JSON data, which the page's script shows only as text."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import Any, TextIO

from agentltl_guard.traces.batch import Checked
from agentltl_guard.traces.events import BadRun
from agentltl_guard.traces.evidence import RuleResult
from agentltl_guard.traces.summary import Summary


@contextmanager
def page(file: TextIO, summary: Summary) -> Iterator[Callable[[Checked | BadRun], None]]:
    """Gives the function that adds a run. The summary is read at the end."""
    template = Path(__file__).with_suffix(".html").read_text("utf-8")
    head, tail = template.replace("NONCE", token_hex(16)).split("<!-- data -->")

    def write(kind: str, data: dict[str, Any]) -> None:
        text = json.dumps(data).replace("<", "\\u003c")  # so that nothing in it can end the element
        file.write(f'<script type="application/json" class="{kind}">{text}</script>\n')

    file.write(head)
    yield lambda run: write("bad", run._asdict()) if isinstance(run, BadRun) else write("run", _run(run))
    sections = {"totals": summary.totals(), "blind": summary.blind_spots()}
    write("summary", {"rules": list(summary.verdicts.items()), **{k: list(lines) for k, lines in sections.items()}})
    file.write(tail)


def _run(run: Checked) -> dict[str, Any]:
    return {
        "source": run.source,
        "name": run.run,
        "score": run.score,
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
