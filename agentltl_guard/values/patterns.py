"""Globs and regular expressions, compiled once."""

import fnmatch
import re
from collections.abc import Callable
from functools import lru_cache

from agentltl_guard.errors import PolicyError


def is_glob(name: str) -> bool:
    return "*" in name or "?" in name or "[" in name


@lru_cache(maxsize=4096)
def glob_matcher(*globs: str) -> Callable[[str], object]:
    """A function whose answer is truthy for text that matches one of the globs."""
    if not any(map(is_glob, globs)):
        return frozenset(globs).__contains__
    return re.compile("|".join(map(fnmatch.translate, globs))).match


@lru_cache(maxsize=1024)
def regex_searcher(pattern: str) -> Callable[[str], bool]:
    """A function that says whether the pattern occurs in a text. RE2 takes linear time, so a model cannot stall it."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        regex = re2.compile(pattern.encode(errors="replace"), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise PolicyError(f"Bad regex {pattern!r}: {cause}. RE2 has no look-around or back-references.") from None
    return lambda text: regex.search(text.encode(errors="replace")) is not None


def name_words(name: str) -> list[str]:
    """The words of `file_path`, `filePath` or `file-path`, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)]


def has_braces(glob: str) -> bool:
    """Whether it has a shell's `{a,b}`."""
    return "{" in glob and re.search(r"(?<![\[$])\{[\w.*?/-]*(,[\w.*?/-]*)+\}", glob) is not None


def check_globs(globs: list[str]) -> None:
    """Raises PolicyError for what other languages allow in a glob, and would silently match nothing here."""
    if globs and all(glob.startswith("!") for glob in globs):
        hint = f'A ! makes an exception to other globs: write ["*", "{globs[0]}"].'
        raise PolicyError(f"{globs[0]!r} matches nothing. {hint}")
    for glob in globs:
        if has_braces(glob):
            raise PolicyError(f"A glob has no {{a,b}}, so {glob!r} would not match. Give a list of globs.")
        if glob.startswith("^") and (glob.endswith("$") or ".*" in glob):
            raise PolicyError(f"{glob!r} is a regex, not a glob. Use the test `regex` under `with`, or matches().")
