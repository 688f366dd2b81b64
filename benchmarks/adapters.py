"""What each adapter adds to a tool call, over the same hooks doing nothing.

The model is scripted and the tool does nothing, so the share is the worst case.
"""

import asyncio
import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from agentltl_guard import Before, Call, CalledNTimes, Guard, Rule, Var
from benchmarks.table import Row, best_seconds

CALLS = 10  # in a run, one to a turn
ROUNDS = 40
ARGUMENTS = {"path": "a.txt"}
SCRIPT = ["read", "write"]
WRITTEN: list[str] = []


class Pair(NamedTuple):
    """Two ways to do the same run."""

    guarded: Callable[[], object]
    idle: Callable[[], object]


def read(path: str) -> str:
    """Read a file."""
    return "text"


def write(path: str) -> str:
    """Write a file."""
    WRITTEN.append(path)
    return "written"


def new_guard() -> Guard:
    f = Var("f")
    return Guard(
        [
            Rule("read-first", Before(Call("read", path=f), Call("write", path=f))),
            Rule("few-writes", CalledNTimes("write", 100, "<=")),
        ]
    )


def tool_at(turn: int) -> str | None:
    return None if turn >= CALLS else SCRIPT[turn % 2]


def langchain_model() -> Any:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult

    class Model(BaseChatModel):
        _llm_type = "scripted"

        def bind_tools(self, tools: Any, **options: Any) -> Any:
            return self

        def _generate(self, messages: Any, *args: Any, **options: Any) -> ChatResult:
            tool = tool_at(len(messages) // 2)
            calls = [{"name": tool, "args": ARGUMENTS, "id": f"c{len(messages)}"}] if tool else []
            return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])

    return Model()


def invoking(graph: Any) -> Callable[[], object]:
    return lambda: graph.invoke({"messages": [("user", "Go.")]})


def create_agent() -> Pair:
    from langchain import agents
    from langchain.agents.middleware import AgentMiddleware, hook_config

    from agentltl_guard.adapters.langchain import GuardMiddleware

    class Idle(AgentMiddleware):
        state_schema = GuardMiddleware.state_schema

        def wrap_tool_call(self, request: Any, handler: Any) -> Any:
            return handler(request)

        def wrap_model_call(self, request: Any, handler: Any) -> Any:
            return handler(request)

        @hook_config(can_jump_to=["model"])
        def after_agent(self, state: Any, runtime: Any) -> None:
            return None

    def run_with(middleware: Any) -> Callable[[], object]:
        return invoking(agents.create_agent(langchain_model(), [read, write], middleware=[middleware]))

    return Pair(run_with(GuardMiddleware(new_guard())), run_with(Idle()))


def tool_node() -> Pair:
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    from agentltl_guard.adapters.langchain import GuardedToolNode

    def run_with(node: ToolNode) -> Callable[[], object]:
        graph, model = StateGraph(MessagesState), langchain_model()
        graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]}).add_node("tools", node)
        graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
        return invoking(graph.compile())

    return Pair(run_with(GuardedToolNode(new_guard(), [read, write])), run_with(ToolNode([read, write])))


def sdk_client(kind: Any, reply: Callable[[str | None, str], Any]) -> Any:
    import httpx2

    def respond(request: Any) -> Any:
        turn = len(json.loads(request.content)["messages"]) // 2
        return httpx2.Response(200, json=reply(tool_at(turn), f"c{turn}"))

    transport = httpx2.MockTransport(respond)
    return kind(api_key="none", base_url="http://127.0.0.1:1", http_client=httpx2.Client(transport=transport))


def loops(dispatcher: Any, ask: Callable[[Any], tuple[Any, Any]], by_hand: Any) -> Pair:
    """A dispatcher has no hooks: it stands in for the few lines that would call the functions."""

    def run(answer: Callable[[Any, Any], Any]) -> None:
        messages = [{"role": "user", "content": "Go."}]
        for _ in range(CALLS + 1):
            reply, said = ask(messages)
            messages += [said, *answer(reply, messages)]

    def guarded() -> None:
        with dispatcher.guard.session():
            run(dispatcher.dispatch)

    return Pair(guarded, lambda: run(by_hand))


def openai_chat() -> Pair:
    from openai import OpenAI

    from agentltl_guard.adapters.openai import Dispatcher

    def reply(tool: str | None, id: str) -> Any:
        call = {"id": id, "type": "function", "function": {"name": tool, "arguments": json.dumps(ARGUMENTS)}}
        return {"choices": [{"message": {"role": "assistant", "tool_calls": [call] if tool else None}}]}

    def ask(messages: Any) -> tuple[Any, Any]:
        message = client.chat.completions.create(model="m", messages=messages, tools=tools).choices[0].message
        return message, message

    def by_hand(message: Any, _: Any) -> Any:
        calls = [(c.id, globals()[c.function.name], json.loads(c.function.arguments)) for c in message.tool_calls or ()]
        return [{"role": "tool", "tool_call_id": id, "content": tool(**arguments)} for id, tool, arguments in calls]

    client, dispatcher = sdk_client(OpenAI, reply), Dispatcher(new_guard(), [read, write])
    tools = dispatcher.chat_tools()
    return loops(dispatcher, ask, by_hand)


def anthropic() -> Pair:
    from anthropic import Anthropic

    from agentltl_guard.adapters.anthropic import Dispatcher

    def reply(tool: str | None, id: str) -> Any:
        call = {"type": "tool_use", "id": id, "name": tool, "input": ARGUMENTS}
        return {
            "role": "assistant",
            "content": [call] if tool else [],
            "stop_reason": "tool_use" if tool else "end_turn",
        }

    def ask(messages: Any) -> tuple[Any, Any]:
        message = client.messages.create(model="m", max_tokens=99, messages=messages, tools=tools)
        return message, {"role": "assistant", "content": message.content}

    def by_hand(message: Any, _: Any) -> Any:
        results = [(use.id, globals()[use.name](**use.input)) for use in message.content]
        blocks = [{"type": "tool_result", "tool_use_id": id, "content": result} for id, result in results]
        return [{"role": "user", "content": blocks}]

    client, dispatcher = sdk_client(Anthropic, reply), Dispatcher(new_guard(), [read, write])
    tools = dispatcher.tools()
    return loops(dispatcher, ask, by_hand)


def agents_sdk() -> Pair:
    from agents import Agent, AgentHooks, ModelResponse, Runner, Usage, function_tool, set_tracing_disabled
    from agents.testing import ScriptedModel, assistant_message, function_call

    from agentltl_guard.adapters.openai_agents import GuardedRunner

    class Model(ScriptedModel):  # without the copies that it keeps of each request
        async def get_response(self, system_instructions: Any, input: Any, *args: Any, **options: Any) -> Any:
            tool = tool_at(len(input) // 2)
            item = function_call(tool, ARGUMENTS, call_id=f"c{len(input)}") if tool else assistant_message("Done.")
            return ModelResponse([item], Usage(), None)

    def run_with(runner: Any) -> Callable[[], object]:
        agent = Agent("files", model=Model(), tools=[function_tool(read), function_tool(write)], hooks=AgentHooks())
        return lambda: asyncio.run(runner.run(agent, "Go.", max_turns=CALLS + 1))

    set_tracing_disabled(True)  # or the SDK would send traces to OpenAI
    return Pair(run_with(GuardedRunner(new_guard())), run_with(Runner))


def pydantic_ai() -> Pair:
    from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.models.function import FunctionModel
    from pydantic_ai.toolsets import WrapperToolset

    from agentltl_guard.adapters.pydantic_ai import GuardCapability

    class Idle(AbstractCapability):
        def get_wrapper_toolset(self, toolset: Any) -> Any:
            return WrapperToolset(toolset)

        async def wrap_run(self, ctx: Any, *, handler: Any) -> Any:
            return await handler()

        async def before_model_request(self, ctx: Any, request_context: Any) -> Any:
            return request_context

        async def after_node_run(self, ctx: Any, *, node: Any, result: Any) -> Any:
            return result

    async def respond(messages: Any, info: Any) -> ModelResponse:
        tool = tool_at(len(messages) // 2)
        return ModelResponse([ToolCallPart(tool, ARGUMENTS) if tool else TextPart("Done.")])

    def run_with(capability: Any) -> Callable[[], object]:
        agent = Agent(FunctionModel(respond), tools=[read, write], capabilities=[capability])
        return lambda: asyncio.run(agent.run("Go."))

    return Pair(run_with(GuardCapability(new_guard())), run_with(Idle()))


FRAMEWORKS = {
    "LangChain's `create_agent`": create_agent,
    "LangGraph's `ToolNode`": tool_node,
    "an OpenAI client loop": openai_chat,
    "an Anthropic client loop": anthropic,
    "the OpenAI Agents SDK": agents_sdk,
    "Pydantic AI": pydantic_ai,
}


def prove_a_refusal(pair: Pair) -> None:
    SCRIPT[0] = "write"  # so nothing is ever read
    for work, writes in zip(pair, (0, CALLS), strict=True):
        WRITTEN.clear()
        work()
        assert len(WRITTEN) == writes
    SCRIPT[0] = "read"


def rows() -> Iterator[Row]:
    for name, build in FRAMEWORKS.items():
        prove_a_refusal(pair := build())
        guarded, idle = (seconds / CALLS * 1e6 for seconds in best_seconds(*pair, rounds=ROUNDS))
        yield Row(f"what the guard adds to a call in {name}", guarded - idle, idle, "the same hooks, idle", "µs")
