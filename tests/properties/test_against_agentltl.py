"""Finished-trace verdicts beside the agentltl package, on the operators whose meaning the two share."""

import random

import agentltl
import pytest

from agentltl_guard import Rule, verify_trace
from tests.generators import policy_of

SHORTHANDS = [
    'called("a")', '!called("a")', 'called_n("a", <= 2)', 'called_n("a", == 2)', 'called_n("a", > 1)',
    'in_order(["a", "b", "c"])', 'branch_called("a", "b")', 'called("a") -> called("b")', 'called_with("a", n=1)',
    'called("b") & before("a", "b")', 'called("c") & all_before(["a", "b"], "c")',
]  # fmt: skip
pytestmark = pytest.mark.filterwarnings("ignore::agentltl_guard.PolicyWarning")


def random_text(rng, depth):
    if depth == 0:
        return f'now("{rng.choice("abc")}")'
    symbol = rng.choice([*"!GFXYOH&|UWRS", "->"])
    parts = [random_text(rng, rng.randrange(depth)) for _ in range(2)]
    return f"({symbol}({parts[0]}))" if symbol in "!GFXYOH" else f"({parts[0]} {symbol} {parts[1]})"


def test_verdicts_agree():
    verdicts = []
    for seed in range(600):
        rng = random.Random(seed)
        text = rng.choice(SHORTHANDS) if seed % 3 == 0 else f"{rng.choice('GF')}({random_text(rng, 3)})"
        policy = policy_of(Rule("r", text).formula)
        for _ in range(4 if policy else 0):
            calls = [(rng.choice("abcz"), {"n": rng.randint(1, 2)}) for _ in range(rng.randint(1, 6))]
            metrics = {"tool_calls": [{"tool_name": tool, "arguments": arguments} for tool, arguments in calls]}
            theirs = agentltl.verify_trace(metrics, [agentltl.Constraint("r", agentltl.parse(text))])
            verdicts.append(verify_trace(metrics, policy).score)
            assert verdicts[-1] == theirs["compliance_score"], (text, calls)
    assert min(verdicts.count(0), verdicts.count(1)) > 400
