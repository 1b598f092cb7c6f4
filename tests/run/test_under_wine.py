"""`whycuda run` on real Windows CPython."""

import json
import shutil

import pytest

from tests import dlls
from tests.probes.on_windows import WindowsMachine, errors
from tests.wine import windows_path

pytestmark = pytest.mark.wine

# A Windows parent, since Linux sees only eight bits of a status and has no console to give.
PRELUDE = """
import ctypes, json, os, subprocess, sys, time
RUN = [sys.executable, "-m", "whycuda", "run", "--report", "report.json", "--"]
def python(code, *words):
    return [*RUN, sys.executable, "-c", code, *words]
def wait_for(name):
    while not os.path.exists(name):
        time.sleep(0.02)
"""


@pytest.fixture(scope="module")
def windows(wine, tmp_path_factory):
    return WindowsMachine(wine, tmp_path_factory.mktemp("run"))


def as_parent(windows, code):
    wine = windows.wine
    done = wine.run(wine.python, "-c", PRELUDE + code, env=windows.environ, cwd=windows.root)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads((windows.root / "report.json").read_text())


def run(windows, *command, **variables):
    words = ("run", "--report", "report.json", "--", *command)
    done = windows.wine.whycuda(*words, env={**windows.environ, **variables}, cwd=windows.root)
    return {**json.loads((windows.root / "report.json").read_text()), "output": done.stdout}


def test_streams_words_and_status_pass_unchanged(windows):
    """The child writes in pieces: Wine ends a program that is looked at amid a write over 64 kB."""
    code = r"""
data, words = bytes(range(256)) * 5000, ["*", "~", "%PATH%", 'a "b" c\\', "", "\u00e9&"]
child = '''import os, sys
while piece := sys.stdin.buffer.read(32000): sys.stdout.buffer.write(piece); sys.stdout.flush()
sys.stderr.write(ascii(sys.argv[1:])); sys.stderr.flush(); os._exit(-2)'''
done = subprocess.run(python(child, *words), input=data, capture_output=True)
assert done.returncode == 0xFFFFFFFE, done.returncode
assert done.stdout == data and done.stderr.decode() == ascii(words), done.stderr
"""
    assert as_parent(windows, code)["signal"] is None


def test_merged_streams_keep_their_order_and_a_background_job_goes_on(windows):
    code = r"""
late = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.02)\nos.write(1, b'late')"
child = '''import os, subprocess, sys
for n in range(200): os.write(1 + n % 2, b"%d " % n)
subprocess.Popen([sys.executable, "-c", sys.argv[1]], stdout=sys.stdout)'''
run = subprocess.Popen(python(child, late), stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
assert run.wait() == 0
open("go", "w").close()
printed = run.stdout.read().decode().split()
assert printed == [*map(str, range(200)), "late"], printed
"""
    assert as_parent(windows, code)["findings"] == []


def test_on_a_console_the_command_keeps_it_and_gets_ctrl_c_once(windows):
    child = """import signal, sys, time
assert sys.stdout.isatty() and sys.stderr.isatty()
print("x" * 70,
      "RuntimeError: CUDA error: no kernel image is available for execution on the device")
got = []
signal.signal(signal.SIGINT, lambda *_: got.append(1))
open("ready", "w").close()
while not got: time.sleep(0.02)
time.sleep(0.3)
sys.exit(40 + len(got))"""
    inside = f"""{PRELUDE}
import signal
ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)
signal.signal(signal.SIGINT, lambda *_: None)
print("RuntimeError: CUDA out of memory. This is an earlier command's.", flush=True)
run = subprocess.Popen(python({child!r}))
wait_for("ready")
ctypes.windll.kernel32.GenerateConsoleCtrlEvent(0, 0)
sys.exit(run.wait())"""
    code = f"""
own_console = subprocess.CREATE_NO_WINDOW
status = subprocess.call([sys.executable, "-c", {inside!r}], creationflags=own_console)
assert status == 41, status"""
    assert [cause for cause, _, _ in errors(as_parent(windows, code))] == ["arch-not-built"]


def test_a_killed_whycuda_takes_the_command_with_it(windows):
    code = """
import psutil
child = "import os, time; print(os.getpid(), flush=True); time.sleep(600)"
run = subprocess.Popen(python(child), stdout=subprocess.PIPE)
command = psutil.Process(int(run.stdout.readline()))
run.kill()
command.wait(30)
open("report.json", "w").write("{}")
"""
    as_parent(windows, code)


def test_a_crash_is_traced_to_the_environment_that_a_batch_file_started(windows):
    # It lives long enough to be seen on a busy machine.
    script = "import torch, faulthandler, time\ntime.sleep(1.5)\nfaulthandler._read_null()"
    (windows.root / "train.py").write_text(script)
    batch = "@echo off\r\necho %1\r\nenv\\Scripts\\python train.py\r\n"
    (windows.root / "go on.cmd").write_text(batch)
    report = run(windows, "go on", "a&b")
    assert report["output"] == '"a&b"\n'
    assert (report["status"], report["signal"]) == (0xC0000005, "STATUS_ACCESS_VIOLATION")
    assert report["target"].endswith("work\\env")
    assert errors(report) == [("native-crash", "STATUS_ACCESS_VIOLATION", "proven")]


@pytest.fixture(scope="module")
def broken(windows):
    folder = shutil.copytree(windows.program.parent, windows.root / "broken")
    (folder / "helper.dll").unlink()
    return "broken\\train.exe"


def test_a_silent_start_names_the_missing_dll(windows, broken):
    report = run(windows, broken.removesuffix(".exe"))
    assert (report["status"], report["signal"]) == (0xC0000135, "STATUS_DLL_NOT_FOUND")
    assert errors(report)[0][1:] == ("helper.dll", "proven")


@pytest.mark.parametrize("before", ["", "@exit /b 1\r\n"], ids=["started", "never-seen"])
def test_so_it_does_in_a_script_that_gives_another_status(windows, broken, before):
    """On a busy machine the program is gone before it is seen, and only the script names it."""
    (windows.root / "start.bat").write_text(f"{before}@{broken}\r\n@exit /b 1\r\n")
    report = run(windows, ".\\start.bat")
    assert (report["status"], errors(report)[0][1:]) == (1, ("helper.dll", "proven"))
    was_missed = any("too soon to be seen" in item["why"] for item in report["unchecked"])
    assert report["signal"] == "STATUS_DLL_NOT_FOUND" or was_missed


def test_a_dll_is_named_though_python_says_nothing_of_cuda(windows):
    """Neither a folder's name nor the error has a word about the GPU."""
    package = windows.site / "plain"
    dlls.bare(package / "_C.pyd", "int PyInit__C() { deep(); }", needs=[windows.lib / "helper.dll"])
    (package / "__init__.py").write_text("from . import _C\n")
    alone = windows_path(shutil.copyfile(package / "_C.pyd", windows.root / "研究.dll"))
    for code in ("import plain", f"import ctypes; ctypes.CDLL({alone!r})"):
        found = errors(run(windows, windows.python, "-c", code))
        assert [row[1:] for row in found] == [("helper.dll", "proven")]


def test_a_command_that_is_not_there(windows):
    done = windows.wine.whycuda("run", "--", "nowhere")
    assert (done.returncode, done.stderr) == (127, "whycuda: nowhere: command not found\n")
