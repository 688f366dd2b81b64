"""The calls of a model's turn, from their reservation in the model's order to their execution in any order."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from agentltl_guard.errors import StoreError
from agentltl_guard.integration.approvals import decided_by_person
from agentltl_guard.integration.entries import Entry, Turn, digest_of
from agentltl_guard.integration.needs import modes_in
from agentltl_guard.integration.notes import Notes
from agentltl_guard.integration.records import ApprovalRequest, ToolCall
from agentltl_guard.integration.refusals import as_text, refused_repeat
from agentltl_guard.runtime.decision import Decision, Refused
from agentltl_guard.runtime.questions import Answer
from agentltl_guard.runtime.session import Session
from agentltl_guard.runtime.wrappers.calls import AdmittedCall, Outcome
from agentltl_guard.runtime.wrappers.edits import Bind, Judged, begin_edited

T = TypeVar("T")
ToCall = Callable[[T], ToolCall]  # raises ValueError or `Refused` for a call that cannot run
# What a framework's messages say about a call, by its id: how it ended, that a person declined it, or nothing.
Fate = Callable[[str | None], Outcome | Answer | None]

_MAX_IDLE_AGENTS = 64
_ASKING_MODES = frozenset(["ask", "confirm", "retry"])


class _Outcomes(dict[int, Outcome]):
    """By the call's number. They go into a store only once the framework may run the turn's calls again."""

    may_repeat = False  # a call of the turn has failed or paused


class Turns:
    """The latest turn of one agent. Agents that work in the same session each have their own."""

    __slots__ = ("_unwritten", "agent", "notes", "session")

    def __init__(self, session: Session, notes: Notes, agent: str) -> None:
        self.session, self.notes, self.agent = session, notes, agent
        self._unwritten: Turn | None = None  # a turn whose only call this object is about to judge

    def latest(self) -> Turn | None:
        return self._unwritten or self.notes.turns.get(self.agent)

    def reserve(self, requested: Sequence[T], to_call: ToCall[T], key: str, is_inherited: bool) -> None:
        """A lone call has no rival for its place. It waits until it is about to run, unless a person may be asked."""
        with self.notes.lock:
            self.close_unless_all_ran()
            self.notes.outcomes.pop(self.agent, None)
            if len(requested) < 2 and not _may_ask(self.session):
                turn = Turn(key, [], is_inherited, has_begun=False)
            else:
                turn = Turn(key, self._begin_together(_runnable(requested, to_call)), is_inherited)
            # A turn with a key is reserved from its call's own hook, so `claim` comes next and can write it.
            self._unwritten = turn if key and not turn.has_begun else None
            if self._unwritten is None:
                self.notes.turns[self.agent] = turn

    def _begin_together(self, calls: list[ToolCall]) -> list[Entry]:
        ids = [call.id for call in calls]
        decisions = self.session.begin_turn([(call.tool, call.arguments) for call in calls], ids)
        entries = list(map(Entry.of, calls, decisions))
        if len(set(ids)) < len(ids):
            for entry, call in zip(entries, calls, strict=True):
                entry.digest = digest_of(call)
        return entries

    def claim(self, call: ToolCall, bind: Bind | None) -> Judged | None:
        """Judge a call that is about to run. None if no turn is open. Each execution counts, whatever its id."""
        with self.notes.lock:
            turn = self.latest()
            if turn is None:
                return None
            entry = turn.find(call) if turn.entries else None
            decision, edited = self._judge(turn, entry, call), None
            if entry is None:
                entry = Entry(call.id, call.tool, decision, "refused")
                turn.entries.append(entry)
            if not decision.allowed:
                decision, edited = begin_edited(self.session, decision, call.arguments, bind)
            if entry.state == "used":
                # A repeat is never put to a person, since resuming would run the attempts before it once more.
                entry.asked = None
            if decision.allowed:
                entry.state, entry.decision, entry.outcome = "used", decision, None
            elif entry.state == "used":
                decision = refused_repeat(decision, self._outcome_of(entry))
            elif decision is not entry.decision or entry.digest is None:
                entry.record(call, decision)
            self._save(turn)
            return Judged(decision, edited)

    def _judge(self, turn: Turn, entry: Entry | None, call: ToolCall) -> Decision:
        if entry is not None:
            if entry.state in ("held", "paused") and entry.tool == call.tool:
                return self.session.claim(entry.decision, call.arguments)
            if entry.state in ("asking", "refused") and entry.digest == digest_of(call):
                return entry.decision
            self._give_up(entry)  # a person or a hook has made it another call
            if entry.state == "asking":
                entry.asked = None
                self.session.withdraw(entry.decision)
        has_begun, turn.has_begun = turn.has_begun, True
        return self.session.begin(call.tool, call.arguments, call_id=call.id, hold=True, retry=has_begun)

    def request_for(self, call: ToolCall, *, also_if_used: bool = False) -> ApprovalRequest | None:
        """What a person is, or was, asked about this call."""
        turn = self.latest()
        entry = turn.find(call) if turn is not None else None
        if entry is None or entry.asked is None or (entry.state == "used" and not also_if_used):
            return None
        if entry.state == "asking" and entry.digest != digest_of(call):
            return None  # that was about other arguments
        return entry.asked._replace(call=call)

    def answer(self, call: ToolCall, answer: Answer) -> None:
        """It may be given again, as a resumed run does. A no holds for the rest of the turn."""
        with self.notes.lock:
            turn = self.latest()
            entry = turn.find(call) if turn is not None else None
            if turn is None or entry is None:
                return
            if entry.state == "asking" or (entry.state == "held" and not answer.approved):
                self._give_up(entry)
                entry.record(call, decided_by_person(self.session, call, entry.decision, answer))
                self._save(turn)

    def close_unless_all_ran(self, fate_of: Fate | None = None) -> None:
        """A turn whose calls have all run holds nothing. It can wait to be replaced, which spares a store a write."""
        turn = self.latest()
        for entry in turn.entries if turn is not None else ():
            if entry.state != "used" or entry.outcome:
                self.close(fate_of)
                return

    def close(self, fate_of: Fate | None = None) -> None:
        """The turn is over: hand back the places of the calls that never ran."""
        with self.notes.lock:
            turn = self.latest()
            if turn is None:
                return
            for entry in turn.entries:
                if entry.state != "used":
                    self._close_entry(entry, turn, fate_of(entry.id) if fate_of else None)
            self._unwritten = None
            self.notes.turns.pop(self.agent, None)
            self.notes.outcomes.pop(self.agent, None)

    def _close_entry(self, entry: Entry, turn: Turn, fate: Outcome | Answer | None) -> None:
        ran_elsewhere = entry.state == "paused" or (entry.state == "held" and turn.is_inherited)
        if isinstance(fate, Outcome) and ran_elsewhere:
            self.session.end(entry.decision, fate.result, fate.error)
            if entry.state == "held":
                self.notes.seen.add(entry.id)
        elif isinstance(fate, Answer) and entry.state == "asking":
            decided_by_person(self.session, ToolCall(entry.id, entry.tool, {}), entry.decision, fate)
        else:
            self._give_up(entry)

    def close_all(self) -> None:
        """For every agent. Another may still be at work, so its key stays, or it would reserve its calls again."""
        with self.notes.lock:
            self.close()
            for age, (agent, turn) in enumerate(reversed(self.notes.turns.copy().items())):
                for entry in turn.entries:
                    self._give_up(entry)
                self.notes.outcomes.pop(agent, None)
                if age >= _MAX_IDLE_AGENTS:
                    self.notes.turns.pop(agent, None)
                elif turn.entries:
                    self.notes.turns[agent] = Turn(turn.key, [], turn.is_inherited)

    def keep_outcome(self, number: int, outcome: Outcome) -> bool:
        """For telling the model, if a repeat of the call is refused. True if `store_outcomes` is due."""
        outcomes = self._outcomes()
        outcomes[number] = outcome
        if outcome.error is not None:
            outcomes.may_repeat = True
        return outcomes.may_repeat and self.notes.is_stored

    def store_outcomes(self) -> None:
        # The tool has run, and its result must not be lost for the sake of this.
        with self.notes.lock, suppress(StoreError):
            if (turn := self.latest()) is not None:
                self._save(turn)

    def pause(self, call: AdmittedCall) -> None:
        """The tool itself has paused the run. The call stays counted, and `claim` takes it up again."""
        if not call.is_running():
            return
        with self.notes.lock:
            turn = self.latest()
            entries = turn.entries if turn is not None else []
            entry = next((each for each in entries if each.decision.call == call.decision.call), None)
            if turn is None or entry is None:
                self.session.settle(call.decision)
                return
            entry.state = "paused"
            self._outcomes().may_repeat = True
            self._save(turn)

    def _outcomes(self) -> _Outcomes:
        outcomes: _Outcomes = self.notes.outcomes.setdefault(self.agent, _Outcomes())
        return outcomes

    def _outcome_of(self, entry: Entry) -> Outcome | None:
        outcome = self._outcomes().get(entry.decision.call)
        return entry.outcome if outcome is None else as_text(outcome)

    def _give_up(self, entry: Entry) -> None:
        if entry.state == "held":
            self.session.release(entry.decision)
        elif entry.state == "paused":
            self.session.settle(entry.decision)

    def _save(self, turn: Turn) -> None:
        if self.notes.is_stored and self._outcomes().may_repeat:
            for entry in turn.entries:
                entry.outcome = self._outcome_of(entry)
        self.notes.turns[self.agent], self._unwritten = turn, None


def _runnable(requested: Sequence[T], to_call: ToCall[T]) -> list[ToolCall]:
    calls = []
    for each in requested:
        with suppress(ValueError, Refused):
            calls.append(to_call(each))
    return calls


def _may_ask(session: Session) -> bool:
    """A shell line that cannot be read is put to a person under any mode."""
    policy, tools = session._shared.policy, session._shared.tools.schemas
    has_shell = not tools.keys().isdisjoint(policy.shell_tools)
    return has_shell or not _ASKING_MODES.isdisjoint(modes_in(policy))
