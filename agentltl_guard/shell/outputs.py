"""What the usual commands print, for the substitutions and pipes that use it. None: it cannot be known."""

import os
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import NamedTuple

from agentltl_guard.shell import find, git
from agentltl_guard.shell.branches import current_branches
from agentltl_guard.shell.context import Context
from agentltl_guard.shell.places import Path
from agentltl_guard.shell.programs import Invocation
from agentltl_guard.shell.searches import SEARCH_TOOLS, Search
from agentltl_guard.shell.shapes import BELOW, DIGITS, NAME, has_holes
from agentltl_guard.shell.state import Shell
from agentltl_guard.shell.tables.git import QUERIES
from agentltl_guard.shell.tables.runners import FOLDER_QUERIES, MODULE_QUERIES
from agentltl_guard.shell.values import Printed, as_texts, known_part, shapes_of

MAX_SEARCHED = 2000  # files; of more, any may be among those that `grep -l` lists

_BRANCH_QUERIES = {
    "git_branch": {"--show-current"},
    "git_rev_parse": {"--abbrev-ref", "HEAD"},
    "git_symbolic_ref": {"--short", "HEAD"},
}


class _Command(NamedTuple):
    invocation: Invocation
    shell: Shell
    context: Context

    @property
    def words(self) -> list[str] | None:
        return as_texts(self.invocation.words)

    @property
    def folder(self) -> str | None:
        """Where it runs, if the disk may be looked at."""
        place = self.invocation.reading.place
        return place.folder if place.disk else None

    def input(self) -> Printed | None:
        if self.context.here_text is not None:
            return Printed([known_part(self.context.here_text).removesuffix("\n")])
        return self.context.piped() if self.context.piped else None


def output_of(invocation: Invocation, shell: Shell, context: Context) -> Printed | None:
    printer = _PRINTERS.get(invocation.tool)
    return None if printer is None else printer(_Command(invocation, shell, context))


def _echo(command: _Command) -> Printed | None:
    shapes = [shapes_of(word) for word in command.invocation.args["words"]]
    if command.invocation.args["escapes"] or any(len(each) > 1 for each in shapes):
        return None
    return Printed(" ".join(shape for (shape,) in shapes).split("\n"))


def _cat(command: _Command) -> Printed | None:
    return None if command.invocation.words else command.input()


def _some_of_the_input(command: _Command) -> Printed | None:
    """Filters that only drop lines or change their order."""
    invocation = command.invocation
    changes_lines = invocation.reading.has_any("count", "bytes") or invocation.reading.operands
    lines = None if changes_lines else command.input()
    return lines and lines._replace(exact=lines.exact and invocation.tool == "sort" and not invocation.words)


def _pwd(command: _Command) -> Printed | None:
    folder = command.shell.place.folder
    return Printed([folder]) if folder else None


def _path_part(command: _Command) -> Printed | None:
    tool, words = command.invocation.tool, command.invocation.words
    suffix = as_texts(words[1:])
    most_words = 2 if tool == "basename" else 1
    if not 0 < len(words) <= most_words or suffix is None or known_part(words[0]).startswith("-"):
        return None
    paths = [shape.rstrip("/") or shape for shape in shapes_of(words[0])]
    if tool == "dirname":
        parts = [os.path.dirname(path) or "." for path in paths]
    else:
        parts = [os.path.basename(path).removesuffix("".join(suffix)) for path in paths]
    return None if any(map(has_holes, paths)) else Printed(parts, exact=len(parts) == 1)


def _realpath(command: _Command) -> Printed | None:
    names = [word for word in command.words or () if word != "-f"]
    if command.folder is None or len(names) != 1 or names[0].startswith("-"):
        return None
    return Printed([os.path.realpath(os.path.join(command.folder, names[0]))])


def _date(command: _Command) -> Printed | None:
    formats = [word[1:] for word in command.words or () if word.startswith("+")]
    shape = re.sub("%[CdFHjMmNSsYy]", DIGITS, formats[0]) if formats else "%"
    return None if "%" in shape else Printed([shape])


def _number(command: _Command) -> Printed:
    return Printed([DIGITS])


def _commit(command: _Command) -> Printed:
    """Which one does not matter to any rule."""
    return Printed(["0" * 40])


def _first_commit(command: _Command) -> Printed | None:
    is_one = re.search(r"(^| )(-1|-n ?1|--max-count[= ]1)( |$)", " ".join(command.words or ()))
    return _commit(command) if is_one else None


def _numbers(command: _Command) -> Printed | None:
    is_plain = command.words is not None and all(map(str.isdecimal, command.words))
    return Printed([DIGITS], exact=False) if is_plain else None


def _which(command: _Command) -> Printed | None:
    names = [word for word in command.words or () if word != "-v"]
    return Printed([f"/{BELOW}/{names[0]}"]) if len(names) == 1 and not names[0].startswith("-") else None


def _folder(command: _Command) -> Printed | None:
    line = " ".join([command.invocation.tool, *(command.words or ["?"])])
    if any(fnmatchcase(line, query) for query in FOLDER_QUERIES):
        return Printed([f"/{BELOW}"])
    modules = [f"/{BELOW}/{NAME}.{kind}" for query, kind in MODULE_QUERIES.items() if fnmatchcase(line, query)]
    return Printed(modules[:1]) if modules else None


def _mktemp(command: _Command) -> Printed | None:
    """The name keeps its Xs, and so stands for a file that does not exist yet."""
    args, place = command.invocation.args, command.shell.place
    if place.disk is None or command.words is None:
        return None
    in_temporary = "template" not in args or args["t"] or args.get("tmpdir") is True
    folder = args.get("tmpdir") if isinstance(args.get("tmpdir"), str) else ""
    name = args.get("template", "tmp.XXXXXXXXXX") + args.get("suffix", "")
    return Printed([os.path.join(folder or (place.disk.temporary_folder if in_temporary else ""), name)])


def _ls(command: _Command) -> Printed | None:
    words, folder = command.words, command.folder
    if words is None or folder is None or not all(re.fullmatch(r"-[1trSd]+|[^-].*", word) for word in words):
        return None
    lists_folders = not any(word.startswith("-") and "d" in word for word in words)
    names = [word for word in words if not word.startswith("-")] or ["."]
    paths = [os.path.join(folder, name) for name in names]
    if not (lists_folders and any(map(os.path.isdir, paths))):
        return Printed([name for name, path in zip(names, paths, strict=True) if os.path.lexists(path)])
    if len(paths) > 1 or not os.access(paths[0], os.R_OK):
        return None
    return Printed(sorted(name for name in os.listdir(paths[0]) if not name.startswith(".")))


def _find(command: _Command) -> Printed | None:
    invocation = command.invocation
    if invocation.reading.has_any("printf", "ls"):
        return None
    terms = find.terms_of(invocation.words)
    return find.found_files(terms, len(terms), invocation.reading)


def _fd(command: _Command) -> Printed | None:
    """With nothing but a pattern, extensions and types, it lists some of the files that a search would read."""
    disk, words = command.invocation.reading.place.disk, " ".join(command.words or ())
    if disk is None or command.folder is None or not re.fullmatch(r"(-e \w+ ?|-t f(ile)? ?)+(\w[^ /]*)?", words):
        return None
    search = Search(None, include=[f"*.{each}" for each in re.findall(r"-e (\w+)", words)], skips_ignored=True)
    files = search.files(command.folder, disk)
    return None if files is None else Printed(files, exact=False)


def _search(command: _Command) -> Printed | None:
    invocation = command.invocation
    args = invocation.args
    search = Search.of_command(invocation.tool, invocation.program, args)
    if args.get("files_with_matches") is True or args.get("files") is True:
        return _matching_files(search, command)
    is_filter = len(invocation.reading.operands) == (0 if "regexp" in args else 1) and not args.get("recursive")
    changes_lines = invocation.reading.has_any("only_matching", "line_number", "count", "replace", "context")
    lines = command.input() if is_filter and not changes_lines else None
    selects = search.line_test() if lines and not invocation.reading.unlisted else None
    if lines is None or selects is None or any(map(has_holes, lines.lines)):
        return lines and lines._replace(exact=False)
    return lines._replace(lines=[line for line in lines.lines if selects(os.fsencode(line))])


def _matching_files(search: Search, command: _Command) -> Printed | None:
    place, folder = command.invocation.reading.place, command.folder
    paths = command.invocation.args.get("paths") or [place.path(".")]
    if folder is None or place.disk is None or not all(isinstance(path, Path) for path in paths):
        return None
    files = []
    for path in paths:
        listed = search.files(path, place.disk)
        if listed is None:
            return None
        files += listed
    if len(files) > MAX_SEARCHED or command.invocation.args.get("files"):
        return Printed(files, exact=False)
    hits = list(search.hits(files))
    return Printed([file for file, hit in zip(files, hits, strict=True) if hit is not False], exact=None not in hits)


def _git(command: _Command) -> Printed | None:
    invocation, folder = command.invocation, command.folder
    subcommand = invocation.tool.removeprefix("git_").replace("_", "-")
    if command.words is None or subcommand not in command.words:
        return None
    words = command.words[command.words.index(subcommand) + 1 :]
    if set(words) - {"-q", "--quiet"} == _BRANCH_QUERIES.get(invocation.tool):
        names = current_branches(invocation.reading, command.shell)
        return Printed(names, exact=len(names) == 1)
    options = {word.partition("=")[0] for word in words if word.startswith("-")}
    disk = invocation.reading.place.disk
    is_query = subcommand in QUERIES and options <= set(QUERIES[subcommand].split())
    if folder is None or disk is None or not is_query:
        return None
    if invocation.reading.has_any("git_dir", "work_tree", "config"):
        return None
    if subcommand == "diff" and ("--name-only" not in options or disk.made or disk.repository_changed):
        return None
    if "--abbrev-ref" in options and command.shell.branches:
        return None
    output = git.ask(folder, subcommand, *words, check=disk.repository_changed)  # it may not fail by then
    return None if output is None else Printed(git.entries(output) if "-z" in options else output.splitlines())


_PRINTERS: dict[str, Callable[[_Command], Printed | None]] = {
    "cat": _cat,
    "date": _date,
    "echo": _echo,
    "find": _find,
    "ls": _ls,
    "mktemp": _mktemp,
    "pwd": _pwd,
    "seq": _numbers,
    "nproc": _number,
    "git_rev_list": _first_commit,
    "git_merge_base": _commit,
    **dict.fromkeys(["fd", "fdfind"], _fd),
    **dict.fromkeys(["basename", "dirname"], _path_part),
    **dict.fromkeys(["realpath", "readlink"], _realpath),
    **dict.fromkeys(["which", "command"], _which),
    **dict.fromkeys(["sort", "uniq", "head", "tail", "tac"], _some_of_the_input),
    **dict.fromkeys([query.split()[0] for query in (*FOLDER_QUERIES, *MODULE_QUERIES)], _folder),
    **dict.fromkeys(SEARCH_TOOLS, _search),
    **dict.fromkeys([*_BRANCH_QUERIES, *(f"git_{name.replace('-', '_')}" for name in QUERIES)], _git),
}
