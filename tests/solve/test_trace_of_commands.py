"""The trace of commands with several processes, or with no Python, and who is blamed."""

import os
import sys

import pytest

from tests.libraries import build, needs_compiler
from tests.solve.tracing import PYTHON, VARIABLES, lines, project_fixture  # noqa: F401
from whycuda.host.processes import running
from whycuda.model.trace import TracedProcess
from whycuda.observe.trace import pruning
from whycuda.observe.trace.blame import failed_process
from whycuda.observe.trace.folder import TraceFolder
from whycuda.observe.trace.statuses import has_crashed

FAILS = "import os, time\ntime.sleep(0.05); os.write(2, b' 45%|###')\nimport absent.part"


@pytest.mark.parametrize("start", [PYTHON, f"PYTHONPATH=src {PYTHON}", f"{PYTHON} -I"])
def test_the_python_under_a_script_is_blamed_even_without_the_hook(project, start):
    project.write("main.py", FAILS)
    script = f"""
        {PYTHON} -c 'import optional' 2>/dev/null || true
        MINE=1 {start} main.py
        {PYTHON} -c 'print("cleaning up")'
        exit 1
    """
    process = failed_process(project.trial("bash", project.write("train.sh", script)))
    assert (process.arguments[-1], process.environ["MINE"]) == ("main.py", "1")
    assert "WHYCUDA_TRACE" not in process.environ
    (error,) = process.errors
    assert (error.module, lines(error.frames)) == ("absent", [("main.py", 3)])


def test_the_first_worker_to_fail_is_blamed_and_not_its_launcher_or_its_fellow(project):
    worker = """
        import sys
        if sys.argv[1] == "0":
            sys.stdin.read()
            raise ConnectionError("my fellow has gone")
        raise ValueError("the cause")
    """
    project.write("worker.py", worker)
    script = """
        import subprocess, sys
        first = subprocess.Popen([sys.executable, "worker.py", "0"], stdin=subprocess.PIPE)
        import os, time
        while not os.path.exists(f"{os.environ['WHYCUDA_TRACE']}/python/{first.pid}"):
            time.sleep(0.01)
        subprocess.call([sys.executable, "worker.py", "1"], env={**os.environ, "PYTHONPATH": "x"})
        first.communicate()
        raise RuntimeError("a worker failed")
    """
    process = failed_process(project.script(script))
    assert (process.errors[0].message, process.environ["PYTHONPATH"]) == ("the cause", "x")
    assert process.import_path  # the hook went along, in spite of the new PYTHONPATH


def test_a_child_whose_failure_was_put_up_with_is_not_blamed(project):
    script = """
        import subprocess, sys
        subprocess.call([sys.executable, "-c", "import absent"])
        raise ValueError("my own")
    """
    assert failed_process(project.script(script)).errors[0].message == "my own"


def test_a_failed_compiler_is_its_parents_failure(project):
    project.write("setup.py", "import subprocess\nraise SystemExit(subprocess.call(['false']))")
    script = "import subprocess, sys\nsubprocess.check_call([sys.executable, 'setup.py'])"
    process = failed_process(project.script(script))
    assert (process.arguments[-1], process.started[0].words) == ("setup.py", ("false",))


def test_a_fork_that_fails_has_its_parents_imports(project):
    project.write("pack.py")
    script = """
        import multiprocessing, pack, sys
        def work():
            raise ValueError("in the fork")
        fork = multiprocessing.get_context("fork").Process(target=work)
        fork.start(); fork.join()
        sys.exit(fork.exitcode)
    """
    trace = project.script(script)
    process = failed_process(trace)
    assert (process.parent, process.errors[0].message) == (trace.processes[0].pid, "in the fork")
    assert "pack" in [it.module for it in process.imports]
    assert process.loads[0].name == trace.processes[0].loads[0].name


def test_a_test_runner_keeps_the_exception_that_it_reports(project):
    project.write("test_it.py", "def test_it():\n    import absent\ndef test_later():\n    pass")
    options = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    trace = project.trial(sys.executable, "-m", "pytest", "-p", "no:cacheprovider", **options)
    error = failed_process(trace).errors[0]
    assert (error.module, lines(error.frames)[-1]) == ("absent", ("test_it.py", 2))


@needs_compiler
def test_loads_are_told_with_who_asked_and_what_became_of_them(project):
    root = project.root
    part = build(root / "lib/libpart.so", "int part() { return 1; }")
    whole = build(root / "libwhole.so", needs=[part], runpath="$ORIGIN/none:$ORIGIN/x/../lib")
    build(root / "libunbound.so", "int f() { return unknown(); }")
    gone = build(root / "libgone.so")
    build(root / "libneedy.so", needs=[gone])
    gone.unlink()
    for name in ("none", "x"):
        (root / name).mkdir()
    script = """
        import ctypes
        for name in ("whole", "needy", "unbound"):
            try:
                ctypes.CDLL(f"./lib{name}.so")
            except OSError:
                pass
    """
    (process,) = project.script(script).processes
    loads = {os.path.basename(it.name): it for it in process.loads}
    assert (loads["libwhole.so"].path, loads["libwhole.so"].is_dlopen) == (str(whole), True)
    found = loads["libpart.so"]
    assert (found.path, found.asked_by, found.failed) == (str(part), str(whole), False)
    assert found.tried == (str(root / "none/libpart.so"),)
    assert (loads["libneedy.so"].failed, loads["libgone.so"].path) == (True, None)
    assert loads["libunbound.so"].complaint.endswith("undefined symbol: unknown")
    assert loads["libunbound.so"].complaint in process.loader_errors
    assert not loads["libc.so.6"].failed


@needs_compiler
def test_a_program_that_the_loader_refuses_is_blamed_however_short_its_life(project):
    gone = build(project.root / "libgone.so")
    program = build(project.root / "app", "int main() {}", needs=[gone], program=True)
    gone.unlink()
    line = f"ldd ./app >/dev/null; LD_LIBRARY_PATH={project.root} ./app; ls >/dev/null; exit 1"
    process = failed_process(project.trial("sh", "-c", line))
    assert (process.executable, process.status) == (str(program), 127)
    assert process.environ["LD_LIBRARY_PATH"] == str(project.root)
    assert (process.loads[0].name, process.loads[0].path) == ("libgone.so", None)


def test_a_program_that_is_seen_before_it_has_its_variables_still_gets_them(project, monkeypatch):
    read = running.started_environ

    def as_in_mid_exec(pid):
        return {} if os.readlink(f"/proc/{pid}/exe").endswith("/sleep") else read(pid)

    monkeypatch.setattr(running, "started_environ", as_in_mid_exec)
    trace = project.trial("sh", "-c", f"LD_LIBRARY_PATH={project.root} sleep 0.5; true")
    (process,) = (it for it in trace.processes if it.arguments[0] == "sleep")
    assert process.environ["LD_LIBRARY_PATH"] == str(project.root)


def test_a_script_keeps_its_own_descriptors(project):
    project.trial("bash", "-c", "exec 3>three 4>four; echo mine >&3; bash -c 'exec 4>four'; true")
    assert [(project.root / it).read_text() for it in ("three", "four")] == ["mine\n", ""]


def test_the_loaders_log_is_withheld_from_what_goes_to_another_node(project):
    srun = project.write("srun", '#!/bin/sh\necho "log=$LD_DEBUG"')
    os.chmod(srun, 0o755)
    assert project.trial("sh", project.write("job.sh", "./srun")).output == "log=\n"
    assert project.script("import subprocess; subprocess.call(['./srun'])").output == "log=\n"


def test_libraries_log_to_the_trace_unless_the_user_has_said_otherwise(project):
    project.write("library", 'echo refused >"$CUDA_LOG_FILE"; echo "$NCCL_DEBUG:$NCCL_DEBUG_FILE"')
    trace = project.trial("sh", "-c", ". ./library", NCCL_DEBUG="INFO")
    assert (trace.nvidia_log, trace.output) == (("refused",), "INFO:\n")
    assert trace.processes[0].environ.items() >= {**VARIABLES, "NCCL_DEBUG": "INFO"}.items()


def test_pruning_keeps_the_newest_the_largest_and_the_running(tmp_path):
    folder = TraceFolder(str(tmp_path))
    folder.prepare({})
    logs, first = tmp_path / "loader", 1 << 23  # above any process id
    for number in range(1000):
        path = logs / f"log.{first + number if number else os.getpid()}"
        path.write_bytes(bytes(number))
        os.utime(path, (number, number))
    os.truncate(huge := logs / f"log.{first + 1}", 1 << 30)
    os.utime(huge, (0, 0))
    pruning.prune(folder)
    kept = {int(path.suffix[1:]) for path in logs.iterdir()}
    assert kept == {os.getpid(), first + 1, *range(first + 800, first + 1000)}
    assert huge.stat().st_size < 1 << 24


@pytest.mark.parametrize(
    ("first", "second", "status"),
    [
        ("-u main.py", "-u plot.py", 1),
        ("-m main", "-m plot", 1),
        ("launch.py main.py", "launch.py plot.py", 1),
        ("-u main.py", "main.py --again", 0),
        ("-W ignore -uc 'import absent'", "plot.py", 0),
    ],
)
def test_a_hidden_failure_is_excused_only_as_a_probe_or_by_its_own_retry(
    project, first, second, status
):
    project.write("main.py", "import sys\nassert '--again' in sys.argv")
    project.write("plot.py")
    project.write("launch.py", "import runpy, sys\nrunpy.run_path(sys.argv[1])")
    trace = project.trial("bash", "-c", f"{PYTHON} {first}; {PYTHON} {second}; true")
    assert trace.ending.status == status


@pytest.mark.parametrize(
    ("rest", "status"),
    [("; seq 30000", 1), (">log 2>&1; true", 1), ("2>/dev/null; seq 30000", 0), ("2>&1 | wc", 0)],
)
def test_a_hidden_failure_counts_if_it_was_logged_or_has_scrolled_away(project, rest, status):
    project.write("main.py", "1 / 0")
    assert project.trial("bash", "-c", f"{PYTHON} main.py {rest}").ending.status == status


@pytest.mark.parametrize(
    ("status", "expected"), [(139, True), (0xC0000005, True), (137, False), (0xFFFFFFFF, False)]
)
def test_an_exit_with_minus_one_on_windows_is_no_crash(status, expected):
    assert has_crashed(TracedProcess(pid=1, executable="python", status=status)) == expected
