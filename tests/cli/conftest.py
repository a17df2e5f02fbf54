import pytest
from click.testing import CliRunner

from inspector.cli import main


@pytest.fixture
def mrtr():
    """Runs a command in this process, and checks its exit code."""

    def run(*args, code=0):
        result = CliRunner().invoke(main, [str(each) for each in args], catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run
