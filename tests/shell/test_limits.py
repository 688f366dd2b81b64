"""Any text gives a Line, and what is past a limit is unreadable."""

import gzip
import json
import random
from unittest.mock import patch

import pytest

from agentltl_guard.shell import Splitter
from agentltl_guard.shell.lists import plain_list
from agentltl_guard.shell.tables import entries
from agentltl_guard.unknown import Globbed, Unknown

SPLITTER = Splitter()
PAST_A_LIMIT = {
    "length": "echo " + "a" * 200_000,
    "subshells": "( " * 5000 + "a" + " )" * 5000,
    "substitutions": "a " + "$(a " * 5000 + ")" * 5000,
    "expansions": "a " + "${a:-" * 5000 + "}" * 5000,
    "braces": "a " + "{a,b}" * 30,
    "many braces": "a " + "{" * 50_000,
    "range": "a {1..99999999999}",
    "commands": "a;" * 50_000,
    "words": "a" + " {1..999}" * 999,
    "loops": "for a in {1..60}; do " * 9 + "b" + "; done" * 9,
    "unsettled loops": "while a; do x=1; cd a; " * 14 + "b" + "; done" * 14,
    "recursion": "f() { f; f; }; f",
    "doubling": "a=aaaaaaaa;" + "a=$a$a$a$a;" * 40,
    "wrappers": "sudo " * 30_000 + "a",
    "evals": "eval " * 30_000 + "a",
    "redirections": "a" + " >a" * 60_000,
    "here-documents": "a <<E\nE\n" * 20_000,
    "brackets in a here-document": "a <<E\n$(if " + ")" * 50_000 + "\nE",
    "parts": "a " + "'a'b" * 40_000,
    "closers": ")" * 190_000,
    "an unfinished pipeline": "a|" * 90_000,
    "garbage": "".join(random.Random(1).choices("(){}[]<>|&;$`'\"\\ \na", k=150_000)),
    "NUL": "git push \0",
    "surrogate": "rm \ud800",
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_line_past_a_limit_is_unreadable(name):
    line = SPLITTER.split(PAST_A_LIMIT[name], "/p", "/p")
    assert line.unreadable
    assert "failed with" not in line.unreadable
    assert not any(command.proved or command.decides for command in line.commands)


def test_a_long_here_document_is_read():
    line = SPLITTER.split("cat > a.py <<'E'\n" + "print('$(x)', 1 << 2|3)\n" * 8000 + "E\ngit push")
    assert [command.tool for command in line.commands] == ["cat", "git_push"]


def test_every_table_entry_takes_any_words():
    pick = random.Random(3)
    odd = [
        "a",
        "''",
        "-",
        "--",
        "$X",
        '"$X"',
        '"-$X"',
        '"$X/a"',
        "*.o",
        "{}",
        "';'",
        "-5",
        "--zz",
        "a=b",
        "..",
        "/",
        "+",
    ]
    for key, notation in entries().items():
        above = entries()[key.split()[0]]
        flags = [word.strip("=*?/~+") for word in f"{notation} {above}".replace(":", " ").replace(",", " ").split()]
        flags = [flag + end for flag in flags if flag.startswith("-") for end in ("", "", "=a", '"$X"')]
        for _ in range(12):
            words = [pick.choice(pick.choice([odd, flags or odd])) for _ in range(pick.randrange(6))]
            text = " ".join([*key.split()[:1], *words[5:], *key.split()[1:], *words])
            line = SPLITTER.split(text, *pick.choice([("/p/a", "/p"), (None, None)]))
            assert "failed with" not in (line.unreadable or ""), text
            for command in line.commands:
                for value in command.args.values():
                    for each in value if isinstance(value, list) else [value]:
                        assert isinstance(each, str | int | Unknown), text
                        getattr(each, "text", str(each)).encode()  # no hole leaks into a message
                        if isinstance(each, Unknown | Globbed):
                            assert each.matches("**/a/[b]*") in (True, False, None), text


def test_real_lines_are_read(shared):
    with gzip.open(shared / "traces/shell-commands/commands.jsonl.gz") as file:
        lines = [SPLITTER.split(json.loads(row)["command"], "/testbed") for row in file]
    held = [
        line
        for line in lines
        if line.unreadable or any(c.tool == "git_push" and c.args["force"] for c in line.commands)
    ]
    assert len(held) <= 0.003 * len(lines)
    assert not any("failed with" in (line.unreadable or "") for line in lines)


def without_texts(line):
    return repr([command._replace(text="") for command in line.commands])


def test_a_plain_list_is_read_as_the_grammar_reads_it():
    pick = random.Random(7)
    pieces = ["a", "b -c", "'d e'", "$f", ">g", "2>&1", "h=i", "time", "{", "}", "!", "if", "#", "\\\n"]
    pieces += ["<<E", "<<-'E'", "\nE\n", "\n\tE\n", "<<<j"]
    pieces += ["[", "]", "&&", "||", "|", ";", "&", "\n", "|&", ";;", "a", "a", "a"]
    compared = 0
    for _ in range(4000):
        text = " ".join(pick.choices(pieces, k=pick.randrange(1, 7)))
        if plain_list(text) is not None:
            with patch("agentltl_guard.shell.parser.plain_list", return_value=None):
                by_grammar = SPLITTER.split(text)
            if by_grammar.unreadable is None:
                assert without_texts(SPLITTER.split(text)) == without_texts(by_grammar), text
                compared += 1
    assert compared > 500
