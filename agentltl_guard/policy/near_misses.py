"""Names in rules that just miss the name of a tool or an argument, so that the rule would never apply."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from agentltl_guard.errors import closest
from agentltl_guard.policy.checks import paths_read
from agentltl_guard.policy.rules import Policy
from agentltl_guard.policy.slips import MISSPELLING
from agentltl_guard.values.patterns import is_glob, name_words

# Short words are often one letter apart on purpose, as `get` and `set` are. So each sort of typo has a least length.
_SHORTEST_WITH_SWAP = 4
_SHORTEST_WITH_EXTRA_LETTER = 5
_SHORTEST_WITH_WRONG_LETTER = 7
_ENDINGS = "sdrn"  # orders, closed, writer, taken
_REAL_PAIRS = [{"contact", "contract"}, {"start", "stat"}, {"trail", "trial"}, {"form", "from"}, {"sign", "sing"}]


class NearMiss(NamedTuple):
    rule: str
    tool: str
    written: str  # as the rule has it
    meant: str  # the tool itself, or one of its arguments
    is_argument: bool
    is_certain: bool  # if not, the two may well be different things, as `lock_door` and `unlock_door` are

    @property
    def message(self) -> str:
        if self.is_argument:
            problem = f"The rule reads {self.written!r} of {self.tool!r}, but a call came with {self.meant!r} instead."
        else:
            problem = f"The rule names the tool {self.written!r}, but a call of {self.meant!r} came."
        return f"{problem} Did you mean {self.meant!r}?"

    def applies_to(self, arguments: Collection[str]) -> bool:
        """Whether a call of the tool with these arguments would escape the rule."""
        return not self.is_argument or (self.meant in arguments and self.written not in arguments)


def missed_tools(policy: Policy, tools: Collection[str], known: Collection[str]) -> Iterator[NearMiss]:
    """Names that just miss one of the `tools`, and are not among those `known` to exist."""
    named = dict.fromkeys((call.rule, call.tool) for call in policy.named_calls)
    unnamed = sorted(set(tools) - {name for _, name in named})
    for rule, name in named:
        if name in known or is_glob(name):
            continue
        for tool in unnamed:
            is_certain = _is_typo(name, tool)
            if is_certain or _looks_like(name, tool):
                yield NearMiss(rule, tool, name, tool, is_argument=False, is_certain=is_certain)


def missed_arguments(policy: Policy, tool: str, given: Collection[str], known: Collection[str]) -> Iterator[NearMiss]:
    """Names that just miss an argument `given` to the tool, and are not among those that it is `known` to take."""
    paths = [path for path in paths_read(policy) if tool in path.tools and not path.in_result]
    unread = sorted(set(given) - {path.steps[0] for path in paths})
    for rule, steps in dict.fromkeys((path.rule, path.steps[:2]) for path in paths):
        name = steps[0]
        if name in given or name in known:
            continue
        for argument in unread:
            ours, theirs = name_words(name), name_words(argument)
            # `with: {args.amount: ...}` borrows the way in which an expression names an argument.
            is_certain = _is_typo(name, argument) or _end_alike(ours, theirs) or steps == ("args", argument)
            is_part = bool(ours and theirs) and (set(ours) <= set(theirs) or set(theirs) <= set(ours))
            if is_certain or is_part or _looks_like(name, argument):
                yield NearMiss(rule, tool, name, argument, is_argument=True, is_certain=is_certain)


def _looks_like(written: str, arrived: str) -> bool:
    """Alike but for a few letters, the style of joining words, or a prefix such as `mcp__db__`."""
    without_prefix = re.split(r"__|[./:]", arrived)[-1]
    spellings = ["".join(name_words(name)) for name in (arrived, without_prefix)]
    return bool(closest("".join(name_words(written)), spellings, MISSPELLING))


def _end_alike(one: list[str], other: list[str]) -> bool:
    """A `file_path` is a `path`, but a `user_agent` is no `user`."""
    shorter, longer = sorted([one, other], key=len)
    return bool(shorter) and longer[-len(shorter) :] == shorter


def _is_typo(written: str, arrived: str) -> bool:
    """The same words in another style, or with a typo in one of them."""
    if not (written.isascii() and arrived.isascii()):  # `name_words` would leave the other letters out
        return False
    ours, theirs = name_words(written), name_words(arrived)
    if ours and "".join(ours) == "".join(theirs):
        return True
    if len(ours) != len(theirs):
        return False
    different = [(one, other) for one, other in zip(ours, theirs, strict=True) if one != other]
    return len(different) == 1 and _is_one_key_off(*different[0])


def _is_one_key_off(one: str, other: str) -> bool:
    """Whether two words differ by an extra letter, a wrong one or two swapped ones, and by no ending or prefix."""
    short, long = sorted([one, other], key=len)
    if not (one + other).isalpha() or {one, other} in _REAL_PAIRS:
        return False
    differences = (place for place, letter in enumerate(short) if letter != long[place])
    at = next(differences, len(short))
    if len(short) < len(long):
        is_affix = at == 0 or (at == len(short) and long[at] in _ENDINGS)  # lock and block; order and orders
        return len(long) >= _SHORTEST_WITH_EXTRA_LETTER and short[at:] == long[at + 1 :] and not is_affix
    if short[at + 1 :] == long[at + 1 :]:
        return len(long) >= _SHORTEST_WITH_WRONG_LETTER and 0 < at < len(long) - 1
    is_swap = short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]
    return is_swap and len(long) >= _SHORTEST_WITH_SWAP
