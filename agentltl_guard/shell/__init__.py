"""Split a shell line into the calls that it stands for. The line is never run."""

from agentltl_guard.shell.places import UNKNOWN_FOLDER
from agentltl_guard.shell.splitter import Command, Line, Splitter, target_of

__all__ = ["UNKNOWN_FOLDER", "Command", "Line", "Splitter", "target_of"]
