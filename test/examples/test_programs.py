"""Each example, run as its first lines say, prints what examples/README.md shows."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("name", "folder", "command"),
    [
        ("helpdesk", ".", [sys.executable, "helpdesk.py"]),
        ("shop", ".", [sys.executable, "shop.py"]),
        ("library", "library", ["psql", "library", "-X", "-qAtf", "library.sql"]),
    ],
)
def test_output(name: str, folder: str, command: list[str]) -> None:
    readme = (EXAMPLES / "README.md").read_text("utf-8")
    shown = re.search(rf"^\$ createdb {name} .*?\n(.+?)^```", readme, re.MULTILINE | re.DOTALL)
    assert shown
    subprocess.run(["dropdb", "--if-exists", name], check=True)
    subprocess.run(["createdb", name], check=True)
    result = subprocess.run(command, cwd=EXAMPLES / folder, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, shown[1]), result.stderr
    assert "WARNING" not in result.stderr
