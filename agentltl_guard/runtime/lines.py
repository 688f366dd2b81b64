"""A shell line as events. It is judged command by command, and recorded as all running at once until it ends."""

import os
import re
import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

from agentltl_guard.automata.cells import Event, EventFacts
from agentltl_guard.automata.monitor import Breach
from agentltl_guard.automata.program import Program
from agentltl_guard.automata.progression import only_maybe
from agentltl_guard.automata.sensors import FAILURE, SUCCESS, UNKNOWN_OUTCOME
from agentltl_guard.automata.totals import Counter
from agentltl_guard.logic.core import CALL, END
from agentltl_guard.policy.rules import FILE_TOOLS, Policy

_PATH_LIKE = re.compile("path|file|dir|source|destination", re.IGNORECASE)
MAX_COMMANDS = 256  # that concern some rule; each is judged after those before it, so the cost is quadratic


class Inner(NamedTuple):
    tool: str
    seen: EventFacts
    needs: tuple[int, ...]  # the commands that have succeeded if this one runs
    after: tuple[int, ...]  # the commands that have ended when it starts
    certain: bool
    proved: bool
    decides: bool


class Line(NamedTuple):
    commands: tuple[Inner, ...]
    texts: list[str]
    unbounded: list[tuple[int, Breach]]  # limits that a command in a loop could exceed
    unreadable: str | None
    splits: bool = False  # it has commands, even if none concerns a rule
    with_pipefail: str | None = None
    rivals: tuple[frozenset[int], ...] = ()  # for each command, those in other branches, which have not run if it does


def _folders(policy: Policy, cwd: str | None) -> tuple[str, str]:
    """The working directory and the project."""
    project = policy.root or cwd or os.getcwd()
    return cwd or project, project


def with_paths(policy: Policy, tool: str, arguments: dict[str, Any], cwd: str | None) -> dict[str, Any]:
    """A coding agent's tools must name a file as its shell lines do. Of an unknown tool, that can only be guessed."""
    from agentltl_guard.shell import path_value
    from agentltl_guard.shell.values import Place

    folders, name = _folders(policy, cwd), FILE_TOOLS.get(tool)
    if name is not None:
        path = arguments.get(name)
        return {**arguments, name: path_value(path, *folders)} if isinstance(path, str) else arguments
    operand = Place.at(*folders).operand
    paths = {
        key: [operand(item) for item in value] if type(value) is list else operand(value)
        for key, value in arguments.items()
        if _PATH_LIKE.search(str(key))
    }
    return arguments | paths if paths else arguments


def read_line(policy: Policy, tool: str, arguments: Any, cwd: str | None) -> Line | None:
    """None if the call holds no line, as when a shell tool is only asked to restart."""
    name = policy.shell_tools[tool]
    text = arguments.get(name) if isinstance(arguments, dict) else arguments
    if isinstance(text, list) and all(isinstance(word, str) for word in text):
        text = shlex.join(text)
    if not isinstance(text, str):
        if text is None and not any(isinstance(value, str | list | dict) for value in arguments.values()):
            return None
        return Line((), [], [], f"its argument {name!r} holds no command line")
    source = policy.splitter.split(text, *_folders(policy, cwd))
    program = policy.program
    read = {index: program.commands[command.tool].read(command.args) for index, command in enumerate(source.commands)}
    order = _rounds(source.commands, [index for index, seen in read.items() if seen or program.stepwise])
    if len(order) > MAX_COMMANDS:
        return Line((), [], [], f"the rules concern more than {MAX_COMMANDS} of its commands")
    inner, unbounded, latest = [], [], dict[int, int]()
    for place, index in enumerate(order):
        command, again = source.commands[index], index in latest
        needs = tuple(latest[other] for other in command.needs if other in latest)
        after = tuple(at for at in range(place) if order[at] in command.after or (again and order[at] >= index))
        certain, proved, decides = (flag and not again for flag in (command.certain, command.proved, command.decides))
        inner.append(Inner(command.tool, read[index], needs, after, certain, proved, decides))
        unbounded += [(place, breach) for breach in _limits(program, read[index])] if again else []
        latest[index] = place
    texts = [source.commands[index].text for index in order]
    rivals = tuple(frozenset(i for i, o in enumerate(order) if o in source.commands[at].rivals) for at in order)
    return Line(tuple(inner), texts, unbounded, source.unreadable, bool(source.commands), source.with_pipefail, rivals)


def _rounds(commands: Any, indexes: list[int]) -> list[int]:
    """Commands that may repeat come twice, so that the end of a loop's body also comes before its start."""
    order, body = list[int](), list[int]()
    for index in indexes:
        if not commands[index].repeats:
            order, body = order + body, []
        order.append(index)
        body += [index] if commands[index].repeats else []
    return order + body


def _limits(program: Program, seen: EventFacts) -> Iterator[Breach]:
    for name, facts in seen.items():
        machine = program.machines[name]
        for register in machine.registers:
            if isinstance(register, Counter) and not register.permits:
                keys = [key for key, mask in facts.items() if mask & register.counted]
                if keys and (not getattr(register, "distinct", False) or any(key[-1].endswith("?") for key in keys)):
                    yield machine, [key[: len(machine.root)] for key in keys]


def _begin(call: int, now: float, seen: EventFacts, certain: bool) -> Event:
    return CALL, call, now, seen if certain else {n: {k: only_maybe(m) for k, m in f.items()} for n, f in seen.items()}


def beginnings(commands: tuple[Inner, ...], call: int, now: float) -> list[Event]:
    return [_begin(call + 1 + index, now, inner[1], inner[4]) for index, inner in enumerate(commands)]


def history(
    program: Program,
    commands: tuple[Inner, ...],
    call: int,
    now: float,
    outcomes: list[int],
    result: Any,
    *,
    last: int | None = None,
    without: frozenset[int] = frozenset(),
) -> Iterator[Event]:
    """The commands in their order. With `last`, up to the beginning of that one."""
    running: dict[int, EventFacts] = {}

    def endings(indexes: Any) -> Iterator[Event]:
        for index in [index for index in running if index in indexes]:
            seen = program.commands[commands[index].tool].read_ending(running.pop(index), outcomes[index], result)
            yield END, call + 1 + index, now, seen

    for index, inner in enumerate(commands[: None if last is None else last + 1]):
        if index in without:
            continue
        yield from endings({*inner.after, *inner.needs})
        event = _begin(call + 1 + index, now, inner.seen, inner.certain or outcomes[index] != UNKNOWN_OUTCOME)
        running[index] = event[3]
        yield event
    if last is None:
        yield from endings(range(len(commands)))


def assumed_outcomes(commands: tuple[Inner, ...], index: int) -> list[int]:
    """All that is known when one command starts."""
    known = {index, *commands[index].needs}
    return [SUCCESS if other in known else UNKNOWN_OUTCOME for other in range(len(commands))]


def proved_outcomes(commands: tuple[Inner, ...], outcome: int) -> list[int]:
    """All that the line's own outcome proves."""
    proofs = [(outcome == SUCCESS and each.proved) or (outcome == FAILURE and each.decides) for each in commands]
    return [outcome if proof else UNKNOWN_OUTCOME for proof in proofs]
