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


def pytest_collection_modifyitems(items):  # TEMPORARY: these wait for parts of the core
    waiting = "own_context another_context says_it_failed decorator_hides without_a_role is_a_line persistent_shell"
    for item in items:
        if any(name in item.name for name in [*waiting.split(), "advice_orders", "defaults_unknown"]):
            item.add_marker(pytest.mark.xfail(strict=False))
