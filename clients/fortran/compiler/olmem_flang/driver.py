"""Runs the steps that the command line asks for."""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import compiler, link, options, tools
from .errors import Refusal, ToolFailure
from .options import Options, Source
from .tools import Tools


def _compile_each(found: Tools, given: Options, scratch: Path) -> None:
    if given.output and len(given.sources) != 1:
        raise Refusal(f"with {given.action}, -o takes exactly one source")
    if not given.sources:
        raise Refusal("none of the files is a Fortran source")
    suffixes = (".bc", ".ll") if "-emit-llvm" in given.flang else (".o", ".s")
    for source in given.sources:
        if given.action in ("-E", "-fsyntax-only"):
            compiler.run_frontend_only(found, given, source, scratch)
        else:
            output = given.output or Path(source.path).stem + suffixes[given.action == "-S"]
            compiler.compile_source(found, given, source, Path(output), scratch)


def _compile_and_link(found: Tools, given: Options, scratch: Path) -> None:
    """Sources are compiled in order, since a later one may use an earlier one's modules."""
    inputs = []
    for index, each in enumerate(given.inputs):
        if isinstance(each, Source):
            output = scratch / f"{index}.o"
            compiler.compile_source(found, given, each, output, scratch)
            each = str(output)
        inputs.append(each)
    link.link(found, given, inputs, scratch)


def _run(arguments: Sequence[str], lib: Path, configured_flang: str) -> None:
    given = options.read(arguments)
    if given.wants_help:
        print(options.USAGE, end="")
        return
    found = tools.find(lib, configured_flang)
    if not given.inputs and not given.flang:
        raise Refusal("no input files; try --help")
    if not given.inputs:
        tools.run([found.flang, *given.flang])
        return
    with tempfile.TemporaryDirectory(prefix="olmem-flang-") as scratch:
        step = _compile_and_link if given.action == "link" else _compile_each
        step(found, given, Path(scratch))


def main(lib: Path, configured_flang: str) -> int:
    try:
        _run(sys.argv[1:], lib, configured_flang)
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
    except OSError as error:
        print(Refusal(str(error)), file=sys.stderr)
    except (ToolFailure, KeyboardInterrupt):
        pass
    else:
        return 0
    return 1
