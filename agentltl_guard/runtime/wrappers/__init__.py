"""Run a tool between `begin` and `end`: the decorator, the executor wrapper, and what they share with adapters."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from agentltl_guard.runtime.session import Session
from agentltl_guard.runtime.wrappers.layers import Layers

F = TypeVar("F", bound=Callable[..., Any])


class Wrappers(Layers):
    """Makes the guarded functions of one guard. Their modules load on first use, as `inspect` and wrapt are slow to."""

    def tool(self, function: F, name: str) -> F:
        from agentltl_guard.runtime.wrappers.tools import guarded_tool

        return cast(F, guarded_tool(self, function, name))

    def executor(self, execute: F, session: Session | None) -> F:
        from agentltl_guard.runtime.wrappers.executors import guarded_executor

        return cast(F, guarded_executor(self, execute, session))
