"""Looks in the user's project, and in its environment, for a module that was not found."""

import os
from collections.abc import Iterator
from itertools import islice

from whycuda.experiment.bench import Variation
from whycuda.experiment.candidates.common.seen_faults import seen_fault
from whycuda.experiment.candidates.import_path.copies import holds_module
from whycuda.experiment.inquiry import Hypothesis, Inquiry, Lead, Odds
from whycuda.experiment.ownership import is_users
from whycuda.host.environ import home_folder
from whycuda.host.files import ancestors
from whycuda.loaders.view import FileView
from whycuda.model.findings import Evidence, Finding, Remedy
from whycuda.model.repairs import PinVariables
from whycuda.observe.projects.folders import environments_in, project_folders
from whycuda.repair.disk.files import is_inside
from whycuda.rules.findings import machine_finding
from whycuda.rules.remedies.changes import in_this_shell

_LEVELS_UP = 4


def hypotheses(inquiry: Inquiry) -> Iterator[Hypothesis]:
    errors = inquiry.failure.errors
    missing = next((it.module for it in errors if "No module named" in it.message), None)
    if missing and (folder := project_folder_with(inquiry, missing)):
        about = f"{folder} on the import path"
        yield seen_fault(inquiry, about, Odds.EVIDENT, [_lead(folder, missing)])
    elif missing and (finding := _of_idle_environment(inquiry, missing.partition(".")[0])):
        inquiry.suspect(finding)


def project_folder_with(inquiry: Inquiry, module: str) -> str | None:
    """Return the user's folder that holds a module, and is not on the import path."""
    if not (process := inquiry.failure.process):
        return None
    for folder in _project_folders(inquiry, process.working_folder):
        path = os.path.join(folder, module.partition(".")[0])
        is_new = folder not in process.import_path and is_users(path, process)
        if is_new and holds_module(folder, module):
            return folder
    return None


def _of_idle_environment(inquiry: Inquiry, module: str) -> Finding | None:
    """Return the finding where the project's own environment has the module, and did not run."""
    used, view = inquiry.stager.snapshot.target, FileView()
    tops = project_folders(inquiry.command.working_folder)
    for prefix in (it for top in tops for it in environments_in(top)):
        sites = view.find_all([prefix], "lib/python*/site-packages", "Lib/site-packages")
        is_idle = os.path.realpath(prefix) != os.path.realpath(used.prefix or "")
        if is_idle and any(holds_module(site, module) for site in sites):
            summary = f"{module} is installed in {prefix}, and the command ran another Python"
            remedy = Remedy.of("activate that environment, or start the program with its Python")
            evidence = [Evidence("ran", used.executable)]
            return machine_finding(
                "config-invalid", "activation", summary, evidence, [remedy], stage="launch"
            )
    return None


def _project_folders(inquiry: Inquiry, working_folder: str) -> Iterator[str]:
    """Yield the working folder and those above the failing file, each with its `src`.

    Nothing is taken from a folder that strangers can write to, nor from all of the user's home.
    """
    place, home = inquiry.failure.place, home_folder(inquiry.environ)
    above = islice(ancestors(place.file), _LEVELS_UP) if place and os.path.isabs(place.file) else ()
    for folder in (working_folder, *above):
        if not (is_inside(home, folder) and folder != working_folder) and not _is_public(folder):
            yield from (folder, os.path.join(folder, "src"))


def _is_public(folder: str) -> bool:
    return not os.path.isdir(folder) or (os.name != "nt" and bool(os.stat(folder).st_mode & 0o002))


def _lead(folder: str, module: str) -> Lead:
    pin = PinVariables(prepend={"PYTHONPATH": (folder,)})
    why = "Python looks in the script's own folder, and not in the working folder or those above"
    finding = machine_finding(
        "config-invalid",
        "PYTHONPATH",
        f"your module {module} is in {folder}, which is not on the import path",
        [Evidence("why", why)],
        [in_this_shell("put that folder on PYTHONPATH", pin)],
        stage="launch",
    )
    step = f"put {folder} on this Python's import path"
    return Lead(Variation(f"with {folder} on PYTHONPATH", (pin,)), finding, step)
