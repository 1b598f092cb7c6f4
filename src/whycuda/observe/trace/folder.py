"""The folder through which whycuda and the traced processes talk."""

import os
import shutil
import time
from collections.abc import Iterable, Mapping

_SCRIPTS = os.path.join(os.path.dirname(__file__), "scripts")
_STACK_SECONDS = 0.4


class TraceFolder:
    """Its layout. `scripts/log.py` knows the same names."""

    def __init__(self, root: str, loader_logs: str | None = None) -> None:
        self.root = os.path.abspath(root)
        self.hook = self._inside("hook")
        self.notes = self._inside("python")
        self.nvidia_logs = self._inside("nvidia")
        self.loader_logs = loader_logs or self._inside("loader")

    def prepare(self, options: Mapping[str, Iterable[object]]) -> None:
        """Put the hook in place, with its options.

        It is a copy, since each Python leaves its bytecode beside it.
        """
        package = os.path.join(self.hook, "_whycuda_trace")
        for folder in (package, self.notes, self.nvidia_logs, self.loader_logs):
            os.makedirs(folder, exist_ok=True)
        for name in (it for it in os.listdir(_SCRIPTS) if it.endswith(".py")):
            place = self.hook if name == "sitecustomize.py" else package
            shutil.copyfile(os.path.join(_SCRIPTS, name), os.path.join(place, name))
        os.makedirs(self._inside("options"), exist_ok=True)
        for name, fields in options.items():
            with open(self._inside("options", name), "wb") as file:
                file.writelines(os.fsencode(f"{field}\0") for field in fields)

    @property
    def is_reached(self) -> bool:
        """Whether some process has come to the statement that it was watched for."""
        return os.path.exists(self._inside("reached"))

    @property
    def is_past(self) -> bool:
        """Whether some process has finished the statement that it was watched for."""
        return os.path.exists(self._inside("past"))

    def await_stacks(self) -> None:
        """Ask the Pythons that take no signal for their stacks, and give all time to write."""
        with open(self._inside("stacks-wanted"), "wb"):
            time.sleep(_STACK_SECONDS)

    def _inside(self, *names: str) -> str:
        return os.path.join(self.root, *names)
