"""Changes that make a failure go out of sight, and must not pass for repairs."""

import pytest

pytestmark = pytest.mark.usefixtures("safe_isolation")


@pytest.mark.parametrize("command", ["env/bin/python work.py", "bash job.sh"])
def test_a_variable_that_asks_for_the_failing_work_is_not_taken_away(project, command):
    project.write("""
        import os
        if os.environ.get("EVALUATE"):
            print([][0])
    """)
    project.write("print([][0])", "score.py")
    project.write('if [ -n "$EVALUATE" ]; then env/bin/python score.py; fi', "job.sh")
    project.command, project.variables["EVALUATE"] = command.split(), "1"
    report = project.solve("--yes")
    assert (report["outcome"], report["repair"]) == ("unsolved", None)
    assert report["findings"][-1]["summary"].endswith("it passes without EVALUATE")
    assert "then skips" in report["findings"][-1]["evidence"][0]["text"]


@pytest.mark.parametrize(
    ("launcher", "outcome"), [({}, "repaired"), ({"SLURM_STEP_ID": "0"}, "unsolved")]
)
def test_a_launchers_variable_goes_only_where_there_is_no_launcher(project, launcher, outcome):
    project.write("""
        import os
        def meet_the_others(): raise RuntimeError("rendezvous failed")
        if "WORLD_SIZE" in os.environ:
            meet_the_others()
    """)
    project.variables |= {"WORLD_SIZE": "2", **launcher}
    assert project.solve("--yes")["outcome"] == outcome


def test_a_module_whose_absence_skips_the_failing_work_is_not_taken_away(project):
    project.write("rows = []", "tools/plots.py")
    project.write("try: import plots\nexcept ImportError: exit()\nprint(plots.rows[0])")
    project.variables["PYTHONPATH"] = str(project.folder / "tools")
    report = project.solve("--yes")
    assert (report["status"], report["repair"]) == (1, None)
    assert "then skips" in report["findings"][-1]["evidence"][0]["text"]


@pytest.mark.parametrize(
    "program",
    [
        "def share(n):\n return 1 / n\nshare(1)\nos.environ['OUT_DIR']\nshare(0)",
        "for n in (1, 0):\n 1 / n\n os.environ['OUT_DIR']",
    ],
)
def test_an_earlier_failure_is_no_progress_though_the_line_has_run_once(project, program):
    project.write(f"import os\n{program}")
    project.variables["OUT_DIR"] = "results"
    assert project.solve("--yes")["outcome"] == "program-bug"


def test_a_later_turn_of_a_loop_is_progress(project):
    project.write("import os\nfor n in (1, 0):\n 1 / n\n int(os.environ.get('WORKERS', 1))")
    project.variables["WORKERS"] = "many"
    assert project.solve()["findings"][0]["subject"] == "WORKERS"


def test_the_users_folder_of_modules_is_not_imported_again_without_isolation(project):
    project.write("open('log', 'a').write('x')", "tools/report.py")
    project.write("from tools.report import absent")
    project.variables |= {"PYTHONPATH": str(project.folder), "WHYCUDA_ISOLATION": "none"}
    project.solve("--yes")
    assert (project.folder / "log").read_text() == "x"
