"""Runs other programs."""

import shlex
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import click

TIME_LIMIT = 1800  # seconds; a base is gigabytes to download


class LabError(click.ClickException):
    """The lab could not do its own part. This says nothing about whycuda."""


@dataclass(frozen=True)
class Ran:
    status: int
    stdout: str
    stderr: str

    @property
    def output(self) -> str:
        """Both streams, and the signal if one ended the process: that may be the only symptom."""
        ending = f"\nkilled by {signal.Signals(-self.status).name}" if self.status < 0 else ""
        return (self.stdout + self.stderr + ending).strip()

    @property
    def last_words(self) -> str:
        return " | ".join(line.strip() for line in self.output.splitlines()[-3:])[-500:]


def run(
    command: Sequence[str | Path],
    variables: Mapping[str, str],
    folder: Path | None = None,
    seconds: float = TIME_LIMIT,
) -> Ran:
    try:
        done = subprocess.run(
            command,
            env=variables,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=seconds,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return Ran(-signal.SIGKILL, "", f"still running after {seconds} s")
    except OSError as error:
        raise LabError(f"cannot run {quoted(command)}: {error}") from error
    return Ran(done.returncode, done.stdout, done.stderr)


def must(command: Sequence[str | Path], variables: Mapping[str, str]) -> str:
    """Runs one of the lab's own tools, and returns what it printed."""
    ran = run(command, variables)
    if ran.status != 0:
        raise LabError(f"{quoted(command)} failed: {ran.last_words}")
    return ran.stdout.strip()


def quoted(command: Sequence[str | Path]) -> str:
    return shlex.join(map(str, command))
