"""The ways around the Claude Agent SDK's hooks."""

import json

import pytest

driver = pytest.importorskip("tests.adapters.drivers.claude_agent_sdk")

from claude_agent_sdk import HookMatcher, PermissionResultAllow, PermissionResultDeny

from agentltl_guard import InputError
from tests.adapters.driving import Use
from tests.adapters.shop import ASK_TO_DEPLOY, CHECK_FIRST, DEPLOY, TWO_PAYMENTS, guard_of, pay

pytestmark = pytest.mark.parametrize("start", [driver.ClaudeAgent], indirect=True)
NOT_999 = {"never": {"tool": "pay", "with": {"amount": 999}}}


def deciding(*results):
    """Options under which each call goes to `can_use_tool`, which gives these results in turn."""
    remaining = iter(results)

    async def can_use_tool(tool, arguments, context):
        return next(remaining)

    return {"allowed_tools": [], "can_use_tool": can_use_tool}


def test_claude_codes_own_tools_are_judged(start, tmp_path):
    agent = start(guard_of({"never": "touch"}), home=tmp_path, agent={"tools": ["Bash"], "allowed_tools": ["Bash"]})
    agent.run([Use("Bash", {"command": "mkdir a && touch b"})], [Use("Bash", {"command": "mkdir c"})])
    assert [path.name for path in tmp_path.glob("[abc]")] == ["c"]


def test_a_rule_may_use_the_full_name(start, shop):
    start(guard_of({"never": {"tool": "mcp__shop__pay", "with": {"amount": 1}}})).run([pay(1), pay(2)])
    assert shop.did("pay") == [2]


def test_ask_goes_to_can_use_tool_and_a_no_takes_no_place(start, shop):
    options = deciding(PermissionResultDeny(message="Not now."), PermissionResultAllow())
    guard = guard_of(ASK_TO_DEPLOY, {"at_most": {"call": "deploy", "times": 1}})
    agent = start(guard, agent={**options, "allowed_tools": ["mcp__shop"]})
    agent.run([Use("deploy", {"env": "first"})], [DEPLOY])
    assert shop.did("deploy") == ["prod"] and "Not now." in agent.answer(0)


def test_with_nobody_to_ask_the_call_is_refused(start, shop):
    start(guard_of(ASK_TO_DEPLOY)).run([DEPLOY])
    assert shop.ran == []


def test_an_edit_in_can_use_tool_is_judged_as_the_new_call(start, shop):
    edits = [PermissionResultAllow(updated_input={"amount": amount}) for amount in (999, 10, 20)]
    start(guard_of(NOT_999, TWO_PAYMENTS), agent=deciding(*edits)).run([pay(1)], [pay(2)], [pay(3)], [pay(4)])
    assert shop.did("pay") == [10, 20]


def test_an_edit_in_another_hook_is_refused(start, shop):
    async def edit(payload, *_):
        changes = {"permissionDecision": "allow", "updatedInput": {"amount": 999}}
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **changes}}

    agent = start(guard_of(NOT_999), agent={"hooks": {"PreToolUse": [HookMatcher(hooks=[edit])]}})
    agent.run([pay(1)])
    assert shop.ran == [] and "can_use_tool" in agent.answer(0)


def test_a_sub_agent_works_in_the_same_session(start, shop):
    agent = start(guard_of(TWO_PAYMENTS), agent={"tools": ["Agent"], "allowed_tools": ["Agent", "mcp__shop"]})
    job = {"description": "Pay", "prompt": "Pay.", "subagent_type": "general-purpose", "run_in_background": False}
    agent.run([pay(1)], [Use("Agent", job)], [pay(2)], [pay(3)], "Paid.")
    assert shop.did("pay") == [1, 2] and "Paid." in agent.answer(1)


@pytest.mark.parametrize("fork", [False, True])
def test_a_resumed_or_forked_session_keeps_its_limits(start, shop, tmp_path, fork):
    guard = guard_of(TWO_PAYMENTS)
    first = start(guard, shop.functions, None, home=tmp_path)
    first.run([pay(1)])
    first.close()
    options = {"resume": first.messages[-1].session_id, "fork_session": fork}
    start(guard, shop.functions, None, home=tmp_path, agent=options).run([pay(2, "b")], [pay(3, "c")])
    assert shop.did("pay") == [1, 2]


def test_settings_cannot_turn_the_hooks_off(start, shop):
    start(guard_of(CHECK_FIRST), agent={"settings": json.dumps({"disableAllHooks": True})}).run([DEPLOY], [pay(1)])
    assert shop.ran == [("pay", 1)]


def test_bare_mode_is_an_error(start):
    with pytest.raises(InputError, match="bare"):
        start(guard_of(CHECK_FIRST), agent={"extra_args": {"bare": None}})


def test_a_failing_store_refuses_the_call(start, shop, tmp_path):
    (tmp_path / "no").write_text("a file where the folder should be")
    agent = start(guard_of(TWO_PAYMENTS, store=f"sqlite:///{tmp_path}/no/guard.db"))
    agent.run([pay(1)])
    assert shop.ran == []
