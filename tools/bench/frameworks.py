#!/usr/bin/env python3
"""Times PyTorch and CuPy end to end, on olmem and on their own allocators.

Each allocator has a process, and they take turns in random order on the same cores, so that drift
hits all alike. A ratio is the median over the turns. The olmem module must be on PYTHONPATH.
"""

import argparse
import contextlib
import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import train

# One turn. It returns how many units it did, and a result that all allocators must agree on.
Turn = Callable[[], tuple[int, Any]]


def tensors(torch: Any) -> Turn:
    model = torch.ones(256, device="cuda")

    def turn() -> tuple[int, Any]:
        for _ in range(5000):
            torch.empty_like(model)
        return 5000, None

    return turn


def tiny_operations(torch: Any) -> Turn:
    x = torch.rand(256, device="cuda")

    def turn() -> tuple[int, Any]:
        y = x
        for _ in range(500):
            y = (y * x + x).tanh()
        return 1500, y.sum().item()

    return turn


def decode(torch: Any) -> Turn:
    """Greedy decoding at batch 1, with a cache of keys and values that grows by each token."""
    width, heads, depth, tokens = 512, 8, 8, 16
    functional = torch.nn.functional

    def weight(rows: int, columns: int) -> Any:
        return torch.randn(rows, columns, device="cuda", dtype=torch.bfloat16) / rows**0.5

    embedding, head = weight(train.VOCABULARY, width), weight(width, train.VOCABULARY)
    shapes = (width, 3 * width), (width, width), (width, 6 * width), (3 * width, width)
    layers = [[weight(*shape) for shape in shapes] for _ in range(depth)]

    def turn() -> tuple[int, Any]:
        cache = [weight(2 * heads * 32, width // heads).view(2, 1, heads, 32, -1) for _ in layers]
        said = [1]
        for _ in range(tokens):
            x = embedding[said[-1]].view(1, width)
            for i, (attend, mix, up, down) in enumerate(layers):
                parts = (functional.rms_norm(x, [width]) @ attend).view(3, 1, heads, 1, -1)
                cache[i] = torch.cat([cache[i], parts[1:]], dim=3)
                seen = functional.scaled_dot_product_attention(parts[0], *cache[i])
                x = x + seen.reshape(1, width) @ mix
                gate, value = (functional.rms_norm(x, [width]) @ up).chunk(2, dim=1)
                x = x + (functional.silu(gate) * value) @ down
            said.append((x @ head).argmax().item())
        return tokens, said

    return turn


def training(torch: Any) -> Turn:
    trainer, lengths = train.Trainer(torch, batch=6), random.Random(1)
    return lambda: (1, trainer.step(lengths.randrange(train.SHORTEST, train.LONGEST + 1, 8)))


def arrays(cupy: Any) -> Turn:
    def turn() -> tuple[int, Any]:
        for _ in range(5000):
            cupy.empty(256, cupy.float32)
        return 5000, None

    return turn


@dataclass(frozen=True)
class Job:
    prepare: Callable[[Any], Turn]
    unit: str
    share: float  # of the time


JOBS = {
    "tensors": Job(tensors, "tensor", 0.04),
    "tiny operations": Job(tiny_operations, "operation", 0.07),
    "decode": Job(decode, "token", 0.13),
    "training": Job(training, "step", 0.22),
    "CuPy arrays": Job(arrays, "array", 0.04),
}


class Worker:
    """Runs in each allocator's process."""

    def __init__(self, allocator: str) -> None:
        self.allocator = allocator
        self.torch = train.start_torch(allocator)
        self.side = self.torch.cuda.Stream()
        self.context: Any = None
        self.turn: Turn | None = None

    def start(self, name: str, on_side: bool) -> None:
        framework, cuda = self.torch, self.torch.cuda
        self.turn = None
        cuda.synchronize()
        cuda.empty_cache()
        cuda.reset_peak_memory_stats()
        self.context = cuda.stream(self.side if on_side else None)
        if JOBS[name].prepare is arrays:
            import cupy
            import olmem

            if self.allocator == "olmem":
                olmem.use_in_cupy()
            framework = cupy
            self.context = cupy.cuda.Stream() if on_side else contextlib.nullcontext()
        with self.context:
            self.turn = JOBS[name].prepare(framework)

    def run(self) -> tuple[float, Any, int]:
        assert self.turn
        cuda = self.torch.cuda
        with self.context:
            cuda.synchronize()
            began = time.perf_counter()
            units, result = self.turn()
            cuda.synchronize()
            return (time.perf_counter() - began) / units, result, cuda.max_memory_reserved()


def serve(allocator: str) -> None:
    worker = Worker(allocator)
    # A step takes two cores, one for the backward pass. These are rarely twins of one another.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[::2][-2:])
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(worker, method)(*arguments)), flush=True)


class Process:
    def __init__(self, allocator: str) -> None:
        self.allocator = allocator
        self.child = subprocess.Popen(
            [sys.executable, __file__, "--serve", allocator],
            env=train.environment_for(allocator),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def send(self, *request: object) -> None:
        print(json.dumps(request), file=self.child.stdin, flush=True)

    def receive(self) -> Any:
        line = self.child.stdout and self.child.stdout.readline()
        if not line:
            sys.exit(f"The run on '{self.allocator}' failed with status {self.child.wait()}.")
        return json.loads(line)


@dataclass
class Samples:
    seconds: list[float] = field(default_factory=list)  # a unit, in each turn
    results: list[Any] = field(default_factory=list)
    peak_reserved_bytes: int = 0


def measure(
    processes: list[Process], name: str, on_side: bool, seconds: float
) -> dict[str, Samples]:
    for request in ("start", name, on_side), ("run",):  # the first turn loads the kernels
        for process in processes:
            process.send(*request)
        for process in processes:
            process.receive()
    row = {process.allocator: Samples() for process in processes}
    end = time.monotonic() + seconds
    while time.monotonic() < end or len(row["olmem"].seconds) < 4:
        for process in random.sample(processes, len(processes)):
            samples = row[process.allocator]
            process.send("run")
            taken, result, samples.peak_reserved_bytes = process.receive()
            samples.seconds.append(taken)
            samples.results.append(result)
    return row


def describe(title: str, job: Job, row: dict[str, Samples]) -> str:
    ours, theirs = row["olmem"], row["default"]
    ratios = [a / b for a, b in zip(ours.seconds, theirs.seconds, strict=True)]
    low, median, high = statistics.quantiles(ratios)
    peaks = " / ".join(f"{samples.peak_reserved_bytes / train.MIB:.0f}" for samples in row.values())
    return (
        f"{title:24}{statistics.median(theirs.seconds) * 1e6:12.2f} {job.unit:10}{len(ratios):5}"
        f"{median:8.3f} ({low:.3f} to {high:.3f})   {'' if job.prepare is arrays else peaks}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"of: {', '.join(JOBS)}")
    parser.add_argument("--seconds", type=float, default=60, help="for all; default: %(default)s")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every turn's figures")
    parser.add_argument("--serve", choices=list(train.ALLOCATORS), help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        serve(arguments.serve)
        return
    if unknown := set(arguments.jobs) - set(JOBS):
        parser.error(f"there is no job {min(unknown)!r}")

    processes = [Process(allocator) for allocator in train.ALLOCATORS]
    print(
        f"{'':24}{'default, us':>12} {'for each':10}turns   olmem/default, quartiles"
        f"  peak MiB: {' / '.join(train.ALLOCATORS)}"
    )
    rows = {}
    for name in arguments.jobs or JOBS:
        for title, on_side in (name, False), (f"{name}, side", True):
            row = measure(processes, name, on_side, arguments.seconds * JOBS[name].share)
            if row["olmem"].results != row["default"].results:
                sys.exit(f"The results of '{title}' differ from the default allocator's.")
            print(describe(title, JOBS[name], row), flush=True)
            rows[title] = {allocator: asdict(samples) for allocator, samples in row.items()}
    for process in processes:
        process.child.communicate()
    if arguments.json:
        arguments.json.write_text(json.dumps(rows))
    print("All sums, tokens and losses are equal to the default allocator's.")


if __name__ == "__main__":
    main()
