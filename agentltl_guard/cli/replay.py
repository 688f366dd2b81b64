"""`replay`: what the live guard would have refused."""

from collections import Counter
from functools import partial
from textwrap import indent

import typer

from agentltl_guard.cli.output import emit, say
from agentltl_guard.cli.policies import PolicyFile, PredicatesModule, load_policy
from agentltl_guard.cli.runs import AsJson, Context, Jobs, Now, Quiet, Traces, each_run, run_defaults
from agentltl_guard.errors import InputError, printable
from agentltl_guard.traces.tables import counted, share


def replay(
    policy_file: PolicyFile,
    traces: Traces,
    as_json: AsJson = False,
    quiet: Quiet = False,
    now: Now = None,
    context: Context = None,
    jobs: Jobs = 1,
    predicates: PredicatesModule = None,
) -> None:
    """Show which recorded calls the live guard would have refused, and what it would have told the model."""
    from agentltl_guard.traces.batch import Replayed, replayed

    total: Counter[str] = Counter()
    by_rule: Counter[str] = Counter()
    unjudged: dict[str, str] = {}
    policy = load_policy(policy_file, predicates)
    for run in each_run(partial(replayed, policy), traces, jobs, run_defaults(policy, now, context)):
        if not isinstance(run, Replayed):
            total.update(bad=1)
            continue
        total.update(runs=1, calls=run.calls, refused=len(run.refused), held_up=bool(run.refused))
        by_rule.update(rule for refusal in run.refused for rule in refusal.rules or ["(no rule)"])
        unjudged |= run.unjudged
        if as_json:
            emit(run.to_dict())
        elif run.refused and not quiet:
            say(printable(f"{run.source}: {run.run}: {len(run.refused)} of {run.calls} calls refused"), "bold red")
            for refusal in run.refused:
                say(f"  #{refusal.index} {printable(refusal.tool[:100])}\n{indent(refusal.message, '    ')}\n")
    if total["runs"] and not as_json:
        for rule, times in by_rule.most_common():
            say(f"{times:>6,}  {printable(rule)}")
        calls, runs = share(total["refused"], total["calls"]), share(total["held_up"], total["runs"])
        say(f"Refused: {calls} calls, in {runs} runs.", "bold")
    for rule, reason in unjudged.items():
        say(printable(f"{rule}: left out, because {reason}."), "yellow", error=as_json)
    if total["bad"]:
        raise InputError(f"{counted(total['bad'], 'input')} could not be replayed.")
    if total["refused"]:
        raise typer.Exit(1)
