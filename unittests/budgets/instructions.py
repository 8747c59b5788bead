#!/usr/bin/env python3
"""Counts the instructions of a pair in each row of instructions.txt, and fails if one is over."""

import argparse
import os
import re
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUDGETS = HERE / "instructions.txt"
ROW = re.compile(r"^(\w+) +(\S+) +(\d+)$", re.MULTILINE)
SPARE = 1.02


def workload_arguments(workload):
    kind, *fields = workload.split(":")
    numbers = [str(int(x.rstrip("KM")) << {"K": 10, "M": 20}.get(x[-1], 0)) for x in fields]
    if kind == "pair":
        return ["1", *numbers, *numbers]
    return numbers or [HERE.parents[1] / "tools" / "traces" / f"{workload}.trace"]


def count(folder, way, workload):
    """Instructions and locked operations a pair. The profile stays, for callgrind_annotate."""
    profile = folder / f"{way}-{workload.replace(':', '-')}.callgrind"
    options = ["-q", "--tool=callgrind", "--instr-atstart=no", "--collect-bus=yes"]
    program = [folder / "pairs", way, *workload_arguments(workload)]
    pairs = subprocess.check_output(
        ["valgrind", *options, f"--callgrind-out-file={profile}", *program],
        env={**os.environ, "LD_LIBRARY_PATH": str(folder)},
    )
    totals = re.search(r"^totals: (\d+) ?(\d*)", profile.read_text(), re.MULTILINE)
    return [int(total or 0) / int(pairs) for total in totals.groups()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a release build with the target 'pairs'")
    parser.add_argument("rows", nargs="*", help="patterns, or any other 'WAY WORKLOAD'")
    parser.add_argument(
        "--record", action="store_true", help="make the counts plus 2%% the budgets"
    )
    arguments = parser.parse_intermixed_args()
    folder = arguments.build.resolve() / "tests" / "budgets"
    text = BUDGETS.read_text()
    compiler = (folder / "compiler.txt").read_text()
    is_binding = f"\ncompiler {compiler}\n" in text
    budgets = {f"{way} {workload}": int(most) for way, workload, most in ROW.findall(text)}

    over = []
    print(f"{'':32}{'instructions':>13}{'budget':>8}{'locked':>8}")
    for pattern in arguments.rows or ["*"]:
        for row in [row for row in budgets if fnmatchcase(row, pattern)] or [pattern]:
            instructions, locked = count(folder, *row.split())
            print(f"{row:32}{instructions:13.0f}{budgets.get(row, ''):8}{locked:8.1f}", flush=True)
            if arguments.record:
                line = "^(" + row.replace(" ", " +") + r" +)\d+$"
                text = re.sub(line, rf"\g<1>{instructions * SPARE:.0f}", text, flags=re.MULTILINE)
            elif round(instructions) > budgets.get(row, instructions + 1):
                over.append(row)
    if not is_binding:
        print(f"Skipped: the budgets are for another compiler than {compiler}")
    elif arguments.record:
        BUDGETS.write_text(text)
    elif over:
        sys.exit(f"Over budget: {', '.join(over)}. The profiles are in {folder}")


if __name__ == "__main__":
    main()
