"""Tools that note what they really did, with the rules and calls that many tests use."""

from agentltl_guard import Guard, Policy
from tests.adapters.driving import Use

CHECK_FIRST = {"before": ["check", "deploy"], "why": "Nothing unchecked goes out."}
TWO_PAYMENTS = {"at_most": {"call": "pay", "times": 2}}
ASK_TO_DEPLOY = {"never": "deploy", "mode": "ask"}
CHECK, DEPLOY = Use("check"), Use("deploy")


def pay(amount, id=None):
    return Use("pay", {"amount": amount}, id)


def guard_of(*rules, **options):
    """From rules as a policy file writes them. They are named r0, r1, ..."""
    return Guard(Policy.from_dict({"rules": [{"id": f"r{n}", **rule} for n, rule in enumerate(rules)]}), **options)


class Shop:
    def __init__(self):
        self.ran = []

        def check(ok: bool = True) -> str:
            """Run the checks."""
            self.ran.append(("check", ok))
            if not ok:
                raise RuntimeError("the checks broke")
            return '{"status": "green"}'

        def deploy(env: str = "prod") -> str:
            """Deploy."""
            self.ran.append(("deploy", env))
            return "deployed"

        def pay(amount: int) -> str:
            """Pay."""
            self.ran.append(("pay", amount))
            return "paid"

        self.check, self.deploy, self.pay = self.functions = [check, deploy, pay]

    def did(self, tool):
        return sorted(value for name, value in self.ran if name == tool)
