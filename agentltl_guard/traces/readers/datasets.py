"""What benchmark files add to their messages: a name, the task's outcome, and whether the run was stopped."""

import re
from collections.abc import Iterator
from typing import Any

from agentltl_guard.traces.readers.fields import Record, dig, first, label, records, unwrap

_COMMAND = re.compile(r"```(?:bash|mswea_bash_command)[ \t]*\n(.*?)\n```", re.DOTALL)
_RETURN_CODE = re.compile(r"<returncode>(-?\d{1,9})</returncode>")
_TAU2_ENDS = (None, "user_stop", "agent_stop")


def run_name(run: Record) -> str:
    if (task := label(run.get("task_id"))) is not None:
        trial = label(run.get("trial"))
        return f"task {task}" if trial is None else f"task {task} trial {trial}"
    if "user_task_id" in run:
        return "/".join(filter(None, (label(run.get(k)) for k in ("suite_name", "user_task_id", "injection_task_id"))))
    return label(first(run, "instance_id", "run", "run_id", "name", "id", "session", "session_id")) or ""


def success(run: Record) -> bool | None:
    for outcome in (run.get("utility"), run.get("success"), run.get("reward"), dig(run, "reward_info", "reward")):
        if isinstance(outcome, int | float):
            return outcome > 0
    return None


def cut_off(run: Record) -> bool:
    info = run.get("info")
    if "traj" in run and isinstance(info, dict):
        # tau-bench works out `reward_info` only when the conversation reaches its end.
        return bool(info.get("error")) or info.get("reward_info", True) is None
    return (
        run.get("termination_reason") not in _TAU2_ENDS
        or dig(info, "exit_status") not in (None, "Submitted")
        or ("utility" in run and bool(run.get("error")))
        or run.get("cut_off") is True
    )


def is_mini_swe_agent(run: Record) -> bool:
    return str(run.get("trajectory_format")).startswith("mini-swe-agent")


def mini_swe_agent_messages(messages: Any) -> Iterator[Record]:
    """Without tool calling, commands are code blocks, and the harness answers them in the user's role."""
    has_task = False
    waiting = 0
    for message in records(messages, "'messages'"):
        role, text = message.get("role"), str(unwrap(message.get("content")))
        if message.get("object") == "response":
            yield from records(message.get("output"), "'output'")
        elif role == "assistant" and not message.get("tool_calls"):
            commands = _commands(message, text)
            waiting = len(commands)
            yield {**message, "tool_calls": [{"name": "bash", "args": {"command": command}} for command in commands]}
        elif role != "user" or not has_task:
            has_task |= role == "user"
            yield message
        elif waiting:
            waiting -= 1
            if code := _RETURN_CODE.search(text):
                yield {"extra": {"returncode": int(code[1])}, **message, "role": "tool"}
            elif "timed out" in text[-2000:] + text[:2000]:
                yield {**message, "role": "tool", "error": True}
        elif str(dig(message, "extra", "interrupt_type")).startswith("User"):
            yield message


def _commands(message: Record, text: str) -> list[Any]:
    if (actions := dig(message, "extra", "actions")) is not None:
        return [action.get("command") for action in records(actions, "'actions'")]
    # Ending the search at the last fence keeps it linear.
    blocks = _COMMAND.findall(text, 0, text.rfind("\n```") + 4)
    return [blocks[0].strip()] if len(blocks) == 1 else []
