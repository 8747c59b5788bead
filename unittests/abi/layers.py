"""Fails on a dependency that runs upward between layers, and on any circle of files.

    layers.py SOURCE BUILD

A module is a source file with its header. It depends on the modules that it includes, and on
those that define a symbol that its object file needs.
"""

import graphlib
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

# Bottom first. A folder may use only those before it.
LAYERS = [
    "base",
    "threads",
    "device",
    "timeline",
    "memory/map",
    "memory/backing",
    "memory/heap",
    "memory/slab",
    "memory/cache",
    "memory/pool",
    "queue",
    "transfer",
    "ipc",
    "kernel",
    "debug",
    "runtime",
]
# The header at the top of memory/ is the interface of its last layer.
SAME_LAYER = {"memory": "memory/pool"}
PARTS = ["common", "plugins/cuda", "clients/fortran"]

Graph = dict[Path, dict[Path, str]]  # for each module, those that it needs and why


def add_includes(part: Path, graph: Graph) -> None:
    for file in part.rglob("*.[ch]"):
        needs = graph.setdefault(file.with_suffix(""), {})
        for name in re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE):
            if (part / name).exists():
                needs[(part / name).with_suffix("")] = f"includes {name}"


def symbols(objects: dict[Path, Path], option: str) -> list[tuple[Path, str]]:
    """Pairs of module and symbol. One run lists them all, as nm is slow to start."""
    modules = {str(file): module for module, file in objects.items()}
    if not modules:
        return []
    command = ["nm", "--extern-only", "--portability", "--print-file-name", option, *modules]
    listing = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    lines = (line.rpartition(": ") for line in listing.splitlines())
    return [(modules[file], entry.split()[0]) for file, _, entry in lines]


def add_symbols(part: Path, build: Path, graph: Graph) -> None:
    objects = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        object_file = Path(entry["directory"], words[words.index("-o") + 1])
        if Path(entry["file"]).is_relative_to(part) and object_file.exists():
            objects[Path(entry["file"]).with_suffix("")] = object_file
    owners = {name: module for module, name in symbols(objects, "--defined-only")}
    for module, name in symbols(objects, "--undefined-only"):
        if name in owners:
            graph[module][owners[name]] = f"uses {name}"


def find_upward(part: Path, graph: Graph) -> list[str]:
    folders = {module: str(module.parent.relative_to(part)) for module in graph}
    folders = {module: SAME_LAYER.get(folder, folder) for module, folder in folders.items()}
    strays = [f"{module} is in no layer" for module in graph if folders[module] not in LAYERS]
    return strays or [
        f"{module} {why}, of a higher layer"
        for module, needs in graph.items()
        for needed, why in needs.items()
        if LAYERS.index(folders[needed]) > LAYERS.index(folders[module])
    ]


def find_circles(graph: Graph) -> list[str]:
    left = {module: set(needs) - {module} for module, needs in graph.items()}
    circles = []
    while True:
        try:
            graphlib.TopologicalSorter(left).prepare()
            return circles
        except graphlib.CycleError as error:
            circle = error.args[1]
            steps = [f"\n  {b} {graph[b][a]}" for a, b in zip(circle, circle[1:], strict=False)]
            circles.append("a circle:" + "".join(steps))
            left[circle[1]].remove(circle[0])


def main() -> int:
    source, build = map(Path, sys.argv[1:])
    faults = []
    for name in PARTS:
        graph: Graph = {}
        add_includes(source / name, graph)
        add_symbols(source / name, build, graph)
        faults += find_circles(graph)
        if name == "common":
            faults += find_upward(source / name, graph)
    print("\n".join(faults).replace(f"{source}/", ""))
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
