"""The other commands hand over to `solve` where they have no sure answer."""

import shlex

import pytest


def test_run_ends_with_the_line_to_paste_after_an_import_that_it_cannot_explain(project):
    project.install("plots", "1.0", {"plots.py": "from json import gone"})
    project.write("import plots")
    ran = project.whycuda("run", "--", *project.command)
    assert shlex.split(ran.stderr.splitlines()[-1])[1:] == [
        "-m",
        "whycuda",
        "solve",
        "--",
        *project.command,
    ]


@pytest.mark.parametrize(
    "program", ["import plots; plots.draw()", "exit('fatal: the solver is not licensed')"]
)
def test_run_ends_with_solve_after_an_unknown_error_of_a_package_or_a_tool(project, program):
    project.install("plots", "1.0", {"plots.py": "def draw(): raise RuntimeError('no canvas')"})
    project.write(program)
    assert "whycuda solve -- " in project.whycuda("run", "--", *project.command).stderr


@pytest.mark.parametrize(
    "program", ["1 / 0", "import argparse; argparse.ArgumentParser().error('no')"]
)
def test_run_adds_nothing_to_a_plain_bug(project, program):
    project.write(program)
    assert "whycuda" not in project.whycuda("run", "--", *project.command).stderr.splitlines()[-1]


@pytest.mark.parametrize("command", ["check", "fix"])
def test_a_report_without_a_fault_ends_with_solve(project, command):
    machine = ("--gpu", "8.0", "--driver", "570.86")
    ran = project.whycuda(command, "--python", project.env.python, *machine)
    assert ran.stdout.splitlines()[-1].endswith(" -m whycuda solve -- YOUR_COMMAND")
    assert "--python" not in ran.stdout  # it has been given


def test_explain_ends_with_solve_after_an_error_that_it_does_not_know(project):
    ran = project.whycuda("explain", "ImportError: cannot import name 'cached' from 'hub'")
    assert ran.stdout.splitlines()[-1].endswith(" -m whycuda solve -- YOUR_COMMAND")
