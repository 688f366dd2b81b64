"""Numbers and tables as text for a terminal."""

from collections.abc import Iterator, Sequence

from agentltl_guard.errors import printable


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,}" + (f" ({part / whole:.0%})" if whole else "")


def aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """The lines of a table. The first column has names, and the others have figures."""
    safe_rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*safe_rows, strict=True)]
    for name, *figures in safe_rows:
        cells = (figure.rjust(width) for figure, width in zip(figures, widths[1:], strict=True))
        yield "  ".join([name.ljust(widths[0]), *cells])
