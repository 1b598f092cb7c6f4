"""Sets up .venv with the locked tools, and runs the tests. Other arguments go to pytest."""

import argparse
import hashlib
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PYTHON = "Scripts/python.exe" if os.name == "nt" else "bin/python"
PIP = ("pip", "--quiet", "--disable-pip-version-check")
LOCKED = (*PIP, "install", "-r", "requirements-dev.txt")


def run_module(environment: Path, *words: str | Path) -> None:
    subprocess.run([environment / PYTHON, "-m", *words], cwd=ROOT, check=True)


def create(environment: Path) -> None:
    venv.create(environment, with_pip=True, symlinks=os.name != "nt")


def set_up_editable(environment: Path) -> None:
    inputs = (ROOT / "requirements-dev.txt").read_bytes() + (ROOT / "pyproject.toml").read_bytes()
    digest, stamp = hashlib.sha256(inputs).hexdigest(), environment / "installed"
    if (environment / PYTHON).exists() and stamp.exists() and stamp.read_text() == digest:
        return
    create(environment)
    run_module(environment, *LOCKED, "-e", ".")
    stamp.write_text(digest)


def set_up_installed(environment: Path, source: str, *, lowest: bool) -> None:
    create(environment)
    if source == "git":
        run_module(environment, *LOCKED, f"git+{ROOT.as_uri()}")
    else:
        run_module(environment, *PIP, "wheel", "--no-deps", "--wheel-dir", environment, ".")
        run_module(environment, *LOCKED, *environment.glob("*.whl"))
    if lowest:
        downgrade = ("uv", "pip", "install", "--upgrade", "--resolution", "lowest-direct")
        run_module(environment, *downgrade, "-r", "pyproject.toml", "--all-extras")


def run_tests(environment: Path, arguments: list[str]) -> int:
    python = environment / PYTHON
    # Bytecode is kept, out of the tree, since many tests start whycuda anew.
    bytecode = {"PYTHONPYCACHEPREFIX": str(environment / "bytecode"), "PYTHONDONTWRITEBYTECODE": ""}
    path = os.pathsep.join([os.environ.get("PATH", os.defpath), str(python.parent)])
    command = [python, "-m", "pytest", "-n", "auto", "--maxprocesses", "8", *arguments]
    return subprocess.run(
        command, cwd=ROOT, env={**os.environ, **bytecode, "PATH": path}
    ).returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "--install",
        choices=["wheel", "git"],
        help="test a copy installed from that source, in a temporary environment of this Python",
    )
    parser.add_argument(
        "--lowest", action="store_true", help="give that copy the oldest dependencies allowed"
    )
    options, for_pytest = parser.parse_known_args()
    if options.lowest and not options.install:
        parser.error("--lowest goes with --install")
    try:
        if not options.install:
            set_up_editable(ROOT / ".venv")
            return run_tests(ROOT / ".venv", for_pytest)
        with tempfile.TemporaryDirectory(prefix="whycuda-") as folder:
            set_up_installed(Path(folder), options.install, lowest=options.lowest)
            return run_tests(Path(folder), for_pytest)
    except subprocess.CalledProcessError as error:
        sys.exit(f"could not set up the environment: {error}")


if __name__ == "__main__":
    sys.exit(main())
