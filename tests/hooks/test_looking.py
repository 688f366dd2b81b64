"""What a hook knows because it runs beside the repository."""

import subprocess

import pytest

from tests.hooks.driving import Agent, edit, write

FILES = {".gitignore": "*.log\nout/\n.env\n.claude/\n", "a.py": "a", "README.md": "a", "migrations/1.sql": "a"}
TESTS_FIRST = "use: [{tests-before-push: {ignore: ['*.md']}}]"
KEEP = "rules: [{id: keep, never: [Edit, rm], where: {'*': 'migrations/*'}}]"


def started(tmp_path, policy, host="claude-code"):
    agent = Agent(tmp_path, policy, host)
    agent.start_repository(FILES)
    agent.send("SessionStart")
    return agent


def really_run(agent, line, effect=None):
    """The hook is shown `line`, and `effect` is what happens on the disk."""
    assert agent.begin(line) == "pass"
    identity = {f"GIT_{who}_{what}": "a" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    environment = {**agent.environment, **identity, "PATH": "/usr/local/bin:/usr/bin:/bin"}
    subprocess.run(effect or line, shell=True, cwd=agent.project, env=environment, check=True, capture_output=True)
    return agent.send("PostToolUse", **agent.use, tool_response={})


@pytest.mark.parametrize(
    ("effect", "verdict"),
    [
        ("echo b > a.py", "deny"),
        ("echo b > 'new file.py'", "deny"),
        ("rm a.py", "deny"),
        ("git checkout -q a.py", "deny"),
        ("echo b > migrations/1.sql && git commit -qam b", "deny"),
        ("git commit -qam b", "pass"),
        ("git commit -qam b && git reset -q --soft HEAD~", "pass"),
        ("git stash -q && git stash pop -q", "pass"),
        ("echo b > README.md", "pass"),
        ("mkdir out && echo b > out/a.py && echo b > ../outside.py", "pass"),
    ],
)
def test_an_edit_is_seen_by_its_effect(tmp_path, effect, verdict):
    agent = started(tmp_path, TESTS_FIRST)
    really_run(agent, "./generate", "echo edited > a.py")
    agent.run("pytest")
    really_run(agent, "./anything", effect)
    assert agent.begin("git push") == verdict


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        ("ruff check --fix . && uv run pytest", "pass"),
        ("set -o pipefail; pytest | tail", "pass"),
        ("pytest && ruff check --fix .", "deny"),
    ],
)
def test_what_a_line_changes_before_its_tests_end_is_tested(tmp_path, line, verdict):
    agent = started(tmp_path, TESTS_FIRST)
    really_run(agent, line, "echo b > a.py")
    assert agent.begin("git push") == verdict


def test_a_write_that_fails_or_that_git_ignores_is_no_edit(tmp_path):
    agent = started(tmp_path, TESTS_FIRST)
    agent.run("pytest")
    agent.run(edit("a.py"), fails=True)
    agent.run(write("out/a.py"))
    agent.run("echo a > out/b.txt")
    assert agent.run("git push") == "pass"
    assert agent.begin("sed -i s/a/b/ a.py && git commit -am b && git push") == "deny"


def test_the_users_own_edit_needs_tests_before_a_push_and_not_before_an_answer(tmp_path):
    agent = started(tmp_path, "use: [tests-before-push, tests-before-finishing]")
    agent.run("pytest")
    agent.add_files({"a.py": "b"})
    agent.say("What does this do?")
    assert agent.stops() and agent.begin("git push") == "deny"


def test_changes_are_seen_without_git_too(tmp_path):
    agent = Agent(tmp_path, "use: [tests-before-finishing]")
    agent.send("SessionStart")
    really_run(agent, "./build", "mkdir dist && touch dist/a")
    assert agent.stops()
    really_run(agent, "./generate", "echo a > a.py")
    assert not agent.stops()


def test_a_change_that_breaks_a_rule_is_told_to_the_model_and_the_user(tmp_path):
    agent = started(tmp_path, "rules: [{id: frozen, never: {state: changed, where: {path: 'migrations/*'}}}]")
    reply = really_run(agent, "./generate", "echo b > migrations/1.sql")
    assert "frozen" in reply["hookSpecificOutput"]["additionalContext"] and "frozen" in reply["systemMessage"]


@pytest.mark.parametrize("line", ["echo a > new; false", "cp a.py new", "./generate"])
def test_a_file_that_the_session_made_may_be_overwritten(tmp_path, line):
    agent = started(tmp_path, "use: [read-before-overwrite]")
    agent.add_files({"theirs": "a"})
    agent.say("Go on.")
    really_run(agent, line, "echo a > new; echo b >> theirs")
    assert [agent.run("echo b > new"), agent.run("echo b > theirs")] == ["pass", "deny"]


def test_a_project_names_its_own_tests(tmp_path):
    agent = started(tmp_path, "use: [{tests-before-push: {tests: [just ci]}}]")
    assert agent.begin("just docs && pytest && git push") == "deny" and "just ci" in agent.reason
    assert agent.begin("just ci --all && git push") == "pass"


def test_after_a_piped_test_run_the_message_gives_the_line_with_pipefail(tmp_path):
    agent = started(tmp_path, "use: [tests-before-push, tests-before-finishing]")
    agent.run(edit())
    agent.run("pytest -q 2>&1 | tail -5")
    assert agent.begin("git push") == "deny" and agent.reason.endswith("set -o pipefail; pytest -q 2>&1 | tail -5")
    assert not agent.stops() and "set -o pipefail; pytest" in agent.reason
    agent.run("pytest")
    agent.run(edit())
    assert agent.begin("git push") == "deny" and "pipefail" not in agent.reason


@pytest.mark.parametrize("place", [".claude/worktrees/w", "../elsewhere"])
def test_a_worktree_is_the_project_too(tmp_path, place):
    agent = started(tmp_path, KEEP)
    agent.git("worktree", "add", "-b", "w", place)
    worktree = str((agent.project / place).resolve())
    assert agent.begin(f"rm {place}/migrations/1.sql") == "deny"
    assert agent.begin(edit(f"{agent.project}/migrations/1.sql"), cwd=worktree) == "deny"
    assert [agent.begin(line, cwd=worktree) for line in ("rm -r migrations", "rm a.py")] == ["deny", "pass"]
    assert agent.begin(write(".claude/settings.json"), cwd=worktree) == "deny"


def test_an_agent_that_starts_in_a_worktree_shares_the_projects_policy_and_limits(tmp_path):
    agent = Agent(tmp_path, None)
    agent.start_repository(FILES)
    agent.git("worktree", "add", "../w")
    agent.write_policy("rules: [{id: once, at_most: {call: deploy, times: 1}, scope: project}]")
    assert agent.run("deploy") == "pass"
    agent.session, agent.environment["CLAUDE_PROJECT_DIR"] = "s2", str(tmp_path / "w")
    assert agent.begin("deploy", cwd=str(tmp_path / "w")) == "deny" and "'once'" in agent.reason


def test_an_example_may_become_the_secret_file_only_where_there_is_none(tmp_path):
    agent = started(tmp_path, "use: [no-secret-files]")
    assert agent.run("cp .env.example .env && git add .") == "pass"
    agent.add_files({".env": "A=1", "api/.env.prod": "A=1"})
    assert [agent.run(line) for line in ("cp .env.example .env", "git add .", "git add -u")] == ["deny", "deny", "pass"]


def test_links_and_git_aliases_hide_nothing(tmp_path):
    agent = started(tmp_path, "use: [no-secret-files, no-force-push]")
    (agent.project / "settings").symlink_to(".env")
    agent.git("config", "alias.pf", "push --force")
    agent.git("config", "alias.up", "pf -u")
    assert [agent.begin(line) for line in ("cat settings", "git -C . up origin", "git shortlog")] == [
        "ask",
        "deny",
        "pass",
    ]


def test_an_unknown_word_is_a_question_of_one_line_that_names_it(tmp_path):
    agent = started(tmp_path, "use: [no-force-push]")
    assert agent.begin("ls && git push origin $(cat target.txt)") == "ask"
    assert "`$(cat target.txt)` is not known" in agent.reason and "\n" not in agent.reason and len(agent.reason) < 200
    assert agent.begin("git push -f origin $(cat target.txt)") == "deny"


def test_codex_commands_run_in_their_workdir_or_in_an_unknown_folder(tmp_path):
    agent = started(tmp_path, f"use: [no-secret-files]\n{KEEP}", "codex")
    assert [agent.begin("rm 1.sql", workdir=each) for each in ("migrations", None)] == ["deny", "pass"]
    assert agent.begin("rm 1.sql", transcript_path=None) == "deny" and "approve" in agent.reply["systemMessage"]
    assert agent.begin("cat a.py && make > build.txt", transcript_path=None) == "pass"
