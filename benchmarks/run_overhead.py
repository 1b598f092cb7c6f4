"""What `whycuda run` costs a command: time at the start, throughput, memory and idle processor.

python benchmarks/run_overhead.py
"""

import os
import subprocess
import sys
import time

RUN = [sys.executable, "-m", "whycuda", "run", "--"]
LINE = "epoch 3 step 1200 loss 0.2513 lr 3.0e-04 grad_norm 1.02 tokens/s 41250"


def measure(command: list[str]) -> tuple[float, float, float]:
    """Seconds, processor seconds, and the peak megabytes of its largest process."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed, so its time means nothing")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def best(command: list[str], times: int = 7) -> tuple[float, float, float]:
    return min(measure(command) for _ in range(times))


def printing(megabytes: int) -> list[str]:
    return ["sh", "-c", f"yes '{LINE}' | head -c {megabytes}000000"]


def main() -> None:
    bare_python = best([sys.executable, "-c", "pass"])[0]
    added = best([*RUN, "true"])[0] - best(["true"])[0]
    print(f"added time: {added:.3f} s, {added / bare_python:.0f} times an empty Python's start")

    small, large = measure([*RUN, *printing(10)]), measure([*RUN, *printing(1000)])
    print(f"throughput: {1000 / large[0]:.0f} MB/s")
    print(f"memory: {small[2]:.0f} MB for 10 MB of output, {large[2]:.0f} MB for 1000 MB")

    short, long = (
        measure([*RUN, sys.executable, "-c", f"import time; time.sleep({seconds})"])
        for seconds in (3, 33)
    )
    print(f"beside a quiet Python job: {(long[1] - short[1]) / 30:.1%} of one core")


if __name__ == "__main__":
    main()
