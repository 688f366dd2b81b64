"""Every code block of the manual runs, and so does every example.

A page runs top to bottom in an empty folder. A block with a title is written to that file, Python is executed, other
YAML must load as a policy, and in a console block each command must print the lines under it (`...` skips).
"""

import os
import re
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow  # each page and example is a process of its own

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
# Pages and examples whose names start so need a package that only an environment of .ci/frameworks has.
NEEDS = {
    "claude-agent-sdk": "claude-agent-sdk",
    "crewai": "crewai",
    "google-adk": "google-adk",
    "smolagents": "smolagents",
    "strands": "strands-agents",
}


def skip_without_its_framework(file):
    for start, package in NEEDS.items():
        if file.stem.replace("_", "-").startswith(start) and not any(distributions(name=package)):
            pytest.skip(f"{package} is not installed")


def run_page(page):
    from agentltl_guard import Policy

    sys.path.insert(0, "")
    for language, title, text in BLOCK.findall(page.read_text("utf-8")):
        if title or language == "yaml":
            file = Path(title or "untitled.yaml")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, "utf-8")
            assert title or Policy.from_file(file).rules
        elif language == "python":
            exec(compile(text, page.name, "exec"), NAMESPACE)
        elif language == "console":
            for command, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
                done = subprocess.run(command, shell=True, capture_output=True, text=True)
                printed = " ".join((done.stdout + done.stderr).split())
                assert "Traceback" not in printed and (expected or done.returncode < 2), printed
                for part in re.split(r"\.\.\.|\n", expected):
                    assert " ".join(part.split()) in printed, (command, part, printed)
        else:
            assert language in ("text", "sh", "mermaid"), f"a {language} block is never run"


def run(*arguments, cwd):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "HOME": str(cwd), "CREWAI_DISABLE_TELEMETRY": "true"}
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs_and_its_links_lead_somewhere(page, tmp_path):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", BLOCK.sub("", page.read_text("utf-8")))
    assert [link for link in links if not (page.parent / link).exists()] == []
    skip_without_its_framework(page)
    run(__file__, page, cwd=tmp_path)


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda example: example.name)
def test_an_example_runs(example, tmp_path):
    skip_without_its_framework(example)
    assert run(example, cwd=tmp_path).strip()


if __name__ == "__main__":
    NAMESPACE = {"__name__": "__main__"}
    run_page(Path(sys.argv[1]))
