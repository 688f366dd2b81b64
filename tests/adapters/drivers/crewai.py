import os
import tempfile
from typing import Any

os.environ |= {"CREWAI_DISABLE_TELEMETRY": "true", "CREWAI_TRACING_ENABLED": "false", "CREWAI_TESTING": "true"}
os.environ["CREWAI_STORAGE_DIR"] = tempfile.mkdtemp()

from crewai import Agent, BaseLLM, Crew, Task
from crewai.hooks.dispatch import HookAborted
from crewai.tools import tool

from agentltl_guard.adapters.crewai import GuardHooks
from tests.adapters.driving import Answer, Driver, Ending, as_text


class ScriptedModel(BaseLLM):
    model: str = "scripted"
    respond: Any
    is_native: bool = True
    builtin_tools: Any = None

    def call(self, messages, *args, **kwargs):
        return self.respond(messages)

    async def acall(self, messages, *args, **kwargs):
        return self.respond(messages)

    def supports_function_calling(self):
        return self.is_native


class CrewAI(Driver):
    """With a model that calls functions."""

    name, is_native = "crewai", True
    can = frozenset(["edits", "malformed", "reuses_ids", "hosted", "objects", "tells_edits"])

    def set_up(self):
        hosted = ["web_search"] if self.options.get("hosted") else None
        self.model = ScriptedModel(
            model="scripted", respond=self.respond, is_native=self.is_native, builtin_tools=hosted
        )
        self.tools = [tool(each) if hasattr(each, "__code__") else each for each in self.functions]
        self.waiting, self.asked, self.results = [], None, []

    def respond(self, messages):
        if self.asked is not None:
            self.results.append(Answer(self.asked.id, self.last_result(messages)))
        turn = self.waiting or self.next_turn()
        self.asked, self.waiting = (None, []) if isinstance(turn, str) else (turn[0], turn[1:])
        return self.say(turn) if self.asked is None else self.ask_for(self.asked)

    def say(self, text):
        return text

    def ask_for(self, use):
        return [{"id": use.id, "type": "function", "function": {"name": use.tool, "arguments": as_text(use.args)}}]

    def last_result(self, messages):
        return next(message["content"] for message in reversed(messages) if message["role"] == "tool")

    def clerk(self, **options):
        options = {"role": "clerk", "tools": self.tools, "llm": self.model, **options}
        return Agent(goal="Serve.", backstory="None.", max_iter=50, max_retry_limit=0, **options)

    def crew(self, text="Go ahead.", guardrail=None, **options):
        agent = self.clerk(**options)
        task = Task(description=text, expected_output="A word.", agent=agent, guardrail=guardrail)
        return Crew(agents=[agent], tasks=[task], tracing=False)

    def send(self, text):
        try:
            with GuardHooks(self.guard, conversation=self.conversation):
                self.crew(text).kickoff()
        except HookAborted as aborted:
            raise aborted.__cause__ from None
        return Ending()

    def answers(self):
        return self.results


class CrewAIText(CrewAI):
    """With a model that writes its calls as text. CrewAI then retries failures, so it has tests of its own."""

    is_native = False

    def say(self, text):
        return f"Thought: I know.\nFinal Answer: {text}"

    def ask_for(self, use):
        return f"Thought: Next.\nAction: {use.tool}\nAction Input: {as_text(use.args)}"

    def last_result(self, messages):
        said = next(message["content"] for message in reversed(messages) if message["role"] == "assistant")
        return said.partition("Observation:")[-1]


DRIVERS = [CrewAI]
