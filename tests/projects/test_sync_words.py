"""The command that a repair names for a project is one that its environment has."""

import pytest

from whycuda.model.observed.project import Project
from whycuda.model.observed.target import Target
from whycuda.repair.projects.editing import tool_of


@pytest.mark.parametrize(
    ("tool", "file", "target", "words"),
    [
        ("pip", "gpu.txt", {"installer": "pip"}, "pip install -r gpu.txt"),
        ("pip", "gpu.txt", {"installer": "uv"}, "uv pip install -r gpu.txt"),
        ("pip", "pyproject.toml", {"installer": "pip"}, "pip install ."),
        ("pip-tools", "gpu.in", {"installer": "uv"}, "uv pip sync gpu.txt"),
        ("conda", "env.yml", {"conda_tool": "micromamba"}, "micromamba env update -f env.yml"),
    ],
)
def test_it_is_the_environments_own_installer(tmp_path, tool, file, target, words):
    project = Project(tool=tool, file=str(tmp_path / file), lock=str(tmp_path / "gpu.txt"))
    python = Target(kind="python", executable="python", **target)
    assert tool_of(project, python).sync_words() == words
