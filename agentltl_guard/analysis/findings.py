"""What `lint` finds."""

from typing import Literal, NamedTuple

Level = Literal["error", "warning", "info"]
LEVELS: tuple[Level, ...] = ("error", "warning", "info")


class Finding(NamedTuple):
    level: Level
    code: str
    rules: list[str]  # their ids
    message: str
