"""What a worker does. The caller imports this too, so the features are imported late."""

from collections.abc import Collection, Sequence

from whycuda.api.worker.messages import Caller
from whycuda.model.request import Request
from whycuda.model.results.fix import FixReport, PastRepair
from whycuda.model.results.solve import SolveReport
from whycuda.model.what_if import WhatIf


def fix(request: Request, what_if: WhatIf, ignored: Collection[str], caller: Caller) -> FixReport:
    from whycuda.features.fix.target import fix_target

    confirm, tell = caller.confirm, caller.tell
    return fix_target(request, what_if, ignored, is_named=True, confirm=confirm, tell=tell).report


def solve(
    words: Sequence[str],
    caller: Caller,
    *,
    seconds: float,
    silence: float | None,
    expects_gpu: bool,
    what_if: WhatIf,
    ignored: Collection[str],
    project: str | None,
    downloads: bool,
    reruns: bool,
) -> SolveReport:
    from whycuda.features.solve import solving
    from whycuda.features.solve.permissions import Permissions
    from whycuda.features.solve.wording import Hints
    from whycuda.report.trials import trial_line

    conversation = solving.Conversation(
        caller.tell,
        lambda trial: caller.tell(trial_line(trial)),
        lambda report, snapshot: None,
        Permissions(downloads, reruns, lambda question: False),
        caller.confirm,
        Hints("with `download=True`"),
    )
    options = solving.SolveOptions(seconds, silence, expects_gpu, what_if, ignored, project=project)
    return solving.solve(words, options, conversation).report


def undo(
    repair_id: str | None,
    request: Request,
    widely: bool,
    dry_run: bool,
    partly: bool,
    caller: Caller,
) -> PastRepair:
    """Take a repair back. `widely` seeks its id among those of other targets too."""
    from whycuda.repair.history.scopes import scope_for_undo
    from whycuda.repair.history.undo import undo

    scope = scope_for_undo(request, is_named=True)._replace(with_others=widely)
    return undo(repair_id, caller.tell, scope, dry_run=dry_run, partly=partly)
