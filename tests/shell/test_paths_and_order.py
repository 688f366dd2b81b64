"""What a path matches, and what a line's structure proves."""

import random
from fnmatch import fnmatchcase
from itertools import product

import pytest

from agentltl_guard.shell import Splitter
from agentltl_guard.shell.shapes import ANY, NAME, ONE, VISIBLE, match
from agentltl_guard.values.judges import any_of

SPLITTER = Splitter()


@pytest.mark.parametrize(
    ("text", "glob", "verdict"),
    [
        ("rm ./m//a/../b", "m/*", True),
        ("rm ../p/m/a", "m/*", True),
        ("cd m && cd - && rm a", "m/*", False),
        ("cd m && cd /q && cd - && rm a", "m/*", True),
        ("pushd m && popd && rm a", "m/*", False),
        ("pushd m && pushd /q && pushd /r && popd && popd && rm a", "m/*", None),
        ("cd - && rm a", "m/*", None),
        ("rm /q/m/a", "m/*", False),
        ("rm a/m/b", "m/*", False),
        ("rm a/.env", ".env", True),
        ("rm .env", "**/.env", True),
        ("rm ~/.ssh/id_a", "**/.ssh/id_*", True),
        ("rm $HOME/a", "~/a", True),
        ("rm $(pwd)/m/a", "/p/m/*", True),
        ("rm b/*.o", "m/*", False),
        ("rm b/*.o", "b/*", True),
        ("rm */a", "m/*", None),
        ("rm [lm]/a", "m/*", None),
        ("rm b/*/../../m/a", "m/*", True),
        ("rm *", ".env", False),
        ("rm .e*", ".env", None),
        ('rm "b/$X"', "m/*", None),
        ('rm "$X.o"', "*.sql", False),
        ("rm $X.o", "*.sql", None),
        ('for f in b/*; do rm "$f"; done', "m/*", False),
        ("rm m", "m/*", False),
        ("rm -r m", "m/*", None),
        ("rm -r m/a", "m/*.sql", None),
        ("rm -r b", "m/*", False),
        ("rm -r b", "*.pem", False),
        ("rm -r ..", "*.pem", None),
        ("rm -r /q/.ssh", "**/.ssh/id_*", None),
        ("grep -r a", ".env", None),
        ("grep -r a --include='*.py' .", ".env", False),
        ("grep -r a --include='*.py' .", "m/*", None),
        ("git rm '*.sql'", "m/*", None),
        ("git apply a.diff", "m/*", None),
        ("find b -exec rm {} +", "m/*", False),
        ("find . -name '*.o' -exec rm {} +", "*.sql", False),
        ("find . -name '*.o' -o -exec rm {} +", "*.sql", None),
        ("find . -name m -exec rm -r {} +", "m/*", None),
        ("find m -delete", "m/*", None),
        ("cd m; rm a", "m/*", None),
        ("cd b; rm m/a", "m/*", None),
        ("cd b && rm m/a", "m/*", False),
        ("cd m | a; cd m & rm a", "m/*", False),
        ('cd "$X" && rm a', "m/*", None),
        ("while a; do rm a; cd m; done", "m/*", None),
        ("env -C m rm a", "m/*", True),
    ],
)
def test_paths(text, glob, verdict):
    paths = [path for each in SPLITTER.split(text, "/p", "/p").commands for path in each.args.get("paths", ())]
    assert any_of(path.matches(glob) for path in paths[text.startswith("find") and "-exec" in text :]) is verdict


@pytest.mark.parametrize(
    ("text", "verdict"), [("cp a m", None), ("mv a .", False), ("mv b/m .", None), ("cp -r b/. .", None)]
)
def test_a_destination_may_be_a_folder(text, verdict):
    assert SPLITTER.split(text, "/p").commands[0].args["destination"].matches("m/*") is verdict


def test_an_unknown_program_may_take_its_words_as_files():
    (word,) = SPLITTER.split("view-it --file=../m/a", "/p/b", "/p").commands[0].args["argv"]
    assert (word, word.matches("m/*"), word.matches("b/*")) == ("--file=../m/a", None, False)


def test_without_a_project_an_absolute_path_may_be_in_it():
    paths = SPLITTER.split("rm m/a /x/m/a /x/b").commands[0].args["paths"]
    assert [path.matches("m/*") for path in paths] == [True, None, False]


@pytest.mark.parametrize("place", [("/p/b", "/p"), ("/p", None), (None, "/p"), (None, None)])
def test_a_file_tool_and_a_line_agree_on_a_path(place):
    (path,) = SPLITTER.split("cd c && rm ../a", *place).commands[1].args["paths"]
    assert path == SPLITTER.place(*place).file("./a")


def test_a_rule_may_be_about_how_a_word_is_written():
    words = SPLITTER.split('echo "$A_TOKEN" "$B"').commands[0].args["words"]
    assert [word.matches("*$*TOKEN*") for word in words] == [True, False]


@pytest.mark.parametrize(
    ("text", "passed"),
    [
        ("t && p", True),
        ("t || exit 1; p", True),
        ("if ! t; then exit 1; fi; p", True),
        ("set -e; t; p", True),
        ("a=$(t) && p", True),
        ("timeout 9 bash -c 'cd a && t' && p", True),
        ("set -o pipefail; cd a && t 2>&1 | b && p", True),
        ("t; p", False),
        ("! t && p", False),
        ("a || t && p", False),
        ("t & wait && p", False),
        ("cd a && t 2>&1 | b && p", False),
        ("set -o pipefail; bash -c 't | b' && p", False),
        ("set -e; t && a; p", False),
        ("set -e; { t; p; } || a", False),
        ("export a=$(t) && p", False),
        ("a | xargs t && p", False),
        ("for a in *; do t; done && p", False),
        ("f() { t || (return 1); p; }; f", False),
    ],
)
def test_needs(text, passed):
    commands = SPLITTER.split(text).commands
    tools = [each.tool for each in commands]
    assert (tools.index("t") in commands[tools.index("p")].needs) is passed


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        ("a; t", "certain proved decides"),
        ("sudo t", "certain proved decides"),
        ("cd a && t", "proved"),
        ("t; a", "certain"),
        ("t | a", "certain"),
        ("t || true", "certain"),
        ("trap 'exit 0' EXIT; t", "certain"),
        ("while a; do t; done", "repeats"),
    ],
)
def test_what_the_status_proves(text, facts):
    (command,) = (each for each in SPLITTER.split(text).commands if each.tool == "t")
    assert {name for name in ("certain", "proved", "decides", "repeats") if getattr(command, name)} == {*facts.split()}


def test_pipes_and_background_jobs_overlap():
    assert [list(each.after) for each in SPLITTER.split("a; b & c | d; e").commands] == [[], [0], [0], [0], [0, 2, 3]]


@pytest.mark.parametrize("text", ["# run\nt | tail", "bash -lc 't | tail'"])
def test_the_rewritten_line_proves_the_piped_command(text):
    line = SPLITTER.split(SPLITTER.split(text).with_pipefail)
    assert line.with_pipefail is None
    assert all(each.proved for each in line.commands)


def test_a_verdict_on_a_shape_holds_for_every_text_of_that_shape():
    pick = random.Random(5)
    fillings = {ANY: ["", "a", "b/.", "ab/a"], NAME: ["", "a", ".b"], ONE: ["a", "."], VISIBLE: ["a", "b"]}
    for _ in range(3000):
        shape = pick.choices(["a", "b", "/", ".", *fillings], k=pick.randrange(5))
        glob = "".join(pick.choices(["a", "b", "/", ".", "*", "*", "?", "[ab]", "[!a]"], k=pick.randrange(5)))
        texts = product(*(fillings.get(each, each) for each in shape))
        verdict = match("".join(shape), glob)
        assert verdict is None or {fnmatchcase("".join(text), glob) for text in texts} == {verdict}, (shape, glob)


def test_find_delete_is_an_rm():
    find, rm = SPLITTER.split("find m -name '*.o' -delete", "/p").commands
    assert (find.tool, rm.tool, rm.repeats) == ("find", "rm", True)
    assert [rm.args["paths"][0].matches(glob) for glob in ("m/a.o", "m/a.c", "b/*")] == [None, False, False]


@pytest.mark.parametrize(
    ("text", "certain"),
    [("! { set -e; a; x; }", False), ("set -e; ! { a; x; }", True), ("if { set -e; a; x; }; then :; fi", True)],
)
def test_negation_suspends_errexit_only_if_it_is_on(text, certain):
    (x,) = (each for each in SPLITTER.split(text).commands if each.tool == "x")
    assert (x.certain, list(x.needs)[1:]) == (certain, [])


@pytest.mark.parametrize(
    ("text", "rivals"),
    [
        ("if a; then b; b; elif c; then d; else x; fi", [1, 2, 4]),
        ("case $v in 1) a;; 2) x;; esac", [0]),
        ("case $v in 1) a;& 2) x;; esac", []),
        ("if a; then b; else c; fi; x", []),
        ("while a; do if b; then c; else x; fi; done", []),
    ],
)
def test_branches_exclude_each_other(text, rivals):
    assert list(SPLITTER.split(text).commands[-1].rivals) == rivals
