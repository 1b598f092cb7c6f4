"""Packages that were built for another version of something installed."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from whycuda.knowledge.companions import companion_requirement, index_of_torch
from whycuda.model.findings import Evidence, Finding, Remedy
from whycuda.model.repairs import ReplacePackages
from whycuda.model.shell import command
from whycuda.model.snapshot import Snapshot
from whycuda.model.systems import Mismatch, System
from whycuda.rules.describing import folder_of, titled
from whycuda.rules.findings import new_finding
from whycuda.rules.installing import build_commands, install_commands, install_remedy
from whycuda.rules.search_paths import drop_from_variable, is_on_pythonpath
from whycuda.rules.wheels import package_named, reinstall_remedy

_BUILT_FROM_SOURCE = ("flash-attn",)


def mismatch_findings(snapshot: Snapshot, system: System) -> Iterator[Finding]:
    for mismatch in system.mismatches:
        is_the_others = mismatch.only_stated or mismatch.other == "NumPy"
        yield new_finding(
            system.id,
            "package-mismatch",
            mismatch.other.lower() if is_the_others else mismatch.package,
            _summary(system, mismatch),
            (Evidence("so", mismatch.consequence),) if mismatch.consequence else (),
            _remedies(snapshot, system, mismatch),
            severity="error" if mismatch.fatal else "warning",
            certainty="possible" if mismatch.only_stated else "predicted",
        )
    if system.missing_extension:
        mend = unhide_remedies if system.hidden_gpu_build else rebuild_remedies
        has_fallback = system.id == "xformers"  # it can use PyTorch's kernels
        yield new_finding(
            system.id,
            "extension-not-built",
            system.package or system.id,
            f"{titled(system)} is installed without its compiled extension",
            [Evidence("lacks", f"{system.missing_extension}, in {system.folder}")],
            mend(snapshot, system),
            severity="warning" if has_fallback else "error",
        )


def _summary(system: System, mismatch: Mismatch) -> str:
    is_own = mismatch.package in (system.package, system.id, "torch")
    is_plugin = mismatch.package.endswith("-plugin")  # JAX's, whose version is not JAX's own
    name = titled(system) if is_own and not is_plugin else mismatch.package
    wanted = f"{mismatch.other} {mismatch.wanted}".strip()
    if not mismatch.found:
        return f"{name} needs {wanted}, which is not installed"
    return f"{name} is for {wanted}, not {mismatch.found}"


def _remedies(snapshot: Snapshot, system: System, mismatch: Mismatch) -> list[Remedy]:
    if mismatch.install:
        change = ReplacePackages(
            install=mismatch.install,
            index_url=mismatch.index_url,
            with_dependencies=not mismatch.found,
        )
        return [install_remedy(snapshot, f"install {', '.join(mismatch.install)}", change)]
    package = package_named(snapshot, mismatch.package)
    if package and mismatch.other == "Python":
        return reinstall_remedy(snapshot, [package])
    return rebuild_remedies(snapshot, system)


def rebuild_remedies(snapshot: Snapshot, system: System) -> list[Remedy]:
    """Gets a build of the system that suits what is installed. The framework stays as it is."""
    package = package_named(snapshot, system.package)
    if not package:
        return [Remedy(f"build {system.title} again, against the libraries that are installed")]
    torch = package_named(snapshot, "torch")
    if system.framework != "pytorch" or not torch:
        return reinstall_remedy(snapshot, [package])
    cuda = next((other.cuda for other in snapshot.systems if other.id == "pytorch"), None)
    if requirement := companion_requirement(package.name, torch.version, cuda):
        index_url = index_of_torch(torch.version, cuda, snapshot.host.os) if cuda else None
        change = ReplacePackages(install=(requirement,), index_url=index_url)
        return [install_remedy(snapshot, f"install the {package.name} for this PyTorch", change)]
    if package.name in _BUILT_FROM_SOURCE or system.role == "unknown":
        commands = source_build_commands(snapshot, package.name)
        return [Remedy(f"build {package.name} against this PyTorch", commands)]
    # Holding PyTorch in place makes the installer look for the release that goes with it.
    held = f"torch=={torch.version.partition('+')[0]}"
    change = ReplacePackages(
        remove=(package.name,), install=(package.name,), with_dependencies=True
    )
    commands = install_commands(snapshot, change, held)
    return [Remedy(f"install the {package.name} that goes with this PyTorch", commands)]


def source_build_commands(
    snapshot: Snapshot, package: str, variables: Mapping[str, str] | None = None
) -> tuple[str, ...]:
    """Without isolation, so that the build sees the framework that is installed."""
    options = ("--no-build-isolation", "--no-binary", package)
    return build_commands(snapshot, package, *options, variables=variables)


def unhide_remedies(snapshot: Snapshot, system: System) -> list[Remedy]:
    """For a copy of a package that comes before the right one on the import path."""
    entry = folder_of(snapshot, system.folder or "")
    if _is_on_pythonpath(snapshot, system):
        return drop_from_variable(snapshot, "PYTHONPATH", entry)
    words = (snapshot.target.executable, "-m", "pip", "uninstall", "-y", system.package or "")
    return [Remedy(f"remove the copy in {entry}", (command(*words, os=snapshot.host.os),))]


def _is_on_pythonpath(snapshot: Snapshot, system: System) -> bool:
    return bool(system.folder and is_on_pythonpath(snapshot, folder_of(snapshot, system.folder)))


def blaming_pythonpath(snapshot: Snapshot, system: System, finding: Finding) -> Finding:
    """Installing mends nothing while another environment's packages come first."""
    concerned = (each for each in snapshot.systems if each.id in (system.id, system.framework))
    stranger = next((each for each in concerned if _is_on_pythonpath(snapshot, each)), None)
    if finding.cause != "package-mismatch" or not stranger:
        return finding
    hides_own = any(each.hidden and each.name == stranger.package for each in snapshot.packages)
    if not hides_own and all(mismatch.other != "Python" for mismatch in stranger.mismatches):
        return finding  # as with a cluster's modules, PYTHONPATH is where its packages are
    return replace(
        finding,
        evidence=(*finding.evidence, Evidence("imported", f"{stranger.folder}  (PYTHONPATH)")),
        remedies=tuple(unhide_remedies(snapshot, stranger)),
    )
