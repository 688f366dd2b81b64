import agentltl_guard
from docs import write_api


def test_the_api_page_is_current_and_has_every_export():
    page = write_api.page()
    assert [name for name in agentltl_guard.__all__ if f"### {name}\n" not in page] == []
    assert write_api.PAGE.read_text("utf-8") == page, "Run `uv run python -m docs.write_api`."
