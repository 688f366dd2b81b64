"""A session's cells were written under some policy, which may not be the one in force. This joins the two."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from agentltl_guard.automata.keys import Key
from agentltl_guard.errors import StoreError
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime.context import Context
from agentltl_guard.runtime.history import PROJECT_CALLS, RunningCall
from agentltl_guard.runtime.lines import number_of
from agentltl_guard.runtime.state import PROGRESS, Options, Progress, SessionState, running_calls
from agentltl_guard.stores import edits
from agentltl_guard.stores.codec import decode, encode
from agentltl_guard.stores.snapshot_format import snapshot_cells, snapshot_of
from agentltl_guard.stores.store import ABANDONED

Cells = dict[Key, Any]


def load(
    policy: Policy, options: Options, context: Context | None, cells: Cells, project_cells: Cells | None
) -> SessionState:
    """The session that these cells hold."""
    state = SessionState.load(policy, options, cells, project_cells, context)
    _adopt_policy(state)
    project = state.history.project
    if project is not None and (abandoned := project.data.get(ABANDONED)):  # their sessions were deleted
        state.history.settle_project_calls(lambda call, running: call in abandoned, state.now())
        project.put(ABANDONED, None)
        state.history.keep()
    return state


def restart_rule(state: SessionState, rule: str) -> None:
    history = state.history
    state.save()
    revise = partial(_revise_running, state)
    _go_by(state, edits.restart_rule(state.policy, history.session, history.project, revise, rule))


def _adopt_policy(state: SessionState) -> None:
    history = state.history
    _go_by(state, edits.adopt_policy(state.policy, history.session, history.project, partial(_revise_running, state)))


def _go_by(state: SessionState, adoption: edits.Adoption) -> None:
    state.adoption = adoption
    state.running = running_calls(state.history.session.data)
    state.set_status(unsettled=adoption.unsettled)
    if adoption.has_absent_rules:
        state.history.witness = edits.note_event
        state.fast = False


def _revise_running(state: SessionState, scope: str, revise: edits.Revision) -> None:
    """Replace the facts of the running calls in one scope's cells."""
    program, session, project = state.program, state.history.session, state.history.project

    def revised(call: int, running: RunningCall) -> RunningCall:
        if running.commands is None:
            return running._replace(facts=revise(call, running.tool, program.calls[running.tool], running.facts))
        commands = tuple(
            command._replace(
                facts=revise(number_of(call, index), command.tool, program.commands[command.tool], command.facts)
            )
            for index, command in enumerate(running.commands)
        )
        facts = revise(running.event_number(call), running.tool, program.lines[running.tool], running.facts)
        return running._replace(facts=facts, commands=commands)

    if scope == "project" and project is not None:
        listed = state.history.project_calls()
        project.put(PROJECT_CALLS, {call: revised(call, running) for call, running in listed.items()} or None)
    elif scope == "session" and (own := running_calls(session.data)):
        running = {call: revised(call, each) for call, each in own.items()}
        session.put(PROGRESS, Progress(*session.data[PROGRESS])._replace(running=running))


def move_cells(cells: Cells, scope: str, old: Policy, new: Policy) -> None:
    """Prepare cells in memory for `load` under a new policy.

    They hold states of the old policy's automata, and a trip through text gives them those of the new one.
    """
    with_record = {**edits.policy_cells(old, scope), **cells}
    cells.update({key: decode(encode(value), new.program.machines) for key, value in with_record.items()})


def snapshot(state: SessionState) -> dict[str, Any]:
    cells = dict(state.history.session.data.items())
    return snapshot_of({**edits.policy_cells(state.policy, "session"), **cells, **state.own_cells()})


def restore(state: SessionState, data: Mapping[str, Any]) -> None:
    """Replace a session that has not begun by the one in a snapshot."""
    restored = snapshot_cells(data, state.program.machines)
    if PROGRESS not in restored:
        raise StoreError("The snapshot is incomplete.")
    cells = state.history.session.data
    cells.clear()
    for key, value in restored.items():
        cells[key] = value
    given = {name: value for name, value in state.context.items() if value is not None}
    state.read_cells()
    state.give_context(given or None)
    _adopt_policy(state)
