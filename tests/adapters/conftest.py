import pytest

from tests.adapters.shop import Shop


@pytest.fixture
def shop():
    return Shop()
