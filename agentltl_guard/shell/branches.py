"""Which git branch a line is on, and which branches a push goes to."""

import os
import re
from collections.abc import Callable

from agentltl_guard.shell import git
from agentltl_guard.shell.options import Reading
from agentltl_guard.shell.programs import Invocation
from agentltl_guard.shell.shapes import ANY, has_holes
from agentltl_guard.shell.state import AS_ON_DISK, Shell, State
from agentltl_guard.shell.values import Implicit, Pattern, Value, known_part, shapes_of

_DETACHED = "HEAD"
_PUSH_SETTINGS = r"^(push\.default|branch\..*\.merge|remote\..*\.push)$"


def checkout_of(reading: Reading) -> str | None:
    """The top folder of the checkout that a git command works in. Without a disk, the working directory."""
    folder = reading.place.folder
    if folder is None or reading.has_any("git_dir", "work_tree"):
        return None
    if reading.place.disk is None:
        return folder
    return git.top_of(folder) if os.path.isdir(folder) else None


def current_branches(reading: Reading, shell: Shell) -> list[str]:
    """The shapes of those that it may be on."""
    top = checkout_of(reading)
    if top is None or ANY in shell.branches:
        return [ANY]
    names = set(shell.branches.get(top, [AS_ON_DISK]))
    if AS_ON_DISK in names:
        on_disk = git.current_branch(top) if reading.place.disk else None
        names = names - {AS_ON_DISK} | {ANY if on_disk is None else on_disk or _DETACHED}
    return sorted(names)


def committed_branch(invocation: Invocation, shell: Shell) -> Value:
    return _branch_value(current_branches(invocation.reading, shell))


def pushed_branches(invocation: Invocation, shell: Shell) -> list[Value]:
    """By their names on the remote."""
    args, reading = invocation.args, invocation.reading
    if reading.has_any("all", "mirror"):
        return _all_branches(reading)
    if not args["refspecs"]:
        return [] if reading.has_any("tags") else _pushed_by_default(reading, shell)
    pushed: list[Value] = []
    for refspec in args["refspecs"]:
        target = known_part(refspec).rpartition(":")[2].removeprefix("heads/")
        if isinstance(refspec, Pattern):
            pushed.append(Implicit(refspec.text, *(shape.rpartition(":")[2] for shape in shapes_of(refspec))))
        elif not target or "*" in target:
            pushed += _all_branches(reading)
        else:
            pushed += _pushed_as(current_branches(reading, shell), shell) if target in ("HEAD", "@") else [target]
    return pushed


def _branch_value(shapes: list[str]) -> Value:
    return shapes[0] if len(shapes) == 1 and not has_holes(shapes[0]) else Implicit("the current branch", *shapes)


def _all_branches(reading: Reading) -> list[Value]:
    top = checkout_of(reading) if reading.place.disk else None
    names = top and git.ask(top, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads")
    return [*names.split()] if names else [Implicit("every branch")]


def _pushed_by_default(reading: Reading, shell: Shell) -> list[Value]:
    """A push that names no branch sends the current one, under its own name unless the settings say otherwise."""
    current = current_branches(reading, shell)
    top = checkout_of(reading) if reading.place.disk else None
    stored = top and git.ask(top, "config", "-z", "--get-regexp", _PUSH_SETTINGS)
    settings = {name: value for name, _, value in (each.partition("\n") for each in git.entries(stored))}
    overrides = " ".join(map(known_part, reading.found.get("config", ()))).lower()
    if "push" in overrides or ANY in overrides or any(name.endswith(".push") for name in settings):
        return [Implicit("the branches that git's settings name")]
    if settings.get("push.default") == "matching":
        return _all_branches(reading)
    if settings.get("push.default") in ("upstream", "tracking"):
        current = [settings.get(f"branch.{name}.merge", name).removeprefix("refs/heads/") for name in current]
    return _pushed_as(current, shell)


def _pushed_as(current: list[str], shell: Shell) -> list[Value]:
    """After `git checkout main; git push` the line means to push main, even though the switch may fail."""
    switched_to = {name for names in shell.branches.values() for name in names if not has_holes(name)}
    meant: list[Value] = [name for name in current if name in switched_to]
    return meant if meant == current else [*meant, _branch_value(current)]


def after_switching(invocation: Invocation, state: State) -> State:
    """The state once this command has succeeded."""
    target_of = _SWITCHES.get(invocation.tool)
    target = target_of(invocation) if target_of else None
    if target is None:
        return state
    if target == "-" or known_part(target).startswith("@{"):
        target = _previous_branch(invocation.reading, state.shell)
    # Where it is not known which checkout has switched, the key ANY says that any may have.
    top = checkout_of(invocation.reading) or ANY
    return state.changed(branches={**state.shell.branches, top: frozenset(shapes_of(target))})


def surely_switches(invocation: Invocation) -> bool:
    """Making a branch where one stands fails only if its name is taken."""
    reading = invocation.reading
    match invocation.words:
        case ["checkout", "-b", str(name)] | ["switch", "-c", str(name)] if invocation.program == "git":
            disk, top = reading.place.disk, checkout_of(reading)
            if disk is None or top is None or not re.fullmatch(r"\w[\w-]*(/\w[\w-]*)*", name) or name == _DETACHED:
                return False
            taken = [f"{known_part(each)}/" for each in _all_branches(reading)]
            return not any(
                has_holes(each) or each.startswith(f"{name}/") or f"{name}/".startswith(each) for each in taken
            )
    return False


def _previous_branch(reading: Reading, shell: Shell) -> str:
    top = checkout_of(reading) if reading.place.disk and not shell.branches else None
    name = top and git.ask(top, "rev-parse", "--abbrev-ref", "@{-1}")
    return (name or "").strip() or ANY


def _checked_out(invocation: Invocation) -> Value | None:
    args, reading = invocation.args, invocation.reading
    for option in ("new_branch", "reset_branch", "create", "force_create", "orphan"):
        if option in reading.found:
            created: Value = reading.found[option]
            return created or ANY
    if "detach" in reading.found:
        return _DETACHED
    if not reading.operands or reading.dashes == 0:
        return None
    name = reading.operands[0]
    if isinstance(name, Pattern):
        return ANY
    if args.get("paths") or name in ("HEAD", "@"):
        return None
    return name.split("/", 1)[-1] if "track" in reading.found else name  # the first drops the remote's name


def _renamed(invocation: Invocation) -> Value | None:
    reading = invocation.reading
    if "move" not in reading.found or not reading.operands:
        return None
    return reading.operands[0] if len(reading.operands) == 1 else ANY


def _rebased(invocation: Invocation) -> Value | None:
    operands = invocation.reading.operands
    return operands[1] if len(operands) > 1 else None


def _unknown_branch(invocation: Invocation) -> Value:
    return ANY


# For each command that can switch, the branch that it leaves checked out, or None if it stays.
_SWITCHES: dict[str, Callable[[Invocation], Value | None]] = {
    "git_checkout": _checked_out,
    "git_switch": _checked_out,
    "git_branch": _renamed,
    "git_rebase": _rebased,
    "gh_pr_checkout": _unknown_branch,
    "git_bisect": _unknown_branch,
}
