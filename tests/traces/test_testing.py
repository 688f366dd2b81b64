import pytest

from agentltl_guard.testing import assert_complies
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
