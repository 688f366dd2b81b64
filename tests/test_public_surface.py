"""What `import agentltl_guard` offers: documented, with examples that run, and known to a type checker."""

import doctest
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import agentltl_guard
from agentltl_guard import Decision, Guard, Never, Rule, Session

EXPORTS = {name: getattr(agentltl_guard, name) for name in agentltl_guard.__all__}


def public_members(cls):
    return {name: member for name, member in vars(cls).items() if not name.startswith("_")}


def test_every_export_has_a_docstring_of_its_own():
    generated = [name for name, export in EXPORTS.items() if (export.__doc__ or f"{name}(").startswith(f"{name}(")]
    assert generated == []


@pytest.mark.parametrize("cls", [Guard, Session, Decision])
def test_every_public_method_has_a_docstring(cls):
    methods = [name for name, member in public_members(cls).items() if not inspect.ismemberdescriptor(member)]
    assert [name for name in methods if not getattr(cls, name).__doc__] == []


@pytest.mark.parametrize("name", [name for name, export in EXPORTS.items() if ">>>" in (export.__doc__ or "")])
def test_the_example_in_a_docstring_runs(name):
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(EXPORTS[name]), dict(EXPORTS), name, None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0


@pytest.mark.parametrize("tool", ["drop", "read"])
@pytest.mark.parametrize("attribute", ["allowed", "action", "violations", "tool", "call", "message", "anything"])
def test_a_decision_is_read_only(tool, attribute):
    decision = Guard([Rule("keep", Never("drop"))]).session().begin(tool)
    with pytest.raises(AttributeError):
        setattr(decision, attribute, True)


def test_a_guard_has_no_public_attribute_that_is_not_documented():
    assert public_members(Guard([])) == {}


@pytest.mark.slow
def test_a_type_checker_rejects_a_misspelt_name_or_option(tmp_path):
    program = tmp_path / "program.py"
    program.write_text(
        "from agentltl_guard import Guard, lint\n"
        "from agentltl_guard import Gaurd\n"
        "Guard.from_file('policy.yaml', store='sqlite:///guard.db', shadow=True)\n"
        "Guard.from_file('policy.yaml', stor='sqlite:///guard.db')\n"
        "Guard([]).session().begin('drop').allowed = True\n"
    )
    cache = Path(__file__).resolve().parents[1] / ".mypy_cache" / "as-a-user"
    command = [sys.executable, "-m", "mypy", "--cache-dir", str(cache), program.name]
    errors = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout.splitlines()
    assert [line.split(":")[1] for line in errors if ": error:" in line] == ["2", "4", "5"], errors
