"""The arguments that say what a command does, as far as its text tells."""

import pytest

from agentltl_guard import Guard, Policy
from agentltl_guard.shell import Splitter

SPLITTER = Splitter()
TEST_RUNS = """
pytest -x tests/; python -m pytest; uv run pytest; coverage run -m unittest; tox; tox -e py311,lint; nox -s tests
python manage.py test app; ./manage.py test; python setup.py test; hatch test; hatch run test; pdm run test
npm test; npm t; npm run test:unit; npm --prefix web test; npm -w a run test -- --ci; yarn test; yarn workspace a test
pnpm -r test; pnpm --filter a test; pnpm vitest run; yarn jest; npx jest; npx playwright test; bun test; deno test
node --test; turbo run test; go test ./...; go -C a test -run A .; gotestsum; cargo test; cargo +nightly t
cargo nextest run; make test; make -C a -j4 lint test; make check; just test; ./gradlew :app:test; mvn -q verify
mvn test -DskipTests=false; bazel test //...; dotnet test; bundle exec rspec; bash scripts/test.sh; ctest; mix test
"""
NO_TEST_RUNS = """
pytest --version; pytest --co -q; pytest --fixtures; pytest $x; tox -e lint; tox -elint; tox -l; tox --notest; nox -l
nox -s docs; python manage.py migrate; python -c test; npm install test; yarn add test; npm run lint test; npm run build
npm run test:types; npm run build:test; npm test -- --listTests; npx jest --listTests; npx vitest list; pnpm add vitest
npx playwright install; npx playwright test --list; node test.js; go test -c; go test -list .; go vet ./test
go help test; make test-data
cargo test --no-run; cargo test -- --list; cargo nextest list; cargo new test; make -n test; make -C test
just --list; gradle build -x test; gradle testClasses; mvn test -DskipTests; mvn test-compile; bazel build //test
echo pytest; which jest; test -f a; bash -n test.sh; ctest -N; bun build test.ts
"""


def lines_of(text):
    return [line for row in text.strip().split("\n") for line in row.split("; ")]


@pytest.mark.parametrize(("runs_tests", "lines"), [(True, TEST_RUNS), (False, NO_TEST_RUNS)], ids=["yes", "no"])
def test_real_test_runs_count_and_listing_building_or_linting_does_not(runs_tests, lines):
    def counts(line):
        return any(command.args.get("runs_tests") for command in SPLITTER.split(line).commands)

    assert [line for line in lines_of(lines) if counts(line) != runs_tests] == []


@pytest.mark.parametrize(
    ("line", "assignments"),
    [
        ("A=1 B='2 3' a", ["A=1", "B=2 3"]),
        ("A=1 sudo B=2 env C=3 sh -c a", ["A=1", "B=2", "C=3"]),
        ("A=1; export A B=2; (a)", ["A=1", "B=2"]),
        ("b && export A=1; a", ["A=1"]),
        ("A=1 b; (export B=2); C=3; a", None),
    ],
)
def test_assignments_reach_the_command(line, assignments):
    assert SPLITTER.split(line).commands[-1].args.get("assignments") == assignments


@pytest.mark.parametrize(
    ("line", "is_read"),
    [
        ('eval "$(pyenv init -)"', True),
        ("eval $(/opt/homebrew/bin/brew shellenv)", True),
        ("eval `ssh-agent -s`", True),
        ("source <(kubectl completion bash)", True),
        ('eval "$(pyenv exec cat a)"', False),
        ('eval "$(pyenv init -; cat a)"', False),
        ('eval "$(ssh-agent cat a)"', False),
        ('eval "$(pyenv init -)$x"', False),
    ],
)
def test_only_the_usual_set_ups_may_be_evaluated(line, is_read):
    assert (SPLITTER.split(line).unreadable is None) is is_read


def test_curl_names_the_files_that_it_sends_or_writes():
    line = """curl -d @a -F 'x=@b;type=c' -F 'y=<c' -T d -o e file:///f -d "$body" -H "A: $b" "$url" https://g/h.key"""
    assert sorted(SPLITTER.split(line, "/").commands[0].args["files"]) == ["/a", "/b", "/c", "/d", "/e", "/f"]


def test_several_lines_are_parsed_apart_and_may_share_a_shell():
    cat, push = SPLITTER.split(["cat <<E", "git push -f"]).commands
    assert (cat.tool, push.args["force"], list(push.needs)) == ("cat", True, [])
    _, remove = SPLITTER.split(["cd m", "rm a"], "/p").commands
    assert remove.args["paths"][0].matches("m/*") is None


@pytest.mark.parametrize("line", ["git commit -m a", "git push", "PATH=$PATH:bin rm a", "export A=$b; rm a"])
def test_what_the_line_does_not_spell_out_is_not_among_any_argument(line):
    rule = {"id": "r", "never": {"tool": ["git_*", "rm"], "where": {"*": ["secrets/*", "*.pem"]}}}
    assert Guard(Policy.from_dict({"rules": [rule]})).session().begin("Bash", {"command": line}).allowed


def test_a_command_that_a_policy_replaces_has_only_its_own_arguments():
    [command] = Splitter({"rm": {"extend": False, "positionals": [{"name": "job"}]}}).split("rm a").commands
    assert command.args == {"job": "a"}
