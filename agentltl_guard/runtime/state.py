"""All that one session knows, and how it is kept in cells. The functions that decide events work on this."""

import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from agentltl_guard.automata.events import EventFacts
from agentltl_guard.automata.keys import Key
from agentltl_guard.errors import StoreError
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime.confirmations import Confirmations
from agentltl_guard.runtime.context import Context, agreed_context
from agentltl_guard.runtime.history import History, RunningCall
from agentltl_guard.runtime.lines import number_of
from agentltl_guard.runtime.questions import QUESTIONS, Question, Questions, stored_questions
from agentltl_guard.runtime.tools import KnownTools

PROGRESS: Key = ("head",)  # changes with every call
STATUS: Key = ("standing",)  # seldom changes
CONFIRMATIONS: Key = ("confirmations",)
CONTEXT: Key = ("context",)

CALL_NUMBER_STEP = 1024  # leaves room for the commands of a shell line
APPROVAL_TTL = 3600.0


class Options(NamedTuple):
    """How a session is run. These belong to the process, and are not stored."""

    clock: Callable[[], float] = time.time
    enforces: bool = True  # if not, every event is recorded and only reported, as in a recorded run
    shadow: bool = False  # judge as if enforcing, but let everything through
    lease: float | None = None  # a call that has run for this many seconds is settled
    approval_ttl: float = APPROVAL_TTL
    has_approver: bool = False
    ask_when_unknown: bool = False  # ask a person where only an unknown argument would have a call refused
    tools: KnownTools | None = None  # for the advice in refusals
    sees_user: bool = True  # whether the user's messages can reach the session
    directory: str | None = None  # where shell lines start
    fast_paths: bool = True  # they change no verdict, which a test proves by switching them off


class Status(NamedTuple):
    """What can refuse an event whatever the rules say of it."""

    outcome: str | None = None  # once the session has finished
    stopped: tuple[str, ...] = ()  # the rules that stopped the session
    unsettled: tuple[str, ...] = ()  # edited rules whose stored state cannot be carried over
    fault: str = ""  # why no verdict is sure any more


CLEAR = Status()


class Progress(NamedTuple):
    """The cell `PROGRESS`. `SessionState` describes the fields."""

    turn: int
    last_call: int
    rewritten_turn: int
    interrupted_turn: int
    running: dict[int, Any]


class StoredStatus(NamedTuple):
    """The cell `STATUS`."""

    outcome: str | None = None
    stopped: tuple[str, ...] = ()
    fault: str = ""
    settled: tuple[int, ...] = ()
    approved: Mapping[str, tuple[str, ...]] = {}  # only in format 1: the rules waived, by fingerprint
    warned: Mapping[str, int] = {}
    retried: Mapping[str, int] = {}


_NEW_STATUS = StoredStatus()
_NO_CONFIRMATIONS = Confirmations()


class SessionState:
    """One session. It has no lock and does no I/O, so live guards, stores and scoring all share it."""

    __slots__ = (
        "adoption",
        "confirmations",
        "context",
        "fast",
        "has_deadlines",
        "history",
        "interrupted_turn",
        "last_call",
        "look_ahead",
        "misnamed",
        "options",
        "policy",
        "program",
        "questions",
        "retried",
        "rewritten_turn",
        "running",
        "settled",
        "status",
        "timed",
        "turn",
        "warned",
    )

    def __init__(
        self,
        policy: Policy,
        options: Options,
        cells: dict[Key, Any] | None = None,
        project_cells: dict[Key, Any] | None = None,
        context: Context | None = None,
    ) -> None:
        """A session in which nothing has happened. `load` goes on from cells that hold one."""
        program = policy.program
        if project_cells is None and program.project.machines:
            project_cells = {}
        self.policy = policy
        self.program = program
        self.options = options
        self.history = History(program, {} if cells is None else cells, project_cells)
        self.look_ahead = policy.look_ahead if options.enforces else None
        self.timed = program.timed or options.lease is not None  # whether events need the time
        self.misnamed = options.tools.misnamed if options.tools else ()  # it is filled as calls arrive
        self.has_deadlines = bool(program.session.with_deadlines)
        # The fast paths know only the session's own monitor, and no leases.
        self.fast = options.fast_paths and project_cells is None and not options.lease

        self.status = CLEAR
        self.adoption: Any = None  # what became of each rule's state when the cells were loaded
        self.running: dict[int, RunningCall] = {}
        self.last_call = int.from_bytes(os.urandom(6)) * CALL_NUMBER_STEP  # so that no two sessions share a number
        self.settled: tuple[int, ...] = ()  # calls that were ended for them, whose own ending is no longer an error
        self.turn = 0
        self.rewritten_turn = 0  # the last turn in which a held call was changed or taken out
        self.interrupted_turn = 0  # the last turn in which something happened that was not part of it

        self.warned = _NEW_STATUS.warned  # the turn in which an event was warned, by its fingerprint
        self.retried = _NEW_STATUS.retried  # how often each `retry` rule has refused
        self.questions: Questions = ()
        self.confirmations = _NO_CONFIRMATIONS
        self.context: Context = {}
        if context is not None or policy.context:
            self.give_context(context)

    def now(self, commit: bool = True) -> float:
        """Reading a clock takes time, so a policy that has no use for it gets 0. Call this before any other write."""
        if not self.timed:
            return 0.0
        now = self.options.clock()
        if self.program.timed:
            now = self.history.advance_clock(now)
            if commit:
                self.history.keep()
        return now

    def set_status(self, **changes: Any) -> None:
        status = self.status._replace(**changes)
        self.status = CLEAR if status == CLEAR else status  # so that `is CLEAR` is a complete test
        if status.outcome is not None:
            self.history.close()
            self.fast = False

    def give_context(self, given: Context | None) -> None:
        """Raises SessionError if the session already has another one, or has made calls without."""
        is_fixed = self.turn or any(value is not None for value in self.context.values())
        self.context = agreed_context(self.context if is_fixed else {}, given, self.policy.context)
        for monitor in self.history.monitors:
            monitor.context = self.context

    def running_facts(self) -> Iterator[tuple[int, str, EventFacts]]:
        """The number, tool and facts of each running call, and of each command that those calls carry."""
        for call, running in self.running.items():
            yield running.event_number(call), running.tool, running.facts
            for index, command in enumerate(running.commands or ()):
                yield number_of(call, index), command.tool, command.facts

    @contextmanager
    def unenforced(self) -> Iterator[None]:
        """Inside the block, events are recorded whatever they break."""
        options, look_ahead = self.options, self.look_ahead
        self.options, self.look_ahead = options._replace(enforces=False, shadow=False), None
        try:
            yield
        finally:
            self.options, self.look_ahead = options, look_ahead

    def own_cells(self) -> dict[Key, Any]:
        """What the session knows besides the state of its rules. None stands for no cell."""
        progress = Progress(self.turn, self.last_call, self.rewritten_turn, self.interrupted_turn, dict(self.running))
        status = StoredStatus(
            self.status.outcome, self.status.stopped, self.status.fault, self.settled, {}, self.warned, self.retried
        )
        return {
            PROGRESS: progress,
            STATUS: None if status == _NEW_STATUS else status,
            QUESTIONS: self.questions or None,
            CONFIRMATIONS: None if self.confirmations == _NO_CONFIRMATIONS else self.confirmations,
            CONTEXT: json.dumps(self.context) if self.context else None,
        }

    def save(self) -> None:
        """Write the whole session into its cells."""
        for key, value in self.own_cells().items():
            self.history.session.put(key, value)
        self.history.keep()

    @classmethod
    def load(
        cls,
        policy: Policy,
        options: Options,
        cells: dict[Key, Any],
        project_cells: dict[Key, Any] | None = None,
        context: Context | None = None,
    ) -> "SessionState":
        """Go on from cells that `save` wrote. Empty cells give a new session."""
        state = cls(policy, options, cells, project_cells)
        state.timed = True  # another worker may have a lease, and must not take this one's calls for ancient
        try:
            state.read_cells()
        except (TypeError, ValueError, AttributeError) as error:
            raise StoreError(f"Stored state is corrupt ({type(error).__name__}).") from None
        state.give_context(context)
        return state

    def read_cells(self) -> None:
        cells = self.history.session.data
        if fields := cells.get(PROGRESS):
            self.turn, self.last_call, self.rewritten_turn, self.interrupted_turn, _ = Progress(*fields)
        self.running = running_calls(cells)
        status = StoredStatus(*cells.get(STATUS, ()))
        self.set_status(outcome=status.outcome, stopped=status.stopped, fault=status.fault)
        self.settled, self.warned, self.retried = status.settled, status.warned, status.retried
        self.confirmations = Confirmations(*cells.get(CONFIRMATIONS, ()))
        self.context = json.loads(cells.get(CONTEXT, "{}"))
        self.questions = stored_questions(cells)
        for fingerprint, rules in status.approved.items():  # they had no time, so theirs starts now
            now = self.options.clock()
            granted = Question(fingerprint, fingerprint, rules, now, now + self.options.approval_ttl, "approved")
            self.questions += (granted,)


def running_calls(cells: Mapping[Key, Any]) -> dict[int, RunningCall]:
    """Those of a stored session, by number."""
    fields = cells.get(PROGRESS)
    running = Progress(*fields).running if fields else {}
    return {call: RunningCall.from_stored(each) for call, each in running.items()}
