"""Atoms and operators that shorthands expand to, and that users do not write themselves."""

from decimal import Decimal

from agentltl_guard.logic.formulas import Formula, PastInfix, Prefix


class RegisterAtom(Formula):
    """An atom about counts, times or running calls. A register works it out, so the automaton stays small."""

    reading = ""  # what it says in words; {0} and {1} are its operands

    def __repr__(self) -> str:
        settings = {name: value for name, value in vars(self).items() if name not in ("operands", "depth")}
        return f"{type(self).__name__}{[*self.operands, sorted(settings.items())]}"


class Exceeds(RegisterAtom):
    """The event takes a total past its limit. With `reserves`, a call counts until its ending proves otherwise."""

    reading = "past the limit"

    def __init__(
        self,
        counted: Formula,
        limit: int | Decimal,
        *,
        reset: Formula | None = None,
        sum: str | None = None,
        distinct: str | None = None,
        identical: bool = False,
        window: float | None = None,
        reserves: bool = False,
    ) -> None:
        super().__init__(counted, *_given(reset))
        self.counted = counted
        self.limit = limit
        self.reset = reset
        self.sum = sum
        self.distinct = distinct
        self.identical = identical  # each tool and set of arguments has a total of its own
        self.window = window
        self.reserves = reserves


class Overlapped(RegisterAtom):
    """Holds at the subject's ending, if a disturbance that was no subject itself came while it ran."""

    reading = "it overlapped {1}"

    def __init__(self, subject: Formula, disturbance: Formula) -> None:
        super().__init__(subject, disturbance)
        self.subject = subject
        self.disturbance = disturbance


class Recent(RegisterAtom):
    """Holds at the asker, if a source came at most `seconds` ago. A source at which `overlap` held does not count."""

    reading = "in time"

    def __init__(self, seconds: float, asker: Formula, source: Formula, overlap: Formula | None = None) -> None:
        super().__init__(asker, source, *_given(overlap))
        self.seconds = seconds
        self.asker = asker
        self.source = source
        self.overlap = overlap


class Overdue(RegisterAtom):
    """A trigger has waited more than `seconds` for its answer. Without a trigger, the session's start is one."""

    reading = "overdue"

    def __init__(self, seconds: float, answer: Formula, trigger: Formula | None = None) -> None:
        super().__init__(answer, *_given(trigger))
        self.seconds = seconds
        self.answer = answer
        self.trigger = trigger


class Lapsed(RegisterAtom):
    """Its operand, an `Overdue`, holds, and no later trigger is waiting."""


class OthersRunning(RegisterAtom):
    """Such a call is running, apart from the call that this event begins or ends."""

    reading = "{0} is running"


class Conforms(RegisterAtom):
    """The call matches its operand with every element of its lists."""


class Possibly(RegisterAtom):
    """Its operand, in which an unknown value matches even where the atom permits."""


class Given(RegisterAtom):
    """An atom that has been given its bit already."""

    def __init__(self, bit: int) -> None:
        super().__init__()
        self.bit = bit


class Earlier(PastInfix):
    """`Since`, without the present event."""

    symbol = "earlier"


class Soon(Prefix):
    """Holds at one of the next `steps` events."""

    def __init__(self, operand: Formula, steps: int) -> None:
        super().__init__(operand)
        self.steps = steps
        self.symbol = f"soon{steps}"


def _given(operand: Formula | None) -> list[Formula]:
    return [] if operand is None else [operand]
