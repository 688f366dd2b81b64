"""A session as users see it: its state behind a lock, with reports and people around each decision."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, repeat
from threading import RLock
from types import TracebackType
from typing import Any, Literal, ParamSpec, Protocol, Self, TypeVar

from agentltl_guard.errors import SessionError, StoreError, did_you_mean
from agentltl_guard.logic.formulas import OUTCOMES
from agentltl_guard.logs import log
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime import approvals, calls, conversation
from agentltl_guard.runtime.context import Context
from agentltl_guard.runtime.decision import ENDED, Admitted, Decision, admitted
from agentltl_guard.runtime.judge import let_through
from agentltl_guard.runtime.questions import Answer, ApprovalError, without
from agentltl_guard.runtime.reporting import Reporter, Request
from agentltl_guard.runtime.shared import Block, Shared
from agentltl_guard.runtime.state import SessionState
from agentltl_guard.runtime.storage import InMemory, Step, Storage
from agentltl_guard.runtime.verdict import Verdict, blocked
from agentltl_guard.runtime.waiting import answer_now, in_thread

Arguments = Mapping[str, Any] | None
Outcome = Literal["completed", "failed", "cancelled", "timed_out"]
P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])


class Registry(Protocol):
    """What a session needs of whoever keeps it."""

    def wrap(self, execute: F, session: "Session") -> F: ...
    def list_approval(self, session: "Session", id: str) -> None: ...
    def retire(self, session: "Session") -> None: ...


class Session:
    """One run of an agent, or one conversation. `guard.session()` opens one. It is safe to share between threads.

    >>> from agentltl_guard import Before, Guard, Rule
    >>> session = Guard([Rule("order", Before("fetch", "process"))]).session()
    >>> session.begin("process").allowed
    False
    >>> fetching = session.begin("fetch", {"url": "a"})
    >>> _ = session.end(fetching, result="data")
    >>> session.begin("process").allowed
    True
    """

    __slots__ = (
        "__weakref__",
        "_active_at",
        "_counts",
        "_direct",
        "_lock",
        "_open_blocks",
        "_registry",
        "_reporter",
        "_shared",
        "_storage",
        "final",
        "id",
        "project",
    )

    def __init__(self, shared: Shared, registry: Registry, id: str | None, project: str, storage: Storage) -> None:
        self.id = id
        self.project = project
        self.final: Decision | None = None  # how it closed, with what it still owed
        self._shared = shared
        self._registry = registry
        self._reporter = Reporter(shared.outputs, id)
        self._counts = shared.outputs.counts
        self._lock = RLock()
        self._open_blocks = 0
        self._active_at = time.time()
        self._use_storage(storage)

    def _use_storage(self, storage: Storage) -> None:
        self._storage = storage
        # Where no store, project or log has to hear of every call, `begin` and `end` go straight to the state.
        is_alone = isinstance(storage, InMemory) and storage.project is None
        self._direct: SessionState | None = None
        if is_alone and self._shared.options.fast_paths and not self._shared.outputs.wants_every_call:
            self._direct = storage.state  # type: ignore[attr-defined]

    guard = property(lambda self: self)  # TEMPORARY

    @property
    def policy(self) -> Policy:
        """The policy in force."""
        return self._shared.policy

    def begin(
        self,
        tool: str,
        arguments: Arguments = None,
        *,
        call_id: str | None = None,
        hold: bool = False,
        retry: bool = False,
    ) -> Decision:
        """Decide a call and, if it is allowed, record that it has begun.

        A call on `hold` can be claimed or released. A `retry` is no new turn. `call_id` goes to telemetry.
        """
        self._lock.acquire()  # here and in `end`, a `with` block would add a twentieth to the cost of a call
        try:
            state = self._direct
            if state is None:
                request = Request("call", tool, arguments, call_id)
                decision = self._decide(request, _beginning(request, hold, new_turn=not retry))
            else:
                if self.id is not None:  # only those expire
                    self._active_at = time.time()
                decision = calls.begin(state, tool, arguments, hold, not retry)
                if type(decision) is Admitted:
                    self._counts["allow"] += 1
                    return decision
                request = Request("call", tool, arguments, call_id)
                self._reporter.decided(request, decision, state.turn)
        finally:
            self._lock.release()
        return self._after_asking(request, decision, _beginning(request, hold))

    def begin_turn(
        self, calls: Sequence[tuple[str, Arguments]], call_ids: Sequence[str | None] = (), *, happened: bool = False
    ) -> list[Decision]:
        """Admit the calls of one model turn together: all begin, in this order, before any ends. Each is on hold.

        Calls that have `happened` already are recorded whatever they break.
        """
        ids = chain(call_ids, repeat(None))
        requests = [Request("call", tool, arguments, id) for (tool, arguments), id in zip(calls, ids, strict=False)]
        with self._lock:
            try:
                decisions = self._transact(_unenforced_if(happened, _beginning_all(calls)))
            except StoreError as error:
                decisions = [self._undecided(request, error) for request in requests]
            for request, decision in zip(requests, decisions, strict=True):
                self._reporter.decided(request, decision, self._storage.turn)
        return [
            self._after_asking(request, decision, _beginning(request, hold=True))
            for request, decision in zip(requests, decisions, strict=True)
        ]

    def claim(self, decision: Decision, arguments: Arguments, *, inner_layer: bool = False) -> Decision:
        """Judge a held call again, with the arguments that the tool will get. Go on with the decision returned."""
        if _is_unrecorded(decision):
            return decision
        request = Request("call", decision.tool, arguments)
        with self._lock:
            try:
                claimed = self._transact(lambda state: calls.claim(state, decision.call, arguments, inner_layer))
            except StoreError as error:
                self._storage.retry(lambda state: self._shared.shadow or calls.release(state, decision.call))
                claimed = self._undecided(request, error, decision.call)
            self._reporter.claimed(decision, request, claimed, self._storage.turn)
        return self._after_asking(request, claimed, _beginning(request, hold=True))

    def release(self, decision: Decision) -> None:
        """A held call will not run: it leaves no trace. Does nothing if the call has ended."""
        with self._lock:
            if self._close_call(decision, lambda state: calls.release(state, decision.call), False):
                self._reporter.released(decision.call)

    def end(self, decision: Decision, result: Any = None, error: object = None) -> Decision:
        """The call ended; with an `error`, it failed. The decision returned reports what the ending broke."""
        failed = error is not None and error is not False
        self._lock.acquire()
        try:
            state = self._direct
            call = decision._call
            if state is not None and call > 0:
                ending = calls.end(state, call, result, failed)
                if ending is ENDED:
                    return ending
            else:
                ending = self._close_call(decision, partial(calls.end, call=call, result=result, failed=failed), ENDED)
            self._reporter.ended(call, result, error if failed else None, ending)
            return ending
        finally:
            self._lock.release()

    def settle(self, decision: Decision) -> Decision:
        """End a call whose outcome will never be known. It stays counted and unlocks nothing. Returns as `end` does."""
        with self._lock:
            ending = self._close_call(decision, lambda state: calls.settle(state, decision.call), ENDED)
            self._reporter.settled(decision.call, ending)
        return ending

    def running(self) -> list[Decision]:
        """The calls that have begun and not ended, also those of other processes."""
        return self._unless_in_shadow(
            self._read, lambda state: [admitted(running.tool, call) for call, running in state.running.items()], []
        )

    def check(self, tool: str, arguments: Arguments = None) -> Decision:
        """Decide a call, and change nothing."""
        try:
            return self._read(lambda state: calls.check(state, tool, arguments))
        except StoreError as error:
            return self._undecided(Request("call", tool), error)

    def allowed_tools(self, names: Iterable[str]) -> list[str]:
        """Those of the names that are not certain to be refused now."""
        listed = list(names)
        return listed if self._shared.shadow else self._read(lambda state: calls.allowed_tools(state, listed))

    def observe(self, name: str, data: Arguments = None, *, happened: bool = False) -> Decision:
        """Report a state, such as `observe("user", {"text": "Yes."})`.

        One that has `happened` already is recorded whatever it breaks.
        """
        self._shared.tools.check_state(name)
        if name == "assistant" and not self.policy.program.machines_naming_state(name):
            return _UNHEARD
        agrees = self._user_agrees(data) if name == "user" else None
        step = _unenforced_if(happened, lambda state: conversation.observe(state, name, data, agrees))
        return self._decide_and_ask(Request("state", name, data), step)

    def end_turn(self) -> Decision:
        """May the agent hand back to the user? This never closes the session."""
        return self._decide_and_ask(Request("end_turn", "completed"), conversation.end_turn)

    def finish(self, outcome: Outcome = "completed", *, force: bool = False) -> Decision:
        """Close the session. Only "completed" can be refused, unless `force` is set; the session then stays open."""
        if outcome not in OUTCOMES:
            hint = did_you_mean(str(outcome), list(OUTCOMES))
            raise SessionError(f"{outcome!r} is no outcome: use {', '.join(OUTCOMES)}.{hint}")
        step = partial(conversation.finish, outcome=outcome, force=force)
        decision = self._decide_and_ask(Request("finish", outcome), step)
        if decision.allowed and self.final is None:
            self.final = decision
            self._registry.retire(self)
        return decision

    def approve(
        self, decision: Decision | str, *, by: str | None = None, note: str = "", arguments: Arguments = None
    ) -> None:
        """A person allows exactly this, once, or the same call with other `arguments`. Other rules still apply.

        Raises ApprovalError if the question has lapsed or been overtaken. It can be given by its id.
        """
        self._answer(decision, Answer(True, by, note, arguments))

    def decline(self, decision: Decision | str, *, by: str | None = None, note: str = "") -> None:
        """A person says no. The model reads the `note` when the call is made again."""
        self._answer(decision, Answer(False, by, note))

    def withdraw(self, decision: Decision | str) -> None:
        """Nobody is to answer this question any more, and an answer that it has had no longer counts."""
        id = decision if isinstance(decision, str) else decision.approval or ""

        def forget_question(state: SessionState) -> None:
            state.questions = without(state.questions, id)

        self._transact(forget_question)

    def resume(self) -> None:
        """A person lifts a `stop`."""
        with self._lock:
            self._transact(conversation.resume)
            self._reporter.resumed()

    def note(self, name: str, value: Any = ...) -> Any:
        """Read, set, or with None delete a small JSON value that is stored with the session. For integrations."""
        if value is ...:
            return self._unless_in_shadow(self._read, lambda state: conversation.read_note(state, name), None)
        self._unless_in_shadow(self._transact, lambda state: conversation.write_note(state, name, value), None)
        return value

    def set_directory(self, cwd: str | None) -> None:
        """Say where shell lines start. By default that is the policy's project. For integrations."""
        with self._lock:
            self._storage.configure(directory=cwd)

    def set_sees_user(self, sees_user: bool) -> None:
        """Say whether the user's messages can be reported here. If not, `confirm` acts as `ask`. For integrations."""
        with self._lock:
            self._storage.configure(sees_user=sees_user)

    def snapshot(self) -> dict[str, Any]:
        """The session's own state as JSON data, for `guard.restore`."""
        from agentltl_guard.runtime import adoption

        return self._read(adoption.snapshot)

    def restart_rule(self, rule: str) -> None:
        """Let an edited rule start from now, where its stored state could not be carried over."""
        from agentltl_guard.runtime import adoption

        self._transact(lambda state: adoption.restart_rule(state, rule))

    def wrap(self, execute: F) -> F:
        """Guard `execute(name, arguments)` with this session, in whichever thread it is called."""
        return self._registry.wrap(execute, self)

    async def offload(self, method: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """Run a method of this session from async code, off the event loop if it may wait for a store or a person."""
        shared = self._shared
        if not shared.may_wait or (shared.store is None and method == self.end):
            return method(*args, **kwargs)
        work = partial(method, *args, **kwargs)
        return await in_thread(work, self._abandon, may_wait_long=shared.approver is not None)

    def __enter__(self) -> Self:
        with self._lock:
            self._open_blocks += 1
        current = self._shared.current
        current.set(Block(self, current.get()))
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        if outcome := self._leave(error):
            self.finish(outcome, force=True)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        if outcome := self._leave(error):
            await self.offload(self.finish, outcome, force=True)

    def _leave(self, error: BaseException | None) -> Outcome | None:
        """The outcome to finish with, if this was the last block of a session without an id."""
        block = self._shared.current.get()
        if block is not None and block.session is self:
            self._shared.current.set(block.outer)
        with self._lock:
            self._open_blocks -= 1
        if self.id is not None or self._open_blocks or self.final is not None:
            return None
        if error is None:
            return "completed"
        if isinstance(error, TimeoutError):
            return "timed_out"
        return "failed" if isinstance(error, Exception) else "cancelled"

    def _abandon(self, outcome: object) -> None:
        """The caller was cancelled while a call was being admitted, so nobody will run it."""
        for each in outcome if isinstance(outcome, list) else [outcome]:
            decision = getattr(each, "decision", each)
            if isinstance(decision, Decision) and decision.call:
                self.release(decision)

    # Steps on the state

    def _transact(self, step: Step[R]) -> R:
        with self._lock:
            self._active_at = time.time()
            return self._storage.transact(step)

    def _read(self, step: Step[R]) -> R:
        with self._lock:
            return self._storage.read(step)

    def _unless_in_shadow(self, run: Callable[[Step[R]], R], step: Step[R], fallback: R) -> R:
        """A store that fails must not disturb an agent that is only being watched."""
        try:
            return run(step)
        except StoreError as error:
            if not self._shared.shadow:
                raise
            log("warning", "store failed in shadow", error=str(error), session=self.id)
            return fallback

    def _decide(self, request: Request, step: Step[Decision]) -> Decision:
        with self._lock:
            try:
                decision = self._transact(step)
            except StoreError as error:
                decision = self._undecided(request, error)
            self._reporter.decided(request, decision, self._storage.turn)
        return decision

    def _undecided(self, request: Request, error: StoreError, call: int = 0) -> Decision:
        refusal = blocked(request.subject, request.name, "store", f"The guard cannot decide. {error}")
        return Decision(let_through(refusal, call) if self._shared.shadow else refusal)

    def _close_call(self, decision: Decision, step: Step[R], fallback: R) -> R:
        """End, settle or release a call. If the store is away, that is done as soon as it is back."""

        def on_its_behalf(state: SessionState) -> None:
            step(state)
            calls.excuse_ending(state, decision.call)

        def transact_or_retry(step: Step[R]) -> R:
            try:
                return self._transact(step)
            except StoreError:
                self._storage.retry(on_its_behalf)
                raise

        return fallback if _is_unrecorded(decision) else self._unless_in_shadow(transact_or_retry, step, fallback)

    def _catch_up(self, play: Step[object]) -> bool:
        """If no call has begun yet, let `play` record a past that was not enforced here."""
        return self._unless_in_shadow(self._transact, lambda state: conversation.catch_up(state, play), False)

    def catch_up(self, play: Any) -> bool:  # TEMPORARY
        return self._catch_up(play)

    def _give_context(self, context: Context) -> None:
        with self._lock:
            if self._storage.give_context(context):
                self._reporter.got_context(context)

    def _discard(self) -> None:
        """Settle what is running, and delete the session's state."""
        with self._lock:
            self._storage.delete(conversation.discard)

    # People

    def _decide_and_ask(self, request: Request, step: Step[Decision]) -> Decision:
        return self._after_asking(request, self._decide(request, step), step)

    def _after_asking(self, request: Request, decision: Decision, again: Step[Decision]) -> Decision:
        """Put an `ask` to the approver, without the lock, and decide `again` in the light of the answer."""
        if decision.action != "ask":
            return decision
        id = decision.approval or ""
        self._registry.list_approval(self, id)
        reply = self._approver_says(decision)
        if reply is None:
            return decision
        try:
            with suppress(ApprovalError):  # it took too long, or somebody else was quicker
                self._answer(id, reply if isinstance(reply, Answer) else Answer(reply))
            if reply is False:  # a bare no holds for this attempt only
                self.withdraw(id)
                return decision
        except StoreError as error:
            return self._undecided(request, error)
        return self._decide(request, again)

    def _approver_says(self, decision: Decision) -> Answer | bool | None:
        """None if there is no approver, or it failed."""
        if self._shared.approver is None:
            return None
        try:
            reply = answer_now(self._shared.approver(decision))
        except Exception as error:
            log("error", "approver failed", error=f"{type(error).__name__}: {error}", session=self.id)
            return None
        return reply if isinstance(reply, Answer) else reply is True

    def _answer(self, asked: Decision | str, reply: Answer) -> None:
        if isinstance(asked, Decision) and asked.action != "ask":
            raise SessionError(f"Only a decision with the action 'ask' can be answered; this one is {asked.action!r}.")
        question = asked._verdict if isinstance(asked, Decision) else asked
        with self._lock:
            self._reporter.answered(self._transact(lambda state: approvals.answer(state, question, reply)))

    def _user_agrees(self, data: Arguments) -> bool | None:
        """The answer of the guard's `confirms`, if it has one. It may be slow, so it runs without the lock."""
        confirms, text = self._shared.confirms, (data or {}).get("text")
        if confirms is None or not isinstance(text, str):
            return None
        try:
            is_awaited = self._read(lambda state: bool(state.confirmations.proposed))
            return is_awaited and answer_now(confirms(text)) is True
        except Exception as error:
            log("error", "confirms failed", error=f"{type(error).__name__}: {error}", session=self.id)
            return False


_UNHEARD = Decision(Verdict("state", "assistant"))  # what the model said, under a policy that does not name it


def _beginning(request: Request, hold: bool, new_turn: bool = False) -> Step[Decision]:
    return lambda state: calls.begin(state, request.name, request.data, hold, new_turn)


def _beginning_all(turn: Sequence[tuple[str, Arguments]]) -> Step[list[Decision]]:
    return lambda state: calls.begin_turn(state, turn)


def _unenforced_if(happened: bool, step: Step[R]) -> Step[R]:
    def unenforced(state: SessionState) -> R:
        with state.unenforced():
            return step(state)

    return unenforced if happened else step


def _is_unrecorded(decision: Decision) -> bool:
    """In shadow, a call runs even if the session could not take note of it."""
    return decision.call < 0
