"""The place where one case is built and run."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lab import installers
from lab.commands import TIME_LIMIT, Ran, run

_SITE = f"lib/python{installers.PYTHON}/site-packages"


@dataclass(frozen=True)
class Bench:
    """`files` holds all that a repair must restore; the rest of `root` may change freely."""

    root: Path
    env_name: str
    case_variables: Mapping[str, str]

    @property
    def files(self) -> Path:
        return self.root / "files"

    @property
    def env(self) -> Path:
        return self.files / self.env_name

    @property
    def home(self) -> Path:
        return self.root / "home"

    @property
    def tools(self) -> Path:
        return self.root / "tools"

    def expand(self, text: str) -> str:
        """Fills in the places that a case may name."""
        return text.format(
            env=self.env,
            site=self.env / _SITE,
            nvidia=self.env / _SITE / "nvidia",
            home=self.home,
            opt=self.files / "opt",
            user_site=self.files / "user" / _SITE,
        )

    def path(self, text: str) -> Path:
        return Path(self.expand(text))

    def own_variables(self) -> dict[str, str]:
        """What the case's shell sets: a user of its own, then the case's variables."""
        return {
            **installers.installer_settings(),
            "HOME": str(self.home),
            "PYTHONUSERBASE": str(self.files / "user"),
            "XDG_STATE_HOME": str(self.home / ".local/state"),
            "XDG_CACHE_HOME": str(self.home / ".cache"),
            "PATH": os.pathsep.join([str(self.tools), "/usr/bin", "/bin"]),
            **{name: self.expand(value) for name, value in self.case_variables.items()},
        }

    @property
    def environ(self) -> dict[str, str]:
        return {**installers.neutral_variables(), **self.own_variables()}

    def run(self, command: Sequence[str], seconds: float = TIME_LIMIT) -> Ran:
        return run(command, self.environ, self.home, seconds)
