"""The commands that pip installs. Each becomes the program of its name in the package's bin/."""

import os
import signal
import sys
from pathlib import Path


def _become(name: str) -> None:
    program = Path(__file__).resolve().parent / "olmem" / "bin" / name
    if not program.exists():
        sys.exit(f"{name} was not built, since its compiler was missing when pip built olmem")
    # Python has ignored these and may have set a locale, which `olmem run` would pass on.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    variables = Path("/proc/self/environ").read_bytes().split(b"\0")
    pairs = (variable.partition(b"=") for variable in variables)
    environment = {key: value for key, _, value in pairs if key}
    os.execve(program, [str(program), *sys.argv[1:]], environment)


def olmem() -> None:
    _become("olmem")


def flang() -> None:
    _become("olmem-flang")
