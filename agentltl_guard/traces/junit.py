"""JUnit XML, with a test case for each run."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import TextIO
from xml.etree.ElementTree import Element, SubElement, tostring

from agentltl_guard.errors import printable
from agentltl_guard.traces.batch import Checked
from agentltl_guard.traces.events import BadRun


@contextmanager
def junit(file: TextIO, min_score: float | None) -> Iterator[Callable[[Checked | BadRun], None]]:
    """Gives the function that adds a run. The counts come first in the file, so the cases wait on disk."""
    counts: Counter[str] = Counter()
    with TemporaryFile("w+", encoding="utf-8") as cases:

        def add(run: Checked | BadRun) -> None:
            case = _case(run, min_score)
            counts.update([case.tag, *(child.tag for child in case)])
            cases.write(f"{tostring(case, 'unicode')}\n")

        yield add
        totals = f'tests="{counts["testcase"]}" failures="{counts["failure"]}" errors="{counts["error"]}"'
        file.write(f'<?xml version="1.0" encoding="utf-8"?>\n<testsuites><testsuite name="agentltl-guard" {totals}>\n')
        cases.seek(0)
        copyfileobj(cases, file)
        file.write("</testsuite></testsuites>\n")


def _case(run: Checked | BadRun, min_score: float | None) -> Element:
    """XML cannot hold most control characters, even escaped."""
    name = run.name if isinstance(run, BadRun) else run.run
    case = Element("testcase", classname=printable(run.source), name=printable(name or run.source))
    if isinstance(run, BadRun):
        SubElement(case, "error", message=printable(run.problem))
        return case
    evidence = "\n".join(map(printable, run.evidence().split("\n")))
    if run.fails(min_score):
        message = printable(f"score {run.score:.3f}: {', '.join(run.violated) or 'a shell line cannot be read'}")
        SubElement(case, "failure", message=message).text = evidence
    elif evidence:
        SubElement(case, "system-out").text = evidence
    return case
