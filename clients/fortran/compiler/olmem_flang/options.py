"""The command line."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .errors import Refusal

USAGE = """\
Usage: olmem-flang [-c] [OPTION...] FILE... [-o OUTPUT]

Compiles CUDA Fortran (.cuf, .CUF) with flang 22 and links it with olmem. Other files and options
go to flang. OLMEM_FLANG names the compiler to run.

  -cuda, -x cuda           other Fortran sources are CUDA Fortran too (with -x, those that follow)
  --offload-arch=sm_NN     the oldest GPU that kernels must run on; sm_75 if not given
  -gpu=ccNN                the same
  --cuda-path=FOLDER       the CUDA Toolkit, whose libdevice has the maths for kernels
  --keep-ptx               write the kernels' PTX to OUTPUT.ptx as well
"""

DEFAULT_ARCHITECTURE = 75

_WITH_VALUE = (
    *("-D", "-I", "-J", "-U", "-module-dir", "-mllvm", "-mmlir", "-Xflang", "-target"),
    *("-isysroot", "-fintrinsic-modules-path", "-isystem"),
)
_LINKER_WITH_VALUE = ("-L", "-l", "-Xlinker", "-z", "-u", "-rpath")
_ACTIONS = ("-E", "-fsyntax-only", "-S", "-c")
_FORTRAN = re.compile(r".*\.(f|f\d\d|for|ftn|fpp|cuf)", re.IGNORECASE)


@dataclass
class Source:
    path: str
    is_cuda: bool
    language: str | None  # of -x, unless that is cuda


@dataclass
class Options:
    action: str = "link"  # or one of _ACTIONS
    output: str | None = None
    flang: list[str] = field(default_factory=list)
    inputs: list[Source | str] = field(default_factory=list)  # with the linker's words, in order
    architecture: int | None = None
    toolkit: str | None = None
    keeps_ptx: bool = False
    wants_help: bool = False

    @property
    def sources(self) -> list[Source]:
        return [each for each in self.inputs if isinstance(each, Source)]


def _expand_response_files(arguments: Sequence[str]) -> Iterator[str]:
    for argument in arguments:
        if argument.startswith("@") and Path(argument[1:]).is_file():
            yield from shlex.split(Path(argument[1:]).read_text(errors="surrogateescape"))
        else:
            yield argument


def _read_architecture(option: str) -> int:
    """PTX for the oldest of several GPUs runs on them all."""
    names = option.partition("=")[2].split(",")
    numbers = [
        int(found[1]) for name in names if (found := re.fullmatch(r"(?:sm_|cc)(\d{2,3})", name))
    ]
    if len(numbers) != len(names) or min(numbers) < 70:
        raise Refusal(
            f"{option} names no architecture; write sm_70 or later, such as sm_90 or cc90"
        )
    return min(numbers)


def _read_own_option(options: Options, word: str) -> bool:
    if word in ("-h", "--help"):
        options.wants_help = True
    elif word in _ACTIONS:
        options.action = min(word, options.action, key=(*_ACTIONS, "link").index)
    elif word.startswith(("--offload-arch=", "-gpu=")):
        number = _read_architecture(word)
        options.architecture = min(number, options.architecture or number)
    elif word.startswith("--cuda-path="):
        options.toolkit = word.partition("=")[2]
    elif word == "--keep-ptx":
        options.keeps_ptx = True
    else:
        return word == "-cuda"
    return True


def read(arguments: Sequence[str]) -> Options:
    options, language = Options(), "none"
    words = list(_expand_response_files(arguments))
    rest = iter(words)

    def value_of(option: str) -> str:
        value = option[2:] if option.startswith(("-o", "-x")) and option[2:] else next(rest, None)
        if value is None:
            raise Refusal(f"{option} needs a value")
        return value

    for word in rest:
        if _read_own_option(options, word):
            continue
        if word.startswith("-o"):
            options.output = value_of(word)
        elif word.startswith("-x"):
            language = value_of(word)
        elif word in _WITH_VALUE:
            options.flang += [word, value_of(word)]
        elif word in _LINKER_WITH_VALUE:
            options.inputs += [word, value_of(word)]
        elif word.startswith(("-L", "-l", "-Wl,")):
            options.inputs.append(word)
        elif word.startswith("-"):
            options.flang.append(word)
        elif _FORTRAN.fullmatch(word) or (
            language != "none" and not re.search(r"\.(o|a|so)\b", word)
        ):
            is_cuda = language == "cuda" or "-cuda" in words or word.lower().endswith(".cuf")
            options.inputs.append(
                Source(word, is_cuda, None if language in ("none", "cuda") else language)
            )
        else:
            options.inputs.append(word)
    return options
