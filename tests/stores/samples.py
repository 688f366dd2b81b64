"""Write a sample of the stored format: `python -m tests.stores.samples FOLDER`.

The folder needs only its policy.yaml. Beside the stored data goes verdicts.json, which holds what the code that wrote
it decided next. This uses only the public interface, so that it can be run under any release.
"""

import json
import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from agentltl_guard import Guard
from benchmarks.servers import RedisServer
from tests.support import Clock, broken, call

PAST = [
    ("deploy", {}), ("redeploy", {}), ("mail", {"to": ["ann", "bob"]}), ("sms", {"to": 1}), ("sms", {"to": 1}),
    ("sms", {"to": 2}), ("sms", {"to": 2}), ("unlock", {"to": 2}), ("pay", {"to": "a", "amount": 0.1}),
    ("profile", {"user": "-7"}), ("profile", {}), ("touch", {"path": "./a.py"}), ("touch", {"path": "/srv//b.py"}),
    ("wipe", {"path": "x"}), ("wipe", {"path": "x"}), ("append", {"path": "./log", "size": 6}),
    ("read", {"path": "old"}), ("checkout", {}), ("read", {"path": "é"}), ("read", {"path": "src/../b.py"}),
    *[("read", {"path": f"src/{number}.py"}) for number in range(70)],
    ("test_file", {"path": "a.py"}), ("test_file", {"path": "b.py"}), ("edit", {"path": "b.py"}),
    ("upgrade", {"env": "staging", "chart": "web", "version": 2}), ("test", {}), ("open", {"id": 1}),
    ("open", {"id": 2}), ("close", {"id": 2}), ("change", {"file_path": "./notes"}), ("review", {"by": "x"}),
    ("lint", {"path": "./c.py"}), ("seal", {"box": 1}), ("reboot", {}), ("hurry", {}), ("hurry", {}),
    ("spend", {"amount": 50}), ("Bash", {"command": "pytest"}), ("refund_order", {"order_id": 1, "amount": 30}),
]  # fmt: skip
RUNNING = [
    ("backup", {}), ("dump", {"table": "t"}), ("reindex", {}), ("edit", {"path": "a.py"}),
    ("Bash", {"command": "sed -i s/a/b/ f && pytest"}), ("refund_order", {"order_id": 1, "amount": 30}),
]  # fmt: skip
HELD = [
    ("pay", {"to": "a", "amount": 0.1}), ("profile", {"user": 8}), ("spend", {"amount": 30}),
    ("append", {"path": "./log", "size": 3}), ("save", {"file_path": "./notes"}), ("alarm", {}),
]  # fmt: skip
PROBES = [
    ("deploy", {}), *[("mail", {"to": to}) for to in ("bob", "cy")], *[("sms", {"to": to}) for to in (1, 2)],
    *[("pay", {"to": "a", "amount": amount}) for amount in (0.1, 0.2, 0.3)],
    *[("profile", arguments) for arguments in ({"user": "-7"}, {"user": 8}, {"user": 9}, {})],
    *[("touch", {"path": path}) for path in ("./a.py", "/srv//b.py", "c.py")],
    *[("wipe", {"path": path}) for path in "xy"], *[("append", {"path": "./log", "size": n}) for n in (1, 4, 5)],
    *[("write", {"path": path}) for path in ("old", "é", "src/../b.py", "src/69.py", "src/70.py")],
    *[("ship", {"path": path}) for path in ("a.py", "b.py")],
    *[("upgrade", {"env": "prod", "chart": "web", "version": version}) for version in (2, 3)],
    *[("cancel", {"id": id}) for id in (1, 2)], ("push", {}), ("refund", {}), ("Bash", {"command": "git commit"}),
    ("migrate", {}), *[("alter", {"table": table}) for table in "tu"], ("quote", {"currency": "USD"}), ("merge", {}),
    ("publish", {}), *[("fill", {"box": box}) for box in (1, 2)], ("reboot", {}), ("wire", {"amount": 5}),
    ("wire", {"amount": 6}), ("hurry", {}), *[("spend", {"amount": n}) for n in (20, 50, 51)], ("compact", {}),
    *[("refund_order", {"order_id": 1, "amount": n}) for n in (40, 41)], ("invite", {"to": "dee@x.org"}),
    ("invite", {"to": "eve@x.org"}),
]  # fmt: skip


def guard_of(folder, clock=None, **options):
    return Guard.from_file(folder / "policy.yaml", clock=clock or Clock(), **options)


def make_history(guard):
    has_context = getattr(guard.policy, "context", ())
    session = guard.session("sample", **({"context": {"user_id": "u1"}} if has_context else {}))
    session.observe("verified")
    session.observe("user", {"text": "Invite dee@x.org."})
    call(session, "get", {"status": "pending"}, id=1)
    call(session, "get_order", {"id": 1, "user_id": "u1", "total": 100})
    for tool, arguments in PAST:
        call(session, tool, **arguments)
    for tool, arguments in RUNNING:
        assert session.begin(tool, arguments).allowed
    session.approve(session.begin("wire", {"amount": 5}))
    session.note("kept", {"by": ["an adapter"]})
    assert all(session.begin_turn(HELD))
    return session


def go_on(session, clock):
    """The verdicts as the session ends its calls and time passes."""
    verdicts = []

    def probe(moment):
        for tool, arguments in PROBES:
            decision = session.check(tool, arguments)
            verdicts.append(f"{moment}: {tool} {arguments}: {decision.action} {broken(decision)}")

    probe("as stored")
    *running, pay, profile, spend, append, save, alarm = session.running()
    session.release(alarm)
    session.release(pay)
    probe("two calls released")
    for decision in (profile, spend, append):
        session.end(decision, error="declined")
    for decision in (*running, save):
        session.end(decision)
    call(session, "approve", by="x")
    call(session, "format", path="./c.py")
    probe("all ended")
    verdicts.append(f"owed: {broken(session.end_turn())}, note: {session.note('kept')}")
    session.begin("wire", {"amount": 5})
    clock.now += 2 * 3600
    probe("two hours later")
    clock.now += 2 * 86400
    verdicts.append(f"overdue: {broken(call(session, 'report'))}")
    probe("two days later")
    return verdicts


def load(folder, store, redis_client):
    """Put a sample into an empty store."""
    if store.startswith("sqlite"):
        with closing(sqlite3.connect(store.removeprefix("sqlite:///"))) as database:
            database.executescript((folder / "sqlite.sql").read_text("utf-8"))
        return
    for key, value in json.loads((folder / "redis.json").read_text("utf-8")).items():
        if isinstance(value, str):
            redis_client().set(key, value)
        else:
            redis_client().hset(key, mapping=value)


def sqlite_dump(path):
    with closing(sqlite3.connect(path)) as database:
        names = ("application_id", "user_version")
        pragmas = [f"PRAGMA {name} = {database.execute(f'PRAGMA {name}').fetchone()[0]};" for name in names]
        return "\n".join([*pragmas, *database.iterdump(), ""])


def redis_dump(client):
    """Without the log of commits, which matters only to workers that have seen them."""
    dump = {key.decode(): client.get(key).decode() for key in client.scan_iter(_type="string")}
    for key in client.scan_iter(_type="hash"):
        dump[key.decode()] = {name.decode(): text.decode() for name, text in client.hgetall(key).items()}
    return dump


def write_sample(folder):
    def write_json(name, data):
        (folder / name).write_text(json.dumps(data, indent=0) + "\n", "utf-8")

    with tempfile.TemporaryDirectory() as scratch, RedisServer() as server:
        clock, later_clock = Clock(), Clock()
        session = make_history(guard_of(folder, clock, store=f"sqlite:///{scratch}/db"))
        make_history(guard_of(folder, store=server.url))
        (folder / "sqlite.sql").write_text(sqlite_dump(f"{scratch}/db"), "utf-8")
        write_json("redis.json", redis_dump(server.client))
        write_json("snapshot.json", session.snapshot())
        restored = guard_of(folder, later_clock).restore(session.snapshot())
        write_json("verdicts.json", {"store": go_on(session, clock), "snapshot": go_on(restored, later_clock)})


if __name__ == "__main__":
    sample = Path(sys.argv[1]).resolve()
    os.chdir("/")  # relative paths are stored as absolute ones
    write_sample(sample)
