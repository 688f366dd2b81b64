import pytest
from typer.main import get_command
from typer.testing import CliRunner

from agentltl_guard.cli.app import app


@pytest.mark.parametrize("name", sorted(get_command(app).commands))
def test_every_command_has_help(name):
    printed = CliRunner().invoke(app, [name, "--help"], catch_exceptions=False)
    assert printed.exit_code == 0
    assert "Usage:" in printed.output
