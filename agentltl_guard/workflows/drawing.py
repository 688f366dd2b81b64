"""A workflow's diagram as Mermaid or DOT, with a counterexample marked. Names stay text in both."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise

from agentltl_guard.analysis.escapes import dot_text, mermaid_text
from agentltl_guard.errors import printable
from agentltl_guard.workflows.findings import shortened
from agentltl_guard.workflows.model import Diagram

_RED, _PALE = "#c62828", "#fde0e0"


def mermaid(diagram: Diagram, run: Sequence[Hashable]) -> str:
    lines, marks = ["flowchart TD"], []
    for node, label, is_step, marked in _nodes(diagram, run):
        lines.append(f"n{node}[{mermaid_text(label)}]" if is_step else f"n{node}([{mermaid_text(label)}])")
        marks += [f"style n{node} fill:{_PALE},stroke:{_RED},color:#000"] * marked
    for index, (source, target, marked) in enumerate(_edges(diagram, run)):
        lines.append(f"n{source} --> n{target}")
        marks += [f"linkStyle {index} stroke:{_RED},stroke-width:3px"] * marked
    return "\n  ".join(lines + marks) + "\n"


def dot(diagram: Diagram, run: Sequence[Hashable]) -> str:
    lines = ["digraph workflow {"]
    for node, label, is_step, marked in _nodes(diagram, run):
        style = f', style=filled, fillcolor="{_PALE}", color="{_RED}"' * marked
        lines.append(f"n{node} [label={dot_text(label)}, shape={'box' if is_step else 'oval'}{style}];")
    for source, target, marked in _edges(diagram, run):
        lines.append(f"n{source} -> n{target}" + f' [color="{_RED}", penwidth=3]' * marked + ";")
    return "\n  ".join(lines) + "\n}\n"


def _nodes(diagram: Diagram, run: Sequence[Hashable]) -> Iterator[tuple[int, str, bool, bool]]:
    """A step of the run carries its positions in it, which is what shows the order of parallel steps."""
    positions: dict[Hashable, list[str]] = {}
    for position, node in enumerate(run, 1):
        positions.setdefault(node, []).append(str(position))
    for number, (node, label) in enumerate(diagram.labels.items()):
        text = printable(label) if isinstance(label, str) else label.label
        order = f" ({shortened(positions[node], ', ', 4)})" if node in positions else ""
        yield number, text + order, isinstance(label, str), node in positions


def _edges(diagram: Diagram, run: Sequence[Hashable]) -> Iterator[tuple[int, int, bool]]:
    numbers, taken = {node: number for number, node in enumerate(diagram.labels)}, set(pairwise(run))
    return ((numbers[edge[0]], numbers[edge[1]], edge in taken) for edge in dict.fromkeys(diagram.edges))
