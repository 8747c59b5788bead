"""Compares random CUDA Fortran with the same program, less its attributes, under plain flang.

    spread.py OLMEM_FLANG FLANG [OPTION...]

Each case declares variables of one type, rank and kind of storage, runs statements on random
sections of them, and prints what the device then holds. OLMEM_TEST_SEED gives other cases.
"""

import os
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

NUMBERS = ["integer(1)", "integer(2)", "integer(4)", "integer(8)", "real(4)", "real(8)"]
NUMBERS += ["complex(4)", "complex(8)"]
TYPES = [*NUMBERS, "logical(1)", "logical(4)", "character(5)", "character(1)", "type(pair)"]
STORAGE = ["fixed", "automatic", "allocatable", "pointer", "module", "component"]


class Case:
    def __init__(self, rng, number):
        self.rng, self.name = rng, f"case{number}"
        self.type = TYPES[number % len(TYPES)]
        self.storage = STORAGE[number % len(STORAGE)]
        self.attribute = rng.choice(["device"] * 4 + ["managed"] * (self.storage != "pointer"))
        self.lower = [rng.choice([1, 0, -3, 4]) for _ in range(rng.randint(1, 3))]
        self.extents = [rng.randint(2, 5) for _ in self.lower]
        self.d = {"module": f"{self.name}_d", "component": "holder%d"}.get(self.storage, "d")
        self.other = rng.choice(NUMBERS) if self.type in NUMBERS else self.type
        if self.type == "character(5)":
            self.other = rng.choice(["character(2)", "character(8)"])

    def bounds(self, zero=""):
        pairs = zip(self.lower, self.extents, strict=True)
        return ", ".join(f"{low}:{low + n - 1}{zero}" for low, n in pairs)

    def value(self, k):
        if self.type in NUMBERS:
            return f"mod({k}, 9)" if self.type[0] == "i" else f"mod({k}, 9) + 0.5"
        if self.type.startswith("logical"):
            return f"mod({k}, 3) == 0"
        if self.type.startswith("character"):
            return f"repeat(achar(65 + mod({k}, 26)), 2) // 'xyz'"
        return f"pair({k}, 0.5d0 * {k})"

    def element(self):
        pairs = zip(self.lower, self.extents, strict=True)
        return "(" + ", ".join(str(low + self.rng.randrange(n)) for low, n in pairs) + ")"

    def subscript(self, low, extent, count):
        rng, high = self.rng, low + extent - 1
        if count is None:
            return str(rng.randint(low, high))
        step = rng.choice([s for s in (1, 1, 2, -1, -2) if abs(s) * (count - 1) < extent])
        span = abs(step) * (count - 1)
        first = rng.randint(low, high - span)
        if step < 0:
            return f"{first + span}:{first}:{step}"
        start = "" if first == low and rng.random() < 0.5 else first
        end = "" if first + span == high and rng.random() < 0.5 else first + span
        return f"{start}:{end}" + (f":{step}" if step > 1 else "")

    def sections(self):
        """Three of one shape."""
        counts = [self.rng.choice([None, *range(1, n + 1)]) for n in self.extents]
        counts[self.rng.randrange(len(counts))] = 2
        dimensions = list(zip(self.lower, self.extents, counts, strict=True))
        return ["(" + ", ".join(self.subscript(*d) for d in dimensions) + ")" for _ in range(3)]

    def statements(self):
        d, (a, b, c), x, y = self.d, self.sections(), self.element(), self.element()
        forms = [
            *(f"{d}{a} = h{b}", f"h{a} = {d}{b}", f"{d}{a} = {d}{b}", f"e{a} = {d}{b}"),
            *(f"{d}{a} = s", f"{d} = s", f"{d}{x} = s", f"s = {d}{x}", f"{d}{x} = {d}{y}"),
            *(f"ds = {d}{x}", f"{d}{a} = ds", "s = ds", "h = ds", f"{d} = e", f"h{x} = {d}{y}"),
            *(f"o{a} = {d}{b}", f"{d}{a} = o{b}", "os = ds", f"o = {d}", f"{d} = o"),
        ]
        if self.storage != "component" and self.attribute == "device":  # flang refuses these
            forms += [f"od{a} = {d}{b}", f"{d} = od"]
        if self.type == "type(pair)":
            forms += [f"s%key = {d}{x}%key + 1", f"h%value = {d}%value", f"{d}{a}%key = h{b}%key"]
        if self.type in NUMBERS:
            forms += [
                *(f"s = 2 * {d}{x}", f"s = {d}{x} - {d}{y}", f"h{a} = {d}{b} - 1"),
                *(f"h{a} = h{c} - {d}{b}", f"h = 1 - {d}", f"{d}{a} = h{b} - h{c}"),
                *(f"if ({d}{x} == s) h{y} = 7", f"o{a} = {d}{b} + 1", "s = ds + 1"),
            ]
        return self.rng.sample(forms, 9)

    def declarations(self):
        """Those of the module, and those of the procedure with its first statements."""
        marked, colons = f"{self.type}, {self.attribute}", ", ".join(":" * len(self.lower))
        allocate = f"allocate({self.d}({self.bounds()}))"
        if self.storage == "module":
            return f"{marked} :: {self.d}({self.bounds()})", ""
        if self.storage == "component":
            holder = f"type {self.name}_t\n{marked}, allocatable :: d({colons})\nend type"
            return holder, f"type({self.name}_t) :: holder\n{allocate}"
        if self.storage in ("allocatable", "pointer"):
            return "", f"{marked}, {self.storage} :: d({colons})\n{allocate}"
        return "", f"{marked} :: d({self.bounds(' + zero' * (self.storage == 'automatic'))})"

    def procedure(self):
        lines = [
            f"subroutine {self.name}(zero)\ninteger :: zero, i",
            f"{self.type} :: h({self.bounds()}), shown({self.bounds()}), s",
            f"{self.type}, device :: e({self.bounds()}), ds",
            f"{self.other} :: o({self.bounds()}), os",
            f"{self.other}, device :: od({self.bounds()})",
            self.declarations()[1],
            f"h = reshape([({self.value('i')}, i = 1, size(h))], shape(h))\n{self.d} = h",
            f"h = reshape([({self.value('(7 * i)')}, i = 1, size(h))], shape(h))\ne = h",
            f"o = h\nod = o\ns = {self.value(4)}\nos = s\nds = s\ns = {self.value(2)}",
        ]
        for statement in self.statements():
            label = f"{self.name} {self.type} {self.storage} ({self.bounds()}): {statement}"
            lines += [statement, f"shown = {self.d}", f'write(*, *) "{label}", shown, h, s, o, os']
        lines += ["shown = e\ns = ds\no = od\nwrite(*, *) shown, s, o"]
        lines += ["deallocate(d)"] * (self.storage == "pointer")
        return "\n".join([*lines, "end subroutine"])


def make_program(seed, count):
    rng = random.Random(seed)
    first = rng.randrange(len(TYPES) * len(STORAGE))
    cases = [Case(rng, first + number) for number in range(count)]
    return "\n".join(
        [
            "module cases\nimplicit none\ntype pair\ninteger(2) :: key\nreal(8) :: value\nend type",
            *(case.declarations()[0] for case in cases),
            "contains",
            *(case.procedure() for case in cases),
            "end module\nuse cases",
            *(f"call {case.name}(0)" for case in cases),
            "end\n",
        ]
    )


def build_and_run(compiler, source, text):
    source.write_text(text)
    program = source.with_suffix("")
    subprocess.run([*compiler, "-w", source, "-o", program], cwd=source.parent, check=True)
    environment = {**os.environ, "FORT_FMT_RECL": "100000"}
    return subprocess.run(program, stdout=subprocess.PIPE, env=environment).stdout.splitlines()


def main():
    wrapper, flang, *options = sys.argv[1:]
    seed = int(os.environ.get("OLMEM_TEST_SEED", "1"))
    print(f"seed {seed}", flush=True)
    text = make_program(seed, len(TYPES))
    with tempfile.TemporaryDirectory() as folder:
        plain = re.sub(r", (device|managed)", "", text)
        right = build_and_run([flang], Path(folder, "plain.f90"), plain)
        got = build_and_run([wrapper, *options], Path(folder, "marked.cuf"), text)
    assert len(right) > len(TYPES)
    for index, line in enumerate(right):
        assert index < len(got), f"the program ended before\n{line}"
        assert got[index] == line, f"got\n{got[index]}\nright is\n{line}"
    print(f"{len(right)} lines agree")


if __name__ == "__main__":
    main()
