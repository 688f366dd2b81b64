"""The values of the words of a command: look up its variables, and follow its substitutions."""

import os
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cached_property, partial

from agentltl_guard.shell.context import Context, Run, in_background, in_subprocess
from agentltl_guard.shell.disk import INHERITED
from agentltl_guard.shell.expansion import Setting, expand
from agentltl_guard.shell.listing import Listing
from agentltl_guard.shell.nodes import Expansion, Word
from agentltl_guard.shell.places import MAX_PATH
from agentltl_guard.shell.shapes import ANY, DIGITS, has_holes
from agentltl_guard.shell.state import UNSURE, Ends, Shell, State
from agentltl_guard.shell.values import MAX_LISTED, Pattern, Printed, Value, is_many, known_part, one_of, shapes_of

_NUMERIC_VARIABLES = ("?", "$", "#", "!", "RANDOM", "PPID", "UID", "SECONDS")
_CHANGE_GLOBS = frozenset([UNSURE, "f", "noglob", "O"])  # among the shell's options

# Once a line sets one of the shell's own variables, or gives variables attributes, values are not what they seem.
_TAMPERING = (
    r"(?<![$\w])(?<!\$\{)(?:IFS(?!= read )|HOME|PWD|CDPATH|DIRSTACK|GLOBIGNORE)\b"
    r"|(?:declare|typeset|local) -|readonly|\b(?:_|OLDPWD)="
)
_TAMPERING_HINTS = ("IFS", "HOME", "PWD", "CDPATH", "DIRSTACK", "GLOB", "declare", "typeset", "local -", "only", "_=")


class Expander:
    def __init__(self, listing: Listing, run: Run) -> None:
        self.listing = listing
        self.run = run

    @cached_property
    def _tampering(self) -> set[str]:
        unquoted = self.listing.line.replace("'", "").replace('"', "").replace("\\", "")
        is_worth_searching = any(hint in unquoted for hint in _TAMPERING_HINTS)
        return set(re.findall(_TAMPERING, unquoted)) if is_worth_searching else set()

    def variables(self, shell: Shell) -> Mapping[str, Value]:
        """Those that are known."""
        if self._tampering:
            return {}
        own = {"HOME": os.path.expanduser("~"), "PWD": shell.place.folder}
        return {**{name: value for name, value in own.items() if value}, **shell.variables}

    def expand(
        self, words: list[Word], state: State, context: Context, *, whole: bool = False
    ) -> tuple[list[Value], Ends]:
        """The values, and the ends of the last substitution. With `whole`, each word gives one value."""
        values: list[Value] = []
        ends = Ends.any_status(state)
        for word in words:
            if isinstance(word, str):
                values.append(word)
                continue
            parts: list[Value] = []
            for part in word.parts:
                if isinstance(part, str):
                    parts.append(part)
                elif part.kind == "variable":
                    parts.append(self._variable(part, ends.success.shell))
                else:
                    value, ends = self._substitute(part, ends.merged, context)
                    parts.append(value)
            expanded = expand(word, parts, self._setting(ends.success.shell, "~" in word.template, whole))
            self.listing.count_words(sum(1 + len(known_part(value)) // 100 for value in expanded))
            values += expanded
        return values, ends

    def _variable(self, part: Expansion, shell: Shell) -> Value:
        value = self.variables(shell).get(part.name)
        if value is None:
            unknown = DIGITS if part.name in _NUMERIC_VARIABLES else ANY
            value = "" if self._takes_default(part, shell) else unknown
        if not part.operator:
            return value
        edited = [_edited(shape, part.operator, part.operand) for shape in shapes_of(value)]
        return one_of("", edited, many=is_many(value))

    def _takes_default(self, part: Expansion, shell: Shell) -> bool:
        """Of `${PYTHON:-python3}`, where neither the agent's environment nor the line can have set the name."""
        is_only_read = self.listing.line.count(part.name) == self.listing.line.count(f"${{{part.name}:-")
        return INHERITED in shell.variables and is_only_read and part.name not in os.environ

    def _setting(self, shell: Shell, needs_variables: bool, whole: bool) -> Setting:
        has_usual_globs = shell.options.isdisjoint(_CHANGE_GLOBS) and "GLOBIGNORE" not in self._tampering
        return Setting(
            variables=self.variables(shell) if needs_variables else {},
            place=shell.place if has_usual_globs else None,
            splits_anywhere="IFS" in self._tampering,
            whole=whole,
        )

    def _substitute(self, part: Expansion, state: State, context: Context) -> tuple[Value, Ends]:
        context = context._replace(redirects={}, assignments=())
        shell = state.shell._replace(options=state.shell.options - {"e"})
        steps = [partial(self.run, script) for script in part.scripts]
        if part.kind == "process":
            ends = in_background(steps[0], state, context, shell)
            return f"/dev/fd/{DIGITS}", ends
        if part.kind == "command":
            ends = in_subprocess(steps[0], state, context, shell)
            return _substituted(ends.output() if ends.output else None), ends.without_output()
        for step in steps:  # those inside `${x:=…}` and `$((…))` may not run
            in_subprocess(step, state, context, shell)
        after = state.without_variables() if _may_assign(part, state.shell) else state
        return DIGITS if part.kind == "arithmetic" else ANY, Ends.any_status(after)


def _may_assign(part: Expansion, shell: Shell) -> bool:
    """Arithmetic also evaluates the values of the variables that it names."""
    if part.kind != "arithmetic":
        return True
    values = (known_part(shell.variables.get(name, "")) for name in re.findall(r"\w+", part.operand))
    return any(re.search(r"=|\+\+|--", text) for text in (part.operand, *values))


def _substituted(printed: Printed | None) -> Value:
    if printed is None:
        return ANY
    if not printed.lines or (printed.exact and len(printed.lines) <= MAX_LISTED):
        return "\n".join(printed.lines).rstrip("\n")
    return Pattern("", *printed.lines, many=True)


def _edited(shape: str, operator: str, operand: str) -> str:
    """What `${name<operator><operand>}` makes of a value."""
    if operator == ":-":
        return shape or operand
    if has_holes(shape) or len(shape) > MAX_PATH:
        return ANY
    if operator.startswith("/"):
        old, _, new = operand.partition("/")
        is_literal = old and not re.search("[*?]", old)
        return shape.replace(old, new, -1 if operator == "//" else 1) if is_literal else ANY
    # A single `#` or `%` cuts off the shortest match, and a double one the longest.
    cuts = range(len(shape) + 1) if operator in ("#", "%%") else range(len(shape), -1, -1)
    if operator.startswith("#"):
        return next((shape[cut:] for cut in cuts if fnmatchcase(shape[:cut], operand)), shape)
    return next((shape[:cut] for cut in cuts if fnmatchcase(shape[cut:], operand)), shape)
