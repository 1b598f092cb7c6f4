"""The variables that bear on CUDA, and the start-up or activation file that sets each."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import cache

from whycuda.loaders.view import FileView
from whycuda.model.observed.target import Target, Variable
from whycuda.observe.machine.assignments import traced
from whycuda.registry.known import known_systems

if os.name == "nt":
    from whycuda.observe.machine.windows_variables import assignments
else:
    from whycuda.observe.machine.start_up_files import assignments

_OF_THE_CORE = (
    r"LD_(LIBRARY_PATH|PRELOAD|BIND_NOW)|PYTHON(PATH|HOME|NOUSERSITE|USERBASE)|CC|CXX|GLIBC_TUNABLES"
    r"|CUDA_(VISIBLE_DEVICES|DEVICE_ORDER|HOME|PATH|DIR|ROOT|MODULE_LOADING|CACHE_MAXSIZE)"
    r"|CUDA_(DISABLE|FORCE)_(PTX_)?JIT|CUDA_PATH_V\d+_\d+|NVHPC_ROOT"
    r"|CUDNN_(PATH|HOME|ROOT|LIB_CONFIG)|NVIDIA_(VISIBLE_DEVICES|DRIVER_CAPABILITIES)"
    r"|SLURM_(JOB_ID|JOB_GPUS|STEP_GPUS|GPUS_ON_NODE)|PBS_JOBID|LSB_JOBID|LOADEDMODULES"
    r"|PATH|LIB|INCLUDE|CPATH|LIBRARY_PATH|CUDA(HOST)?CXX|NVCC_(CCBIN|(PRE|AP)PEND_FLAGS)"
    r"|CONDA_(PREFIX|DLL_SEARCH_MODIFICATION_ENABLE)|VIRTUAL_ENV|VSCMD_(VER|ARG_TGT_ARCH)|SYSTEMROOT"
)


@cache
def _declared() -> set[str]:
    return {name for known in known_systems() for name in known.variables}


@cache
def _kept_by_pattern() -> re.Pattern[str]:
    starred = (name.replace("*", r"\w+") for name in _declared() if "*" in name)
    return re.compile("|".join((_OF_THE_CORE, *starred)))


def is_kept(name: str) -> bool:
    """Whether a snapshot holds this variable: it bears on CUDA, or a system declares it."""
    return name in _declared() or bool(_kept_by_pattern().fullmatch(name))


def collect_variables(
    view: FileView, environ: Mapping[str, str], target: Target
) -> dict[str, Variable]:
    return with_places(view, environ, target, sorted(filter(is_kept, environ)))


def with_places(
    view: FileView, environ: Mapping[str, str], target: Target, names: Sequence[str]
) -> dict[str, Variable]:
    """Return these variables, each with the places that set it."""
    found = list(assignments(view, environ, target)) if names else []
    return {name: traced(name, environ[name], found) for name in names}
