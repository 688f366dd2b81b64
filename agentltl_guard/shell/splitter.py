"""From a line to its commands, with what its structure says of their order and their outcomes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache, reduce
from operator import and_
from typing import Any, NamedTuple

from agentltl_guard.errors import PolicyError
from agentltl_guard.shell.disk import Disk
from agentltl_guard.shell.effects import effect_names
from agentltl_guard.shell.flow import Flow
from agentltl_guard.shell.listing import Listing
from agentltl_guard.shell.nodes import MAX_LENGTH, TooLarge, Unreadable
from agentltl_guard.shell.places import Place
from agentltl_guard.shell.programs import Programs
from agentltl_guard.shell.specs import Spec
from agentltl_guard.shell.state import Ends, Shell, State

ANY_TEST = "any test command"  # in place of a command


_place_without_disk = lru_cache(maxsize=64)(Place.at)


class Indexes(int):
    """A set of indexes as a bit mask, because each of n commands has up to n of them."""

    def __contains__(self, index: int) -> bool:
        return bool(self >> index & 1)

    def __iter__(self) -> Iterator[int]:
        return (index for index in range(self.bit_length()) if index in self)

    def __repr__(self) -> str:
        return repr(list(self))


class Command(NamedTuple):
    """One call of a line."""

    tool: str
    args: dict[str, Any]
    text: str
    needs: Indexes  # the commands that have succeeded if this one runs
    after: Indexes  # the commands that have ended when it starts
    rivals: Indexes  # the earlier commands that have not run if this one does
    certain: bool  # it surely begins
    repeats: bool  # it may run more than once
    proved: bool  # status 0 of the line proves that it ran and succeeded
    decides: bool  # any other status proves that it failed


class Line(NamedTuple):
    """A line as its calls, in order."""

    commands: tuple[Command, ...]  # of an unreadable line, those that could be read
    unreadable: str | None  # why, if it is
    with_pipefail: str | None  # the line rewritten, if a pipe hides a status


class Splitter:
    """Splits shell lines.

    `tools` is a policy's `tools:` mapping, which adds commands to the built-in tables. With `looks_at_disk`, globs,
    `find` and git's answers come from this machine, so use that only where the lines will run on it.
    """

    def __init__(self, tools: Mapping[str, Any] | None = None, *, looks_at_disk: bool = False) -> None:
        self._programs = Programs({} if tools is None else tools)
        self._looks_at_disk = looks_at_disk

    def split(self, line: str | Sequence[str], cwd: str | None = None, project: str | None = None) -> Line:
        """Several lines are taken to run one after another."""
        texts = [line] if isinstance(line, str) else list(line)
        listing = Listing("\n".join(texts))
        place = self.place(cwd, project)
        shell = Shell(place, variables=place.disk.variables() if place.disk else {})
        ends = Ends.any_status(State(shell))
        try:
            _check_text(listing.line)
            ends = Flow(self._programs, listing).lines(texts, shell)
        except (Unreadable, TooLarge) as cause:
            listing.unreadable = str(cause)
        except RecursionError:
            listing.unreadable = "it is nested too deeply"
        except Exception as error:  # a line that we fail on must not pass, nor take the agent down
            listing.unreadable = f"reading it failed with {type(error).__name__}"
        rewritten = _with_pipefail(texts[0]) if listing.pipe_hides_status and len(texts) == 1 else None
        return Line(tuple(_commands(listing, ends)), listing.unreadable, rewritten)

    def place(self, cwd: str | None, project: str | None) -> Place:
        """Where the paths of a call start."""
        return Place.at(cwd, project, Disk()) if self._looks_at_disk else _place_without_disk(cwd, project)

    @cached_property
    def _specs(self) -> dict[str, Spec]:
        return self._programs.all_specs()

    def tool_names(self) -> list[str]:
        """The tools in the tables. Any other program is a tool too."""
        return list(self._specs)

    def arguments_of(self, tool: str) -> list[str] | None:
        """None for a tool that is in no table."""
        if tool not in self._specs:
            return None
        return list(dict.fromkeys([*self._programs.arguments_of(self._specs[tool]), *effect_names(tool)]))


def _check_text(line: str) -> None:
    if len(line) > MAX_LENGTH:
        raise TooLarge(f"it is longer than {MAX_LENGTH:,} characters")
    if "\0" in line or (not line.isascii() and re.search("[\ud800-\udfff]", line)):
        raise Unreadable("it holds a character that is not text")


def _commands(listing: Listing, ends: Ends) -> Iterator[Command]:
    begun = [end.begun for end in (ends.success, ends.failure) if end.reachable]
    certain = reduce(and_, begun) if begun else 0
    proved = ends.success.succeeded if ends.success.reachable else 0
    decides = ends.failure.failed if ends.failure.reachable else 0
    for index, call in enumerate(listing.calls):
        bit = 1 << index
        yield Command(
            call.tool,
            call.args,
            call.text,
            needs=Indexes(call.needs),
            after=Indexes(call.after),
            rivals=Indexes(call.rivals),
            certain=bool(certain & bit),
            repeats=call.repeats,
            proved=bool(proved & bit),
            decides=bool(decides & bit),
        )


def _with_pipefail(line: str) -> str:
    """A new shell does not inherit the option, so a line that is `bash -c …` gets it there."""
    shell = re.match(r"\S*\b(?:ba|z)sh(?= -\w*c )", line)
    return f"{shell[0]} -o pipefail{line[shell.end() :]}" if shell else f"set -o pipefail; {line}"


def target_of(command: str) -> dict[str, Any]:
    """A rule's target for the calls that start as this command does, such as `just ci`. Wrappers are left out."""
    if command == ANY_TEST:
        return {"tool": "*", "with": {"runs_tests": True}}
    line = Splitter().split(command)
    if line.unreadable or not line.commands or any(each.after for each in line.commands):
        raise PolicyError(f"{command!r} is not one plain command.")
    call = line.commands[-1]
    args = {"argv": call.args["argv"]} if "argv" in call.args else call.args
    tests: dict[str, Any] = {}
    for name, value in args.items():
        if not value or name in effect_names(call.tool):
            continue
        items = {f"{name}.{at}": item for at, item in enumerate(value)} if isinstance(value, list) else {name: value}
        tests |= {path: {"in": [str(item) if isinstance(item, str) else item]} for path, item in items.items()}
    if call.args.get("runs_tests"):  # so that `pytest` is not met by `pytest --version`
        tests["runs_tests"] = True
    return {"tool": call.tool, "with": tests} if tests else {"tool": call.tool}
