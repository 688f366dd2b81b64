"""Values that are known only in part, or not at all, before a call runs."""

from collections.abc import Sequence


class SelfMatching:
    """A value that knows better than its text whether it matches a `where` glob. None means that it may."""

    __slots__ = ()

    def matches(self, glob: str) -> bool | None:
        raise NotImplementedError

    def selected_by(self, globs: Sequence[str], exceptions: Sequence[str]) -> bool | None:
        """Whether it matches one of the globs and none of the exceptions."""
        wanted = set(map(self.matches, globs))
        excepted = set(map(self.matches, exceptions))
        if wanted <= {False} or True in excepted:
            return False
        return True if True in wanted and None not in excepted else None


class Unknown(SelfMatching):
    """A value that cannot be known before the call runs. It matches where a rule restricts, and only there."""

    __slots__ = ("text",)

    many = False  # in a list, it may stand for any number of elements
    implicit = False  # the caller did not write it, so the path `*` passes it by

    def __init__(self, text: str = "?") -> None:
        self.text = text

    def matches(self, glob: str) -> bool | None:
        return None

    def may_equal(self, text: str) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<unknown {self.text}>"


class Globbed(str, SelfMatching):
    """Text with its own way to match a `where` glob, such as a path that reaches what is under it."""

    __slots__ = ()

    def equals(self, text: str) -> bool:
        return self == text
