"""Run the tool calls of an OpenAI-style reply: Chat Completions or Responses, as SDK objects or dicts."""

from typing import Any

from agentltl_guard.errors import InputError
from agentltl_guard.logic.values import plain
from agentltl_guard.runtime.session import Session

from .dialogue import field
from .dispatch import BaseDispatcher, Message, Reply, ToolCall

# Built-in tools that the application runs, and where their items keep the arguments.
_BUILT_IN = {"shell_call": "action", "local_shell_call": "action", "apply_patch_call": "operation"}


class Dispatcher(BaseDispatcher):
    def chat_tools(self, session: Session | None = None) -> list[Any]:
        """For Chat Completions' `tools`. With a session, without those that are certain to be refused."""
        return [{"type": "function", "function": definition} for definition in self._definitions(session)]

    def responses_tools(self, session: Session | None = None) -> list[Any]:
        """The same for the Responses API, with the hosted tools."""
        return [{"type": "function", "strict": False, **each} for each in self._definitions(session)] + self.hosted

    def _definitions(self, session: Session | None) -> list[Message]:
        return [{"name": f.name, "description": f.description, "parameters": f.schema} for f in self._offered(session)]

    def _read(self, reply: Any) -> Reply:
        items = reply if isinstance(reply, list) else field(reply, "output")
        return _read_chat(reply) if items is None else self._read_items(items)

    def _read_items(self, items: list[Any]) -> Reply:
        calls, hosted, goes_on = [], [], False
        for item in items:
            kind, id, name = field(item, "type") or "", field(item, "call_id"), field(item, "name")
            if kind in ("function_call", "custom_tool_call"):
                qualified = f"{field(item, 'namespace')}.{name}"
                arguments = field(item, "arguments") if kind == "function_call" else {"input": field(item, "input")}
                calls.append(ToolCall(id, kind, qualified if qualified in self.functions else name, arguments))
            elif kind in _BUILT_IN and not field(field(item, "environment"), "container_id"):
                given = {key: value for key, value in plain(field(item, _BUILT_IN[kind])).items() if value is not None}
                calls.append(ToolCall(id, kind, kind.removesuffix("_call"), given))
            elif kind.endswith("_call") and id and kind not in _BUILT_IN and field(item, "execution") != "server":
                raise InputError(f"The dispatcher cannot answer an item of type {kind[:60]!r}, so no call has run.")
            elif kind.endswith("_call") or kind == "mcp_approval_request":
                hosted.append(name or kind.removesuffix("_call"))
                goes_on |= kind == "mcp_approval_request"
        return Reply(calls, hosted, goes_on)

    def _write(self, calls: list[ToolCall]) -> list[Message]:
        return list(map(_answer, calls))


def _read_chat(reply: Any) -> Reply:
    choices = field(reply, "choices")
    if choices is not None and len(choices) != 1:
        raise InputError(f"The reply has {len(choices)} choices: pass the one that the conversation goes on with.")
    choice = choices[0] if choices else reply
    message = field(choice, "message") or choice
    if field(message, "role") != "assistant" or field(message, "function_call"):
        raise InputError("Expected a whole chat completion, its assistant message, or a response and its `output`.")
    calls = []
    for call in field(message, "tool_calls") or ():
        custom, function = field(call, "custom"), field(call, "function")
        arguments = {"input": field(custom, "input")} if custom else field(function, "arguments")
        calls.append(ToolCall(field(call, "id"), "chat", field(custom or function, "name") or "?", arguments))
    return Reply(calls, [])


def _answer(call: ToolCall) -> Message:
    if call.kind == "chat":
        return {"role": "tool", "tool_call_id": call.id, "content": call.answer}
    answer: Message = {"type": f"{call.kind}_output", "call_id": call.id, "output": call.answer}
    if call.kind == "shell_call":
        streams = {"stdout": "", "stderr": "", "stderr" if call.failed else "stdout": call.answer}
        answer["output"] = [{**streams, "outcome": {"type": "exit", "exit_code": int(call.failed)}}]
    elif call.kind == "apply_patch_call":
        answer["status"] = "failed" if call.failed else "completed"
    elif call.kind == "local_shell_call":
        answer["id"] = call.id
    return answer
