"""One spelling for each path, so that `./a.py`, `src/../a.py` and `/work/a.py` are the same value."""

import glob as globbing
import os
import posixpath
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from unicodedata import normalize

from agentltl_guard.values.patterns import glob_matcher, name_words

_PATH_WORDS = ("path", "file", "filename", "filepath", "pathname", "dir", "dirname", "directory", "folder", "cwd")
_LONGEST_CACHED = 1000
_HOME = re.compile(r"\$(HOME|\{HOME\})(?=/|$)")
_IS_URL = re.compile(r"[A-Za-z][\w+.-]*://").match
_LOCAL_FILE_URL = re.compile(r"file://(localhost)?(?=/)", re.IGNORECASE).match
_IS_BARE_NAME = re.compile(r"(?!\.\.?$)[\w .*?@:+-]*", re.ASCII).fullmatch  # it has no other relative spelling


class Paths:
    """How a policy reads paths. Relative ones start at `root`, or without one at the working directory."""

    def __init__(self, root: str | None = None, arguments: Sequence[str] = ()) -> None:
        """`arguments` are globs for the names of further arguments that hold paths."""
        self.root = None if root is None else _normal(os.path.abspath(root))
        self.arguments = tuple(arguments)

    def holds_path(self, argument: str) -> bool:
        """Whether the argument at this dotted path holds a file's path, going by its name."""
        return _holds_path(argument, self.arguments)

    def base(self) -> str:
        return self.root or self.spelling(".")

    def spelling(self, text: str) -> str:
        """The absolute, normal form of a path. Empty text and URLs stay as they are. Links are not followed."""
        first = text[:1]
        if len(text) > _LONGEST_CACHED or first in "~$":  # the home folder can change
            return absolute(text, self.base())
        try:
            # Asking for the working directory costs more than all the rest.
            return _recent_absolute(text, "/" if first == "/" else self.root or os.getcwd())
        except FileNotFoundError:  # the folder was deleted, so no relative path names a file
            return _recent_absolute(text, "/")

    def shown(self, text: str) -> str:
        """A path as a message gives it: relative, if it lies under the base."""
        return text.removeprefix(f"{self.base()}/")

    def matcher(self, globs: Sequence[str]) -> Callable[[str], bool | None]:
        """The test of `where`: whether text matches a glob, as written or as a path. None means that it may."""
        globs = tuple(globs)
        as_written = glob_matcher(*globs)
        are_bare_names = all(map(_IS_BARE_NAME, globs))

        def matches(text: str) -> bool | None:
            if are_bare_names and _IS_BARE_NAME(text):
                return bool(as_written(text))
            seems_to = as_written(text)
            if seems_to and (".." not in text or ".." not in text.split("/") or _IS_URL(text)):
                return True
            if _path_matcher(globs, self.base())(self.spelling(text)):
                return True
            return None if seems_to else False  # "a/../secrets/key" is in secrets, and only seems to be in a

        return matches


@lru_cache(maxsize=4096)
def _holds_path(argument: str, globs: tuple[str, ...]) -> bool:
    names = [name for name in argument.split(".") if name != "*" and not name.isdecimal()]
    if not names:
        return False
    if any(map(glob_matcher(*globs), (argument, names[-1]))):
        return True
    words = name_words(names[-1])
    endings = ("".join(words[-1:]), "".join(words[-2:]))
    return any(re.sub("ies$", "y", ending).removesuffix("s") in _PATH_WORDS for ending in endings)


def absolute(text: str, base: str) -> str:
    """The one spelling of a path that starts at the folder `base`, if it is relative."""
    if "://" in text and _IS_URL(text):
        file_url = _LOCAL_FILE_URL(text)
        if not file_url:
            return text
        from urllib.parse import unquote  # few paths are URLs, and a hook starts faster without it

        text = unquote(text[file_url.end() :], errors="surrogateescape")
    if text.startswith(("~", "$")):
        text = _with_home(text)
    if not text:
        return text
    return _normal(text if text[0] == "/" or os.path.isabs(text) else f"{base}/{text}")


@lru_cache(maxsize=4096)
def _recent_absolute(text: str, base: str) -> str:
    return absolute(text, base)


def _with_home(text: str) -> str:
    if home := _HOME.match(text):
        text = f"~{text[home.end() :]}"
    try:
        return os.path.expanduser(text)
    except ValueError:  # the name after ~ has a character that no user's name can
        return text


def _normal(path: str) -> str:
    path = posixpath.normpath(normalize("NFC", path.replace(os.sep, "/")))
    return path[1:] if path.startswith("//") else path


def starts_below(base: str, glob: str) -> bool:
    """Whether a glob that starts with `*` is matched only against what follows the base in a path.

    `*test*` and `*test*.py` must not match every file just because the base is /home/tester.
    """
    return "/" not in glob or bool(glob_matcher(glob)(f"{base}/"))


@lru_cache(maxsize=1024)
def _path_matcher(globs: tuple[str, ...], base: str) -> Callable[[str], object]:
    """For absolute paths. A glob that starts with `*` fits any folder, and any other starts where a path would."""
    floating = [normalize("NFC", glob) for glob in globs if glob.startswith("*")]
    anchored = [absolute(glob, globbing.escape(base)) for glob in globs if not glob.startswith("*")]
    below_base = [glob for glob in floating if starts_below(base, glob)]
    matches_whole = glob_matcher(*anchored, *(glob for glob in floating if glob not in below_base))
    matches_rest = glob_matcher(*below_base)

    def matches(path: str) -> object:
        rest = path[len(base) :] if path.startswith(f"{base}/") else path
        return matches_whole(path) or matches_rest(rest)

    return matches


WORKING_DIRECTORY = Paths()
