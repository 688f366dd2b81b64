"""Where a stored session or project stands. This needs no policy."""

from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

from agentltl_guard.runtime.history import PROJECT_CALLS, RunningCall
from agentltl_guard.runtime.state import PROGRESS, STATUS, Progress, StoredStatus, running_calls
from agentltl_guard.stores.backend import Corrupt
from agentltl_guard.stores.pages import written_at
from agentltl_guard.stores.store import ABANDONED, PROJECT, Store, kind_and_id
from agentltl_guard.stores.transition import stored_records


class Summary(NamedTuple):
    kind: str
    id: str
    status: str  # "open", "stopped", "corrupt", or the outcome of a session that has finished
    project: str | None = None
    updated: str | None = None
    turns: int = 0
    running: tuple[str, ...] = ()  # the tools of its running calls
    cells: int = 0
    rules: tuple[str, ...] = ()


def summary_of(store: Store, scope: str) -> Summary:
    try:
        return store.read(scope, partial(_summary, scope))
    except Corrupt:
        return Summary(*kind_and_id(scope), status="corrupt")


def project_calls(cells: Any) -> dict[int, RunningCall]:
    """The running calls of a project's sessions, by number."""
    listed, abandoned = cells.get(PROJECT_CALLS, {}), cells.get(ABANDONED, ())
    return {call: RunningCall.from_stored(fields) for call, fields in listed.items() if call not in abandoned}


def _summary(scope: str, cells: Any) -> Summary:
    status, progress = StoredStatus(*cells.get(STATUS, ())), cells.get(PROGRESS)
    running = running_calls(cells) | project_calls(cells)
    return Summary(
        *kind_and_id(scope),
        status=status.outcome or ("stopped" if status.stopped else "open"),
        project=cells.get(PROJECT),
        updated=datetime.fromtimestamp(int(written_at(cells.pages.version)), UTC).isoformat(),
        turns=Progress(*progress).turn if progress else 0,
        running=tuple(call.tool for call in running.values()),
        cells=len(cells),
        rules=tuple(id for record in stored_records(cells).values() if record.in_force for id in record.ids),
    )
