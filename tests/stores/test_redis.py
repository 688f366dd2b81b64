"""A real server that is down, paused, full, forgetful or too new, and a network that loses its answers."""

import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from agentltl_guard import Guard, StoreError
from benchmarks.servers import RedisServer
from tests.stores.support import ONCE, refusal, wait_until
from tests.support import broken, call, policy

pytestmark = pytest.mark.usefixtures("redis_server")  # which skips them if there is none

THRICE = policy(thrice={"at_most": {"call": "deploy", "times": 3}})
FORGETFUL = ("--appendonly", "no")
ACCEPTING = "?accept_data_loss=true"


class LossyLink:
    """A relay to the test's server that can lose the answer to the next commit."""

    def __init__(self, server):
        self._listener, self._port = socket.create_server(("127.0.0.1", 0)), server.port
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}"
        self.instead_of_answering = None
        self.is_down = False
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=self._listener.accept()[:1], daemon=True).start()

    def _relay(self, client):
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self._port)) as server:
            while (request := client.recv(1 << 20)) and not self.is_down:
                server.sendall(request)
                answer = server.recv(1 << 20)
                if b'"writes":true' in request and self.instead_of_answering:
                    action, self.instead_of_answering = self.instead_of_answering, None
                    action()
                    return
                client.sendall(answer)


@pytest.fixture
def link(redis_server):
    redis_server.emptied()
    link = LossyLink(redis_server)
    yield link
    link.close()


def test_a_server_that_is_down_refuses_and_one_that_is_back_goes_on():
    server = RedisServer()
    with server:
        session = Guard(ONCE, store=server.url.replace("//", "//default:@")).session("a")
        running = session.begin("deploy")
    assert "cannot be used" in session.begin("ls").message and "default:" not in session.begin("ls").message
    assert "cannot be used" in refusal(server.url)
    with pytest.raises(StoreError):
        session.end(running)
    with server:
        session.end(running)
        assert broken(session.begin("deploy")) == ["once"]
        server.emptied()
        assert "lost its data" in session.begin("deploy").message


def test_an_ending_that_was_lost_is_recorded_once_the_server_is_back(redis_server, link):
    rules = policy(apart={"exclusive": ["backup", "migrate"], "scope": "project"})
    guard, other = Guard(rules, store=link.url), Guard(rules, store=redis_server.url).session("b")

    guard.declare_tools(["backup"], complete=False)

    @guard.tool
    def migrate():
        link.is_down = True
        return "done"

    with guard.session("a"):
        assert migrate() == "done"
    assert broken(other.check("backup")) == ["apart"]
    link.is_down = False
    wait_until(lambda: other.check("backup").allowed)


@pytest.mark.parametrize("has_written", [True, False])
def test_a_step_back_to_a_snapshot_is_noticed_even_after_others_have_written(has_written):
    server = RedisServer(*FORGETFUL)
    url = server.url + ACCEPTING
    with server:
        live = Guard(ONCE, store=url)
        call(live.session("a"), "ls")
        server.client.save()
        call((live if has_written else Guard(ONCE, store=url)).session("a"), "deploy")
        assert not live.session("a").check("deploy").allowed
    with server:
        for _ in range(5):
            assert call(Guard(ONCE, store=url).session("b"), "ls").allowed
        assert "lost its data" in live.session("a").begin("deploy").message
        assert "lost its data" in live.session("c").begin("ls").message


def test_a_worker_that_was_idle_while_the_log_was_trimmed_goes_on(redis_server):
    session = Guard(ONCE, store=redis_server.emptied()).session("a")
    call(session, "deploy")
    others_commit = "for _ = 1, 100500 do redis.call('XADD', KEYS[1], 'MAXLEN', '~', 100000, '*', 'id', '') end"
    redis_server.client.eval(others_commit, 1, "agentltl-guard:commits")
    assert broken(session.begin("deploy")) == ["once"]


@pytest.mark.parametrize("options", [FORGETFUL, ("--appendfsync", "everysec"), ("--no-appendfsync-on-rewrite", "yes")])
def test_a_server_that_may_lose_writes_is_an_error_at_set_up(options):
    server = RedisServer(*options)
    set_up_while_down = Guard(ONCE, store=server.url)
    with server:
        with pytest.raises(StoreError, match="accept_data_loss=true"):
            Guard(ONCE, store=server.url)
        assert "keeps every write" in set_up_while_down.session("a").begin("ls").message
        assert Guard(ONCE, store=server.url + ACCEPTING).session("a").begin("deploy").allowed


def test_a_user_who_may_not_read_the_settings_must_accept_the_risk():
    with RedisServer() as server:
        server.client.execute_command("ACL SETUSER app on >secret ~agentltl-guard:* +@all -@dangerous")
        url = server.url.replace("//", "//app:secret@")
        with pytest.raises(StoreError, match="CONFIG GET") as raised:
            Guard(ONCE, store=url)
        assert "secret" not in str(raised.value)
        guard = Guard(ONCE, store=url + ACCEPTING)
        assert [call(guard.session("a"), "deploy").allowed for _ in range(2)] == [True, False]
        assert list(guard.store.versions("session")) == ["session:a"]


def test_a_server_that_is_full_evicts_or_is_too_new(redis_server):
    with RedisServer("--maxmemory", "1") as server:
        assert "maxmemory" in refusal(server.url)
        server.client.config_set("maxmemory-policy", "allkeys-lru")
        with pytest.raises(StoreError, match="may evict"):
            Guard(ONCE, store=server.url + ACCEPTING)
    url = redis_server.emptied()
    redis_server.client.set("agentltl-guard:store", "3")
    assert "Upgrade" in refusal(url)


@pytest.mark.parametrize("row", ["", "main"])
def test_a_lost_or_changed_field_is_noticed(redis_server, row):
    url, client, key = redis_server.emptied(), redis_server.client, "agentltl-guard:session:a"
    call(Guard(ONCE, store=url).session("a"), "deploy")
    client.hset(key, row, client.hget(key, row)[:-1])
    assert "corrupt" in refusal(url)
    client.hdel(key, row)
    assert "corrupt" in refusal(url)


def test_a_call_whose_answer_is_lost_counts_once_even_if_another_worker_wrote_meanwhile(redis_server, link):
    session, other = (Guard(THRICE, store=url).session("a") for url in (link.url, redis_server.url))
    call(session, "ls")
    link.instead_of_answering = lambda: call(other, "deploy")
    assert call(session, "deploy").allowed
    assert session.running() == []
    assert [call(other, "deploy").allowed for _ in range(2)] == [True, False]


def test_a_call_that_was_committed_but_refused_is_taken_back(redis_server, link):
    session, other = (Guard(ONCE, store=url).session("a") for url in (link.url, redis_server.url))
    call(session, "ls")
    link.instead_of_answering = lambda: setattr(link, "is_down", True)
    assert "cannot be used" in session.begin("deploy").message
    assert not other.check("deploy").allowed
    link.is_down = False
    wait_until(lambda: other.check("deploy").allowed)
    assert session.begin("deploy").allowed


def test_a_paused_server_does_not_commit_a_call_that_was_refused_meanwhile():
    with RedisServer() as server:
        guard = Guard(ONCE, store=f"{server.url}?socket_timeout=0.2")
        session = guard.session("a")
        call(session, "ls")
        guard.store.retries.add = lambda *_: None  # as if the worker had then left
        server.process.send_signal(signal.SIGSTOP)
        assert "cannot be used" in session.begin("deploy").message
        server.process.send_signal(signal.SIGCONT)
        other = Guard(ONCE, store=server.url).session("a")
        assert other.running() == []
        assert other.begin("deploy").allowed


def test_it_takes_the_applications_url_and_any_number_of_threads(redis_server):
    url = redis_server.emptied()
    guard = Guard(ONCE, store=f"{url}?decode_responses=True")
    redis_server.client.client_pause(300)  # so that every thread needs a connection at once
    with ThreadPoolExecutor(150) as pool:
        assert all(pool.map(lambda number: call(guard.session(str(number)), "deploy").allowed, range(150)))
    with pytest.raises(StoreError, match="no Redis URL"):
        Guard(ONCE, store=f"{url}?nonsense=1")
