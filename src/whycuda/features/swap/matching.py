"""Finds the cuDNN in an archive or a folder, and checks it against the target."""

import os
import re
from collections.abc import Callable, Sequence

from whycuda.features.swap import copies
from whycuda.features.swap.copies import CudnnCopy
from whycuda.features.swap.slots import Slot
from whycuda.loaders.view import FileView
from whycuda.model.base import WhycudaError
from whycuda.model.versions import major
from whycuda.observe.loads.bundled_cuda import comes_in_parts, is_cudnn_library
from whycuda.repair.places import STORE_NAME

_PARTS = {
    8: ("cudnn_ops_infer", "cudnn_cnn_infer", "cudnn_ops_train", "cudnn_cnn_train"),
    9: ("cudnn_graph", "cudnn_ops", "cudnn_cnn"),
}
# `…_cuda12-archive`, `nvidia_cudnn_cu12-…`, `cudnn-10.2-windows10-…` and `bin/12.6/`.
_CUDA_IN_PATH = re.compile(
    r"[_-]cu(?:da)?(\d\d?)\b|cudnn-(\d\d?)\.\d-[a-z]|/(?:bin|lib)/(\d\d)\.\d/"
)
_BITS = {"i386": "32-bit x86", "x86-64": "64-bit x86"}


def copies_under(tree: str) -> list[CudnnCopy]:
    folders = []
    for folder, subfolders, _ in os.walk(tree):
        subfolders[:] = sorted(set(subfolders) - {STORE_NAME})
        folders.append(folder)

    def folders_with(is_wanted: Callable[[str], bool]) -> list[str]:
        return [folder for folder in folders if copies.named_in(folder, is_wanted)]

    headers, imports = folders_with(copies.is_header), folders_with(copies.is_import_library)
    return [
        CudnnCopy(folder, number, _closest(folder, headers), _closest(folder, imports))
        for folder in folders_with(is_cudnn_library)
        for number in copies.majors_in(folder)
    ]


def _closest(folder: str, others: list[str]) -> str | None:
    """Return the folder most like this one: for `bin/12.6`, `include/12.6` and not `11.8`."""
    parts = set(folder.split(os.sep))
    return max(others, key=lambda other: len(parts & set(other.split(os.sep))), default=None)


def choose(source: str, tree: str, slots: Sequence[Slot]) -> tuple[Slot, CudnnCopy, list[str]]:
    """Return a slot, the cuDNN in `tree` that fits it, and notes. The user named `source`."""
    offered = copies_under(tree)
    if not offered:
        raise WhycudaError(f"{source} holds no cuDNN library")
    matches, objections = [], []
    for slot in slots:
        for new in offered:
            label = f"{os.path.basename(source)}/{os.path.relpath(new.folder, tree)}/"
            cuda_major = new.cuda_major or _cuda_in(label.replace(os.sep, "/"))
            if objection := _misfit(slot, new, cuda_major) or _flaw(slot.copy, new):
                objections.append((slot.copy.major != new.major, objection))
            else:
                matches.append((slot, new, _doubts(slot, cuda_major)))
    if not matches:
        raise WhycudaError(f"{source} does not fit: {min(objections)[1]}")
    if len(places := sorted({slot.copy.folder for slot, _, _ in matches})) > 1:
        raise WhycudaError(
            f"the program loads cuDNN from {' and '.join(places)}; name one file with --program"
        )
    if len(titles := sorted({new.title for _, new, _ in matches})) > 1:
        raise WhycudaError(f"{source} holds {' and '.join(titles)}; name the folder of one")
    return matches[0]


def _cuda_in(path: str) -> int | None:
    found = _CUDA_IN_PATH.findall(path)
    return int("".join(found[-1])) if found else None


def _misfit(slot: Slot, new: CudnnCopy, cuda_major: int | None) -> str | None:
    """Return why the new cuDNN is not built for the target, or None."""
    for build in new.builds.values():
        if build.os != slot.os:
            return f"it is for {build.os.title()}, and the program is for {slot.os.title()}"
        if build.platform and slot.platform and build.platform != slot.platform:
            offered, needed = (_BITS.get(each, each) for each in (build.platform, slot.platform))
            return f"it is for {offered}, and the program is for {needed}"
    true_majors = {new.major, *filter(None, map(major, new.versions))}
    true_majors.update(build.major for build in new.builds.values() if build.major)
    if wrong := true_majors - {slot.copy.major}:
        return f"it is cuDNN {min(wrong)}, and the program needs cuDNN {slot.copy.major}"
    if cuda_major and slot.cuda_major and cuda_major != slot.cuda_major:
        return f"it is built for CUDA {cuda_major}, and the program uses CUDA {slot.cuda_major}"
    return None


def _flaw(old: CudnnCopy, new: CudnnCopy) -> str | None:
    """Return how the new cuDNN is damaged, incomplete or mixed, or None."""
    for name, build in new.builds.items():
        if build.damage:
            return f"its {name} is damaged ({build.damage})"
    has_parts = comes_in_parts(FileView(), [*old.libraries.values(), *new.libraries.values()])
    parts = _PARTS.get(new.major, ()) if has_parts else ()
    if lacking := [stem for stem in ("cudnn", *parts) if not new.part(stem)]:
        return f"it is incomplete, with no {', '.join(lacking)}"
    if len(new.versions) > 1:
        return f"it mixes parts of {new.title}"
    return None


def _doubts(slot: Slot, cuda_major: int | None) -> list[str]:
    silent = "the target" if cuda_major else "the new cuDNN"
    doubt = f"the CUDA major was not checked, since {silent} does not state one"
    return [] if cuda_major and slot.cuda_major else [doubt]
