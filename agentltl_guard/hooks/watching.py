"""Report the state `changed` for each file that changes, in the right place among the calls."""

from typing import TYPE_CHECKING

from agentltl_guard.hooks.commands import Concern, concerns_of
from agentltl_guard.hooks.host import Calls
from agentltl_guard.integration import AgentRun
from agentltl_guard.runtime.decision import Decision
from agentltl_guard.shell.tables.files import ONLY_READ

if TYPE_CHECKING:  # most events need no look
    from agentltl_guard.hooks.changes import Change

_STATE = "changed"
_LOOKS = "looks"  # a note: by checkout, the last look
_LOOKED_BEFORE = "looked_before"  # a note: the id of the tool use before which that was taken


class Watcher:
    """Watches the checkout that the agent works in. The methods that report return what the changes broke."""

    def __init__(self, run: AgentRun, cwd: str) -> None:
        self.run = run
        self.cwd = cwd
        self.policy = policy = run.session.policy
        self.place = policy.splitter.place(cwd, policy.root)
        self.folder = max(filter(None, self.place.project.roots_of(cwd)), key=len)
        machines = policy.program.machines_naming_state(_STATE)
        self.rules = {rule.id for machine in machines for rule in policy.rules_by_machine[machine.name]}

    def catch_up(self, before: str | None = None) -> list[Decision]:
        """Report what has changed outside the calls that have ended."""
        return self.report(self.look(before), by_agent=bool(self.run.open_calls.all()))

    def before_call(self, id: str, calls: Calls) -> list[Decision]:
        """Look only if the verdict could depend on it, or if there is nothing yet to compare with afterwards."""
        is_worth_it = any(map(self._is_check, concerns_of(self.policy, calls, self.cwd)))
        return self.catch_up(before=id) if is_worth_it or self.folder not in (self.run.note(_LOOKS) or {}) else []

    def _is_check(self, concern: Concern) -> bool:
        """Such as a test or a push: a rule about changes reads it, and it is no edit itself."""
        return bool(self.rules & concern.rules) and not concern.edits

    def may_reorder(self, id: str, calls: Calls) -> bool:
        """Whether all that this line changes is there when its checks run, as in `ruff --fix . && pytest | tail`.

        What tests write themselves counts so too. Otherwise each run would call for another.
        """
        if self.run.note(_LOOKED_BEFORE) != id:  # something else has happened since it began
            return False
        concerns = concerns_of(self.policy, calls, self.cwd)
        first_check = next((at for at, concern in enumerate(concerns) if self._is_check(concern)), None)
        if first_check is None:
            return False
        innermost = {concern.text: concern for concern in concerns[first_check:]}  # a wrapper has its command's text
        return all(self._is_check(each) or _is_harmless(each) for each in innermost.values())

    def look(self, before: str | None = None) -> list["Change"]:
        from agentltl_guard.hooks.changes import Look, look

        looks = self.run.note(_LOOKS) or {}
        last = Look(*looks[self.folder]) if self.folder in looks else None
        looks[self.folder], changes = look(self.folder, last)
        self.run.note(_LOOKS, looks)
        self.run.note(_LOOKED_BEFORE, before)
        return changes

    def report(self, changes: list["Change"], *, by_agent: bool) -> list[Decision]:
        states = ({"path": self.place.file(each.path), "new": each.is_new, "by_agent": by_agent} for each in changes)
        decisions = [self.run.session.observe(_STATE, data, happened=True) for data in states]
        return [decision for decision in decisions if decision.violations]


def _is_harmless(concern: Concern) -> bool:
    return (concern.tool in ONLY_READ or concern.tool == "tee") and not concern.edits
