"""Reduces a command to the fewest imports of installed packages that fail the same way."""

import ast
from collections.abc import Iterator, Sequence

from whycuda.experiment.bench import Bench, Outcome, Subject, Variation, combined
from whycuda.experiment.bisection import Effect, fewest
from whycuda.experiment.failures import Failure
from whycuda.experiment.ownership import is_installed, is_users
from whycuda.experiment.sources import statements_around
from whycuda.model.command import Command
from whycuda.model.trace import Frame, TracedProcess

# `-c` puts the working folder first, and a file there could be the user's own.
_WITHOUT_WORKING_FOLDER = "import sys; sys.path[:] = filter(None, sys.path)"


def reduced(bench: Bench, failure: Failure, kept: Variation) -> Subject | None:
    """Return a program that fails in the same way, with these changes, and runs no user's code."""
    process = None if failure.is_in_install else failure.process  # a build's folders are gone
    if not (process and process.is_python) or not (last := _failing_statement(failure, process)):
        return None

    def attempt(earlier: list[str]) -> tuple[Command, Outcome]:
        lines = [*(it for it in history if it in earlier), last]
        command = command_for(lines, process)
        only = Variation(f"only `{'; '.join(lines)}`" if len(lines) < 4 else "only the imports")
        change = combined([kept])._replace(words=only.words)
        return command, bench.attempt(Subject(command, failure, is_whole=False), change)

    def effect_of(earlier: list[str]) -> Effect:
        return "helps" if failure.is_like(attempt(earlier)[1].failure) else "none"

    history = [it for it in dict.fromkeys(_earlier_statements(process)) if it != last]
    needed = [] if effect_of([]) == "helps" else fewest(history[::-1], effect_of)
    if needed is None:
        return None
    command, outcome = attempt(needed)
    return Subject(command, outcome.failure, is_whole=False) if outcome.failure else None


def command_for(lines: Sequence[str], process: TracedProcess) -> Command:
    """Return the command that runs these lines in the Python of a process."""
    words = (process.executable, "-c", "\n".join([_WITHOUT_WORKING_FOLDER, *lines]))
    return Command(words, process.environ, process.working_folder)


def _failing_statement(failure: Failure, process: TracedProcess) -> str | None:
    """Return the import or the load in which the failure lies."""
    if failure.place and (statement := _import_at(failure.place, process)):
        return statement
    modules = {it.file: it.module for it in process.imports if it.file}
    start = failure.frames.index(failure.place) + 1 if failure.place else 0
    for frame in failure.frames[start:]:
        if frame.function == "<module>" and frame.file in modules:
            return f"import {modules[frame.file]}" if is_installed(frame.file, process) else None
    if failure.is_in_import or not failure.errors:
        failed = [it for it in process.imports if not it.succeeded and it.importer]
        last = (it for it in failed if it.importer in failure.frames[-1:])
        return next((f"import {it.module}" for it in last if not _is_own(it.module, process)), None)
    if failure.errors[0].type == "OSError" and "ctypes" in failure.frames[-1].file:
        opened = [it.name for it in process.loads if it.is_dlopen]
        return f"import ctypes; ctypes.CDLL({opened[-1]!r})" if opened else None
    return None


def _import_at(place: Frame, process: TracedProcess) -> str | None:
    """Return the user's statement at a place, if it imports only what is not the user's."""
    here = [it for it in statements_around(place, process) if it.lineno == place.line]
    imports = [it for it in here if isinstance(it, ast.Import | ast.ImportFrom)]
    if here == imports and all(runs_no_users_code(it, process) for it in imports):
        return "; ".join(map(ast.unparse, imports))
    return None


def runs_no_users_code(statement: ast.Import | ast.ImportFrom, process: TracedProcess) -> bool:
    """Whether an import names, by their full names, only modules that are not the user's."""
    return all(name and not _is_own(name, process) for name in _modules_in(statement))


def _modules_in(statement: ast.Import | ast.ImportFrom) -> list[str | None]:
    """Return the modules that a statement names. None stands for a relative one."""
    if isinstance(statement, ast.Import):
        return [alias.name for alias in statement.names]
    return [None if statement.level else statement.module]


def _is_own(module: str, process: TracedProcess) -> bool:
    top = module.partition(".")[0]
    # A folder with no `__init__.py` has no file itself, but its modules have.
    files = (it.file for it in process.imports if it.module.partition(".")[0] == top)
    return any(is_users(file, process) for file in files if file)


def _earlier_statements(process: TracedProcess) -> Iterator[str]:
    """Yield what the user's code had set, and then the installed modules that it had imported."""
    for setting in process.settings:
        if setting.value is not None and is_users(setting.place.file, process):
            yield f"import os; os.environ[{setting.name!r}] = {setting.value!r}"
    for each in process.imports:
        is_asked_by_user = each.importer and is_users(each.importer.file, process)
        if each.succeeded and is_asked_by_user and is_installed(each.file or "", process):
            yield f"import {each.module}"
