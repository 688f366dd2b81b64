"""The JSON Schema accepts every policy that the project shows or ships, and catches slips."""

import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from agentltl_guard import Policy, PolicyError
from agentltl_guard.policy.documents import read_document
from agentltl_guard.policy.editors import SCHEMA_FILE, policy_schema

ROOT = Path(__file__).resolve().parents[2]
SCHEMA = json.loads(SCHEMA_FILE.read_text("utf-8"))
VALIDATOR = Draft202012Validator(SCHEMA)


def test_the_shipped_schema_is_valid_and_has_the_keys_that_the_loader_takes():
    def keys(schema):
        return {name: list(each.get("properties", ())) for name, each in {**schema["$defs"], "": schema}.items()}

    Draft202012Validator.check_schema(SCHEMA)
    assert keys(SCHEMA) == keys(policy_schema()), "run python -m agentltl_guard.policy.editors"


@pytest.mark.filterwarnings("ignore::agentltl_guard.PolicyWarning")
def test_every_policy_in_the_manual_is_valid(tmp_path):
    file, valid = tmp_path / "policy.yaml", 0
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for text in re.findall(r"^```yaml.*?\n(.*?)^```$", page.read_text("utf-8"), re.MULTILINE | re.DOTALL):
            file.write_text(text, "utf-8")
            if faults := [fault.message for fault in VALIDATOR.iter_errors(read_document(file).data)]:
                with pytest.raises(PolicyError):  # it shows an error, or is no policy
                    Policy.from_file(file)
            valid += not faults
    assert valid > 15


@pytest.mark.parametrize(
    "file",
    [*ROOT.glob("examples/policies/*.yaml"), *SCHEMA_FILE.parent.glob("library/*.yaml")],
    ids=lambda file: file.stem,
)
def test_every_shipped_policy_is_valid(file):
    VALIDATOR.validate(read_document(file).data)


@pytest.mark.parametrize(
    "rule",
    [
        {"never": "a"},
        {"id": "r"},
        {"id": "r", "never": "a", "finally": "b"},
        {"id": "r", "never": "a", "mode": "blok"},
        {"id": "r", "never": {"tool": "a", "unless": {"whre": {}}}},
        {"id": "r", "at_most": {"call": "a", "times": -1}},
        {"id": "r", "before": {"first": "a"}},
    ],
)
def test_a_slip_is_invalid(rule):
    assert not VALIDATOR.is_valid({"rules": [rule]})
