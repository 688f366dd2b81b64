"""Scoring a finished trace by two first-order rules, beside `agentltl.verify_trace`."""

from collections.abc import Callable, Iterator

from agentltl_guard import Policy, verify_trace
from benchmarks.table import Row, best_seconds
from benchmarks.workloads import agentltl_constraints, valued_calls, valued_rules


def scorers(length: int, repeats: int, in_order: bool) -> tuple[Callable[[], None], Callable[[], None]]:
    """Each gets the same calls in its own format. No path or version is used twice."""
    import agentltl

    calls, policy, constraints = (
        valued_calls(length, values=length),
        Policy(valued_rules()),
        agentltl_constraints(in_order),
    )
    trace = [{"tool": tool, "args": arguments, "result": "ok"} for tool, arguments in calls]
    metrics = {"tool_calls": [{"tool_name": tool, "arguments": each, "tool_result": "ok"} for tool, each in calls]}

    def ours() -> None:
        for _ in range(repeats):
            assert verify_trace(trace, policy).score == 1

    def peer() -> None:
        for _ in range(repeats):
            assert agentltl.verify_trace(metrics, constraints)["compliance_score"] == 1

    # Both must see a fault, or they are not doing the same work.
    assert verify_trace(trace[1:], policy).score == 0.5
    assert agentltl.verify_trace({"tool_calls": metrics["tool_calls"][1:]}, constraints)["compliance_score"] == 0.5
    return ours, peer


def rows() -> Iterator[Row]:
    for length, repeats, times_faster in ((30, 100, 5), (1000, 1, 50)):
        # The peer is cheaper with rules that only ask whether a call was made at all, so that is shown too.
        for in_order, against in ((True, "agentltl"), (False, "agentltl, ignoring order")):
            times = (each / repeats * 1e3 for each in best_seconds(*scorers(length, repeats, in_order), rounds=3))
            target = 1 / times_faster if in_order else None
            yield Row(f"score a {length:,}-call first-order trace", *times, against, "ms", target)
