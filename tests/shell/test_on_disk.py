"""What the splitter works out when it may look at the disk."""

import os
import subprocess

import pytest

from agentltl_guard.errors import PolicyError
from agentltl_guard.shell import Splitter, target_of
from agentltl_guard.unknown import Unknown
from tests.hooks.driving import Agent

SPLITTER = Splitter(looks_at_disk=True)
FILES = {
    ".gitignore": ".env\n*.log\ndist/\nnode_modules/\ndata/\n",
    ".env": "TOKEN=a+b\n",
    "README.md": "TODO\n",
    "src/a.py": "TODO\n",
    "src/b c.py": "",
    "src/sub/d.py": "",
    "copy/sub/d.py": "",
    "build/tracked.sh": "",
    "dist/a.whl": "",
    "data/a.db": "",
    "logs/a.log": "",
    "node_modules/a/i.js": "",
    "fix.patch": "diff --git a/src/a.py b/src/a.py\n--- a/src/a.py\n+++ b/src/a.py\n@@ -1 +1 @@\n-TODO\n+done\n",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    agent = Agent(tmp_path_factory.mktemp("disk"), None)
    agent.start_repository(FILES, branch="main")
    agent.git("branch", "release.next")
    return str(agent.project)


def last_value(project, line, argument):
    split = SPLITTER.split(line, project, project)
    assert split.unreadable is None
    return split.commands[-1].args.get(argument)


def relative(project, paths):
    return [None if isinstance(path, Unknown) else os.path.relpath(path, project) for path in paths]


@pytest.mark.parametrize(
    "words",
    [
        "src/*",
        "*/*.py src/*/?.py",
        "nothing*",
        ".e* [R]*",
        '"src/b "*',
        "src/{a,z}*",
        "$(git ls-files '*.md')",
        '"$(git rev-parse --show-toplevel)/a"',
        "$(git branch --show-current) $(git rev-parse --abbrev-ref HEAD)",
        "$(find src -name 'a.*' -type f)",
        "$(find . -path ./src -prune -o -name d.py -print)",
        "$(ls dist) $(ls -d src/s*)",
        "$(git ls-files | grep '^R.*\\.md$')",
        "$(basename src/a.py .py) $(dirname src/a.py)",
        "${f%.py}.txt ${f##*/} ${f#*/} ${f%%.*} ${f/a/b} ${f:-x}",
    ],
)
def test_words_expand_as_in_bash(project, words):
    line = f"f=src/a.b.py; printf '%s\\n' {words}"
    printed = subprocess.run(["bash", "-c", line], cwd=project, capture_output=True, text=True, check=True).stdout
    assert last_value(project, line, "argv")[1:] == printed.splitlines()


@pytest.mark.parametrize(
    ("line", "paths"),
    [
        ("git ls-files -z src | xargs -0 cat", ["src/a.py", "src/b c.py", "src/sub/d.py"]),
        ("find src -name 'b*' | xargs cat", ["src/b", "c.py"]),
        ("grep -rl TODO src | xargs sed -i s/a/b/", ["src/a.py"]),
        ("find src -name a.py -exec sh -c 'cat {}' \\;", ["src/a.py"]),
        ("find src -name none -delete", []),
        ('ls dist | while read -r name; do rm "dist/$name"; done', ["dist/a.whl"]),
        ("cd src; rm a.py", ["src/a.py"]),
        ("touch new.key; cat *.key", ["new.key"]),
        ("git apply fix.patch", ["src/a.py"]),
        ("patch -p1 <<'E'\n--- a/b\t1970\n+++ b/c\nE", ["b", "c"]),
        ("git apply absent.patch fix.patch", [None]),
        ("f=a; echo $((1 + 2)); cat $f ${AGENTLTL_UNSET:-b}", ["a", "b"]),
        ("f=a; echo $((f = 2)); cat $f ${AGENTLTL_UNSET:-b}", [None, None]),
        ("git diff --name-only absent | xargs cat", []),
        ("git checkout src", ["src"]),
        ("git checkout release.next", []),
        ("cat $(cat README.md)", [None]),
        ("cat x$(echo a > /dev/null)", [None]),
        ("git add . && cat $(git diff --cached --name-only)", [None]),
        ("shopt -s dotglob; cat *", [None]),
    ],
)
def test_the_files_that_a_command_gets(project, line, paths):
    assert relative(project, last_value(project, line, "paths") or []) == paths


def test_nothing_that_the_line_or_the_repository_names_is_run(tmp_path):
    agent = Agent(tmp_path, None)
    agent.start_repository({"a": "a", ".gitattributes": "* filter=x=y\n"})
    for setting in ("core.fsmonitor", "filter.x=y.clean", "diff.external"):
        agent.git("config", setting, "touch ran #")
    agent.add_files({"a": "b"})
    queries = ["git diff --name-only", "git ls-files -m", "git diff --output=ran", "touch ran", "find . -fprint ran"]
    for query in [*queries, "find . -exec touch ran \\;", "find . -name a -delete"]:
        SPLITTER.split(f"cat $({query}); {query} | xargs cat", str(agent.project))
    assert sorted(os.listdir(agent.project)) == [".git", ".gitattributes", "a"]


@pytest.mark.parametrize(
    ("line", "branches"),
    [
        ("git push", ["main"]),
        ("git push origin HEAD a:b :c", ["main", "b", "c"]),
        ("git push --tags", []),
        ("git push --all", ["main", "release.next"]),
        ("git switch -c a && git push", ["a"]),
        ("git checkout -t origin/a && git push", ["a"]),
        ("git checkout README.md && git push", ["main"]),
        ("(git checkout a) && bash -c 'git push'", ["a"]),
        ("git branch -M trunk && git push", ["trunk"]),
        ("git checkout a && git push origin $(git branch --show-current)", ["a"]),
        ("git checkout a; git push", ["a", None]),
        ("while b; do git push; git checkout a; done; git push", ["a", None]),
        ("gh pr checkout 1 && git push", [None]),
        ("git -c push.default=matching push", [None]),
    ],
)
def test_a_push_has_the_branches_that_it_goes_to(project, line, branches):
    assert [None if isinstance(each, Unknown) else each for each in last_value(project, line, "branch")] == branches


def test_a_push_follows_the_upstream_where_git_does(tmp_path):
    agent = Agent(tmp_path, None)
    agent.start_repository({"a": ""})
    agent.git("config", "branch.topic.merge", "refs/heads/main")
    assert last_value(str(agent.project), "git push", "branch") == ["topic"]
    agent.git("config", "push.default", "upstream")
    assert last_value(str(agent.project), "git push", "branch") == ["main"]
    assert last_value(str(agent.project), "git commit", "branch") == "topic"


@pytest.mark.parametrize(
    ("disposable", "lines"),
    [
        (True, ["rm -rf dist node_modules logs", "rm -r dist/*", "rm -rf absent", "find . -name '*.log' -delete"]),
        (True, ['d=$(mktemp -d) && rm -rf "$d"', "rm -rf /tmp/agentltl-guard-absent", "cd src && rm -rf ../dist"]),
        (False, ["rm -rf dist src", "rm -r build", "rm -rf data", "rm -rf .env", "rm -rf .git/logs", "rm -rf ."]),
        (False, ["rm -rf ..", "rm -rf ~", "rm -rf /tmp", "rm -rf /srv/absent", "rm -rf dist/$x", "find src -delete"]),
        (False, ["mv src absent && rm -rf absent", "mv src dist/ && rm -rf dist"]),
    ],
)
def test_only_build_output_and_temporary_files_are_disposable(project, disposable, lines):
    for line in lines:
        commands = SPLITTER.split(line, project, project).commands
        deleter = next(each for each in commands if each.tool in ("rm", "find"))
        assert deleter.args["disposable"] is disposable, line


@pytest.mark.parametrize(
    ("verdict", "lines"),
    [
        (True, ["grep -r TOKEN", "grep -ri token .", "grep -r 'a+b' .", "grep -r 'x\\|TOK' .", "grep -rv TOKENS ."]),
        (True, ["grep absent .env", "rg -uu TOKEN", "rg -g .env TOKEN", "find . -type f | xargs grep TOKEN"]),
        (False, ["grep -r TODO .", "grep -rE 'a+b' .", "grep -rw TOK .", "grep -rl TOKEN .", "grep -r TOKEN src"]),
        (False, ["grep -r --include='*.py' TOKEN .", "grep -r --exclude=.env TOKEN .", "rg TOKEN", "git grep TOKEN"]),
        (None, ['grep -r -e "$x" .', "grep -rP '(?=T)' .", "grep -r -f README.md ."]),
    ],
)
def test_a_search_prints_from_the_files_in_which_it_finds_a_line(project, verdict, lines):
    for line in lines:
        verdicts = {path.selected_by([".env"], []) for path in last_value(project, line, "prints") or []}
        assert (verdicts - {False} or {False}) == {verdict}, line


@pytest.mark.parametrize(
    ("line", "paths"),
    [
        ("cp README.md src", ["src/README.md"]),
        ("cp README.md src/a.py", ["src/a.py"]),
        ("mv -t dist README.md src/a.py", ["dist/README.md", "dist/a.py"]),
        ("cp -r copy/* src", ["src/sub/d.py"]),
        ("cp -r copy/. src", ["src/sub/d.py"]),
        ("cp -n README.md src/a.py", []),
    ],
)
def test_cp_and_mv_overwrite(project, line, paths):
    assert relative(project, last_value(project, line, "overwrite_to") or []) == paths


def test_a_double_star_stands_for_what_it_may_reach(project):
    [paths] = last_value(project, "cat **/*.py", "paths")
    assert [paths.matches(glob) for glob in ("*.py", "src/sub/*", "dist/*")] == [True, None, False]
    assert last_value(project, "rm -rf **/dist", "disposable") is True


def test_very_many_files_stand_as_one_value(tmp_path):
    for number in range(3000):
        (tmp_path / f"{number}.txt").touch()
    for line in ("cat *", "find . -type f | xargs cat", 'for f in *; do cat "$f"; done'):
        [paths] = last_value(str(tmp_path), line, "paths")
        assert [paths.matches(glob) for glob in ("*.txt", "7.txt", "*.key")] == [True, None, False]


def test_a_command_becomes_a_target():
    assert target_of("uv run just ci") == {"tool": "just", "with": {"argv.0": {"in": ["ci"]}}}
    with pytest.raises(PolicyError, match="one plain command"):
        target_of("make && make check")
