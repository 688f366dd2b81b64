"""Ask git about a checkout. What a hook needs on every call is read from files, which is quicker than starting git."""

import os
from contextlib import suppress

MAX_SECONDS = 5

# An agent can write to a repository's settings, so the programs that those name are switched off.
_SETTINGS = {"core.fsmonitor": "false", "core.hooksPath": os.devnull, "core.quotePath": "false"}
_READ_THROUGH_FILTERS = frozenset(["status", "diff", "-m", "--modified"])  # the last two are options of ls-files


def output_of(command: list[str], folder: str, *, check: bool, variables: dict[str, str] | None = None) -> str | None:
    """What a program prints. None if it cannot be run, takes too long, or with `check` if it fails."""
    import subprocess

    environment = os.environ | (variables or {})
    try:
        done = subprocess.run(
            command, cwd=folder, env=environment, input=b"", capture_output=True, timeout=MAX_SECONDS, check=check
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    return os.fsdecode(done.stdout)


def ask(folder: str, subcommand: str, *words: str, check: bool = True) -> str | None:
    """As `output_of`."""
    settings = dict(_SETTINGS)
    if not _READ_THROUGH_FILTERS.isdisjoint([subcommand, *words]):
        filters = ask(folder, "config", "-z", "--name-only", "--get-regexp", r"^filter\.")
        settings |= dict.fromkeys(entries(filters), "")
    variables = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"}
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    for number, (name, value) in enumerate(settings.items(), first):
        variables |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
    variables["GIT_CONFIG_COUNT"] = str(first + len(settings))
    return output_of(["git", subcommand, *words], folder, check=check, variables=variables)


def entries(output: str | None) -> list[str]:
    """Of output in which a NUL ends each."""
    return (output or "").split("\0")[:-1]


def is_revision(folder: str, name: str) -> bool:
    return ask(folder, "rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}") is not None


def top_of(folder: str) -> str | None:
    """The top folder of the checkout that holds this one."""
    while not os.path.lexists(os.path.join(folder, ".git")):
        if folder == os.path.dirname(folder):
            return None
        folder = os.path.dirname(folder)
    return folder


def current_branch(top: str) -> str | None:
    """Empty if HEAD is detached, and None if it cannot be read."""
    head = _first_line(os.path.join(_git_folder(top), "HEAD"))
    if head is None or head.endswith("/.invalid"):  # the second is a repository that keeps its refs in tables
        name = ask(top, "branch", "--show-current")
        return None if name is None else name.strip()
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else ""


def checkouts(folder: str) -> list[str]:
    """This folder as it is in each checkout of its repository: the main one, and then the worktrees."""
    top = top_of(folder)
    if top is None:
        return [folder]
    own = _git_folder(top)
    common = os.path.normpath(os.path.join(own, _first_line(os.path.join(own, "commondir")) or "."))
    links = [common] if os.path.basename(common) == ".git" else []
    with suppress(OSError):
        for worktree in os.scandir(os.path.join(common, "worktrees")):
            if link := _first_line(os.path.join(worktree.path, "gitdir")):
                links.append(os.path.join(worktree.path, link))
    inside = os.path.relpath(folder, top)
    found = [os.path.normpath(os.path.join(os.path.dirname(link), inside)) for link in links]
    return found if folder in found else [*found, folder]


def _git_folder(top: str) -> str:
    """In a worktree or a submodule, `.git` is a file that names it."""
    link = _first_line(os.path.join(top, ".git"))
    return os.path.join(top, link.removeprefix("gitdir: ") if link else ".git")


def _first_line(path: str) -> str | None:
    if not os.path.isfile(path):
        return None
    with suppress(OSError), open(path, "rb") as file:
        return os.fsdecode(file.readline(4096)).strip()
    return None
