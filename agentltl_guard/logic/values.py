# TEMPORARY: import these from agentltl_guard.values and agentltl_guard.values.results.
from agentltl_guard.values import EXACT, PartlyKnownArguments, as_arguments, canonical, check_nesting, number, plain
from agentltl_guard.values.results import is_error_message, message_text, result_data

__all__ = [
    "EXACT", "as_arguments", "canonical", "check_nesting", "is_error_message", "message_text", "number", "plain",
    "result_data",
]  # fmt: skip

_UnknownArguments = PartlyKnownArguments
