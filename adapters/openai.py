"""Run the tool calls of an OpenAI-style reply: Chat Completions or Responses, as SDK objects or dicts."""

from collections.abc import Mapping
from typing import Any

from agentltl_guard.errors import InputError
from agentltl_guard.integration import is_cut_off
from agentltl_guard.runtime.session import Session
from agentltl_guard.values import plain

from .dispatch import BaseDispatcher, Job, Message, Reply, Requested
from .histories import field, fields, text_of, text_of_items

# Built-in tools that the application runs, and where their items keep the arguments.
_BUILT_IN = {"shell_call": "action", "local_shell_call": "action", "apply_patch_call": "operation"}
# Calls that have a `call_id` although the provider answers them itself.
_ANSWERED_BY_PROVIDER = ("clock_call", "video_metadata_call", "video_read_call")


class Dispatcher(BaseDispatcher):
    """Runs your functions for a chat completion or a response, under a guard.

    dispatcher = Dispatcher(guard, [run_tests, deploy])
    reply = client.chat.completions.create(messages=messages, tools=dispatcher.chat_tools(), ...)
    answers = dispatcher.dispatch(reply, messages, session=guard.session("chat-1"))
    """

    def chat_tools(self, session: Session | None = None) -> list[Any]:
        """For Chat Completions' `tools`. With a session, without those that are certain to be refused."""
        return [{"type": "function", "function": definition} for definition in self._definitions(session)]

    def responses_tools(self, session: Session | None = None) -> list[Any]:
        """The same for the Responses API, with the hosted tools."""
        return [{"type": "function", "strict": False, **each} for each in self._definitions(session)] + self.hosted

    def _definitions(self, session: Session | None) -> list[Message]:
        return [{"name": f.name, "description": f.description, "parameters": f.schema} for f in self._offered(session)]

    def _read(self, reply: Any) -> Reply:
        if isinstance(reply, list):
            return _read_response(reply, None)
        given = fields(reply)
        return (
            _read_chat(given) if given.get("output") is None else _read_response(given["output"], given.get("status"))
        )

    def _write(self, jobs: list[Job]) -> list[Message]:
        return list(map(_answer, jobs))


def _read_chat(reply: Mapping[str, Any]) -> Reply:
    choices = reply.get("choices")
    if choices is not None and len(choices) != 1:
        raise InputError(f"The reply has {len(choices)} choices: pass the one that the conversation goes on with.")
    choice = fields(choices[0]) if choices else reply
    message = fields(choice["message"]) if choice.get("message") else choice
    if message.get("role") != "assistant" or message.get("function_call"):
        raise InputError("Expected a whole chat completion, its assistant message, or a response and its `output`.")
    calls = []
    for call in map(fields, message.get("tool_calls") or ()):
        body = fields(call.get("custom") or call.get("function"))
        arguments = {"input": body.get("input")} if call.get("custom") else body.get("arguments")
        calls.append(Requested(call.get("id") or "", "chat", body.get("name") or "?", arguments))
    return Reply(text_of(message.get("content")), calls, [], not is_cut_off(choice.get("finish_reason")))


def _read_response(items: list[Any], status: str | None) -> Reply:
    if status in ("queued", "in_progress"):
        return Reply("", [], [], progress="pending")
    calls, hosted = [], []
    is_whole = not is_cut_off(status)
    for item in items:
        kind = field(item, "type") or ""
        if (call := _own_call(item, kind)) is not None:
            calls.append(call)
            is_whole = is_whole and field(item, "status") != "incomplete"
        elif kind.endswith("_call") or kind == "mcp_approval_request":
            _check_is_hosted(item, kind, items)
            hosted.append(field(item, "name") or kind.removesuffix("_call"))
    if status in ("failed", "cancelled") and not calls:
        return Reply("", [], hosted, progress="pending")
    kinds = [field(item, "type") for item in items]
    goes_on = "mcp_approval_request" in kinds or kinds[-1:] == ["compaction"]
    return Reply(text_of_items(items), calls, hosted, is_whole, "paused" if goes_on else "stopped")


def _own_call(item: Any, kind: str) -> Requested | None:
    """The item as a call that the application must run, if it is one."""
    id = field(item, "call_id")
    if kind in ("function_call", "custom_tool_call"):
        arguments = field(item, "arguments") if kind == "function_call" else {"input": field(item, "input")}
        return Requested(id, kind, field(item, "name"), arguments, field(item, "namespace"))
    if kind in _BUILT_IN and not field(field(item, "environment"), "container_id"):
        given = {key: value for key, value in plain(field(item, _BUILT_IN[kind])).items() if value is not None}
        return Requested(id, kind, kind.removesuffix("_call"), given)
    return None


def _check_is_hosted(item: Any, kind: str, items: list[Any]) -> None:
    id = field(item, "call_id")
    if not id or kind in _BUILT_IN or kind in _ANSWERED_BY_PROVIDER or field(item, "execution") == "server":
        return
    has_its_output = sum(field(other, "call_id") == id for other in items) > 1
    if not has_its_output:
        raise InputError(f"The dispatcher cannot answer an item of type {kind[:60]!r}, so no call has run.")


def _answer(job: Job) -> Message:
    id, kind = job.requested.id, job.requested.kind
    if kind == "chat":
        return {"role": "tool", "tool_call_id": id, "content": job.answer}
    answer: Message = {"type": f"{kind}_output", "call_id": id, "output": job.answer}
    if kind == "shell_call":
        streams = {"stdout": "", "stderr": job.answer} if job.failed else {"stdout": job.answer, "stderr": ""}
        answer["output"] = [{**streams, "outcome": {"type": "exit", "exit_code": int(job.failed)}}]
    elif kind == "apply_patch_call":
        answer["status"] = "failed" if job.failed else "completed"
    elif kind == "local_shell_call":
        answer["id"] = id
    return answer
