"""The wheel on the oldest and the newest Python, installed without a compiler."""

import json
import subprocess
import sys

import pytest

from tests.beds import ROOT, conda_bed, run
from tests.environments import env, nvjitlink, torch_template  # noqa: F401

pytestmark = pytest.mark.stacks

UV = (sys.executable, "-m", "uv", "--quiet")
SUPPOSE = ("--gpu", "8.0", "--driver", "550.54")


@pytest.mark.parametrize(
    ("version", "resolution"), [("3.10", "lowest-direct"), ("3.15", "highest")]
)
def test_the_wheel_finds_repairs_and_explains(env, tmp_path, version, resolution):  # noqa: F811
    python, prefix = conda_bed(f"python-{version}", f"python={version}"), tmp_path / "installed"
    run(*UV, "build", "--wheel", "--out-dir", tmp_path, ROOT)
    run(*UV, "venv", "--python", python, prefix)
    install = (*UV, "pip", "install", "--python", prefix, "--no-build")
    run(*install, "--resolution", resolution, "-r", ROOT / "pyproject.toml")
    run(*install, "--no-deps", *tmp_path.glob("*.whl"))
    (env.home / "click.py").write_text("raise ImportError('too old')")
    env.variables |= {
        "LD_LIBRARY_PATH": str(nvjitlink(env.home / "old", 2).parent),
        "PYTHONPATH": str(env.home),
        "PYTHONWARNINGS": "error",
        "WHYCUDA_DEBUG": "1",
    }

    def whycuda(*words, status):
        command = [prefix / "bin/whycuda", *words]
        done = subprocess.run(command, env=env.variables, cwd=env.home, capture_output=True)
        assert done.returncode == status, done.stderr
        return done.stdout.decode()

    whycuda("--help", status=0)  # imports every command
    target = ("--python", env.prefix, *SUPPOSE)
    whycuda("snapshot", *target, "-o", "saved.json", status=0)
    assert 'class="edge error"' in whycuda("--from", "saved.json", "--html", status=1)
    whycuda("run", "--report", "run.json", "--", env.python, "-c", "import torch", status=1)
    report = json.loads((env.home / "run.json").read_text())
    assert report["findings"][0]["cause"] == "library-shadowed"
    whycuda("fix", *target, "--yes", status=0)
    assert env.imports()
    whycuda("undo", status=0)
    assert not env.imports()
