"""What can refuse a call whatever the rules say of it."""

from typing import NamedTuple

from agentltl_guard.automata.cells import EventFacts
from agentltl_guard.policy.rules import Policy
from agentltl_guard.runtime.decision import Decision, Subject, Violation, decided


class Standing(NamedTuple):
    outcome: str | None = None
    stopped: tuple[str, ...] = ()  # the rules that stopped the session
    unsettled: tuple[str, ...] = ()  # edited rules whose stored state cannot be carried over
    fault: str = ""

    def refusal(
        self, policy: Policy, subject: Subject, name: str, late: tuple[Violation, ...], touched: list[EventFacts] | None
    ) -> Decision | None:
        """`touched` are the facts of the event. None stands for an event that concerns every rule."""
        if self.outcome is not None or self.fault:
            reason = self.fault or f"The session has finished as {self.outcome!r}."
            return decided(subject, name, "block", violations=late, reason=reason)
        if self.stopped and subject == "call":
            causes = (
                Violation(rule.id, "stop", "broken", (), rule) for rule in policy.rules if rule.id in self.stopped
            )
            return decided(subject, name, "stop", violations=(*late, *causes), reason="The session is stopped.")
        for rule in policy.rules:
            machine = policy.machines[rule.id]
            concerned = touched is None or machine.stepwise or any(machine.name in seen for seen in touched)
            if rule.id in self.unsettled and concerned and policy.mode_of(rule) != "log":
                reason = (
                    f"Rule {rule.id!r} was edited, and what it had recorded cannot be carried over. "
                    "A person must restore the rule, or restart it with `agentltl-guard sessions restart-rule`."
                )
                return decided(subject, name, "block", violations=late, reason=reason)
        return None


CLEAR = Standing()
