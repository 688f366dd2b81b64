"""Play the specification's events through a real session."""

from agentltl_guard import Guard
from agentltl_guard.automata import cells
from agentltl_guard.automata.remembered import texts
from tests.support import Clock


def keep_house_often(monkeypatch):
    """Sweep dead cells and index texts at every chance. Short runs would otherwise never come to either."""
    monkeypatch.setattr(cells, "_LEAST_SWEEP", -1000)
    monkeypatch.setattr(texts, "_MAX_UNINDEXED_TEXTS", 0)
    monkeypatch.setattr(texts, "_POSITIONS_PER_CELL", 1)


class Player:
    def __init__(self, policy, **options):
        self.clock = Clock()
        self.clock.now = 0
        self.guard = Guard(policy, clock=self.clock, **options)
        self.session = self.guard.session("played")
        self.begun = {}

    def play(self, event):
        """The decision, or None for the ending of a call that was refused."""
        self.clock.now = event.time
        if event.kind == "state":
            return self.session.observe(event.name, event.data)
        if event.kind == "call":
            self.begun[event.call] = self.session.begin(event.name, event.data)
            return self.begun[event.call]
        begun = self.begun[event.call]
        if not begun.allowed:
            return None
        if event.ok is None:
            return self.session.settle(begun)
        return self.session.end(begun, event.result, error=not event.ok)

    def verdicts(self, events):
        return [verdict(self.play(event)) for event in events]


def verdict(decision):
    if decision is None:
        return None
    return decision.action, sorted((violation.rule, violation.cause) for violation in decision.violations)
