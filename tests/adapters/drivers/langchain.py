import asyncio
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command

from agentltl_guard.adapters.langchain import GuardedToolNode, GuardMiddleware, guard_tools
from tests.adapters.driving import Answer, CutOff, Driver, Ending


class Model(BaseChatModel):
    driver: Any

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        self.driver.offered.append([getattr(tool, "name", None) for tool in tools])
        return self

    def _generate(self, messages, *args, **options):
        self.driver.prompt = messages[0].text
        turn = self.driver.next_turn()
        calls = [] if isinstance(turn, str) else [{"name": use.tool, "args": use.args, "id": use.id} for use in turn]
        valid = [call for call in calls if isinstance(call["args"], dict)]
        invalid = [call for call in calls if isinstance(call["args"], str)]
        message = AIMessage("" if calls else turn, tool_calls=valid, invalid_tool_calls=invalid)
        message.response_metadata["finish_reason"] = "length" if isinstance(turn, CutOff) else "stop"
        return ChatResult(generations=[ChatGeneration(message=message)])


class Middleware(Driver):
    name = "langchain"
    can = frozenset(
        ["turns", "finish", "users", "pauses", "history", "hosted", "malformed", "reuses_ids", "hides", "explains"]
    ) | {"assistant", "context", "edits", "notes", "cuts_off", "retries", "objects", "tells_edits"}

    def set_up(self):
        self.saver, self.state = InMemorySaver(), {"messages": []}
        self.config = {"configurable": {"thread_id": self.conversation}}
        self.graph = self.build()

    def build(self):
        options = dict(self.options)
        tools = [*self.functions, *([{"type": "web_search"}] if options.pop("hosted", False) else [])]
        retry = ToolRetryMiddleware(max_retries=options.pop("retries", 0), initial_delay=0)
        before = options.pop("before", [retry])  # it answers for a tool that raised
        after, agent = options.pop("after", []), options.pop("agent", {})
        middleware = [*before, GuardMiddleware(self.guard, **options), *after]
        model = Model(driver=self)
        return create_agent(
            model, tools, system_prompt="Be brief.", middleware=middleware, checkpointer=self.saver, **agent
        )

    def invoke(self, input):
        return self.graph.invoke(input, self.config, context=self.context)

    def go(self, input):
        self.state = self.invoke(input)
        asking = tuple(each.value.get("tool_call_id") for each in self.interrupts())
        return Ending(self.state.get("guard_debt"), asking)

    def interrupts(self):
        return self.graph.get_state(self.config).interrupts

    def send(self, text):
        return self.go({"messages": [("user", text)]})

    def resume(self, approved, note=None):
        if note is not None:
            approved = {"decisions": [{"type": "reject", "message": note}]}
        return self.go(Command(resume={each.id: approved for each in self.interrupts()}))

    def abandon(self):
        self.graph.update_state(self.config, None, as_node="__end__")

    def answers(self):
        return [Answer(m.tool_call_id, m.text) for m in self.state["messages"] if isinstance(m, ToolMessage)]

    def take_over(self, earlier):
        self.saver = earlier.saver
        self.graph = self.build()


class AsyncStream(Middleware):
    name = "langchain-astream"

    def invoke(self, input):
        async def last_state():
            return [
                state
                async for state in self.graph.astream(input, self.config, stream_mode="values", context=self.context)
            ][-1]

        return asyncio.run(last_state())


class WithoutThread(Middleware):
    """The caller keeps the messages, and each invocation is a session of its own."""

    name = "langchain-no-thread"
    can = Middleware.can - {"pauses", "notes"}

    def set_up(self):
        self.saver, self.state, self.config = None, {"messages": []}, {}
        self.graph = self.build()

    def interrupts(self):
        return ()

    def send(self, text):
        return self.go({"messages": [*self.state["messages"], ("user", text)]})

    def take_over(self, earlier):
        self.state = earlier.state


class Node(Middleware):
    name = "toolnode"
    can = frozenset(
        ["turns", "users", "pauses", "history", "reuses_ids", "assistant", "context", "edits", "notes", "cuts_off"]
    ) | {"objects", "tells_edits"}

    def tool_node(self):
        return GuardedToolNode(self.guard, self.functions, handle_tool_errors=True)

    def build(self):
        graph = StateGraph(MessagesState)
        graph.add_node("model", lambda state: {"messages": [Model(driver=self).invoke(state["messages"])]})
        graph.add_node("tools", self.tool_node())
        graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
        return graph.compile(checkpointer=self.saver)


class AsyncNode(Node):
    name = "toolnode-async"

    def invoke(self, input):
        return asyncio.run(self.graph.ainvoke(input, self.config, context=self.context))


class PlainTools(Node):
    name = "langchain-tools"
    can = Node.can - {"pauses", "notes"}

    def tool_node(self):
        return ToolNode(guard_tools(self.guard, self.functions), handle_tool_errors=True)


DRIVERS = [Middleware, AsyncStream, WithoutThread, Node, PlainTools]
