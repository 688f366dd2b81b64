import asyncio

from agents import (
    Agent,
    FunctionTool,
    RunState,
    WebSearchTool,
    function_tool,
    set_trace_processors,
    set_tracing_disabled,
)
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from agentltl_guard.adapters.openai_agents import GuardedRunner, debt_of
from tests.adapters.driving import Answer, CutOff, Driver, Ending, as_text

set_tracing_disabled(True)  # or the SDK would send traces to OpenAI
set_trace_processors([])


class Agents(Driver):
    name = "openai-agents"
    can = frozenset(["turns", "finish", "users", "pauses", "history", "hosted", "malformed", "hides", "explains"])
    can |= {"assistant", "context", "edits", "notes", "cuts_off", "objects", "tells_edits"}

    def set_up(self):
        options = dict(self.options)
        tools = [each if isinstance(each, FunctionTool) else function_tool(each) for each in self.functions]
        tools += [WebSearchTool()] if options.pop("hosted", False) else []
        self.model = ScriptedModel([ModelStep.respond(self.respond)] * 20)
        self.agent = Agent("shop", instructions="Be brief.", model=self.model, tools=tools, **options.pop("agent", {}))
        self.runner, self.items, self.saved = GuardedRunner(self.guard, **options), [], None

    def respond(self, call):
        self.offered.append([tool.name for tool in call.tools])
        self.prompt, turn = call.system_instructions, self.next_turn()
        if isinstance(turn, str):
            return ModelStep([assistant_message(turn)])
        calls = [function_call(use.tool, as_text(use.args), call_id=use.id) for use in turn]
        for call in calls if isinstance(turn, CutOff) else ():
            call.status = "incomplete"
        return ModelStep(calls)

    async def start(self, input):
        return await self.runner.run(
            self.agent, input, conversation=self.conversation, max_turns=20, context=self.context
        )

    def go(self, input):
        self.result = asyncio.run(self.start(input))
        self.items = self.result.to_input_list()
        return Ending(debt_of(self.result), tuple(each.call_id for each in self.result.interruptions))

    def send(self, text):
        return self.go([*self.items, {"role": "user", "content": text}])

    def resume(self, approved, note=None):
        state = asyncio.run(RunState.from_json(self.agent, self.saved)) if self.saved else self.result.to_state()
        self.saved = None
        for each in state.get_interruptions():
            state.approve(each) if approved else state.reject(each, rejection_message=note)
        return self.go(state)

    def abandon(self):
        self.items = []

    def answers(self):
        return [Answer(i["call_id"], str(i["output"])) for i in self.items if i.get("type") == "function_call_output"]

    def take_over(self, earlier):
        self.items = earlier.items
        self.saved = earlier.result.to_state().to_json() if earlier.result.interruptions else None


class Streamed(Agents):
    name = "openai-agents-streamed"

    async def start(self, input):
        result = self.runner.run_streamed(
            self.agent, input, conversation=self.conversation, max_turns=20, context=self.context
        )
        async for _ in result.stream_events():
            pass
        return result


DRIVERS = [Agents, Streamed]
