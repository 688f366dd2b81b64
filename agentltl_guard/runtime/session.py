"""A session as users see it. Each method names a step on the session's state, and has its `Runner` run it."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain, repeat
from types import TracebackType
from typing import Any, Literal, ParamSpec, Protocol, Self, TypeVar

from agentltl_guard.errors import SessionError, StoreError, did_you_mean
from agentltl_guard.logic.formulas import OUTCOMES
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime import calls, claims, conversation, people
from agentltl_guard.runtime.context import Context
from agentltl_guard.runtime.decision import ENDED, Admitted, Decision
from agentltl_guard.runtime.questions import Answer
from agentltl_guard.runtime.reporting import Request
from agentltl_guard.runtime.runner import Runner, is_unrecorded
from agentltl_guard.runtime.shared import Block
from agentltl_guard.runtime.state import SessionState
from agentltl_guard.runtime.storage import Step
from agentltl_guard.runtime.verdict import Verdict
from agentltl_guard.runtime.waiting import in_thread

Arguments = Mapping[str, Any] | None
Outcome = Literal["completed", "failed", "cancelled", "timed_out"]
P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])


class Registry(Protocol):
    """What a session needs of whoever keeps it."""

    def wrap(self, execute: F, session: "Session") -> F: ...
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

    __slots__ = ("__weakref__", "_open_blocks", "_registry", "_runner", "_shared", "final", "id", "project")

    def __init__(self, runner: Runner, registry: Registry, project: str) -> None:
        self.id = runner.id
        self.project = project
        self.final: Decision | None = None  # how it closed, with what it still owed
        self._runner = runner
        self._shared = runner.shared
        self._registry = registry
        self._open_blocks = 0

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
        runner = self._runner
        runner.lock.acquire()  # here and in `end`, a `with` block would add a twentieth to the cost of a call
        try:
            state = runner.direct
            if state is None:
                request = Request("call", tool, arguments, call_id)
                decision = runner.decide(request, _beginning(request, hold, new_turn=not retry))
            else:
                if self.id is not None:  # only those expire
                    runner.active_at = time.time()
                decision = calls.begin(state, tool, arguments, hold, not retry)
                if type(decision) is Admitted:
                    self._shared.outputs.counts["allow"] += 1
                    return decision
                request = Request("call", tool, arguments, call_id)
                runner.reporter.decided(request, decision, state.turn)
        finally:
            runner.lock.release()
        return decision if decision.allowed else self._after_asking(request, decision, hold)

    def begin_turn(
        self, calls: Sequence[tuple[str, Arguments]], call_ids: Sequence[str | None] = (), *, happened: bool = False
    ) -> list[Decision]:
        """Admit the calls of one model turn together: all begin, in this order, before any ends. Each is on hold.

        Calls that have `happened` already are recorded whatever they break.
        """
        ids = chain(call_ids, repeat(None))
        requests = [Request("call", tool, arguments, id) for (tool, arguments), id in zip(calls, ids, strict=False)]
        decisions = self._runner.decide_all(requests, _unenforced_if(happened, _beginning_all(calls)))
        return [
            decision if decision.allowed else self._after_asking(request, decision, hold=True)
            for request, decision in zip(requests, decisions, strict=True)
        ]

    def claim(self, decision: Decision, arguments: Arguments, *, inner_layer: bool = False) -> Decision:
        """Judge a held call again, with the arguments that the tool will get. Go on with the decision returned."""
        if is_unrecorded(decision.call):
            return decision
        request = Request("call", decision.tool, arguments)
        claimed = self._runner.decide_again(
            decision, request, lambda state: claims.claim(state, decision.call, arguments, inner_layer)
        )
        return claimed if claimed.allowed else self._after_asking(request, claimed, hold=True)

    def release(self, decision: Decision) -> None:
        """A held call will not run: it leaves no trace. Does nothing if the call has ended."""
        runner, call = self._runner, decision.call
        with runner.lock:
            if runner.close_call(call, lambda state: calls.release(state, call), False):
                runner.reporter.released(call)

    def end(self, decision: Decision, result: Any = None, error: object = None) -> Decision:
        """The call ended; with an `error`, it failed. The decision returned reports what the ending broke."""
        runner = self._runner
        call = decision._call
        failed = error is not None and error is not False
        runner.lock.acquire()
        try:
            if runner.direct is not None and call > 0:
                ending = calls.end(runner.direct, call, result, failed)
                if ending is ENDED:
                    return ending
            else:
                ending = runner.close_call(call, _ending(call, result, failed), ENDED)
            runner.reporter.ended(call, result, error if failed else None, ending)
            return ending
        finally:
            runner.lock.release()

    def settle(self, decision: Decision) -> Decision:
        """End a call whose outcome will never be known. It stays counted and unlocks nothing. Returns as `end` does."""
        runner, call = self._runner, decision.call
        with runner.lock:
            ending = runner.close_call(call, lambda state: calls.settle(state, call), ENDED)
            runner.reporter.settled(call, ending)
        return ending

    def running(self) -> list[Decision]:
        """The calls that have begun and not ended, also those of other processes."""
        return self._runner.tolerating_in_shadow(self._runner.read, calls.running_now, [])

    def check(self, tool: str, arguments: Arguments = None) -> Decision:
        """Decide a call, and change nothing."""
        try:
            return self._runner.read(lambda state: calls.check(state, tool, arguments))
        except StoreError as error:
            return self._runner.undecided(Request("call", tool), error)

    def allowed_tools(self, names: Iterable[str]) -> list[str]:
        """Those of the names that are not certain to be refused now."""
        listed = list(names)
        return listed if self._shared.shadow else self._runner.read(lambda state: calls.allowed_tools(state, listed))

    def observe(self, name: str, data: Arguments = None, *, happened: bool = False) -> Decision:
        """Report a state, such as `observe("user", {"text": "Yes."})`.

        One that has `happened` already is recorded whatever it breaks.
        """
        self._shared.tools.check_state(name)
        if name == "assistant" and not self.policy.names_state(name):
            return _UNHEARD
        agrees = people.user_agrees(self._runner, data) if name == "user" else None
        step = _unenforced_if(happened, lambda state: conversation.observe(state, name, data, agrees))
        return self._decide(Request("state", name, data), step)

    def end_turn(self) -> Decision:
        """May the agent hand back to the user? This never closes the session."""
        return self._decide(Request("end_turn", "completed"), conversation.end_turn)

    def finish(self, outcome: Outcome = "completed", *, force: bool = False) -> Decision:
        """Close the session. Only "completed" can be refused, unless `force` is set; the session then stays open."""
        if outcome not in OUTCOMES:
            hint = did_you_mean(str(outcome), list(OUTCOMES))
            raise SessionError(f"{outcome!r} is no outcome: use {', '.join(OUTCOMES)}.{hint}")
        step = partial(conversation.finish, outcome=outcome, force=force)
        decision = self._decide(Request("finish", outcome), step)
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
        people.answer(self._runner, decision, Answer(True, by, note, arguments))

    def decline(self, decision: Decision | str, *, by: str | None = None, note: str = "") -> None:
        """A person says no. The model reads the `note` when the call is made again."""
        people.answer(self._runner, decision, Answer(False, by, note))

    def withdraw(self, decision: Decision | str) -> None:
        """Nobody is to answer this question any more, and an answer that it has had no longer counts."""
        people.withdraw(self._runner, decision)

    def resume(self) -> None:
        """A person lifts a `stop`."""
        with self._runner.lock:
            self._runner.transact(conversation.resume)
            self._runner.reporter.resumed()

    def note(self, name: str, value: Any = ...) -> Any:
        """Read, set, or with None delete a small JSON value that is stored with the session. For integrations."""
        runner = self._runner
        if value is ...:
            return runner.tolerating_in_shadow(runner.read, lambda state: conversation.read_note(state, name), None)
        runner.tolerating_in_shadow(runner.transact, lambda state: conversation.write_note(state, name, value), None)
        return value

    def set_directory(self, cwd: str | None) -> None:
        """Say where shell lines start. By default that is the policy's project. For integrations."""
        with self._runner.lock:
            self._runner.storage.configure(directory=cwd)

    def set_sees_user(self, sees_user: bool) -> None:
        """Say whether the user's messages can be reported here. If not, `confirm` acts as `ask`. For integrations."""
        with self._runner.lock:
            self._runner.storage.configure(sees_user=sees_user)

    def snapshot(self) -> dict[str, Any]:
        """The session's own state as JSON data, for `guard.restore`."""
        from agentltl_guard.runtime import adoption

        return self._runner.read(adoption.snapshot)

    def restart_rule(self, rule: str) -> None:
        """Let an edited rule start from now, where its stored state could not be carried over."""
        from agentltl_guard.runtime import adoption

        self._runner.transact(lambda state: adoption.restart_rule(state, rule))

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
        with self._runner.lock:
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
        with self._runner.lock:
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

    def _decide(self, request: Request, step: Step[Decision]) -> Decision:
        return people.after_asking(self._runner, request, self._runner.decide(request, step), step)

    def _after_asking(self, call: Request, refusal: Decision, hold: bool) -> Decision:
        return people.after_asking(self._runner, call, refusal, _beginning(call, hold))

    def _catch_up(self, play: Step[object]) -> bool:
        """If no call has begun yet, let `play` record a past that was not enforced here. For integrations."""
        runner = self._runner
        return runner.tolerating_in_shadow(runner.transact, lambda state: conversation.catch_up(state, play), False)

    def _give_context(self, context: Context) -> None:
        """For integrations, which are handed a session and find its context later."""
        self._runner.give_context(context)


_UNHEARD = Decision(Verdict("state", "assistant"))  # what the model said, under a policy that does not name it


def _beginning(request: Request, hold: bool, new_turn: bool = False) -> Step[Decision]:
    return lambda state: calls.begin(state, request.name, request.data, hold, new_turn)


def _ending(call: int, result: Any, failed: bool) -> Step[Decision]:
    return lambda state: calls.end(state, call, result, failed)


def _beginning_all(turn: Sequence[tuple[str, Arguments]]) -> Step[list[Decision]]:
    return lambda state: calls.begin_turn(state, turn)


def _unenforced_if(happened: bool, step: Step[R]) -> Step[R]:
    if not happened:
        return step

    def unenforced(state: SessionState) -> R:
        with state.unenforced():
            return step(state)

    return unenforced
