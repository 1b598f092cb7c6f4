"""What is installed already, and how it does on this GPU and driver."""

import re
from typing import NamedTuple

from whycuda.features.plan.requested_packages import plannable
from whycuda.knowledge.builds import Needs, WheelBuild, published
from whycuda.knowledge.causes import OF_THE_BUILD
from whycuda.knowledge.install_tables import table_of
from whycuda.model.findings import Finding, Report
from whycuda.model.observed.target import Package
from whycuda.model.snapshot import Snapshot
from whycuda.model.systems import System
from whycuda.model.versions import major, numbers
from whycuda.rules.installed import package_named

_UNFIT = (*OF_THE_BUILD, "platform-unsupported")
_PIN = re.compile(r"nvidia-(cudnn|nccl)-cu\d+ ?\(?== ?([\d.]+)")


class PresentPackage(NamedTuple):
    """An installed package that can be planned, with what is wrong with it."""

    system: System
    package: Package | None
    build: WheelBuild
    """In the table's terms, whether or not the table has it."""
    why_unfit: str | None
    """Why it must give way to another build."""
    fault: Finding | None
    """Any other error, such as a library that is missing."""
    off_path: bool = False
    """Whether it misses an installed library, in every program or only in some."""

    @property
    def works(self) -> bool:
        return not (self.why_unfit or self.fault)

    @property
    def lacks_files(self) -> bool:
        return bool(self.fault and self.fault.cause != "library-off-path")

    @property
    def by_conda(self) -> bool:
        return bool(self.package and self.package.manager == "conda")


def present_packages(snapshot: Snapshot, report: Report, needs: Needs) -> dict[str, PresentPackage]:
    """Return the installed packages that can be planned, by name."""
    found = {}
    for system in snapshot.systems:
        name = table.package if (table := table_of(system.id)) else system.id
        if name in plannable():
            own = [it for it in report.findings if system.id in it.systems]
            errors = [it for it in own if it.severity == "error"]
            why_unfit = next((it.summary for it in errors if it.cause in _UNFIT), None)
            if not system.gpu_build:
                why_unfit = why_unfit or f"the installed {system.title} has no CUDA support"
            package = package_named(snapshot, system.package)
            build = _as_build(snapshot, name, system, package, needs)
            fault = next((it for it in errors if it.cause not in _UNFIT), None)
            off_path = any(it.cause == "library-off-path" for it in own)
            found[name] = PresentPackage(system, package, build, why_unfit, fault, off_path)
    return found


def _as_build(
    snapshot: Snapshot, name: str, system: System, package: Package | None, needs: Needs
) -> WheelBuild:
    if not (table := table_of(system.id)):
        return WheelBuild(name, (system.version or "").partition("+")[0], system.cuda or "", ())
    # Only the metadata says whether the installer knows it by a label.
    stated = (package.version if package and table.index else system.version) or ""
    version = stated.partition("+")[0]
    older = [
        build
        for build in published(name, needs)
        if major(system.cuda) in (None, major(build.cuda))
        and numbers(build.version) <= numbers(version)
    ]
    like = max(older, key=lambda build: numbers(build.version), default=None)
    listed = like if like and like.version == version else None
    requires = " ".join(package.requires if package else ())
    pins = dict(_PIN.findall(requires))
    wheels = {**(like.wheels if like else {}), **pins}
    if pins and system.cuda:
        wheels["cuda"] = system.cuda
    has_wheels = any(it.name.startswith("nvidia-") for it in snapshot.packages)
    requirements = listed.requirements if listed else ()
    against = table.framework and re.search(rf"\b{table.framework} ?== ?([\d.]+)", requires)
    return WheelBuild(
        name,
        version,
        system.cuda or (like.cuda if like else ""),
        (f"{name}=={stated}",) if table.index else requirements,
        table.index_of(stated) if system.gpu_build else None,
        libraries=like.libraries if like else None,
        built_against=against[1] if against else None,
        wheels=wheels if has_wheels and (pins or not table.pinned) else {},
        pinned=bool(pins),
    )
