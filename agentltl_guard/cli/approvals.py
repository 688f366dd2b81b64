"""`approvals`: see and answer the calls that wait for a person."""

import json
import time
from typing import Annotated, Any

import typer

from agentltl_guard.cli.output import emit, say
from agentltl_guard.cli.stores import StoreUrl, existing_store
from agentltl_guard.errors import InputError

approvals = typer.Typer(help="List, approve and decline the calls that wait for a person.", no_args_is_help=True)

Id = Annotated[str, typer.Argument(help="The approval's id, as `approvals list` prints it.")]
By = Annotated[str | None, typer.Option(help="Who answers, for the audit log. By default, your login name.")]


@approvals.command("list")
def list_approvals(
    store: StoreUrl, as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines.")] = False
) -> None:
    """The approvals that wait, oldest first."""
    from agentltl_guard.runtime.approvals import waiting_in_store

    now = time.time()
    waiting = waiting_in_store(existing_store(store), now)
    for approval in waiting:
        if as_json:
            emit(approval.to_json())
        else:
            minutes_left = round((approval.expires_at - now) / 60)
            say(f"{approval.id}  session {approval.session!r}  lapses in {minutes_left} min", "bold")
            say("\n".join(f"  {line}" for line in approval.prompt.split("\n")))
    if not (waiting or as_json):
        say("Nothing waits for an answer.")


@approvals.command()
def approve(
    store: StoreUrl,
    id: Id,
    by: By = None,
    note: Annotated[str, typer.Option(help="Kept with the answer.")] = "",
    arguments: Annotated[str | None, typer.Option(help="All the arguments to approve instead, as JSON.")] = None,
) -> None:
    """Let a call pass once, when the agent makes it again."""
    tool = _answer(store, id, True, by, note, None if arguments is None else _json_object(arguments))
    say(f"Approved {tool!r}.")


@approvals.command()
def decline(
    store: StoreUrl, id: Id, by: By = None, note: Annotated[str, typer.Option(help="The model reads this.")] = ""
) -> None:
    """Refuse a call."""
    say(f"Declined {_answer(store, id, False, by, note, None)!r}.")


def _answer(url: str, id: str, approved: bool, by: str | None, note: str, arguments: dict[str, Any] | None) -> str:
    """Returns the tool that was asked about."""
    from agentltl_guard.runtime.approvals import answer_in_store
    from agentltl_guard.runtime.questions import Answer

    answer = Answer(approved, by or _login_name(), note, arguments)
    _, question = answer_in_store(existing_store(url), id, answer, time.time())
    return question.tool


def _login_name() -> str | None:
    import getpass

    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        return None


def _json_object(text: str) -> dict[str, Any]:
    try:
        arguments = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"--arguments is not JSON: {error}.") from None
    if not isinstance(arguments, dict):
        raise InputError('--arguments must be a JSON object, such as {"amount": 90}.')
    return arguments
