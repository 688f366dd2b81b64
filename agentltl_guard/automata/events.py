"""An event as the engine sees it: no arguments or results, only the facts that sensors have read from them."""

from typing import Any, NamedTuple

from agentltl_guard.automata.keys import INPUTS, Key, covers, projected, shape_of, with_combinations
from agentltl_guard.logic.core import STATE, only_possibly

Facts = dict[Key, int]  # for one machine: the mask of the atoms that hold, by the values for which they do
EventFacts = dict[str, Facts]  # by the name of a machine or a recorder


# How a call ended. An unknown outcome may have been either.
SUCCESS = 1
FAILURE = 2
UNKNOWN_OUTCOME = SUCCESS | FAILURE
REPORTED_FAILURE = 4  # the call returned, and its result says that it failed
OUTCOMES = (SUCCESS, FAILURE, UNKNOWN_OUTCOME, REPORTED_FAILURE)
RETURNED = 8  # the call raised nothing, and its result has not been looked at yet


class Event:
    """`call` is the number of the call that begins or ends.

    Rules that an event does not concern count it as a step only if that number is positive. The call that carries a
    shell line has a negative one, because its commands are the steps.
    """

    __slots__ = ("call", "facts", "kind", "time")

    def __init__(self, kind: int, call: int, time: float, facts: EventFacts) -> None:
        self.kind = kind
        self.call = call
        self.time = time
        self.facts = facts

    @classmethod
    def of_state(cls, time: float, facts: EventFacts) -> "Event":
        return cls(STATE, 1, time, facts)


class Inputs(NamedTuple):
    """What expressions read of an event. They are evaluated when it is applied, and again if it is replayed."""

    tool: str
    arguments: Any  # only the fields that are read
    result: Any = None
    context: Any = None  # the session's, which only the journal fills in

    def __hash__(self) -> int:
        return hash(self.tool)


def as_facts(inputs: Inputs, outcome: int = 0) -> Facts:
    """Inputs travel in the key of a fact, so that whatever keeps or stores facts keeps them too."""
    return {(INPUTS, inputs): outcome}


def inputs_in(facts: EventFacts) -> Inputs:
    [key] = facts[INPUTS]
    inputs: Inputs = key[1]
    return inputs


def outcome_in(facts: EventFacts) -> int:
    """That of an ending that has inputs."""
    [outcome] = facts[INPUTS].values()
    return outcome


def uncertain(facts: EventFacts) -> EventFacts:
    """The facts of an event that may not have happened."""
    return {name: {key: only_possibly(mask) for key, mask in own.items()} for name, own in facts.items()}


def keys_with(facts: Facts, bits: int) -> list[Key]:
    return [key for key, mask in facts.items() if mask & bits]


def with_atoms(facts: Facts, keys: list[Key], bits: int) -> Facts:
    """Facts are shared between events, so they are copied and never changed."""
    if not keys:
        return facts
    return facts | {key: facts.get(key, 0) | bits for key in keys}


def mask_for(facts: Facts, key: Key) -> int:
    """All that holds for the values of a key."""
    mask = 0
    for general, bits in facts.items():
        if covers(general, key):
            mask |= bits
    return mask


def masks_by_key(facts: Facts, bits: int) -> Facts:
    """Of some bits, all that hold for each key that they name, and for each combination of those keys."""
    named = {}
    for key, mask in facts.items():
        if mask & bits:
            named[key] = mask & bits
    if len(named) < 2:
        return named
    shapes = set(map(shape_of, named))
    if len(shapes) == 1:
        return named
    masks = dict.fromkeys(with_combinations(named), 0)
    for key in masks:
        for shape in shapes:
            masks[key] |= named.get(projected(key, shape), 0)
    return masks
