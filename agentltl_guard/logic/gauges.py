# TEMPORARY: import from logic.measures.
from agentltl_guard.logic.measures import *  # noqa: F403
