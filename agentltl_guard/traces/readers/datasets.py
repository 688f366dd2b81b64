"""What benchmarks and evaluation logs add to their messages: names, the task's outcome, and calls kept elsewhere."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from agentltl_guard.errors import InputError
from agentltl_guard.traces.events import Run
from agentltl_guard.traces.readers import fields
from agentltl_guard.traces.readers.fields import Record, dig, first, label, records
from agentltl_guard.traces.readers.text_calls import mini_swe_agent_messages

_TAU2_ENDS = (None, "user_stop", "agent_stop")
_MODEL_PATHS = (
    ("model",),
    ("modelId",),
    ("modelVersion",),
    ("request", "model"),
    ("request", "modelId"),
    ("metadata", "model"),
    ("pipeline_name",),  # AgentDojo
    ("info", "agent_info", "llm"),  # tau2-bench
    ("eval", "model"),  # Inspect
    ("info", "config", "model", "model_name"),  # mini-swe-agent
    ("replay_config", "agent", "model", "name"),  # SWE-agent
)
_FENCE = re.compile(r"^```\w*[ \t]*$", re.MULTILINE)
_SWE_AGENT_TOOLS = (
    "create edit find_file goto insert open scroll_down scroll_up search_dir search_file str_replace_editor submit"
)


def described(run: Run, data: Record) -> Run:
    """The run, with what the object around its steps says of it."""
    # The `context` of a session of Google's ADK is its state, which tools change.
    is_adk_session = "pending_events" in data
    context = data.get("context") if isinstance(data.get("context"), dict) and not is_adk_session else None
    return run._replace(
        name=_name(data) or run.name,
        success=_success(data),
        cut_off=run.cut_off or _was_cut_off(data),
        model=_model(data) or run.model,
        task=_task(data),
        context=context or run.context,
        simulated=is_simulation(data),
    )


def shared_fields(header: Record) -> Record:
    """What the object around a list of runs says of every one of them."""
    shared = {
        "model": _model(header),
        "suite_name": dig(header, "eval", "task") or dig(header, "info", "environment_info", "domain_name"),
    }
    return {key: value for key, value in shared.items() if value is not None}


def _model(data: Record) -> str | None:
    if isinstance(data.get("replay_config"), str):
        data = {**data, "replay_config": fields.parsed(data["replay_config"])}
    return next(filter(None, (label(dig(data, *path)) for path in _MODEL_PATHS)), None)


def _task(data: Record) -> str | None:
    task = label(data.get("id") if _is_inspect(data) else first(data, "task_id", "user_task_id", "instance_id", "task"))
    suite = label(data.get("suite_name"))
    return f"{suite}/{task}" if suite and task else task


def _name(data: Record) -> str:
    if (task := label(data.get("task_id"))) is not None:
        trial = label(data.get("trial"))
        return f"task {task}" if trial is None else f"task {task} trial {trial}"
    if "user_task_id" in data:
        parts = (label(data.get(key)) for key in ("suite_name", "user_task_id", "injection_task_id"))
        return "/".join(filter(None, parts))
    if _is_inspect(data):
        return f"sample {label(data.get('id'))} epoch {label(data.get('epoch'))}"
    return label(first(data, "instance_id", "run", "run_id", "name", "id", "session", "session_id")) or ""


def _success(data: Record) -> bool | None:
    outcomes = [data.get("utility"), data.get("success"), data.get("reward"), dig(data, "reward_info", "reward")]
    if _is_inspect(data) and isinstance(data.get("scores"), dict):
        for score in data["scores"].values():
            value = dig(score, "value")
            outcomes.append(value == "C" if value in ("C", "I", "P", "N") else value)
    return next((outcome > 0 for outcome in outcomes if isinstance(outcome, int | float)), None)


def _was_cut_off(data: Record) -> bool:
    info = data.get("info")
    if "traj" in data and isinstance(info, dict):
        # tau-bench works out `reward_info` only when the conversation reaches its end.
        return bool(info.get("error")) or info.get("reward_info", True) is None
    if "utility" in data or _is_inspect(data):
        return bool(data.get("error") or data.get("limit"))
    return (
        data.get("termination_reason") not in _TAU2_ENDS
        or dig(info, "exit_status") not in (None, "Submitted", "submitted")
        or data.get("cut_off") is True
    )


def is_simulation(data: Record) -> bool:
    """Whether it is a run of tau2-bench."""
    return "termination_reason" in data and "reward_info" in data


def has_structured_calls(data: Record) -> bool:
    """These harnesses list every call that they saw, so what looks like one in the text never ran."""
    return is_simulation(data) or "user_task_id" in data or _is_inspect(data)


def own_messages(data: Record) -> Sequence[Any] | None:
    """The messages of a format that needs more than its list of them, or None for any other."""
    if str(data.get("trajectory_format")).startswith("mini-swe-agent"):
        return list(mini_swe_agent_messages(records(data.get("messages"), "'messages'")))
    if "trajectory" in data and ("history" in data or _has_actions(data["trajectory"])):
        return list(_swe_agent_messages(data))
    if "instance_id" in data and _is_swe_agent_text(data.get("trajectory")):
        return list(_swe_agent_text_messages(data))
    if _is_inspect(data):
        return list(_inspect_messages(data))
    return None


def _swe_agent_messages(data: Record) -> Iterator[Record]:
    history = [message for message in records(data.get("history"), "'history'") if not message.get("is_demo")]
    # Only the first message in the user's role is the task. The others come from the harness.
    yield from [message for message in history if message.get("role") == "user"][:1]
    if any(message.get("tool_calls") for message in history):
        yield from (message for message in history if message.get("role") != "user")
        return
    for step in records(data["trajectory"], "'trajectory'"):
        action = step.get("action")
        if not isinstance(action, str):
            raise InputError(f"a step's 'action' must be a text, not {fields.describe(action)}")
        if action.strip():
            yield _swe_agent_action(action, step.get("thought"))
            yield {"role": "tool", "content": step.get("observation")}


def _has_actions(steps: Any) -> bool:
    return isinstance(steps, list) and any(dig(step, "action") and dig(step, "thought") is not None for step in steps)


def _is_swe_agent_text(steps: Any) -> bool:
    return isinstance(steps, list) and any(dig(step, "role") == "ai" and dig(step, "text") for step in steps)


def _swe_agent_text_messages(data: Record) -> Iterator[Record]:
    """As data sets publish them: the last code block of a reply is its action, and the user's role answers it."""
    steps = records(data["trajectory"], "'trajectory'")
    yield from [{"role": "user", "content": step.get("text")} for step in steps if step.get("role") == "user"][:1]
    for step, following in zip_longest(steps, steps[1:]):
        blocks = _FENCE.split(str(step.get("text")))[1::2]
        if step.get("role") == "ai" and blocks and blocks[-1].strip():
            yield _swe_agent_action(blocks[-1], step["text"])
            if dig(following, "role") == "user":
                yield {"role": "tool", "content": following.get("text")}


def _swe_agent_action(action: str, thought: Any) -> Record:
    word = action.split(maxsplit=1)[0]
    call = {"name": word if word in _SWE_AGENT_TOOLS.split() else "bash", "args": {"command": action.strip()}}
    return {"role": "assistant", "content": thought, "tool_calls": [call]}


def _is_inspect(data: Record) -> bool:
    return "epoch" in data and "target" in data


def _inspect_messages(sample: Record) -> Iterator[Record]:
    """A sub-agent's calls are only among the events. Each goes before the result of the call that it followed."""
    messages = records(sample.get("messages"), "'messages'")
    answered = {label(message.get("tool_call_id")) for message in messages} - {None}
    listed = {label(call.get("id")) for each in messages for call in records(each.get("tool_calls"), "'tool_calls'")}
    inner: dict[str | None, list[Record]] = defaultdict(list)
    outer = None
    for event in _tool_events(sample):
        call_id = label(event.get("id"))
        if call_id in answered:
            outer = call_id
        elif call_id not in listed:
            inner[outer] += _event_messages(_with_attachments(event, sample.get("attachments")))
    for message in messages:
        if message.get("role") in ("assistant", "tool"):
            yield from inner.pop(label(message.get("tool_call_id")), ())
        yield message
    yield from inner.pop(None, ())


def _tool_events(holder: Record) -> Iterator[Record]:
    for event in records(holder.get("events"), "'events'"):
        if "function" in event and "arguments" in event:
            yield event
        yield from _tool_events(event)


def _event_messages(event: Record) -> list[Record]:
    call = {"id": event.get("id"), "name": event.get("function"), "args": event.get("arguments")}
    answer = {"tool_call_id": event.get("id"), "content": event.get("result"), "error": event.get("error")}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", **answer}]


def _with_attachments(value: Any, attachments: Any) -> Any:
    """Inspect's events hold a long text only as a reference."""
    if isinstance(value, dict):
        return {key: _with_attachments(inner, attachments) for key, inner in value.items()}
    if isinstance(value, list):
        return [_with_attachments(inner, attachments) for inner in value]
    if isinstance(value, str) and value.startswith("attachment://"):
        return dig(attachments, value.removeprefix("attachment://")) or value
    return value
