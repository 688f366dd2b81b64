"""A tool use as its commands, with the rules that each concerns."""

from typing import NamedTuple

from agentltl_guard.automata.events import EventFacts
from agentltl_guard.hooks.host import Calls
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime.attempts import read_call
from agentltl_guard.runtime.lines import split_call
from agentltl_guard.shell import Command
from agentltl_guard.shell.file_tools import EDITORS


class Concern(NamedTuple):
    """A command of a line, or a call of another tool."""

    tool: str
    text: str
    rules: set[str]  # their ids
    edits: bool  # it is there to write files
    proved: bool = True  # the success of the tool use proves its own


def concerns_of(policy: Policy, calls: Calls, cwd: str) -> list[Concern]:
    concerns = []
    for tool, arguments in calls:
        if line := split_call(policy, tool, arguments, cwd):
            concerns += [_of_command(policy, command) for command in line.commands]
        else:
            facts = read_call(policy, tool, arguments, cwd).facts
            concerns.append(Concern(tool, tool, _rules_in(policy, facts), tool in EDITORS))
    return concerns


def _of_command(policy: Policy, command: Command) -> Concern:
    rules = _rules_in(policy, policy.program.commands[command.tool].read(command.args))
    return Concern(command.tool, command.text, rules, "edits" in command.args, command.proved)


def _rules_in(policy: Policy, facts: EventFacts) -> set[str]:
    return {rule.id for machine in facts for rule in policy.rules_by_machine.get(machine, ())}
