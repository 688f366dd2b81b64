"""What the sessions of one guard have in common."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime.decision import Decision
from agentltl_guard.runtime.questions import Answer
from agentltl_guard.runtime.reporting import Outputs
from agentltl_guard.runtime.state import Options
from agentltl_guard.runtime.tools import KnownTools

if TYPE_CHECKING:
    from agentltl_guard.stores.store import Store

Approver = Callable[[Decision], bool | Answer | Awaitable[bool | Answer]]
Confirms = Callable[[str], bool | Awaitable[bool]]


class Block(NamedTuple):
    """An open `with session:` block."""

    session: Any
    outer: "Block | None"


class Shared:
    def __init__(
        self,
        policy: Policy,
        options: Options,
        outputs: Outputs,
        store: "Store | None",
        approver: Approver | None,
        confirms: Confirms | None,
    ) -> None:
        self.policy = policy  # `guard.reload` replaces it
        self.tools = KnownTools(policy)
        self.options = options._replace(tools=self.tools)
        self.outputs = outputs
        self.store = store
        self.approver = approver
        self.confirms = confirms
        self.shadow = options.shadow
        self.current: ContextVar[Block | None] = ContextVar("agentltl_guard_session", default=None)
        # Whether a step can block, on a store or on a person, and so must be kept off an event loop.
        self.may_wait = not (store is None and approver is None and confirms is None)
