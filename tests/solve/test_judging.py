"""The parts of the engine that run nothing: bisection, the verdict on a trial, and shared GPUs."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from whycuda.experiment.bisection import fewest
from whycuda.experiment.failures import Failure, failure_in
from whycuda.experiment.shared_gpus import sparing_full_gpus
from whycuda.experiment.verdicts import judge
from whycuda.model.command import Command
from whycuda.model.observed.probes import GpuState
from whycuda.model.results.run import Ending
from whycuda.model.trace import Frame, RaisedError, Trace, TracedImport, TracedProcess


@given(st.lists(st.integers(0, 99), min_size=1, max_size=6, unique=True), st.integers(1, 3))
def test_bisection_finds_exactly_the_culprits_beside_what_is_needed(chosen, count):
    culprits, needed = set(chosen[:count]), set(chosen[count:][:3])

    def effect_of(dropped):
        return "harms" if needed & set(dropped) else "helps" if culprits <= set(dropped) else "none"

    assert set(fewest(range(100), effect_of)) == culprits


def test_bisection_asks_once_where_nothing_helps():
    asked = []
    assert fewest(range(100), lambda dropped: asked.append(dropped) or "none") is None
    assert len(asked) == 1


def trace(message=None, line=5, **facts):
    frames = (Frame("/p/work.py", line, "<module>"),)
    errors = (RaisedError(type="RuntimeError", message=message, frames=frames),) if message else ()
    process = TracedProcess(pid=1, executable="/env/bin/python", is_python=True, errors=errors)
    return Trace(ending=Ending(status=int(bool(message))), seconds=1, processes=(process,), **facts)


@pytest.mark.parametrize(
    ("trial", "verdict"),
    [
        (trace(), "passes"),
        (trace(stopped=True, got_past=True), "passes"),
        (trace(stopped=True), "undecided"),
        (trace("cannot map 20 MiB of /tmp/tmpzz81xk/k.so at 0x7f99"), "same"),
        (trace("bad shape", line=6), "past"),
        (trace("bad shape", line=4), "other"),
        (trace("bad shape"), "other"),
    ],
)
def test_the_verdict_on_a_trial(trial, verdict):
    before = Failure("status", trace("cannot map 1.5 GiB of /var/tmp/tmpab12cd/k.so at 0x7f01"))
    assert judge(before, trial, failure_in(trial, expects_gpu=False)) == verdict


@pytest.mark.parametrize(("got_past", "verdict"), [(False, "same"), (True, "passes")])
def test_an_error_that_is_only_printed_is_still_there(got_past, verdict):
    failed = trace("bad shape")
    watched = replace(failed.processes[0], import_path=("/p",))
    before = Failure("status", replace(failed, processes=(watched,)))
    trial = trace(output="RuntimeError: bad shape\ndone\n", got_past=got_past)
    assert judge(before, trial, None) == verdict


PREAMBLE = "the back end cannot start, and here is a list of what you might try. " * 4


def test_a_long_message_is_the_same_whatever_the_length_of_its_numbers():
    before, after = (Failure("status", trace(f"{it} free: {PREAMBLE}")) for it in (5, 512))
    assert judge(before, after.trace, after) == "same"


@pytest.mark.parametrize(("imports", "verdict"), [((), "same"), (("codec",), "further")])
def test_the_end_of_a_long_message_counts_once_more_was_done(imports, verdict):
    trial = trace(f"{PREAMBLE} It lacks fonts.")
    busier = replace(trial.processes[0], imports=tuple(TracedImport(module=it) for it in imports))
    after = Failure("status", replace(trial, processes=(busier,)))
    before = Failure("status", trace(f"{PREAMBLE} It lacks codec."))
    assert judge(before, after.trace, after) == verdict


@pytest.mark.parametrize(
    ("kind", "message", "is_a_bug"),
    [
        ("OSError", "[Errno 116] Stale file handle: 'rows.csv'", False),
        ("ConnectionRefusedError", "[Errno 111] Connection refused", False),
        ("FileNotFoundError", "[Errno 2] No such file or directory: 'rows.csv'", True),
    ],
)
def test_what_the_system_refuses_is_no_bug_of_the_program(kind, message, is_a_bug):
    failed = trace(message)
    (process,) = failed.processes
    process = replace(process, errors=(replace(process.errors[0], type=kind),))
    assert Failure("status", replace(failed, processes=(process,))).looks_like_a_bug == is_a_bug


def test_the_same_name_in_other_words_is_no_progress():
    trial = trace("_mean() takes no 'weights'")
    busier = replace(trial.processes[0], imports=(TracedImport(module="more"),))
    after = Failure("status", replace(trial, processes=(busier,)))
    before = Failure("status", trace("mean() takes no 'weights'"))
    assert judge(before, after.trace, after) == "other"


@pytest.mark.parametrize(
    ("value", "expected"), [(None, "GPU-b"), ("0", "-1"), ("1", "1"), ("1,0", "GPU-b"), ("7", "7")]
)
def test_a_trial_is_kept_off_a_full_gpu(value, expected):
    gpus = [
        GpuState(name="A100", uuid=uuid, memory_total=80 << 30, memory_free=free)
        for uuid, free in (("GPU-a", 1 << 28), ("GPU-b", 70 << 30))
    ]
    command = Command(("train",), {"CUDA_VISIBLE_DEVICES": value} if value else {}, "/")
    assert sparing_full_gpus(command, gpus).environ["CUDA_VISIBLE_DEVICES"] == expected
