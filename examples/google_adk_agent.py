"""An ADK agent that tries to overwrite a file it has not read. Only the model is scripted."""

import asyncio

from google.adk.agents import LlmAgent
from google.adk.apps import App
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.genai.types import ModelContent, Part

from agentltl_guard import Before, Call, Guard, Rule, Var
from agentltl_guard.adapters.google_adk import GuardPlugin


def read(path: str) -> str:
    """Read a file."""
    return "debug = true"


def write(path: str, text: str) -> str:
    """Write a file."""
    return f"wrote {path}"


edit = {"path": "app.toml", "text": "debug = false"}
script = [("write", edit), ("read", {"path": "app.toml"}), ("write", edit)]


class ScriptedModel(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        part = Part(text="Done.")
        if script:
            name, arguments = script.pop(0)
            part = Part.from_function_call(name=name, args=arguments)
        yield LlmResponse(content=ModelContent([part]))


f = Var("f")
guard = Guard([Rule("read-first", Before(Call("read", path=f), Call("write", path=f)))])
agent = LlmAgent(name="editor", model=ScriptedModel(model="scripted"), tools=[read, write])
runner = InMemoryRunner(app=App(name="files", root_agent=agent, plugins=[GuardPlugin(guard)]))

for event in asyncio.run(runner.run_debug("Turn debugging off.", quiet=True)):
    for response in event.get_function_responses():
        print(f"{response.name}: {response.response}")
