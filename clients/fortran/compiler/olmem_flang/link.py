"""Links a program, and joins the device halves of its objects into one PTX image.

Each object carries its half as compressed text. A first link gathers those of the
objects that the program really uses, archives included. A second one adds the image.
"""

import base64
import dataclasses
import json
import mmap
import re
import zlib
from dataclasses import dataclass
from pathlib import Path

from . import kernels
from .builder import Module
from .device import Symbol
from .errors import Refusal
from .ir import quote
from .options import Options
from .tools import Command, Tools, find_libdevice, run

_MARK = "olmem-device-1:"
# As olm_symbol_kind_t in runtime/program.h.
_KINDS = ("global", "grid_global", "twin", "descriptor", "managed")
_WRAPPED = (
    *("_FortranAAllocatableDeallocate", "_FortranAInitialize", "free", "memcpy", "memmove"),
    *("cudaStreamDestroy", "cuStreamDestroy_v2"),
)
# What the driver supplies to PTX.
_SYSTEM_CALLS = ("vprintf", "malloc", "free")


@dataclass
class Piece:
    code: str  # LLVM IR
    symbols: list[Symbol]
    places: dict[str, str]
    architecture: int


def embed(module: Module, piece: Piece) -> None:
    data = base64.b64encode(zlib.compress(json.dumps(dataclasses.asdict(piece)).encode())).decode()
    module.add_text_to_keep("olmem_device_half", f"{_MARK}{data}\0".encode())


def _pieces_in(program: Path) -> list[Piece]:
    if not program.is_file():
        return []
    with program.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        found = re.findall(_MARK.encode() + rb"([\w+/=]+)\0", data)
    fields = [json.loads(zlib.decompress(base64.b64decode(each))) for each in found]
    return [
        Piece(**{**f, "symbols": [Symbol(**symbol) for symbol in f["symbols"]]}) for f in fields
    ]


def _refuse_undefined_names(code: str, pieces: list[Piece]) -> None:
    declared = re.findall(
        r"^declare .*?@([\w$]+)\(|^@([\w$]+) = external (?!.*addrspace\(3)", code, re.M
    )
    for name in map("".join, declared):
        if name in _SYSTEM_CALLS:
            continue
        places = (p for piece in pieces for callee, p in piece.places.items()
                  if callee in (name, "_QP" + name[:-1]))  # fmt: skip
        if name.startswith("_FortranA"):
            advice = "write the statement with loops over elements, or do it on the host"
            message = f"device code cannot use {name[9:]} of the Fortran runtime; {advice}"
        elif variable := re.fullmatch(r"_Q.*E([^A-Z]+)", name):
            message = (
                f"'{variable[1]}' is a host variable, which device code cannot reach; "
                "give it the attribute device, constant or managed"
            )
        else:
            message = f"device code uses {name}, which no object of the program has for the device"
        raise Refusal(message, next(places, "olmem-flang"))


def _make_ptx(tools: Tools, options: Options, pieces: list[Piece], scratch: Path) -> bytes:
    files = [scratch / f"piece{index}.ll" for index in range(len(pieces))]
    for file, piece in zip(files, pieces, strict=True):
        file.write_text(piece.code)
    library = tools.data / "device.bc"
    if not library.exists():
        raise Refusal("kernels need a build of olmem that had clang-22")
    joined, optimised, ptx = (scratch / name for name in ("joined.ll", "optimised.ll", "image.ptx"))
    llvm_link: Command = [tools.llvm("llvm-link"), "--suppress-warnings", "-S", "-o", joined]
    run([*llvm_link, *files])
    run([*llvm_link, "--only-needed", joined, library])
    if b"__nv_" in joined.read_bytes():
        run([*llvm_link, "--only-needed", joined, find_libdevice(options.toolkit)])

    # A function that was compiled with other options than its caller would not be inlined.
    joined.write_text(re.sub(r'"target-\w+"="[^"]*"|"no-builtins"', "nounwind", joined.read_text()))

    architecture = options.architecture or max(piece.architecture for piece in pieces)
    target = [f"-mcpu=sm_{architecture}", *(["-mattr=+ptx78"] if architecture <= 90 else [])]
    public = scratch / "public"
    public.write_text("\n".join(symbol.name for piece in pieces for symbol in piece.symbols))
    run([tools.llvm("opt"), *target, "-passes=internalize,globaldce,default<O3>", "-S",
         f"-internalize-public-api-file={public}", joined, "-o", optimised])  # fmt: skip
    _refuse_undefined_names(optimised.read_text(), pieces)
    run([tools.llvm("llc"), *target, "-O3", optimised, "-o", ptx])
    return ptx.read_bytes()


def _registration(ptx: bytes, symbols: list[Symbol], triple: str) -> str:
    """LLVM IR for a constructor that hands the runtime an image and its olm_symbol_t records."""

    def text(name: str, data: bytes) -> str:
        return f"@{name} = private constant [{len(data) + 1} x i8] c{quote(data + bytes(1))}\n"

    code, rows = text("image", ptx), []
    for index, symbol in enumerate(symbols):
        code += text(f"name{index}", symbol.name.encode())
        code += f'@"{symbol.handle}" = external global ptr\n'
        rows.append(f'%symbol {{ptr @"{symbol.handle}", ptr @name{index}, '
                    f"i64 {symbol.size}, i32 {_KINDS.index(symbol.kind)}}}")  # fmt: skip
    return f"""target triple = "{triple}"
%symbol = type {{ptr, ptr, i64, i32}}
{code}@symbols = private global [{len(rows)} x %symbol] [{", ".join(rows)}]
@llvm.global_ctors = appending global [1 x {{i32, ptr, ptr}}]
  [{{i32, ptr, ptr}} {{i32 101, ptr @start, ptr null}}]
declare void @olm_fortran_register(ptr, ptr, i64)
define internal void @start() {{
  call void @olm_fortran_register(ptr @image, ptr @symbols, i64 {len(rows)})
  ret void
}}
"""


def _link_host(tools: Tools, options: Options, inputs: list[str], output: Path) -> None:
    # The runtime keeps pointers into a library that has registered its kernels.
    stays = ["-Wl,-z,nodelete"] if "-shared" in options.flang else []
    run([tools.flang, "-Qunused-arguments", *options.flang, *stays, *inputs, "-o", output,
         "-Wl,--whole-archive", tools.lib / "libolmem-fortran.a", "-Wl,--no-whole-archive",
         *(f"-Wl,--wrap={name}" for name in _WRAPPED),
         f"-L{tools.lib}", "-lolmem", "-Xlinker", "-rpath", "-Xlinker", tools.lib])  # fmt: skip


def link(tools: Tools, options: Options, inputs: list[str], scratch: Path) -> None:
    output = Path(options.output or "a.out")
    _link_host(tools, options, inputs, output)
    pieces = _pieces_in(output)
    symbols = [symbol for piece in pieces for symbol in piece.symbols]
    if not symbols:
        return
    output.unlink()
    has_kernels = any(symbol.kind in kernels.KERNELS for symbol in symbols)
    ptx = _make_ptx(tools, options, pieces, scratch) if has_kernels else b""
    if options.keeps_ptx:
        Path(f"{output}.ptx").write_bytes(ptx)
    source, registration = scratch / "image.ll", scratch / "image.o"
    source.write_text(_registration(ptx, symbols, tools.triple))
    run([tools.flang, "-fc1", "-mrelocation-model", "pic", "-pic-level", "2", "-emit-obj",
         source, "-o", registration])  # fmt: skip
    _link_host(tools, options, [*inputs, str(registration)], output)
