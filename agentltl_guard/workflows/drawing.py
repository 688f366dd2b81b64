"""A workflow's diagram as Mermaid or DOT, with a counterexample marked. Names stay text in both."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from agentltl_guard.analysis.escapes import dot_text, mermaid_text
from agentltl_guard.errors import printable
from agentltl_guard.workflows.findings import shortened
from agentltl_guard.workflows.model import Diagram

_RED = "#c62828"
_PALE = "#fde0e0"


class _Box(NamedTuple):
    id: str
    label: str
    is_step: bool
    is_marked: bool


class _Arrow(NamedTuple):
    source: str
    target: str
    is_marked: bool


def mermaid(diagram: Diagram, run: Sequence[Hashable]) -> str:
    lines = ["flowchart TD"]
    styles = []
    for box in _boxes(diagram, run):
        label = mermaid_text(box.label)
        lines.append(f"{box.id}[{label}]" if box.is_step else f"{box.id}([{label}])")
        if box.is_marked:
            styles.append(f"style {box.id} fill:{_PALE},stroke:{_RED},color:#000")
    for index, arrow in enumerate(_arrows(diagram, run)):
        lines.append(f"{arrow.source} --> {arrow.target}")
        if arrow.is_marked:
            styles.append(f"linkStyle {index} stroke:{_RED},stroke-width:3px")
    return "\n  ".join(lines + styles) + "\n"


def dot(diagram: Diagram, run: Sequence[Hashable]) -> str:
    lines = ["digraph workflow {"]
    for box in _boxes(diagram, run):
        shape = "box" if box.is_step else "oval"
        style = f', style=filled, fillcolor="{_PALE}", color="{_RED}"' if box.is_marked else ""
        lines.append(f"{box.id} [label={dot_text(box.label)}, shape={shape}{style}];")
    for arrow in _arrows(diagram, run):
        style = f' [color="{_RED}", penwidth=3]' if arrow.is_marked else ""
        lines.append(f"{arrow.source} -> {arrow.target}{style};")
    return "\n  ".join(lines) + "\n}\n"


def _ids(diagram: Diagram) -> dict[Hashable, str]:
    return {node: f"n{number}" for number, node in enumerate(diagram.labels)}


def _boxes(diagram: Diagram, run: Sequence[Hashable]) -> Iterator[_Box]:
    """A step of the run carries its positions in it, which is what shows the order of parallel steps."""
    positions: dict[Hashable, list[str]] = {}
    for position, node in enumerate(run, 1):
        positions.setdefault(node, []).append(str(position))
    for node, id in _ids(diagram).items():
        label = diagram.labels[node]
        text = printable(label) if isinstance(label, str) else label.label
        if node in positions:
            text += f" ({shortened(positions[node], ', ', 4)})"
        yield _Box(id, text, isinstance(label, str), node in positions)


def _arrows(diagram: Diagram, run: Sequence[Hashable]) -> Iterator[_Arrow]:
    ids = _ids(diagram)
    taken = set(pairwise(run))
    for source, target in dict.fromkeys(diagram.edges):
        yield _Arrow(ids[source], ids[target], (source, target) in taken)
