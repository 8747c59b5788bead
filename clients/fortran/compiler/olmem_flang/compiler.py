"""Compiles one source file."""

import re
from collections.abc import Callable
from pathlib import Path

from . import device, host, ir, link, nvptx, sources
from .builder import Module
from .options import DEFAULT_ARCHITECTURE, Options, Source
from .tools import Tools, capture, fail_with, run
from .variables import Components, read_components

_GENERIC_FORM = ("op-generic", "debuginfo", "local-scope", "ir-after-failure")
# flang's verifier rejects some transfers that flang itself has made. They are still clear.
_KNOWN_FAILURE = re.compile(
    r"^.*error: .*('cuf\.data_transfer' op |verification of lowering to FIR failed).*\n?",
    re.MULTILINE,
)
_HAS_COMPONENTS = re.compile(r"!fir\.type<_Q(?!M__fortran)[^{]*\{.*:!fir\.(box|class)<")


def _frontend(tools: Tools, options: Options, source: Source) -> list[str]:
    suffix = Path(source.path).suffix
    is_preprocessed = (
        suffix != suffix.lower() or suffix == ".fpp" or source.language == "f95-cpp-input"
    )
    flags = [*options.flang, *tools.module_options, "-D_CUDA"]
    command = tools.frontend(flags, source.path, "f95")
    if is_preprocessed and "-nocpp" not in command:
        command.append("-cpp")
    # The driver takes every file of a language that -x names for fixed form.
    if not {"-ffixed-form", "-ffree-form"} & set(options.flang):
        command = [word for word in command if word != "-ffixed-form"]
    return command


def _altered(command: list[str], change: Callable[[str], str], scratch: Path) -> list[str]:
    """A command that ends with its source, made to read a changed copy of that."""
    answer = capture([*command, "-E", "-o", "-"])
    text = change(answer.stdout)
    if answer.returncode != 0 or text == answer.stdout:
        return command
    copy = scratch / "altered.cuf"
    copy.write_text(text, errors="surrogateescape")
    return [*command[:-1], "-ffree-form", str(copy)]


def _reading(frontend: list[str], source: Source, scratch: Path) -> list[str]:
    command = [*frontend, "-x", "cuda", source.path]
    if sources.may_call_extensions(Path(source.path).read_text(errors="replace")):
        return _altered(command, sources.import_extensions, scratch)
    return command


def _run_parser(command: list[str], scratch: Path) -> tuple[str, str]:
    """Returns the HLFIR, which is empty after a failure, and the diagnostics."""
    output = scratch / "parsed.mlir"
    printing = [word for name in _GENERIC_FORM for word in ("-mmlir", f"--mlir-print-{name}")]
    # Without -use-alloc-runtime, the allocator in a descriptor would be passed over.
    answer = capture(
        [*command, "-emit-hlfir", *printing, "-mllvm", "-use-alloc-runtime", "-o", output]
    )
    if answer.returncode == 0:
        return output.read_text(errors="surrogateescape"), answer.stderr
    diagnostics, _, dump = answer.stderr.partition("// -----// IR Dump After")
    if dump:
        diagnostics = _KNOWN_FAILURE.sub("", diagnostics)
    return "" if "error:" in diagnostics else dump, diagnostics


def _parse(command: list[str], scratch: Path) -> tuple[str, Components]:
    code, diagnostics = _run_parser(command, scratch)
    has_crashed = "Stack dump" in diagnostics
    components: Components = {}
    if has_crashed or _HAS_COMPONENTS.search(code):
        components = read_components(capture([*command, "-fdebug-dump-symbols"]).stdout)
    if components and (has_crashed or '".tmp"' in code):
        names = {name for _, _, name in components}
        altered = _altered(command, lambda text: sources.separate_components(text, names), scratch)
        if altered != command:
            code, diagnostics = _run_parser(altered, scratch)
    failure = fail_with(diagnostics)
    if not code:
        raise failure
    return code, components


def _write(module: Module, path: Path) -> Path:
    path.write_text(ir.write(module.op), errors="surrogateescape")
    return path


def _compile_device_half(tools: Tools, options: Options, code: str, scratch: Path) -> link.Piece:
    module = Module(ir.read(code))
    half = device.lower(module)
    output = scratch / "device.ll"
    # Only with optimisation does flang expand array intrinsics in place of calling its runtime.
    run([tools.flang, "-fc1", "-triple", device.TRIPLE, "-O2", "-fstack-arrays", "-emit-llvm",
         "-fcomplex-arithmetic=improved", "-mmlir", "--ignore-missing-type-desc",
         "-mllvm", "-opt-bisect-limit=0", "-mllvm", "-opt-bisect-verbose=false",
         _write(module, scratch / "device.mlir"), "-o", output])  # fmt: skip
    architecture = options.architecture or DEFAULT_ARCHITECTURE
    return link.Piece(
        nvptx.finish(output.read_text(), half), half.symbols, half.places, architecture
    )


def _compile_cuda(
    tools: Tools, options: Options, source: Source, output: Path, scratch: Path
) -> None:
    frontend = _frontend(tools, options, source)
    code, components = _parse(_reading(frontend, source, scratch), scratch)
    module = Module(ir.read(code))
    host.refuse_loop_kernels(module)
    if device.is_needed(module):
        link.embed(module, _compile_device_half(tools, options, code, scratch))
    host.lower(module, components)
    is_text = options.action == "-S"
    if "-emit-llvm" in options.flang:
        action = "-emit-llvm" if is_text else "-emit-llvm-bc"
    else:
        action = "-S" if is_text else "-emit-obj"
    run([*frontend, action, _write(module, scratch / "host.mlir"), "-o", output])


def _plain_command(tools: Tools, options: Options, source: Source) -> list[str]:
    language = ["-x", source.language] if source.language else []
    return [tools.flang, *options.flang, *tools.module_options, *language, source.path]


def compile_source(
    tools: Tools, options: Options, source: Source, output: Path, scratch: Path
) -> None:
    if source.is_cuda:
        _compile_cuda(tools, options, source, output, scratch)
    else:
        action = "-S" if options.action == "-S" else "-c"
        run([*_plain_command(tools, options, source), action, "-o", output])


def run_frontend_only(tools: Tools, options: Options, source: Source, scratch: Path) -> None:
    """For -E and -fsyntax-only."""
    output = ["-o", options.output] if options.output else []
    if source.is_cuda:
        frontend = _frontend(tools, options, source)
        command = [*frontend, "-x", "cuda", source.path]
        if options.action != "-E":
            command = _reading(frontend, source, scratch)
        run([*command, options.action, *output])
    else:
        run([*_plain_command(tools, options, source), options.action, *output])
