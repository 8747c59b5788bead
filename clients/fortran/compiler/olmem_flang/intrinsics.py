"""Finishes what flang makes of intrinsic procedures in device code.

Those of cudadevice become ops of the NVVM dialect, which it cannot compile further, and complex
maths becomes calls of the C library.
"""

import re

from . import fir_types as types
from .builder import Builder
from .ir import Op, Value

_RELAXED = "2 : i64"
_FENCES = {"cta": "membar.cta", "gpu": "membar.gl", "sys": "membar.sys"}
_COMPLEX_MATHS = re.compile(r"c(abs|cosh?|exp|log|pow|sinh?|sqrt|tanh?)f?|__(div)[sd]c3")
_IN_LIBRARY = ("sinh", "cosh", "pow", "powi")


def complex_function(op: Op) -> str:
    """The name of the function, if the op needs `expand_complex_maths`."""
    if op.name in ("complex.pow", "complex.powi"):
        return op.name.removeprefix("complex.")
    found = _COMPLEX_MATHS.fullmatch(op.text("callee")) if op.name == "fir.call" else None
    is_complex = any(v.type.startswith("complex<") for v in (*op.operands, *op.results))
    return (found[1] or found[2]) if found and is_complex else ""


def _call_library(builder: Builder, name: str, operands: list[Value]) -> Value:
    """The result takes the place of the first argument."""
    arguments = [
        builder.spill(builder.convert(each, "complex<f64>"))
        if each.type.startswith("complex<")
        else builder.convert(each, "i64")
        for each in operands
    ]
    builder.call(f"olm_device_complex_{name}", arguments)
    return builder.convert(builder.load(arguments[0]), operands[0].type)


def expand_complex_maths(builder: Builder, op: Op) -> None:
    name, operands, type = complex_function(op), op.operands, op.result.type
    if name == "div":
        operands = [builder.value("complex.create", operands[i : i + 2], type) for i in (0, 2)]
    if name in _IN_LIBRARY:
        op.result.replace_with(_call_library(builder, name, operands))
    else:
        op.result.replace_with(builder.value(f"complex.{name}", operands, type))
    op.erase()


def _word(op: Op, key: str) -> str:
    return re.split("[< ]", op.get(key) or "")[-1].removesuffix(">")


def _intrinsic_of(op: Op) -> str:
    name = op.name.removeprefix("nvvm.")
    if name.startswith("read.ptx.sreg.") or name == "bar.warp.sync":
        return name
    if name == "memory.barrier":
        return _FENCES[_word(op, "scope")]
    if name == "vote.sync":
        return f"vote.{_word(op, 'kind')}.sync"
    if name == "match.sync":
        kind = _word(op, "kind")
        return f"match.{kind}.sync.{op.operands[1].type}{'p' if kind == 'all' else ''}"
    raise op.refusal(f"this statement is not supported in device code ({op.name})")


def lower_nvvm(builder: Builder, op: Op) -> None:
    results = [result.type for result in op.results]
    if op.name == "nvvm.barrier0":
        call = builder.call("olm_device_syncthreads", [])
    elif op.name == "nvvm.barrier" and op.get("reductionOp"):
        call = builder.call(f"olm_device_barrier_{_word(op, 'reductionOp')}", op.operands, "i32")
    else:
        call = builder.add("llvm.call_intrinsic", op.operands, results,
                           intrin=f'"llvm.nvvm.{_intrinsic_of(op)}"', op_bundle_sizes="array<i32>",
                           operandSegmentSizes=f"array<i32: {len(op.operands)}, 0>")  # fmt: skip
    if op.name == "nvvm.vote.sync" and _word(op, "kind") == "ballot":
        # The hardware also reports lanes that run along without being in the mask.
        call = builder.add("arith.andi", [call.result, op.operands[0]], results)
    for old, new in zip(op.results, call.results, strict=True):
        old.replace_with(new)
    op.erase()


def _replace_flag(flag: Value, value: Value) -> None:
    for user in flag.users:
        if user.name == "llvm.zext":
            user.result.replace_with(value)
            user.erase()
    flag.replace_with(value)


def _return_old_value(builder: Builder, exchange: Op) -> None:
    """flang's atomiccas gives whether it stored."""
    cast = exchange.operands[0].op
    assert cast
    cast.name = "fir.convert"
    type = types.data(cast.operands[0].type)
    for part in exchange.result.users:
        if part.result.type != "i1":
            continue
        after = builder.module.after(part)
        old = after.value("llvm.extractvalue", [exchange.result], exchange.operands[1].type,
                          position="array<i64: 0>")  # fmt: skip
        _replace_flag(
            part.result, old if old.type == type else after.value("llvm.bitcast", [old], type)
        )


def mend_atomic(builder: Builder, op: Op) -> None:
    """As in CUDA C, it holds among one device's threads and is no fence."""
    op.properties["syncscope"] = '"device"'
    if op.name == "llvm.atomicrmw":
        op.properties["ordering"] = _RELAXED
    else:
        # Programs build locks with it, so later accesses stay after it.
        op.properties.update(success_ordering="4 : i64", failure_ordering=_RELAXED)
        _return_old_value(builder, op)
