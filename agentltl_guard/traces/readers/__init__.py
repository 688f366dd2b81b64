"""Read recorded runs, in a format recognised from the content."""

from agentltl_guard.traces.readers.files import read_runs
from agentltl_guard.traces.readers.formats import read_run

__all__ = ["read_run", "read_runs"]
