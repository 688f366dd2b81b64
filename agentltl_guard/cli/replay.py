"""`replay`: what the live guard would have refused."""

from collections import Counter
from functools import partial
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from agentltl_guard.cli.output import emit, say
from agentltl_guard.cli.policies import PolicyFile, PredicatesModule, load_policy
from agentltl_guard.cli.runs import AsJson, Context, Jobs, Now, Quiet, Traces, each_run, run_defaults
from agentltl_guard.errors import InputError, printable
from agentltl_guard.traces.events import BadRun
from agentltl_guard.traces.tables import counted, share

if TYPE_CHECKING:
    from agentltl_guard.traces.batch import Replayed

_HOOK = "Judge as a coding agent's hook does: with its built-in rules, and a look at the disk."


def replay(
    policy_file: PolicyFile,
    traces: Traces,
    as_json: AsJson = False,
    quiet: Quiet = False,
    hook: Annotated[bool, typer.Option("--hook", help=_HOOK)] = False,
    now: Now = None,
    context: Context = None,
    jobs: Jobs = 1,
    predicates: PredicatesModule = None,
) -> None:
    """Show which recorded calls the live guard would have refused, and what it would have told the model."""
    from agentltl_guard.traces.batch import replayed

    policy = load_policy(policy_file, predicates)
    if hook:
        from agentltl_guard.hooks.policies import as_in_hooks

        policy = as_in_hooks(policy)
    work = partial(replayed, policy, ask_when_unknown=hook)
    totals = _Totals()
    bad = 0
    for run in each_run(work, traces, jobs, run_defaults(policy, now, context)):
        if isinstance(run, BadRun):
            bad += 1
            continue
        totals.add(run)
        if as_json:
            emit(run.to_dict())
        elif run.refused and not quiet:
            _print_refusals(run)

    if totals.runs and not as_json:
        totals.print()
    for rule, reason in totals.unjudged.items():
        say(printable(f"{rule}: left out, because {reason}."), "yellow", error=as_json)
    if bad:
        raise InputError(f"{counted(bad, 'input')} could not be replayed.")
    if totals.runs_held_up:
        raise typer.Exit(1)


def _print_refusals(run: "Replayed") -> None:
    say(printable(f"{run.source}: {run.run}: {len(run.refused)} of {run.calls} calls refused"), "bold red")
    for refusal in run.refused:
        say(f"  #{refusal.index} {printable(refusal.tool[:100])}\n{indent(refusal.message, '    ')}\n")


class _Totals:
    def __init__(self) -> None:
        self.runs = 0
        self.runs_held_up = 0
        self.calls = 0
        self.by_rule: Counter[str] = Counter()
        self.by_action: Counter[str] = Counter()
        self.unjudged: dict[str, str] = {}

    def add(self, run: "Replayed") -> None:
        self.runs += 1
        self.runs_held_up += bool(run.refused)
        self.calls += run.calls
        self.unjudged |= run.unjudged
        for refusal in run.refused:
            self.by_rule.update(refusal.rules or ["(no rule)"])
            self.by_action[refusal.action] += 1

    def print(self) -> None:
        for rule, times in self.by_rule.most_common():
            say(f"{times:>6,}  {printable(rule)}")
        calls = share(self.by_action.total(), self.calls)
        say(f"Refused: {calls} calls, in {share(self.runs_held_up, self.runs)} runs.", "bold")
        if questions := self.by_action["ask"] + self.by_action["confirm"]:
            say(f"Of those, {questions:,} would have been put to a person.")
