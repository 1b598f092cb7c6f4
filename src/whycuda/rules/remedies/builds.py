"""Remedies that replace a system by a build that suits the GPU, the driver or its framework."""

from collections.abc import Mapping

from whycuda.knowledge.architectures import runs_on
from whycuda.knowledge.builds import Needs, best_build
from whycuda.knowledge.catalogue import entries_of_system, usual_build
from whycuda.knowledge.install_tables import table_of
from whycuda.knowledge.libraries import CUDAS_WITH_WHEELS
from whycuda.model.actions import Install, RunWhycuda
from whycuda.model.findings import Remedy
from whycuda.model.requirements import requirement_name
from whycuda.model.snapshot import Snapshot
from whycuda.model.systems import System
from whycuda.model.versions import numbers
from whycuda.registry.known import known_system
from whycuda.rules.describing import framework_of, titled
from whycuda.rules.hardware import capabilities, driver_version
from whycuda.rules.installed import other_dependent, package_named
from whycuda.rules.remedies.change_words import version_change_words
from whycuda.rules.remedies.changes import building, install_remedy, installing, reinstall_remedy


def needs_of(snapshot: Snapshot) -> Needs:
    """Return what a build must suit on this machine and target."""
    return Needs(
        capabilities=tuple(capabilities(snapshot)),
        driver=driver_version(snapshot),
        python=snapshot.target.python_version,
        os=snapshot.host.os,
        platform=snapshot.target.platform,
        libc=snapshot.host.libc,
    )


def suitable_build_remedies(snapshot: Snapshot, system: System) -> list[Remedy]:
    """Return the way to a build of the system that suits the GPU and the driver."""
    known = known_system(system.id)
    if known and known.cuda_build_variables:
        build_it = building(snapshot, system.package or "", variables=known.cuda_build_variables)
        summary = f"build {system.title} again with CUDA, which needs the CUDA toolkit"
        return [Remedy.of(summary, build_it)]
    if system.role == "helper":  # its framework decides its version
        system = framework_of(snapshot, system) or system
    if not (table := table_of(system.id)):
        if system.gpu_build:
            return [Remedy(f"use a build of {system.title} that suits this GPU and driver")]
        return rebuild_remedies(snapshot, system)
    name, installed = table.package, package_named(snapshot, system.package)
    build = best_build(name, needs_of(snapshot), system.version, _cudas_in_use(snapshot, system))
    if not build or (installed and installed.manager == "conda"):
        summary = f"see which builds of {system.title} suit this machine"
        return [Remedy.of(summary, RunWhycuda(("plan", name)))]
    requirements = build.requirements + tuple(
        table.companion_requirement(it, build.version, build.cuda) or it
        for it in table.followers
        if package_named(snapshot, it)
    )
    # The same module under another package's name would be overwritten, not replaced.
    replaced = {system.package or "", *system.conflicting_packages} - build.brings
    replaced.update(it.name for it in snapshot.packages if table.shares_folder(it.name))
    replaced.difference_update(map(requirement_name, requirements))
    remove = sorted(it for it in replaced if package_named(snapshot, it))
    change = installing(
        snapshot, *requirements, remove=remove, with_dependencies=True, index_url=build.index_url
    )
    present = (system.version or "").partition("+")[0]
    step = version_change_words(system.title, present, f"=={build.version}")
    if present == build.version:
        step = f"replace {titled(system)} with its build"
    return [Remedy.fixable(f"{step} for CUDA {build.cuda}", change)]


def _cudas_in_use(snapshot: Snapshot, system: System) -> list[int]:
    """Return the CUDAs whose cuDNN wheel another package needs, and a new one would overwrite."""
    wheels = {cuda: f"nvidia-cudnn-cu{cuda}" for cuda in CUDAS_WITH_WHEELS}
    return [
        cuda
        for cuda, wheel in wheels.items()
        if package_named(snapshot, wheel) and other_dependent(snapshot, system, wheel)
    ]


def rebuild_remedies(snapshot: Snapshot, system: System) -> list[Remedy]:
    """Return the way to a build of the system that suits its framework, which stays as it is."""
    package = package_named(snapshot, system.package)
    if not package:
        return [Remedy(f"build {system.title} again, against the libraries that are installed")]
    name, host = package.name, framework_of(snapshot, system)
    if not (host and (framework := package_named(snapshot, host.package))):
        return reinstall_remedy(snapshot, [package])
    table, known, version = table_of(host.id), known_system(system.id), framework.version
    if table and (requirement := table.companion_requirement(name, version, host.cuda)):
        index = table.companions_index(version, host.cuda, snapshot.host.os) if host.cuda else None
        change = installing(snapshot, requirement, index_url=index)
        return [install_remedy(snapshot, change, f"which goes with {titled(host)}")]
    # Where a framework has a builder of extensions, most of them are published as source.
    if known.built_from_source if known else architectures_variable(host.id):
        build = building_from_source(snapshot, name)
        return [Remedy.of(f"build {name} again, against {titled(host)}", build)]
    # With the framework held, the installer finds its match.
    change = Install((name, f"{framework.name}=={version.partition('+')[0]}"), remove=(name,))
    summary = f"replace {name} {package.version} with the release that goes with {titled(host)}"
    return [Remedy.of(summary, change)]


def other_source_remedies(snapshot: Snapshot, system: System, capability: str) -> list[Remedy]:
    """Return what to do where no build of a release's source would run on the GPU."""
    known = known_system(system.id)
    entry = usual_build(system.id, system.version, with_kernels=True)
    if not (known and known.built_from_source and entry):
        return []
    serving = [
        it.version
        for it in entries_of_system(system.id)
        if any(runs_on(target, capability) for target in it.kernels.split())
    ]
    if entry.version in serving:
        return []
    newest = max(serving, key=numbers, default=None)
    if numbers(newest) > numbers(entry.version):
        build = building(snapshot, f"{entry.package}=={newest}", "--no-build-isolation")
        step = version_change_words(system.title, system.version, f"=={newest}")
        return [Remedy.of(f"{step}, which supports this GPU", build)]
    return [Remedy(f"run the program without {system.title}, which does not support this GPU")]


def architectures_variable(framework: str | None) -> str | None:
    """Return the variable that tells a framework's builder of extensions which GPUs to serve."""
    known = known_system(framework)
    return next(iter(known.terms.get("arch-variable", ())), None) if known else None


def building_from_source(
    snapshot: Snapshot, package: str, variables: Mapping[str, str] | None = None
) -> Install:
    """Return the action that builds a package without isolation, so that it sees the framework."""
    options = "--no-build-isolation", "--no-binary", package
    return building(snapshot, package, *options, variables=variables)
