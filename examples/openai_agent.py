"""A Chat Completions loop whose model tries to refund too much. The client is real; its transport is scripted."""

import json

import httpx2
from openai import OpenAI

from agentltl_guard import Guard, Policy
from agentltl_guard.adapters.openai import Dispatcher


def refund(order: str, amount: int) -> str:
    """Refund part of an order."""
    return f"refunded {amount} for {order}"


calls = [
    {
        "id": order,
        "type": "function",
        "function": {"name": "refund", "arguments": json.dumps({"order": order, "amount": 60})},
    }
    for order in ("A-1", "A-2")
]
script = iter([{"tool_calls": calls}, {"content": "I refunded the first order. The second is over my limit."}])
transport = httpx2.MockTransport(
    lambda request: httpx2.Response(200, json={"choices": [{"message": {"role": "assistant", **next(script)}}]})
)
client = OpenAI(api_key="none", base_url="http://127.0.0.1:1", http_client=httpx2.Client(transport=transport))

rule = {"id": "refund-budget", "at_most": {"call": "refund", "sum": "amount", "total": 100}}
guard = Guard(Policy.from_dict({"rules": [rule]}))
dispatcher = Dispatcher(guard, [refund])

messages = [{"role": "user", "content": "Refund both of my orders."}]
with guard.session():
    while True:
        reply = client.chat.completions.create(model="scripted", messages=messages, tools=dispatcher.chat_tools())
        answers = dispatcher.dispatch(reply, messages)
        messages += [reply.choices[0].message, *answers]
        if answers.done:
            break
        for answer in answers:
            print(f"{answer['tool_call_id']}: {answer['content']}")
print(reply.choices[0].message.content)
