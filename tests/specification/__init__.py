"""What rules and sessions mean, as slow programs written straight from the definitions. The engine is held to them.

`events` says which events a target matches. `formulas`, `kinds` and `values` say whether a run satisfies a rule, and
`sessions` what a live session answers.
"""

from tests.specification.events import UNKNOWN, Event
from tests.specification.formulas import Run

__all__ = ["UNKNOWN", "Event", "Run"]
