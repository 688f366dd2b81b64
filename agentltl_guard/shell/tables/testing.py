"""Which commands run a project's tests."""

import re
from itertools import pairwise

from agentltl_guard.shell.shapes import ANY
from agentltl_guard.shell.values import Pattern, Value, known_part


def _by_program(table: dict[str, str]) -> dict[str, list[str]]:
    """Each key holds several programs, and each value several words."""
    found: dict[str, list[str]] = {}
    for programs, words in table.items():
        for program in programs.split():
            found.setdefault(program, []).extend(words.split())
    return found


# Programs that do nothing else.
_RUNNERS = """ava bats behave c8 ctest ginkgo gotestsum jasmine jest mocha nose2 nosetests nox pest phpunit prove
    py.test pytest rspec tap tox trial unittest uvu vitest ward run-tests.sh run_tests.sh runtests.sh test.sh
    run_tests.py runtests.py""".split()  # noqa: SIM905

# Programs whose first operands must be one of these subcommands. A colon stands between two words.
_SUBCOMMANDS = _by_program({
    "bazel bazelisk": "test coverage",
    "cargo cross": "test t nextest:run nextest:r llvm-cov tarpaulin miri:test insta:test",
    "artisan cabal dart django django-admin dotnet flutter forge go lein manage.py meson mix ng": "test",
    "playwright rails react-scripts setup.py stack swift wasm-pack xcodebuild": "test",
    "zig": "test build:test",
    "cypress": "run",
    "karma": "start",
})  # fmt: skip

# Programs that run a project's own tasks. A task is a test by its name.
_TASK_RUNNERS = """bun composer deno gmake gradle gradlew hatch invoke just lerna mage make mise mvn mvnw ninja npm nx
    pdm pixi pnpm poe rake rye sbt task turbo yarn""".split()  # noqa: SIM905
_TAKE_SEVERAL_TASKS = ("gmake", "gradle", "gradlew", "invoke", "make", "mvn", "mvnw", "ninja", "rake", "sbt", "task")
_BEFORE_A_TASK = ("run", "run-script", "task", "run-many", "affected", "workspaces", "foreach", "recursive")
_MORE_TASKS = _by_program({"gradle gradlew make gmake": "check", "mvn mvnw": "verify", "npm pnpm": "t", "rake": "spec"})
_TEST_TASK = r"(?i)(.*[:_./-])?(unit|integration|py)?tests?([:_./-].*)?|test[A-Z].*"
_OTHER_TASK = r"(?i)lint|build|compile|classes|types|typecheck|format|list|clean|setup|install|deps|prepare|data|env|db"

# Programs that run the script or the program which is their first operand.
_INTERPRETERS = ("bash", "bun", "nyc", "php", "pnpm", "python", "sh", "yarn")

# Options whose value is no operand.
_WITH_A_VALUE = _by_program({
    "make gmake ninja": "-C -f --directory --file",
    "npm": "-w --workspace --prefix",
    "pnpm turbo bun": "-C -F --dir --filter",
    "yarn": "--cwd workspace",
    "cargo": "--config --color -Z -C",
    "go": "-C",
    "gradle gradlew mvn mvnw": "-p -pl -f -P --project-dir --tests",
    "python": "-W -X",
})  # fmt: skip

# Words with which no test is run, or no failure is reported.
_NEVER_A_RUN = ("--version", "-version", "--help", "-help", "-h", "--list", "--list-tests", "--dry-run", "--dryRun")
_NO_RUN = _by_program({
    "pytest py.test": "-V -VV --co --collect-only --collectonly --fixtures --markers --setup-only --setup-plan",
    "jest": "-v --listTests --showConfig --init --clearCache",
    "vitest": "-v list init bench --typecheck.only",
    "mocha": "-V init",
    "rspec": "-v --init",
    "tox": "-l -a -av -n --listenvs --listenvs-all --notest --showconfig --devenv list l config c devenv d quickstart",
    "nox": "-l --list-sessions --install-only",
    "ctest": "-N --show-only",
    "cargo cross": "--no-run",
    "go": "-c -n -list",
    "ginkgo": "build bootstrap generate version",
    "make gmake": "-n -q -t -i --just-print --recon --question --touch --ignore-errors",
    "just task ninja rake": "-n -l -s -T --show --summary --dry",
    "mvn mvnw": "-DskipTests -Dmaven.test.skip -Dmaven.test.failure.ignore -fn --fail-never",
    "gradle gradlew": "-m --test-dry-run",
    "bazel bazelisk": "--nobuild",
    "dotnet": "-t",
    "deno": "--no-run",
})  # fmt: skip

# Options that choose among a runner's environments, and the environments that are tests.
_CHOOSES_ENVIRONMENTS = _by_program({"tox": "-e -m -f", "nox": "-s -e -t -k --session --sessions --tags"})
_TEST_ENVIRONMENT = r"(?i)(^|[,_-])(py(py)?[\d.{]*|\d\.\d+|(py)?tests?|unit|integration|cov(erage)?|all)($|[,_(-])"

# What people give Go's `-run` so that it selects nothing, to compile only or to run benchmarks.
_NO_GO_TEST = r"(?i)(^| )--?run[= ]\^?(none|x{3,}|nothing|-)?\$?( |$)"

_KNOWN = {*_RUNNERS, *_SUBCOMMANDS, *_TASK_RUNNERS, *_INTERPRETERS, "node", "tsx"}


def runs_tests(program: str, words: list[Value]) -> bool:
    """False too where it cannot be known, since a test permits things."""
    if program not in _KNOWN:
        return False
    if program == "python" and words[:1] in (["-c"], ["-m"]):  # the usual case; a module is a command of its own
        return False
    if any(isinstance(word, Pattern) and (word.splits or known_part(word) == ANY) for word in words):
        return False
    return _runs_tests(program, list(map(known_part, words)))


def _runs_tests(program: str, words: list[str]) -> bool:
    given = {*words, *(word.partition("=")[0] for word in words if not word.endswith("=false"))}
    if not given.isdisjoint([*_NEVER_A_RUN, *_NO_RUN.get(program, ())]):
        return False
    if program == "go" and re.search(_NO_GO_TEST, " ".join(words)):
        return False
    operands = _operands(program, words)
    if program in _RUNNERS:
        return _chooses_tests(program, words)
    if program in _SUBCOMMANDS:
        return ":".join(operands[:1]) in _SUBCOMMANDS[program] or ":".join(operands[:2]) in _SUBCOMMANDS[program]
    if program in ("node", "tsx"):
        return "--test" in words
    if program in _TASK_RUNNERS and _names_a_test_task(program, words, operands):
        return True
    if program in _INTERPRETERS and operands and not {"-m", "-c", "-n"} & set(words[: words.index(operands[0])]):
        inner = operands[0].rpartition("/")[2]
        return inner in _KNOWN and _runs_tests(inner, words[words.index(operands[0]) + 1 :])
    return False


def _operands(program: str, words: list[str]) -> list[str]:
    with_a_value = _WITH_A_VALUE.get(program, ())
    return [
        word
        for before, word in pairwise(["", *words])
        if not (word.startswith(("-", "+")) or "=" in word or word in with_a_value or before in with_a_value)
    ]


def _chooses_tests(program: str, words: list[str]) -> bool:
    """Of tox and nox, which also run linters. Without a choice they run all that they have."""
    options = _CHOOSES_ENVIRONMENTS.get(program, ())
    own = words[: words.index("--")] if "--" in words else words
    chosen = [word for before, word in pairwise(own) if before in options]
    chosen += [word.removeprefix(option).lstrip("=") for word in own for option in options if word.startswith(option)]
    return not any(chosen) or any(re.search(_TEST_ENVIRONMENT, name) for name in chosen)


def _names_a_test_task(program: str, words: list[str], operands: list[str]) -> bool:
    tasks = [operand for operand in operands if operand not in _BEFORE_A_TASK]
    if program not in _TAKE_SEVERAL_TASKS:
        del tasks[1:]
    excluded = [word for before, word in pairwise(words) if before in ("-x", "--exclude-task")]
    if program.startswith("gradle") and any(_is_test_task(program, task) for task in excluded):
        return False
    # What follows the task goes to a runner that is not known, so the words of every usual one count.
    passed_on = words[words.index("--") + 1 :] if "--" in words else words
    if {"--listTests", "--collect-only", "--showConfig", "--no-run"} & set(passed_on):
        return False
    return any(_is_test_task(program, task) for task in tasks)


def _is_test_task(program: str, task: str) -> bool:
    if task in _MORE_TASKS.get(program, ()):
        return True
    is_file = re.search(r"\.[a-z]{1,3}$", task)
    return bool(re.fullmatch(_TEST_TASK, task)) and not is_file and not re.search(_OTHER_TASK, task)
