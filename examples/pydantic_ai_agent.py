"""A Pydantic AI agent that tries to overwrite a file it has not read. Only the model is scripted."""

from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

from agentltl_guard import Before, Call, Guard, Rule, Var
from agentltl_guard.adapters.pydantic_ai import GuardCapability


def read(path: str) -> str:
    """Read a file."""
    return "debug = true"


def write(path: str, text: str) -> str:
    """Write a file."""
    return f"wrote {path}"


edit = {"path": "app.toml", "text": "debug = false"}
script = iter(
    [
        ToolCallPart("write", edit),
        ToolCallPart("read", {"path": "app.toml"}),
        ToolCallPart("write", edit),
        TextPart("Done."),
    ]
)
model = FunctionModel(lambda messages, info: ModelResponse([next(script)]))

f = Var("f")
guard = Guard([Rule("read-first", Before(Call("read", path=f), Call("write", path=f)))])
agent = Agent(model, tools=[read, write], capabilities=[GuardCapability(guard)])

result = agent.run_sync("Turn debugging off.")
for message in result.all_messages():
    for part in message.parts:
        if isinstance(part, ToolReturnPart):
            print(f"{part.tool_name} ({part.outcome}): {part.content}")
print(result.output)
