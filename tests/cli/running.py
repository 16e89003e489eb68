"""The `rsindep` command in the test's own process, which spares a second of imports each time."""

import json

from typer.testing import CliRunner

from rsindep.cli.main import app


def cli(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), env={"COLUMNS": "80"})
    assert result.exit_code == status, result.stderr or result.exception
    assert result.exception is None or isinstance(result.exception, SystemExit), result.exception
    return result


def as_json(*arguments):
    return json.loads(cli(*arguments, "--json").stdout)
