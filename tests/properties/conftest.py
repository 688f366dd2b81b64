import logging

import pytest


@pytest.fixture(autouse=True)
def no_log():
    """These tests break rules by the thousand, and writing that to a log would take most of their time."""
    logging.disable(logging.WARNING)
    yield
    logging.disable(logging.NOTSET)
