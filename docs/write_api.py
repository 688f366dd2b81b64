"""Write docs/api.md from the docstrings: `uv run python -m docs.write_api`."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import agentltl_guard
from agentltl_guard import integration, testing

PAGE = Path(__file__).with_name("api.md")
HEADING = """# Python API

This page is generated from the docstrings. Import a name from `agentltl_guard`, unless its section says otherwise. Each
[adapter](adapters.md) is described on its own page.
"""
# By the part of the package that defines a name.
SECTIONS = {
    "Guards and sessions": ["runtime"],
    "Policies": ["policy"],
    "Formulas": ["logic"],
    "Recorded runs and rewards": ["traces", "training"],
    "Analysis and verification": ["analysis", "workflows"],
    "Errors": ["errors"],
}
NOT_BUILT_BY_USERS = {"AgentRun", "CTL", "Decision", "Execution", "Formula", "Report", "Session"}


def page() -> str:
    exports = {name: getattr(agentltl_guard, name) for name in agentltl_guard.__all__}
    sections = {
        title: {name: export for name, export in exports.items() if export.__module__.split(".")[1] in parts}
        for title, parts in SECTIONS.items()
    }
    sections["`agentltl_guard.testing`"] = {
        name: getattr(testing, name) for name in ("assert_complies", "assert_refused")
    }
    sections["`agentltl_guard.integration`"] = {name: getattr(integration, name) for name in integration.__all__}
    blocks = [HEADING.strip()]
    for title, members in sections.items():
        blocks.append(f"## {title}")
        for name, member in members.items():
            if inspect.isclass(member) or inspect.isfunction(member):
                blocks += _entry(name, member)
    return "\n\n".join(blocks) + "\n"


def _entry(name: str, member: Any) -> Iterator[str]:
    yield f"### {name}"
    if name not in NOT_BUILT_BY_USERS and not (inspect.isclass(member) and issubclass(member, BaseException | dict)):
        yield f"`{name}{_parameters(member)}`"
    yield from _paragraphs(member)
    methods = vars(member).items() if inspect.isclass(member) else ()
    lines = [line for method, value in methods if not method.startswith("_") and (line := _method(method, value))]
    if lines:
        yield "\n".join(lines)


def _method(name: str, value: Any) -> str | None:
    function = getattr(value, "__func__", value)
    is_property = inspect.isdatadescriptor(value) and hasattr(value, "fget")
    if not (inspect.isfunction(function) or is_property) or not function.__doc__:
        return None
    prose = (paragraph for paragraph in inspect.cleandoc(function.__doc__).split("\n\n") if ">>>" not in paragraph)
    return f"- `{name}{'' if is_property else _parameters(function)}`: {' '.join(' '.join(prose).split())}"


def _parameters(function: Any) -> str:
    """Without annotations, which an editor shows better. A default that is no plain value is left to the docstring."""
    shown = []
    for parameter in inspect.signature(function).parameters.values():
        is_plain = parameter.default is parameter.empty or isinstance(parameter.default, str | int | float | None)
        if parameter.name not in ("self", "cls"):
            shown.append(parameter.replace(annotation=parameter.empty, default=parameter.default if is_plain else ...))
    return str(inspect.Signature(shown)).replace("Ellipsis", "…")


def _paragraphs(member: Any) -> Iterator[str]:
    for paragraph in inspect.cleandoc(member.__doc__ or "").split("\n\n"):
        if paragraph.startswith(">>>"):
            yield f"```text\n{paragraph}\n```"
        elif paragraph:
            yield re.sub(r"^ {4}(\w+):", r"- `\1`:", paragraph, flags=re.MULTILINE)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
