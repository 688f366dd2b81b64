from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ToolDenied, WebSearchTool
from pydantic_ai.capabilities import Hooks, NativeTool
from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

from agentltl_guard.adapters.pydantic_ai import GuardCapability, debt_of
from tests.adapters.driving import Answer, CutOff, Driver, Ending


class PydanticAI(Driver):
    name = "pydantic-ai"
    can = frozenset(["turns", "finish", "users", "pauses", "history", "hosted", "malformed", "hides", "explains"])
    can |= {"assistant", "context", "edits", "notes", "cuts_off"}

    def set_up(self):
        options = dict(self.options)
        hosted = [NativeTool(WebSearchTool())] if options.pop("hosted", False) else []
        others, agent = options.pop("capabilities", []), options.pop("agent", {})
        excuses = Hooks(tool_execute_error=lambda ctx, *, call, tool_def, args, error: f"It went wrong: {error}")
        self.agent = Agent(
            FunctionModel(self.respond),
            tools=self.functions,
            instructions="Be brief.",
            capabilities=[GuardCapability(self.guard, **options), excuses, *hosted, *others],
            **{"output_type": [str, DeferredToolRequests], "retries": 2, **agent},
        )
        self.messages, self.asking = [], ()

    async def respond(self, messages, info):
        self.offered.append([tool.name for tool in info.function_tools])
        self.prompt, turn = info.instructions, self.next_turn()
        parts = [TextPart(turn)] if isinstance(turn, str) else [ToolCallPart(*use) for use in turn]
        return ModelResponse(parts, finish_reason="length" if isinstance(turn, CutOff) else None)

    def go(self, text, **options):
        self.result = self.agent.run_sync(
            text, message_history=self.messages, conversation_id=self.conversation, deps=self.context, **options
        )
        self.messages = self.result.all_messages()
        self.asking = tuple(call.tool_call_id for call in getattr(self.result.output, "approvals", ()))
        return Ending(debt_of(self.result), self.asking)

    send = go

    def resume(self, approved, note=None):
        approved = approved if note is None else ToolDenied(note)
        return self.go(None, deferred_tool_results=DeferredToolResults(approvals=dict.fromkeys(self.asking, approved)))

    def abandon(self):
        self.messages = []

    def answers(self):
        parts = [part for message in self.messages for part in message.parts if isinstance(part, ToolReturnPart)]
        return [Answer(part.tool_call_id, part.model_response_str()) for part in parts]

    def take_over(self, earlier):
        self.messages = ModelMessagesTypeAdapter.validate_json(earlier.result.all_messages_json())
        self.asking = earlier.asking


DRIVERS = [PydanticAI]
