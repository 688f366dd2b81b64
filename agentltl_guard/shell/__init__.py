"""Split a shell line into the calls that it stands for. Nothing is run, and no file is looked at."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

from agentltl_guard.shell.commands import Walk
from agentltl_guard.shell.nodes import MAX_LENGTH, TooLarge, Unreadable
from agentltl_guard.shell.options import Spec
from agentltl_guard.shell.programs import Programs
from agentltl_guard.shell.values import Place, path_value

__all__ = ["Command", "Line", "Splitter", "path_value"]

_SHELL_WITH_SCRIPT = re.compile(r"\S*\b(?:ba|z)sh(?= -\w*c )").match


class Indexes(int):
    """A set of indexes as a bit mask, because each of n commands has up to n of them."""

    def __contains__(self, index: int) -> bool:
        return bool(self >> index & 1)

    def __iter__(self) -> Any:
        return (index for index in range(self.bit_length()) if self >> index & 1)

    def __repr__(self) -> str:
        return repr(list(self))


class Command(NamedTuple):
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
    commands: tuple[Command, ...]  # of an unreadable line, those that could be read
    unreadable: str | None
    with_pipefail: str | None  # the line rewritten, if a pipe hides a status


class Splitter:
    """`tools` is a policy's `tools:` mapping, which adds commands to the built-in tables."""

    def __init__(self, tools: Mapping[str, Any] | None = None) -> None:
        self._programs = Programs({} if tools is None else tools)

    def split(self, line: str, cwd: str | None = None, project: str | None = None) -> Line:
        if len(line) > MAX_LENGTH:
            return Line((), f"it is longer than {MAX_LENGTH:,} characters", None)
        if "\0" in line or (not line.isascii() and re.search("[\ud800-\udfff]", line)):
            return Line((), "it holds a character that is not text", None)
        walk = Walk(self._programs, line)
        begun = proved = decides = 0
        try:
            good, bad = walk.whole_line(Place.at(cwd, project))
            begun = (good.begun if good.live else -1) & (bad.begun if bad.live else -1) if good.live or bad.live else 0
            proved, decides = good.succeeded * good.live, bad.failed * bad.live
        except (Unreadable, TooLarge) as cause:
            walk.unreadable = str(cause)
        except RecursionError:
            walk.unreadable = "it is nested too deeply"
        except Exception as error:  # a line that we fail on must not pass, nor take the agent down
            walk.unreadable = f"reading it failed with {type(error).__name__}"
        commands = []
        for at, (tool, args, text, needs, after, rivals, repeats) in enumerate(walk.calls):
            facts = begun >> at & 1 > 0, repeats, proved >> at & 1 > 0, decides >> at & 1 > 0
            commands.append(Command(tool, args, text, Indexes(needs), Indexes(after), Indexes(rivals), *facts))
        return Line(tuple(commands), walk.unreadable, _with_pipefail(line) if walk.hides_status else None)

    @cached_property
    def _specs(self) -> dict[str, Spec]:
        return self._programs.all_specs()

    def tool_names(self) -> list[str]:
        """The tools in the tables. Any other program is a tool too."""
        return list(self._specs)

    def arguments_of(self, tool: str) -> list[str] | None:
        return self._programs.arguments_of(self._specs[tool]) if tool in self._specs else None


def _with_pipefail(line: str) -> str:
    """A new shell does not inherit the option, so a line that is `bash -c …` gets it there."""
    shell = _SHELL_WITH_SCRIPT(line)
    return f"{shell[0]} -o pipefail{line[shell.end() :]}" if shell else f"set -o pipefail; {line}"
