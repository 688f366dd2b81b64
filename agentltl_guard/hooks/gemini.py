"""Gemini CLI's payloads. It is never made to ask, because without a terminal it would wait for ever."""

import os
import re
from collections.abc import Mapping
from typing import Any, ClassVar

from agentltl_guard.hooks.host import Calls, Host, Moment, Payload, Reply, text, tool_input, under_own_name
from agentltl_guard.hooks.transcripts import field, text_of
from agentltl_guard.policy.rules import Policy

_SHELL = "run_shell_command"
_SAME_ARGUMENTS = {
    _SHELL: "Bash",
    "read_file": "Read",
    "write_file": "Write",
    "replace": "Edit",
    "invoke_agent": "Agent",
    "web_fetch": "WebFetch",
    "google_web_search": "WebSearch",
}
_WRAPPED = r"(?s)<untrusted_context\b[^>]*>\n(.*)\n</untrusted_context>"
_OUR_CONTEXT = r"(?s)\A<hook_context>.*?</hook_context>\s*"
# The last lines of a command's result. Before them comes its output, which can only make a success look like a failure.
_STATUS = r"(?P<failure>\nExit Code: -?\d+|\nSignal: \w+)?(\nBackground PIDs: [\d, ]+)?(\nProcess Group PGID: \d+)?\Z"


class Gemini(Host):
    name = "gemini"
    settings = ".gemini/settings.json"
    note_on_install = "Gemini CLI runs a project's hooks only in a folder that you have trusted."
    moments: ClassVar[Mapping[str, Moment]] = {
        "SessionStart": "session_start",
        "BeforeAgent": "user_prompt",
        "BeforeTool": "before_call",
        "AfterTool": "after_call",
        "BeforeToolSelection": "after_batch",  # it comes before each request to the model
        "AfterAgent": "stop",
        "SessionEnd": "session_end",
    }

    def time_limit(self, seconds: int, *, refuses: bool) -> dict[str, Any]:
        return {"timeout": 1000 * seconds}

    def start_folder(self) -> str | None:
        return os.environ.get("GEMINI_PROJECT_DIR")

    def calls(self, payload: Payload, policy: Policy) -> Calls:
        tool, arguments = text(payload, "tool_name"), tool_input(payload)
        translated = _translated(tool, arguments, payload)
        return [*under_own_name(tool, arguments, policy), *translated] if translated else [(tool, arguments)]

    def succeeded(self, payload: Payload) -> bool | None:
        if field(payload, "tool_response", "error"):
            return False
        if payload["tool_name"] != _SHELL:
            return True
        content = self.result(payload)
        status = re.search(_STATUS, content[-500:]) if content.startswith("Output: ") else None
        return None if status is None else not status["failure"]  # the first was cancelled, or moved to the background

    def result(self, payload: Payload) -> str:
        content = field(payload, "tool_response", "llmContent")
        content = content if isinstance(content, str) else text_of(content)
        wrapped = re.fullmatch(_WRAPPED, content)
        return wrapped[1] if wrapped else content

    def batch(self, payload: Payload, running: Mapping[str, str]) -> list[str]:
        return [] if "invoke_agent" in running.values() else list(running)  # the request may be the sub-agent's

    def prompt(self, payload: Payload) -> str:
        return re.sub(_OUR_CONTEXT, "", super().prompt(payload))

    def last_words(self, payload: Payload) -> str:
        return str(payload.get("prompt_response") or "")

    def deny(self, reason: str) -> Reply:
        return {"decision": "deny", "reason": reason}


def _translated(tool: str, arguments: dict[str, Any], payload: Payload) -> Calls:
    server, server_tool = field(payload, "mcp_context", "server_name"), field(payload, "mcp_context", "tool_name")
    if server and server_tool:
        return [(f"mcp__{server}__{server_tool}", arguments)]
    if tool in _SAME_ARGUMENTS:
        return [(_SAME_ARGUMENTS[tool], arguments)]
    searched = {"pattern": arguments.get("pattern"), "path": arguments.get("dir_path") or "."}
    if tool == "glob":
        return [("Glob", searched)]
    if tool in ("grep_search", "search_file_content"):
        if arguments.get("fixed_strings"):
            searched["pattern"] = rf"\Q{searched['pattern']}\E"
        mode = "files_with_matches" if arguments.get("names_only") else "content"
        options = {"glob": arguments.get("include_pattern"), "no_ignore": arguments.get("no_ignore")}
        return [("Grep", {**searched, **options, "output_mode": mode, "-i": not arguments.get("case_sensitive")})]
    if tool == "read_many_files":  # it prints every line of the files that its globs give
        globs = arguments.get("include")
        reading = {"pattern": "", "path": ".", "output_mode": "content"}
        return [("Grep", {**reading, "glob": glob}) for glob in globs] if isinstance(globs, list) else []
    return []
