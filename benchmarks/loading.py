"""Loading the largest legal policies, and refusing those just past a limit."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from agentltl_guard import Policy, PolicyError
from benchmarks.table import Row, best_seconds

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


# For each limit: how to write a policy of a given size, a legal size close to the limit, and one just past it.
LIMITS = {
    "rules": (mixed_rules, 10_000, 10_001),
    "values": (allow_list, 499_000, 500_001),
    "parts of a formula": (long_formula, 9_900, 10_001),
}


def refuse(path: Path) -> None:
    with suppress(PolicyError):
        Policy.from_file(path)
        raise AssertionError(f"{path} should have been refused")


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        legal, past = Path(folder, "legal.yaml"), Path(folder, "past.yaml")
        for what, (policy_text, largest, too_large) in LIMITS.items():
            legal.write_text(policy_text(largest), "utf-8")
            past.write_text(policy_text(too_large), "utf-8")
            refusing, loading = best_seconds(partial(refuse, past), partial(Policy.from_file, legal), rounds=1)
            yield Row(f"refusing a policy of {too_large:,} {what}", refusing, loading, f"loading {largest:,}", "s", 1)
