"""Finds and runs flang and the LLVM tools beside it."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .errors import Refusal, ToolFailure

RELEASE = "22"

Command = Sequence[str | Path]


def run(command: Command) -> None:
    if subprocess.run(command, check=False).returncode != 0:
        raise ToolFailure


def capture(command: Command) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, errors="surrogateescape", check=False)


def fail_with(diagnostics: str) -> ToolFailure:
    sys.stderr.write(diagnostics.encode(errors="replace").decode())
    return ToolFailure()


@dataclass(frozen=True)
class Tools:
    flang: str
    lib: Path  # where libolmem is

    @property
    def data(self) -> Path:
        return self.lib / "olmem" / "fortran"

    @property
    def module_options(self) -> list[str]:
        return ["-fintrinsic-modules-path", str(self.data / "modules")]

    @property
    def triple(self) -> str:
        return capture([self.flang, "-dumpmachine"]).stdout.strip()

    def llvm(self, name: str) -> Path:
        path = Path(self.flang).resolve().with_name(name)
        if not path.exists():
            raise Refusal(f"kernels need {path}; install llvm-{RELEASE}")
        return path

    def frontend(self, options: Sequence[str], source: str, language: str) -> list[str]:
        """The command that the driver would run on a source, less its files and its action."""
        answer = capture(
            [self.flang, "-###", "-c", *options, "-x", language, source, "-o", "out.o"]
        )
        line = next((line for line in answer.stderr.split("\n") if '"-fc1"' in line), None)
        if answer.returncode != 0 or not line:
            raise fail_with(answer.stderr)
        words = [re.sub(r"\\(.)", r"\1", word) for word in re.findall(r'"((?:\\.|[^"\\])*)"', line)]
        return [word for word in words[:-5] if not word.startswith("-emit-")]


def find(lib: Path, configured: str) -> Tools:
    """`configured` is the flang that olmem was built with."""
    names = (
        [name]
        if (name := os.environ.get("OLMEM_FLANG"))
        else [f"flang-{RELEASE}", configured, "flang"]
    )
    flang = next(filter(None, map(shutil.which, names)), None)
    if not flang:
        raise Refusal(f"flang {RELEASE} was not found; install it, or set OLMEM_FLANG")
    version = capture([flang, "-dumpversion"]).stdout.strip()
    if not version.startswith(f"{RELEASE}."):
        raise Refusal(f"{flang} is release {version}, but this runtime works with {RELEASE} only")
    return Tools(flang, lib)


def find_libdevice(toolkit: str | None) -> Path:
    """NVIDIA's maths library, which is in the CUDA Toolkit and in the package nvidia-nvvm."""
    nvcc = shutil.which("nvcc")
    roots = [toolkit] if toolkit else [
        *map(os.environ.get, ("CUDAToolkit_ROOT", "CUDA_PATH", "CUDA_HOME", "CONDA_PREFIX")),
        nvcc and str(Path(nvcc).resolve().parents[1]),
        *("/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda"),
        *(f"{folder}/nvidia/cu13" for folder in sys.path),
    ]  # fmt: skip
    for root in filter(None, roots):
        if (path := Path(root, "nvvm/libdevice/libdevice.10.bc")).exists():
            return path
    raise Refusal(
        "the maths in a kernel needs nvvm/libdevice/libdevice.10.bc of the CUDA Toolkit; "
        "name the toolkit's folder with --cuda-path="
    )
