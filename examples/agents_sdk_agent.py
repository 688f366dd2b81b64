"""An OpenAI Agents SDK agent that hands off before it has verified the customer. Only the model is scripted."""

from agents import Agent, function_tool, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call

from agentltl_guard import Before, CalledNTimes, Guard, Rule
from agentltl_guard.adapters.openai_agents import GuardedRunner

set_tracing_disabled(True)  # or the SDK would send traces to OpenAI


@function_tool
def verify() -> str:
    """Verify the customer."""
    return "verified"


@function_tool
def refund() -> str:
    """Refund the last order."""
    return "refunded"


script = ["transfer_to_billing", "verify", "transfer_to_billing", "refund", "refund"]
calls = [[function_call(name, {}, call_id=f"c{n}")] for n, name in enumerate(script)]
model = ScriptedModel([*calls, [assistant_message("You have been refunded.")]])
billing = Agent("billing", model=model, tools=[refund])
triage = Agent("triage", model=model, tools=[verify], handoffs=[billing])

guard = Guard(
    [
        Rule("verify-first", Before("verify", "transfer_to_billing")),
        Rule("one-refund", CalledNTimes("refund", 1, "<=")),
    ]
)
result = GuardedRunner(guard).run_sync(triage, "I want my money back.")
for item in result.to_input_list():
    if item.get("type") == "function_call_output":
        print(item["output"])
print(result.final_output)
