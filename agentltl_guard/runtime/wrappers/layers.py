"""What all the layers of one guard share: the session and the call that the present code runs inside."""

from contextvars import ContextVar
from functools import partial
from typing import Any

from agentltl_guard.errors import SessionError
from agentltl_guard.runtime.decision import Refused
from agentltl_guard.runtime.session import Session
from agentltl_guard.runtime.shared import Shared
from agentltl_guard.runtime.waiting import in_thread
from agentltl_guard.runtime.wrappers.calls import AdmittedCall
from agentltl_guard.runtime.wrappers.edits import Bind, begin_edited


class Layers:
    """Finds the session for a call, and makes a call count once however many layers it passes.

    A layer is anything that judges a call on its way to a tool: a decorator, a wrapped executor or an adapter.
    """

    def __init__(self, shared: Shared) -> None:
        self.shared = shared
        self.current_call: ContextVar[AdmittedCall | None] = ContextVar("agentltl_guard_call", default=None)
        self.defaults: dict[str, dict[str, Any]] = {}  # of each decorated tool
        # Announcing a call costs time, so a decorated tool does it only if there is another kind of layer.
        self.has_other_layers = False

    def open_session(self) -> Session | None:
        """That of the innermost `with guard.session()` block or guarded call, if the code runs inside one."""
        block, call = self.shared.current.get(), self.current_call.get()
        if call is not None and (block is None or block is call.block):
            return call.session
        return None if block is None else block.session

    def current_session(self, tool: str = "") -> Session:
        """As `open_session`, for a tool that cannot run without one."""
        session = self.open_session()
        if session is None:
            raise SessionError(
                f"The guarded tool {tool!r} was called outside any session, so it did not run. Call it inside "
                "`with guard.session():`. A new thread does not inherit that block: enter the session there, or use "
                "`session.wrap(execute)`."
            )
        return session

    def admit(
        self,
        session: Session | None,
        tool: str,
        arguments: Any,
        layer: object,
        bind: Bind | None,
        hold: bool,
        id: str | None = None,
    ) -> AdmittedCall:
        """Begin a call, or take it over from the layer around this one. Raises `Refused`.

        With `bind`, the layer can run the tool with arguments that a person has edited.
        """
        block, outer = self.shared.current.get(), self.current_call.get()
        if session is None:
            session = block.session if block is not None and outer is None else self.current_session(tool)
        call, is_same_call = None, False
        if outer is not None:
            is_same_call = outer.session is session and outer.decision.tool == tool and layer not in outer.layers
            # If the outer call is over, something between the layers is retrying it.
            call = outer.hand_over(arguments, layer, block) if is_same_call else None
        if call is None:
            decision = session.begin(tool, arguments, call_id=id, hold=hold, retry=is_same_call)
            call = AdmittedCall(session, decision, self.current_call, block, (layer,))
        if not call.decision.allowed:
            call.decision, call.edited = begin_edited(session, call.decision, arguments, bind)
            if not call.decision.allowed:
                raise Refused(call.decision)
        return call

    async def admit_in_thread(
        self, session: Session | None, tool: str, arguments: Any, layer: object, bind: Bind
    ) -> AdmittedCall:
        """As `admit`, off the event loop. The call is held, so that a caller who is cancelled can hand it back."""
        admit = partial(self.admit, session, tool, arguments, layer, bind, True)
        return await in_thread(admit, AdmittedCall.never_ran, may_wait_long=self.shared.approver is not None)
