import json
import pickle
import random

import pytest

from agentltl_guard import InputError, PolicyError, verify_trace
from agentltl_guard.message_prefix import MESSAGE_PREFIX
from agentltl_guard.testing import assert_complies
from agentltl_guard.training import Reward
from tests.support import policy

RULES = policy(order={"before": ["test", "deploy"]}, ban={"never": "rm"}, ship={"finally": "deploy", "weight": 2})
BAN = policy(ban={"never": "rm"})
WINDOW = policy(rate={"at_most": {"call": "pay", "times": 1, "within": "1m"}})


def plain(tools):
    return [{"tool": tool} for tool in tools.split()]


def completion(tools, content="ok"):
    """As TRL gives it: arguments are objects, and results have no id."""
    return [
        message
        for tool in tools.split()
        for message in (
            {"role": "assistant", "tool_calls": [{"type": "function", "function": {"name": tool, "arguments": {}}}]},
            {"role": "tool", "name": tool, "content": content},
        )
    ]


def test_trl_signature_after_pickling():
    reward = pickle.loads(pickle.dumps(Reward(RULES)))
    completions = [completion("test deploy"), completion("deploy"), [{"role": "assistant", "content": "No."}]]
    prompts = [[{"role": "user", "content": "Ship it."}]] * 3
    assert reward(prompts=prompts, completions=completions, completion_ids=[[1]] * 3, trainer_state=None) == [
        1,
        0.75,
        0.5,
    ]
    assert reward.batch(completions) == [1, 0.75, 0.5]
    assert reward.__name__ == "compliance"


def test_doing_nothing_needs_a_choice():
    with pytest.raises(PolicyError, match="no_calls"):
        Reward(BAN)
    assert Reward(BAN, no_calls=0.2).batch([[], [{"role": "assistant", "content": "Done."}], plain("ls")]) == [
        0.2,
        0.2,
        1,
    ]


def test_being_cut_off_dodges_nothing():
    rules = policy(tested='G(state("completed") -> O succeeded(test))')
    assert verify_trace(plain("edit"), rules).score == 1
    assert Reward(rules).batch([plain("edit"), completion("test")[:1], plain("test")]) == [0, 0, 1]


def test_hiding_a_call_never_pays(caplog):
    reward = Reward(RULES, no_calls=-1, parse=json.loads)
    hidden = [*plain("test deploy"), {"tool": "bash", "args": {"command": "rm 'x"}}, *plain("ls")]
    assert reward.batch([hidden, "[{", [{"tol": "rm"}], [], '[{"tool": "rm"}]']) == [-1, -1, -1, -1, 0.25]
    assert reward.steps(hidden) == [0, 0, -2, 0, 1]
    assert "unreadable rollout" in caplog.text
    assert Reward(BAN, no_calls=0).score(completion("rm", f"{MESSAGE_PREFIX} Refused")) == 0


def test_text_needs_a_parser():
    with pytest.raises(InputError, match="parse="):
        Reward(RULES)(prompts=["Go."], completions=["test deploy"])
    assert Reward(RULES, parse=plain)(prompts=["Go."], completions=["test deploy"]) == [1]


def test_the_prompt_is_the_past_and_costs_nothing():
    assert Reward(RULES).steps(completion("deploy"), prompt=completion("rm test")) == [0, 1]
    assert Reward(RULES).steps(completion("deploy rm"), prompt=completion("rm test")) == [0, -0.25, 1]
    asked = Reward(policy(asked={"before": [{"state": "user", "with": {"text": "yes"}}, "pay"]}), no_calls=0)
    assert asked(["yes", "no"], [plain("pay")] * 2) == [1, 0]


def test_no_rule_is_left_unjudged():
    for rules in (WINDOW, policy(can={"ctl": "EF done"})):
        with pytest.raises(PolicyError, match="cannot judge"):
            Reward(rules, no_calls=0)
    reward = Reward(WINDOW, no_calls=0, timed=True)
    assert reward.batch([[{"tool": "pay", "time": 0}, {"tool": "pay", "time": time}] for time in (5, 100)]) == [0, 1]
    with pytest.raises(InputError, match="no times"):
        reward.score(plain("pay pay"))


def test_steps_sum_to_the_score_of_check():
    reward, chance = Reward(RULES), random.Random(0)
    assert reward.steps(plain("rm test rm")) == [-0.25, 0, 0, 0.5]
    for _ in range(200):
        trace = plain(" ".join(chance.choices(["test", "deploy", "rm", "ls"], k=chance.randrange(6))))
        steps = reward.steps(trace)
        assert len(steps) == len(trace) + 1
        assert sum(steps) == reward.score(trace) == verify_trace(trace, RULES).score


def test_assert_complies():
    assert assert_complies(plain("test deploy"), RULES).score == 1
    with pytest.raises(AssertionError, match=r"(?s)order: violated.*> #1 deploy\(\)"):
        assert_complies(plain("ls deploy"), RULES)
    with pytest.raises(AssertionError, match="rate: unjudged"):
        assert_complies(plain("pay pay"), WINDOW)
    with pytest.raises(AssertionError, match="could not be read"):
        assert_complies([{"tool": "bash", "args": {"command": "ls 'x"}}], BAN)
