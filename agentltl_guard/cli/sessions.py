"""`sessions`: look at and look after what a store holds."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from agentltl_guard.cli.output import emit, say
from agentltl_guard.cli.policies import PredicatesModule, load_policy
from agentltl_guard.cli.stores import StoreUrl, existing_store
from agentltl_guard.errors import InputError, StoreError, did_you_mean, printable
from agentltl_guard.traces.tables import counted

if TYPE_CHECKING:
    from agentltl_guard.runtime.session import Session
    from agentltl_guard.stores.store import Store

sessions = typer.Typer(help="List, show, settle and delete stored sessions.", no_args_is_help=True)

Id = Annotated[str, typer.Argument(help="The session's id.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]
IsProject = Annotated[bool, typer.Option("--project", help="The id is that of a project.")]
_POLICY = typer.Option("--policy", metavar="FILE", help="The policy that the workers run.")


@sessions.command("list")
def list_sessions(url: StoreUrl, as_json: AsJson = False) -> None:
    """One line for each session and project."""
    from agentltl_guard.changes.summaries import summary_of

    store = existing_store(url)
    for scope in sorted(store.versions("session", "anonymous", "project")):
        summary = summary_of(store, scope)
        if as_json:
            emit(summary._asdict())
        else:
            turns = counted(summary.turns, "turn")
            line = f"{summary.kind} {summary.id!r}  {summary.status}  {turns}  updated {summary.updated}"
            say(f"{line}  {len(summary.running)} running" if summary.running else line)


@sessions.command()
def show(url: StoreUrl, id: Id, project: IsProject = False, as_json: AsJson = False) -> None:
    """Where one session stands."""
    from agentltl_guard.changes.summaries import summary_of

    found = _find(url, id, project)
    fields = summary_of(found.store, found.scope)._asdict()
    if as_json:
        emit(fields)
        return
    for name, value in fields.items():
        say(f"{name}: {list(value) if isinstance(value, tuple) else value!r}")


@sessions.command()
def delete(url: StoreUrl, id: Id, project: IsProject = False) -> None:
    """Delete a session, so that its id and its limits start afresh. Its running calls are settled in its project."""
    from agentltl_guard.runtime.state import running_calls

    found = _find(url, id, project)
    if not found.store.delete(found.scope, found.version, running_calls):
        raise StoreError("It is in use right now. Try again.")
    say(f"Deleted {id!r}.")


@sessions.command()
def prune(url: StoreUrl, older_than: Annotated[str, typer.Option(help="Such as 12h or 30d.")]) -> None:
    """Delete the sessions that have been idle for this long. Projects stay."""
    from agentltl_guard.runtime.state import running_calls
    from agentltl_guard.values.times import seconds

    deleted = existing_store(url).expire(seconds(older_than) or 0, running_calls)
    say(f"Deleted {counted(deleted, 'session')}.")


@sessions.command()
def settle(
    url: StoreUrl,
    id: Id,
    policy: Annotated[Path | None, _POLICY] = None,
    project: IsProject = False,
    predicates: PredicatesModule = None,
) -> None:
    """End the running calls of a session or project whose workers have died. They stay counted and unlock nothing."""
    if project:
        found = _find(url, id, is_project=True)
        say(f"Settled {counted(found.store.transact(found.scope, _abandon_calls), 'call')}.")
        return
    if policy is None:
        raise InputError("To settle a session's calls, give its policy with --policy FILE.")
    session = _session(url, id, policy, predicates)
    calls = session.running()
    for call in calls:
        session.settle(call)
    say(f"Settled {counted(len(calls), 'call')}.")


@sessions.command()
def restart_rule(
    url: StoreUrl,
    policy: Annotated[Path, _POLICY],
    names: Annotated[list[str] | None, typer.Argument(metavar="[ID] [RULE]", help="A session, and a rule.")] = None,
    everywhere: Annotated[bool, typer.Option("--all", help="All sessions and projects, in place of ID.")] = False,
    predicates: PredicatesModule = None,
) -> None:
    """Let an edited rule start from now, giving up what its earlier version had recorded.

    With --all, RULE may be left out, for every rule that waits for a person.
    """
    match names or [], everywhere:
        case [id, rule], False:
            _session(url, id, policy, predicates).restart_rule(rule)
            say(f"Rule {rule!r} starts from now.")
        case [rule], True:
            _restart_everywhere(url, policy, predicates, rule)
        case [], True:
            _restart_everywhere(url, policy, predicates, None)
        case _:
            raise InputError("Give a session and a rule, or --all and at most a rule.")


def _restart_everywhere(url: str, policy: Path, predicates: str | None, rule: str | None) -> None:
    from agentltl_guard.changes.sessions import restart_everywhere

    restarted = 0
    for effect in restart_everywhere(existing_store(url), load_policy(policy, predicates), rule):
        say(printable(f"{effect.kind} {effect.id!r}: {', '.join(effect.fates)}"))
        restarted += 1
    say(f"Restarted rules in {restarted} session(s) or project(s).")


def _abandon_calls(project_cells: Any) -> int:
    from agentltl_guard.changes.summaries import project_calls
    from agentltl_guard.stores.store import abandon

    calls = project_calls(project_cells)
    abandon(calls, project_cells)
    return len(calls)


class _Found(NamedTuple):
    store: "Store"
    scope: str
    version: str


def _find(url: str, id: str, is_project: bool = False) -> _Found:
    from agentltl_guard.stores.store import kind_and_id, scope_name

    store, kind = existing_store(url), "project" if is_project else "session"
    versions, scope = store.versions(kind), scope_name(kind, id)
    if scope not in versions:
        ids = [kind_and_id(each)[1] for each in list(versions)[:1000]]
        raise StoreError(f"The store has no {kind} {id!r}.{did_you_mean(id, ids)}")
    return _Found(store, scope, versions[scope])


def _session(url: str, id: str, policy: Path, predicates: str | None) -> "Session":
    from agentltl_guard.runtime.guard import Guard

    _find(url, id)
    return Guard(load_policy(policy, predicates), store=url).session(id)
