"""Looks into an import that failed quietly, or was left out, and that the failing line needs.

Code that can do without a package often trips over its absence later, with a `NameError` or a
`None` that says nothing of the cause. Run alone, the import shows the real error.
"""

import ast
import dataclasses
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice

from whycuda.experiment.bench import Subject
from whycuda.experiment.failures import Failure
from whycuda.experiment.inquiry import Hypothesis, Inquiry, Lead, Odds
from whycuda.experiment.reduction import command_for, runs_no_users_code
from whycuda.experiment.sources import deciding_line, names_in, statements_around, syntax_of
from whycuda.model.findings import Evidence, Finding, Remedy
from whycuda.model.trace import Frame, RaisedError, TracedProcess
from whycuda.rules.findings import machine_finding

_MOST_IMPORTS = 2

_Kinds = Callable[[Inquiry], Iterable[Hypothesis]]


def hypotheses(inquiry: Inquiry, kinds: _Kinds) -> Iterator[Hypothesis]:
    """Yield those that mend such an import. `kinds` gives the hypotheses on its own error."""
    failure, process = inquiry.failure, inquiry.failure.process
    if not (process and failure.frames) or failure.is_in_install:
        return
    for place, statement in islice(_needed_imports(failure, process), _MOST_IMPORTS):
        for downloads in (False, True):
            leads = partial(_leads, inquiry, kinds, process, place, statement, downloads)
            yield Hypothesis(f"mending `{statement}`", Odds.LIKELY, leads, downloads)


def _needed_imports(failure: Failure, process: TracedProcess) -> Iterator[tuple[Frame, str]]:
    """Yield the imports under a `try` or an `if` for want of which the innermost line may fail."""
    error = next(reversed(failure.errors), None)
    last = ((error and error.frames) or failure.frames)[-1]
    decider = deciding_line(last, process)
    used = {name for it in statements_around(decider, process)[-1:] for name in _names_read(it)}
    tree = syntax_of(last.file, process)
    unset = used & _names_left_unset(error, tree) if error else set()
    importers = (it.importer for it in process.imports if not it.succeeded)
    failed = {it.line for it in importers if it and it.file == last.file}
    failed -= {it.line for each in failure.errors for it in each.frames if it.file == last.file}
    is_a_check = decider != last or bool(error and error.type == "AssertionError")
    for guard in (it for it in ast.walk(tree) if isinstance(it, ast.Try | ast.If)):
        # A check may ask a flag such as HAS_AUDIO, which stands for each import beside it.
        is_asked = is_a_check and (
            not used.isdisjoint(names_in(guard, ast.Store))
            or guard.lineno <= last.line <= (guard.end_lineno or 0)
        )
        for it in (it for it in guard.body if isinstance(it, ast.Import | ast.ImportFrom)):
            names = {one.asname or one.name.partition(".")[0] for one in it.names}
            is_needed = names & unset or (is_asked and it.lineno in failed)
            if is_needed and runs_no_users_code(it, process):
                yield Frame(last.file, it.lineno), ast.unparse(it)


def _names_read(statement: ast.stmt) -> Iterator[str]:
    """Yield the names that a statement reads itself, and not in its body."""
    for part in ast.iter_child_nodes(statement):
        if isinstance(part, ast.expr | ast.withitem):
            yield from names_in(part, ast.Load)


def _names_left_unset(error: RaisedError, tree: ast.Module) -> set[str]:
    """Return the name that is not defined, or for an error about `None` those set to that."""
    if error.type in ("NameError", "UnboundLocalError"):
        return set(error.message.split("'")[1:2])
    assignments = (it for it in ast.walk(tree) if isinstance(it, ast.Assign | ast.AnnAssign))
    of_none = (it for it in assignments if ast.unparse(it).endswith("None"))
    is_of_none = "NoneType" in error.message
    return {name for it in of_none for name in names_in(it, ast.Store)} if is_of_none else set()


def _leads(
    inquiry: Inquiry,
    kinds: _Kinds,
    process: TracedProcess,
    place: Frame,
    statement: str,
    downloads: bool,
) -> Iterator[Lead]:
    """Yield the changes that help the import, run alone."""
    # It keeps its own file and line, so that the findings name the code that asks.
    source = f"'\\n' * {place.line - 1} + {statement!r}"
    command = command_for([f"exec(compile({source}, {place.file!r}, 'exec'))"], process)
    alone = Subject(command, inquiry.failure, is_whole=False)
    unchanged = inquiry.after_kept()._replace(words=f"only `{statement}`")
    if not (hidden := inquiry.bench.attempt(alone, unchanged).failure):
        return
    inquiry.suspect(finding := _finding(place, statement, hidden))
    inner = dataclasses.replace(
        inquiry, failure=hidden, subject=alone._replace(failure=hidden), findings=(), suspicions=[]
    )
    likely = (it for it in kinds(inner) if it.turn <= Odds.LIKELY and it.downloads == downloads)
    for hypothesis in sorted(likely, key=lambda it: it.turn):
        for lead in (it for it in hypothesis.leads() if inner.attempt(it.variation).helps):
            yield lead
            is_mended = not inner.attempt(lead.variation).failure
            if is_mended and inquiry.effect_of(lead.variation) == "none":
                inquiry.acquit(finding)
                return


def _finding(place: Frame, statement: str, hidden: Failure) -> Finding:
    return machine_finding(
        "package-mismatch",
        statement,
        f"the failing line needs `{statement}`, which fails with {hidden.words}",
        [Evidence("skipped at", str(place))],
        [Remedy.of(f"run `{statement}` by itself to see the whole error, and mend that first")],
        "predicted",
        stage="start",
    )
