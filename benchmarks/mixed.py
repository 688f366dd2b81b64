"""Generated policies that mix every kind of rule, under generated work, through each way that calls arrive.

`python -m benchmarks.mixed FIRST LAST` tries other seeds, and names the slowest call of each.
"""

import gc
import json
import logging
import random
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from statistics import mean, median
from typing import Any, NamedTuple

from agentltl_guard import Guard, Policy, PolicyWarning, Refused
from agentltl_guard.adapters.openai import Dispatcher
from benchmarks.table import Row

SEEDS = range(4)
RULES = 40
CALLS = 500  # in one session
TOOLS = [f"tool{number}" for number in range(20)]
SECONDS_BETWEEN_CALLS = 5

Entry = dict[str, Any]


def tied(tool: str, *arguments: str) -> Entry:
    return {"tool": tool, "with": {name: f"${name}" for name in arguments}}


def kinds_of_rule(rng: random.Random) -> list[Entry]:
    """One rule of each kind. A prerequisite is always an earlier tool, so that work can go on."""
    early, middle, late = sorted(rng.sample(TOOLS, 3), key=TOOLS.index)
    key = rng.choice(["id", "user", "path"])
    within = rng.choice(["1m", "10m", "1h"])
    return [
        {"never": {"tool": middle, "with": {"amount": {"gt": 98}}}},
        {"never": {"tool": [middle, late], "where": {"path": ["*.env", "secrets/*"]}}},
        {"never": {"call": tied(late, key), "after": tied(middle, key), "until": tied(early, key)}},
        {"never": {"call": tied(late, "id"), "after": tied(middle, "id"), "within": within}},
        {"only": ["tool*"]},
        {"require": {"tool": middle, "with": {"user": {"regex": "^user[0-9]+$"}}}},
        {"require": {"tool": late, "that": "args.amount <= order[args.id].total"}},
        {"require": {"tool": late, "that": "args.user in said"}},
        {"require": {"tool": middle, "that": "spent[args.user] + args.amount <= 5000"}},
        {"require": {"tool": middle, "that": "all(item.count < 10 for item in args.lines)"}},
        {"before": [early, middle]},
        {"before": [tied(early, key), tied(middle, key)]},
        {"before": {"first": tied(early, "user"), "then": tied(late, "user", "id"), "since": tied(middle, "id")}},
        {"before": {"first": tied(early, key), "then": tied(late, key), "within": within}},
        {"before": [{"tool": early, "result": {"lines.sku": "$s"}}, {"tool": late, "with": {"lines.sku": "$s"}}]},
        {"at_most": {"call": middle, "times": rng.choice([20, 1000])}},
        {"at_most": {"call": tied(middle, key), "times": 5, "within": within}},
        {"at_most": {"call": tied(late, "user"), "sum": "amount", "total": 500, "since": early}},
        {"at_most": {"call": late, "distinct": key, "times": 50}},
        {"at_most": {"call": "*", "identical": True, "times": 3}},
        {"finally": {"call": late, "since": middle}},
        {"finally": {"call": tied(late, key), "since": tied(middle, key)}},
        {"finally": {"call": tied(late, "id"), "since": tied(early, "id"), "within": "1h"}, "mode": "log"},
        {"exclusive": [tied(early, key), tied(late, key)]},
        {"ltl": f"G({late}(user=$u, id=$i) -> !{middle}(id=$i) S succeeded({early}(user=$u)))"},
        {"ltl": f"G({late}(id=$i) -> O[{within}] succeeded({early}(id=$i)))"},
        {"ltl": f"G({middle}(id=$i) -> X(!{middle}(id=$i) W {early}(id=$i)))"},
    ]


def generated_policy(seed: int) -> Policy:
    rng = random.Random(seed)
    rules = [{"id": f"r{index}", **rng.choice(kinds_of_rule(rng))} for index in range(RULES)]
    remember = {
        "order": {"from": TOOLS[:2], "key": "result.id"},
        "said": {"from": TOOLS[:2], "text": "result.note"},
        "spent": {"from": TOOLS[-5:], "key": "args.user", "sum": "args.amount"},
    }
    return Policy.from_dict({"remember": remember, "rules": rules})


class Call(NamedTuple):
    tool: str
    arguments: Entry


def generated_calls(seed: int, length: int) -> list[Call]:
    """Jobs go through most of the tools in order. Each has its own id, while users and paths come again."""
    rng = random.Random(seed)
    calls: list[Call] = []
    while len(calls) < length:
        job = {
            "id": f"job{len(calls)}",
            "user": f"user{rng.randrange(20)}",
            "path": f"src/{rng.randrange(100)}.py",
            "lines": [{"sku": f"sku{rng.randrange(1000)}", "count": 1} for _ in range(rng.randrange(1, 6))],
        }
        calls += [Call(tool, {**job, "amount": rng.randrange(100)}) for tool in TOOLS if rng.random() < 0.9]
    return calls[:length]


def new_tool(name: str) -> Callable[..., str]:
    def tool(id: str, user: str, path: str, lines: list[Entry], amount: int) -> str:
        """Work on a job."""
        return json.dumps({"id": id, "total": 95, "lines": lines, "note": f"Job {id} belongs to {user}."})

    tool.__name__ = name
    return tool


Send = Callable[[Call], object]  # makes a call, and returns the text that the model would read


def decorated(guard: Guard) -> Send:
    tools = {name: guard.tool(new_tool(name)) for name in TOOLS}

    def send(call: Call) -> object:
        try:
            return tools[call.tool](**call.arguments)
        except Refused as refused:
            return str(refused)

    return send


def dispatched(guard: Guard) -> Send:
    dispatcher = Dispatcher(guard, [new_tool(name) for name in TOOLS])
    history: list[Entry] = [{"role": "user", "content": "Go."}]

    def send(call: Call) -> object:
        function = {"name": call.tool, "arguments": json.dumps(call.arguments)}
        requested = {"id": f"c{len(history)}", "type": "function", "function": function}
        reply = {"role": "assistant", "tool_calls": [requested]}
        [answer] = dispatcher.dispatch(reply, history)
        history.extend([reply, answer])
        return answer["content"]

    return send


class Interface(NamedTuple):
    name: str
    connect: Callable[[Guard], Send]
    is_stored: bool = False


INTERFACES = [
    Interface("`@guard.tool`", decorated),
    Interface("the OpenAI dispatcher", dispatched),
    Interface("`@guard.tool` with SQLite", decorated, is_stored=True),
]


class Timing(NamedTuple):
    micros: float
    position: int
    ran: bool


def timings(interface: Interface, seed: int, length: int = CALLS) -> list[Timing]:
    """One session of a new guard. A refusal's time includes its message."""
    timed = []
    with tempfile.TemporaryDirectory() as folder:
        store = f"sqlite:///{folder}/guard.db" if interface.is_stored else None
        guard = Guard(generated_policy(seed), store=store, clock=lambda: len(timed) * SECONDS_BETWEEN_CALLS)
        send = interface.connect(guard)
        gc.collect()
        gc.freeze()  # or the worst call would be whichever has the collector go through every imported library
        with guard.session("mixed"):
            for position, call in enumerate(generated_calls(seed, length)):
                started = time.process_time()
                text = send(call)
                micros = (time.process_time() - started) * 1e6
                timed.append(Timing(micros, position, ran=str(text).startswith("{")))
    gc.unfreeze()
    return timed


def rows() -> Iterator[Row]:
    warnings.simplefilter("ignore", PolicyWarning)
    for interface in INTERFACES:
        timings(interface, seed=-1, length=100)  # so that no measured call imports a module
        timed = [timing for seed in SEEDS for timing in timings(interface, seed)]
        usual = median(timing.micros for timing in timed if timing.ran)
        for outcome, ran in (("allowed", True), ("refused", False)):
            micros = [timing.micros for timing in timed if timing.ran == ran]
            for measure, value in (("mean", mean(micros)), ("worst", max(micros))):
                work = f"{RULES} generated rules through {interface.name}, the {measure} {outcome} call"
                yield Row(work, value, usual, "the median allowed call", "µs")


def explore(seeds: range) -> None:
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore", PolicyWarning)
    for seed in seeds:
        for interface in INTERFACES:
            timed = timings(interface, seed)
            average = mean(timing.micros for timing in timed)
            print(f"seed {seed}, {interface.name}: mean {average:,.0f} µs, worst {max(timed)}")


if __name__ == "__main__":
    first, last = map(int, sys.argv[1:])
    explore(range(first, last + 1))
