"""The moments of an agent's loop, as a framework's hooks report them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from agentltl_guard.integration import dialogue
from agentltl_guard.integration.approvals import decided_by_person
from agentltl_guard.integration.callbacks import OpenCalls
from agentltl_guard.integration.executions import Execution
from agentltl_guard.integration.notes import notes_of
from agentltl_guard.integration.records import ApprovalRequest, Ask, Finish, OpenCall, Said, ToolCall
from agentltl_guard.integration.turns import Fate, ToCall, Turns
from agentltl_guard.runtime.decision import Decision, Refused
from agentltl_guard.runtime.questions import Answer
from agentltl_guard.runtime.session import Session
from agentltl_guard.runtime.wrappers.calls import AdmittedCall
from agentltl_guard.runtime.wrappers.edits import Bind, Judged, begin_edited
from agentltl_guard.runtime.wrappers.layers import Layers

T = TypeVar("T")


class Settings(NamedTuple):
    """What the runs of one integration have in common."""

    layers: Layers
    layer: object  # stands for the integration among the guard's other layers
    send_backs: int
    bind: Bind  # by the declared schemas


def _as_it_is(call: Any) -> Any:
    return call


class AgentRun:
    """One agent at work in one session. Get it from `Integration.run`, in each hook if that is easier.

    Report the moments that the framework has, and leave out the others. In their order:

    - before the model is called: `catch_up`, then `report` what the user has said;
    - when it has asked for tools: `report` its text, and `reserve` its calls;
    - for each call: `admit` and run it; or `before`, and later `after`;
    - when it wants to hand back to the user: `finish`.
    """

    __slots__ = ("_has_caught_up", "_notes", "_settings", "_turns", "agent", "is_nested", "session")

    def __init__(self, settings: Settings, session: Session, agent: str | None, can_pause: bool) -> None:
        self._settings, self._notes = settings, notes_of(session)
        self.session = session
        self._has_caught_up = False
        caller = settings.layers.current_call.get()
        # An agent that a guarded tool started has no user: its prompt is a model's text, and its finish is no finish.
        self.is_nested = caller is not None and caller.session is session
        if agent is None:
            agent = str(caller.decision.call) if caller is not None and self.is_nested else ""
        self.agent = agent
        self._turns = Turns(session, self._notes if can_pause else self._notes.with_own_turns(), agent)

    # What is said

    def catch_up(self, past: Callable[[], Sequence[Any]], bind: Bind | None = None, *, visit: object = "") -> bool:
        """Record the messages that a conversation is resumed from, in any format that `check` reads.

        `past` is called the first time that a session is met, and then the result is True. Without a store it is also
        called for each new `visit`, to record what other workers have done meanwhile. A visit is any value that stays
        the same while the conversation stays with this worker, such as the id of the framework's run.
        """
        notes = self._notes
        if self.is_nested or notes.seen.visit == visit:
            return False
        with notes.lock:
            is_first = dialogue.catch_up(self.session, notes, past, bind or self._settings.bind)
            notes.seen.visit = visit
        self._has_caught_up = is_first or not notes.is_stored
        return is_first

    def has_run(self, id: str | None) -> bool:
        """Whether this session has seen a call with that id run. If not, another worker may have had a turn."""
        return id in self._notes.seen.counts

    def report(self, *latest: Said) -> Decision | None:
        """Report messages, in their order. Returns the decision on the last that was new.

        Messages with keys may be shown again: those up to the last one reported are skipped.
        """
        decision = None
        if latest and not self.is_nested:
            with self._notes.lock:
                for said in dialogue.not_yet_reported(self._notes, latest):
                    if said.by == "user":  # so a run that was paused will not be resumed
                        Turns(self.session, self._notes, self.agent).close_all()
                        self._give_up_open_calls()
                    decision = dialogue.report(self.session, self._notes, said)
        return decision

    def allowed_tools(self, names: Iterable[str]) -> list[str]:
        """Those not certain to be refused now, for offering to the model."""
        return self.session.allowed_tools(names)

    # A model's turn

    def reserve(self, requested: Sequence[T], to_call: ToCall[T] = _as_it_is) -> None:
        """Let the calls of one turn take their places, in the model's order, before any of them runs.

        `to_call` makes a `ToolCall` of each. It raises `ValueError` or `Refused` for one that is not going to run.
        """
        self._turns.reserve(requested, to_call, "", False)

    def reserve_once(self, key: str, requested: Callable[[], Sequence[T]], to_call: ToCall[T] = _as_it_is) -> None:
        """As `reserve`, where only the calls' own hooks can do it: the first to arrive reserves the turn `key`.

        `requested` runs at most once for a turn, so it may also `catch_up` and `report`. Go on with this same object.
        """
        with self._notes.lock:
            turn = self._turns.latest()
            if turn is None or turn.key != key:
                self._has_caught_up = False
                listed = requested()
                self._turns.reserve(listed, to_call, key, is_inherited=self._has_caught_up)

    def close_turn(self, fate_of: Fate | None = None) -> None:
        """The turn's calls have had their chance: hand back the places of those that never ran.

        `fate_of(id)` may say what became of a call that the guard did not see end: its `Outcome`, or a person's no.
        """
        self._turns.close_unless_all_ran(fate_of)

    @property
    def turn_is_inherited(self) -> bool:
        """Whether the session was rebuilt from messages in the middle of the present turn."""
        turn = self._turns.latest()
        return turn is not None and turn.is_inherited

    @property
    def has_asked(self) -> bool:
        """Whether a person is, or was, asked about any call of the present turn."""
        turn = self._turns.latest()
        return turn is not None and any(entry.asked for entry in turn.entries)

    # One call

    def admit(
        self, call: ToolCall, *, ask: Ask | None = None, bind: Bind | None = None, is_final: bool = False
    ) -> Execution:
        """Judge a call that is about to run. Raises `Refused`. A call that was not reserved is a turn of its own.

        `ask` puts a request to a person. It may raise to pause the run, and is called again when that resumes.
        Pass `bind` if you can run the tool with `execution.edited`, the arguments that a person chose instead.
        A call `is_final` if it is certain to run now and cannot pause, which spares keeping a way to take it back.
        """
        was_asked = ask is not None and self._ask(call, ask)
        judged = self._turns.claim(call, bind)
        if judged is None:
            execution = self._admit_alone(call, ask, bind, hold=not is_final)
        else:
            if judged.decision.action == "ask" and ask is not None and not was_asked and self._ask(call, ask):
                judged = self._turns.claim(call, bind) or judged
            execution = self._execution(judged, self._turns)
        if call.id is not None:
            self._notes.seen.add(call.id)
        return execution

    def admit_answered(self, call: ToolCall, asked: Decision, answer: Answer, bind: Bind | None = None) -> Execution:
        """Go on with a call that is a turn of its own, after a person has answered its refusal."""
        decision = decided_by_person(self.session, call, asked, answer)
        return self._execution(begin_edited(self.session, decision, call.arguments, bind), None)

    def approval_request(self, call: ToolCall) -> ApprovalRequest | None:
        """What a person is, or was, asked about a reserved call. For a framework that asks before any call runs."""
        return self._turns.request_for(call, also_if_used=True) if self._may_ask else None

    def answer(self, call: ToolCall, answer: Answer) -> None:
        """A person's answer about a reserved call. A resumed run may give it again."""
        self._turns.answer(call, answer)

    def waiting_ids(self) -> list[str | None]:
        """The ids of the reserved calls that wait for a person."""
        turn = self._turns.latest() if self._may_ask else None
        return [entry.id for entry in turn.entries if entry.state == "asking"] if turn else []

    @property
    def _may_ask(self) -> bool:
        """If the guard has an approver, each question has had its answer already."""
        return self._settings.layers.shared.approver is None

    def _ask(self, call: ToolCall, ask: Ask) -> bool:
        request = self._turns.request_for(call) if self._may_ask else None
        answer = None if request is None else ask(request)
        if answer is not None:
            self._turns.answer(call, answer)
        return answer is not None

    def _admit_alone(self, call: ToolCall, ask: Ask | None, bind: Bind | None, hold: bool) -> Execution:
        layers, layer = self._settings.layers, self._settings.layer
        # A decorated tool is going to judge the call again, and a caller who waits may be cancelled.
        hold = hold or call.tool in layers.defaults or layers.shared.may_wait
        try:
            return Execution(layers.admit(self.session, call.tool, call.arguments, layer, bind, hold, call.id))
        except Refused as refused:
            can_ask = refused.decision.action == "ask" and self._may_ask
            answer = ask(ApprovalRequest.about(call, refused.decision)) if ask is not None and can_ask else None
            if answer is None:
                raise
            return self.admit_answered(call, refused.decision, answer, bind)

    def _execution(self, judged: Judged, turns: Turns | None) -> Execution:
        if not judged.decision.allowed:
            raise Refused(judged.decision)
        layers, passed = self._settings.layers, (self._settings.layer,)
        call = AdmittedCall(self.session, judged.decision, layers.current_call, layers.shared.current.get(), passed)
        call.edited = judged.edited
        return Execution(call, turns)

    # One call, between two callbacks

    @property
    def open_calls(self) -> OpenCalls:
        """The calls that `before` has let through and `after` has not ended, of all the session's agents."""
        return OpenCalls(self.session, self._notes, self._settings.layers)

    def before(self, call: ToolCall, *, ask: Ask | None = None, bind: Bind | None = None) -> Execution:
        """As `admit`, for a framework that runs the tool itself. Report the ending to `after`, under the call's id."""
        id = call.id or ""
        self.open_calls.outcome_unknown(id)  # an earlier attempt that never got its ending
        execution = self.admit(call, ask=ask, bind=bind)
        self.open_calls.put(OpenCall(id, call.tool, self.agent, [execution._call.decision.call], {}), execution)
        return execution

    def before_all(
        self, use: ToolCall, calls: Sequence[tuple[str, Any]], details: Mapping[str, Any] | None = None, **options: Any
    ) -> list[Decision]:
        """As `before`, for a tool `use` that stands for several `calls`. They all begin, or none does.

        Returns their decisions, and raises nothing. `options` go to `session.begin_turn`.
        """
        self.open_calls.outcome_unknown(use.id or "")
        decisions = self.session.begin_turn(calls, **options)
        admitted = [decision for decision in decisions if decision.allowed]
        if len(admitted) == len(decisions):
            numbers = [decision.call for decision in admitted]
            self.open_calls.put(OpenCall(use.id or "", use.tool, self.agent, numbers, details or {}))
        else:
            for decision in reversed(admitted):
                self.session.release(decision)
        return decisions

    def after(self, id: str | None, result: Any = None, error: object = None) -> list[Decision]:
        """The tool has returned `result`, or has failed with `error`. Does nothing for a call that was refused."""
        return self.open_calls.end(id or "", result, error)

    def _give_up_open_calls(self) -> None:
        open_calls = self.open_calls
        for call in open_calls.all().values():
            if call.agent == self.agent:
                open_calls.outcome_unknown(call.id)

    # The end of the loop

    def finish(self, last_words: Said | None = None) -> Finish:
        """The agent wants to hand back to the user. The session stays open for their next message."""
        with self._notes.lock:
            self._turns.close()
            self._give_up_open_calls()
            if self.is_nested:  # the agent that called this one has the last word
                return Finish()
            said = self.report(last_words) if last_words is not None else None
            objection = said if said is not None and not said.allowed else None
            return dialogue.finish(self.session, self._notes, objection, self._settings.send_backs)

    def use_send_back(self) -> bool:
        """For sending the agent back for a reason of your own. False if its send-backs are used up, or in shadow."""
        if self.is_nested or self._settings.layers.shared.shadow:
            return False
        with self._notes.lock:
            return dialogue.use_send_back(self._notes, self._settings.send_backs)

    def note(self, name: str, value: Any = ...) -> Any:
        """Read, set, or with None delete a small JSON value of your own, which is kept with the session."""
        if value is ...:
            return self._notes.values.get(name)
        self._notes.values[name] = value
        return value
