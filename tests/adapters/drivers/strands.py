import json

from strands import Agent, tool
from strands.hooks import AfterToolCallEvent
from strands.models import Model

from agentltl_guard.adapters.strands import GuardPlugin, debt_of
from tests.adapters.driving import Answer, Driver, Ending, as_text


class ScriptedModel(Model):
    def __init__(self, next_turn, config=None):
        self.next_turn, self.config = next_turn, config or {}

    def get_config(self):
        return self.config

    def update_config(self, **config):
        self.config |= config

    def structured_output(self, *args, **kwargs):
        raise NotImplementedError

    async def stream(self, *args, **kwargs):
        turn = self.next_turn()
        yield {"messageStart": {"role": "assistant"}}
        if isinstance(turn, str):
            yield {"contentBlockDelta": {"delta": {"text": turn}}}
            yield {"contentBlockStop": {}}
        else:
            for use in turn:
                yield {"contentBlockStart": {"start": {"toolUse": {"name": use.tool, "toolUseId": use.id}}}}
                yield {"contentBlockDelta": {"delta": {"toolUse": {"input": as_text(use.args)}}}}
                yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "end_turn" if isinstance(turn, str) else "tool_use"}}


class Strands(Driver):
    name = "strands"
    can = frozenset(["turns", "finish", "users", "pauses", "history", "hosted", "reuses_ids"])
    can |= {"assistant", "context", "edits", "notes", "retries", "objects", "tells_edits"}

    def set_up(self):
        options = dict(self.options)
        hosted = {"params": {"tools": [{"type": "web_search"}]}} if options.pop("hosted", False) else {}
        self.retries, agent = options.pop("retries", 0), options.pop("agent", {})
        self.agent = Agent(
            ScriptedModel(self.next_turn, hosted),
            tools=[tool(each) if hasattr(each, "__code__") else each for each in self.functions],
            plugins=[GuardPlugin(self.guard, conversation=self.conversation, **options)],
            callback_handler=None,
            **agent,
        )
        self.agent.hooks.add_callback(AfterToolCallEvent, self.retry)
        self.interrupts = []

    def retry(self, event):
        if event.exception is not None and self.retries:
            self.retries -= 1
            event.retry = True

    def send(self, text):
        self.result = self.agent(text, invocation_state=dict(self.context or {}))
        self.interrupts = self.result.interrupts or []
        return Ending(debt_of(self.result), tuple(each.id.split(":")[2] for each in self.interrupts))

    def resume(self, approved, note=None):
        response = approved if note is None else {"approved": approved, "note": note}
        return self.send([{"interruptResponse": {"interruptId": i.id, "response": response}} for i in self.interrupts])

    def abandon(self):
        self.set_up()

    def answers(self):
        blocks = [block for message in self.agent.messages for block in message["content"]]
        results = [block["toolResult"] for block in blocks if "toolResult" in block]
        return [Answer(result["toolUseId"], result["content"][0]["text"]) for result in results]

    def take_over(self, earlier):
        snapshot = earlier.agent.take_snapshot(preset="session")
        self.agent.load_snapshot(type(snapshot).from_dict(json.loads(json.dumps(snapshot.to_dict()))))
        self.interrupts = earlier.interrupts


DRIVERS = [Strands]
