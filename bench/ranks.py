"""Measures a build with MPI on the ranks of this machine.

    python bench/ranks.py slow | memory | traffic AXEB PROBLEM [OPTION...]

slow     Four ranks each have half a core, but one has an eighth: synchronous beside asynchronous.
memory   The peak resident memory of each rank, on ever more ranks.
traffic  The messages and bytes that the busiest rank sends in an iteration.
"""

import itertools
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

MPIRUN = "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca btl self,vader --quiet"
RANK_COUNTS = [2, 4, 8, 16]
RUNS = 3
# In each eighth of a period, the rank that runs on the first core and that on the second.
TURNS = [(0, 2)] * 4 + [(1, 3)] + [(1, None)] * 3
TURN_SECONDS = 0.0005


def start(ranks: int, wrapper: str, solve: list[str]) -> subprocess.Popen[str]:
    """`wrapper` is a shell command that runs its arguments."""
    line = [*MPIRUN.split(), "-n", str(ranks), "sh", "-c", wrapper, "sh", *solve]
    return subprocess.Popen(line, stdout=subprocess.PIPE, text=True)


def report_of(run: subprocess.Popen[str]) -> Any:
    return json.loads(run.communicate()[0])


def throttled(solve: list[str]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        run = start(4, f'echo $$ > {folder}/$OMPI_COMM_WORLD_RANK; exec "$@"', solve)
        files = [Path(folder, str(rank)) for rank in range(4)]
        while not all(file.exists() and file.stat().st_size for file in files):
            time.sleep(0.001)
        processes = [int(file.read_text()) for file in files]
    cores = sorted(os.sched_getaffinity(0))
    for rank, process in enumerate(processes):
        os.sched_setaffinity(process, [cores[rank // 2]])
    # A handle stays with its process, where a number could pass to another.
    handles = [os.pidfd_open(process) for process in processes]

    def let_run(ranks: tuple[int | None, ...]) -> bool:
        for rank, handle in enumerate(handles):
            try:
                order = signal.SIGCONT if rank in ranks else signal.SIGSTOP
                signal.pidfd_send_signal(handle, order)
            except ProcessLookupError:
                ended.add(rank)
        return not ended

    ended: set[int] = set()
    for turn in itertools.cycle(TURNS):
        if not let_run(turn):
            break
        time.sleep(TURN_SECONDS)
    let_run((0, 1, 2, 3))
    return report_of(run)


def slow(solve: list[str]) -> None:
    print("| Form | Solve, ms | Iterations | Sweeps of each rank |")
    for form in [[], ["--asynchronous"]]:
        line = [*solve, "--method", "schwarz", *form]
        reports = [throttled(line) for _ in range(RUNS)]
        report = sorted(reports, key=lambda report: report["ms"]["solve"])[RUNS // 2]
        sweeps = [rank["sweeps"] for rank in report["ranks"]]
        print(
            f"| {form} | {report['ms']['solve']:.0f} | {report['iterations']} | {sweeps} |"
        )


def memory(solve: list[str]) -> None:
    print("| Ranks | Rows of each | MB of rank 0 | Mean MB of the others |")
    peak = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[2:]);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=open(sys.argv[1], 'w'))"
    )
    for ranks in RANK_COUNTS:
        with tempfile.TemporaryDirectory() as folder:
            wrapper = (
                f'{sys.executable} -c "{peak}" {folder}/$OMPI_COMM_WORLD_RANK "$@"'
            )
            rows = report_of(start(ranks, wrapper, solve))["n"] // ranks
            first, *others = (
                int(Path(folder, str(rank)).read_text()) * 1.024e-3
                for rank in range(ranks)
            )
        print(f"| {ranks} | {rows} | {first:.0f} | {statistics.mean(others):.0f} |")


def traffic(solve: list[str]) -> None:
    print("| Ranks | Coarse rows | Iterations | Messages | Bytes |")
    for ranks in RANK_COUNTS:
        short, long = (
            report_of(start(ranks, 'exec "$@"', [*solve, "--rtol", rtol]))
            for rtol in ["1e-2", "1e-10"]
        )
        iterations = long["iterations"] - short["iterations"]
        messages, size = (
            max(b[name] - a[name] for a, b in zip(short["ranks"], long["ranks"]))
            / iterations
            for name in ["messages_sent", "bytes_sent"]
        )
        print(
            f"| {ranks} | {long['coarse_rows']} | {long['iterations']} | {messages:.1f} | {size:.0f} |"
        )


if __name__ == "__main__":
    measure, command, problem, *options = sys.argv[1:]
    line = [command, "solve", problem, "--json", "--device", "cpu", *options]
    {"slow": slow, "memory": memory, "traffic": traffic}[measure](line)
