"""Each table of verdicts in the manual is replayed, under the policy that stands above it."""

import ast
import json
import re
from pathlib import Path

import pytest

from agentltl_guard import Guard
from agentltl_guard.values.times import seconds
from tests.support import Clock

DOCS = Path(__file__).resolve().parents[2] / "docs"
HEADER = "| Step | Result | Verdict |\n|---|---|---|\n"
TABLE = re.compile(rf"^```yaml\n((?:(?!```).*\n)*)```\n\n{re.escape(HEADER)}((?:\|.*\n)+)", re.MULTILINE)
ACTIONS = {"allowed": "allow", "refused": "block", "put to a person": "ask", "put to the user": "confirm"}


def tables():
    for page in sorted(DOCS.glob("*.md")):
        text = page.read_text("utf-8")
        found = TABLE.findall(text)
        assert len(found) == text.count(HEADER), f"a table in {page.name} has no policy right above it"
        yield from (pytest.param(*table, id=f"{page.stem}-{number}") for number, table in enumerate(found, 1))


def name_and_arguments(code):
    call = ast.parse(code, mode="eval").body
    return call.func.id, {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}


@pytest.mark.parametrize("policy, table", list(tables()))
def test_a_table_of_verdicts_is_true(tmp_path, policy, table):
    (tmp_path / "policy.yaml").write_text(policy, "utf-8")
    clock = Clock()
    guard = Guard.from_file(tmp_path / "policy.yaml", clock=clock)
    context = re.search(r"The context is `(.*?)`", table)
    session = guard.session(context=json.loads(context[1]) if context else None)
    running = {}
    for row in table.splitlines():
        step, result, verdict = (cell.strip() for cell in row.strip("|").split("|"))
        words, code = re.sub(r"`.*`", "_", step), step.partition("`")[2].rpartition("`")[0]
        decision = None
        if words == "_":
            decision = session.begin(*name_and_arguments(code))
            if decision.allowed and result == "still running":
                running[decision.tool] = decision
            elif decision.allowed:
                session.end(decision, json.loads(result.strip("`") or "null"))
        elif words in ("_ ends", "_ fails"):
            session.end(running.pop(code), error="failed" if words == "_ fails" else None)
        elif words == "_ go by":
            clock.now += seconds(code)
        elif words == "The user writes _":
            session.observe("user", {"text": code})
        elif words == "The application reports _":
            session.observe(*name_and_arguments(code))
        elif words == "The agent finishes":
            decision = session.finish()
        else:
            assert words == "The context is _", row
        assert (decision is None) == (not verdict), row
        if verdict:
            expected, _, said = verdict.partition(":")[0].partition(" with ")
            assert decision.action == ACTIONS[expected] and said.strip('"') in (decision.message or ""), row
