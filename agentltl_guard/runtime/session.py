"""A session: a conversation behind a lock, with approvals, telemetry and the audit log around it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from threading import RLock
from types import TracebackType
from typing import TYPE_CHECKING, Any, Literal, ParamSpec, Self, TypeVar

from agentltl_guard.errors import SessionError, did_you_mean
from agentltl_guard.logic.formulas import OUTCOMES
from agentltl_guard.runtime.calls import ENDED
from agentltl_guard.runtime.conversation import Conversation
from agentltl_guard.runtime.decision import Admitted, Decision
from agentltl_guard.runtime.telemetry import log
from agentltl_guard.runtime.waiting import answer_now, in_thread

if TYPE_CHECKING:
    from agentltl_guard.runtime.guard import Guard

Arguments = Mapping[str, Any] | None
Calls = Sequence[tuple[str, Arguments]]
Outcome = Literal["completed", "failed", "cancelled", "timed_out"]
P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])


class Session:
    """One agent run or conversation. Safe to share between threads and tasks."""

    __slots__ = (
        "__weakref__",
        "_audit_name",
        "_entered",
        "_lock",
        "_state",
        "_watched",
        "final",
        "guard",
        "id",
        "project",
    )

    def __init__(self, guard: "Guard", id: str | None, project: str, state: Conversation, lock: "RLock") -> None:
        self.guard, self.id, self.project, self._state, self._lock = guard, id, project, state, lock
        self.final: Decision | None = None  # how it closed, with what it still owed
        self._entered = 0
        self._watched = guard.audit is not None or guard.telemetry.traces_calls
        self._audit_name = id if id is not None or guard.audit is None else guard.audit.new_name()

    def begin(
        self,
        tool: str,
        arguments: Arguments = None,
        *,
        call_id: str | None = None,
        hold: bool = False,
        retry: bool = False,
    ) -> Decision:
        """Decide and, if allowed, record. A call on `hold` can be claimed or released. A `retry` is no new turn."""
        if self._watched:
            decision = self._begin(tool, arguments, call_id, hold, retry)
        else:
            self._lock.acquire()  # here and in `end`, a `with` block would add a twentieth to the cost of a call
            try:
                decision = self._state.begin(tool, arguments, hold, not retry)
            finally:
                self._lock.release()
            if type(decision) is Admitted:
                self.guard.counts["allow"] += 1
                return decision
            self._reported(decision, call_id)
        if decision.action == "ask" and self._approved(decision):
            return self._begin(tool, arguments, call_id, hold, True)
        return decision

    def _begin(self, tool: str, arguments: Arguments, call_id: str | None, hold: bool, retry: bool) -> Decision:
        with self._lock:
            decision = self._state.begin(tool, arguments, hold, not retry)
            self._note_call(decision, arguments, call_id)
        return self._reported(decision, call_id)

    def begin_turn(self, calls: Calls, call_ids: Sequence[str | None] = ()) -> list[Decision]:
        """Admit the calls of one model turn together: all begin, in this order, before any ends. Each is on hold."""
        ids = [*call_ids, *[None] * len(calls)]
        decisions = self._begin_turn(calls, ids)
        for index, decision in enumerate(decisions):
            if decision.action == "ask" and self._approved(decision):
                decisions[index] = self._begin(*calls[index], ids[index], True, True)
        return decisions

    def _begin_turn(self, calls: Calls, ids: Sequence[str | None]) -> list[Decision]:
        with self._lock:
            decisions = self._state.begin_turn(calls)
            for decision, (_, arguments), call_id in zip(decisions, calls, ids, strict=False):
                self._note_call(decision, arguments, call_id)
        return list(map(self._reported, decisions, ids))

    def claim(self, decision: Decision, arguments: Arguments, *, inner_layer: bool = False) -> Decision:
        """Judge a held call again, with the arguments that the tool will get. Go on with the decision returned."""
        claimed = self._claim(decision, arguments, inner_layer)
        if claimed.action == "ask" and self._approved(claimed):
            return self._begin(decision.tool, arguments, None, True, True)
        return claimed

    def _claim(self, decision: Decision, arguments: Arguments, inner_layer: bool) -> Decision:
        with self._lock:
            claimed = self._state.claim(decision.call, arguments, inner_layer)
            if claimed.call == decision.call:
                self._audit("revise", call=decision.call, args=arguments)
            else:
                self._note_release(decision)
                self._note_call(claimed, arguments, None)
        known = {violation.rule for violation in decision.violations}
        is_news = not claimed.allowed or any(violation.rule not in known for violation in claimed.violations)
        return self._reported(claimed) if is_news else claimed

    def release(self, decision: Decision) -> None:
        """A held call will not run: it leaves no trace. Does nothing if the call has ended."""
        with self._lock:
            if self._state.release(decision.call):
                self._note_release(decision)

    def end(self, decision: Decision, result: Any = None, error: object = None) -> Decision:
        """The call ended; with an `error`, it failed. The decision returned reports what the ending broke."""
        failed = error is not None and error is not False
        self._lock.acquire()
        try:
            ended = self._state.end(decision.call, result, failed)
            if self._watched:
                self._audit("end", call=decision.call, result=result, error=str(error) if failed else None)
                self.guard.telemetry.call_ended(decision, result, error if failed else None)
        finally:
            self._lock.release()
        if ended is not ENDED:
            self.guard.telemetry.report(ended, self.id)
        return ended

    def settle(self, decision: Decision) -> None:
        """End a call whose outcome will never be known. It stays counted and unlocks nothing."""
        with self._lock:
            settled = self._state.settle(decision.call)
            self._audit("settle", call=decision.call)
            self.guard.telemetry.call_ended(decision, None, "unknown outcome")
        if settled.violations:
            self.guard.telemetry.report(settled, self.id)

    def running(self) -> list[Decision]:
        """The calls that have begun and not ended, also those of other processes."""
        with self._lock:
            return self._state.running()

    def check(self, tool: str, arguments: Arguments = None) -> Decision:
        """Decide, and change nothing."""
        with self._lock:
            return self._state.check(tool, arguments)

    def allowed_tools(self, names: Iterable[str]) -> list[str]:
        """Those not certain to be refused now."""
        with self._lock:
            return self._state.allowed_tools(list(names))

    def observe(self, name: str, data: Arguments = None) -> Decision:
        """Report a state."""
        self.guard.check_state(name)
        return self._decide("state", partial(self._state.observe, name, data), name=name, data=data)

    def end_turn(self) -> Decision:
        """May the agent hand back to the user? Never closes the session."""
        return self._decide("end_turn", self._state.end_turn)

    def finish(self, outcome: Outcome = "completed", *, force: bool = False) -> Decision:
        """Close the session. Only "completed" can be refused, unless `force` is set; the session then stays open."""
        if outcome not in OUTCOMES:
            raise SessionError(
                f"{outcome!r} is no outcome: use {', '.join(OUTCOMES)}.{did_you_mean(str(outcome), list(OUTCOMES))}"
            )
        decision = self._decide("finish", partial(self._state.finish, outcome, force), outcome=outcome)
        if decision.allowed and self.final is None:
            self.final = decision
        return decision

    def _decide(self, event: str, operation: Callable[[], Decision], asks: bool = True, **details: Any) -> Decision:
        with self._lock:
            decision = operation()
            self._audit(event, allowed=decision.allowed, **details)
        self._reported(decision)
        if asks and decision.action == "ask" and self._approved(decision):
            return self._decide(event, operation, False, **details)
        return decision

    def approve(self, decision: Decision) -> None:
        """A person allows exactly this, once. Other rules still apply."""
        if decision.action != "ask":
            raise SessionError(
                f"Only a decision with the action 'ask' can be approved; this one is {decision.action!r}."
            )
        with self._lock:
            self._state.approve(decision.fingerprint, decision.approvable)
            self._audit("approve", tool=decision.tool, args=decision.arguments)

    def resume(self) -> None:
        """A person lifts a `stop`."""
        with self._lock:
            self._state.resume()
            self._audit("resume")

    def note(self, name: str, value: Any = ...) -> Any:
        """Read, set, or with None delete a small JSON value that is stored with the session. For adapters."""
        with self._lock:
            return self._state.note(name, value)

    def catch_up(self, play: Callable[[Conversation], object]) -> bool:
        """If no call has begun yet, let `play` record a past that was not enforced here."""
        with self._lock:
            return self._state.catch_up(play)

    def snapshot(self) -> dict[str, Any]:
        """The session's own state as JSON data, for `guard.restore`."""
        with self._lock:
            return self._state.snapshot()

    def restart_rule(self, rule: str) -> None:
        """Let an edited rule start from now, where its stored state could not be carried over."""
        with self._lock:
            self._state.restart_rule(rule)

    def discard(self) -> None:
        """Settle what is running and delete the session's state. Use `guard.forget`, which also frees the id."""
        with self._lock:
            self._state.discard()

    def set_directory(self, cwd: str | None) -> None:
        """Where shell lines start. By default, in the policy's project."""
        with self._lock:
            self._state.cwd = cwd

    def wrap(self, execute: F) -> F:
        """Guard `execute(name, arguments)` with this session, in whichever thread it is called."""
        from agentltl_guard.runtime.wrappers import guarded_executor

        return guarded_executor(self.guard, execute, self)

    def _note_call(self, decision: Decision, arguments: Arguments, call_id: str | None) -> None:
        if self._watched:
            verdict = {
                "action": decision.action,
                "allowed": decision.allowed,
                "rules": [v.rule for v in decision.violations],
            }
            self._audit(
                "begin", call=decision.call, tool=decision.tool, args=arguments or {}, turn=self._state.turn, **verdict
            )
            if decision.allowed and self.guard.telemetry.traces_calls:
                self.guard.telemetry.call_began(decision, arguments, self.id, call_id)

    def _note_release(self, decision: Decision) -> None:
        self._audit("release", call=decision.call)
        self.guard.telemetry.call_ended(decision, None, "released")

    def _audit(self, event: str, **details: Any) -> None:
        if self.guard.audit is not None:
            self.guard.audit.write(self._audit_name, self.guard.clock(), event, details)

    def _reported(self, decision: Decision, call_id: str | None = None) -> Decision:
        self.guard.counts[decision.action] += 1
        if decision.violations or not decision.allowed:
            self.guard.telemetry.report(decision, self.id, call_id)
        return decision

    def _approved(self, decision: Decision) -> bool:
        if self.guard.approver is None:
            return False
        try:
            approved = answer_now(self.guard.approver(decision)) is True
        except Exception as error:
            log("error", "approver failed", error=type(error).__name__, session=self.id)
            return False
        if approved:
            self.approve(decision)
        return approved

    async def offload(self, method: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
        """Run a method of this session from async code, off the event loop if it may wait for a store or a person."""
        if self.guard.store is None and (self.guard.approver is None or method == self.end):
            return method(*args, **kwargs)
        return await in_thread(
            partial(method, *args, **kwargs), self._abandon, may_wait_long=self.guard.approver is not None
        )

    def _abandon(self, outcome: object) -> None:
        """The caller was cancelled while a call was being admitted, so nobody will run it."""
        for decision in outcome if isinstance(outcome, list) else [outcome]:
            decision = getattr(decision, "decision", decision)
            if isinstance(decision, Decision) and decision.call:
                self.release(decision)

    def __enter__(self) -> Self:
        with self._lock:
            self._entered += 1
        self.guard.current.set((self, self.guard.current.get()))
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
        entry = self.guard.current.get()
        if entry is not None and entry[0] is self:
            self.guard.current.set(entry[1])
        with self._lock:
            self._entered -= 1
        if self.id is not None or self._entered or self.final is not None:
            return None
        if error is None or isinstance(error, TimeoutError):
            return "completed" if error is None else "timed_out"
        return "failed" if isinstance(error, Exception) else "cancelled"
