"""Cut a file into items: its JSON Lines, or the elements of its list of runs."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from agentltl_guard.errors import InputError
from agentltl_guard.traces.readers import scanner as limits
from agentltl_guard.traces.readers.datasets import shared_fields
from agentltl_guard.traces.readers.fields import Record, describe
from agentltl_guard.traces.readers.formats import SEQUENTIAL_PARTS, part_kind
from agentltl_guard.traces.readers.scanner import BrokenStream, InvalidJson, Scanner, Unfinished

_RUN_LISTS = ("simulations", "samples", "runs", "traces")
_MAX_FAULTS_IN_A_ROW = 100


class Item(NamedTuple):
    line: int
    data: Any  # an InputError where the JSON could not be read
    share: float = 0  # of what one run may hold

    @property
    def problem(self) -> str:
        """The error, with its line."""
        return str(self.data) if isinstance(self.data, InvalidJson) else f"line {self.line}: {self.data}"


class _Start(NamedTuple):
    """How much the scanner had taken when a value began."""

    offset: int
    values: int


def _share(scanner: Scanner, start: _Start) -> float:
    """Of what one run may hold, how much has been taken since the start."""
    size = scanner.offset - start.offset
    values = scanner.values - start.values
    return max(size / limits.MAX_RUN_SIZE, values / limits.MAX_VALUES, 1 / limits.MAX_ENTRIES)


def items_in(scanner: Scanner) -> Iterator[Item]:
    """After a fault, reading goes on at the next line that could begin an item."""
    faults = 0
    try:
        while opening := scanner.peek():
            line, start = scanner.line, scanner.offset
            try:
                yield from _array(scanner) if opening == "[" else _object(scanner)
                faults = 0
            except BrokenStream:
                raise
            except InputError as error:
                yield Item(line, error)
                faults += 1
                if faults == _MAX_FAULTS_IN_A_ROW:
                    raise BrokenStream(f"gave up after {faults} unreadable lines in a row") from None
                scanner.skip_to_next_record(start)
    except BrokenStream as error:
        yield Item(scanner.line, error)


def _item(scanner: Scanner, *, wait: bool = True) -> Item:
    scanner.peek()
    line = scanner.line
    start = _Start(scanner.offset, scanner.values)
    return Item(line, scanner.value(wait=wait), _share(scanner, start))


def _array(scanner: Scanner) -> Iterator[Item]:
    """A list of one run's steps is one item. A list of runs, or of interleaved lines, gives an item for each."""
    first = scanner.first_element()
    is_step = part_kind(first) in SEQUENTIAL_PARTS
    if isinstance(first, dict | list) and not is_step:
        yield from _elements(scanner)
        return
    at_start = not scanner.values
    item = _item(scanner)
    # A file of only [] is more likely a list of no runs than a run that did nothing.
    if item.data or not at_start or scanner.peek():
        yield item


def _elements(scanner: Scanner) -> Iterator[Item]:
    line = scanner.line
    scanner.take("[")
    try:
        if scanner.peek() == "]":
            scanner.take("]")
            return
        while True:
            yield _item(scanner)
            if scanner.take(",]") == "]":
                return
    except InputError as error:
        # Inside a list of many lines, nothing shows where the next run starts.
        if scanner.line == line:
            raise
        raise BrokenStream(f"{error}. The rest of the list was not read") from None


def _object(scanner: Scanner) -> Iterator[Item]:
    try:
        item = _item(scanner, wait=scanner.peek() != "{")
    except Unfinished:
        yield from _members(scanner)
        return
    if not isinstance(item.data, dict):
        raise InputError(f"a run must be an object or a list, not {describe(item.data)}")
    for key in _RUN_LISTS:
        if isinstance(item.data.get(key), list) and not _is_one_run(item.data):
            yield from _under(item.data, (Item(item.line, run) for run in item.data[key]))
            return
    yield item


def _is_one_run(members: Record) -> bool:
    """Whether the object is a run or a step itself, so that a list such as `samples` is just some of its data."""
    return not members.keys().isdisjoint(("tool", "role", "messages", "trace"))


def _under(header: Record, runs: Iterator[Item]) -> Iterator[Item]:
    """Hand each run what the object around their list says of them all, such as the model."""
    shared = shared_fields(header)
    for item in runs:
        if shared and part_kind(item.data) is None and isinstance(item.data, dict | list):
            run = item.data if isinstance(item.data, dict) else {"trace": item.data}
            item = item._replace(data={**shared, **run})
        yield item


def _members(scanner: Scanner) -> Iterator[Item]:
    """Read a long object a member at a time, in case one of them is a list of runs."""
    line = scanner.line
    share = 0.0
    members: dict[str, Any] = {}
    holds_runs = False
    scanner.take("{")
    while scanner.peek() != "}" or members:
        if scanner.peek() != '"':
            scanner.take('"')  # This raises the error that names what came in place of a key.
        start = _Start(scanner.offset, scanner.values)
        key = scanner.value()
        scanner.take(":")
        if key in _RUN_LISTS and scanner.peek() == "[" and not _is_one_run(members):
            holds_runs = True
            members[key] = None
            yield from _under(members, _elements(scanner))
        else:
            members[key] = scanner.value()
            share += _share(scanner, start)
        if share > 1:
            raise BrokenStream(limits.too_large())
        if scanner.peek() == "}":
            break
        scanner.take(",")
    scanner.take("}")
    if not holds_runs:
        yield Item(line, members, share)
