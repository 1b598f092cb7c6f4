"""Finds conda, mamba or micromamba, and the variables to run it with."""

import os
import shutil

from whycuda.host.files import is_root_in_users_folder
from whycuda.model.observed.target import Target
from whycuda.repair.disk.changes import StepError
from whycuda.repair.packages.installers import find_in, find_tool, find_user_tool, run_installer

_USUAL_HOMES = ("miniforge3", "mambaforge", "miniconda3", "anaconda3")


def find_conda(target: Target) -> str:
    """Return conda's program. An activated shell has a function, and the path in a variable."""
    variables = {"micromamba": "MAMBA_EXE", "mamba": "MAMBA_EXE", "conda": "CONDA_EXE"}
    for name in sorted(variables, key=lambda name: name != target.conda_tool):
        if tool := find_tool(name) or shutil.which(os.environ.get(variables[name], "")):
            return _behind_batch_file(tool)
    prefixes = filter(None, (target.prefix, target.base_prefix))
    bases = [base for it in prefixes for base in (it, os.path.join(it, os.pardir, os.pardir))]
    bases += (os.path.join(os.path.expanduser("~"), name) for name in _USUAL_HOMES)
    folders = [os.path.join(base, "condabin") for base in bases]
    for name in variables:
        if tool := find_in([*folders, os.path.expanduser("~/.local/bin")], name):
            return _behind_batch_file(tool)
    raise StepError("none of conda, mamba and micromamba is on PATH")


def find_or_borrow_conda(target: Target) -> str:
    """Return conda's program. pixi fills no prefix but its own, so it fetches micromamba."""
    try:
        return find_conda(target)
    except StepError:
        if not (target.made_from and (pixi := find_user_tool("pixi"))):
            raise
    printed: list[str] = []
    ask = target.executable, "-Ic", "import shutil; print(shutil.which('micromamba'))"
    run_installer([pixi, "exec", "--spec=micromamba", "--", *ask], {}, None, printed.append)
    return printed[-1].strip()


def _behind_batch_file(tool: str) -> str:
    """Return the `.exe` behind a batch file: cmd would read a version's `<` as a redirection."""
    folder, name = os.path.split(tool)
    stem, ending = os.path.splitext(name)
    if ending.lower() not in (".bat", ".cmd"):
        return tool
    places = ("..\\Scripts", "..\\Library\\bin", "..\\..\\Scripts", ".")
    program = find_in((os.path.join(folder, place) for place in places), f"{stem}.exe")
    program = program or shutil.which(os.environ.get("MAMBA_EXE", ""))
    if not program:
        raise StepError(f"{tool} is a batch file, and its {stem}.exe was not found")
    return program


def conda_settings(prefix: str, cuda: str | None, scratch: str) -> dict[str, str]:
    """Return the variables for a run that leaves no mark. `cuda` is a supposed driver's."""
    variables = {"CONDA_REGISTER_ENVS": "false", "MAMBA_REGISTER_ENVS": "false"}
    variables |= {"CONDA_OVERRIDE_CUDA": cuda} if cuda else {}
    is_guest = any(map(is_root_in_users_folder, filter(None, (prefix, os.path.expanduser("~")))))
    return variables | (own_cache(scratch) if is_guest else {})


def own_cache(scratch: str) -> dict[str, str]:
    return {"CONDA_PKGS_DIRS": os.path.join(scratch, "packages")}
