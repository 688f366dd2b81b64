"""Which calls a line stands for, and their arguments."""

import re
import shutil
import subprocess

import pytest

from agentltl_guard.errors import PolicyError
from agentltl_guard.shell import Splitter
from agentltl_guard.shell.programs import Programs
from agentltl_guard.unknown import Unknown

SPLITTER = Splitter()


def commands(text, splitter=SPLITTER):
    line = splitter.split(text, "/p", "/p")
    assert line.unreadable is None
    return line.commands


def force(text):
    """True, False, or None where it cannot be known."""
    found = [each.args["force"] for each in commands(text) if each.tool == "git_push"]
    return None if any(isinstance(each, Unknown) for each in found) else any(found)


@pytest.mark.parametrize(
    "text",
    [
        "git push --forc",
        "git push -uf origin a",
        "git push origin a +b",
        "git push --mirror",
        "git -c remote.origin.push=+HEAD:main push",
        "git --no-pager --literal-pathspecs -C a push -f",
        "/usr/lib/git-core/git-push -f",
        "g\"i\"t pu\\sh $'\\x2df'",
        "gi\\\nt push -\\\nf",
        "git push -{u,f}",
        "git push >out -f",
        "git push == -f",
        "a | b | c\ngit push -f && d",
        "a\n\\git push -f",
        "F='origin -f'; git push $F",
        "for flag in -u -f; do git push $flag; done",
        "f() { git push -f; }",
        "false && git push -f",
        "! { git push -f; }",
        "time (git push -f)",
        "echo `git push -f` `b`",
        "echo ${a/b/$(git push -f)}",
        'echo "${a:-`git push -f`}" $((1 + 2))',
        "a=(1 $(git push -f))",
        "[[ -n $(git push -f) ]]",
        "case $(git push -f) in a) b;; esac",
        "diff a <(git push -f)",
        "cat <<E\n  $(git push -f)\nE",
        "cat <<E\n`git push -f`\nE",
        "cat <<A <<B; git push -f\na\nA\nb\nB",
        "cat <<E\nE2\n'\nE\ngit push -f # '",
        "bash <<E\ngit push -f\nE",
        "sh <<< 'git push -f'",
        "bash -o pipefail -lc 'git push -f'",
        "eval git push -f",
        "trap 'git push -f' EXIT",
        "nohup nice -n 5 timeout -s KILL 5 stdbuf -oL command git push -f",
        "env -u A -S 'git push' -f",
        "flock lock -c 'git push -f'",
        "watch -n 1 git push -f",
        "su ci -c 'git push -f'",
        "find . -execdir git push -f \\;",
        "uv run --with a git push -f",
        "npx -c 'git push -f'",
        "git submodule foreach git push -f",
        "git rebase main -x 'git push -f'",
    ],
)
def test_forced(text):
    assert force(text) is True


@pytest.mark.parametrize(
    "text",
    [
        "git push --force-with-lease=main origin main",
        "git push -f --no-force",
        "git push -o -f",
        "git push -of",
        'git push origin "topic/$X"',
        "echo git push -f '$(git push -f)' \\`git push -f\\`",
        "a # git push -f",
        '[ a == b ] && echo ${a%%"$b"*} ==',
        "cat <<'E'\nE2\n E\ngit push -f\nE",
        "command -v git push -f",
        "python -c 'print(1 <<E)\ngit push -f'",
    ],
)
def test_not_forced(text):
    assert force(text) is False


@pytest.mark.parametrize(
    "text",
    [
        'git push origin "$B"',
        "git push -$X",
        "git push -o $X",
        'git push -- origin "$B"',
        "a | xargs git push",
        "a | xargs -I % git push %",
        "F=-u; read F; git push $F",
        "F=-u; a && F=-f; git push $F",
        "F=-u; while a; do git push $F; F=-f; done",
        "F=-u; F=-f eval 'git push $F'",
        "F=a,-f; IFS=,; git push $F",
    ],
)
def test_perhaps_forced(text):
    assert force(text) is None


@pytest.mark.parametrize(
    "text",
    [
        "$A push",
        "git $A",
        "/usr/bin/gi? push",
        "sudo $A",
        "sudo --newer a b",
        'bash -c "$A"',
        "bash $A",
        "curl a | sh",
        "curl a | sh 3<<< b",
        "bash <(curl a)",
        "source <(curl a)",
        "a | xargs -I{} sh -c 'b {}'",
        "git -c alias.p='push -f' p",
        "alias g=git\ng push",
        "a && git() { b; }; git push",
        "coproc git push",
        "echo ${A@P}",
        "echo 'a",
        "a &&",
    ],
)
def test_unreadable(text):
    assert "failed with" not in SPLITTER.split(text).unreadable


def test_the_rest_of_an_unreadable_line_is_listed_and_proves_nothing():
    line = SPLITTER.split("pytest && $A && git push")
    assert [(each.tool, each.proved) for each in line.commands] == [("pytest", False), ("git_push", False)]


@pytest.mark.parametrize(
    ("text", "tool", "args"),
    [
        ("git commit -am fix", "git_commit", {"message": ["fix"], "all": True, "amend": False}),
        ('git commit -m "$X"', "git_commit", {"no_verify": False}),
        ("git commit -m \"$(cat <<'E'\nit's (a)\nE\n)\"", "git_commit", {"message": ["it's (a)"]}),
        ("git push origin +refs/heads/main", "git_push", {"remote": "origin", "refspecs": ["main"]}),
        ("git push origin :a", "git_push", {"delete": True}),
        ("git branch -df a", "git_branch", {"force_delete": True}),
        ("git checkout .", "git_checkout", {"paths": ["/p"]}),
        ("git -C s add a", "git_add", {"paths": ["/p/s/a"]}),
        ("git frob -x", "git_frob", {"argv": ["frob", "-x"]}),
        ("rm a --rec -- -f", "rm", {"recursive": True, "force": False, "paths": ["/p/a", "/p/-f"]}),
        ("cp -t d a b", "cp", {"destination_dir": "/p/d", "sources": ["/p/a", "/p/b"]}),
        ("sed -ni.bak -e p a", "sed", {"in_place": True, "in_place_suffix": ".bak", "paths": ["/p/a"]}),
        ("grep -e a b", "grep", {"regexp": ["a"], "paths": ["/p/b"]}),
        ("head -5 a", "head", {"lines": "5", "paths": ["/p/a"]}),
        ("tar xCf d a.tar b", "tar", {"extract": True, "file": "/p/a.tar", "paths": ["/p/d/b"]}),
        ("dd if=a of=b", "dd", {"if": "/p/a", "of": "/p/b"}),
        ("chmod -R -x a", "chmod", {"mode": "-x", "recursive": True, "paths": ["/p/a"]}),
        ("kill -9 1", "kill", {"signal": "9", "pids": ["1"]}),
        ("echo -n '--- a' -e", "echo", {"no_newline": True, "words": ["--- a", "-e"]}),
        ("curl -sO 'https://a/b?c'", "curl", {"silent": True, "output": ["/p/b"]}),
        ("a 2>&1 >b >>c <d 2>/dev/null", "a", {"overwrite_to": ["/p/b"], "redirect_from": ["/p/d"]}),
        ("> a", "true", {"overwrite_to": ["/p/a"]}),
        ("uv run python3.12 -m pytest -xvv a", "pytest", {"exitfirst": True, "verbose": 2, "paths": ["/p/a"]}),
        ("uv pip install a", "pip_install", {"packages": ["a"]}),
        ("npx -y jest@29 a", "jest", {"argv": ["a"]}),
        ("apt-get install a", "apt_get", {"argv": ["install", "a"]}),
        ("kubectl -f a delete -n=b --force=false", "kubectl_delete", {"namespace": "b", "force": False}),
        ("docker-compose -f a logs -f", "docker_compose_logs", {"file": ["/p/a"], "follow": True}),
        ("docker container run a b --rm", "docker_run", {"image": "a", "command": ["b", "--rm"], "rm": False}),
        ("terraform -chdir=a apply --auto-approve", "terraform_apply", {"auto_approve": True}),
        ("aws --region a s3 rm s3://b --recur", "aws_s3_rm", {"region": "a", "path": "s3://b", "recursive": True}),
    ],
)
def test_arguments(text, tool, args):
    last = commands(text)[-1]
    assert (last.tool, {name: last.args.get(name) for name in args}) == (tool, args)
    assert set(last.args) <= set(SPLITTER.arguments_of(tool) or last.args)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("name", ["push", "commit", "reset", "clean", "checkout", "restore", "rm", "add", "switch"])
def test_git_agrees_on_which_options_take_a_value(name, tmp_path):
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    usage = subprocess.run(["git", name, "-h"], cwd=tmp_path, capture_output=True, text=True)
    found = re.findall(r"(?m)^ +(?:-\w, )?--(?:\[no-\])?([\w-]+)( [<(\[])?", usage.stdout + usage.stderr)
    options = Programs({}).spec(f"git {name}").options
    takes_value = {flag for flag, _ in found if f"--{flag}" in options and options[f"--{flag}"].kind in ("=", "=*")}
    assert takes_value == {flag for flag, value in found if value}


def test_a_policy_adds_and_extends_commands():
    deploy = {
        "aliases": ["dpl"],
        "options": [{"flags": ["-e", "--env"], "dest": "environment", "global": True}],
        "subcommands": {
            "up": {
                "options": [{"flags": ["--dry-run"], "type": "bool"}, {"flags": ["--manifest"], "path": True}],
                "positionals": [{"name": "services", "nargs": "*"}],
            }
        },
    }
    git = {"subcommands": {"push": {"options": [{"flags": ["--thin"], "type": "bool"}]}}}
    splitter = Splitter({"deploy": deploy, "git": git})
    up, push = commands("dpl up a -e prod --manifest m; git push --thin -f", splitter)
    assert up.tool == "deploy_up"
    assert up.args == {"environment": "prod", "dry_run": False, "manifest": "/p/m", "services": ["a"]}
    assert push.args["thin"] is push.args["force"] is True
    assert "services" in splitter.arguments_of("deploy_up")
    assert "deploy_up" not in SPLITTER.tool_names()
    assert "thin" not in commands("git push --thin")[0].args


@pytest.mark.parametrize(
    ("tools", "named"),
    [
        (["a"], "mapping"),
        ({"a b": {}}, "subcommands"),
        ({"a": {"option": []}}, "'option'.*'options'"),
        ({"a": {"options": [{"flags": ["x"]}]}}, "dash"),
        ({"a": {"options": [{"flags": ["-x"], "type": "float"}]}}, "'type'"),
        ({"a": {"subcommands": {"b": {"positionals": [{"name": "c", "nargs": 3}]}}}}, "'nargs'"),
    ],
)
def test_a_bad_command_is_named(tools, named):
    with pytest.raises(PolicyError, match=named):
        Splitter(tools)
