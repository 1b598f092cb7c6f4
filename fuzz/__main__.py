"""Runs the targets under atheris, one after another: `python -m fuzz [TARGET...] --seconds N`."""

import argparse
import multiprocessing
import os
import re
import sys
import tempfile
from pathlib import Path
from random import Random

try:
    import atheris
except ImportError:
    sys.exit(f"fuzzing needs atheris: {sys.executable} -m pip install atheris")

_USUAL_FOLDER = Path(__file__).resolve().parent.parent / ".bootstrap/fuzz"
_LIMITS = ("-timeout=30", "-rss_limit_mb=1024", "-max_len=131072")


def fuzz(target, seconds: int, corpus: Path) -> None:
    """libFuzzer ends the process, so this runs in a child."""
    from fuzz.mutating import mutated

    def mutate(data: bytes, longest: int, seed: int) -> bytes:
        if seed % 3:
            return atheris.Mutate(data, min(longest, len(data) + 256))
        return mutated(data, Random(seed))[:longest]

    def read(data: bytes) -> None:
        try:
            target.read(data)
        except BaseException:  # libFuzzer saves it at exit, which a forked child skips
            corpus.with_suffix(".failed").write_bytes(data)
            raise

    with open(corpus.with_suffix(".log"), "wb") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    options = [f"-max_total_time={seconds}", f"-artifact_prefix={corpus}-", "-print_final_stats=1"]
    atheris.Setup([corpus.name, str(corpus), *options, *_LIMITS], read, custom_mutator=mutate)
    atheris.Fuzz()


def passes(make, seconds: int, corpus: Path) -> bool:
    corpus.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        target = make(Path(scratch))
        for number, seed in enumerate(target.seeds):
            (corpus / f"seed-{number}").write_bytes(seed)
        target.read(target.seeds[-1])  # what it imports on demand is then instrumented only once
        before = os.times()
        forking = multiprocessing.get_context("fork")
        (child := forking.Process(target=fuzz, args=(target, seconds, corpus))).start()
        child.join()
    after, log = os.times(), corpus.with_suffix(".log")
    spent = after.children_user + after.children_system
    spent -= before.children_user + before.children_system
    counted = re.search(rb"number_of_executed_units: (\d+)", log.read_bytes())
    if child.exitcode or not counted:
        print(f"{corpus.name:16} FAILED: see {log}", flush=True)
        return False
    print(f"{corpus.name:16} {int(counted[1]):>10,} inputs in {spent:.0f} CPU seconds", flush=True)
    return True


def main() -> int:
    from fuzz.targets import TARGETS

    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=int, default=30, help="for each target")
    parser.add_argument(
        "--folder",
        type=Path,
        default=_USUAL_FOLDER,
        help="for the logs, and the inputs that reached new code or failed",
    )
    options = parser.parse_args()
    if unknown := [name for name in options.targets if name not in TARGETS]:
        parser.error(f"there is no target {unknown[0]}; there are {', '.join(TARGETS)}")
    if options.seconds < 1:
        parser.error("--seconds must be at least 1")
    folder, names = options.folder.resolve(), options.targets or TARGETS
    passed = [passes(TARGETS[name], options.seconds, folder / name) for name in names]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    with atheris.instrument_imports(include=["whycuda"]):
        sys.exit(main())
