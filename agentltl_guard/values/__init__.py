"""What arguments and results are as data, and how two values compare. Rules and expressions share all of it."""

from agentltl_guard.values.data import (
    EXACT,
    PartlyKnownArguments,
    as_arguments,
    call_digest,
    canonical,
    check_nesting,
    number,
    plain,
    values_at,
)

__all__ = [
    "EXACT",
    "PartlyKnownArguments",
    "as_arguments",
    "call_digest",
    "canonical",
    "check_nesting",
    "number",
    "plain",
    "values_at",
]
