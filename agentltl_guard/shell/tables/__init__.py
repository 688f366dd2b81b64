"""How programs read their words. An entry is `program subcommand: notation`; indented lines continue it.

    a|b: …          the same for several commands          a: =b           another name for b
    -f,--force      a flag, named after its long form      name:-D         with a name of its own
    -o=  -o=*  -v+  a value, a list of values, a count     --color=?       a value only if attached
    -i?             a flag whose attached value is `<name>_suffix`
    <a> <a*>        one operand, or any number             <a!b,c>         only without the options b and c
    <--a*>          the operands after `--`                … /  … ~        a path; text that may be a path

    @posix    options end at the first operand             @local    no option is accepted after a subcommand
    @exact    no abbreviations; `--flag=false` is off      @single   long options have one dash
    @number:a `-5` is the option a                         @cd:a     the option a changes the folder
    @deep:a,b with a or b (always, if empty), paths reach what is under them
    @last:a   options end after the option a                @default:a  the subcommand, if none is given
    @pathspec operands are git's own globs                  @adds:a   quirks.py adds the argument a
    @argv     the call has `argv`; without operand slots it has nothing else
    @runs:how it runs another command (see wrappers.py), after @skip:n operands and, with @assigns, `A=b` words

Options that take no value need no entry: they go to `extra_args`. Those of a wrapper all do.
"""

from functools import cache

from agentltl_guard.shell.tables import cloud, files, git, runners

_TABLES = (git.TABLE, files.TABLE, runners.TABLE, cloud.TABLE)


@cache
def entries() -> dict[str, str]:
    """The notation for each program and subcommand."""
    found: dict[str, str] = {}
    for line in "".join(_TABLES).replace("\n  ", " ").split("\n"):
        if not line:
            continue
        names, _, notation = f"{line} ".partition(": ")
        *group, last = names.split()
        for length in range(1, len(group) + 1):  # `git` and `git stash` need no entries of their own
            found.setdefault(" ".join(group[:length]), "")
        for name in last.split("|"):
            found[" ".join([*group, name])] = notation.strip()
    return found
