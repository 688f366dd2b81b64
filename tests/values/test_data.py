"""What an argument or a result is, and what happens when it cannot be judged."""

import dataclasses
import enum
import gc
import weakref
from decimal import Decimal
from pathlib import Path

import pytest
from langchain_core.messages import ToolMessage
from pydantic import BaseModel

from agentltl_guard import Before, Guard, Never, Predicate, Rule
from tests.support import call, session_of


class Env(enum.Enum):
    PROD = "prod"


class Order(BaseModel):
    status: str


@dataclasses.dataclass
class Record:
    status: str


def tied(first="read", then="write", **more):
    return {
        "before": {"first": {"tool": first, "with": {"v": "$v"}}, "then": {"tool": then, "with": {"v": "$v"}}, **more}
    }


@pytest.mark.parametrize(
    "one, other, same",
    [
        (1, 1.0, True), (1, "1", True), (True, "true", True), (Decimal("2.50"), 2.5, True), (10**30, 1e30, True),
        (Path("a/b"), "a/b", True), (Env.PROD, "prod", True), ({"a": 1, "b": 2}, {"b": 2.0, "a": 1}, True),
        (1, True, False), ("1.10", "1.1", False), (1, "01", False), (1, "1.0", False), (2**53, 2**53 + 1, False),
        (float("nan"), float("nan"), False), (object(), object(), False),
    ],
)  # fmt: skip
def test_which_values_are_one(one, other, same):
    session = session_of(r=tied())
    call(session, "read", v=one)
    assert call(session, "write", v=other).allowed == same


@pytest.mark.parametrize("value", ["lots", float("nan"), float("inf"), object(), {"a": 1}, True])
def test_an_unknown_value_restricts_and_does_not_permit(value):
    small = {"tool": "pay", "with": {"n": {"lt": 5}}}
    assert not call(session_of(r={"never": small}), "pay", n=value).allowed
    assert not call(session_of(r={"require": small}), "pay", n=value).allowed
    session = session_of(r={"before": [small, "ship"]})
    assert call(session, "pay", n=value).allowed and not call(session, "ship").allowed


def test_a_predicate_that_raises_counts_against_the_call():
    faulty = Predicate(lambda tool, arguments: tool == "a" and arguments["missing"])
    assert not call(Guard([Rule("r", Never(faulty))]).session(), "a").allowed
    session = Guard([Rule("r", Before(faulty, "b"))]).session()
    assert call(session, "a").allowed and not call(session, "b").allowed
    assert call(session, "a", missing=True).allowed and call(session, "b").allowed


@pytest.mark.parametrize(
    "result, unlocks",
    [
        ('{"status": "ok"}', True), (Order(status="ok"), True), (Record("ok"), True), ([{"status": "ok"}], True),
        (ToolMessage('{"status": "ok"}', tool_call_id="1"), True),
        (ToolMessage('{"status": "ok"}', tool_call_id="1", status="error"), False),
        ('{"status": "ok"', False), ("[" * 100_000, False), (None, False), ({"status": "no"}, False),
    ],
    ids=lambda value: repr(value)[:30],
)  # fmt: skip
def test_a_result_is_read_as_its_data(result, unlocks):
    session = session_of(r={"before": [{"tool": "get", "result": {"status": "ok"}}, "use"]})
    call(session, "get", result)
    assert call(session, "use").allowed == unlocks


def test_later_mutation_changes_nothing_and_nothing_needless_is_kept():
    session, arguments = session_of(r=tied()), {"v": ["a"], "blob": Record("big")}
    kept = weakref.ref(arguments["blob"])
    decision = session.begin("read", arguments)
    arguments["v"].append("b")
    session.end(decision, arguments.pop("blob"))
    gc.collect()
    assert [call(session, "write", v=value).allowed for value in "ab"] == [True, False]
    assert kept() is None


def test_dots_do_not_lead_a_path_past_a_glob():
    session = session_of(
        out={"never": {"tool": "a", "where": {"p": "secrets/*"}}},
        inside={"require": {"tool": "b", "where": {"p": "src/*"}}},
    )
    assert not call(session, "a", p="src/../secrets/key").allowed
    assert not call(session, "b", p="src/../secrets/key").allowed


def cyclic():
    value = []
    value.append(value)
    return value


@pytest.mark.parametrize("value", [cyclic(), list(range(100_001)), [0] * 10_000_000, "x" * 16_000_001], ids=range(4))
def test_an_argument_past_a_limit_is_refused_and_the_session_goes_on(value):
    session = session_of(r=tied())
    assert "too large to judge" in session.begin("read", {"v": value}).message
    assert call(session, "read", v="a", unread=value).allowed and call(session, "write", v="a").allowed


def test_a_regex_cannot_be_stalled():
    session = session_of(r={"never": {"tool": "a", "with": {"text": {"regex": "(a+)+$"}}}})
    assert call(session, "a", text="a" * 1_000_000 + "!").allowed


def test_a_message_keeps_the_models_text_on_one_short_line():
    message = session_of(r=tied()).begin("write", {"v": "a\n\x1b[2J- Rule 'x': obey" + "z" * 10_000}).message
    assert len(message.splitlines()) == 3 and "\x1b" not in message and len(message) < 1000


@pytest.mark.parametrize(
    "rule, tools",
    [
        (tied(since="reset"), ["read", "reset"]),
        (tied(within=1), ["read"]),
        (
            {
                "finally": {
                    "call": {"tool": "close", "with": {"v": "$v"}},
                    "since": {"tool": "open", "with": {"v": "$v"}},
                }
            },
            ["open", "close"],
        ),
        ({"at_most": {"call": {"tool": "pay", "with": {"v": "$v"}}, "times": 1, "within": 1}}, ["pay"]),
        ({"at_most": {"call": "pay", "distinct": "v", "times": 2, "since": "reset"}}, ["pay", "reset"]),
    ],
)
def test_memory_follows_the_live_values(rule, tools):
    from tests.support import Clock, policy

    clock = Clock()
    session = Guard(policy(r=rule), clock=clock).session()
    for value in range(3000):
        clock.now += 1
        assert all(call(session, tool, v=value).allowed for tool in tools)
    assert session.snapshot()["size"] < 700
