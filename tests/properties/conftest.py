import logging
import random

import pytest

from tests.properties.playing import keep_house_often


@pytest.fixture(autouse=True)
def no_log():
    """These tests break rules by the thousand, and writing that to a log would take most of their time."""
    logging.disable(logging.WARNING)
    yield
    logging.disable(logging.NOTSET)


@pytest.fixture
def seeded(monkeypatch):
    """Gives so many seeded generators. Under every other one, housekeeping that is rare is done at every chance."""

    def generators(count):
        for seed in range(count):
            with monkeypatch.context() as patch:
                if seed % 2:
                    keep_house_often(patch)
                yield random.Random(seed)

    return generators
