"""Loading the largest legal policies, and refusing those just past a limit: python -m benchmarks.loading"""

import tempfile
import time
from pathlib import Path

from agentltl_guard import Policy, PolicyError

KINDS = [
    "never: {{tool: drop_{n}, with: {{env: prod}}}}",
    "before: [{{tool: read_{n}, with: {{id: $x}}}}, {{tool: write_{n}, with: {{id: $x}}}}]",
    "at_most: {{call: pay_{n}, sum: amount, total: 500, within: 1h}}",
    "finally: {{call: close_{n}, since: open_{n}}}",
    "require: {{tool: send_{n}, where: {{to: '*@example.com'}}}}",
]
WHY = "This is the reason for the rule, in as many words as it takes to bring the file close to its limit."


def mixed_rules(count: int) -> str:
    rules = (f"  - id: rule-{n}\n    {KINDS[n % len(KINDS)].format(n=n)}\n    why: {WHY}\n" for n in range(count))
    return f"rules:\n{''.join(rules)}"


def allow_list(count: int) -> str:
    return f"rules:\n  - id: known\n    require: {{tool: a, with: {{n: {{in: [{'1, ' * count}]}}}}}}\n"


def long_formula(parts: int) -> str:
    return f"rules:\n  - id: banned\n    ltl: G !({' | '.join(f't{n}' for n in range(parts))})\n"


POLICIES = {
    "10,000 mixed rules, 2 MB": mixed_rules(10_000),
    "10,001 rules": mixed_rules(10_001),
    "a list of 499,000 values": allow_list(499_000),
    "500,001 values": allow_list(500_001),
    "a formula of 9,900 parts": long_formula(9_900),
    "10,001 parts": long_formula(10_001),
}


def timed_load(path: Path) -> tuple[float, str]:
    start = time.process_time()
    try:
        Policy.from_file(path)
    except PolicyError:
        return time.process_time() - start, "refused"
    return time.process_time() - start, "loaded"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "policy.yaml")
        for name, text in POLICIES.items():
            path.write_text(text, "utf-8")
            seconds, outcome = timed_load(path)
            print(f"{name:28} {outcome:8} {seconds:6.2f} s", flush=True)


if __name__ == "__main__":
    main()
