"""What the user is asked. The host shows the call itself, so this is one line on which part needs a look, and why."""

from agentltl_guard.errors import printable
from agentltl_guard.message_prefix import MESSAGE_PREFIX
from agentltl_guard.runtime.decision import Decision
from agentltl_guard.runtime.verdict import Violation

MAX_PARTS = 3
MAX_QUOTED = 80  # characters


def question_for(refusals: list[Decision]) -> str:
    by_part: dict[str, list[Violation]] = {}
    for refusal in refusals:
        for violation in refusal.violations:
            if violation.mode != "log":
                by_part.setdefault(violation.part or refusal.tool, []).append(violation)
    sentences = [_about(part, violations) for part, violations in list(by_part.items())[:MAX_PARTS]]
    if len(by_part) > MAX_PARTS:
        sentences.append(f"{len(by_part) - MAX_PARTS} more parts need a look too.")
    obstacles = dict.fromkeys(refusal.reason for refusal in refusals if refusal.reason)
    return printable(" ".join([MESSAGE_PREFIX, *obstacles, *sentences]))


def _about(part: str, violations: list[Violation]) -> str:
    """A rule that is surely broken says more than one that only may be."""
    first, *others = sorted(violations, key=lambda each: bool(each.unknown))
    also = dict.fromkeys(repr(each.rule) for each in others if each.rule != first.rule)
    rules = f"Rule {first.rule!r}" + (f" (also {', '.join(also)})" if also else "")
    if first.unknown:
        written = [name for name in first.unknown if not name.isidentifier()]  # the others name only an argument
        words = " and ".join(map(_quoted, written[:MAX_PARTS])) or "part of it"
        return f"{rules} cannot check {_quoted(part)}, because {words} is not known until it runs."
    return f"{rules} asks about {_quoted(part)}. {' '.join(first.definition.why.split())}".rstrip()


def _quoted(text: str) -> str:
    line = " ".join(text.split())
    return f"`{line}`" if len(line) <= MAX_QUOTED else f"`{line[:MAX_QUOTED]}…`"
