"""The core that every formula reduces to. Only the core has semantics.

It is in negation normal form. An event reaches it as a mask: one bit for its kind, and two for each atom, which say
that the atom certainly holds and that it may hold. A positive literal reads the first and a negative one the second,
so that an unknown value always counts against the call.
"""

from enum import Enum
from functools import cached_property, reduce
from hashlib import blake2b
from operator import or_

# The kinds of event: a call begins, a call ends, a state is reported, or time passes.
CALL, END, STATE, TICK = 1, 2, 4, 8
KINDS = CALL | END | STATE | TICK
FIRST_ATOM = 16


class Op(Enum):
    LITERAL = "literal"  # one of the bits in `number` is set, or with `weak` none is
    AND = "and"
    OR = "or"
    AT = "at"  # holds at one of the first `number` events from here, or with `weak` at all of those that exist
    NEXT = "next"  # its child, an AT, holds from the following event on
    UNTIL = "until"
    PREVIOUS = "previous"
    SINCE = "since"
    EARLIER = "earlier"  # SINCE as it stood before this event
    WHOLE = "whole"  # holds of the whole run
    EVERY = "every"  # holds for every value of inner variable `number`
    SOME = "some"


CONNECTIVES = frozenset([Op.AND, Op.OR])
PAST = frozenset([Op.PREVIOUS, Op.SINCE, Op.EARLIER, Op.WHOLE])
QUANTIFIERS = frozenset([Op.EVERY, Op.SOME])


class Node:
    """A temporal node sees only events of its `kinds`. It is `weak` if it holds when there are none."""

    def __init__(self, op: Op, children: "tuple[Node, ...]", kinds: int, weak: bool, number: int) -> None:
        self.op = op
        self.children = children
        self.kinds = kinds
        self.weak = weak
        self.number = number

    @cached_property
    def name(self) -> str:
        """Follows from the structure alone, so stored state means the same in every process."""
        return digest(self.op.value, self.kinds, self.weak, self.number, *(child.name for child in self.children))

    @cached_property
    def remembering(self) -> "tuple[Node, ...]":
        """The nodes at or below this one that need memory. A quantifier keeps that of its body, for each value."""
        below = tuple(dict.fromkeys(node for child in self.children for node in child.remembering))
        if self.op in QUANTIFIERS:
            return (self,) if below else ()
        return (*below, self) if self.op in PAST else below

    @cached_property
    def bits(self) -> int:
        """Those that the literals at or below this node read."""
        if self.op is Op.LITERAL:
            return self.number
        return reduce(or_, (child.bits for child in self.children), 0)

    @cached_property
    def has_quantifier(self) -> bool:
        return self.op in QUANTIFIERS or any(child.has_quantifier for child in self.children)

    @cached_property
    def is_propositional(self) -> bool:
        """Whether it speaks of the present event alone."""
        if self.op in CONNECTIVES:
            return all(child.is_propositional for child in self.children)
        return self.op is Op.LITERAL


def holds_now(node: Node, mask: int) -> bool:
    """Whether a propositional node holds at an event."""
    if node.op is Op.LITERAL:
        return bool(mask & node.number) != node.weak
    verdicts = (holds_now(child, mask) for child in node.children)
    return all(verdicts) if node.op is Op.AND else any(verdicts)


def certainly(atoms: int) -> int:
    """The mask that says these atoms hold. An atom is named by its first bit, and what is certain is also possible."""
    return 3 * atoms


def possibly(atoms: int) -> int:
    """The mask that says these atoms may hold."""
    return atoms << 1


def only_possibly(mask: int) -> int:
    """The atoms of a mask, none of them certain any more."""
    second_bits = int("10" * (mask.bit_length() // 2 + 1), 2)
    return mask & second_bits & ~KINDS


def is_certain(mask: int) -> bool:
    """Whether every atom that may hold also does."""
    return certainly(only_possibly(mask) >> 1) == mask


def relayed(mask: int, sources: int, atom: int) -> int:
    """The mask for an atom that is as certain as the most certain of the `sources` in this mask."""
    if mask & sources:
        return certainly(atom)
    return possibly(atom) if mask & possibly(sources) else 0


def digest(*parts: object) -> str:
    return blake2b(ascii(parts).encode(), digest_size=8).hexdigest()
