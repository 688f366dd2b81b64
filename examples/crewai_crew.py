"""A crew whose agent tries to overwrite a file it has not read. Only the model is scripted."""

import json
import os

os.environ["CREWAI_DISABLE_TELEMETRY"] = "true"  # CrewAI reads this as it is imported

from crewai import Agent, BaseLLM, Crew, Task
from crewai.tools import tool

from agentltl_guard import Before, Call, Guard, Rule, Var
from agentltl_guard.adapters.crewai import GuardHooks


@tool
def read(path: str) -> str:
    """Read a file."""
    return "debug = true"


@tool
def write(path: str, text: str) -> str:
    """Write a file."""
    return f"wrote {path}"


edit = {"path": "app.toml", "text": "debug = false"}
script = [("write", edit), ("read", {"path": "app.toml"}), ("write", edit)]


class ScriptedModel(BaseLLM):
    def supports_function_calling(self):
        return True

    def call(self, messages, *args, **kwargs):
        if script:
            name, arguments = script.pop(0)
            return [{"id": f"c{len(script)}", "function": {"name": name, "arguments": json.dumps(arguments)}}]
        return "\n".join(f"{each['name']}: {each['content']}" for each in messages if each["role"] == "tool")


f = Var("f")
guard = Guard([Rule("read-first", Before(Call("read", path=f), Call("write", path=f)))])
GuardHooks(guard).register()

model = ScriptedModel(model="scripted")
agent = Agent(role="editor", goal="Edit files.", backstory="Careful.", tools=[read, write], llm=model)
task = Task(description="Turn debugging off.", expected_output="What the tools said.", agent=agent)
with guard.session("ticket-1"):
    print(Crew(agents=[agent], tasks=[task], tracing=False).kickoff())
