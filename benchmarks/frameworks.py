"""What the adapters of `.ci/frameworks`, and fastmcp's, add to a tool call, over the same hooks doing nothing.

Each is timed in its framework's own environment, with the scripted model of its tests and tools that do nothing.
"""

import json
import logging
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

from benchmarks.adapters import CALLS, Pair, new_guard, prove_a_refusal, read, tool_at, write
from benchmarks.table import Row, best_seconds

ROOT = Path(__file__).parents[1]
ROUNDS = 15


def idle_fastmcp() -> dict[str, Any]:
    from fastmcp.server.middleware import Middleware

    return {"GuardMiddleware": lambda *args, **kwargs: Middleware()}


def idle_google_adk() -> dict[str, Any]:
    from google.adk.plugins import BasePlugin

    return {"GuardPlugin": lambda guard: BasePlugin("idle")}


def idle_strands() -> dict[str, Any]:
    from agentltl_guard.adapters.strands import GuardPlugin

    class Idle(GuardPlugin):
        _start = _finish = _stand_innermost = lambda self, event: None

        async def _execute(self, context: Any, next_fn: Any) -> Any:
            async for event in next_fn(context):
                yield event

    return {"GuardPlugin": Idle}


def idle_crewai() -> dict[str, Any]:
    from agentltl_guard.adapters.crewai import GuardHooks

    class Idle(GuardHooks):
        def _or_abort(self, hook: Any, context: Any) -> None:
            pass

    return {"GuardHooks": Idle}


def idle_claude_agent_sdk() -> dict[str, Any]:
    from claude_agent_sdk import HookMatcher

    from agentltl_guard.hooks.claude_code import ClaudeCode

    async def nothing(*args: Any) -> dict[str, Any]:
        return {}

    async def with_idle_hooks(options: Any, *args: Any, **kwargs: Any) -> Any:
        options.hooks = {event: [HookMatcher(hooks=[nothing])] for event in ClaudeCode.moments}
        return options

    return {"guard_options": with_idle_hooks}


class Framework(NamedTuple):
    title: str
    environment: str  # under .venv/
    idle: Callable[[], dict[str, Any]]  # what takes the adapter's place in its driver


FRAMEWORKS = {
    "fastmcp": Framework("fastmcp", ".", idle_fastmcp),
    "google_adk": Framework("Google ADK", "google-adk", idle_google_adk),
    "claude_agent_sdk": Framework("the Claude Agent SDK", "claude-agent-sdk", idle_claude_agent_sdk),
    "crewai": Framework("CrewAI", "crewai", idle_crewai),
    "strands": Framework("Strands", "strands-agents", idle_strands),
}


def microseconds(name: str) -> list[float]:
    """For a call, guarded and idle: this process's CPU time, without that of setting the agent up."""
    from tests.adapters.driving import Use

    module, guard, numbers = import_module(f"tests.adapters.drivers.{name}"), new_guard(), count()
    spent: dict[bool, list[float]] = {True: [], False: []}

    def run(is_guarded: bool) -> None:
        with mock.patch.dict(vars(module), {} if is_guarded else FRAMEWORKS[name].idle()):
            agent = module.DRIVERS[0](guard, [read, write], f"run-{next(numbers)}")
            # The paths differ, since CrewAI stops an agent that repeats itself.
            script = [[Use(tool_at(turn), {"path": f"{turn // 2}.txt"})] for turn in range(CALLS)]
            spent[is_guarded] += best_seconds(lambda: agent.run(*script), rounds=1)
            agent.close()

    prove_a_refusal(Pair(partial(run, True), partial(run, False)))
    spent = {True: [], False: []}
    for is_guarded in [True, False] * ROUNDS:
        run(is_guarded)
    return [min(seconds) / CALLS * 1e6 for seconds in spent.values()]


def rows() -> Iterator[Row]:
    for name, framework in FRAMEWORKS.items():
        python = ROOT / ".venv" / framework.environment / "bin" / "python"
        if not python.exists():
            print(f"{framework.title} is left out: .ci/frameworks makes its environment.", file=sys.stderr)
            continue
        printed = subprocess.check_output([python, "-W", "ignore", "-m", __name__, name], cwd=ROOT, text=True)
        guarded, idle = json.loads(printed.splitlines()[-1])
        yield Row(
            f"what the guard adds to a call in {framework.title}", guarded - idle, idle, "the same hooks, idle", "µs"
        )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    print(json.dumps(microseconds(sys.argv[1])))
