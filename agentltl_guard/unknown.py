"""Values that are known only in part, or not at all, before a call runs."""


class Unknown:
    """A value that cannot be known before the call runs. It matches where a rule restricts, and only there."""

    __slots__ = ("text",)

    def __init__(self, text: str = "?") -> None:
        self.text = text

    def matches(self, glob: str) -> bool | None:
        """None means that it may."""
        return None

    def may_equal(self, text: str) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<unknown {self.text}>"


class Globbed(str):
    """Text with its own way to match a `where` glob, such as a path that reaches what is under it."""

    __slots__ = ()

    def matches(self, glob: str) -> bool | None:
        """None means that it may."""
        raise NotImplementedError

    def equals(self, text: str) -> bool:
        return self == text
