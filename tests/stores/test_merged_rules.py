"""Two rules that an edit makes into one."""

import pytest

from agentltl_guard import Guard
from tests.support import broken, call, policy

KINDS = {
    "limit": lambda tools: {"at_most": {"call": tools, "times": 1}},
    "ban": lambda tools: {"never": {"call": "pay", "after": tools}},
    "debt": lambda tools: {"finally": {"call": "pay", "since": tools}},
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("id", ["one", "both"])
def test_what_the_second_had_recorded_is_not_lost(store, kind, id):
    rule = KINDS[kind]
    old = Guard(policy(one=rule("a"), other=rule("b")), store=store)
    for tool in "b" if id == "one" else "ab":  # Under a new id, it may go on from either.
        call(old.session("used"), tool)
    call(old.session("unused"), "look")

    new = Guard(policy(**{id: rule(["a", "b"])}), store=store)
    assert new.session("unused").check("b").allowed
    new.session("used").begin("look")
    session = Guard(new.policy, store=store).session("used")
    assert not session.check("b").allowed
    session.restart_rule(id)
    assert broken(call(session, "b")) == []
