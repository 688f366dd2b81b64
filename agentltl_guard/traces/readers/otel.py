"""A run from its spans: join what the tools' spans and the model's spans say, and put it in the order of time."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import islice
from typing import NamedTuple

from agentltl_guard.errors import InputError
from agentltl_guard.traces.events import Began, Event, Observed, Run
from agentltl_guard.traces.readers import model_spans
from agentltl_guard.traces.readers.builder import Builder, Call
from agentltl_guard.traces.readers.fields import UnknownFormat
from agentltl_guard.traces.readers.spans import Span
from agentltl_guard.traces.readers.tool_spans import SpanCall, call_in, tool_name
from agentltl_guard.unknown import Unknown

_MAX_ANCESTORS = 50


class Said(NamedTuple):
    time: int
    speaker: str
    text: str


class _Tree:
    """The spans of a run, with their parents."""

    def __init__(self, spans: Sequence[Span]) -> None:
        # Exporters retry, and so repeat spans.
        distinct = {(span.trace, span.id or place, span.name, span.start): span for place, span in enumerate(spans)}
        self._by_id = {(span.trace, span.id): span for span in distinct.values() if span.id}
        self.spans = sorted((span for span in distinct.values() if span.attributes), key=lambda span: span.start)

    def ancestors(self, span: Span) -> Iterator[Span]:
        """Nearest first. Their number is capped, since damaged ids can form a circle."""
        return islice(self._parents(span), _MAX_ANCESTORS)

    def _parents(self, span: Span) -> Iterator[Span]:
        while span.parent and (parent := self._by_id.get((span.trace, span.parent))):
            yield parent
            span = parent


def read_spans(spans: Sequence[Span]) -> Run:
    tree = _Tree(spans)
    if not tree.spans:
        raise UnknownFormat("no span has GenAI or OpenInference attributes")
    calls = _tool_calls(tree)
    models = [span for span in tree.spans if not tool_name(span)]
    replies = _replies(tree, models, calls_in_text=not calls)
    calls += _join_requests(calls, models, replies)
    # A model that a tool asks talks to the tool, and not to the user.
    outermost = [span for span in models if not any(map(tool_name, tree.ancestors(span)))]
    said = _user_messages(outermost) + _assistant_messages(outermost, replies)
    events = _in_time_order(calls, said) if calls else _without_calls(models) or _in_time_order([], said)
    name = next(filter(None, (span.conversation for span in tree.spans)), tree.spans[0].trace)
    return Run("", name, events, model=next(filter(None, map(model_spans.model_name, models)), None))


def _tool_calls(tree: _Tree) -> list[SpanCall]:
    """A framework, a guard, an MCP client and its server may each record the one call. It counts once."""
    calls: list[SpanCall] = []
    by_span: dict[int, SpanCall] = {}
    by_id: dict[tuple[str, str], SpanCall] = {}
    for span in tree.spans:
        tool = tool_name(span)
        if tool is None:
            continue
        call = call_in(span, tool)
        outer = next((by_span[id(parent)] for parent in tree.ancestors(span) if id(parent) in by_span), None)
        namesake = by_id.get((call.id, tool)) if call.id else None
        if outer and outer.tool == tool and (None in (outer.id, call.id) or outer.id == call.id):
            call = _merged(outer, call)
        elif namesake and namesake.end and call.start < namesake.end:
            call = _merged(namesake, call)
        else:
            calls.append(call)
        by_span[id(span)] = call
        if call.id:
            by_id[call.id, tool] = call
    return calls


def _merged(outer: SpanCall, inner: SpanCall) -> SpanCall:
    outer.id = outer.id or inner.id
    if outer.arguments is None:
        outer.arguments = inner.arguments
    if outer.result is None:
        outer.result = inner.result
    return outer


def _replies(tree: _Tree, models: list[Span], calls_in_text: bool) -> dict[int, list[Event]]:
    """What each model call answered, by the identity of its span."""
    replies = {}
    for span in models:
        answer = [message for message in model_spans.outputs(span) if message["role"] not in ("tool", "user")]
        if events := model_spans.events_of(span, answer, calls_in_text):
            replies[id(span)] = events
    # The spans of agents and wrappers repeat the output of the model spans below them.
    wrappers = {id(outer) for span in models if id(span) in replies for outer in tree.ancestors(span)}
    return {span: events for span, events in replies.items() if span not in wrappers}


def _join_requests(calls: list[SpanCall], models: list[Span], replies: dict[int, list[Event]]) -> list[SpanCall]:
    """Give each call the turn of the model that asked for it, and return the requested calls that have no span."""
    with_id: dict[tuple[str | None, str], deque[SpanCall]] = defaultdict(deque)
    of_tool: dict[str, deque[SpanCall]] = defaultdict(deque)
    for call in calls:
        with_id[call.id, call.tool].append(call)
        of_tool[call.tool].append(call)
    without_span: list[SpanCall] = []
    waiting: dict[str | None, SpanCall] = {}
    for span in models:
        for call_id, result in model_spans.results(span) if waiting else ():
            if call_id and (answered := waiting.pop(call_id, None)):
                answered.answered, answered.end, answered.result = True, span.start, result
        for request in replies.get(id(span), ()):
            if not isinstance(request, Began):
                continue
            same = with_id[request.id, request.tool] if request.id else of_tool[request.tool]
            found = _next_call(same, span) or _next_call(with_id[None, request.tool], span)
            if found is None and request.tool in model_spans.output_tools(span):
                continue
            if found is None:
                found = waiting[request.id] = SpanCall(request.tool, request.id, span.end or span.start)
                without_span.append(found)
            found.turn = id(span)
            if found.arguments is None:
                found.arguments = request.arguments
    return without_span


def _next_call(queue: deque[SpanCall], model: Span) -> SpanCall | None:
    while queue:
        call = queue.popleft()
        if call.turn is None and call.start >= model.start:
            return call
    return None


def _without_calls(models: list[Span]) -> list[Event]:
    """No span shows a call being made. The history that the model was last given may still have some."""
    for span in reversed(models):
        if history := model_spans.inputs(span):
            events = model_spans.events_of(span, history + model_spans.outputs(span), calls_in_text=True)
            if any(isinstance(event, Began) and event.tool not in model_spans.output_tools(span) for event in events):
                return events
            break
    for span in models:
        if model_spans.stopped_for_tools(span):
            raise InputError(f"span {span.name[:60]!r}: the model called tools, but no span says which")
    return []


def _user_messages(models: list[Span]) -> list[Said]:
    """Each model call repeats the conversation. One that starts differently in the same trace is a sub-agent's."""
    said: list[Said] = []
    heard: list[str] = []
    traces: set[str] = set()
    for span in models:
        texts = model_spans.user_texts(span)
        if not texts:
            continue
        continues = len(texts) > len(heard) and texts[: len(heard)] == heard
        if continues or span.trace not in traces:
            new = texts[len(heard) :] if continues else texts[-1:]
            said += [Said(span.start, "user", text) for text in new]
            heard = texts
        traces.add(span.trace)
    return said


def _assistant_messages(models: list[Span], replies: dict[int, list[Event]]) -> list[Said]:
    return [
        Said(span.end or span.start, "assistant", event.data["text"])
        for span in models
        for event in replies.get(id(span), ())
        if isinstance(event, Observed)
    ]


class _Rank(IntEnum):
    """What comes first at one instant."""

    ENDING = 0
    MESSAGE = 1
    BEGINNING = 2


class _Moment(NamedTuple):
    time: int
    rank: _Rank
    what: SpanCall | Said


def _in_time_order(calls: list[SpanCall], said: list[Said]) -> list[Event]:
    moments = [_Moment(message.time, _Rank.MESSAGE, message) for message in said]
    for call in calls:
        moments.append(_Moment(call.start, _Rank.BEGINNING, call))
        if call.answered and call.end and call.end > call.start:
            moments.append(_Moment(call.end, _Rank.ENDING, call))
        elif call.answered:  # It took no time, and the stable sort keeps its ending right behind its beginning.
            moments.append(_Moment(call.start, _Rank.BEGINNING, call))
    run = Builder()
    begun: dict[SpanCall, Call] = {}
    for nanoseconds, _, what in sorted(moments, key=lambda moment: (moment.time, moment.rank)):
        time = nanoseconds / 10**9 if nanoseconds else None
        if isinstance(what, Said):
            report = run.user if what.speaker == "user" else run.assistant
            report(what.text, time)
        elif what in begun:
            run.end(begun[what], what.result, what.error, time)
        else:
            arguments = Unknown("not recorded") if what.arguments is None else what.arguments
            begun[what] = run.begin(what.tool, arguments, what.turn or what, time, what.id)
    return run.events()
