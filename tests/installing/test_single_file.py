"""whycuda.pyz, started by the broken environment's own Python or by any other."""

import json
import os
import shutil
import sys

import pytest

from tests.beds import conda_bed
from tests.plug_ins.installations import declaration, plug_in_wheel

pytestmark = pytest.mark.stacks

CHECK = ("check", "--gpu", "8.0", "--driver", "570.86", "--json")
BROKEN = "raise SystemExit('the copy of the target was imported')"
SURROUNDINGS = "import os, sys; print(sorted(os.environ.items()), sys.path)"


def report(project, *words):
    done = project.run([*words, *CHECK])
    assert done.stdout.startswith("{"), done.stderr
    return json.loads(done.stdout)


def unpacked(project):
    return list(project.home.glob(".cache/whycuda/unpacked/*"))


@pytest.mark.parametrize("version", ["3.10", "3.15"])
def test_the_oldest_and_newest_python_run_it(pyz, project, version):
    python = conda_bed(f"python-{version}", f"python={version}") / "bin/python"
    project.variables["PYTHONWARNINGS"] = "error"
    assert f"Python {version}" in report(project, python, pyz)["target"]


def test_a_python_that_is_no_environment_examines_the_active_one(pyz, project):
    python = os.path.realpath(sys.executable)
    if os.path.exists(f"{sys.base_prefix}/conda-meta"):
        pytest.skip("this Python is conda's")
    project.variables["VIRTUAL_ENV"] = str(project.env.root)
    assert str(project.env.root) in report(project, python, pyz)["target"]


def test_an_environment_that_starts_it_is_examined_and_supplies_only_plug_ins(pyz, project):
    declared = declaration("solver", 'loads = [{ library = "libcufft.so.11" }]')
    project.env.install(plug_in_wheel(project.home, "solver", {"system.toml": declared}))
    project.install("solver", "1.0", {"solver/__init__.py": ""})
    project.install("click", "0.1", {"click.py": "", "early.pth": "import click"})
    project.install("msgspec", "0.1", {"msgspec.py": BROKEN})
    for name in ("psutil", "zipfile", "json"):
        project.write(BROKEN, f"old/{name}.py")
    project.variables["PYTHONPATH"] = str(project.folder / "old")
    found = report(project, project.env.python, pyz)
    assert str(project.env.root) in found["target"]
    assert [it["system"] for it in found["systems"]] == ["solver"]


def test_with_no_home_it_leaves_nothing_and_the_command_sees_nothing(pyz, project):
    project.home.rmdir()
    command = (project.env.python, "-c", SURROUNDINGS)
    through = project.run([project.env.python, pyz, "run", "--", *command])
    assert (through.stdout, through.returncode) == (project.run(command).stdout, 0), through.stderr
    assert not project.home.exists() and not os.listdir(project.variables["TMPDIR"])


def test_many_starts_at_once_share_one_copy_which_is_mended_if_a_file_goes(pyz, project):
    words = [sys.executable, pyz, "--version"]
    for process in [project.start(words) for _ in range(3)]:
        assert process.communicate()[0].startswith("whycuda, version")
    (folder,) = unpacked(project)
    (folder / "click/core.py").unlink()
    assert project.run(words).returncode == 0
    assert unpacked(project) == [folder] and (folder / "click/core.py").exists()


def test_a_copy_goes_once_it_is_neither_started_nor_running(pyz, project):
    wait = (sys.executable, "-c", "import time; print(flush=True); time.sleep(600)")
    with project.start([sys.executable, pyz, "run", "--", *wait]) as job:
        try:
            job.stdout.readline()
            (own,) = unpacked(project)
            running = own.rename(own.with_name("running"))  # as if another build had made it
            recent, old = (shutil.copytree(running, own.with_name(it)) for it in ("recent", "old"))
            for folder in (running, old):
                os.utime(folder / "in-use", (0, 0))
            assert project.run([sys.executable, pyz, "--version"]).returncode == 0
            assert set(unpacked(project)) == {own, running, recent}
        finally:
            job.terminate()


def test_a_repair_outlives_the_file_and_its_cache(pyz, project, safe_isolation):
    project.write('import os\nif os.environ.get("KERNEL_MODE"): raise RuntimeError("no image")')
    project.variables["KERNEL_MODE"] = "x"
    own = shutil.copy(pyz, project.home)
    solved = project.run([project.env.python, own, "solve", "--yes", "--", *project.command])
    assert solved.returncode == 0, solved.stderr
    os.remove(own)
    shutil.rmtree(project.home / ".cache")
    assert project.works()
