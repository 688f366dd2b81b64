import pytest

from agentltl_guard import InputError
from agentltl_guard.testing import assert_complies, assert_refused
from tests.support import policy

RULES = policy(order={"before": ["test", "deploy"]}, ban={"never": "rm"}, ship={"finally": "deploy", "weight": 2})
BAN = policy(ban={"never": "rm"})
WINDOW = policy(rate={"at_most": {"call": "pay", "times": 1, "within": "1m"}})


def plain(tools):
    return [{"tool": tool} for tool in tools.split()]


def test_assert_complies():
    assert assert_complies(plain("test deploy"), RULES).score == 1
    with pytest.raises(AssertionError, match=r"(?s)order: violated.*> #1 deploy\(\)"):
        assert_complies(plain("ls deploy"), RULES)
    with pytest.raises(AssertionError, match="rate: unjudged"):
        assert_complies(plain("pay pay"), WINDOW)
    with pytest.raises(AssertionError, match="could not be read"):
        assert_complies([{"tool": "bash", "args": {"command": "ls 'x"}}], BAN)


def test_assert_refused():
    assert assert_refused(plain("test rm"), RULES).rules == ["ban"]
    assert "deploy" in assert_refused(plain("ls deploy"), RULES, "order").message
    with pytest.raises(InputError, match="Did you mean 'order'"):
        assert_refused(plain("deploy"), RULES, "ordr")


@pytest.mark.parametrize(
    ("tools", "rules", "rule", "cause"),
    [
        ("test deploy", RULES, None, "None of the run's 2 calls"),
        ("", RULES, None, "None of the run's 0 calls"),
        ("rm deploy", RULES, None, "#0 is refused already"),
        ("deploy", RULES, "ban", "not by the rule 'ban'"),
        ("pay pay", WINDOW, None, "'rate' was left out"),
    ],
)
def test_assert_refused_fails(tools, rules, rule, cause):
    with pytest.raises(AssertionError, match=cause):
        assert_refused(plain(tools), rules, rule)
