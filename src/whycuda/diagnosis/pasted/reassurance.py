"""Makes warnings of a log's errors where the rest of the text shows that nothing stopped."""

from msgspec.structs import replace

from whycuda.diagnosis.pasted.findings import STATED
from whycuda.knowledge.catalogue import system_of
from whycuda.logs.clearing import is_raised
from whycuda.logs.scanner import Explanation, Suspicion
from whycuda.model.findings import Evidence
from whycuda.model.paste import Paste, Statement
from whycuda.registry.known import known_system


def reassured(explanation: Explanation, paste: Paste) -> Explanation:
    """Return the explanation with those errors as warnings. An exception anywhere keeps all."""
    if any(is_raised(line) for it in explanation.suspicions for line in it.whole_lines):
        return explanation
    return explanation._replace(
        suspicions=tuple(_eased(it, paste) for it in explanation.suspicions)
    )


def _eased(suspicion: Suspicion, paste: Paste) -> Suspicion:
    finding = suspicion.finding
    said = paste.first("works") or _other_frameworks_gpu(suspicion, paste)
    if not said or finding.severity != "error":
        return suspicion
    evidence = (Evidence(STATED, said.citation), *finding.evidence)
    return suspicion._replace(finding=replace(finding, severity="warning", evidence=evidence))


def _other_frameworks_gpu(suspicion: Suspicion, paste: Paste) -> Statement | None:
    """Return where another framework has the GPU, so that a build for the CPU may be unused."""
    own = known_system(suspicion.finding.system)
    if suspicion.finding.cause != "cpu-only-build" or not (own and own.trains_models):
        return None
    seen = (it for it in paste.all("sees_gpu") if it.value == "yes")
    return next((it for it in seen if system_of(it.package) not in (None, own)), None)
