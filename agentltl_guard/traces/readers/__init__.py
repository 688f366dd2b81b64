"""Read recorded runs, in a format recognised from the content."""

from agentltl_guard.traces.readers.files import read_raw, read_runs, split_runs
from agentltl_guard.traces.readers.formats import read_run
from agentltl_guard.traces.readers.grouping import RawRun

__all__ = ["RawRun", "read_raw", "read_run", "read_runs", "split_runs"]
