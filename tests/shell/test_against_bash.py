"""Seeded random lines, run by the real bash in an empty folder with no PATH, where every program is a recorder."""

import os
import random
import shutil
import subprocess
from collections import Counter

import pytest

from agentltl_guard.shell import Splitter
from agentltl_guard.tool_names import tool_name
from agentltl_guard.unknown import Unknown

BASH = shutil.which("bash")
ROUNDS = int(os.environ.get("SHELL_FUZZ_ROUNDS", 250))
SEED = int(os.environ.get("SHELL_FUZZ_SEED", 7))
RECORDER = r"""FUNCNEST=3; exec 9>>log
command_not_found_handle() {
  local status=0 words; [[ $FAILING == *" $1 "* ]] && status=1
  printf -v words '%s\1' "${@//$'\n'/$'\3'}"; printf '%s\2' "$status$words" >&9; return $status
}"""
WORDS = [
    "a", "-f", "'b c'", '"d e"', r"f\ g", "h{1,2}", "{3..5}", "$'i\\tj'", '"k\\"l"', "m'n'\"o\"", "p\\\nq", "é", "$V",
    '"$V"', "${V}r", "''", "'$(no)'", r"\$s", '"t\nu"', "v#w", "{x}", "{a,{b,c}}d", "=", "y=z", '"${V:-z}"', "$((1+2))",
]  # fmt: skip
SOUP = [
    " ", " ", " ", "\n", ";", "&&", "||", "|", "&", "(", ")", "{ ", "; }", "$(", "`", "'", '"', "\\", "\\\n", "#",
    "<<E", "<<'E'", "<<-E", "\nE\n", "\n\tE\n", "E", " >o", "2>&1 ", "<<<", "<(", "${V:-", "}", "$V", "V=", "! ", "if ",
    "; then ", "; fi", "[[ ", " ]]", "[ ", " ]", "$((", "))", "case a in a) ", ";; esac", "for V in a; do ", "; done",
    "=", " == ", "$",
]  # fmt: skip
FORMS = [  # @ is a script, C a program, and N the name of a function
    "( @ )",
    "{ @; }",
    "{ @; } >o",
    "V=$( @ )",
    "[[ -n $( @ ) ]]",
    "eval 'C; C'",
    "if @; then @; fi",
    "if @\nthen @; elif @; then @; else @; fi",
    "case a in b) @;; a|c) @;; esac",
    "while @; do @; break; done",
    "for V in 1 2; do @; done",
    "for V in 1 2; do @ && continue; @ || break; done",
    "for V in $U $(echo 1 2); do @; done",
    "for V in 1; do (break; C) | C; done",
    "{ N() { @ || return 1; @; }; N; }",
    "{ N() { C || (return 1); C || break; C; }; for V in 1; do N; done; }",
    "{ C <<E && C\n E\nEx `C`\n$(C) '\nE\n}",
    "{ C <<'E' | C\n$(no) \\\nE\n}",
    "{ C <<-E; C\n\ta\\\nE\n$(C)\n\tE\nC\n}",
]


class Lines:
    def __init__(self, seed):
        self.random, self.count = random.Random(seed), 0

    def name(self):
        self.count += 1
        return f"c{self.count}x"

    def simple(self, depth):
        pick = self.random.choice
        words = [pick(["", "", "", "\\", "A=1 ", "command ", ">o "]) + self.name()]
        words += self.random.choices(WORDS, k=pick([0, 0, 1, 2]))
        if depth and self.random.random() < 0.2:
            words.append(pick(["$( {} )", '"$( {} )"', "<( {} )", "${{U:-$( {} )}}"]).format(self.chain(depth - 1)))
        return " ".join([*words, pick(["", "", "", "2>&1", ">o", ">>o z", "<<< w", f"`{self.name()}`"])])

    def command(self, depth):
        if not depth or self.random.random() < 0.6:
            builtins = ["true", "false", "exit 0", "exit 1", "set -e", "set -o pipefail", "set +e", "V='1 2'", "V=k"]
            return self.random.choice(builtins) if self.random.random() < 0.2 else self.simple(depth)
        form = self.random.choice(FORMS).replace("N", f"f{self.name()}")
        return "".join(self.script(depth - 1) if c == "@" else self.name() if c == "C" else c for c in form)

    def chain(self, depth):
        text = self.random.choice(["", "", "", "", "! "]) + self.command(depth)
        for _ in range(self.random.choice([0, 0, 1, 1, 2, 3])):
            text += self.random.choice([" && ", " && ", " || ", " | ", " |\n", " &&\n"]) + self.command(depth)
        return text

    def script(self, depth):
        text = self.chain(depth)
        for _ in range(self.random.choice([0, 0, 1, 2])):
            text += self.random.choice(["; ", "; ", "\n", "\n", " # it's\n", " & "]) + self.chain(depth)
        return text

    def soup(self):
        pieces = (self.random.choice(SOUP) if self.random.random() < 0.6 else f" {self.name()} " for _ in range(12))
        return "".join(list(pieces)[: self.random.randint(3, 12)])


def run(line, failing, folder):
    """The status, and (program, words, succeeded) for each program that ran."""
    (folder / "log").write_text("")
    environment = {"PATH": "/nonexistent", "FAILING": f" {' '.join(failing)} ", "LC_ALL": "C.UTF-8"}
    done = subprocess.run(
        [BASH, "-c", f"{RECORDER}\n{line}"], cwd=folder, env=environment, input=b"", capture_output=True, timeout=20
    )
    records = (folder / "log").read_text().replace("\3", "\n").split("\2")[:-1]
    return done, [
        (tool_name(words[0]), words[1:-1], record[0] == "0") for record in records for words in [record[1:].split("\1")]
    ]


def could_be(command, words):
    argv = command.args["argv"]
    return argv == words or any(isinstance(word, Unknown) for word in argv)


def check(lines, text, folder, *, statuses):
    line = Splitter().split(text, str(folder))
    if line.unreadable:
        return False
    names = [f"c{number}x" for number in range(1, lines.count + 1)]
    done, ran = run(text, [name for name in names if lines.random.random() < 0.35], folder)
    ran = [each for each in ran if each[0] in names]
    good, bad = ({name for name, _, succeeded in ran if succeeded == outcome} for outcome in (True, False))
    for name, words, _ in ran:
        listed = [command for command in line.commands if command.tool == name and could_be(command, words)]
        assert listed, (text, name, words)
        assert any({line.commands[at].tool for at in each.needs} & {*names} <= good for each in listed), (text, name)
    for name, times in Counter(name for name, _, _ in ran).items():
        listed = [command for command in line.commands if command.tool == name]
        assert times <= len(listed) or any(command.repeats for command in listed), (text, name)
    for command in (command for command in line.commands if command.tool in names):
        assert not (command.proved and done.returncode == 0) or command.tool in good, (text, command)
        if statuses:
            assert not (command.decides and done.returncode) or command.tool in bad, (text, command)
            assert not command.certain or command.tool in good | bad, (text, command)
    return True


@pytest.mark.skipif(not BASH, reason="needs bash")
def test_what_is_said_of_a_line_is_true_of_its_run(tmp_path):
    every = [Lines(SEED * 1_000_000 + at) for at in range(ROUNDS)]
    read = [check(lines, lines.script(at % 2), tmp_path, statuses=True) for at, lines in enumerate(every)]
    assert sum(read) > 0.95 * ROUNDS


@pytest.mark.skipif(not BASH, reason="needs bash")
def test_no_command_hides_in_odd_syntax(tmp_path):
    every = [Lines(SEED * 1_000_000 + at) for at in range(8 * ROUNDS)]
    assert sum(check(lines, lines.soup(), tmp_path, statuses=False) for lines in every) > ROUNDS / 2
