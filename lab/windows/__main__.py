"""The Windows lab's command line."""

import shutil
import sys
import tempfile
from pathlib import Path

import click

from lab.choosing import choose
from lab.windows.bench import Bench
from lab.windows.cases import CASES, Case
from tests.wine import Wine

_MACHINE = ("--gpu", "8.6", "--driver", "580.88")


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("patterns", nargs=-1)
@click.option(
    "--work",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default=Path.home() / ".cache/whycuda-windows-lab",
    help="Keep the wheels here. Default: ~/.cache/whycuda-windows-lab.",
)
@click.option("--fix", is_flag=True, help="Also repair and undo each repairable case.")
@click.option("--no-workloads", is_flag=True, help="Trust the labels: a quick rerun.")
@click.option("--show", is_flag=True, help="Print each report.")
def main(patterns: tuple[str, ...], work: Path, fix: bool, no_workloads: bool, show: bool) -> None:
    """Builds Windows environments from real wheels under Wine, and scores whycuda on them.

    PATTERNS choose cases by name or by expected cause: 'cupy-*', healthy.
    """
    cases = choose(CASES, patterns)
    if fix and no_workloads:
        raise click.UsageError("--fix needs the workloads")
    work.mkdir(parents=True, exist_ok=True)
    failures = 0
    with tempfile.TemporaryDirectory(dir=work) as scratch, Wine(scratch) as wine:
        for case in cases:
            bench = Bench(wine, work, Path(scratch, case.name), case.python)
            case.arrange(bench)
            if show:
                options = ("--python", bench.python, *_MACHINE)
                click.echo(wine.whycuda("check", *options, env=bench.variables).stdout)
            problem = "" if no_workloads else _wrong_label(case, bench)
            problem = (
                problem or _wrong_verdict(case, bench, "--static") or _wrong_verdict(case, bench)
            )
            problem = problem or (_failed_repair(case, bench) if fix and case.repairable else "")
            label = case.cause or "healthy"
            click.echo(f"{'FAIL' if problem else 'ok':5}{case.name:32}{label:24}{problem}".rstrip())
            failures += bool(problem)
            shutil.rmtree(bench.folder)
    click.echo(f"\n{len(cases) - failures} of {len(cases)} cases passed")
    sys.exit(bool(failures))


def _wrong_label(case: Case, bench: Bench, *, mended: bool = False) -> str:
    done = bench.run_python(case.workload, with_driver=case.with_driver)
    expected = 1 if case.cause and not mended else 0  # an exception, and not an abort of Wine's
    if done.returncode == expected:
        return ""
    return f"the workload ends with status {done.returncode}: {done.stderr[-1500:]}"


def _wrong_verdict(case: Case, bench: Bench, *depth: str) -> str:
    options = ("--python", bench.python, *_MACHINE, *depth)
    findings = bench.wine.report("check", *options, env=bench.variables)["findings"]
    first = next((finding for finding in findings if finding["severity"] == "error"), None)
    if not first:
        return f"{' '.join(depth)} no error" if case.cause else ""
    is_right = first["cause"] == case.cause and case.subject.lower() in first["subject"].lower()
    return "" if is_right else f"{' '.join(depth)} {first['cause']}: {first['summary']}"


def _failed_repair(case: Case, bench: Bench) -> str:
    options = ("--python", bench.python, *_MACHINE, "--yes")
    done = bench.wine.whycuda("fix", *options, env=bench.variables, timeout=900)
    if done.returncode:
        return f"fix fails: {(done.stdout + done.stderr)[-1500:]}"
    if problem := _wrong_label(case, bench, mended=True):
        return f"after fix, {problem}"
    bench.wine.whycuda("undo")
    return (problem := _wrong_label(case, bench)) and f"after undo, {problem}"


if __name__ == "__main__":
    main(prog_name="python -m lab.windows")
