"""What changed since a target last worked. The driver is a stand-in."""

import os
import subprocess
import sys

import pytest

from tests.libraries import needs_compiler
from tests.snapshots.conftest import SUPPOSE, result, whycuda
from whycuda.model.observed.target import Target
from whycuda.model.snapshot import Snapshot
from whycuda.snapshots import last_good

pytestmark = needs_compiler


@pytest.fixture
def working(env, stand_ins):
    env.variables["LD_LIBRARY_PATH"] = str(stand_ins / "driver")
    return env


def check(env, *words, **variables):
    return result(env, "check", "--python", env.prefix, *words, **variables)


def errors(report):
    return [finding["cause"] for finding in report["findings"] if finding["severity"] == "error"]


def stored(env):
    return list(env.home.glob(".local/state/whycuda/last-good/*"))


def test_a_failure_says_what_changed_since_the_last_check_that_passed(working):
    passed = check(working)
    assert (errors(passed), passed["last_good"]) == ([], None)
    working.uninstall("nvidia-nccl-cu12")
    for _ in range(2):  # a failure does not replace what is remembered
        first = check(working)["last_good"]["differences"][0]
        assert (first["subject"], first["before"], first["after"]) == (
            "nvidia-nccl-cu12",
            "2.21.5",
            None,
        )
    text = whycuda(working, "--python", working.prefix / "bin/python3").stdout
    assert "Changed since it last worked, on 20" in text
    assert "nvidia-nccl-cu12: 2.21.5 → not installed" in text
    listed = result(working, "diff", "--python", working.prefix)
    assert (listed["before"]["name"], listed["differences"][0]) == ("last good", first)


def test_a_run_that_succeeds_is_remembered(working):
    command = ("--", working.python, "-c", "import torch, time; time.sleep(0.3)")
    assert whycuda(working, "run", *command).returncode == 0
    working.uninstall("nvidia-nccl-cu12")
    failed = whycuda(working, "run", *command)
    assert "nvidia-nccl-cu12: 2.21.5 → not installed" in failed.stderr


def test_a_run_that_shows_no_cuda_counts_only_if_the_files_look_sound(working):
    command = ("run", "--", working.python, "-c", "pass")
    whycuda(working, *command)
    (file,) = stored(working)
    sound = file.read_bytes()
    working.uninstall("nvidia-nccl-cu12")
    assert whycuda(working, *command).returncode == 0
    assert file.read_bytes() == sound


def test_a_what_if_check_stores_nothing(working):
    assert errors(check(working, *SUPPOSE)) == []
    assert stored(working) == []
    assert whycuda(working, "diff", "--python", working.prefix).returncode == 2


def test_what_never_worked_is_not_said_to_have(working):
    check(working)
    report = check(working, "--gpu", "12.0", "--driver", "580.95")
    assert (errors(report), report["last_good"]) == (["arch-not-built"], None)


def test_the_lack_of_a_gpu_does_not_hide_what_changed(env):
    command = ("run", "--", env.python, "-c")
    whycuda(env, *command, "pass")
    if errors(report := check(env)) != ["gpu-absent"]:
        pytest.skip("needs a machine without a GPU")
    assert report["last_good"] is None
    crash = "import torch, ctypes; ctypes.string_at(0)"
    assert "has changed since it last worked" in whycuda(env, *command, crash).stderr


def test_a_check_of_one_part_does_not_vouch_for_the_rest(working):
    assert errors(check(working, "--for", "torch")) == []
    (file,) = stored(working)
    sound = file.read_bytes()
    working.uninstall("nvidia-nccl-cu12")
    call = f"import whycuda; whycuda.check(python={str(working.prefix)!r}, systems='jax')"
    subprocess.run([sys.executable, "-c", call], env=working.variables, check=True)
    assert file.read_bytes() == sound


def test_a_fault_that_only_a_closer_look_shows_is_not_said_to_be_new(working):
    with open(working.site / "torch/__init__.py", "a") as source:
        source.write("\nraise RuntimeError('it never worked')\n")
    assert errors(check(working)) == []
    deep = check(working, "--deep")
    assert errors(deep) and deep["last_good"] is None


def test_a_run_for_another_gpu_is_not_said_to_have_worked(working):
    check(working)
    error = "RuntimeError('CUDA error: no kernel image is available for execution on the device')"
    command = ("--", working.python, "-c", f"import torch; raise {error}")
    assert "has changed since it last worked" in whycuda(working, "run", *command).stderr
    done = whycuda(working, "run", "--gpu", "12.0", "--driver", "580.95", *command)
    assert "arch-not-built" in done.stderr and "last worked" not in done.stderr
    solve = ("solve", "--budget", "0.000001")
    assert "last worked" in whycuda(working, *solve, *command).stdout
    done = whycuda(working, *solve, "--gpu", "12.0", "--driver", "580.95", *command)
    assert "arch-not-built" in done.stdout and "last worked" not in done.stdout


def test_a_home_that_cannot_be_written_and_a_damaged_file_are_no_failure(working):
    (blocked := working.root / "a file").touch()
    assert errors(check(working, HOME=str(blocked))) == []
    check(working)
    (file,) = stored(working)
    file.write_bytes(file.read_bytes()[:100])
    working.uninstall("nvidia-nccl-cu12")
    report = check(working)
    assert (errors(report), report["last_good"]) == (["library-missing"], None)


def test_an_environment_is_the_same_target_with_another_python(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))

    def python(version, flavour):
        return Target(
            kind="python", executable="p", prefix=flavour, flavour=flavour, python_version=version
        )

    for flavour in ("conda", "system"):
        last_good.remember(old := python("3.10.4", flavour), Snapshot(target=old))
    assert last_good.recall(python("3.12.1", "conda"))
    assert not last_good.recall(python("3.12.1", "system"))


@pytest.mark.parametrize(("limit", "value"), [("MOST_TARGETS", 3), ("MOST_BYTES", 9000)])
def test_the_oldest_are_forgotten(tmp_path, monkeypatch, limit, value):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr(last_good, limit, value)
    targets = [Target(kind="program", executable=f"/app{number}") for number in range(6)]
    for number, target in enumerate(targets):
        last_good.remember(target, Snapshot(target=target, denied=(os.urandom(1800).hex(),)))
        newest = max(tmp_path.glob("whycuda/last-good/*"), key=os.path.getmtime)
        os.utime(newest, (number, number))
    assert [last_good.recall(target) is not None for target in targets] == [False] * 3 + [True] * 3
