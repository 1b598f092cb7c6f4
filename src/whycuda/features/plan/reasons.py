"""Why a build was chosen, or why none fits."""

from collections.abc import Iterable, Iterator

from whycuda.features.plan.choosing import Builds, Situation, companion_version
from whycuda.features.plan.requested_packages import allows, plannable
from whycuda.knowledge import builds
from whycuda.knowledge.architectures import architecture, needs_own_code
from whycuda.knowledge.builds import Needs, WheelBuild, obstacles, published, serves
from whycuda.knowledge.drivers import minimum_driver
from whycuda.knowledge.install_tables import InstallTable
from whycuda.model.findings import Evidence, Finding, Remedy, Severity
from whycuda.model.versions import dotted, major, numbers, release
from whycuda.rules.describing import listed
from whycuda.rules.findings import new_finding
from whycuda.rules.remedies.drivers import driver_remedy
from whycuda.rules.remedies.operating_system import WSL_REMEDY

KEPT = "it is installed, and nothing known of the GPU or the driver rules it out"
_FIX_STEP = "`whycuda fix` repairs that, and `whycuda undo` takes it back"


def reasons_for(situation: Situation, build: WheelBuild, chosen: Builds) -> Iterator[str]:
    needs, present = situation.needs, situation.present.get(build.package)
    if present and situation.keeps(build):
        yield KEPT
        if present.off_path:
            yield f"but it misses a library that is installed; {_FIX_STEP}"
        elif present.fault:
            yield f"but {present.fault.summary}; if that remains, run `whycuda fix`"
        return
    if present and present.why_unfit:
        yield present.why_unfit
    if build.needs_fix:
        yield f"{build.needs_fix}; {_FIX_STEP}"
    if build.modelled_on:
        return
    for capability in needs.capabilities:
        if code := [it for it in builds.code_for(build, capability) if it.startswith("sm_")]:
            yield f"it has kernels for your GPU (compute capability {capability}): {code[-1]}"
        else:
            yield (
                f"it has only PTX for your GPU (compute capability {capability}), so its first "
                "start is slow, and some operations may fail"
            )
    if floor := minimum_driver(build.cuda, needs.os):
        oldest = floor if needs.os == "windows" else major(floor)
        yours = f", and yours is {needs.driver}" if needs.driver else ""
        yield f"CUDA {major(build.cuda)} needs driver {oldest} or later{yours}"
    if any(it.startswith("nvidia-cudnn") for it in build.requirements):
        yield "cuDNN is held below 9.11, which dropped the GPUs before Turing"
    if needs.os == "windows" and (last := build.table.last_on_windows):
        yield f"{last} is its last release that uses a GPU on Windows; later ones need WSL 2"
    yield from _why_not_newest(situation, build, chosen)


def _why_not_newest(situation: Situation, build: WheelBuild, chosen: Builds) -> Iterator[str]:
    needs, present = situation.needs, situation.present.get(build.package)
    allowed = list(filter(situation.accepts, published(build.package, needs)))
    alike = [it for it in allowed if it.version == build.version and not it.index_url]
    if build.index_url and not alike:
        yield "a plain install takes a build without CUDA on this platform"
    elif build.index_url and (lacks := lacks_of(alike[0], needs)):
        yield f"a plain install takes its build for CUDA {alike[0].cuda}, which {lacks}"
    if present and numbers(present.build.version) == numbers(build.version):
        yield "this keeps the release that is installed"
        return
    allowed.sort(key=lambda it: (numbers(it.version), -len(obstacles(it, needs))), reverse=True)
    if lacks := lacks_of(allowed[0], needs):
        yield f"{allowed[0].version}, the newest, {lacks}"
    newest_fit = next(it for it in allowed if not obstacles(it, needs))
    if newest_fit.version == build.version:
        return
    others = {**situation.bystanders, **chosen}.values()
    clashing = [
        it.title for it in others if it is not build and not builds.can_share(it, newest_fit)
    ]
    if clashing:
        yield f"{newest_fit.version} fits too, but not beside {listed(clashing)}"
    elif refusing := situation.refusers_of(newest_fit):
        yield f"{newest_fit.version} fits too, but not what {listed(refusing)} asks for"
    elif not all(builds.has_machine_code(newest_fit, it) for it in needs.capabilities):
        yield f"{newest_fit.version} fits too, but has only PTX for your GPU"


def lacks_of(build: WheelBuild, needs: Needs) -> str:
    """Return in words why the build does not suit the machine, or nothing if it does."""
    unserved = [it for it in needs.capabilities if not serves(build, it)]
    words: dict[builds.Obstacle, str] = {
        "gpu": f"has no kernels for {listed(unserved) if unserved else ''}",
        "driver": f"needs driver {major(minimum_driver(build.cuda, needs.os))}",
        "python": f"needs Python {' to '.join(build.pythons)}",
        "libc": f"needs glibc {build.libc}",
    }
    return " and ".join(words[obstacle] for obstacle in obstacles(build, needs))


def nothing_fits(situation: Situation, name: str) -> Finding:
    """Return the finding that says why no build of a package suits the machine."""
    needs, table, asked = situation.needs, plannable()[name], situation.limits_on(name)
    if not (every := published(name, needs)):
        return _no_platform(table, needs)
    allowed = sorted(filter(situation.accepts, every), key=lambda it: numbers(it.version))
    last = table.last_on_windows if needs.os == "windows" else None
    if last and not allowed:
        summary = f"{table.title} after {last} has no GPU support on Windows"
        remedies = (WSL_REMEDY, Remedy(f"leave the version out, to get {last}"))
        return plan_finding(name, summary, (), remedies, "platform-unsupported")
    if not allowed:
        versions = sorted({it.version for it in every}, key=numbers)
        known = Evidence("known", f"{table.title} {versions[0]} to {versions[-1]}")
        evidence = [*_companions_wanted(situation, name, every)] or [known]
        summary = f"no GPU build for this platform meets {listed(asked)}"
        return plan_finding(name, summary, evidence, [Remedy("leave the version out")])
    # For each way of falling short, the newest build that has no other.
    nearest = {obstacles(build, needs): build for build in allowed}
    shown = [it for lacks, it in nearest.items() if not any({*o} < {*lacks} for o in nearest)]
    shown.sort(key=lambda it: numbers(it.version), reverse=True)
    return plan_finding(
        name,
        f"no GPU build of {listed(asked) if asked else table.title} fits {described(needs)}",
        tuple(Evidence(f"{it.version}, CUDA {it.cuda}", lacks_of(it, needs)) for it in shown),
        (*_ways_out(situation, shown, bool(asked)), *[WSL_REMEDY] * bool(last)),
    )


def _companions_wanted(
    situation: Situation, name: str, every: Iterable[WheelBuild]
) -> Iterator[Evidence]:
    """Yield the companions' releases that go with the release that was asked for."""
    asked = [it for it in every if allows(situation.wanted[name], it.version)]
    if build := max(asked, key=lambda it: numbers(it.version), default=None):
        for follower in filter(situation.wanted.get, build.table.followers):
            if version := companion_version(follower, build):
                yield Evidence(f"{name} {build.version}", f"goes with {follower} {version}")


def _ways_out(
    situation: Situation, nearest: list[WheelBuild], by_version: bool
) -> Iterator[Remedy]:
    needs = situation.needs
    if by_version and any(not obstacles(it, needs) for it in published(nearest[0].package, needs)):
        yield Remedy("leave the version out: another release fits")
    for build in nearest:
        lacks, floor = obstacles(build, needs), major(minimum_driver(build.cuda, needs.os))
        if lacks == ("python",):
            yield Remedy(f"use Python {' to '.join(build.pythons)}, for {build.title}")
        elif lacks == ("libc",):
            yield Remedy(f"use conda, or a container with glibc {build.libc} or later")
        elif lacks == ("driver",) and all(_supported_by(it, floor) for it in needs.capabilities):
            summary = f"upgrade the driver from {needs.driver} to {floor} or later"
            summary += f", for {build.title}"
            yield driver_remedy(situation.snapshot, summary, at_least=floor)
    served = [it for it in needs.capabilities if any(serves(build, it) for build in nearest)]
    if len(needs.capabilities) > 1:
        yield Remedy("plan for one of the GPUs with --gpu, and hide the others from the program")
    elif any(map(needs_own_code, needs.capabilities)):
        yield Remedy(f"use NVIDIA's build of {nearest[0].table.title} for this JetPack")
    elif needs.capabilities and not architecture(needs.capabilities[0]) and not served:
        yield Remedy("this GPU may be newer than whycuda's tables: upgrade whycuda")
    elif needs.capabilities and not served and not by_version:
        yield Remedy("use another GPU, or build it from source if its code still supports this one")


def _supported_by(capability: str, branch: int | None) -> bool:
    known = architecture(capability)
    return not (known and known.last_driver and branch and branch > known.last_driver)


def described(needs: Needs) -> str:
    """Return the GPUs, the driver and the Python that a build must suit, in words."""
    parts = [f"a GPU of capability {it}" for it in needs.capabilities]
    if len(parts) > 1:
        parts = [f"all of the GPUs ({', '.join(needs.capabilities)})"]
    parts += [f"driver {needs.driver}"] if needs.driver else []
    parts += [f"Python {dotted(release(needs.python))}"] if needs.python else []
    return listed(parts, limit=9) if parts else "this machine"


def _no_platform(table: InstallTable, needs: Needs) -> Finding:
    system = {"linux": "Linux", "windows": "Windows", "macos": "macOS"}[needs.os]
    summary = f"{table.title} publishes no CUDA build for {system}"
    summary += f" on {needs.platform}" if needs.platform else ""
    remedies = [WSL_REMEDY] if needs.os == "windows" else []
    if needs.platform == "i386":
        summary = f"{table.title} publishes no build for a 32-bit Python"
        remedies = [Remedy("install a 64-bit Python, and plan for that one")]
    return plan_finding(table.package, summary, (), remedies, "platform-unsupported")


def plan_finding(
    name: str,
    summary: str,
    evidence: Iterable[Evidence] = (),
    remedies: Iterable[Remedy] = (),
    cause: str = "wheel-unavailable",
    severity: Severity = "error",
) -> Finding:
    """Return a finding about a package that can be planned."""
    table = plannable()[name]
    system = table.system if name == table.package else name
    return new_finding(system, cause, name, summary, evidence, remedies, severity=severity)
