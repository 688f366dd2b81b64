"""grep, ripgrep and `git grep`: which files a search reads, and from which of them it would print a line."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from fnmatch import fnmatchcase
from itertools import compress
from typing import Any, NamedTuple

from agentltl_guard.shell.braces import expand_braces
from agentltl_guard.shell.disk import Disk, lines_of
from agentltl_guard.shell.options import Args
from agentltl_guard.shell.places import AnyPath, Globs, Path, PathPattern
from agentltl_guard.shell.shapes import Verdict, has_holes, some
from agentltl_guard.shell.values import Value, as_texts

SEARCH_TOOLS = ("grep", "rg", "git_grep")

_NAMES_ONLY = ("files_with_matches", "files_without_match", "count", "quiet", "files")  # options


class Search(NamedTuple):
    regex: str | None  # in RE2's syntax. None: it is not known
    inverted: bool = False
    include: Sequence[str] = ()  # if any are given, a file must match one of these globs
    exclude: Sequence[str] = ()  # no part of its path may match one of these
    skips_ignored: bool = False
    skips_hidden: bool = False
    skips_tracked: bool = False

    @staticmethod
    def of_command(tool: str, program: str, args: Args) -> "Search":
        regex = _regex(args, is_basic=tool != "rg" and program not in ("egrep", "fgrep"), is_fixed=program == "fgrep")
        inverted = args.get("invert_match") is True
        if tool == "grep":
            exclude = as_texts([*args.get("exclude", ()), *args.get("exclude_dir", ())]) or []
            return Search(regex, inverted, as_texts(args.get("include", [])) or [], exclude)
        if tool == "git_grep":
            return Search(regex, inverted, skips_ignored=not (args.get("no_index") or args.get("no_exclude_standard")))
        unrestricted = args.get("unrestricted", 0)
        globs = as_texts(args.get("glob", []))
        if globs is None or not isinstance(unrestricted, int) or "iglob" in args:
            return Search(regex, inverted)
        skips_ignored = not (unrestricted or args.get("no_ignore"))
        skips_hidden = not (unrestricted > 1 or args.get("hidden"))
        return Search(regex, inverted, skips_ignored=skips_ignored, skips_hidden=skips_hidden).with_globs(globs)

    def with_globs(self, globs: list[str]) -> "Search":
        """As ripgrep takes them: `!` excludes, and a file that one includes is read even if hidden or ignored."""
        globs = [each for glob in globs for each in expand_braces(glob)]
        include = [glob.rpartition("/")[2] for glob in globs if not glob.startswith("!")]
        exclude = [glob[1:].removeprefix("**/").rstrip("/*") or "/" for glob in globs if glob.startswith("!")]
        search = self._replace(include=include, exclude=exclude)
        return search._replace(skips_ignored=False, skips_hidden=False) if include else search

    def files(self, path: str, disk: Disk, narrow: Callable[[list[str]], list[str]] = list) -> list[str] | None:
        """Those that it reads under this path, of those that `narrow` keeps. None: there are too many to list."""
        if not os.path.isdir(path):
            return narrow([path]) if self._reads(os.path.basename(path)) else []
        listed = disk.unignored_files_under(path, with_tracked=not self.skips_tracked) if self.skips_ignored else None
        files = disk.files_under(path) if listed is None else listed
        return None if files is None else [file for file in narrow(files) if self._reads(file[len(path) :].lstrip("/"))]

    def _reads(self, relative: str) -> bool:
        parts = relative.split("/")
        if self.skips_hidden and any(part.startswith(".") for part in parts):
            return False
        if any(fnmatchcase(part, glob) for glob in self.exclude for part in parts):
            return False
        return not self.include or any(fnmatchcase(parts[-1], glob) for glob in self.include)

    def line_test(self) -> Callable[[bytes], bool] | None:
        """Whether it selects a line. RE2 takes linear time, whatever the agent has written."""
        import re2

        options = re2.Options()
        options.log_errors = False
        try:
            regex = None if self.regex is None else re2.compile(self.regex.encode(), options)
        except re2.error:
            regex = None
        return None if regex is None else lambda line: bool(regex.search(line)) != self.inverted

    def hits(self, files: Sequence[str]) -> Iterator[Verdict]:
        """For each file, whether the search selects a line of it."""
        selects = self.line_test() if files else None
        for file in files:
            lines = lines_of(file)
            if selects is None or lines is None:
                yield False if lines == [] else None
            else:
                yield any(map(selects, lines))


def _regex(args: Args, *, is_basic: bool, is_fixed: bool) -> str | None:
    given: list[Value] = args.get("regexp") or [args.get("pattern", "")]
    patterns = as_texts(given)
    flags = [args.get(name, False) for name in ("fixed_strings", "extended_regexp", "perl_regexp", "invert_match")]
    if patterns is None or args.get("file") or args.get("passthru") or not all(type(each) is bool for each in flags):
        return None
    patterns = [line for pattern in patterns for line in pattern.split("\n")]
    if is_fixed or args.get("fixed_strings"):
        patterns = ["".join(f"\\x{{{ord(character):x}}}" for character in pattern) for pattern in patterns]
    elif is_basic and not (args.get("extended_regexp") or args.get("perl_regexp")):
        patterns = [re.sub(r"\\.|[+?|(){}]", _from_basic, pattern) for pattern in patterns]
    regex = re.sub(r"\\[<>]", r"\\b", "|".join(f"(?:{pattern})" for pattern in patterns))
    if args.get("word_regexp") is True and not args.get("invert_match"):
        regex = rf"(?:^|\W)(?:{regex})(?:\W|$)"
    ignores_case = args.get("ignore_case") or args.get("smart_case")
    return f"(?i){regex}" if ignores_case else regex


def _from_basic(found: re.Match[str]) -> str:
    """In a basic regular expression, these characters are special with a backslash and plain without."""
    text = found[0]
    if len(text) == 1:
        return f"\\{text}"
    return text[1] if text[1] in "+?|(){}" else text


class Searched(Path):
    """A folder or a file that a search goes through. It stands for the files from which that prints a line."""

    search: Search
    roots: Sequence[str]

    def selected_by(self, globs: Globs, exceptions: Globs) -> Verdict:
        def selected(files: list[str]) -> list[str]:
            return list(compress(files, self.project.selects(files, globs, exceptions)))

        disk = self.project.disk
        listings = [self.search.files(root, disk, selected) if disk else [] for root in self.roots]
        verdict = some(self.search.hits([file for listing in listings for file in listing or ()]))
        return None if verdict is False and None in listings else verdict

    def matches(self, glob: str) -> Verdict:
        return self.selected_by([glob], [])


def prints_lines(args: Args) -> bool:
    return not any(args.get(option) is True for option in _NAMES_ONLY)


def printed_from(search: Callable[[], Search], paths: Sequence[Any]) -> Iterator[AnyPath]:
    """The files from which a search may print. One that the line names counts whatever it holds."""
    for path in paths:
        if not isinstance(path, Path | PathPattern):
            continue
        shapes = [path, *path.others] if isinstance(path, Path) else path.shapes
        if path.project.disk is None or _is_named_file(path) or any(map(has_holes, shapes)):
            yield _itself(path)
        else:
            yield _searched(search(), path, shapes)


def _is_named_file(path: AnyPath) -> bool:
    return isinstance(path, Path) and not path.found and not os.path.isdir(path)


def _itself(path: AnyPath) -> AnyPath:
    """Without what is under it, since every search of the project would count as printing each of its files."""
    if not path.deep:
        return path
    if isinstance(path, PathPattern):
        shallow = copy(path)
        shallow.deep = False
        return shallow
    itself = Path.in_project(path, path.project)
    itself.others = path.others
    return itself


def _searched(search: Search, path: AnyPath, roots: Sequence[str]) -> Searched:
    searched = Searched.in_project(roots[0], path.project)
    searched.search = search
    searched.roots = roots
    return searched
