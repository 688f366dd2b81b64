"""`mode: confirm`: the user's yes covers the calls that were put to them."""

import pytest

from agentltl_guard import Guard
from agentltl_guard.runtime.confirmations import is_yes
from tests.support import call, policy

RULES = policy(r={"never": "cancel", "mode": "confirm"})


def says(session, text):
    session.observe("user", {"text": text})


def actions(session, *orders):
    return [call(session, "cancel", id=order).action for order in orders]


@pytest.mark.parametrize(
    "text",
    ["Yes.", "yes please", "Go ahead", " YES!! ", "Yes, please go ahead. Thanks!", "ok", "Yes, that\u2019s right."],
)
def test_a_message_that_only_agrees_is_a_yes(text):
    assert is_yes(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "please",
        "Thanks.",
        "No.",
        "yes?",
        "yesterday",
        "I never said yes. Do NOT cancel it",
        "Yes, but not that one",
        "yes and cancel B too",
        "yes\nno",
        "Yes \U0001f44e",
        "do not proceed",
        "yes " * 100_000,
    ],
    ids=lambda text: text[:40],
)
def test_anything_else_is_not(text):
    assert not is_yes(text)


def test_a_yes_covers_exactly_the_refused_calls_once_each(store):
    def session():
        return Guard(RULES, store=store).session("chat")

    assert actions(session(), "A", "A", "B") == ["confirm"] * 3
    says(session(), "Yes.")
    assert actions(session(), "C", "A", "A", "B") == ["confirm", "allow", "confirm", "allow"]


@pytest.mark.parametrize("messages", [["No."], ["Yes.", "Wait!"], ["What does it cost?", "Yes."], ["Yes.", "Yes."]])
def test_only_the_next_message_counts_and_only_until_the_one_after(messages):
    session = Guard(RULES).session()
    actions(session, "A")
    for text in messages:
        says(session, text)
    assert actions(session, "A") == ["confirm"]


def test_check_proposes_nothing_and_a_yes_overrides_no_firm_rule():
    session = Guard(policy(r={"never": "cancel", "mode": "confirm"}, once={"at_most": {"call": "cancel", "times": 1}}))
    session = session.session()
    session.check("cancel", {"id": "C"})
    actions(session, "A", "B")
    says(session, "yes")
    assert actions(session, "C", "A", "B") == ["confirm", "allow", "block"]


@pytest.mark.parametrize("text, action", [("Oui", "allow"), ("Yes", "confirm"), ("boom", "confirm")])
def test_the_test_of_a_yes_can_be_replaced(text, action):
    session = Guard(RULES, confirms=lambda text: {"Oui": True, "Yes": False}[text]).session()
    says(session, "boom")  # nothing was put to the user, so the function is not asked
    actions(session, "A")
    says(session, text)
    assert actions(session, "A") == [action]


def test_it_acts_as_ask_where_no_message_can_arrive():
    session = Guard(RULES).session()
    session.set_sees_user(False)
    session.approve(call(session, "cancel", id="A"))
    assert actions(session, "A", "A") == ["allow", "ask"]

    with_approver = Guard(RULES, approver=lambda decision: True).session()
    assert actions(with_approver, "A") == ["allow"]
    says(with_approver, "Cancel B.")
    assert actions(with_approver, "B") == ["confirm"]


def test_an_agent_can_end_its_turn_to_ask_whether_it_may_finish():
    session = Guard(policy(r={"finally": "report", "mode": "confirm"})).session()
    assert session.finish().action == "confirm"
    assert [session.end_turn().allowed for _ in range(2)] == [False, True]
    says(session, "Yes")
    assert session.finish().allowed
