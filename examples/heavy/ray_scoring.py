"""Score recorded runs on Ray, and print a JSON line for each, in order. Needs `ray`.

python ray_scoring.py POLICY TRACE... [--address auto]
"""

import argparse
import json
import os
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from agentltl_guard import Policy, verify_trace
from agentltl_guard.traces.events import BadRun
from agentltl_guard.traces.readers import read_runs


class Scorer:
    """An actor, so that the policy is sent once and its automata stay warm."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy

    def score(self, runs: list[Any]) -> list[dict[str, Any]]:
        return [run._asdict() if isinstance(run, BadRun) else self._line(run) for run in runs]

    def _line(self, run: Any) -> dict[str, Any]:
        report = verify_trace(run, self.policy)
        return {"source": run.source, "run": run.name, "score": report.score, "violated": report.violated}


def scored(policy: Policy, traces: list[str], actors: int) -> Iterator[dict[str, Any]]:
    import ray

    scorers = deque(ray.remote(Scorer).remote(policy) for _ in range(actors))
    runs, pending = read_runs(traces), deque()
    while batch := list(islice(runs, 32)):
        pending.append(scorers[0].score.remote(batch))
        scorers.rotate()
        if len(pending) > 2 * actors:  # so that a data set of any size fits in memory
            yield from ray.get(pending.popleft())
    for result in pending:
        yield from ray.get(result)


def start_on_loopback(home: str, cpus: int) -> None:
    """A Ray that contacts nothing else. Without a cluster file in HOME, it would ask cloud metadata services."""
    Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    os.environ.update(HOME=home, RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    import ray  # reads those on import

    ray.init("local", num_cpus=cpus, include_dashboard=False, log_to_driver=False, _node_ip_address="127.0.0.1")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policy")
    parser.add_argument("traces", nargs="+")
    parser.add_argument("--address", help="of a running cluster; without it, Ray starts on this machine")
    parser.add_argument("--actors", type=int, default=2)
    options = parser.parse_args()
    policy = Policy.from_file(options.policy)
    with TemporaryDirectory() as home:
        if options.address:
            import ray

            ray.init(options.address)
        else:
            start_on_loopback(home, options.actors)
        for line in scored(policy, options.traces, options.actors):
            print(json.dumps(line))


if __name__ == "__main__":
    main()
