"""What the suite of behaviours needs from an adapter.

To add a framework, add a module to drivers/ that lists its subclasses of `Driver` in `DRIVERS`. A module whose
framework is not installed is skipped.
"""

import json
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import pytest


class Use(NamedTuple):
    """A tool call in a script."""

    tool: str
    args: Any = None  # a dict, or text that is sent as it is
    id: str | None = None  # by default, a new one


class CutOff(list):
    """A turn in a script, which the provider reports as having run out of tokens."""


class Answer(NamedTuple):
    id: str
    text: str


class Ending(NamedTuple):
    """How a run handed back to its caller."""

    debt: Any = None  # {"rules": [...], "message": ...}
    asking: tuple[str, ...] = ()  # the ids of the calls that wait for a person


def as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


class Driver:
    """One conversation with a real agent of a framework, whose model follows a script.

    A script is a list of turns: a list of `Use`s, or text with which the model tries to finish. When the script is
    used up, the model says "Done." Without the flag "turns", make each turn's calls one after another.
    """

    name = ""
    # turns: sees a model's turn as a whole.   finish: has a moment of finishing.   users: sees the user's messages.
    # pauses: `ask` pauses the run, and `resume` goes on.   history: `restarted` works.   hosted: takes `hosted=`.
    # malformed: can be sent arguments that are not JSON.   reuses_ids: lets a model use a call id twice.
    # hides: takes `hide_tools=True` and fills `offered`.   explains: takes `explain_rules=True` and fills `prompt`.
    # assistant: sees what the model says.   context: passes `context=` on as the framework's own run context.
    # edits: can run a call with a person's arguments.   notes: `resume(False, note=...)` works.
    # cuts_off: `CutOff([...])` is a turn that ran out of tokens.   retries: runs a failed call again under `retries=1`.
    # objects: a tool may return any object.   tells_edits: the answer to an edited call says what it ran with.
    can = frozenset()

    def __init__(self, guard, functions, conversation="chat", **options):
        """`functions` are plain, typed and documented. `hosted=True` adds the provider's tool "web_search"."""
        self.context = options.pop("context", None)
        self.guard, self.functions, self.conversation, self.options = guard, functions, conversation, options
        self.script, self.issued = [], []  # turns to come; the calls made so far, with their ids
        self.model_calls, self.offered, self.prompt = 0, [], ""  # tool names at each call; the latest system prompt
        self.set_up()

    def set_up(self):
        raise NotImplementedError

    def send(self, text):
        """Give the agent a user's message, run it until it hands back, and return an `Ending`."""
        raise NotImplementedError

    def answers(self):
        """An `Answer` for each tool result in the conversation so far, as the model reads it."""
        raise NotImplementedError

    def resume(self, approved, note=None):
        """Give this answer to all that the paused run asks, and return an `Ending`."""
        raise NotImplementedError

    def abandon(self):
        """Leave a paused run, so that the next message can be sent."""

    def take_over(self, earlier):
        """Go on from another driver's checkpoints or messages."""
        raise NotImplementedError

    def close(self):
        pass

    def run(self, *script, text="Go ahead."):
        self.script = list(script)
        return self.send(text)

    def restarted(self, guard):
        """The same conversation as a new process would have it."""
        later = type(self)(guard, self.functions, self.conversation, context=self.context, **self.options)
        later.issued = self.issued
        later.take_over(self)
        return later

    def next_turn(self):
        """For the scripted model: text, or calls that all have an id and arguments."""
        self.model_calls += 1
        turn = self.script.pop(0) if self.script else "Done."
        if isinstance(turn, str):
            return turn
        first = len(self.issued)
        calls = [Use(use.tool, use.args or {}, use.id or f"call_{first + n}") for n, use in enumerate(turn)]
        self.issued += calls
        return type(turn)(calls)

    def answer(self, position):
        """The text that answered the call at this position among all that were made."""
        return next(answer.text for answer in self.answers() if answer.id == self.issued[position].id)


@cache
def _drivers():
    """The drivers, and for each module whose framework is missing, a parameter that says so."""
    drivers, missing = [], []
    for path in sorted(Path(__file__).with_name("drivers").glob("[!_]*.py")):
        try:
            drivers += import_module(f"tests.adapters.drivers.{path.stem}").DRIVERS
        except ImportError as error:  # the framework is missing, or of another major version
            if (error.name or "tests").startswith(("agentltl_guard", "tests")):
                raise
            missing.append(pytest.param(None, id=path.stem, marks=pytest.mark.skip(f"{error.name} is not installed")))
    return drivers, missing


def adapters(*flags, without=()):
    """Run a test, which takes the fixture `start`, with each driver that can do all of these."""
    drivers, missing = _drivers()
    able = [pytest.param(d, id=d.name) for d in drivers if d.can >= set(flags) and d.can.isdisjoint(without)]
    return pytest.mark.parametrize("start", able + missing, indirect=True)
