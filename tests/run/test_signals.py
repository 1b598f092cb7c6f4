import os
import signal
import subprocess

import psutil
import pytest

from tests.run.commands import PATIENCE, python, run, start, wait_until

# The byte that Python writes for each signal counts even those that come close together.
COUNTER = """
import os, signal, time
{}
reader, writer = os.pipe()
os.set_blocking(writer, False)
signal.set_wakeup_fd(writer)
for number in signal.SIGINT, signal.SIGTERM, signal.SIGUSR1:
    signal.signal(number, lambda *_: None)
print("ready", flush=True)
for _ in range(2):
    got = os.read(reader, 1)
    time.sleep(0.15)
    os.write(writer, b"\\0")
    print(*got, *os.read(reader, 9)[:-1], flush=True)
"""


@pytest.mark.parametrize("own_group", ["", "os.setpgid(0, 0)"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGUSR1])
def test_a_signal_arrives_once_whether_sent_to_the_job_or_to_whycuda(number, own_group):
    with start(*python(COUNTER.format(own_group))) as job:
        job.stdout.readline()
        for send in (os.killpg, os.kill):
            send(job.pid, number)
            assert job.stdout.readline() == b"%d\n" % number
        assert (job.wait(PATIENCE), job.stderr.read()) == (0, b"")


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT", "SIGUSR2"])
def test_a_death_by_signal_is_named_in_one_line(name):
    with start("sh", "-c", "echo ready; exec sleep 60") as job:
        job.stdout.readline()
        job.send_signal(getattr(signal, name))
        said = job.communicate(timeout=PATIENCE)[1].decode()
    assert (job.returncode, said.count("\n")) == (128 + getattr(signal, name), 1)
    assert name in said


EARLY = """
import os, signal
from whycuda.observe.command.linux import supervisor
start = supervisor.start
supervisor.start = lambda *given: os.killpg(0, signal.SIGTERM) or start(*given)
print(supervisor.supervise(["sleep", "20"]).ending.signal)
"""


def test_a_signal_to_the_job_just_before_the_command_starts_is_passed_on():
    assert subprocess.check_output(python(EARLY), start_new_session=True) == b"SIGTERM\n"


def test_an_ignored_signal_stays_ignored():
    ignore = lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)  # noqa: E731
    masks = ["grep", "-E", "Sig(Ign|Blk)", "/proc/self/status"]
    assert run(*masks, preexec_fn=ignore).stdout == subprocess.check_output(
        masks, preexec_fn=ignore
    )


def test_nothing_outlives_a_killed_whycuda():
    with start("sh", "-c", "echo ready; exec sleep 60") as job:
        job.stdout.readline()
        children = psutil.Process(job.pid).children()
        job.kill()

    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert children
    wait_until(lambda: all(map(is_gone, children)))


def test_a_job_can_be_ended_while_nobody_reads_its_output():
    with start("yes") as job:
        job.stdout.read(1)
        job.terminate()
        assert job.wait(PATIENCE) == 143
