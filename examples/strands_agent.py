"""A Strands agent that tries to overwrite a file it has not read. Only the model is scripted."""

import json

from strands import Agent, tool
from strands.models import Model

from agentltl_guard import Before, Call, Guard, Rule, Var
from agentltl_guard.adapters.strands import GuardPlugin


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


class ScriptedModel(Model):
    update_config = structured_output = None

    def get_config(self):
        return {}

    async def stream(self, *args, **kwargs):
        yield {"messageStart": {"role": "assistant"}}
        if script:
            name, arguments = script.pop(0)
            yield {"contentBlockStart": {"start": {"toolUse": {"name": name, "toolUseId": f"c{len(script)}"}}}}
            yield {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps(arguments)}}}}
            stop = "tool_use"
        else:
            yield {"contentBlockDelta": {"delta": {"text": "Done."}}}
            stop = "end_turn"
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": stop}}


f = Var("f")
guard = Guard([Rule("read-first", Before(Call("read", path=f), Call("write", path=f)))])
agent = Agent(ScriptedModel(), tools=[read, write], plugins=[GuardPlugin(guard)], callback_handler=None)

agent("Turn debugging off.")
for message in agent.messages:
    for block in message["content"]:
        if result := block.get("toolResult"):
            print(f"{result['status']}: {result['content'][0]['text']}")
