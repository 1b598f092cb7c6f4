"""Faults of a container that a Dockerfile or a Compose file describes."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Literal

from whycuda.knowledge.catalogue import system_of
from whycuda.knowledge.compatibility import has_dropped, predates
from whycuda.knowledge.drivers import native_driver
from whycuda.knowledge.images import core_table
from whycuda.model.description import BaseImage, NvccStep, Service
from whycuda.model.findings import MACHINE, Certainty, Evidence, FileLines, Finding, Remedy
from whycuda.model.observed.machine import Gpu
from whycuda.model.snapshot import Snapshot
from whycuda.model.systems import System
from whycuda.model.versions import dotted, major, release
from whycuda.rules.describing import titled
from whycuda.rules.findings import machine_finding, new_finding
from whycuda.rules.hardware import capabilities, driver_cuda, driver_version, gpus

_OnOlderDriver = Literal["refused", "runs", "unknown"]

_GPU_REQUEST = (
    "deploy:",
    "  resources:",
    "    reservations:",
    "      devices:",
    "        - { driver: nvidia, count: all, capabilities: [gpu] }",
)


def container_findings(snapshot: Snapshot) -> Iterator[Finding]:
    described = snapshot.described
    if not (described and (image := described.image)):
        return
    for step in described.compilations:
        yield from _failed_compilation(snapshot, step)
    if image.uses_musl and snapshot.systems:
        yield _no_wheels_for_musl(snapshot.systems[0], image)
    if image.checks_driver and _is_newer_than_driver(snapshot, image):
        yield _newer_than_driver(snapshot, image)
    needs_gpu = image.for_gpu or any(
        it.gpu_build and it.role == "framework" for it in snapshot.systems
    )
    if needs_gpu and described.service and not described.service.asks_for_gpu:
        yield _no_gpu_request(described.service, image)


def may_bring_driver_for(snapshot: Snapshot, system: System) -> bool:
    """Whether the image's own, newer driver library may run a system that the host's would not."""
    image = snapshot.described.image if snapshot.described else None
    if not (image and image.checks_driver and _is_newer_than_driver(snapshot, image)):
        return False
    is_enough = release(system.cuda)[:1] <= release(image.cuda)[:1]
    return is_enough and _on_older_driver(snapshot, image) != "refused"


def _image_evidence(image: BaseImage) -> Evidence:
    return Evidence("image", f"{image.name}, at {image.place}")


def _is_newer_than_driver(snapshot: Snapshot, image: BaseImage) -> bool:
    return () < release(driver_cuda(snapshot)) < release(image.cuda)


def _on_older_driver(snapshot: Snapshot, image: BaseImage) -> _OnOlderDriver:
    table, present = core_table(), gpus(snapshot)
    has_geforce = any(re.search(table.geforce, it.name) for it in present)
    if major(driver_version(snapshot)) not in table.driver_branches:
        return "refused"
    if has_geforce and release(image.cuda) >= release(table.geforce_refused_from):
        return "refused"
    return "runs" if present and all(map(_is_for_data_centres, present)) else "unknown"


def _is_for_data_centres(gpu: Gpu) -> bool:
    table = core_table()
    return gpu.capability in table.data_centre_capabilities or bool(
        re.search(table.data_centre, gpu.name)
    )


def _newer_than_driver(snapshot: Snapshot, image: BaseImage) -> Finding:
    cuda, supported = dotted(release(image.cuda)), driver_cuda(snapshot)
    outcome = _on_older_driver(snapshot, image)
    evidence = [
        _image_evidence(image),
        Evidence("driver", f"{driver_version(snapshot)}, which supports CUDA up to {supported}"),
    ]
    if outcome == "runs":
        summary = (
            f"the image's CUDA {cuda} is newer than the driver's, which a data-centre GPU allows"
        )
        return machine_finding("driver-too-old", "image", summary, evidence, (), "possible", "note")
    is_sure = outcome == "refused"
    summary = f"the driver is too old for the image, which needs CUDA {cuda}"
    fails = f"the container {'does' if is_sure else 'may'} not start"
    fails += f": `unsatisfied condition: cuda>={cuda}`"
    evidence.append(Evidence("result", fails + "; a data-centre GPU is exempt" * (not is_sure)))
    newer = f"{needed} or later" if (needed := major(native_driver(cuda))) else "a newer one"
    remedies = [
        Remedy(f"use an image for CUDA {supported} or older"),
        Remedy.for_root(f"upgrade the host's driver from {driver_version(snapshot)} to {newer}"),
    ]
    certainty: Certainty = "predicted" if is_sure else "possible"
    return machine_finding("driver-too-old", "image", summary, evidence, remedies, certainty)


def _no_gpu_request(service: Service, image: BaseImage) -> Finding:
    """Return the finding, which is sure only if nothing in the file shows that this is meant."""
    lines = ("services:", f"  {service.name}:", *(f"    {it}" for it in _GPU_REQUEST))
    remedy = Remedy("ask for the GPUs", file_lines=(FileLines(service.place.file, lines),))
    evidence = [
        Evidence("stated in", str(service.place)),
        Evidence(
            "result", "the container sees no GPU, unless Docker's default runtime is NVIDIA's"
        ),
    ]
    is_sure = image.for_gpu and not service.others_ask
    return machine_finding(
        "gpu-not-exposed",
        service.name,
        f"the service `{service.name}` does not ask for a GPU",
        evidence,
        [remedy],
        "predicted" if is_sure else "possible",
        stage="device",
    )


def _no_wheels_for_musl(system: System, image: BaseImage) -> Finding:
    summary = f"{system.title} has no wheel for Alpine, whose C library is musl"
    remedy = Remedy("use an image of Debian or Ubuntu, such as `python:3.12-slim`")
    evidence = [_image_evidence(image)]
    return new_finding(system.id, "platform-unsupported", "image", summary, evidence, [remedy])


def _failed_compilation(snapshot: Snapshot, step: NvccStep) -> Iterator[Finding]:
    image, known = step.image, system_of(step.subject)
    built = snapshot.system(known.id) if known else None
    system, evidence = built.id if built else MACHINE, [_image_evidence(image)]
    if not (built and built.place == step.place):
        evidence.append(Evidence("built at", str(step.place)))
    if image.has_nvcc is False:
        doing = f"building {step.subject}" if known else step.subject
        doing = "this step" if step.subject == "nvcc" else doing
        summary = f"{doing} needs nvcc, which the image does not have"
        better = f"`{image.with_nvcc}`" if image.with_nvcc else "a `devel` image of nvidia/cuda"
        remedy = Remedy(f"build in {better}, if need be in a stage of its own")
        certainty: Certainty = "possible" if step.may_be_skipped else "predicted"
        yield new_finding(
            system, "toolkit-not-found", "nvcc", summary, evidence, [remedy], certainty
        )
    if not (image.has_nvcc and image.cuda):
        return
    # A build may well fetch a binary, or compile for other GPUs, so these are only possible.
    possible = partial(new_finding, system, certainty="possible", stage="compile")
    framework = snapshot.system(known.extends) if known else None
    if framework and framework.cuda and major(framework.cuda) != major(image.cuda):
        summary = (
            f"{step.subject} would be compiled with CUDA {image.cuda}, "
            f"but {titled(framework)} is built for CUDA {framework.cuda}"
        )
        remedy = Remedy(
            f"use an image for CUDA {framework.cuda}, "
            f"or {framework.title} for CUDA {major(image.cuda)}"
        )
        yield possible("toolkit-mismatch", "nvcc", summary, evidence, [remedy])
    for gpu in capabilities(snapshot):
        if (is_old := predates(image.cuda, gpu)) or has_dropped(image.cuda, gpu):
            this_gpu = f"this GPU (compute capability {gpu})"
            summary = f"the image's nvcc {image.cuda} cannot compile for {this_gpu}"
            other = f"a CUDA {'newer' if is_old else 'older'} than {image.cuda}"
            remedy = Remedy(f"use an image for {other}")
            yield possible("arch-unknown-to-compiler", "nvcc", summary, evidence, [remedy])
