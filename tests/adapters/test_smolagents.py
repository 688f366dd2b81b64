"""The adapter that docs/smolagents.md writes, against the real framework."""

import pytest

pytest.importorskip("smolagents")

from smolagents import ChatMessage, CodeAgent, Model, Tool, ToolCallingAgent
from smolagents.models import ChatMessageToolCall, ChatMessageToolCallFunction

from agentltl_guard import InputError, PolicyError
from tests.adapters.driving import Use
from tests.adapters.shop import TWO_PAYMENTS, guard_of, pay
from tests.test_docs import BLOCK, ROOT

DONE = [Use("final_answer", {"answer": "Done."})]


def guarded(agent, guard, conversation="chat"):
    [source] = [text for _, title, text in BLOCK.findall((ROOT / "docs/smolagents.md").read_text()) if title]
    exec(source, names := {})
    return names["GuardedAgent"](agent, guard, conversation)


class Pay(Tool):
    name, description, output_type = "pay", "Pay.", "string"

    def __init__(self):
        self.inputs = {"amount": {"type": "integer", "description": "How much.", "nullable": True}}
        self.paid = []
        super().__init__()

    def forward(self, amount: int = 5) -> str:
        self.paid.append(amount)
        return "paid"


class ScriptedModel(Model):
    def __init__(self, *script):
        super().__init__()
        self.script, self.read = list(script), ""

    def generate(self, messages, **options):
        self.read = str(messages[-1].content)
        turn = self.script.pop(0) if self.script else DONE
        if isinstance(turn, str):
            return ChatMessage("assistant", f"<code>{turn}</code>")
        functions = [ChatMessageToolCallFunction(name=use.tool, arguments=use.args or {}) for use in turn]
        return ChatMessage(
            "assistant", "", [ChatMessageToolCall(f, f"c{n}", "function") for n, f in enumerate(functions)]
        )


def calling(tools, *script, **options):
    return ToolCallingAgent(tools, ScriptedModel(*script), verbosity_level=-1, **options)


def test_defaults_are_judged_and_the_model_reads_why():
    agent = calling([tool := Pay()], [pay(1)], [Use("pay")])
    guarded(agent, guard_of({"never": {"tool": "pay", "with": {"amount": 5}}, "why": "Five is unlucky."})).run("Pay.")
    assert tool.paid == [1] and "Five is unlucky." in agent.model.read


def test_parallel_calls_share_a_limit_and_conversations_do_not():
    tool, guard = Pay(), guard_of(TWO_PAYMENTS)
    for name in ("ann", "bob"):
        guarded(calling([tool], [pay(amount) for amount in range(8)]), guard, name).run("Pay.")
    assert len(tool.paid) == 4


def test_a_loop_in_the_models_code_is_judged_call_by_call():
    agent = CodeAgent(
        [tool := Pay()], ScriptedModel("for n in range(9): pay(n)", "final_answer(1)"), verbosity_level=-1
    )
    guarded(agent, guard_of(TWO_PAYMENTS)).run("Pay.")
    assert tool.paid == [0, 1]


def test_a_managed_agent_works_in_the_same_session():
    helper = calling([tool := Pay()], [pay(2)], [pay(3)], name="helper", description="Pays.")
    agent = calling([tool], [pay(1)], [Use("helper", {"task": "Pay."})], managed_agents=[helper])
    guarded(agent, guard_of(TWO_PAYMENTS)).run("Pay.")
    assert tool.paid == [1, 2]


def test_send_backs_are_bounded_and_leave_a_debt():
    agent = guarded(calling([Pay()]), guard_of({"finally": "pay"}))
    assert agent.run("Pay.") == "Done." and agent.debt["rules"] == ["r0"]


def test_mistakes_are_errors_at_set_up():
    with pytest.raises(PolicyError, match="no argument 'amout'"):
        guarded(calling([Pay()]), guard_of({"never": {"tool": "pay", "with": {"amout": 5}}}))
    remote = CodeAgent([Pay()], ScriptedModel())
    remote.executor_type = "docker"
    with pytest.raises(InputError, match="remote executor"):
        guarded(remote, guard_of(TWO_PAYMENTS))
