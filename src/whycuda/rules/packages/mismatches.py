"""Packages that were built for another version of something installed."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from whycuda.model.actions import Run
from whycuda.model.findings import Evidence, Finding, Remedy, Severity
from whycuda.model.repairs import SetVariable
from whycuda.model.requirements import DROPS_NAMES
from whycuda.model.snapshot import Snapshot
from whycuda.model.systems import IMPORT_MAY_FAIL, Mismatch, System
from whycuda.registry.known import known_system
from whycuda.rules.describing import folder_of, titled
from whycuda.rules.findings import new_finding
from whycuda.rules.installed import package_named
from whycuda.rules.remedies.builds import rebuild_remedies
from whycuda.rules.remedies.changes import install_remedy, installing, reinstall_remedy
from whycuda.rules.remedies.search_paths import drop_from_variable, is_on_pythonpath


def mismatch_findings(snapshot: Snapshot, system: System) -> Iterator[Finding]:
    jobs = snapshot.probes.jobs.get(system.id, ())
    imports = bool(jobs) and all(job.outcome == "passed" for job in jobs)
    for mismatch in system.mismatches:
        if imports and mismatch.consequence == IMPORT_MAY_FAIL:
            continue  # it was tried
        effect = mismatch.consequence
        line = Evidence.cost(effect) if mismatch.only_stated else Evidence("so", effect)
        is_the_others = mismatch.only_stated or mismatch.other.lower() in DROPS_NAMES
        yield new_finding(
            system.id,
            "package-mismatch",
            mismatch.other.lower() if is_the_others else mismatch.package,
            _summary(system, mismatch),
            [line] if effect else [],
            _remedies(snapshot, system, mismatch),
            severity="error" if mismatch.fatal else "warning",
            certainty="possible" if mismatch.only_stated else "predicted",
            traits=[] if is_the_others else ["wrong-package"],
        )
    if system.missing_extension:
        mend = hidden_package_remedies if system.hidden_gpu_build else rebuild_remedies
        known = known_system(system.id)
        severity: Severity = "warning" if known and known.has_fallback else "error"
        cause, subject = "extension-not-built", system.package or system.id
        summary = f"{titled(system)} is installed without its compiled extension"
        evidence = [Evidence("lacks", f"{system.missing_extension}, in {system.folder}")]
        fault = new_finding(system.id, cause, subject, summary, evidence, mend(snapshot, system))
        yield replace(fault, severity=severity, traits=("wrong-package",))


def _summary(system: System, mismatch: Mismatch) -> str:
    extended = known.packages if (known := known_system(system.framework)) else ()
    is_own = mismatch.package in (system.package, system.id, *extended)
    is_plugin = mismatch.package.endswith("-plugin")  # its version may not be the system's
    name = titled(system) if is_own and not is_plugin else mismatch.package
    wanted = f"{mismatch.other} {_without_exclusions(mismatch.wanted)}".strip()
    if not mismatch.found:
        return f"{name} needs {wanted}, which is not installed"
    return f"{name} is for {wanted}, not {mismatch.found}"


def _without_exclusions(requirement: str) -> str:
    """Return a requirement shortened for a sentence. The command keeps what it rules out."""
    return re.sub(r"!=[\w.*]+,?", "", requirement).rstrip(",")


def _remedies(snapshot: Snapshot, system: System, mismatch: Mismatch) -> list[Remedy]:
    if mismatch.install:
        wanted, index, is_new = mismatch.install, mismatch.index_url, not mismatch.found
        change = installing(snapshot, *wanted, index_url=index, with_dependencies=is_new)
        return [install_remedy(snapshot, change)]
    package = package_named(snapshot, mismatch.package)
    if package and mismatch.other == "Python":
        return reinstall_remedy(snapshot, [package])
    return rebuild_remedies(snapshot, system)


def hidden_package_remedies(snapshot: Snapshot, system: System) -> list[Remedy]:
    """Return the ways past a copy of a package that comes before the right one."""
    entry = folder_of(snapshot, system.folder or "")
    if _is_on_pythonpath(snapshot, system):
        return drop_from_variable(snapshot, "PYTHONPATH", entry)
    python, name = snapshot.target.executable, system.package or ""
    # pip finds the copy that Python imports, and uv looks outside the environment only if told.
    removal = Run.of(python, "-m", "pip", "uninstall", "-y", name)
    if snapshot.target.installer == "uv":
        removal = Run.of("uv", "pip", "uninstall", "--python", python, "--target", entry, name)
    if not _is_in_user_site(snapshot, system):
        return [Remedy.of(f"remove the copy in {entry}", removal)]
    pass_over = "have Python pass over what `pip install --user` installed, in this shell"
    return [
        Remedy.of(pass_over, SetVariable("PYTHONNOUSERSITE", "1")),
        Remedy.of(f"remove the copy in {entry}, which your other environments share", removal),
    ]


def _is_in_user_site(snapshot: Snapshot, system: System) -> bool:
    """Whether a system comes from the user's site-packages, ahead of conda's own copy."""
    target = snapshot.target
    own = (it for it in snapshot.packages if it.hidden and it.location == target.site_packages)
    return (
        target.flavour == "conda"
        and any(package.name == system.package for package in own)
        and folder_of(snapshot, system.folder or "") != target.site_packages
        and not _is_on_pythonpath(snapshot, system)
    )


def _is_on_pythonpath(snapshot: Snapshot, system: System) -> bool:
    return bool(system.folder and is_on_pythonpath(snapshot, folder_of(snapshot, system.folder)))


def blame_foreign_site_packages(snapshot: Snapshot, system: System, finding: Finding) -> Finding:
    """Return a mismatch as the fault of another environment's packages, where those come first."""
    concerned = (each for each in snapshot.systems if each.id in (system.id, system.framework))
    from_elsewhere = (
        it for it in concerned if _is_on_pythonpath(snapshot, it) or _is_in_user_site(snapshot, it)
    )
    foreign = next(from_elsewhere, None)
    if finding.cause != "package-mismatch" or not foreign:
        return finding
    hides_own = any(each.hidden and each.name == foreign.package for each in snapshot.packages)
    if not hides_own and all(mismatch.other != "Python" for mismatch in foreign.mismatches):
        return finding  # as with a cluster's modules, PYTHONPATH is where its packages are
    way = "PYTHONPATH" if _is_on_pythonpath(snapshot, foreign) else "the user's site-packages"
    return replace(
        finding,
        evidence=(*finding.evidence, Evidence("imported", f"{foreign.folder}  ({way})")),
        remedies=tuple(hidden_package_remedies(snapshot, foreign)),
    )
