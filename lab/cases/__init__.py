"""Every case of the lab."""

from lab.case import Case
from lab.cases import (
    companions,
    conda,
    cupy,
    hardware,
    inference,
    installs,
    jax,
    programs,
    pytorch,
    pytorch_healthy,
    tensorflow,
)

CASES = (
    *pytorch.CASES,
    *pytorch_healthy.CASES,
    *companions.CASES,
    *hardware.CASES,
    *tensorflow.CASES,
    *jax.CASES,
    *cupy.CASES,
    *inference.CASES,
    *conda.CASES,
    *programs.CASES,
    *installs.CASES,
)

_TWINS = {
    "conda-torch-cpu": "conda-torch-from-pip",
    "program-toolkit-off-path": "program-toolkit-on-path",
}
"""Where the first healthy case of the base is not the one that the fault was planted in."""


def healthy_twin(case: Case) -> Case:
    if case.name in _TWINS:
        return next(other for other in CASES if other.name == _TWINS[case.name])
    healthy = [it for it in CASES if it.base == case.base and not (it.cause or it.warns)]
    # One on another GPU or driver would differ by more than the fault.
    return next((it for it in healthy if it.comparable), healthy[0])
