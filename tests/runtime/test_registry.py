"""What concerns a guard's sessions as a whole: context, memory, expiry, forks and reloading."""

import gc
import os
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentltl_guard import Guard, Policy, PolicyError, SessionError
from tests.support import broken, call, policy


def limit(times, **more):
    return {"at_most": {"call": "deploy", "times": times}, **more}


@pytest.fixture(params=["memory", "sqlite"])
def url(request, tmp_path):
    return None if request.param == "memory" else f"sqlite:///{tmp_path / 'guard.db'}"


def with_context(*names):
    return Policy.from_dict({"context": list(names), "rules": [{"id": "r", "never": "drop"}]})


@pytest.mark.parametrize("other", [{"user_id": "u2"}, {}, {"user_id": "u1", "role": "admin"}])
def test_another_context_is_an_error_that_shows_no_value_and_harms_nobody(url, other):
    guard = Guard(with_context("user_id", "role"), store=url)
    session = guard.session("chat", context={"user_id": "u1"})
    for worker in [guard, *([Guard(guard.policy, store=url)] if url else [])]:
        with pytest.raises(SessionError, match="another context") as error:
            worker.session("chat", context=other)
        assert "u1" not in str(error.value)
        assert call(worker.session("chat"), "ls") and call(worker.session("chat", context={"user_id": "u1"}), "ls")
    assert call(session, "ls")


def test_a_context_cannot_be_given_after_the_first_call(url):
    guard = Guard(with_context("user_id"), store=url)
    guard.session("unused").check("ls")
    guard.session("unused", context={"user_id": "u1"})
    call(guard.session("used"), "ls")
    with pytest.raises(SessionError, match="another context"):
        guard.session("used", context={"user_id": "u1"})


def test_a_context_travels_in_a_snapshot_and_can_gain_a_name_with_the_policy():
    session = Guard(with_context("user_id")).session(context={"user_id": "u1"})
    call(session, "ls")
    guard = Guard(with_context("user_id", "role"))
    guard.restore(session.snapshot(), "chat")
    guard.session("chat", context={"user_id": "u1", "role": "agent"})
    with pytest.raises(SessionError):
        guard.session("chat", context={"user_id": "u2", "role": "agent"})


@pytest.mark.parametrize(
    "context, problem",
    [({"userid": "u1"}, "Did you mean 'user_id'"), ("u1", "a mapping"), ({"user_id": object()}, "must be data")],
)
def test_a_bad_context_is_an_error(context, problem):
    with pytest.raises(SessionError, match=problem):
        Guard(with_context("user_id")).session(context=context)


def test_a_finished_session_leaves_memory_and_its_id_still_admits_nothing():
    guard = Guard(policy(r=limit(1)))
    session = guard.session("chat")
    session.finish("cancelled")
    reference = weakref.ref(session)
    del session
    gc.collect()
    assert reference() is None
    assert guard.session("chat").begin("deploy").obstacle == "finished"
    guard.forget("chat")
    assert guard.session("chat").begin("deploy").allowed


def test_idle_sessions_expire(url, monkeypatch):
    guard = Guard(policy(r=limit(1)), store=url)
    call(guard.session("idle"), "deploy")
    call(guard.session("busy"), "deploy")
    guard.session("done").finish()
    later = time.time() + 7200
    monkeypatch.setattr(time, "time", lambda: later)
    call(guard.session("busy"), "ls")
    assert guard.expire("1h") == 2
    assert [call(guard.session(id), "deploy").allowed for id in ("idle", "busy", "done")] == [True, False, True]


def in_fork(work):
    """What `work` returns in a child process, as a number up to 255."""
    child = os.fork()
    if child == 0:
        try:
            os._exit(work())
        finally:
            os._exit(255)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system does not fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_cannot_spend_a_limit_again_but_has_sessions_of_its_own():
    guard, shared = Guard(policy(r=limit(1))), Guard(policy(r=limit(1, scope="project")))
    named, anonymous = guard.session("chat"), guard.session()
    shared.session()
    for copy in (lambda: named, lambda: anonymous, lambda: guard.session("chat"), shared.session):
        assert in_fork(lambda copy=copy: "fork" in copy().begin("deploy").reason) == 1
    assert in_fork(lambda: guard.session("new").begin("deploy").allowed) == 1
    assert named.begin("deploy").allowed


@pytest.mark.parametrize("id", ["chat", None])
@pytest.mark.parametrize("scope", ["session", "project"])
def test_reload_keeps_what_open_sessions_have_recorded(url, id, scope):
    order = {"before": [{"tool": "read", "with": {"path": "$p"}}, {"tool": "write", "with": {"path": "$p"}}]}
    guard = Guard(policy(cap=limit(1, scope=scope), order=order), store=url)
    session = guard.session(id)
    call(session, "deploy")
    call(session, "read", path="a")
    running = session.begin("read", {"path": "b"})
    guard.reload(policy(cap=limit(2, scope=scope), order=order, new={"never": "drop"}))
    session.end(running)
    assert [call(session, "deploy").allowed for _ in range(2)] == [True, False]
    assert [call(session, "write", path=path).allowed for path in "abc"] == [True, True, False]
    assert broken(call(session, "drop")) == broken(call(guard.session(), "drop")) == ["new"]


def test_reload_brings_a_project_rule_to_open_sessions(url):
    guard = Guard(policy(own={"at_most": {"call": "ls", "times": 1}}), store=url)
    sessions = [guard.session(), guard.session("chat")]
    call(sessions[0], "ls")
    guard.reload(policy(own={"at_most": {"call": "ls", "times": 1}}, cap=limit(1, scope="project")))
    assert [call(session, "deploy").allowed for session in sessions] == [True, False]
    assert [call(session, "ls").allowed for session in sessions] == [False, True]


def test_a_faulty_policy_is_not_loaded():
    guard = Guard(policy(r={"never": "write"}))
    guard.tool(lambda path: None, name="write")
    with pytest.raises(PolicyError, match="Did you mean 'path'"):
        guard.reload(policy(r={"never": {"tool": "write", "with": {"pth": "a"}}}))
    assert not guard.session().begin("write", {"path": "b"}).allowed


def test_a_limit_holds_while_threads_call_and_the_policy_is_reloaded():
    guard = Guard(policy(cap=limit(50)))
    session = guard.session()
    with ThreadPoolExecutor(4) as pool:
        attempts = [pool.submit(call, session, "deploy") for _ in range(200)]
        for number in range(10):
            guard.reload(policy(cap=limit(50), other={"never": f"tool{number}"}))
    assert sum(attempt.result().allowed for attempt in attempts) == 50
