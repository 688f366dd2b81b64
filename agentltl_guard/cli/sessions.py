"""`sessions`: look at and look after what a store holds."""

import json
import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from agentltl_guard.cli.output import emit, say
from agentltl_guard.errors import StoreError, did_you_mean

if TYPE_CHECKING:
    from agentltl_guard.runtime.session import Session
    from agentltl_guard.stores.backend import Backend

sessions = typer.Typer(help="List, show, settle and delete stored sessions.", no_args_is_help=True)

Store = Annotated[str, typer.Argument(help="sqlite:///file.db or redis://host:port")]
Id = Annotated[str, typer.Argument(help="The session's id.")]
PolicyFile = Annotated[str, typer.Option("--policy", help="The policy that the session runs under.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]
IsProject = Annotated[bool, typer.Option("--project", help="The id is that of a project.")]


def _open(url: str) -> "tuple[Backend, dict[str, str]]":
    from agentltl_guard.stores.store import open_store

    backend = open_store(url, must_exist=True).backend
    return backend, backend.versions()


def _find(url: str, id: str, kind: str = "session") -> "tuple[Backend, str, str]":
    from agentltl_guard.stores.store import scope_name

    (backend, versions), scope = _open(url), scope_name(kind, id)
    if scope not in versions:
        ids = [each.partition(":")[2] for each in versions if each.startswith(kind)]
        raise StoreError(f"The store has no {kind} {id!r}.{did_you_mean(id, ids[:1000])}")
    return backend, scope, versions[scope]


def _summary(backend: "Backend", scope: str) -> dict[str, Any]:
    from agentltl_guard.stores.cells import StoredCells
    from agentltl_guard.stores.edits import RULES
    from agentltl_guard.stores.pages import written_at
    from agentltl_guard.stores.snapshots import HEAD, STANDING
    from agentltl_guard.stores.store import PROJECT

    cells, (kind, _, name) = StoredCells(backend, scope, {}), scope.partition(":")
    cells.open()
    turns, *_, calls = cells.get(HEAD, (0, {}))
    outcome, stopped, *_ = cells.get(STANDING, (None, ()))
    return {
        "kind": kind,
        "id": json.loads(f'"{name}"'),
        "project": cells.get(PROJECT),
        "status": outcome or ("stopped" if stopped else "open"),
        "updated": datetime.fromtimestamp(written_at(cells.pages.version), UTC).isoformat(),
        "turns": turns,
        "running": [running[0] for running in calls.values()],
        "cells": len(cells),
        "rules": [id for ids, *_, in_force in cells.get(RULES, {}).values() if in_force for id in ids],
    }


def _session(url: str, id: str, policy: str) -> "Session":
    from agentltl_guard.runtime.guard import Guard

    _find(url, id)
    return Guard.from_file(policy, store=url).session(id)


@sessions.command("list")
def list_sessions(store: Store, as_json: Json = False) -> None:
    """One line for each session and project."""
    backend, versions = _open(store)
    for summary in (_summary(backend, scope) for scope in sorted(versions)):
        line = "{kind} {id!r}  {status}  {turns} turns  updated {updated}".format_map(summary)
        emit(summary) if as_json else say(line + f"  {len(summary['running'])} running" * bool(summary["running"]))


@sessions.command()
def show(store: Store, id: Id, project: IsProject = False, as_json: Json = False) -> None:
    """Where one session stands."""
    summary = _summary(*_find(store, id, "project" if project else "session")[:2])
    emit(summary) if as_json else say("\n".join(f"{name}: {value!r}" for name, value in summary.items()))


@sessions.command()
def delete(store: Store, id: Id, project: IsProject = False) -> None:
    """Delete a session, so that its id and its limits start afresh."""
    from agentltl_guard.stores.backend import Change

    backend, scope, version = _find(store, id, "project" if project else "session")
    backend.commit([Change(scope, version, {}, True)])
    say(f"Deleted {id!r}.")


@sessions.command()
def prune(store: Store, older_than: Annotated[str, typer.Option(help="Such as 12h or 30d.")]) -> None:
    """Delete the sessions that have been idle for this long. Projects stay."""
    from agentltl_guard.logic.targets import seconds
    from agentltl_guard.stores.backend import Change
    from agentltl_guard.stores.pages import written_at

    before, (backend, versions) = time.time() - (seconds(older_than) or 0), _open(store)
    idle = (scope for scope in versions if not scope.startswith("project:") and written_at(versions[scope]) < before)
    changes = [Change(scope, versions[scope], {}, True) for scope in idle]
    backend.commit(changes)
    say(f"Deleted {len(changes)} session(s).")


@sessions.command()
def settle(store: Store, id: Id, policy: PolicyFile) -> None:
    """End the session's running calls, whose process has died. They stay counted and unlock nothing."""
    session = _session(store, id, policy)
    calls = session.running()
    for call in calls:
        session.settle(call)
    say(f"Settled {len(calls)} call(s).")


@sessions.command()
def restart_rule(store: Store, id: Id, rule: str, policy: PolicyFile) -> None:
    """Let an edited rule start from now, giving up what its earlier version had recorded."""
    _session(store, id, policy).restart_rule(rule)
    say(f"Rule {rule!r} starts from now.")
