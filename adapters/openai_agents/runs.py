"""One run of the SDK: its session, its tools, and the turns of its agents."""

import re
from contextlib import suppress
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

from agents import FunctionTool, Handoff, ItemHelpers, RunInputQueue, RunState
from agents.function_schema import function_schema
from pydantic import BaseModel

from agentltl_guard.errors import SessionError
from agentltl_guard.logic.values import plain
from agentltl_guard.runtime.decision import Refused
from agentltl_guard.runtime.session import Session
from agentltl_guard.traces.readers.fields import unwrap

from ..dialogue import Debt, calling_tool, field, follow, join, try_to_finish
from ..execution import Execution, invalid
from ..functions import json_object
from ..schemas import as_received
from ..toolbox import Toolbox
from ..turns import Request, Turn

Usable = FunctionTool | Handoff[Any, Any]

# How the SDK, or this adapter, words the output of a call that did not succeed.
FAILED = re.compile(
    r"Error\b|An error occurred|Tool execution was not|Tool '.*' (timed out|not found)|Multiple handoffs"
)

current_run: ContextVar["Run | None"] = ContextVar("agentltl_guard_run", default=None)


def guarded_run() -> "Run":
    if (run := current_run.get()) is None:
        raise SessionError("This agent has been guarded: run and resume it with `GuardedRunner`, not `Runner`.")
    return run


class Run:
    def __init__(self, session: Session, toolbox: Toolbox, send_backs: int, hides_tools: bool) -> None:
        self.session, self.guard, self.toolbox = session, session.guard, toolbox
        self.send_backs, self.hides_tools = send_backs, hides_tools
        self.queue: RunInputQueue | None = None
        self.debt: Debt | None = None
        self.tools: dict[str, Usable] = {}  # of all its agents
        self.unreachable: list[str] = []  # tools that cannot be intercepted
        self.offered: dict[str, list[Any]] = {}  # to each lane's model, in this turn
        self.has_begun = self.has_heard = self.is_resuming = False
        self._handoff_ids: dict[tuple[str, str], str] = {}

    def turn(self) -> Turn:
        return Turn(self.session, calling_tool(self.session))

    def check(self) -> None:
        self.toolbox.check(self.tools, _schema, self.unreachable)

    def listen(self, items: list[Any]) -> None:
        if not (turn := self.turn()).lane:
            follow(turn, items, self._bind_past, _with_failures)

    def before_model(self, items: list[Any]) -> None:
        turn = self.turn()
        turn.close()
        if not turn.lane:
            if not self.has_heard:
                self.listen(items)
            self.has_heard = self.is_resuming = False

    def resume(self, state: RunState[Any]) -> None:
        def past() -> list[Any]:
            later = [item.to_input_item() for item in state._generated_items if item.type != "tool_approval_item"]
            items = _with_failures([*ItemHelpers.input_to_new_input_list(state._original_input), *later])
            answered = {item["call_id"] for item in items if item.get("type") == "function_call_output"}
            return [item for item in items if item.get("type") != "function_call" or item["call_id"] in answered]

        self.has_begun = self.is_resuming = True
        if not (turn := self.turn()).lane:
            join(turn, past, self._bind_past)

    def reserve(self, output: list[Any], offered: dict[str, Usable]) -> Turn:
        turn, requests = self.turn(), list[Request]()
        for item in output:
            name = field(item, "name")
            tool = offered.get(f"{field(item, 'namespace')}.{name}") or offered.get(name)
            if field(item, "type") == "function_call" and tool is not None:
                if isinstance(tool, Handoff):
                    if any(isinstance(offered.get(each.tool), Handoff) for each in requests):
                        continue  # the SDK takes only the first
                    self._handoff_ids[turn.lane, name] = item.call_id
                with suppress(ValueError):
                    requests.append(Request(item.call_id, name, _bind(tool, item.arguments)))
        if requests:
            turn.reserve("", requests)
        return turn

    def admit(self, tool: Usable, call_id: str | None, text: str, is_approved: bool = False) -> Execution:
        name, turn = tool.tool_name if isinstance(tool, Handoff) else tool.name, self.turn()
        try:
            request = Request(call_id, name, _bind(tool, text))
        except ValueError as error:
            raise Refused(invalid(name, error)) from None
        decision = turn.admit_approved(request) if is_approved else turn.admit(request)
        if not decision.allowed:
            raise Refused(decision)
        return Execution(turn, decision)

    def admit_handoff(self, handoff: Handoff[Any, Any], text: str) -> Execution:
        lane = calling_tool(self.session)
        self.has_heard |= not lane  # an input filter may leave an old message from the user standing last
        return self.admit(handoff, self._handoff_ids.pop((lane, handoff.tool_name), None), text)

    def finish(self) -> None:
        turn = self.turn()
        if turn.lane:  # the agent that called this one has the last word
            turn.close()
            return
        goes_back, self.debt = try_to_finish(turn, self.send_backs)
        if goes_back and self.debt and self.queue:
            self.queue.add_input(self.debt["message"][:10_000])

    def _bind_past(self, name: str, arguments: Any) -> Any:
        return _bind(self.tools[name], arguments) if name in self.tools else arguments


@lru_cache(maxsize=1024)
def _model_of(invoker: Any) -> type[BaseModel]:
    schema = function_schema(invoker._get_wrapped_callable(), use_docstring_info=False, strict_json_schema=False)
    return schema.params_pydantic_model


def _model(tool: Any) -> type[BaseModel] | None:
    """Of a tool that was made from a function."""
    return _model_of(tool.on_invoke_tool) if hasattr(tool, "__wrapped__") else None


def _schema(tool: Usable) -> dict[str, Any]:
    if model := _model(tool):
        return model.model_json_schema(by_alias=False)
    return tool.input_json_schema if isinstance(tool, Handoff) else tool.params_json_schema


def _bind(tool: Usable, given: Any) -> Any:
    arguments = json_object(given)
    if model := _model(tool):
        return dict(model.model_validate(arguments))
    if tool.strict_json_schema:  # the model had to write null for what it leaves out
        arguments = {name: value for name, value in arguments.items() if value is not None}
    return as_received(arguments, _schema(tool))


def _with_failures(items: list[Any]) -> list[Any]:
    def is_failure(item: Any) -> bool:
        return item.get("type") == "function_call_output" and bool(FAILED.match(str(unwrap(item.get("output")))))

    return [item | {"status": "failed"} if is_failure(item) else item for item in map(plain, items)]
