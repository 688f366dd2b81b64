"""Where hooks keep what they know."""

import os

from agentltl_guard.errors import StoreError

_NAME = "agentltl-guard"


def state_home() -> str:
    """The folder that holds a private folder for each project."""
    # This is the place on Linux, and version 0.1 used it on macOS too. One that exists is kept even if it cannot be
    # written, since moving on would forget every session.
    base = os.environ.get("XDG_STATE_HOME", "")
    usual = os.path.join(base if os.path.isabs(base) else os.path.expanduser("~/.local/state"), _NAME)
    if os.path.isabs(usual) and os.path.isdir(usual):
        return usual
    from platformdirs import user_state_dir

    home = user_state_dir(_NAME, appauthor=False)
    if os.path.isabs(home) and _can_make(home):
        return home
    return os.path.join(os.path.abspath(os.environ.get("TMPDIR") or "/tmp"), f"{_NAME}-{os.getuid()}")


def _can_make(folder: str) -> bool:
    while not os.path.lexists(folder):
        folder = os.path.dirname(folder)
    return os.path.isdir(folder) and os.access(folder, os.W_OK)


def is_private(folder: str) -> bool:
    return os.path.isdir(folder) and os.lstat(folder).st_uid == os.getuid() and not os.stat(folder).st_mode & 0o022


def make_private(folder: str) -> None:
    os.makedirs(folder, 0o700, exist_ok=True)
    if not is_private(folder):
        raise StoreError(f"Other users can write to {folder}, so nothing in it can be trusted.")


def replace_private(file: str, content: bytes) -> None:
    """In one step, since hooks run in parallel."""
    draft = f"{file}.{os.getpid()}"
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as opened:
        opened.write(content)
    os.replace(draft, file)
