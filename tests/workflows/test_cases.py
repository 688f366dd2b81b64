import yaml

from agentltl_guard import Policy
from agentltl_guard.workflows import Workflow, verify


def test_the_contract_cases(shared):
    for case in yaml.safe_load((shared / "cases" / "workflows.yaml").read_text()):
        policy = Policy.from_dict({"rules": [{"id": name, **rule} for name, rule in case["rules"].items()]})
        result = verify(Workflow.from_dict(case["workflow"]), policy)
        assert {finding.rule: finding.verdict for finding in result} == case["expect"], case["name"]
        for field in ("basis", "counterexample"):
            for rule, expected in case.get(field, {}).items():
                assert getattr(result[rule], field) == expected, (case["name"], rule)
