"""How far a long job has come: a bar in a terminal, and a line now and then in a log."""

from collections.abc import Callable
from time import monotonic
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

from agentltl_guard.cli import output
from agentltl_guard.traces.tables import counted

# A job that ends sooner shows nothing.
SECONDS_BEFORE_BAR = 1.0
_SECONDS_BETWEEN_DRAWS = 0.1
_SECONDS_BETWEEN_LOG_LINES = 10.0


class ProgressBar:
    """Counts what `noun` names. `share_done` gives a number from 0 to 1, or None for input of unknown size."""

    def __init__(self, share_done: Callable[[], float | None], noun: str) -> None:
        self._noun = noun
        self._share_done = share_done
        self._console = Console(stderr=True)
        self._progress = Progress(
            "{task.description}",
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            console=self._console,
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._progress.add_task("", total=None)
        self._count = 0
        self._due = monotonic() + (SECONDS_BEFORE_BAR if self._console.is_interactive else _SECONDS_BETWEEN_LOG_LINES)

    def advance(self) -> None:
        self._count += 1
        if monotonic() < self._due:
            return
        if not self._console.is_interactive:
            output.say(f"{self._noun}s so far: {self._count:,}", error=True)
            self._due = monotonic() + _SECONDS_BETWEEN_LOG_LINES
            return
        share = self._share_done()
        total = None if share is None else 1
        description = counted(self._count, self._noun)
        self._progress.update(self._task, description=description, total=total, completed=share)
        self._progress.start()
        self._progress.refresh()
        self._due = monotonic() + _SECONDS_BETWEEN_DRAWS

    def _wipe(self) -> None:
        if self._progress.live.is_started:
            self._progress.stop()

    def __enter__(self) -> Self:
        output.before_printing.append(self._wipe)
        return self

    def __exit__(self, *_: object) -> None:
        output.before_printing.remove(self._wipe)
        self._wipe()
