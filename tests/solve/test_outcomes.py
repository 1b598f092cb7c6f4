"""What `solve` says when there is nothing to repair, and that it does no harm."""

import http.server
import json
import os
import signal
import sys
import threading

import psutil
import pytest

from tests.solve.test_variables import FAILS_ON_MODE
from whycuda.repair.packages.installers import without_routine

isolated = pytest.mark.usefixtures("safe_isolation")


def files_under(folder):
    return {path for path in folder.rglob("*") if "__pycache__" not in path.parts}


def test_a_command_that_works_runs_once(project):
    project.write("print('trained'); open('log', 'a').write('x')")
    ran = project.whycuda("solve", "--yes", "--", *project.command)
    assert (ran.returncode, ran.stdout) == (0, "trained\nThe command works.\n")
    assert (project.folder / "log").read_text() == "x"


@pytest.mark.parametrize(
    "words", [(), ("--", "no-such-program"), ("--budget", "0", "true"), ("-y", "--dry-run", "true")]
)
def test_a_wrong_call_has_status_2(project, words):
    ran = project.whycuda("solve", *words)
    assert (ran.returncode, ran.stdout) == (2, "")
    assert "Traceback" not in ran.stderr


@isolated
@pytest.mark.parametrize("slip", ["[][0]", "{}['gpu_version']"])
def test_a_plain_bug_is_called_one(project, slip):
    script = project.write(f"rows = []\nprint({slip})")
    before = files_under(project.folder)
    report = project.solve("--yes")
    assert (report["status"], report["outcome"]) == (1, "program-bug")
    assert [(it["cause"], it["subject"]) for it in report["findings"]] == [
        ("program-bug", f"{script}:2")
    ]
    assert len(report["trials"]) <= 5
    assert files_under(project.folder) == before


@isolated
def test_a_bug_behind_the_fault_is_no_success(project):
    project.write(f"{FAILS_ON_MODE}\n1 / 0")
    project.variables["KERNEL_MODE"] = "x"
    report = project.solve("--yes")
    assert (report["status"], report["outcome"]) == (1, "partly-repaired")
    assert "work.py:3" in report["summary"]
    assert "ZeroDivisionError" in project.run(project.command).stderr


@pytest.mark.parametrize(
    "fails", ["101010101010101010", "110101010101010101", "110110110110110110"]
)
def test_a_flaky_failure_gets_no_culprit(project, fails):
    project.write(f"""
        import os
        with open({str(project.home / "runs")!r}, "a+") as runs:
            count = runs.tell()
            runs.write("x")
        os.environ.get("KERNEL_MODE")
        if {fails!r}[count] == "1": raise RuntimeError("the loss is not a number")
    """)
    project.variables |= {"KERNEL_MODE": "x", "WHYCUDA_ISOLATION": "none"}
    report = project.solve("--yes", "--rerun")
    assert (report["status"], report["outcome"], report["repair"]) == (1, "flaky", None)
    assert [it["cause"] for it in report["findings"]] == ["flaky-failure"]


@isolated
@pytest.mark.parametrize("options", [(), ("--dry-run",)])
def test_without_a_yes_nothing_changes(project, options):
    project.write(FAILS_ON_MODE)
    project.variables["KERNEL_MODE"] = "x"
    before = files_under(project.folder)
    ran = project.whycuda("solve", *options, "--", *project.command)
    assert ran.returncode == 1
    assert "proven by experiment" in ran.stdout
    instead = " in place of --dry-run" * ("--dry-run" in options)
    assert ran.stdout.endswith(f"To make this change, run this again with --yes{instead}.\n")
    assert "trial 1  nothing changed" in ran.stderr
    assert files_under(project.folder) == before


@pytest.fixture
def server():
    posts = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(self.path)
            self.send_response(204)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as started:
        threading.Thread(target=started.serve_forever, args=(0.01,), daemon=True).start()
        yield started.server_port, posts
        started.shutdown()


@pytest.mark.parametrize("isolation", ["", "landlock", "none"])
def test_side_effects_happen_only_in_the_real_run(project, server, isolation):
    port, posts = server
    project.install("kernels", "1.0", {"kernels.py": FAILS_ON_MODE})
    project.write(f"""
        import contextlib, os, urllib.request
        open("checkpoint", "w").write(str(os.path.getsize("log")))
        open(os.path.abspath("log"), "a").write("x")
        with contextlib.suppress(OSError):
            urllib.request.urlopen("http://127.0.0.1:{port}/done", b"")
        import kernels
    """)
    log = project.write("", "log")
    project.variables |= {"KERNEL_MODE": "x"} | (
        {"WHYCUDA_ISOLATION": isolation} if isolation else {}
    )
    report = project.solve("--yes")
    assert (log.read_text(), (project.folder / "checkpoint").read_text()) == ("x", "0")
    assert posts == ["/done"]
    assert report["findings"][0]["subject"] == "KERNEL_MODE"
    ran_command = any(trial["ran"] == "command" for trial in report["trials"])
    assert report["status"] == (0 if ran_command else 1)
    assert not (ran_command and isolation == "none")
    assert project.works()


@isolated
def test_the_end_of_the_budget_is_reported(project):
    project.write(FAILS_ON_MODE)
    project.variables["KERNEL_MODE"] = "x"
    report = project.solve("--yes", "--budget", "0.000001")
    assert (report["status"], report["repair"]) == (1, None)
    assert "the time was up" in report["unchecked"][0]["why"]


@isolated
def test_trials_that_are_cut_short_prove_no_bug(project):
    project.write('import os, time\nint(os.environ.get("BATCH", 1))\ntime.sleep(600)')
    project.variables["BATCH"] = "auto"
    words = [sys.executable, "-m", "whycuda", "solve", "--json", *project.command]
    with project.start(words) as solving:
        next(line for line in solving.stderr if "trial 1" in line)
        solving.send_signal(signal.SIGINT)
        report = json.loads(solving.communicate()[0])
    assert (report["outcome"], report["findings"], report["ruled_out"]) == ("unsolved", [], [])


@isolated
def test_a_fault_that_comes_after_a_trial_was_stopped_is_mended_too(project):
    project.write("""
        import os, time
        int(os.environ.get("BATCH", 1))
        time.sleep(7 * ("SEED" in os.environ))
        int(os.environ.get("SEED", 1))
    """)
    project.variables |= {"BATCH": "auto", "SEED": "any"}
    report = project.solve("--yes")
    assert report["outcome"] == "repaired"
    assert [it["subject"] for it in report["findings"]] == ["BATCH", "SEED"]


@isolated
def test_a_hang_is_a_failure(project):
    project.write('import os, time\nif os.environ.get("WAIT_FOR"): time.sleep(600)')
    project.variables["WAIT_FOR"] = "rank 1"
    report = project.solve("--timeout", "0.7")
    assert report["findings"][0]["summary"] == "WAIT_FOR=rank 1 makes the command hang"
    assert "at work.py:2" in report["progress"]


@isolated
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_reports_and_leaves_nothing(project, number):
    project.write(f"{FAILS_ON_MODE}\nimport time\ntime.sleep(600)")
    project.variables["KERNEL_MODE"] = "x"
    before = files_under(project.folder.parent)
    with project.start(
        [sys.executable, "-m", "whycuda", "solve", "-y", *project.command]
    ) as solving:
        next(line for line in solving.stderr if "trial 1" in line)
        children = psutil.Process(solving.pid).children(recursive=True)
        os.kill(solving.pid, number)
        output, _ = solving.communicate()
    assert solving.returncode == 128 + number
    assert "The trials were interrupted" in output
    _, left = psutil.wait_procs(children, timeout=20)
    assert [it for it in left if it.status() != psutil.STATUS_ZOMBIE] == []
    assert {
        it for it in files_under(project.folder.parent) - before if "state" not in it.parts
    } == set()


@isolated
def test_a_hang_that_nothing_mends_ends_with_the_next_steps(project):
    project.write("import threading\nthreading.Event().wait()")
    summary = project.solve("--timeout", "0.7", "--budget", "0.000001")["summary"]
    assert "--budget 5." in summary and "--timeout" in summary and "--markdown" in summary
    assert "Look at work.py:2, where it hung, in a call that leads to /" in summary


@isolated
@pytest.mark.skipif(os.path.exists("/dev/nvidiactl"), reason="needs a machine without a GPU")
def test_no_download_is_offered_for_want_of_a_gpu(project):
    error = "RuntimeError('Found no NVIDIA driver on your system.')"
    project.install("kernels", "1.0", {"kernels.py": f"raise {error}"})
    project.write("import kernels")
    report = project.solve("--dry-run")
    first = report["findings"][0]
    if (first["cause"], first["certainty"]) != ("gpu-absent", "proven"):
        pytest.skip("this machine's files do not prove that it has no GPU")
    assert "download" not in str(report["unchecked"]) + report["summary"]


@isolated
@pytest.mark.skipif(sys.platform != "linux", reason="only glibc's loader keeps a log")
def test_the_lack_of_a_gpu_is_not_blamed_for_a_program_that_sought_none(project):
    ran = project.whycuda("solve", "--json", "--", "grep", "word", "no-such-file")
    report = json.loads(ran.stdout)
    assert (report["outcome"], report["findings"]) == ("unsolved", [])


def test_an_installers_slow_step_is_told_once():
    told = []
    tell = without_routine(told.append)
    for line in ["fetching", "  Building markupsafe==1.1", "  Resolved 1 package"] * 2:
        tell(line)
    assert told == ["fetching", "  Building markupsafe==1.1", "fetching"]
