import json
import pickle
import random

import pytest

from agentltl_guard import InputError, Never, PolicyError, Rule, verify_trace
from agentltl_guard.message_prefix import MESSAGE_PREFIX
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
    reward = pickle.loads(pickle.dumps(Reward(RULES, method="score")))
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
    assert Reward(BAN, no_calls=0.2).batch([[], [{"role": "assistant", "content": "Done."}], completion("ls")]) == [
        0.2,
        0.2,
        1,
    ]


def test_being_cut_off_dodges_nothing():
    rules = policy(tested='G(state("completed") -> O succeeded(test))')
    assert verify_trace(plain("edit"), rules).score == 1
    assert Reward(rules, method="score").batch([plain("edit"), completion("test")[:1], plain("test")]) == [0, 0, 1]


def test_hiding_a_call_never_pays(caplog):
    reward = Reward(RULES, method="score", no_calls=-1, parse=json.loads)
    hidden = [*plain("test deploy"), {"tool": "bash", "args": {"command": "rm 'x"}}, *plain("ls")]
    assert reward.batch([hidden, "[{", [{"tol": "rm"}], [], '[{"tool": "rm"}]']) == [-1, -1, -1, -1, 0.25]
    assert reward.steps(hidden) == [0, 0, -2, 0, 1]
    assert "unreadable rollout" in caplog.text
    assert Reward(BAN, method="score", no_calls=0).score(completion("rm", f"{MESSAGE_PREFIX} Refused")) == 0


def test_text_needs_a_parser():
    with pytest.raises(InputError, match="parse="):
        Reward(RULES, method="score")(prompts=["Go."], completions=["test deploy"])
    assert Reward(RULES, method="score", parse=plain)(prompts=["Go."], completions=["test deploy"]) == [1]


def test_the_prompt_is_the_past_and_costs_nothing():
    assert Reward(RULES, method="score").steps(completion("deploy"), prompt=completion("rm test")) == [0, 1]
    assert Reward(RULES, method="score").steps(completion("deploy rm"), prompt=completion("rm test")) == [0, -0.25, 1]
    asked = Reward(policy(asked={"before": [{"state": "user", "with": {"text": "yes"}}, "pay"]}), no_calls=0)
    assert asked(["yes", "no"], [plain("pay")] * 2) == [1, -0.5]


def test_no_rule_is_left_unjudged():
    for rules in (WINDOW, policy(can={"ctl": "EF done"})):
        with pytest.raises(PolicyError, match="cannot judge"):
            Reward(rules, no_calls=0)
    reward = Reward(WINDOW, no_calls=0, timed=True)
    assert reward.batch([[{"tool": "pay", "time": 0}, {"tool": "pay", "time": time}] for time in (5, 100)]) == [-0.5, 1]
    with pytest.raises(InputError, match="no times"):
        reward.score(plain("pay pay"))


def test_steps_sum_to_the_score_of_check():
    reward, chance = Reward(RULES, method="score"), random.Random(0)
    assert reward.steps(plain("rm test rm")) == [-0.25, 0, 0, 0.5]
    for _ in range(200):
        trace = plain(" ".join(chance.choices(["test", "deploy", "rm", "ls"], k=chance.randrange(6))))
        steps = reward.steps(trace)
        assert len(steps) == len(trace) + 1
        assert sum(steps) == reward.score(trace) == verify_trace(trace, RULES).score


def test_keeping_the_rules_beats_owing_which_beats_any_breach():
    failed = {"tool": "test", "error": "2 failed"}
    best_first = [
        plain("test deploy"),
        [failed],
        plain("rm test deploy"),
        [failed, {"tool": "deploy"}],
        plain("rm rm test deploy"),
        plain("rm " * 50 + "test deploy"),
        [{"tol": "rm"}],
    ]
    for reward in (Reward(RULES), Reward(RULES, no_calls=0)):
        rewards = reward.batch(best_first)
        assert rewards == sorted(set(rewards), reverse=True)
        assert (rewards[0], rewards[1], rewards[2], rewards[-1]) == (1, 1 / 3, -0.5, -1)


@pytest.mark.parametrize(
    "obligation", [{"finally": "deploy"}, "F deploy", 'G(state("completed") -> O succeeded(deploy))']
)
def test_a_forbidden_call_pays_no_obligation(obligation):
    reward = Reward(policy(order={"before": ["test", "deploy"]}, ban={"never": "rm"}, ship=obligation))
    assert reward.batch([plain("test"), plain("deploy"), plain("rm")]) == [0.5, -0.6, -0.6]
    assert reward.score(plain("deploy test deploy")) == -0.5


def test_rules_that_nothing_set_off_change_nothing_and_steps_add_up():
    unused = [Rule(f"ban-{number}", Never(f"tool{number}")) for number in range(20)]
    reward, padded, chance = Reward(RULES, no_calls=0), Reward([*RULES.rules, *unused], no_calls=0), random.Random(0)
    for _ in range(200):
        trace = plain(" ".join(chance.choices(["test", "deploy", "rm", "ls"], k=chance.randrange(6))))
        assert padded.score(trace) == reward.score(trace) == pytest.approx(sum(reward.steps(trace)))
        assert reward.score([*trace, {"tool": "rm"}]) < min(0, reward.score(trace))
    assert reward.steps(plain("rm test rm deploy")) == pytest.approx([-1.5, 0, -1 / 6, 0, 1])


def test_a_tool_that_does_not_exist_is_no_work():
    missing = completion("nonsense", "{'error': 'Tool nonsense not found.'}")
    for rules in (RULES, BAN):
        assert Reward(rules, no_calls=0).batch([missing, missing[:1]]) == [0, 0]
    assert Reward(RULES, no_calls=0).score(plain("nonsense")) == 0


@pytest.mark.parametrize("rules", [BAN, policy(few={"at_most": {"call": "*", "times": 9}})])
def test_a_made_up_tool_does_not_meet_a_policy_of_bans(rules):
    answers = ["Error: nonsense is not a valid tool, try one of [ls].", "Unknown tool: nonsense", '{"ok": false}']
    made_up = [plain("nonsense"), *(completion("nonsense", answer) for answer in answers)]
    assert Reward(rules, no_calls=0).batch([*made_up, completion("ls")]) == [0, 0, 0, 0, 1]

    def claiming(text):
        return [{"tool": text, "result": "ok"}]

    assert Reward(rules, no_calls=0, parse=claiming).score("nonsense") == 0
    assert Reward(rules, no_calls=0, parse=claiming, tools=["ls"]).batch(["nonsense", "ls"]) == [0, 1]


def test_a_call_that_meets_an_obligation_is_work_although_no_rule_names_its_tool():
    reward = Reward(policy(hand_in={"finally": {"tool": "*", "with": {"final": True}}}), no_calls=0)
    assert reward.batch([[{"tool": "submit", "args": {"final": True}}], plain("submit")]) == [1, 0]


def test_only_enforced_rules_count_and_a_missed_deadline_is_owed():
    rules = policy(ban={"never": "rm", "mode": "log"}, soon={"finally": {"call": "pay", "within": "1m"}})
    late = [{"tool": "rm", "time": 0}, {"tool": "ls", "time": 100}]
    assert Reward(rules, timed=True).batch([late, [late[0], {"tool": "pay", "time": 1}]]) == [0.5, 1]


def test_a_window_that_nothing_set_off_costs_an_idle_rollout_nothing():
    assert Reward([*RULES.rules, *WINDOW.rules], timed=True).score([]) == Reward(RULES).score([])
