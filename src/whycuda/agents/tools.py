"""The tools. An agent reads their docstrings and the descriptions of their arguments."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

from msgspec.structs import replace
from pydantic import Field

from whycuda.actions.own_name import as_started
from whycuda.agents import summaries, trust
from whycuda.agents.summaries import Summary
from whycuda.features.check.presenting import without_causes
from whycuda.features.check.saved import FileChoices, Platform, judge_saved, python_release
from whycuda.features.check_target import check_target
from whycuda.features.diff.sides import compare_sides
from whycuda.features.explain.here import explain_here
from whycuda.features.explain.pasted import explain_pasted
from whycuda.features.explain.saved import explain_with_snapshot
from whycuda.features.explain.scanning import Log, scan
from whycuda.features.fix.target import fix_target
from whycuda.features.plan.target import plan_for_target
from whycuda.features.which import find_copies
from whycuda.host.environ import THIS_OS
from whycuda.knowledge.causes import cause_named, causes, causes_named
from whycuda.knowledge.gpus import parse_what_if
from whycuda.model.base import WhycudaError
from whycuda.model.findings import Report
from whycuda.model.request import Request
from whycuda.model.results.plan import InstallerFamily
from whycuda.model.snapshot import Depth
from whycuda.repair.history.listing import past_repairs
from whycuda.repair.history.scopes import scope_for_undo
from whycuda.snapshots.cache import cached_readings
from whycuda.snapshots.files import read_snapshot

_Path = Annotated[str, Field(pattern=r"^[^\x00]+$")]
_Name = Annotated[str, Field(pattern=r"^\w[\w .+-]*$")]  # a path would have that library loaded
_Python = Annotated[
    _Path | None,
    Field(description="A Python or an environment's folder. Default: the server's target."),
]
_Program = Annotated[_Path | None, Field(description="An executable or a library, not a Python.")]
_Systems = Annotated[Sequence[_Name], Field(description="Only these packages, or nvcc.")]
_Gpu = Annotated[
    str | None,
    Field(description="Judge for these GPUs in place of this machine's: 'RTX 5090', 'A100,8.6'."),
]
_Driver = Annotated[str | None, Field(description="Judge for this driver version: '570.86'.")]
_Release = Annotated[str | None, Field(description="For this release of Python: '3.12'.")]
_Ignore = Annotated[Sequence[str], Field(description="Causes to leave out, such as gpu-absent.")]


class Tools:
    def __init__(self, target: Request) -> None:
        self._own = target

    def by_title(self) -> dict[str, Callable[..., Summary]]:
        return {
            "Check an environment": self.check,
            "Explain an error": self.explain,
            "Check a project's file": self.check_file,
            "Plan an installation": self.plan,
            "Plan a repair": self.plan_repair,
            "List a library's copies": self.which,
            "Compare two states": self.diff,
            "List past repairs": self.history,
            "Read about a cause": self.causes,
        }

    def check(
        self,
        python: _Python = None,
        program: _Program = None,
        systems: _Systems = (),
        depth: Annotated[
            Depth,
            Field(description="static only reads files; deep also runs a small job on the GPU."),
        ] = "default",
        gpu: _Gpu = None,
        driver: _Driver = None,
        ignore: _Ignore = (),
    ) -> Summary:
        """Find why CUDA does not work in a Python environment or a program, root cause first, with
        the commands that mend it. Use it when a framework sees no GPU, a library does not load, or
        after an installation. Of any target but the server's own, only the files are read."""
        allowed = trust.request_for(self._own, python, program)
        request = replace(allowed, named=tuple(systems), only_named=True)
        request = request if allowed.depth == "static" else replace(request, depth=depth)
        what_if, ignored = parse_what_if(gpu, driver), causes_named(ignore)
        with cached_readings():
            report, _ = check_target(request, what_if, is_named=True, remembers=False)
        return _summary(trust.with_limit_told(report, allowed), ignored)

    def explain(
        self,
        text: Annotated[str, Field(description="An error, a log, or pasted versions.")] = "",
        paths: Annotated[
            Sequence[_Path], Field(description="Logs, or folders or archives of them.")
        ] = (),
        here: Annotated[
            bool, Field(description="It failed here: examine this machine too.")
        ] = False,
        python: Annotated[
            _Path | None, Field(description="With here, the Python that failed.")
        ] = None,
        snapshot: Annotated[
            _Path | None, Field(description="Use a saved snapshot's facts.")
        ] = None,
        gpu: _Gpu = None,
        driver: _Driver = None,
    ) -> Summary:
        """Name the first cause in a CUDA error, a traceback or a log of any size, from any machine,
        with the fix. Give a long log by its path. With `here`, this machine's facts decide among
        the possible causes."""
        logs: list[Log] = [Path(trust.plain_file(it, or_folder=True)) for it in paths]
        if not (logs := [*logs, *filter(None, [text])]):
            raise WhycudaError("give the error as text, or its log in paths")
        what_if, explanation = parse_what_if(gpu, driver), scan(logs)
        if snapshot is not None:
            if here or python:
                raise WhycudaError("snapshot takes the place of here and python: give only one")
            saved = read_snapshot(trust.plain_file(snapshot))
            return _summary(explain_with_snapshot(explanation, saved, what_if))
        if not (here or python):
            return _summary(explain_pasted(explanation, what_if))
        request = trust.request_for(self._own, python)
        report, _ = explain_here(explanation, request, what_if, is_named=True)
        return _summary(trust.with_limit_told(report, request))

    def check_file(
        self,
        path: _Path,
        gpu: _Gpu = None,
        driver: _Driver = None,
        python_version: _Release = None,
        platform: Platform | None = None,
        select: Annotated[
            Sequence[str], Field(description="Extras, groups, a stage or services.")
        ] = (),
        build_args: Annotated[
            Sequence[str], Field(description="NAME=VALUE, as for docker build.")
        ] = (),
        ignore: _Ignore = (),
    ) -> Summary:
        """Say whether what a file would install works on a GPU and driver, with the line at fault,
        offline. It takes requirements.txt, pyproject.toml, a lock file, environment.yml, a
        Dockerfile, a Compose file or a saved snapshot. Use it after you edit one."""
        release = python_release(python_version)
        chosen = FileChoices(release, platform, tuple(select), tuple(build_args), download=False)
        file, what_if = trust.plain_file(path), parse_what_if(gpu, driver)
        report, _ = judge_saved(file, chosen, Request(), what_if, lambda line: None)
        return _summary(report, causes_named(ignore))

    def plan(
        self,
        packages: Annotated[
            Sequence[str], Field(description="As for pip, with or without versions.")
        ] = (),
        files: Annotated[Sequence[_Path], Field(description="Requirements files to add.")] = (),
        python: _Python = None,
        python_version: _Release = None,
        installer: InstallerFamily | None = None,
        gpu: _Gpu = None,
        driver: _Driver = None,
    ) -> Summary:
        """Give the install command whose builds suit the GPU, the driver and the Python, for a deep
        learning framework and its companions. Use it in place of guessing a version or an index.
        Nothing is installed. Where no build fits, there are errors and no commands."""
        request, what_if = trust.request_for(self._own, python), parse_what_if(gpu, driver)
        paths, release = [trust.plain_file(it) for it in files], python_release(python_version)
        made = plan_for_target(packages, paths, request, what_if, installer, release)
        return summaries.of_plan(as_started(made))

    def plan_repair(
        self,
        python: _Python = None,
        systems: _Systems = (),
        gpu: _Gpu = None,
        driver: _Driver = None,
        ignore: _Ignore = (),
    ) -> Summary:
        """List each file and package that `whycuda fix` would change, and change nothing. Show it
        to the user before you run the repair in a shell. Only for the server's own target."""
        request = replace(trust.request_for(self._own, python), named=tuple(systems))
        trust.refuse_unless_runnable(request)
        ignored = causes_named(ignore)
        report = fix_target(request, parse_what_if(gpu, driver), ignored, is_named=True).report
        report = as_started(report)
        return summaries.of_repair_plan(report.steps, without_causes(report, ignored))

    def which(
        self,
        library: Annotated[str, Field(description="Such as cudnn, cublas or libcudart.so.12.")],
        python: _Python = None,
        program: _Program = None,
    ) -> Summary:
        """List every copy of a CUDA library, with its true version, the package that owns it, and
        which copy each framework loads and why."""
        request = trust.request_for(self._own, python, program)
        return summaries.of_copies(find_copies(request, library))

    def diff(
        self,
        before: Annotated[
            _Path | None, Field(description="A saved snapshot. Default: when it last worked.")
        ] = None,
        after: Annotated[
            _Path | None, Field(description="A saved snapshot. Default: the target now.")
        ] = None,
        python: _Python = None,
        gpu: _Gpu = None,
        driver: _Driver = None,
    ) -> Summary:
        """Say what has changed since the target last worked, or how it differs from another
        machine's `whycuda snapshot -o FILE`. What explains a failure comes first."""
        if after and (python or not before):
            raise WhycudaError("after goes with before, and takes the place of python")
        first, second = (it and trust.plain_file(it) for it in (before, after))
        request, what_if = trust.request_for(self._own, python), parse_what_if(gpu, driver)
        report = compare_sides(first, second, request, what_if, is_named=True)
        return summaries.of_diff(as_started(report))

    def history(self, python: _Python = None) -> Summary:
        """List the repairs that whycuda has made to the target, newest first. In a shell,
        `whycuda undo ID` takes one back."""
        scope = scope_for_undo(trust.request_for(self._own, python), is_named=True)
        return summaries.of_history(as_started(past_repairs(scope)))

    def causes(
        self, cause: Annotated[str | None, Field(description="A finding's cause.")] = None
    ) -> Summary:
        """Say what a cause means, and how to confirm and fix it. With no cause, list them all."""
        if cause is None:
            return {"causes": {it.id: it.headline for it in causes().values()}}
        page = as_started(causes()[cause_named(cause)])
        return summaries.of_cause(page, THIS_OS)


def _summary(report: Report, ignored: Sequence[str] = ()) -> Summary:
    return summaries.of_report(as_started(without_causes(report, ignored)))
