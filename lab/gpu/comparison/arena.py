"""Runs every tool on a built case with the network off, and keeps what each one prints."""

import json
import os
import shutil
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lab.commands import LabError, Ran, run
from lab.gpu.bench import WORKLOADS
from lab.rivals.tools import PLAIN_TEXT, RIVALS, install

WHYCUDA = "whycuda"
TIMES = "times.json"

_PATIENCE = 300  # seconds
_ROUNDS = 3
# A tool that starts JAX would take three quarters of the GPU from the cases beside its own.
_SPARING_THE_GPU = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


@dataclass(frozen=True)
class Subject:
    """What the tools examine."""

    name: str
    root: Path
    """The case's folder. Its name gives the fault away, so the kept outputs call it /case."""
    python: Path
    variables: Mapping[str, str]
    whycuda: Sequence[str | Path]
    """The command for whycuda's report as JSON."""


@dataclass(frozen=True)
class Arena:
    site: Path
    """The folder that holds the rivals."""
    outputs: Path
    offline: tuple[str, ...]
    """The words before a command that take its network away."""

    def examine(self, subject: Subject) -> None:
        (self.outputs / subject.name).mkdir(parents=True, exist_ok=True)
        # Bytecode would be written into files and folders that the case shares with others.
        variables = {**subject.variables, "PYTHONDONTWRITEBYTECODE": "1"}
        for tool, commands in self._commands(subject).items():
            given = variables if tool == WHYCUDA else {**variables, **_SPARING_THE_GPU}
            outputs = [self._run(command, given).output for command in commands]
            text = "\n\n".join(outputs).replace(str(subject.root), "/case")
            kept_output(self.outputs, subject.name, tool).write_text(text + "\n", encoding="utf-8")

    def time(self, subject: Subject) -> None:
        """One tool at a time, in turns. A first round fills the caches, of bytecode too."""
        seconds: dict[str, list[float]] = {}
        timed = {tool: commands[0] for tool, commands in self._commands(subject).items()}
        timed["the driver and cuDNN alone"] = [subject.python, WORKLOADS / "bare_cudnn.py"]
        with tempfile.TemporaryDirectory(prefix="whycuda-caches-") as cache:
            variables = {**subject.variables, "PYTHONPYCACHEPREFIX": cache, "XDG_STATE_HOME": cache}
            variables.pop("PYTHONDONTWRITEBYTECODE", None)
            for _ in range(1 + _ROUNDS):
                for tool, command in timed.items():
                    started = time.perf_counter()
                    ran = self._run(command, variables)
                    seconds.setdefault(tool, []).append(time.perf_counter() - started)
                    if not ran.stdout:
                        raise LabError(f"{tool} gave no report: {ran.last_words}")
        self.outputs.mkdir(parents=True, exist_ok=True)
        warm = {tool: each[1:] for tool, each in seconds.items()}
        (self.outputs / TIMES).write_text(json.dumps(warm))

    def _commands(self, subject: Subject) -> dict[str, list[Sequence[str | Path]]]:
        commands = {WHYCUDA: [subject.whycuda]}
        for rival in RIVALS:
            commands[rival.name] = [
                rival.command(subject.python, self.site, arguments) for arguments in rival.commands
            ]
        return commands

    def _run(self, command: Sequence[str | Path], variables: Mapping[str, str]) -> Ran:
        with tempfile.TemporaryDirectory(prefix="whycuda-home-") as home:
            own = {**variables, **PLAIN_TEXT, "HOME": home}
            return run([*self.offline, *command], own, Path(home), _PATIENCE)


def kept_output(outputs: Path, case: str, tool: str) -> Path:
    return outputs / case / f"{tool}.txt"


def prepare(site: Path, python: str | Path, outputs: Path, offline: bool = False) -> Arena:
    """`offline` is the caller's word that the machine has no network."""
    words = () if offline else _without_network()
    return Arena(install(site, python), outputs, words)


def _without_network() -> tuple[str, ...]:
    """A new network namespace has no route to anywhere, not even to this machine."""
    tool = shutil.which("unshare")
    if tool is None:
        raise LabError("cannot turn the network off for the other tools: no `unshare` on PATH")
    words = (tool, "--net") if os.geteuid() == 0 else (tool, "--map-current-user", "--net")
    ran = run([*words, "true"], os.environ)
    if ran.status:
        raise LabError(f"cannot turn the network off for the other tools: {ran.last_words}")
    return words
