#!/usr/bin/env python3
"""Trains a transformer on olmem and on both of PyTorch's allocators, and compares the runs.

Each run is a process of its own. The olmem module must be on PYTHONPATH.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

# Each allocator's value of PYTORCH_ALLOC_CONF.
ALLOCATORS = {"olmem": "", "default": "", "expandable": "expandable_segments:True"}
VOCABULARY, WIDTH, HEADS, LAYERS, BATCH = 32000, 1024, 16, 12, 16
SHORTEST, LONGEST = 128, 1024
MIB = 1 << 20


@dataclass
class Run:
    losses: list[float]
    seconds: list[float]  # of each step
    peak_bytes: int  # the most that the driver saw in use after a step, less the bare context
    peak_reserved_bytes: int  # by the allocator's own count, which misses no moment


class Trainer:
    def __init__(self, torch: Any, batch: int = BATCH) -> None:
        self.torch = torch
        self.batch = batch
        nn = torch.nn
        with torch.device("cuda"):
            self.embedding = nn.Embedding(VOCABULARY, WIDTH)
            self.layers = [
                nn.TransformerEncoderLayer(
                    WIDTH, HEADS, 4 * WIDTH, activation="gelu", batch_first=True, norm_first=True
                )
                for _ in range(LAYERS)
            ]
            self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, VOCABULARY))
        model = nn.ModuleList([self.embedding, *self.layers, self.head])
        self.optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
        self.side = torch.cuda.Stream()

    def load(self, length: int) -> tuple[Any, Any]:
        """Makes a batch on the side stream, for use on the main one."""
        torch = self.torch
        main = torch.cuda.current_stream()
        with torch.cuda.stream(self.side):
            tokens = torch.randint(VOCABULARY, (self.batch, length + 1), device="cuda")
            noise = torch.randn(self.batch, length, WIDTH, device="cuda") * 0.1
        main.wait_stream(self.side)
        tokens.record_stream(main)
        noise.record_stream(main)
        return tokens, noise

    def step(self, length: int) -> float:
        torch = self.torch
        tokens, noise = self.load(length)
        mask = torch.nn.Transformer.generate_square_subsequent_mask(length, device="cuda")
        with torch.autocast("cuda", dtype=torch.bfloat16):
            hidden = self.embedding(tokens[:, :-1]) + noise
            del noise
            for layer in self.layers:
                hidden = layer(hidden, src_mask=mask, is_causal=True)
            loss = torch.nn.functional.cross_entropy(
                self.head(hidden).flatten(0, 1), tokens[:, 1:].flatten()
            )
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        return float(loss.item())


def environment_for(allocator: str) -> dict[str, str]:
    environment = {key: value for key, value in os.environ.items() if "ALLOC_CONF" not in key}
    environment.pop("OLMEM_RECORD", None)  # the file may hold a recording of the user's
    environment.pop("OLMEM_TORCH", None)
    environment["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"  # deterministic mode demands it
    if ALLOCATORS[allocator]:
        environment["PYTORCH_ALLOC_CONF"] = ALLOCATORS[allocator]
    return environment


def start_torch(allocator: str) -> Any:
    import olmem
    import torch

    if allocator == "olmem":
        olmem.use_in_torch()
        if torch.cuda.get_allocator_backend() != "olmem":
            sys.exit("olmem's full allocator is needed, to count the peak.")
    torch.manual_seed(1)
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False
    torch.backends.cuda.enable_cudnn_sdp(False)  # it would compile a plan for each length
    return torch


def train(allocator: str, steps: int) -> Run:
    torch = start_torch(allocator)
    free_at_start, _ = torch.cuda.mem_get_info()

    trainer = Trainer(torch)
    lengths = random.Random(1)
    run = Run([], [], 0, 0)
    torch.cuda.synchronize()
    for _ in range(steps):
        start = time.perf_counter()
        run.losses.append(trainer.step(lengths.randrange(SHORTEST, LONGEST + 1, 8)))
        run.seconds.append(time.perf_counter() - start)
        run.peak_bytes = max(run.peak_bytes, free_at_start - torch.cuda.mem_get_info()[0])
    run.peak_reserved_bytes = torch.cuda.max_memory_reserved()
    return run


def train_apart(allocator: str, steps: int) -> Run:
    environment = environment_for(allocator)
    command = [sys.executable, __file__, "--only", allocator, "--steps", str(steps)]
    result = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=False)
    if result.returncode != 0:
        sys.exit(f"The run on '{allocator}' failed with status {result.returncode}.")
    return Run(**json.loads(result.stdout))


def figures(run: Run) -> dict[str, float]:
    later = run.seconds[1:]  # the first step loads the kernels
    return {
        "median step, ms": statistics.median(later) * 1000,
        "mean step, ms": statistics.mean(later) * 1000,
        "peak by the driver, MiB": run.peak_bytes / MIB,
        "peak reserved, MiB": run.peak_reserved_bytes / MIB,
    }


def print_table(runs: dict[str, Run]) -> None:
    columns = {name: figures(run) for name, run in runs.items()}
    peers = [name for name in runs if name != "olmem"]
    titles = [*runs, *(f"olmem/{peer}" for peer in peers)]
    print(" " * 24 + "".join(f"{title:>18}" for title in titles))
    for row, ours in columns["olmem"].items():
        values = "".join(f"{column[row]:18.2f}" for column in columns.values())
        ratios = "".join(f"{ours / columns[peer][row]:18.3f}" for peer in peers)
        print(f"{row:24}{values}{ratios}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=60, help="default: %(default)s")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every step's figures")
    parser.add_argument("--only", choices=list(ALLOCATORS), help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.steps < 2:
        parser.error("--steps must be at least 2")
    if arguments.only:
        print(json.dumps(asdict(train(arguments.only, arguments.steps))))
        return

    runs = {name: train_apart(name, arguments.steps) for name in ALLOCATORS}
    if arguments.json:
        arguments.json.write_text(json.dumps({name: asdict(run) for name, run in runs.items()}))
    print_table(runs)
    differing = [name for name, run in runs.items() if run.losses != runs["default"].losses]
    if differing:
        sys.exit(f"The losses differ from the default allocator's on: {', '.join(differing)}.")
    print(f"All {arguments.steps} losses are equal on the three allocators.")


if __name__ == "__main__":
    main()
