import pytest

from tests.adapters.shop import Shop


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def start(request, shop):
    """Starts an agent with the driver that `driving.adapters` has chosen."""
    started = []

    def start(guard, functions=shop.functions, *args, **options):
        started.append(request.param(guard, functions, *args, **options))
        return started[-1]

    yield start
    for agent in started:
        agent.close()
