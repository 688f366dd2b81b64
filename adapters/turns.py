"""The calls of one model turn, from their reservation in the model's order to their execution in any order.

With a store the record is kept in the session, so a run can pause in one process and resume in another.
"""

from collections.abc import Callable, Mapping
from threading import RLock
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from agentltl_guard.logic.core import digest
from agentltl_guard.runtime.decision import Decision, Violation, decided
from agentltl_guard.runtime.modes import argument_prints
from agentltl_guard.runtime.session import Session

Outcome = tuple[Any, object]  # a result, and the error if it is a failure
Slot = dict[str, Any]  # one call of the turn, as JSON data

# A slot's states, in the order in which calls that share an id take them.
HELD, PAUSED, ASKING, REFUSED, USED = STATES = ("held", "paused", "asking", "refused", "used")
_MAX_IDLE_LANES = 64

_kept: WeakKeyDictionary[Session, tuple[RLock, dict[str, Any]]] = WeakKeyDictionary()


class Request(NamedTuple):
    id: str | None
    tool: str
    arguments: Any  # as the tool will get them


class Turn:
    """The latest turn of one agent. Agents that work in the same session each have their own `lane`."""

    def __init__(self, session: Session, lane: str = "") -> None:
        self.session, self.lane = session, lane
        self.lock, self._notes = _kept.get(session) or _kept.setdefault(session, (RLock(), {}))

    def note(self, name: str, value: Any = ...) -> Any:
        """As `Session.note`, which is only worth its copying if there is a store."""
        if self.session.guard.store is not None:
            return self.session.note(name, value)
        if value is not ...:
            self._notes[name] = value
        return self._notes.get(name)

    def is_reserved(self, key: str) -> bool:
        return bool(self._read().get("key") == key)

    @property
    def is_inherited(self) -> bool:
        """Whether the session first met the run in the middle of this turn, when some calls may already have run."""
        return bool(self._read().get("inherited"))

    def reserve(self, key: str, requests: list[Request], *, inherited: bool = False) -> None:
        with self.lock:
            self.close()
            calls, ids = [request[1:] for request in requests], [request.id for request in requests]
            slots = list(map(_slot, requests, self.session.begin_turn(calls, ids)))
            if len(set(ids)) < len(ids):
                slots = [slot | {"print": _print(request)} for slot, request in zip(slots, requests, strict=True)]
            self._write({"key": key, "inherited": inherited, "slots": slots})

    def admit(self, request: Request) -> Decision:
        """Judge a call that is about to run. Each execution counts, whatever its id."""
        with self.lock:
            turn = self._read() or {"key": None, "inherited": False, "slots": []}
            slot = _find(turn, request)
            state = slot.get("state")
            if state in (ASKING, REFUSED) and slot["print"] == _print(request):
                return self._decision(slot, request.arguments)
            if state in (HELD, PAUSED) and slot["tool"] == request.tool:
                decision = self.session.claim(self._decision(slot), request.arguments)
            else:
                self._give_up(slot)  # if it holds a place, a person chose another tool
                decision = self.session.begin(*request[1:], call_id=request.id, hold=True, retry=True)
            if state == USED:  # a retry is never put to a person: resuming would repeat the attempts before it
                slot["question"] = None
            elif not slot:
                turn["slots"].append(slot := _slot(request, decision))
            elif not decision.allowed:
                slot.update(_slot(request, decision))
            if decision.allowed:
                slot.update(state=USED, call=decision.call)
            self._write(turn)
            return decision

    def asking(self) -> list[str]:
        """The ids of the calls that wait for a person."""
        slots = self._read().get("slots", ()) if self.session.guard.approver is None else ()
        return [slot["id"] for slot in slots if slot["state"] == ASKING]

    def admit_approved(self, request: Request) -> Decision:
        """Of a call that a person has approved in the framework's own way, as it now stands."""
        decision = self.admit(request)
        if decision.action != "ask":
            return decision
        self.answer(request, True)
        return self.admit(request)

    def question(self, request: Request) -> dict[str, Any] | None:
        """What a person is, or was, asked about this call. A guard with an approver has had its answer."""
        question = _find(self._read(), request).get("question") if self.session.guard.approver is None else None
        return question and {"tool": request.tool, "tool_call_id": request.id, "args": request.arguments, **question}

    def answer(self, request: Request, approved: bool) -> None:
        """A person's answer. It may be given again, as a resumed run does, and a no holds for the rest of the turn."""
        with self.lock:
            turn = self._read()
            slot = _find(turn, request)
            if approved and slot.get("state") == ASKING and slot["print"] == _print(request):
                self.session.approve(self._decision(slot, request.arguments))
                decision = self.session.begin(*request[1:], call_id=request.id, hold=True, retry=True)
            elif not approved and slot.get("state") in (ASKING, HELD):
                self._give_up(slot)
                violations = self._decision(slot).violations
                decision = decided("call", request.tool, "block", violations=violations, reason="A person declined it.")
            else:
                return
            slot.update(_slot(request, decision), question=slot["question"])
            self._write(turn)

    def close(self, outcome_of: Callable[[str], Outcome | None] = lambda id: None) -> None:
        """Hand back the places of calls that never ran. `outcome_of` tells which ran before the turn was inherited."""
        with self.lock:
            turns = self.note("turns") or {}
            if turn := turns.pop(self.lane, None):
                for slot in turn["slots"]:
                    if turn["inherited"] and slot["state"] == HELD and (outcome := outcome_of(slot["id"])):
                        self.session.end(self._decision(slot), *outcome)
                    else:
                        self._give_up(slot)
                self.note("turns", turns or None)

    def close_all(self) -> None:
        """Another lane may still be at work. Its key stays, or it would reserve again the calls that have run."""
        with self.lock:
            self.close()
            if turns := self.note("turns"):
                for turn in turns.values():
                    while turn["slots"]:
                        self._give_up(turn["slots"].pop(0))
                self.note("turns", dict(list(turns.items())[-_MAX_IDLE_LANES:]))

    def pause(self, decision: Decision) -> None:
        """The tool itself has paused the run. It stays counted, and `admit` takes it up again."""
        with self.lock:
            turn = self._read()
            slot = next((slot for slot in turn.get("slots", ()) if slot["call"] == decision.call), None)
            if slot is None or all(each.call != decision.call for each in self.session.running()):
                self.session.settle(decision)
            else:
                slot["state"] = PAUSED
                self._write(turn)

    def _give_up(self, slot: Slot) -> None:
        if slot.get("state") == HELD:
            self.session.release(self._decision(slot))
        elif slot.get("state") == PAUSED:
            self.session.settle(self._decision(slot))

    def _decision(self, slot: Slot, arguments: Any = None) -> Decision:
        policy = self.session.guard.policy
        rules = [rule for rule in policy.rules if rule.id in slot["rules"]] if slot["rules"] else []
        violations = tuple(Violation(rule.id, policy.mode_of(rule), "broken", (), rule) for rule in rules)
        details = slot["refusal"] or {"call": slot["call"]}
        return decided("call", slot["tool"], violations=violations, arguments=arguments or {}, **details)

    def _read(self) -> dict[str, Any]:
        turn: dict[str, Any] = (self.note("turns") or {}).get(self.lane, {})
        return turn

    def _write(self, turn: dict[str, Any]) -> None:
        self.note("turns", {**(self.note("turns") or {}), self.lane: turn})


def _slot(request: Request, decision: Decision) -> Slot:
    rules = [violation.rule for violation in decision.violations]
    slot: Slot = {"id": request.id, "tool": request.tool, "print": None, "call": decision.call}
    slot |= {"state": HELD, "rules": rules, "refusal": None, "question": None}
    if not decision.allowed:
        refusal = {name: getattr(decision, name) for name in ("action", "message", "fingerprint")}
        slot |= {
            "state": REFUSED,
            "print": _print(request),
            "refusal": refusal | {"approvable": list(decision.approvable)},
        }
    if decision.action == "ask":
        slot |= {"state": ASKING, "question": {"rules": rules, "message": decision.message}}
    return slot


def _print(request: Request) -> str:
    return digest(request.tool, argument_prints(request.arguments))


def _find(turn: Mapping[str, Any], request: Request) -> Slot:
    slots: list[Slot] = [slot for slot in turn.get("slots", ()) if slot["id"] == request.id]
    if len(slots) > 1:
        wanted = _print(request)
        slots.sort(key=lambda slot: (slot["print"] != wanted, STATES.index(slot["state"])))
    return slots[0] if slots else {}
