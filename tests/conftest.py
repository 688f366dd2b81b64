from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of acceptance cases and public traces, which lies beside the project."""
    if not SHARED.is_dir():
        pytest.skip("../shared is absent")
    return SHARED
