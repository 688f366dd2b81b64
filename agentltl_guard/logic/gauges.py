"""Atoms and operators that only shorthands use. Each gauge is read from a register, outside the automaton."""

from decimal import Decimal

from agentltl_guard.logic.formulas import Formula, Infix, Prefix


class Gauge(Formula):
    reading = ""

    def __repr__(self) -> str:
        settings = {name: value for name, value in vars(self).items() if name not in ("operands", "depth")}
        return f"{type(self).__name__}{[*self.operands, sorted(settings.items())]}"


class Exceeds(Gauge):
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
        window: float | None = None,
        reserves: bool = False,
    ) -> None:
        super().__init__(counted, *([] if reset is None else [reset]))
        self.limit, self.sum, self.distinct, self.window, self.reserves = limit, sum, distinct, window, reserves


class Overlapped(Gauge):
    """Operands: subject, disturbance. At the subject's ending: a disturbance that was no subject came while it ran."""

    reading = "it overlapped {1}"


class Recent(Gauge):
    """Operands: asker, source, overlap. At the asker: a source without overlap came at most `seconds` ago."""

    reading = "in time"

    def __init__(self, seconds: float, *operands: Formula) -> None:
        super().__init__(*operands)
        self.seconds = seconds


class Overdue(Gauge):
    """Operands: answer, trigger (none: the session began). A trigger has waited more than `seconds` for its answer."""

    reading = "overdue"

    def __init__(self, seconds: float, *operands: Formula) -> None:
        super().__init__(*operands)
        self.seconds = seconds


class Lapsed(Gauge):
    """Operand: an Overdue. It holds, and no later trigger is waiting."""


class OthersRunning(Gauge):
    """Operand: a call. One is running, apart from the call that this event begins or ends."""

    reading = "{0} is running"


class Conforms(Gauge):
    """Operand: a call. It matches with every element of its lists."""


class Possibly(Gauge):
    """Operand: atoms. An unknown value matches, even where the atom permits."""


class Earlier(Infix):
    """`Since`, without the present event."""

    symbol = "earlier"


class Soon(Prefix):
    """Holds at one of the next `steps` events."""

    def __init__(self, operand: Formula, steps: int) -> None:
        super().__init__(operand)
        self.steps = steps
        self.symbol = f"soon{steps}"
