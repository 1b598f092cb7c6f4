"""Tells a change that only avoids the GPU, a check or the failing work from a repair."""

import re
from collections.abc import Iterator

from whycuda.experiment.bench import Variation
from whycuda.experiment.failures import Failure
from whycuda.experiment.ownership import is_users
from whycuda.experiment.shared_gpus import VISIBLE
from whycuda.host.shell.python_words import main_of
from whycuda.knowledge.visible_devices import hides_every_gpu
from whycuda.model.repairs import PinVariables, SetVariable
from whycuda.model.trace import Trace, TracedProcess
from whycuda.registry.known import variables_for

_SKIPS_A_CHECK = re.compile(
    r"(SKIP|DISABLE|IGNORE|NO)_\w*(CHECK|VERIF|VALIDAT)|DUPLICATE_LIB_OK|IGNORE_\w*(VERSION|MISMATCH)"
    r"|ALLOW_\w*(UNSUPPORTED|MISMATCH|DEPRECATED)|SUPPRESS_ERRORS"
)
_DEMANDS_A_CHECK = re.compile(r"FORCE_WEIGHTS_ONLY|REQUIRE_(HASHES|VIRTUALENV)")
_CONSENTS = re.compile(r"AGREE|ACCEPT|EULA|TRUST|INSECURE|UNSAFE|ALLOW_\w*(EVAL|CODE|ROOT|PICKLE)")
_TURNS_THE_GPU_OFF = re.compile(
    r"(NO|DISABLE|WITHOUT|SKIP)_(CUDA|GPU)|(FORCE|USE)_CPU|CPU_ONLY|CUDASIM"
)
_ALLOWS_ANY_COMPILER = "allow-unsupported-compiler"
_NAMES_THE_GPU = re.compile(r"(cuda|gpu)(:?\d+)?", re.I)
_FORCES_THE_GPU = re.compile(r"(USE|FORCE|REQUIRE|WITH)_(CUDA|GPU)$")
_GIVEN_BY_A_LAUNCHER = re.compile(r"((LOCAL|GROUP|NODE)_)?(RANK|WORLD_SIZE)|(SLURM|OMPI|PMI)_\w+")
_SIGNS_OF_A_LAUNCHER = ("TORCHELASTIC_RUN_ID", "SLURM_STEP_ID", "PMIX_NAMESPACE", "PMI_FD")
AVOIDS_THE_GPU = "it only avoids the GPU"


def why_a_workaround(variation: Variation, before: Failure, after: Trace) -> str | None:
    """Return why a change that helped is no repair, or None if it is one."""
    if before.trace.used_gpu and not after.used_gpu and not after.ending.status:
        return AVOIDS_THE_GPU
    given = before.process.environ if before.process else {}
    for name, value in _changed_variables(variation):
        if value is None:
            asked = _NAMES_THE_GPU.fullmatch(given.get(name, "")) or _FORCES_THE_GPU.search(name)
            if asked and not after.used_gpu:
                return AVOIDS_THE_GPU
            if _DEMANDS_A_CHECK.search(name):
                return "it only switches off a check"
        elif (
            value.lower() == "cpu"
            or (name == VISIBLE and hides_every_gpu(value))
            or (_TURNS_THE_GPU_OFF.search(name) and value != "0" and not after.used_gpu)
        ):
            return AVOIDS_THE_GPU
        elif _switches_off_a_check(name, value):
            return "it only switches off a check"
        elif _CONSENTS.search(name):
            return "it agrees to terms or to a risk, which only you can do"
    if _skips_the_line(variation, before, after):
        return f"the command then skips {before.place}, so it may do less than you want"
    return None


def _skips_the_line(variation: Variation, before: Failure, after: Trace) -> bool:
    """Whether the user's own code or script leaves the failing line out, for want of something."""
    process, has_gained_gpu = before.process, after.used_gpu and not before.trace.used_gpu
    if not (process and before.is_watched) or after.reached_place or has_gained_gpu:
        return False
    gone = [name for name, value in _changed_variables(variation) if value is None]
    gone = [name for name in gone if not _is_left_over(name, process)]
    readers = filter(None, map(process.variables_read.get, gone))
    started = [main_of(it.arguments[1:]).value for it in after.processes if it.is_python]
    is_not_started = bool(gone) and main_of(process.arguments[1:]).value not in started
    is_chosen = is_not_started or any(is_users(it.file, process) for it in readers)
    return is_chosen or _has_lost_a_module(process, after)


def _is_left_over(name: str, process: TracedProcess) -> bool:
    """Whether a variable tells of a launcher that is not there. It asks for no work."""
    is_launched = any(it in process.environ for it in _SIGNS_OF_A_LAUNCHER)
    return bool(_GIVEN_BY_A_LAUNCHER.fullmatch(name)) and not is_launched


def _has_lost_a_module(process: TracedProcess, after: Trace) -> bool:
    """Whether a trial went on without a top-level module that the failing process had imported."""
    had = {it.module for it in process.imports if it.succeeded and "." not in it.module}
    failed = (it.module for each in after.processes for it in each.imports if not it.succeeded)
    missed = (module for each in after.processes for module in each.modules_missed)
    return not had.isdisjoint((*failed, *missed))


def _changed_variables(variation: Variation) -> Iterator[tuple[str, str | None]]:
    for repair in variation.repairs:
        if isinstance(repair, SetVariable):
            yield repair.name, repair.value
        elif isinstance(repair, PinVariables):
            yield from repair.values.items()


def _switches_off_a_check(name: str, value: str) -> bool:
    is_declared = name in variables_for("skips-version-check")
    return is_declared or bool(_SKIPS_A_CHECK.search(name)) or _ALLOWS_ANY_COMPILER in value
