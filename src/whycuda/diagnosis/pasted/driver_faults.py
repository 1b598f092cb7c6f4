"""Faults that show where listings of the driver's parts disagree."""

from collections.abc import Iterator

from whycuda.diagnosis.pasted.findings import fault_in
from whycuda.logs.advice import remedies
from whycuda.model.findings import MACHINE, Finding
from whycuda.model.paste import Paste, Statement
from whycuda.model.versions import numbers


def driver_faults(paste: Paste) -> Iterator[Finding]:
    """Yield the faults of the kernel's module, unless `nvidia-smi` is seen to work."""
    if paste.value("driver_answers") == "yes":
        return
    module, libraries = paste.first("driver_module"), paste.all("driver_library")
    if module and libraries and all(numbers(it.value) != numbers(module.value) for it in libraries):
        summary = f"the driver's module is {module.value}, and its libraries {libraries[0].value}"
        yield _fault("driver-mismatch", summary, libraries[0])
    kernel, built = paste.value("linux_kernel"), paste.all("module_kernel")
    if kernel and built and all(it.value != kernel for it in built):
        summary = f"the driver's module is built for Linux {built[0].value}, but {kernel} runs"
        yield _fault("driver-not-loaded", summary, built[0])


def _fault(cause: str, summary: str, said: Statement) -> Finding:
    ways = remedies(cause, {"os": "linux"})
    return fault_in(cause, MACHINE, summary, said, *ways)
