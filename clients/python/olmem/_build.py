"""Compiles the allocator for the PyTorch that is running, since its interface is not stable."""

import hashlib
import importlib.util
import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from . import _hooks

FIRST_RELEASE, LAST_RELEASE = (2, 10), (2, 16)
SOURCES = Path(_hooks.PATH).with_name("src")


class BuildError(Exception):
    pass


def _cuda_headers() -> list[Path]:
    """PyTorch's wheels bring most of CUDA's headers, and Triton's or a toolkit has the rest."""
    folders = []
    for package, pattern in ("nvidia", "cu*/include"), ("triton", "backends/nvidia/include"):
        found = importlib.util.find_spec(package)
        for root in found and found.submodule_search_locations or []:
            folders += sorted(Path(root).glob(pattern))
    roots = os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"
    folders += [Path(root, "include") for root in roots if root]
    return [folder for folder in folders if (folder / "cuda_runtime_api.h").exists()]


def _arguments(torch: Any) -> list[str]:
    major, minor = (int(number) for number in torch.__version__.split(".")[:2])
    if not FIRST_RELEASE <= (major, minor) <= LAST_RELEASE:
        served = " to ".join(f"{a}.{b}" for a, b in (FIRST_RELEASE, LAST_RELEASE))
        raise BuildError(f"it serves PyTorch {served}, and this is {torch.__version__}")
    root = Path(torch.__file__).parent
    return [
        *shlex.split("-std=c++20 -O2 -DNDEBUG -shared -fPIC -fvisibility=hidden"),
        f"-DOLM_TORCH_RELEASE={major * 100 + minor}",
        f"-I{SOURCES}",
        f"-isystem{root / 'include'}",
        str(SOURCES / "allocator.cpp"),
        _hooks.PATH,
        _hooks.runtime_path(),
        *(str(root / "lib" / name) for name in ("libc10.so", "libc10_cuda.so")),
    ]


def _compile(arguments: list[str], output: Path) -> None:
    compiler = shlex.split(os.environ.get("CXX", "")) or ["c++"]
    headers = [f"-isystem{folder}" for folder in _cuda_headers()]
    command = [*compiler, *arguments, *headers, "-o", str(output)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode != 0:
        errors = [line for line in result.stderr.splitlines() if "error" in line]
        reason = errors[0] if errors else result.stderr.strip() or f"status {result.returncode}"
        raise BuildError(f"{compiler[0]} failed: {reason}")


def build_allocator(torch: Any) -> Path:
    """Returns the library, from the user's cache if it has been built before."""
    arguments = _arguments(torch)
    key = hashlib.sha256(repr((torch.__version__, torch.version.git_version, arguments)).encode())
    for source in sorted(SOURCES.rglob("*.[hc]*")):
        key.update(source.read_bytes())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "olmem")
    library = cache.absolute() / f"torch-{key.hexdigest()[:24]}.so"
    try:
        if not library.exists():
            cache.mkdir(parents=True, exist_ok=True)
            # Workers may build side by side, and none may see half a file.
            with tempfile.TemporaryDirectory(dir=cache) as folder:
                _compile(arguments, Path(folder, library.name))
                Path(folder, library.name).replace(library)
    except OSError as error:
        raise BuildError(str(error)) from error
    return library
