"""ADK's tools and events, as the guard reads them."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any, TypeGuard

from google.adk.agents import LlmAgent
from google.adk.agents.invocation_context import InvocationContext
from google.adk.events import Event
from google.adk.models.llm_request import LlmRequest
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.tool_context import ToolContext
from google.genai.types import Content, FunctionCall, FunctionResponse

from agentltl_guard.errors import InputError
from agentltl_guard.integration import as_received

_PROMPT = "temp:agentltl_guard_prompt"  # in the session's state, which does not keep `temp:` keys
_QUESTIONS = ("adk_request_confirmation", "adk_request_credential")


def schema_of(tool: BaseTool) -> Any:
    declaration = tool._get_declaration()
    if declaration is not None and declaration.parameters is not None:
        return declaration.parameters.json_schema.model_dump(mode="json", by_alias=True, exclude_none=True)
    return (declaration and declaration.parameters_json_schema) or {}


def bind(tool: BaseTool, given: dict[str, Any]) -> dict[str, Any]:
    """The arguments that the tool will get. Raises ValueError if they do not fit it."""
    if not _is_function(tool):
        return as_received(given, schema_of(tool))
    hints = tool._spec.get_best_effort_type_hints()
    arguments, problems = tool._validate_args(tool._preprocess_args(given), hints.items())
    problems += [f"The argument {name!r} is missing." for name in tool._get_mandatory_args() if name not in given]
    if problems:
        raise ValueError(" ".join(problems))
    return {
        name: arguments.get(name, parameter.default)
        for name, parameter in tool._spec.signature.parameters.items()
        if name not in tool._ignore_params and (name in arguments or parameter.default is not parameter.empty)
    }


def to_pass(tool: BaseTool, given: dict[str, Any]) -> dict[str, Any]:
    """By default ADK would give a function the text "false" for a bool, after the guard has judged False."""
    if not _is_function(tool):
        return given
    return given | {name: value for name, value in bind(tool, given).items() if name in given}


def _is_function(tool: BaseTool) -> TypeGuard[FunctionTool]:
    """Some tools of other libraries wrap a function that takes any keywords. Their schema says more."""
    if not (isinstance(tool, FunctionTool) and tool._spec.has_signature):
        return False
    return all(each.kind is not each.VAR_KEYWORD for each in tool._spec.signature.parameters.values())


def is_only_agent(invocation: InvocationContext, tools: dict[str, BaseTool]) -> bool:
    agent = invocation.agent
    is_in_team = not isinstance(agent, LlmAgent) or agent.parent_agent or agent.sub_agents
    is_in_workflow = "/" in (invocation.node_path or "")
    return not (is_in_team or is_in_workflow or any(isinstance(tool, AgentTool) for tool in tools.values()))


def hosted_tools(request: LlmRequest, invocation: InvocationContext) -> list[str]:
    """The names of the tools that the provider or a code executor runs."""
    kinds = {kind for tool in request.config.tools or () for kind, setting in vars(tool).items() if setting is not None}
    if getattr(invocation.agent, "code_executor", None):
        kinds.add("code_execution")
    return sorted(kinds - {"function_declarations"})


def check_sub_agent(tool: BaseTool) -> None:
    if isinstance(tool, AgentTool) and not tool.include_plugins:
        raise InputError(f"The sub-agent {tool.name!r} would run unguarded. Remove its `include_plugins=False`.")


def text_of(content: Content | None) -> str:
    return "".join(part.text or "" for part in (content and content.parts) or () if not part.thought)


def has_paused(context: ToolContext) -> bool:
    """Whether the call has asked for a person's confirmation or for credentials."""
    id = context.function_call_id
    return id in context.actions.requested_tool_confirmations or id in context.actions.requested_auth_configs


def turn_of(context: ToolContext) -> Event | None:
    """The event in which the model asked for this call. A workflow's node has none."""
    for event in reversed(context.session.events):
        if any(call.id == context.function_call_id for call in event.get_function_calls()):
            return event
    return None


def mark_prompt(invocation: InvocationContext) -> None:
    """As a run starts. Later a workflow gives its nodes their input in the user's name too."""
    events = invocation.session.events
    invocation.session.state[_PROMPT] = events[-1].id if events and events[-1].author == "user" else None


def prompt_id(invocation: InvocationContext) -> str | None:
    return invocation.session.state.get(_PROMPT)


def unanswered_prompt(invocation: InvocationContext) -> Event | None:
    """The user's message that started this invocation, unless a call has been answered since."""
    for event in reversed(invocation.session.events):
        if event.get_function_responses():
            break
        if event.id == prompt_id(invocation) and event.content is not None:
            return event
    return None


def unanswered_calls(context: ToolContext, turn: Event) -> list[FunctionCall]:
    later = takewhile(lambda event: event is not turn, reversed(context.session.events))
    answered = {response.id for event in later for response in _endings_in(event)}
    return [call for call in turn.get_function_calls() if call.id not in answered]


def _endings_in(event: Event) -> list[FunctionResponse]:
    """A call that has paused has a response too, and so has ADK's own question about it."""
    paused = {*event.actions.requested_tool_confirmations, *event.actions.requested_auth_configs}
    return [each for each in event.get_function_responses() if each.id not in paused and each.name not in _QUESTIONS]


def past(events: Sequence[Event]) -> list[dict[str, Any]]:
    """What was said, and the calls that have ended, in Gemini's format."""
    answered = {response.id for event in events for response in _endings_in(event)}
    messages, started = [], set()
    for event in events:
        is_node_input = event.author == "user" and event.invocation_id in started
        started.add(event.invocation_id)
        text = "" if is_node_input else text_of(event.content)
        parts: list[Any] = [{"text": text}] if text else []
        parts += [{"function_call": dict(call)} for call in event.get_function_calls() if call.id in answered]
        if parts:
            messages.append({"role": "user" if event.author == "user" else "model", "parts": parts})
        if endings := _endings_in(event):
            messages.append({"role": "user", "parts": [{"function_response": dict(each)} for each in endings]})
    return messages
