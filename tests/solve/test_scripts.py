"""Faults that lie between a command and its Python: in scripts, console scripts and notebooks."""

import os
import shutil

import pytest

from tests.libraries import build, needs_compiler
from tests.repair.environments import Environment
from tests.solve.test_commands import failure_of
from tests.solve.test_tools import first, write_program

isolated = pytest.mark.usefixtures("safe_isolation")
MAIN = {"gdown.py": "def main(): pass"}


def activate(project):
    project.variables["VIRTUAL_ENV"] = str(project.env.root)
    project.variables["PATH"] = f"{project.env.root}/bin:{os.defpath}"


def run_as_script(project, text):
    project.write(text, "train.sh")
    project.command = ["bash", "train.sh"]


@pytest.mark.parametrize(
    ("script", "blamed"),
    [
        ("python prepare.py; python train.py", "prepare.py"),
        ("python prepare.py || echo without it; python work.py", None),
        ("if ! python prepare.py; then echo without it; fi; python work.py", None),
        ("python prepare.py || echo it failed", "prepare.py"),
        ("python refuse.py | tee log", "refuse.py"),
        ("python refuse.py; python work.py", None),
        ("PYTHONPATH=. python prepare.py | tee log", "prepare.py"),
        ("PYTHONPATH=. python survive.py | tee log", None),
        ("python9 work.py | tee log", "train.sh"),
        ("no-such-module load cuda; python work.py", None),
        ("python -c 'import absent' || true; no-such-tool", "train.sh"),
    ],
)
def test_which_step_of_a_script_has_failed(project, script, blamed):
    activate(project)
    project.write("pass")
    project.write("import absent", "prepare.py")
    project.write("open('prepared.csv')", "train.py")
    project.write("import sys; sys.exit(2)", "refuse.py")
    project.write("import traceback\ntry: 1 / 0\nexcept: traceback.print_exc()", "survive.py")
    project.write(script, "train.sh")
    failure = failure_of(project, "bash", "train.sh")
    words = failure and (failure.place.file if failure.place else failure.process.arguments[-1])
    assert (words and os.path.basename(words)) == blamed


@needs_compiler
def test_a_program_that_the_loader_refuses_behind_tee_has_failed(project):
    gone = build(project.folder / "libgone.so")
    build(project.folder / "sim", "int main() {}", needs=[gone], program=True)
    gone.unlink()
    assert "libgone.so" in failure_of(project, "bash", "-c", "./sim | tee log").words


def test_the_error_of_a_kernel_that_lives_on_is_the_failure(project):
    kernel = """if True:
        import os, sys, traceback
        try: exec(compile("import absent", f"/cells_{os.getpid()}/1.py", "exec"))
        except ImportError: traceback.print_exc(file=sys.stdout)"""
    runner = """if True:
        import subprocess, sys
        raise RuntimeError(subprocess.check_output([sys.executable, "-m", "kernel"], text=True))"""
    project.install("notebooks", "1.0", {"kernel.py": kernel, "runner.py": runner})
    failure = failure_of(project, str(project.env.python), "-m", "runner")
    assert (failure.errors[0].module, str(failure.place)) == ("absent", "/cells/1.py:1")


@isolated
def test_a_missing_console_script_is_installed_though_its_work_needs_the_network(project):
    activate(project)
    fetch = "def main(): raise OSError('Network is unreachable')"
    project.publish("gdown", "1.0", {"gdown.py": fetch}, scripts="gdown = gdown:main")
    run_as_script(project, "gdown weights")
    report = project.solve("--yes")
    assert (report["outcome"], first(report)["subject"]) == ("partly-repaired", "gdown")


@isolated
def test_a_command_whose_python_was_moved_is_installed_again(project):
    project.install("gdown", "1.0", MAIN, scripts="gdown = gdown:main")
    write_program(project.env.root / "bin/gdown").write_text("#!/old/place/env/bin/python\n")
    with (project.env.site / "gdown-1.0.dist-info/RECORD").open("a") as record:
        record.write("../../../bin/gdown,,\n")
    project.command = ["env/bin/gdown"]
    assert "/old/place/env/bin/python" in first(project.solve("--yes"))["summary"]
    assert project.works()


@isolated
def test_the_package_of_a_missing_main_module_is_installed(project):
    project.publish("gdown", "1.0", MAIN)
    project.command = [str(project.env.python), "-m", "gdown"]
    assert first(project.solve_and_undo())["subject"] == "gdown"


@isolated
def test_a_console_script_of_another_environment_comes_into_the_active_one(project):
    other, tool = Environment(project.home / "other"), {"gdown.py": "def main(): import arrays"}
    project.publish("gdown", "1.0", tool, scripts="gdown = gdown:main")
    write_program(other.root / "bin/gdown").write_text(f"#!{other.python}\nimport arrays")
    project.install("arrays", "1.0", {"arrays.py": ""})
    activate(project)
    project.variables["PATH"] += f":{other.root}/bin"
    run_as_script(project, "gdown")
    assert first(project.solve_and_undo())["subject"] == "gdown"


@isolated
def test_a_program_that_a_script_lacks_is_linked_into_the_environment(project):
    activate(project)
    write_program(project.home / "tools/bin/mesher")
    run_as_script(project, "mesher")
    assert first(project.solve_and_undo())["cause"] == "program-missing"


@isolated
def test_nothing_is_installed_where_a_script_fails_to_activate_its_environment(project):
    project.variables["PATH"] = f"{Environment(project.home / 'base').root}/bin:{os.defpath}"
    project.install("einops", "1.0", {"einops.py": ""})
    project.write("import einops")
    run_as_script(project, "conda activate ./env\npython work.py")
    report = project.solve("--yes")
    assert (report["outcome"], report["repair"]) == ("found", None)
    assert first(report)["summary"].startswith("the script fails to activate")


@isolated
def test_windows_line_ends_are_named(project):
    write_program(project.folder / "train.sh").write_bytes(b"#!/bin/bash\r\ntrue\r\n")
    project.command = ["./train.sh"]
    (line,) = first(project.solve())["remedies"][0]["commands"]
    assert project.run(["bash", "-c", f"{line} && ./train.sh"]).returncode == 0


@isolated
@pytest.mark.skipif(
    not all(shutil.which(it, path=os.defpath) for it in ("cmake", "make")), reason="needs CMake"
)
def test_a_package_that_cmake_does_not_find(project):
    project.write("", "deps/lib/cmake/Solver/SolverConfig.cmake")
    project.write("project(a NONE)\nfind_package(Solver REQUIRED)", "CMakeLists.txt")
    project.write("import subprocess\nsubprocess.check_call(['cmake', '-B', 'build'])")
    report = project.solve("--yes")
    assert (report["outcome"], first(report)["subject"]) == ("repaired", "Solver")


@isolated
def test_a_program_that_is_missed_in_a_pipe_comes_from_an_earlier_release(project):
    code = {"depot.py": "def main(): print('weights')"}
    project.publish("depot-hub", "1.5", code, scripts="depot-cli = depot:main")
    project.publish("depot-hub", "2.0", code, scripts="dp = depot:main")
    project.install("depot-hub", "2.1", code, scripts="dp = depot:main")
    with (project.env.site / "depot_hub-2.1.dist-info/RECORD").open("a") as record:
        record.write("../../../bin/dp,,\n")
    activate(project)
    run_as_script(project, 'found=$(depot-cli | tail -n 1)\ntest -n "$found"')
    summary = first(project.solve("--yes"))["summary"]
    assert summary == "the command runs `depot-cli`, which depot-hub 2.1 does not have"
    assert project.works()
