"""Files, folders and streams of many runs."""

import gzip
import json

import pytest

from agentltl_guard.traces.events import BadRun, Began
from agentltl_guard.traces.readers import grouping, read_runs, scanner

RUNS = [[{"tool": "é"}, {"tool": "b"}], [{"tool": "c", "args": {"n": 2**100, "text": "x" * 100}}]]
TOOLS = [["é", "b"], ["c"]]


def lines(items, end="\n"):
    return "".join(json.dumps(item, ensure_ascii=False) + end for item in items)


def outline(path):
    """The tools of each run, or its problem."""
    return [
        run.problem if isinstance(run, BadRun) else [event.tool for event in run.events if isinstance(event, Began)]
        for run in read_runs(path)
    ]


@pytest.fixture(params=[7, 2**16], ids=["tiny reads", "whole reads"])
def read(request, tmp_path, monkeypatch):
    monkeypatch.setattr(scanner, "_CHUNK", request.param)

    def read(content):
        (tmp_path / "file").write_bytes(content if isinstance(content, bytes) else content.encode())
        return outline(tmp_path / "file")

    return read


LAYOUTS = {
    "lines": lines(RUNS),
    "crlf and blank lines": lines(RUNS, "\r\n\r\n"),
    "list": json.dumps(RUNS),
    "indented": json.dumps([{"trace": run} for run in RUNS], indent=2),
    "documents": "".join(json.dumps(run, indent=2) for run in RUNS),
    "member": json.dumps({"info": {}, "runs": RUNS, "more": 1}),
    "own lists": lines({"trace": run, "samples": [1]} for run in RUNS),
    "gzip": gzip.compress(lines(RUNS).encode()),
    "bom": lines(RUNS).encode("utf-8-sig"),
    "utf-16": lines(RUNS).encode("utf-16"),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layouts(read, name):
    assert read(LAYOUTS[name]) == TOOLS


def test_a_line_for_each_call_is_one_run(read):
    assert read(lines(RUNS[0])) == TOOLS[:1]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'[{"tool": "a"', "invalid JSON at line"),
        (b"# note", "invalid JSON at line 2: Expecting value, at '# note'"),
        (b'{"foo": [1]}', "line 2: not a known trace format"),
        (b'[{"tool": "caf\xe9"}]', "line 2 is not valid UTF-8"),
        (b"[" * 300 + b"]" * 300, "200 levels"),
        (b'{"a":' * 50_000, "200 levels"),
    ],
    ids=["cut", "comment", "unknown", "latin-1", "deep", "deeper"],
)
def test_one_bad_run_does_not_lose_the_rest(read, line, cause):
    first, problem, last = read(lines(RUNS[:1]).encode() + line + b"\n" + lines(RUNS[1:]).encode())
    assert [first, last] == TOOLS
    assert cause in problem


@pytest.mark.parametrize("hole", ['{"tool": ', '{"tol": "rm"}'])
@pytest.mark.parametrize("at", [0, 1, 2])
def test_a_run_with_a_hole_gets_no_verdict(read, hole, at):
    entries = lines(RUNS[0]).splitlines()
    assert {type(run) for run in read("\n".join([*entries[:at], hole, *entries[at:]]))} == {str}


@pytest.mark.parametrize(
    "content", ["", "\n", "[]", "{}", "null", "3", "tool,args\n", b"\x00\x01\x02\xff", '{"runs": []}']
)
def test_a_file_without_runs_is_an_error(read, content):
    assert {type(run) for run in read(content)} == {str}


def test_runs_before_the_damage_are_read(read):
    *runs, problem = read(gzip.compress(lines(RUNS).encode())[:-4])
    assert runs == TOOLS
    assert "damaged or cut short" in problem


LIST, LINES, KEYS = json.dumps(RUNS[1] * 100), lines(RUNS[1] * 100), "{" + '"a": [1],' * 500


@pytest.mark.parametrize(
    ("limit", "most", "content"),
    [
        *(("MAX_RUN_SIZE", 1000, content) for content in (LIST, LINES, KEYS)),
        *(("MAX_VALUES", 100, content) for content in (LIST, LINES, KEYS)),
        *(("MAX_ENTRIES", 50, content) for content in (LINES, KEYS)),
    ],
    ids=lambda value: str(value)[:12],
)
def test_the_size_limits(tmp_path, monkeypatch, limit, most, content):
    monkeypatch.setattr(scanner, limit, most)
    monkeypatch.setattr(scanner, "_CHUNK", 100)
    (tmp_path / "file").write_text(content)
    [problem] = outline(tmp_path / "file")
    assert "larger than the limit" in problem


def test_a_file_of_numbers_is_one_error(read):
    assert read("1\n" * 1000) == ["line 1: a run must be an object or a list, not a value of type int"]


def test_an_unknown_format_is_one_error(read):
    *runs, problem = read(lines(RUNS) + lines({"steps": [number]} for number in range(500)))
    assert runs == TOOLS
    assert "line 3: not a known trace format" in problem and "the next 499" in problem


def test_folders(tmp_path):
    for name, tool in {"b/x.JSON": "b", "a.jsonl": "a", ".git/x.json": "hidden", "empty/notes.md": "text"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(lines([{"tool": tool}]))
    assert outline(tmp_path) == [["a"], ["b"]]
    assert "has no .json" in outline(tmp_path / "empty")[0]
    assert "No such file" in outline(tmp_path / "absent")[0]


def test_a_conversation_is_one_run_however_many_lie_between_its_traces(read, monkeypatch):
    def span(trace, conversation):
        attributes = {"gen_ai.conversation.id": conversation}
        return {"traceId": trace, "spanId": trace, "name": "execute_tool pay", "attributes": attributes}

    monkeypatch.setattr(grouping, "MAX_HELD_RUNS", 1)
    runs = read(lines([span("1", "chat"), span("2", None), span("3", None), span("4", None), span("5", "chat")]))
    assert sorted(runs) == [["pay"], ["pay"], ["pay"], ["pay", "pay"]]


def test_a_run_that_is_split_between_files_is_an_error(tmp_path):
    def begin(turn, time):
        return {"agentltl_guard": 1, "session": "s", "event": "begin", "tool": "pay", "turn": turn, "time": time}

    def span(start, **more):
        return {"traceId": "t", "spanId": str(start), "name": "execute_tool pay", "start_time": start, **more}

    def second_of(*items):
        for name, item in zip("ab", items, strict=True):
            (tmp_path / f"{name}.jsonl").write_text(lines([item]))
        return outline(tmp_path)[1]

    assert "part of the session 's' was read apart" in second_of(begin(1, 10), begin(2, 20))
    assert "part of the trace 't' was read apart" in second_of(span(1, parent_id="root"), span(2))
    # A session id that is used again, and a copy of a file, are no such case.
    assert second_of(begin(1, 10), begin(1, 20)) == second_of(begin(2, 20), begin(2, 20)) == ["pay"]


def test_spans_are_grouped_by_trace_and_by_conversation(read):
    def span(trace, tool, start, **attributes):
        return {
            "traceId": trace,
            "spanId": tool,
            "name": f"execute_tool {tool}",
            "start_time": start,
            "attributes": attributes,
        }

    chat = {"gen_ai.conversation.id": "chat"}
    spans = [span("1", "b", 2), span("2", "c", 1, **chat), span("1", "a", 1), span("3", "d", 2, **chat)]
    assert read(lines(spans)) == [["a", "b"], ["c", "d"]]
