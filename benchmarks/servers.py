"""A Redis server of our own on loopback, for benchmarks and tests."""

import shutil
import socket
import subprocess
import tempfile
import time


def redis_program() -> str | None:
    return shutil.which("redis-server") or shutil.which("valkey-server")


class RedisServer:
    def __init__(self, *options: str) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url, self.options = f"redis://127.0.0.1:{self.port}", options
        self.folder = tempfile.TemporaryDirectory()

    def __enter__(self) -> "RedisServer":
        import redis

        place = ["--bind", "127.0.0.1", "--port", str(self.port), "--dir", self.folder.name, "--save", ""]
        durable = ["--appendonly", "yes", "--appendfsync", "always"]  # a later option overrides an earlier one
        command = [str(redis_program()), *place, *durable, *self.options]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        self.client = redis.Redis.from_url(self.url)
        for _ in range(500):
            try:
                self.client.ping()
                return self
            except redis.ConnectionError:
                time.sleep(0.02)
        raise RuntimeError("The Redis server did not start.")

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def emptied(self) -> str:
        self.client.flushall()
        return self.url
