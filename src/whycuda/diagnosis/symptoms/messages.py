"""A log's messages as symptoms, joined with what is known of the machine."""

from msgspec.structs import replace

from whycuda.actions.context import context_of
from whycuda.actions.writer import write_remedies
from whycuda.diagnosis.symptoms.linking import GPU_ACCESS, fault_behind, with_symptom
from whycuda.diagnosis.symptoms.symptom import Symptom, causes_in
from whycuda.host.shell.quoting import pure_path
from whycuda.knowledge.causes import UNKNOWN, causes
from whycuda.knowledge.libraries import parse_name
from whycuda.logs import wording
from whycuda.logs.advice import deciding_step
from whycuda.logs.scanner import Explanation, Suspicion
from whycuda.logs.templates import Facts
from whycuda.logs.wording import THE_MACHINE
from whycuda.model.findings import Evidence, Finding, Report
from whycuda.model.observed.libraries import LibraryFile
from whycuda.model.repairs import SetVariable
from whycuda.model.snapshot import Snapshot
from whycuda.model.versions import major
from whycuda.rules.findings import layer_of

_MOST_COPIES = 3
_SELECTION = "CUDA_VISIBLE_DEVICES"
_FOUND_NOW = "it is found now, so the log had other variables, packages or limits"
_RUN = "whycuda run -- python your_script.py"
_NO_KERNEL_RUNS = (
    *("gpu-absent", "gpu-not-exposed", "gpu-hidden", "driver-missing", "driver-not-loaded"),
    *("driver-mismatch", "driver-dropped-gpu", "driver-stub-loaded", "fabric-manager-down"),
)


def with_log(
    explanation: Explanation, snapshot: Snapshot, report: Report, *, same_run: bool = False
) -> Report:
    """Return the snapshot's report with the log's faults, and what explains this failure first.

    With `same_run`, the log is known to come from the very state that the snapshot shows.
    """
    logged: list[Finding] = []
    others = list(report.findings)
    for suspicion in explanation.suspicions:
        symptom = _symptom(suspicion)
        if not (symptom and (fault := fault_behind(symptom, report.findings))):
            logged += narrowed(suspicion, snapshot, same_run=same_run)
        elif fault in others:
            others.remove(fault)
            logged.append(with_symptom(fault, symptom))
    has_failed = any(it.severity == "error" for it in logged)
    first = [] if has_failed else [it for it in others if it.severity == "error"]
    first += (it for it in logged if it.severity != "note")
    findings = (*first, *(it for it in (*others, *logged) if it not in first))
    unread = (item for item in explanation.unchecked if item.what != THE_MACHINE)
    unchecked = tuple(dict.fromkeys((*unread, *report.unchecked)))
    joined = replace(report, findings=findings, unchecked=unchecked)
    return write_remedies(joined, context_of(snapshot))


def _symptom(suspicion: Suspicion) -> Symptom | None:
    """Return the symptom, unless the message is harmless or unknown."""
    logged, facts = suspicion.finding, suspicion.facts
    if logged.severity == "note" or logged.cause == UNKNOWN:
        return None
    libraries = suspicion.libraries if layer_of(logged) == "library" else set()
    ruled_out = set[str]()
    if is_crash := logged.cause == "native-crash":
        # Windows checks no versions as it loads, so there any wrong file can end in a crash.
        of_files = causes_in("library", "package") if facts.get("os") == "windows" else ()
        crashing = {*suspicion.causes, *of_files, "library-corrupt", "library-mixed"}
        ruled_out = causes().keys() - crashing
    return Symptom(
        kind="message",
        finding=logged,
        systems=(facts["system"],) if "system" in facts else (),
        words=tuple(it.text.strip("… ") for it in logged.evidence_as("quote")),
        libraries=libraries,
        causes=suspicion.causes,
        ruled_out=ruled_out,
        is_vague=is_crash or (suspicion.vague and not libraries),
        is_exact=logged.severity == "error" and not suspicion.vague,
        wants_gpu=layer_of(logged) in GPU_ACCESS and logged.certainty == "possible",
    )


def narrowed(suspicion: Suspicion, snapshot: Snapshot, *, same_run: bool = False) -> list[Finding]:
    """Return the message's findings, without the causes that the snapshot rules out."""
    finding, facts = suspicion.finding, suspicion.facts
    if finding.severity == "note" or not suspicion.causes:
        return [finding]
    if snapshot.described:  # it has seen no file and tried nothing
        return [finding, *suspicion.alternatives]
    is_of_nvidia = "family" in facts and facts["kind"] != "driver"
    if is_of_nvidia and "library-missing" in suspicion.causes and facts["os"] == snapshot.host.os:
        return [_by_copies(finding, facts, snapshot)]
    if suspicion.causes[0] == "gpu-hidden" and _working_devices(snapshot):
        return [_beyond_visible(finding, facts, snapshot)]
    ruled_out = _refuted_by_machine(snapshot)
    if same_run and finding.certainty == "possible":
        by_files = _refuted_by_files(suspicion, snapshot)
        if by_files.keys() >= set(suspicion.causes):
            return []
        ruled_out |= by_files
    left = [cause for cause in suspicion.causes if cause not in ruled_out]
    if len(left) == len(suspicion.causes):
        return [finding, *suspicion.alternatives]
    why = "; ".join(dict.fromkeys(ruled_out[it] for it in suspicion.causes if it in ruled_out))
    if not left:
        note = Evidence("here", f"{why}, so the log is from another machine, job or time")
        return [replace(finding, evidence=(*finding.evidence, note))]
    here = (Evidence("here", why),)
    lead = wording.recast(finding, left[0], facts, here, is_guess=suspicion.is_guess)
    return [lead, *wording.alternatives(lead, left[1:], facts)]


def _working_devices(snapshot: Snapshot) -> int:
    """Return how many GPUs are visible, if any of them has run a kernel."""
    devices = snapshot.probes.driver.devices if snapshot.probes.driver else ()
    return len(devices) if any(device.launched for device in devices) else 0


def _refuted_by_machine(snapshot: Snapshot) -> dict[str, str]:
    """Return the causes that cannot hold here now, each with the fact that rules it out."""
    if _working_devices(snapshot):
        return dict.fromkeys(_NO_KERNEL_RUNS, "a test kernel ran on the GPU")
    facts = {}
    if snapshot.machine.gpus:
        facts["gpu-absent"] = f"the machine has a {snapshot.machine.gpus[0].name}"
    if version := snapshot.machine.driver.kernel_version:
        facts["driver-missing"] = f"driver {version} is installed"
    return facts


def _refuted_by_files(suspicion: Suspicion, snapshot: Snapshot) -> dict[str, str]:
    """Return the guesses that the check could have confirmed, each with what it saw instead."""
    facts = {}
    if not any(limit.is_tight or limit.is_on_memory for limit in snapshot.limits):
        facts["process-limit"] = "no low limit is set"
    system = snapshot.system(suspicion.facts.get("system"))
    if not (system and system.gpu_build):
        return facts
    built = f"{system.title} is a build for CUDA"
    facts |= {"cpu-only-build": built, "platform-unsupported": built}
    probe = snapshot.probes.systems.get(system.id)
    if probe and not suspicion.libraries and len(probe.loads) == len(system.loads):
        pairs = zip(system.loads, probe.loads, strict=True)
        if not any(outcome.error and load.need == "required" for load, outcome in pairs):
            facts["library-off-path"] = f"the libraries of {system.title} load"
    return facts


def _beyond_visible(finding: Finding, facts: Facts, snapshot: Snapshot) -> Finding:
    """Return a message about asking for one GPU too many, with how many there are."""
    count = _working_devices(snapshot)
    valid = f"{count} GPUs are visible, devices 0 to {count - 1}"
    here = Evidence("here", valid if count > 1 else "one GPU is visible, device 0")
    remedies = finding.remedies
    if _SELECTION not in snapshot.variables:
        remedies = tuple(it for it in remedies if SetVariable(_SELECTION) not in it.actions)
    evidence = (*finding.evidence_as("quote"), here, deciding_step(finding.cause, facts))
    return replace(finding, evidence=evidence, remedies=remedies)


def _by_copies(finding: Finding, facts: Facts, snapshot: Snapshot) -> Finding:
    """Return why one of NVIDIA's libraries was not found, going by the machine's copies."""
    wanted, platforms = parse_name(facts["library"]), (None, snapshot.target.platform)
    files = (it for it in snapshot.libraries.values() if not (it.problem or it.stub))
    named = [(file, parse_name(file.path)) for file in files if file.platform in platforms]
    kin = [(file, name) for file, name in named if name.family == wanted.family]
    parts = [(file, name) for file, name in kin if name.stem.lower() == wanted.stem.lower()]
    facts = {**facts, "settled": "yes"}
    if copies := [file for file, name in parts if name.number == wanted.number]:
        cause = "library-off-path"
    elif copies := [file for file, name in parts if _extends(name.number, wanted.number)]:
        cause, facts["copy"] = "library-link-missing", copies[0].path
    else:
        other = [file for file, name in parts or kin if _differs(name.number, wanted.number)]
        evidence = _listed("only", other) or [Evidence("here", "whycuda found no copy of it")]
        cause = "library-wrong-major" if other else "library-missing"
        return replace(wording.recast(finding, cause, facts, evidence), certainty="predicted")
    facts["folder"] = str(pure_path(copies[0].path, snapshot.host.os).parent)
    evidence = _listed("present", copies)
    if is_doubtful := cause == "library-off-path" and _is_found_now(facts, snapshot):
        evidence += (Evidence("here", _FOUND_NOW), deciding_step(cause, facts, (_RUN,)))
    found = wording.recast(finding, cause, facts, evidence)
    return replace(found, certainty="possible" if is_doubtful else "predicted")


def _is_found_now(facts: Facts, snapshot: Snapshot) -> bool:
    system = snapshot.system(facts.get("system"))
    searches = system.resolutions if system else ()
    return any(it.path and it.name.lower() == facts["library"].lower() for it in searches)


def _extends(number: str | None, wanted: str | None) -> bool:
    return wanted is None or (number or "").startswith(f"{wanted}.")


def _differs(number: str | None, wanted: str | None) -> bool:
    old = (major(wanted) or 0) <= 10 and "." in (wanted or "")  # each minor had its own name
    return bool(number and wanted) and (old or major(number) != major(wanted))


def _listed(label: str, files: list[LibraryFile]) -> list[Evidence]:
    distinct = list({file.real_path: file for file in files}.values())[:_MOST_COPIES]
    return [Evidence(label, f"{file.version or ''}  {file.path}".strip()) for file in distinct]
