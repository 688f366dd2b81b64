"""The real SDK clients, whose transport is the scripted model."""

import asyncio
import json

import anthropic
import httpx2
import openai

from agentltl_guard.adapters.anthropic import Dispatcher as AnthropicDispatcher
from agentltl_guard.adapters.openai import Dispatcher
from tests.adapters.driving import Answer, CutOff, Driver, Ending, as_text


def client_of(kind, respond):
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, json=respond(json.loads(request.content))))
    return kind(api_key="none", base_url="http://127.0.0.1:1", http_client=httpx2.Client(transport=transport))


class Chat(Driver):
    name = "openai-chat"
    can = frozenset(["turns", "finish", "users", "history", "malformed", "reuses_ids", "hides"])
    can |= {"assistant", "context", "edits", "cuts_off", "objects", "tells_edits"}
    dispatcher_class, client_class, web_search = Dispatcher, openai.OpenAI, {"type": "web_search"}

    def set_up(self):
        options = dict(self.options)
        hides, hosted = options.pop("hide_tools", False), [self.web_search] if options.pop("hosted", False) else []
        self.dispatcher = self.dispatcher_class(self.guard, self.functions, hosted=hosted, **options)
        self.session = self.guard.session(self.conversation, context=self.context)
        self.hiding = self.session if hides else None
        self.client, self.messages, self.sent = client_of(self.client_class, self.respond), [], []

    def respond(self, request):
        self.sent = request.get("messages") or request["input"]
        self.offered.append([tool.get("function", tool).get("name") for tool in request.get("tools", ())])
        return self.reply(self.next_turn())

    def reply(self, turn):
        message = {"role": "assistant", "content": turn}
        if not isinstance(turn, str):
            calls = [
                {"id": u.id, "type": "function", "function": {"name": u.tool, "arguments": as_text(u.args)}}
                for u in turn
            ]
            message = {"role": "assistant", "tool_calls": calls}
        stop = "length" if isinstance(turn, CutOff) else "stop"
        return {"choices": [{"index": 0, "message": message, "finish_reason": stop}]}

    def ask_model(self):
        tools = self.dispatcher.chat_tools(self.hiding)
        reply = self.client.chat.completions.create(model="m", messages=self.messages, tools=tools)
        return reply, [reply.choices[0].message]

    def dispatch(self, reply, said):
        answers = self.dispatcher.dispatch(reply, self.messages, session=self.session)
        self.messages += said
        return answers

    def send(self, text):
        self.messages.append({"role": "user", "content": text})
        while not (answers := self.dispatch(*self.ask_model())).done:
            self.messages += answers
        return Ending(answers.debt)

    def answers(self):
        return [Answer(m["tool_call_id"], m["content"]) for m in self.sent if m["role"] == "tool"]

    def take_over(self, earlier):
        self.messages = earlier.messages


class Responses(Chat):
    """Async, and the reply is appended before it is dispatched."""

    name = "openai-responses"
    can = Chat.can | {"hosted"}

    def reply(self, turn):
        if isinstance(turn, str):
            content = [{"type": "output_text", "text": turn, "annotations": []}]
            return {"output": [{"type": "message", "role": "assistant", "content": content}]}
        return {
            "status": "incomplete" if isinstance(turn, CutOff) else "completed",
            "output": [
                {"type": "function_call", "call_id": u.id, "name": u.tool, "arguments": as_text(u.args)} for u in turn
            ],
        }

    def ask_model(self):
        reply = self.client.responses.create(
            model="m", input=self.messages, tools=self.dispatcher.responses_tools(self.hiding)
        )
        return reply, reply.output

    def dispatch(self, reply, said):
        self.messages += said
        with self.session:
            return asyncio.run(self.dispatcher.adispatch(reply, self.messages))

    def answers(self):
        return [Answer(m["call_id"], m["output"]) for m in self.sent if m.get("type") == "function_call_output"]


class Anthropic(Chat):
    name = "anthropic"
    can = Chat.can - {"malformed"} | {"hosted"}
    dispatcher_class, client_class = AnthropicDispatcher, anthropic.Anthropic
    web_search = {"type": "web_search_20250305", "name": "web_search"}  # noqa: RUF012

    def reply(self, turn):
        message = {"role": "assistant", "usage": {"input_tokens": 1, "output_tokens": 1}}
        if isinstance(turn, str):
            return message | {"content": [{"type": "text", "text": turn}], "stop_reason": "end_turn"}
        content = [{"type": "tool_use", "id": use.id, "name": use.tool, "input": use.args} for use in turn]
        return message | {"content": content, "stop_reason": "max_tokens" if isinstance(turn, CutOff) else "tool_use"}

    def ask_model(self):
        tools = self.dispatcher.tools(self.hiding)
        reply = self.client.messages.create(model="m", max_tokens=99, messages=self.messages, tools=tools)
        return reply, [{"role": "assistant", "content": reply.content}]

    def answers(self):
        blocks = [block for m in self.sent if isinstance(m["content"], list) for block in m["content"]]
        return [Answer(block["tool_use_id"], block["content"]) for block in blocks if block["type"] == "tool_result"]


DRIVERS = [Chat, Responses, Anthropic]
