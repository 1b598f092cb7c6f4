"""A system from a site's folder is planned from the tables in the manual."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs/internals/tables.md"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "system.toml").write_text('id = "fast"\ntitle = "FastOps"')
    for name, table in re.findall(r"```toml\n# (\S+)(.*?)```", PAGE.read_text("utf-8"), re.S):
        (tmp_path / name).write_text(table)
    return tmp_path


def plan(folder, package):
    options = ("--python", sys.executable, "--gpu", "9.0", "--driver", "580.95", "--json")
    command = [sys.executable, "-m", "whycuda", "plan", package, *options]
    environ = {**os.environ, "WHYCUDA_SYSTEMS": str(folder)}
    return json.loads(subprocess.run(command, env=environ, capture_output=True).stdout)


def test_an_outside_table_is_planned_from(folder):
    assert "fastops[cuda12]==2.1.0" in plan(folder, "fastops")["commands"][-1]


def test_a_broken_table_is_reported_and_stops_no_other(folder):
    (folder / "install.toml").write_text('package = "fastops"')
    made = plan(folder, "torch")
    assert made["commands"]
    assert any("install.toml was passed over" in it["why"] for it in made["unchecked"])
