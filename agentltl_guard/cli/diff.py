"""`diff`: what an edit of a policy changes."""

import shlex
from collections import Counter
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agentltl_guard.cli.output import emit, say
from agentltl_guard.cli.policies import PredicatesModule, load_policy
from agentltl_guard.cli.runs import Context, Jobs, Now, Quiet, each_run, run_defaults
from agentltl_guard.cli.stores import existing_store
from agentltl_guard.errors import InputError, printable

if TYPE_CHECKING:
    from agentltl_guard.policy.rules import Policy
    from agentltl_guard.traces.events import Defaults

# What becomes of a rule's state, by its `Fate`.
_FATES = {
    "carried": "goes on from what it has recorded",
    "new": "starts from now",
    "afresh": "starts from now, so what it asks for must be done again",
    "unsettled": "refuses the calls that concern it, until a person restarts it",
}
_COLOURS = {"added": "green", "removed": "red", "changed": "yellow"}
_MAX_NAMED = 5


def diff(
    old_file: Annotated[Path, typer.Argument(metavar="OLD", help="The policy in use.")],
    new_file: Annotated[Path, typer.Argument(metavar="NEW", help="The edited policy.")],
    traces: Annotated[list[str] | None, typer.Argument(metavar="[TRACE]...", help="Runs to replay under both.")] = None,
    store: Annotated[str | None, typer.Option(metavar="URL", help="Say what would happen to its sessions.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON line for each finding.")] = False,
    quiet: Quiet = False,
    jobs: Jobs = 1,
    now: Now = None,
    context: Context = None,
    predicates: PredicatesModule = None,
) -> None:
    """Say what an edit of a policy changes. Exit 1 if a recorded call changes verdict, or a session needs a person."""
    old, new = load_policy(old_file, predicates), load_policy(new_file, predicates)
    _show_rules(old, new, as_json)
    needs_a_look = False
    if store is not None:
        needs_a_look = _show_sessions(store, new, new_file, as_json)
    if traces:
        needs_a_look |= _show_calls(old, new, traces, run_defaults(new, now, context), jobs, as_json, quiet)
    if needs_a_look:
        raise typer.Exit(1)


def _show_rules(old: "Policy", new: "Policy", as_json: bool) -> None:
    from agentltl_guard.changes.policies import changed_rules, changed_settings

    settings, changes = changed_settings(old, new), changed_rules(old, new)
    if as_json:
        for setting in settings:
            emit({"type": "setting", "details": [setting]})
        for change in changes:
            emit({"type": "rule", **change._asdict()})
        return
    if not (settings or changes):
        say("The policies say the same.")
    for setting in settings:
        say(printable(setting))
    for change in changes:
        say(printable(f"{change.change} {change.rule}"), f"bold {_COLOURS[change.change]}")
        for detail in change.details:
            say(f"  {printable(detail)}")
        if change.fate in _FATES:
            say(f"  In open sessions it {_FATES[change.fate]}.")


def _show_sessions(url: str, policy: "Policy", policy_file: Path, as_json: bool) -> bool:
    """Returns whether some session or project would wait for a person."""
    from agentltl_guard.changes.sessions import effects
    from agentltl_guard.stores.succession import Fate
    from agentltl_guard.traces.tables import counted

    found = list(effects(existing_store(url), policy))
    needs_a_person = any(Fate.UNSETTLED in effect.fates.values() for effect in found)
    if as_json:
        for effect in found:
            emit({"type": effect.kind, "id": effect.id, "fates": effect.fates})
        return needs_a_person

    ids: dict[tuple[str, Fate, str], list[str]] = {}
    for effect in found:
        for rule, fate in effect.fates.items():
            ids.setdefault((rule, fate, effect.kind), []).append(effect.id)
    kinds = Counter(effect.kind for effect in found)
    say(f"\nThe store has {counted(kinds['session'], 'open session')}.", "bold")
    for (rule, fate, kind), affected in sorted(ids.items()):
        named = ", ".join(map(repr, affected[:_MAX_NAMED])) + (", …" if len(affected) > _MAX_NAMED else "")
        say(printable(f"  In {counted(len(affected), kind)} ({named}), {rule} {_FATES[fate]}."))
    if needs_a_person:
        say("To give up what those rules have recorded, once the new policy is in use:")
        # The URL is left out, since it may hold a password.
        say(printable(f"  agentltl-guard sessions restart-rule STORE --all --policy {shlex.quote(str(policy_file))}"))
    else:
        say("None needs a person.")
    return needs_a_person


def _show_calls(
    old: "Policy", new: "Policy", traces: list[str], defaults: "Defaults", jobs: int, as_json: bool, quiet: bool
) -> bool:
    """Returns whether some call changes verdict."""
    from agentltl_guard.changes.verdicts import ComparedRun, compare_run
    from agentltl_guard.traces.tables import counted, share

    total: Counter[str] = Counter()
    by_change: Counter[str] = Counter()
    unjudged: dict[str, str] = {}
    for run in each_run(partial(compare_run, old, new), traces, jobs, defaults):
        if not isinstance(run, ComparedRun):
            total.update(bad=1)
            continue
        total.update(runs=1, calls=run.calls, changed_calls=len(run.changed), changed_runs=bool(run.changed))
        unjudged |= run.unjudged
        if run.changed and not (as_json or quiet):
            say("\n" + printable(f"{run.source}: {run.run}"), "bold")
        for call in run.changed:
            change = f"{call.old_action} -> {call.new_action} ({', '.join(call.rules) or 'no rule'})"
            by_change[change] += 1
            if as_json:
                emit({"type": "call", "source": run.source, "run": run.run, **call._asdict()})
            elif not quiet:
                say(printable(f"  #{call.call} {call.tool[:100]}: {change}"))
    if total["runs"] and not as_json:
        calls, runs = share(total["changed_calls"], total["calls"]), share(total["changed_runs"], total["runs"])
        say(f"\nThe verdict changes for {calls} calls, in {runs} runs.", "bold")
        for change, times in by_change.most_common():
            say(f"{times:>6,}  {printable(change)}")
    for rule, reason in unjudged.items():
        say(printable(f"{rule}: left out, because {reason}."), "yellow", error=as_json)
    if total["bad"]:
        raise InputError(f"{counted(total['bad'], 'input')} could not be replayed.")
    return bool(total["changed_calls"])
