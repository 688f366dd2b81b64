"""A shell line as events. It is judged command by command, and recorded as all running at once until it ends."""

import os
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from agentltl_guard.automata.events import FAILURE, SUCCESS, UNKNOWN_OUTCOME, Event, EventFacts, uncertain
from agentltl_guard.automata.machine import Breach
from agentltl_guard.automata.program import Program
from agentltl_guard.logic.core import CALL, END
from agentltl_guard.policy.rules import FILE_TOOLS, Policy

if TYPE_CHECKING:  # the splitter is loaded with the first line
    from agentltl_guard import shell

MAX_COMMANDS = 256  # that concern some rule; each is judged after those before it, so the cost is quadratic

_FOLDER_ARGUMENTS = ("workdir", "cwd", "working_directory", "dir_path")  # in which shell tools take a folder
_LIST_OF_LINES = "commands"  # under any other name, a list is the words of one command


class LineCommand(NamedTuple):
    """A command that concerns some rule. Running calls are stored with these fields, in this order."""

    tool: str
    facts: EventFacts
    needs: tuple[int, ...]  # the commands that have succeeded if this one runs
    after: tuple[int, ...]  # the commands that have ended when it starts
    certain: bool  # it surely begins
    proved: bool  # the line's success proves its success
    decides: bool  # the line's failure proves its failure


class CommandBreach(NamedTuple):
    command: int  # its index
    breach: Breach


class Line(NamedTuple):
    """`texts`, `arguments` and `rivals` have one entry for each of `commands`."""

    commands: tuple[LineCommand, ...] = ()
    texts: Sequence[str] = ()
    arguments: Sequence[Mapping[str, Any]] = ()
    rivals: Sequence[frozenset[int]] = ()  # the commands in other branches, which have not run if this one does
    tools: Sequence[str] = ()  # of all of its commands, also those that concern no rule
    unbounded: Sequence[CommandBreach] = ()  # the limits that a command in a loop could exceed
    unreadable: str | None = None  # why, if it is
    with_pipefail: str | None = None

    @property
    def splits(self) -> bool:
        return bool(self.tools)


def with_paths(policy: Policy, tool: str, arguments: dict[str, Any], cwd: str | None) -> dict[str, Any]:
    """The arguments of a call that is no shell line, with paths that compare as those of a line do."""
    from agentltl_guard.shell.file_tools import with_file, with_possible_paths

    place = policy.splitter.place(cwd, _project(policy, cwd))
    if tool in FILE_TOOLS:
        return with_file(tool, arguments, FILE_TOOLS[tool], place)
    return with_possible_paths(arguments, place, policy.paths.holds_path)


def _project(policy: Policy, cwd: str | None) -> str:
    return policy.root or (cwd if cwd and os.path.isabs(cwd) else os.getcwd())


def split_call(policy: Policy, tool: str, arguments: Mapping[str, Any], cwd: str | None) -> "shell.Line | None":
    """None unless the tool is a shell and its arguments hold a line."""
    name = policy.shell_tools.get(tool)
    texts = None if name is None else _texts(arguments.get(name), is_list_of_lines=name == _LIST_OF_LINES)
    if texts is None:
        return None
    project = _project(policy, cwd)
    return policy.splitter.split(texts, _start_folder(arguments, cwd, project), project)


def read_line(policy: Policy, tool: str, arguments: Any, cwd: str | None) -> Line | None:
    """None if the call holds no line, as when a shell tool is only asked to restart."""
    name = policy.shell_tools[tool]
    given = arguments if isinstance(arguments, dict) else {name: arguments}
    if split := split_call(policy, tool, given, cwd):
        return _as_facts(split, policy.program)
    is_empty = given.get(name) is None and not any(isinstance(each, str | list | dict) for each in given.values())
    return None if is_empty else Line(unreadable=f"its argument {name!r} holds no command line")


def _texts(value: object, *, is_list_of_lines: bool) -> list[str] | None:
    """The lines that a shell tool's argument stands for."""
    if isinstance(value, str):
        return [value]
    if not (isinstance(value, list) and all(isinstance(item, str) for item in value)):
        return None
    are_words = [len(item.split()) == 1 for item in value]
    if len(value) < 2 or not are_words[0]:
        return value
    if not is_list_of_lines:
        return [shlex.join(value)]
    may_be_one_command = all(are_words) or any(item.startswith("-") for item in value)
    return [shlex.join(value), *value] if may_be_one_command else value


def _start_folder(arguments: Mapping[str, Any], cwd: str | None, project: str) -> str | None:
    from agentltl_guard.shell import UNKNOWN_FOLDER

    folder = next(filter(None, map(arguments.get, _FOLDER_ARGUMENTS)), None)
    if folder is None:
        return cwd
    if not isinstance(folder, str) or folder == UNKNOWN_FOLDER or (cwd == UNKNOWN_FOLDER and not os.path.isabs(folder)):
        return UNKNOWN_FOLDER
    return os.path.join(cwd or project, os.path.expanduser(folder))


def _as_facts(split: "shell.Line", program: Program) -> Line:
    facts = [program.commands[command.tool].read(command.args) for command in split.commands]
    order = _with_second_rounds(split.commands, [at for at, each in enumerate(facts) if each or program.stepwise])
    if len(order) > MAX_COMMANDS:
        return Line(unreadable=f"the rules concern more than {MAX_COMMANDS} of its commands")
    commands: list[LineCommand] = []
    unbounded: list[CommandBreach] = []
    latest: dict[int, int] = {}  # from an index in the split line to its latest place in `order`
    for place, index in enumerate(order):
        command = split.commands[index]
        is_repeat = index in latest
        after = (at for at in range(place) if order[at] in command.after or (is_repeat and order[at] >= index))
        commands.append(
            LineCommand(
                command.tool,
                facts[index],
                needs=tuple(latest[other] for other in command.needs if other in latest),
                after=tuple(after),
                certain=command.certain and not is_repeat,
                proved=command.proved and not is_repeat,
                decides=command.decides and not is_repeat,
            )
        )
        if is_repeat:
            unbounded += [CommandBreach(place, breach) for breach in program.limits_counting(facts[index])]
        latest[index] = place
    ordered = [split.commands[index] for index in order]
    return Line(
        tuple(commands),
        texts=[command.text for command in ordered],
        arguments=[command.args for command in ordered],
        rivals=[frozenset(at for at, other in enumerate(order) if other in command.rivals) for command in ordered],
        tools=[command.tool for command in split.commands],
        unbounded=unbounded,
        unreadable=split.unreadable,
        with_pipefail=split.with_pipefail,
    )


def _with_second_rounds(commands: Sequence["shell.Command"], indexes: list[int]) -> list[int]:
    """Commands that may repeat come twice, so that the end of a loop's body also comes before its start."""
    order: list[int] = []
    body: list[int] = []
    for index in indexes:
        if commands[index].repeats:
            body.append(index)
        else:
            order += body
            body = []
        order.append(index)
    return order + body


def number_of(call: int, index: int) -> int:
    """The number of a command, from that of the call which carries its line."""
    return call + 1 + index


def beginning_events(commands: Sequence[LineCommand], call: int, now: float) -> list[Event]:
    """While the line runs, any of its commands may be running."""
    return [
        Event(CALL, number_of(call, index), now, command.facts if command.certain else uncertain(command.facts))
        for index, command in enumerate(commands)
    ]


def events_in_order(
    program: Program,
    commands: Sequence[LineCommand],
    call: int,
    now: float,
    outcomes: list[int],
    result: Any,
    *,
    last: int | None = None,
    without: Collection[int] = (),
) -> Iterator[Event]:
    """The commands' beginnings and endings in their order. With `last`, up to the beginning of that one."""
    running: dict[int, EventFacts] = {}

    def endings(indexes: Collection[int]) -> Iterator[Event]:
        for index in [index for index in running if index in indexes]:
            facts = program.commands[commands[index].tool].read_ending(running.pop(index), outcomes[index], result)
            yield Event(END, number_of(call, index), now, facts)

    for index, command in enumerate(commands if last is None else commands[: last + 1]):
        if index in without:
            continue
        yield from endings({*command.after, *command.needs})
        has_begun = command.certain or outcomes[index] != UNKNOWN_OUTCOME
        running[index] = command.facts if has_begun else uncertain(command.facts)
        yield Event(CALL, number_of(call, index), now, running[index])
    if last is None:
        yield from endings(range(len(commands)))


def assumed_outcomes(commands: Sequence[LineCommand], index: int) -> list[int]:
    """All that is known when one command starts."""
    succeeded = {index, *commands[index].needs}
    return [SUCCESS if other in succeeded else UNKNOWN_OUTCOME for other in range(len(commands))]


def proved_outcomes(commands: Sequence[LineCommand], outcome: int) -> list[int]:
    """All that the line's own outcome proves."""
    shares_it = [(outcome == SUCCESS and each.proved) or (outcome == FAILURE and each.decides) for each in commands]
    return [outcome if shares else UNKNOWN_OUTCOME for shares in shares_it]
