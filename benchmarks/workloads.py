"""The same rules and calls for this guard and for each peer. Each driver is a function from a call to "allowed"."""

from collections.abc import Callable, Iterator
from itertools import cycle, islice
from typing import Any, NamedTuple

from agentltl_guard import Before, Call, CalledNTimes, Guard, Never, Rule, Var

ToolCall = tuple[str, dict[str, Any]]
Driver = Callable[[str, dict[str, Any]], bool]

ORDERS = [("login", "query"), ("fetch", "process"), ("build", "test"), ("test", "deploy")]
BANS = ["drop", "wipe", "halt"]
LIMITED = ["deploy", "notify", "pay"]
LIMIT = 10**9


class Workload(NamedTuple):
    rules: list[Rule]
    calls: Callable[[int], list[ToolCall]]
    violation: ToolCall


def plain_rules(suffix: str = "") -> list[Rule]:
    formulas = [
        *(Before(first + suffix, then + suffix) for first, then in ORDERS),
        *(Never(tool + suffix) for tool in BANS),
        *(CalledNTimes(tool + suffix, LIMIT, "<=") for tool in LIMITED),
    ]
    return [Rule(f"r{index}{suffix}", formula) for index, formula in enumerate(formulas)]


def plain_calls(count: int) -> list[ToolCall]:
    """Every call concerns a rule."""
    tools = ["login", "query", "fetch", "process", "build", "test", "deploy", "notify", "pay"]
    return [(tool, {"id": index}) for index, tool in enumerate(islice(cycle(tools), count))]


def valued_rules() -> list[Rule]:
    path, chart, version = Var("f"), Var("c"), Var("v")
    staging, prod = (Call("upgrade", chart=chart, version=version, env=env) for env in ("staging", "prod"))
    return [
        Rule("read-first", Before(Call("read", path=path), Call("write", path=path))),
        Rule("staged", Before(staging, prod)),
    ]


def valued_calls(count: int, values: int = 100) -> list[ToolCall]:
    def calls() -> Iterator[ToolCall]:
        for index in cycle(range(values)):
            yield from ((tool, {"path": f"src/{index}.py"}) for tool in ("read", "write"))
            yield from (("upgrade", {"chart": "web", "version": f"v{index}", "env": e}) for e in ("staging", "prod"))

    return list(islice(calls(), count))


PLAIN = Workload(plain_rules(), plain_calls, ("drop", {}))
VALUED = Workload(valued_rules(), valued_calls, ("write", {"path": "unread.py"}))


def ours(guard: Guard, id: str | None = None) -> Driver:
    session = guard.session(id)

    def call(tool: str, arguments: dict[str, Any]) -> bool:
        decision = session.begin(tool, arguments)
        if decision.allowed:
            session.end(decision, "ok")
        return decision.allowed

    return call


def acel_core() -> Driver:
    import acel

    session = acel.Session(halt_on_violation=False)
    contracts = [*(acel.must_precede(*order) for order in ORDERS), *(acel.at_most_n_times(t, LIMIT) for t in LIMITED)]
    for contract in [*contracts, *(acel.at_most_n_times(tool, 0) for tool in BANS)]:
        session.add_contract(contract)

    def call(tool: str, arguments: dict[str, Any]) -> bool:
        gate = session.precheck(tool, arguments)
        if gate.allowed:
            session.postcheck(tool, gate, "ok")
        return bool(gate.allowed)

    return call


def reelay() -> Driver:
    from reelay import discrete_timed_monitor

    patterns = [
        "forall[f]. ({tool: write, path: *f} implies pre(once({tool: read, path: *f})))",
        "forall[c, v]. ({tool: upgrade, env: prod, chart: *c, version: *v} implies "
        "pre(once({tool: upgrade, env: staging, chart: *c, version: *v})))",
    ]
    first, second = (discrete_timed_monitor(pattern, condense=False) for pattern in patterns)

    def call(tool: str, arguments: dict[str, Any]) -> bool:
        event = {"tool": tool, **arguments}
        return bool(first.update(event)["value"] & second.update(event)["value"])

    return call


def agentltl_constraints(in_order: bool, live: bool = False) -> list[Any]:
    import agentltl as peer

    def values(tool: str, name: str, **fixed: str) -> Callable[..., list[Any]]:
        def domain(trace: Any, _: Any) -> list[Any]:
            calls = (call.args for call in trace.calls[-live:] if call.name == tool)
            return list(dict.fromkeys(args[name] for args in calls if fixed.items() <= args.items()))

        return domain

    def before(first: Any, then: Any) -> Any:
        if not in_order:
            return peer.CalledWith(first[0], first[1])
        first, then = peer.ToolPattern(*first), peer.ToolPattern(*then)
        return peer.Globally(peer.Implies(peer.Matches(then), peer.Previous(peer.Once(peer.Matches(first)))))

    path, release = {"path": peer.Var("f")}, {"chart": peer.Var("c"), "version": peer.Var("v")}
    read = peer.ForAll("f", values("write", "path"), before(("read", path), ("write", path)))
    staged = before(*(("upgrade", {**release, "env": env}) for env in ("staging", "prod")))
    staged = peer.ForAll("v", values("upgrade", "version", env="prod"), staged)
    staged = peer.ForAll("c", values("upgrade", "chart", env="prod"), staged)
    return [peer.Constraint("read-first", read), peer.Constraint("staged", staged)]


def agentltl(past: list[ToolCall]) -> Driver:
    """In its cheapest form: only the values of the newest call are checked, and order needs no operator."""
    import agentltl as peer

    enforcer = peer.Enforcer(
        agentltl_constraints(False, live=True), default_severity=peer.ConstraintSeverity.PERSISTENT_BLOCK
    )
    for tool, arguments in past:
        enforcer.record_completed(tool, arguments, result="ok")

    def call(tool: str, arguments: dict[str, Any]) -> bool:
        allowed = bool(enforcer.check(tool, arguments).allowed)
        if allowed:
            enforcer.record_completed(tool, arguments, result="ok")
        return allowed

    return call


def run(driver: Driver, calls: list[ToolCall]) -> Callable[[], None]:
    def work() -> None:
        for tool, arguments in calls:
            if not driver(tool, arguments):
                raise AssertionError(f"{tool} was refused")

    return work
