"""Gets a source's HLFIR from flang, mending the source where flang cannot take it as it is."""

import re
from collections.abc import Callable
from pathlib import Path

from . import ir, sources
from .errors import Refusal
from .tools import capture, fail_with
from .variables import Components, is_host_copy, read_components, statement_of

_PRINTING = (
    *("print-op-generic", "print-debuginfo", "print-local-scope"),
    *("print-ir-after-failure", "print-ir-module-scope", "disable-threading"),
)
# flang's verifier rejects some transfers that flang itself has made. They are still clear.
_KNOWN_FAILURE = re.compile(
    r"^.*error: .*('cuf\.data_transfer' op |operand #1 does not dominate|"
    r"verification of lowering to FIR failed).*\n?",
    re.MULTILINE,
)
_REDUCTION_FAILURE = re.compile(rf":(\d+):\d+: error: .* host intrinsic (?:{sources.REDUCTIONS}) ")
_LOOP_FAILURE = re.compile(r"""loc\("(.*)":(\d+):\d+\): 'hlfir\.(?:(?:else)?where|forall)' op""")
_HAS_COMPONENTS = re.compile(r"!fir\.type<_Q(?!M__fortran)[^{]*\{.*:!fir\.(box|class)<")


def _altered(command: list[str], change: Callable[[str], str], scratch: Path) -> list[str]:
    """A command that ends with its source, made to read a changed copy of that."""
    answer = capture([*command, "-E", "-o", "-"])
    text = change(answer.stdout)
    if answer.returncode != 0 or text == answer.stdout:
        return command
    copy = scratch / f"{Path(command[-1]).stem}.altered.cuf"
    copy.write_text(text, errors="surrogateescape")
    return [*command[:-1], "-ffree-form", str(copy)]


def reading(frontend: list[str], path: str, scratch: Path) -> list[str]:
    """The command that reads a source, less its action."""
    command = [*frontend, "-x", "cuda", path]
    if sources.may_call_extensions(Path(path).read_text(errors="replace")):
        return _altered(command, sources.import_extensions, scratch)
    return command


def _run_parser(command: list[str], scratch: Path) -> tuple[str, str]:
    """Returns the HLFIR, which is empty after a failure, and the diagnostics."""
    output = scratch / "parsed.mlir"
    printing = [word for name in _PRINTING for word in ("-mmlir", f"--mlir-{name}")]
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


def _lines_of_host_copies(code: str) -> set[int]:
    if '".tmp"' not in code:
        return set()
    copies = filter(is_host_copy, ir.read(code).walk("hlfir.declare"))
    return {statement_of(copy).source[1] for copy in copies}


def parse(command: list[str], scratch: Path) -> tuple[str, Components]:
    code, diagnostics = _run_parser(command, scratch)
    if reductions := {int(line) for line in _REDUCTION_FAILURE.findall(diagnostics)}:
        command = _altered(command, lambda text: sources.reduce_on_host(text, reductions), scratch)
        code, diagnostics = _run_parser(command, scratch)
    has_crashed = "Stack dump" in diagnostics
    components: Components = {}
    if has_crashed or _HAS_COMPONENTS.search(code):
        components = read_components(capture([*command, "-fdebug-dump-symbols"]).stdout)
    names = {name for _, _, name in components}

    def parse_mended(lines: set[int]) -> tuple[str, str]:
        altered = _altered(
            command, lambda text: sources.evaluate_first(text, lines, names), scratch
        )
        return _run_parser(altered, scratch)

    if has_crashed:
        code, diagnostics = parse_mended(set())
    if lines := _lines_of_host_copies(code):
        code, diagnostics = parse_mended(lines)
    if misplaced := _LOOP_FAILURE.search(diagnostics):
        raise Refusal(
            "flang cannot compute with device data in where or forall; "
            "assign it to a host array first",
            f"{misplaced[1]}:{misplaced[2]}",
        )
    failure = fail_with(diagnostics)
    if not code:
        raise failure
    return code, components
