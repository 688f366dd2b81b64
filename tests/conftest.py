import logging
from pathlib import Path

import pytest

from benchmarks.servers import RedisServer, redis_program

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(autouse=True)
def usual_log_level():
    """Some commands set the level, and tests run them in this process."""
    yield
    logging.getLogger("agentltl_guard").setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def shared():
    """The folder of acceptance cases and public traces, which lies beside the project."""
    if not SHARED.is_dir():
        pytest.skip("../shared is absent")
    return SHARED


@pytest.fixture(scope="session")
def redis_server():
    if redis_program() is None:
        pytest.skip("neither redis-server nor valkey-server is installed")
    with RedisServer() as server:
        yield server


@pytest.fixture(params=["sqlite", "redis"])
def store(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'guard.db'}"
    return request.getfixturevalue("redis_server").emptied()
