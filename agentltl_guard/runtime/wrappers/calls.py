"""An admitted call, from the start of its tool to its one ending."""

from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from threading import Lock
from typing import Any, NamedTuple, TypeVar

from agentltl_guard.errors import StoreError
from agentltl_guard.logs import log
from agentltl_guard.runtime.decision import Decision
from agentltl_guard.runtime.session import Session

R = TypeVar("R")

_taking_over = Lock()


class Outcome(NamedTuple):
    """How a call ended. Any `error` but None and False makes it a failure."""

    result: Any = None
    error: object = None


class AdmittedCall:
    """A call that the guard has let through, and that must now be ended exactly once.

    One call can pass several layers of a guard, such as an adapter and then `@guard.tool`. While its tool runs, the
    call is *announced* in a context variable. A layer further in finds it there and takes it over, so it counts once.
    """

    is_over = False  # it has ended, or a layer further in has taken it over
    edited: dict[str, Any] | None = None  # a person's edit: what to call the tool with instead
    read: Callable[[Any], Outcome] | None = None  # finds the outcome in what a framework's tool returns
    outcome: Outcome | None = None  # as `read` found it
    pauses: tuple[type[BaseException], ...] = ()  # exceptions after which the call is still running

    def __init__(
        self,
        session: Session,
        decision: Decision,
        current: "ContextVar[AdmittedCall | None]",
        block: object,
        layers: tuple[object, ...] = (),
    ) -> None:
        self.session = session
        self.decision = decision
        self.current = current  # where the call is announced
        self.block = block  # the innermost `with guard.session()` around the call, if any
        self.layers = layers  # those that it has passed; to meet one of them again is a new, recursive call

    def hand_over(self, arguments: Mapping[str, Any], layer: object, block: object) -> "AdmittedCall | None":
        """Let `layer` go on with this call, judged again by the arguments it has. None if the call is already over."""
        with _taking_over:
            if self.is_over:
                return None
            self.is_over = True
        decision = self.session.claim(self.decision, arguments, inner_layer=True)
        inner = AdmittedCall(self.session, decision, self.current, block, (*self.layers, layer))
        inner.read, inner.pauses = self.read, self.pauses
        return inner

    def invoke(self, tool: Callable[..., R], args: Any, kwargs: Any, announces: bool = True) -> R:
        """Call the tool. If it raises, the call ends as failed. If it returns, the call has yet to be ended."""
        token = self.current.set(self) if announces else None
        try:
            return tool(*args, **kwargs)
        except BaseException as error:
            self.end(error=error)
            raise
        finally:
            if token is not None:
                self.current.reset(token)

    async def ainvoke(self, tool: Callable[..., Awaitable[R]], args: Any, kwargs: Any, announces: bool = True) -> R:
        """As `invoke`, for an async tool."""
        token = self.current.set(self) if announces else None
        try:
            return await tool(*args, **kwargs)
        except GeneratorExit as error:
            # The coroutine was dropped, so it can no longer wait, and this is not the context that it ran in.
            token = None
            self.end(error=error)
            raise
        except BaseException as error:
            await self.aend(error=error)
            raise
        finally:
            if token is not None:
                self.current.reset(token)

    def end(self, result: Any = None, error: object = None) -> Decision | None:
        """Record the outcome. Does nothing if the call is over: a layer that took it over has seen the real one."""
        if self.is_over or (self.pauses and isinstance(error, self.pauses)):
            return None
        self.is_over = True
        if self.read is not None and error is None:
            result, error = self.outcome = self.read(result)
        try:
            return self.session.end(self.decision, result, error)
        except StoreError as failure:
            # The tool has run, so its result must not be lost. The call stays counted.
            log("error", "ending not stored", error=str(failure), session=self.session.id)
            return None

    async def aend(self, result: Any = None, error: object = None) -> None:
        """As `end`, off the event loop if there is a store to wait for."""
        if self.session._shared.store is None:
            self.end(result, error)
        else:
            await self.session.offload(self.end, result, error)

    def is_running(self) -> bool:
        """Whether the session still counts it as running: its lease may have run out."""
        return any(each.call == self.decision.call for each in self.session.running())

    def never_ran(self) -> None:
        """The tool will not run after all: hand its place back."""
        if not self.is_over:
            self.is_over = True
            self.session.release(self.decision)

    def outcome_unknown(self) -> None:
        """Nobody will learn how the call ended. It stays counted, and unlocks nothing."""
        if not self.is_over:
            self.is_over = True
            self.session.settle(self.decision)
