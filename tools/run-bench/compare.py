#!/usr/bin/env python3
"""Times the programs of this folder as they are and under `olmem run`, and prints a table.

docs/run.md says how to build them.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

TUNED = {"LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD": str(4 << 30)}
UNITS = ("{:.4g} ms", "{:,.0f} MiB at the peak", "{:,.0f} at the end")


class Row(NamedTuple):
    command: str
    bound: bool = False
    whole_process: bool = False


ROWS = {
    "tofrom": Row("steps-clang tofrom 20"),
    "tofrom-bound": Row("steps-clang tofrom 20", bound=True),
    "drifting": Row("steps-clang drifting 100"),
    "fixed": Row("steps-clang fixed 100"),
    "gcc": Row("steps-gcc fixed 30"),
    "allocate": Row("loop allocate 2000"),
    "compute": Row("loop compute 100000"),
    "start": Row("loop compute 1", whole_process=True),
}


def measure(row: Row, command: list[str], settings: dict[str, str]) -> list[float]:
    """The milliseconds, and the mebibytes if the program prints them."""
    start = time.perf_counter()
    result = subprocess.run(
        command, env=os.environ | settings, stdout=subprocess.PIPE, text=True, check=True
    )
    if row.whole_process:
        return [(time.perf_counter() - start) * 1e3]
    return [float(number) for number in result.stdout.split()[::2]]


def compare(row: Row, programs: Path, olmem: str, runs: int) -> list[str]:
    program, *arguments = row.command.split()
    command = [str(programs / program), *arguments]
    settings = {"OMP_PROC_BIND": "true"} if row.bound else {}
    sides = {"stock": (command, settings), "olmem": ([olmem, "run", "--", *command], settings)}
    if program == "steps-clang":
        sides["tuned"] = (command, settings | TUNED)
    # The sides take turns, so that a drift of the machine reaches them all.
    turns = [{name: measure(row, *side) for name, side in sides.items()} for _ in range(runs)]

    def cell(name: str) -> str:
        if name not in sides:
            return ""
        medians = map(statistics.median, zip(*(turn[name] for turn in turns), strict=True))
        units = zip(medians, UNITS, strict=False)
        return ", ".join(unit.format(value) for value, unit in units)

    return [cell(name) for name in ("stock", "tuned", "olmem")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder of the built programs")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--olmem", default="olmem", help="the command")
    parser.add_argument("--runs", type=int, default=3, help="how many to take the median of")
    arguments = parser.parse_args()
    print("| Row | stock | tuned | olmem run |\n| --- | --- | --- | --- |")
    for name in arguments.rows:
        try:
            cells = compare(
                ROWS[name], arguments.programs.resolve(), arguments.olmem, arguments.runs
            )
        except (OSError, subprocess.CalledProcessError) as error:
            sys.exit(f"{name}: {error}")
        print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
