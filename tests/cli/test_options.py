"""Options that several commands share."""

import json
from importlib.metadata import version

import pytest

from agentltl_guard.cli import progress
from agentltl_guard.cli.output import say
from tests.support import command

POLICY = """rules: [{id: small, ltl: 'G !predicate("is_large")'}]"""
FUNCTION = "def is_large(tool, arguments):\n    return arguments['amount'] > 10\n"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "policy.yaml").write_text(POLICY)
    (tmp_path / "run.json").write_text(json.dumps([{"tool": "pay", "args": {"amount": n}} for n in (1, 20)]))
    (tmp_path / "ours").mkdir()
    (tmp_path / "ours/checks.py").write_text(FUNCTION)
    (tmp_path / "ours/json.py").write_text(FUNCTION)
    (tmp_path / "listed.py").write_text("from ours import checks\nPREDICATES = {'is_large': checks.is_large}")
    (tmp_path / "lambdas.py").write_text("PREDICATES = {'is_large': lambda tool, args: args['amount'] > 10}")
    return tmp_path


def replay(folder, *options):
    return command("replay", "policy.yaml", "run.json", "--json", *options, cwd=folder)


@pytest.mark.parametrize("options", ["ours.checks", "ours/checks.py --jobs 2", "listed", "lambdas.py"])
def test_predicates(folder, options):
    printed = replay(folder, "--predicates", *options.split())
    assert [each["index"] for each in json.loads(printed.out)["refused"]] == [1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [("absent", "No module named"), ("ours/json.py", "Rename the file"), ("lambdas --jobs 2", "not lambdas")],
)
def test_predicates_that_cannot_be_used(folder, options, cause):
    printed = replay(folder, "--predicates", *options.split())
    assert printed.status == 2
    assert cause in printed.err


def test_version():
    assert command("--version") == (0, f"agentltl-guard {version('agentltl-guard')}\n", "")


def test_the_progress_bar_is_wiped_before_anything_is_printed(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "SECONDS_BEFORE_BAR", 0)
    with progress.ProgressBar(lambda: 0.25, "run") as bar:
        bar.advance()
        say("an error", error=True)
    drawn, _, rest = capsys.readouterr().err.rpartition("\x1b[2K")
    assert "1 run" in drawn and "25%" in drawn
    assert rest == "an error\n"
