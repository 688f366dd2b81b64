"""A Messages loop whose model tries to leave a ticket open. The client is real; its transport is scripted."""

import httpx2
from anthropic import Anthropic

from agentltl_guard import Guard, Policy
from agentltl_guard.adapters.anthropic import Dispatcher


def open_ticket(name: str) -> str:
    """Open a ticket."""
    return f"opened {name}"


def close_ticket(name: str) -> str:
    """Close a ticket."""
    return f"closed {name}"


def use(tool):
    return {"type": "tool_use", "id": tool, "name": tool, "input": {"name": "T-1"}}


done = {"type": "text", "text": "All done."}
script = iter([use("open_ticket"), done, use("close_ticket"), done])
transport = httpx2.MockTransport(
    lambda request: httpx2.Response(200, json={"role": "assistant", "content": [next(script)]})
)
client = Anthropic(api_key="none", base_url="http://127.0.0.1:1", http_client=httpx2.Client(transport=transport))

opened, closed = ({"tool": tool, "with": {"name": "$n"}} for tool in ("open_ticket", "close_ticket"))
guard = Guard(Policy.from_dict({"rules": [{"id": "close-up", "finally": {"call": closed, "since": opened}}]}))
dispatcher = Dispatcher(guard, [open_ticket, close_ticket])

messages = [{"role": "user", "content": "Look into the outage."}]
with guard.session():
    while True:
        reply = client.messages.create(model="scripted", max_tokens=1024, messages=messages, tools=dispatcher.tools())
        answers = dispatcher.dispatch(reply, messages)
        messages += [{"role": "assistant", "content": reply.content}, *answers]
        if answers.done:
            break
        print(answers[0]["content"])
print(reply.content[0].text, "Still owed:", answers.debt)
