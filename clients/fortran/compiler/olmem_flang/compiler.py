"""Compiles one source file."""

from pathlib import Path

from . import device, host, ir, link, nvptx, parser
from .builder import Module
from .options import DEFAULT_ARCHITECTURE, Options, Source
from .tools import Tools, run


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
    code, components = parser.parse(parser.reading(frontend, source.path, scratch), scratch)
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
            command = parser.reading(frontend, source.path, scratch)
        run([*command, options.action, *output])
    else:
        run([*_plain_command(tools, options, source), options.action, *output])
