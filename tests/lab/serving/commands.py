"""The commands, called in the test's own process."""

import json

from typer.testing import CliRunner

from rpa_lab.cli import build_app


def rpa(*arguments, typed=None):
    """A user's mistake is raised."""
    result = CliRunner().invoke(build_app(), list(map(str, arguments)), input=typed, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def as_json(*arguments, typed=None):
    return json.loads(rpa(*arguments, "--json", typed=typed).stdout)
