"""The three properties that Havelund, Peled and Ulus published with DejaVu, as they wrote them, beside reelay.

Each log opens tens of thousands of values, uses and closes some of them, and ends with one violation.
"""

import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple

from agentltl_guard import Guard, PolicyWarning, Rule
from benchmarks.table import Row, best_seconds
from benchmarks.workloads import Driver, ToolCall, ours, run

EVENTS = 100_000


class Property(NamedTuple):
    name: str
    formula: str
    pattern: str  # the same in reelay's syntax
    log: Callable[[int], list[ToolCall]]
    violation: ToolCall


def access_log(events: int) -> list[ToolCall]:
    opened = [str(number) for number in range(events * 7 // 20)]
    used = opened[: events // 10]
    return [
        *(("login", {"u": name}) for name in opened),
        *(("open", {"f": name}) for name in opened),
        *(("access", {"u": name, "f": name}) for name in used),
        *(("logout", {"u": name}) for name in used),
        *(("close", {"f": name}) for name in used),
    ]


def file_log(events: int) -> list[ToolCall]:
    opened = [("open", {"f": str(number), "m": ("read", "write")[number % 2]}) for number in range(events * 3 // 4)]
    return [*opened, *(("close", {"f": str(number)}) for number in range(events // 4))]


def locking_log(events: int) -> list[ToolCall]:
    """With few threads. With one for each lock, reelay's cost grows with the log, and the ratio would flatter us."""
    locks = [{"t": str(number % 10), "l": str(number)} for number in range(events * 3 // 5)]
    released = locks[: events // 5]
    return [
        *(("acq", lock) for lock in locks),
        *(("rel", lock) for lock in released),
        *(("sleep", {"t": "idle"}) for _ in released),
    ]


def held(thread: str) -> str:
    return f"(!rel(t=${thread}, l=$l) S acq(t=${thread}, l=$l))"


def held_in_reelay(thread: str) -> str:
    return f"(not {{tool: rel, t: *{thread}, l: *l}} since {{tool: acq, t: *{thread}, l: *l}})"


PROPERTIES = [
    Property(
        "access",
        "G(access(u=$u, f=$f) -> (!logout(u=$u) S login(u=$u)) & (!close(f=$f) S open(f=$f)))",
        "forall[u, f]. ({tool: access, u: *u, f: *f} implies ((not {tool: logout, u: *u} since {tool: login, u: *u})"
        " and (not {tool: close, f: *f} since {tool: open, f: *f})))",
        access_log,
        ("access", {"u": "0", "f": "0"}),
    ),
    Property(
        "file",
        "G(close(f=$f) -> exists $m. Y(!close(f=$f) S open(f=$f, m=$m)))",
        "forall[f]. ({tool: close, f: *f} implies (exists[m]. pre(not {tool: close, f: *f} since"
        " {tool: open, f: *f, m: *m})))",
        file_log,
        ("close", {"f": "0"}),
    ),
    Property(
        "locking",
        f"G((sleep(t=$t) -> !{held('t')}) & (acq(t=$t, l=$l) -> !(exists $s. Y {held('s')}))"
        f" & (rel(t=$t, l=$l) -> Y {held('t')}))",
        f"forall[t, l]. (({{tool: sleep, t: *t}} implies not {held_in_reelay('t')})"
        f" and ({{tool: acq, t: *t, l: *l}} implies not (exists[s]. pre{held_in_reelay('s')}))"
        f" and ({{tool: rel, t: *t, l: *l}} implies pre{held_in_reelay('t')}))",
        locking_log,
        ("rel", {"t": "0", "l": "0"}),
    ),
]


def reelay(pattern: str) -> Driver:
    from reelay import discrete_timed_monitor

    monitor = discrete_timed_monitor(pattern, condense=False)
    return lambda tool, arguments: bool(monitor.update({"tool": tool, **arguments})["value"])


def row(checked: Property) -> Row:
    log, guard = checked.log(EVENTS), Guard([Rule(checked.name, checked.formula)])

    def whole_log(new_driver: Callable[[], Driver]) -> Callable[[], None]:
        def work() -> None:
            driver = new_driver()
            run(driver, log)()
            assert not driver(*checked.violation)

        return work

    times = best_seconds(whole_log(lambda: ours(guard)), whole_log(lambda: reelay(checked.pattern)), rounds=2)
    work = f"DejaVu's `{checked.name}`, an event of {EVENTS:,}"
    return Row(work, *(seconds / len(log) * 1e6 for seconds in times), "reelay", "µs", 0.5)


def rows() -> Iterator[Row]:
    warnings.simplefilter("ignore", PolicyWarning)
    yield from map(row, PROPERTIES)
