"""A typo is told apart from a name that is merely alike."""

import pytest

from agentltl_guard.policy.near_misses import missed_arguments, missed_tools
from tests.support import policy


@pytest.mark.parametrize(
    "written, tool",
    [
        ("drop_databse", "drop_database"), ("dorp_table", "drop_table"), ("delet_file", "delete_file"),
        ("transfar", "transfer"), ("dropDatabase", "drop_database"), ("send-email", "send_email"),
        ("deplooy", "deploy"), ("Write", "write"),
    ],
)  # fmt: skip
def test_a_typo_in_a_tools_name_is_certain(written, tool):
    rules = policy(r={"never": written})
    assert [(miss.meant, miss.is_certain) for miss in missed_tools(rules, [tool], [])] == [(tool, True)]
    assert list(missed_tools(rules, [tool], [written])) == []


@pytest.mark.parametrize(
    "one, other",
    [
        ("unlock_door", "lock_door"), ("get_password", "set_password"), ("delete_order", "delete_orders"),
        ("block_user", "lock_user"), ("charge_card", "change_card"), ("deploy_v1", "deploy_v2"),
        ("delete_contact", "delete_contract"), ("encrypt_file", "decrypt_file"), ("list_policy", "list_policies"),
        ("drop_table", "mcp__db__drop_table"), ("drop_table", "drop_database"), ("删除_file", "读取_file"),
    ],
)  # fmt: skip
def test_a_sibling_is_no_typo(one, other):
    for written, tool in [(one, other), (other, one)]:
        assert not any(miss.is_certain for miss in missed_tools(policy(r={"never": written}), [tool], []))


@pytest.mark.parametrize(
    "written, given, found",
    [
        ("path", ["file_path"], [("file_path", True)]),
        ("file_path", ["path"], [("path", True)]),
        ("amout", ["amount"], [("amount", True)]),
        ("args.amount", ["amount"], [("amount", True)]),
        ("user", ["user_agent"], [("user_agent", False)]),
        ("path", ["path", "file_path"], []),
        ("cc", ["bcc"], []),
    ],
)
def test_an_argument_that_a_rule_just_misses(written, given, found):
    rules = policy(r={"never": {"tool": "t", "with": {written: "a"}}})
    assert [(miss.meant, miss.is_certain) for miss in missed_arguments(rules, "t", given, [])] == found
