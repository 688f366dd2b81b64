import asyncio
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.apps import App
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.genai.types import Content, FunctionCall, FunctionResponse, Part

from agentltl_guard import GuardError
from agentltl_guard.adapters.google_adk import GuardPlugin
from tests.adapters.driving import Answer, CutOff, Driver, Ending

CONFIRMATION = "adk_request_confirmation"


class ScriptedModel(BaseLlm):
    model: str = "gemini-2.5-flash"  # for which ADK offers the provider's tools
    next_turn: Any

    async def generate_content_async(self, llm_request, stream=False):
        turn = self.next_turn()
        if isinstance(turn, str):
            parts = [Part(text=turn)]
        else:
            parts = [Part(function_call=FunctionCall(id=use.id, name=use.tool, args=use.args)) for use in turn]
        ending = "MAX_TOKENS" if isinstance(turn, CutOff) else "STOP"
        yield LlmResponse(content=Content(role="model", parts=parts), finish_reason=ending)


class GoogleADK(Driver):
    name = "google-adk"
    can = frozenset(["turns", "users", "pauses", "history", "assistant", "context", "edits", "notes", "cuts_off"])
    can |= {"objects", "tells_edits"}

    def set_up(self):
        self.agent = self.options.get("root") or LlmAgent(
            name="clerk",
            model=ScriptedModel(next_turn=self.next_turn),
            tools=list(self.functions),
            on_tool_error_callback=lambda tool, args, tool_context, error: {"error": str(error)},
            **self.options.get("agent", {}),
        )
        plugins = [*self.options.get("plugins", ()), GuardPlugin(self.guard)]
        app = App(name="shop", root_agent=self.agent, plugins=plugins)
        self.runner = Runner(app=app, session_service=InMemorySessionService())
        self.ids = {"user_id": "ann", "session_id": self.conversation}
        asyncio.run(self.runner.session_service.create_session(app_name="shop", state=self.context, **self.ids))
        self.questions = []

    def send(self, text):
        return self.go([Part(text=text)])

    def go(self, parts):
        async def events():
            message = Content(role="user", parts=parts)
            return [event async for event in self.runner.run_async(new_message=message, **self.ids)]

        try:
            calls = [call for event in asyncio.run(events()) for call in event.get_function_calls()]
        except RuntimeError as error:  # ADK wraps what a plugin raises
            raise (error.__cause__ if isinstance(error.__cause__, GuardError) else error) from None
        self.questions = [call for call in calls if call.name == CONFIRMATION]
        return Ending(None, tuple(call.args["originalFunctionCall"]["id"] for call in self.questions))

    def resume(self, approved, note=None):
        response = {"confirmed": approved, "payload": {"note": note} if note else None}
        responses = [FunctionResponse(id=call.id, name=CONFIRMATION, response=response) for call in self.questions]
        return self.go([Part(function_response=each) for each in responses])

    def answers(self):
        session = asyncio.run(self.runner.session_service.get_session(app_name="shop", **self.ids))
        return [
            Answer(response.id, str(response.response.get("result", response.response)))
            for event in session.events
            for response in event.get_function_responses()
            if response.name != CONFIRMATION and response.id not in event.actions.requested_tool_confirmations
        ]

    def take_over(self, earlier):
        self.runner.session_service = earlier.runner.session_service
        self.questions = earlier.questions


DRIVERS = [GoogleADK]
