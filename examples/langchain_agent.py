"""A LangChain agent that tries to deploy untested code. Only the model is scripted."""

from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from agentltl_guard import Before, Call, Guard, Never, Rule
from agentltl_guard.adapters.langchain import GuardMiddleware


def run_tests() -> str:
    """Run the test suite."""
    return "12 passed"


def deploy(env: str = "prod") -> str:
    """Deploy the current build."""
    return f"deployed to {env}"


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


script = ["deploy", "run_tests", "deploy"]
calls = [AIMessage("", tool_calls=[{"name": name, "args": {}, "id": f"c{n}"}]) for n, name in enumerate(script)]
model = ScriptedModel(messages=iter([*calls, AIMessage("It is live.")]))

guard = Guard(
    [
        Rule("test-first", Before("run_tests", "deploy"), why="Only tested code goes out."),
        Rule("prod-needs-a-person", Never(Call("deploy", env="prod")), mode="ask"),
    ]
)
agent = create_agent(model, [run_tests, deploy], middleware=[GuardMiddleware(guard)], checkpointer=InMemorySaver())

thread = {"configurable": {"thread_id": "release-7"}}
paused = agent.invoke({"messages": [("user", "Ship it.")]}, thread)
question = paused["__interrupt__"][0].value
print(f"Approving {question['tool']}({question['args']}), which breaks {question['rules']}.")
for message in agent.invoke(Command(resume=True), thread)["messages"]:
    print(f"{message.type}: {message.text or message.tool_calls[0]['name']}")
