"""Installs a package again whose files are not as recorded, or are for another Python."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from whycuda.experiment.bench import Variation
from whycuda.experiment.candidates.common.owners import CODE
from whycuda.experiment.candidates.common.seen_faults import seen_fault
from whycuda.experiment.candidates.installations.reinstalling import reinstalling
from whycuda.experiment.candidates.installations.touched import Touched
from whycuda.experiment.inquiry import Hypothesis, Lead, Odds
from whycuda.host.files import sha256
from whycuda.model.actions import Install
from whycuda.model.findings import Evidence, Finding, Remedy
from whycuda.model.repairs import ReplacePackages
from whycuda.model.versions import dotted, release
from whycuda.observe.installed.records import Distribution, RecordedFile
from whycuda.rules.findings import machine_finding

_MOST_SHOWN = 3
_QUICKLY_HASHED = 1 << 20
_MISSING = "missing"
# Images are often slimmed of these.
_DISPENSABLE = re.compile(r"\.pyc$|[/\\](?:tests?|examples|benchmarks)[/\\]")
_FOR_ONE_PYTHON = re.compile(r"\.(?:cpython-|cp)(\d)(\d+)\w*(?:-[\w-]+)?\.(?:so|pyd)$")


def hypotheses(touched: Touched, package: Distribution) -> Iterator[Hypothesis]:
    yield from _for_another_python(touched, package)
    if not (faults := damaged_files(touched, package)):
        return
    paths = sorted(faults, key=lambda it: (not touched.implicates(it), it not in touched.used))
    odds = touched.odds_of(package, paths)
    if paths[0] not in touched.used and _MISSING not in faults.values() and odds > Odds.EVIDENT:
        return
    others = f", and {len(paths) - 1} more of its files are not as installed" * (len(paths) > 1)
    first = os.path.relpath(paths[0], package.site)
    summary = f"{package} is damaged: {first} is {faults[paths[0]]}{others}"
    evidence = [Evidence("file", f"{path} is {faults[path]}") for path in paths[:_MOST_SHOWN]]
    if _MISSING in faults.values():
        why = "an installation was interrupted, or a package that shared them was uninstalled"
        evidence.append(Evidence("usually", why, role="meaning"))
    finding = _finding("library-corrupt", package, summary, evidence)
    if lead := reinstalling(touched.inquiry, finding, package):
        yield seen_fault(touched.inquiry, f"damage to {package.name}", odds, [lead])
    elif odds == Odds.EVIDENT:
        touched.inquiry.suspect(finding)


def damaged_files(touched: Touched, package: Distribution) -> dict[str, str]:
    """Return in a word what is wrong with each file that is code, or that is implicated."""
    inside, is_blamed = os.path.join(package.site, ""), touched.blames(package)
    is_crash = bool(touched.inquiry.failure.trace.ending.signal)
    is_rewritten = package.installer == "conda"  # which changes files after their record is made
    faults = {}
    for path, recorded in package.files.items():
        is_implicated = touched.implicates(path) and not path.endswith(".pyc")
        if is_implicated or (
            path.startswith(inside) and CODE.search(path) and not _DISPENSABLE.search(path)
        ):
            is_cheap = is_crash or (recorded.size or 0) < _QUICKLY_HASHED
            hashes = is_implicated or (is_blamed and is_cheap and path in touched.used)
            if fault := _fault(path, RecordedFile() if is_rewritten else recorded, hashes=hashes):
                faults[path] = fault
    refused = (it.path for it in touched.inquiry.failure.errors if it.type == "PermissionError")
    programs = (it for it in refused if it and it in package.files and os.path.isfile(it))
    return {it: "not executable" for it in programs if not os.access(it, os.X_OK)} | faults


def _fault(path: str, recorded: RecordedFile, *, hashes: bool) -> str | None:
    with suppress(PermissionError):
        if not os.path.exists(path):
            return _MISSING
        if recorded.size and (size := os.path.getsize(path)) != recorded.size:
            return "cut short" if size < recorded.size else "changed"
        if hashes and recorded.sha256 and os.path.isfile(path) and sha256(path) != recorded.sha256:
            return "changed"
    return None


def _for_another_python(touched: Touched, package: Distribution) -> Iterator[Hypothesis]:
    """Yield the hypothesis on a package that was copied here, or whose Python was upgraded."""
    inquiry = touched.inquiry
    python = release(inquiry.stager.snapshot.target.python_version)
    found = ((path, _FOR_ONE_PYTHON.search(path)) for path in package.libraries())
    built = {path: (int(tag[1]), int(tag[2])) for path, tag in found if tag}
    if not (python and built) or python in built.values():
        return
    path, version = next(iter(built.items()))
    summary = f"{package} was built for Python {dotted(version)}, and this is {dotted(python)}"
    finding = _finding("package-mismatch", package, summary, [Evidence("has", path)])
    odds = Odds.EVIDENT if touched.blames(package) else touched.odds_of(package, built)
    if same := reinstalling(inquiry, finding, package):
        leads = [same] if package.installer == "conda" else [same, _any_release(package, finding)]
        yield seen_fault(inquiry, f"{package.name} for this Python", odds, leads)
    elif odds == Odds.EVIDENT:
        inquiry.suspect(finding)


def _any_release(package: Distribution, finding: Finding) -> Lead:
    """Return the lead for a release that is older than this Python, and has no wheel for it."""
    later = (f"{package.name}>{package.version.partition('+')[0]}",)
    advice = f"upgrade {package.name} from {package.version} to a release for this Python"
    remedy = Remedy.of(advice, Install(later))
    repair = ReplacePackages(later, with_dependencies=True)
    variation = Variation(f"with the newest {package.name}", (repair,))
    return Lead(variation, replace(finding, remedies=(remedy,)))


def _finding(cause: str, package: Distribution, summary: str, seen: list[Evidence]) -> Finding:
    remedy = Remedy.of(f"build and install {package.name} again, as you did before")
    return machine_finding(cause, package.name, summary, seen, [remedy], stage="start")
