"""Adds ops to a module."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Sequence

from . import fir_types as types
from .fir_types import ADDRESS
from .ir import Block, Op, Value, quote

_numbers = itertools.count()

# Ops whose regions become functions, or are shared by threads, and so need their own temporaries.
_ALLOCA_SCOPES = (
    *("func.func", "omp.parallel", "omp.task", "omp.teams", "omp.target", "omp.private"),
    "omp.declare_reduction",
)


def segments(*groups: Sequence[Value]) -> str:
    return f"array<i32: {', '.join(str(len(group)) for group in groups)}>"


class Module:
    """The functions and globals of one source file."""

    def __init__(self, op: Op) -> None:
        self.op = op
        if not op.regions[0]:
            op.regions[0].append(Block(op, "^bb0:"))
        self.body = op.regions[0][0]
        self.symbols = {child.text("sym_name"): child for child in self.body.ops}

    def functions(self) -> list[Op]:
        """Those that have a body."""
        return [op for op in self.body.ops if op.name == "func.func" and op.regions[0]]

    def globals(self) -> list[Op]:
        return [op for op in self.body.ops if op.name == "fir.global"]

    def _add(self, kind: str, name: str, **properties: str) -> Op:
        op = self.symbols[name] = Op(kind)
        op.properties = {"sym_name": f'"{name}"', **properties}
        op.regions = [[]]
        self.body.insert(len(self.body.ops), op)
        return op

    def add_function(self, name: str, inputs: Sequence[str], outputs: Sequence[str]) -> Op:
        type = f"({', '.join(inputs)}) -> ({', '.join(outputs)})"
        return self._add("func.func", name, function_type=type)

    def add_global(self, name: str, type: str, linkage: str) -> Builder:
        """The builder is for the initial value."""
        op = self._add("fir.global", name, symref=f"@{name}", type=type, linkName=f'"{linkage}"')
        return self.new_body(op, [])

    def add_text_to_keep(self, name: str, text: bytes) -> None:
        """Nothing refers to it, yet neither the optimiser nor the linker drops it."""
        self._add("llvm.mlir.global", name, global_type=f"!llvm.array<{len(text)} x i8>",
                  linkage="#llvm.linkage<internal>", constant="", value=quote(text))  # fmt: skip
        type = "!llvm.array<1 x ptr>"
        used = self._add("llvm.mlir.global", "llvm.used", global_type=type,
                         linkage="#llvm.linkage<appending>", section='"llvm.metadata"')  # fmt: skip
        body = self.new_body(used, [])
        empty = body.value("llvm.mlir.undef", [], type)
        address = body.value("llvm.mlir.addressof", [], "!llvm.ptr", global_name=f"@{name}")
        full = body.value("llvm.insertvalue", [empty, address], type, position="array<i64: 0>")
        body.add("llvm.return", [full], [])

    def new_body(self, op: Op, arguments: Sequence[str]) -> Builder:
        values = [Value(f"%olm{next(_numbers)}", type) for type in arguments]
        block = Block(op, f"^bb0({', '.join(f'{v.name}: {v.type}' for v in values)}):")
        block.arguments = values
        op.regions = [[block]]
        return Builder(self, block, 0, op)

    def before(self, op: Op) -> Builder:
        assert op.block
        return Builder(self, op.block, op.block.ops.index(op), op)

    def after(self, op: Op) -> Builder:
        assert op.block
        return Builder(self, op.block, op.block.ops.index(op) + 1, op)


class Builder:
    """Inserts ops at one point, with the source location of the op `origin`."""

    def __init__(self, module: Module, block: Block, index: int, origin: Op) -> None:
        self.module = module
        self.block = block
        self.origin = origin
        self._next = block.ops[index] if index < len(block.ops) else None

    def add(
        self, name: str, operands: Sequence[Value], results: Sequence[str], **properties: str
    ) -> Op:
        op = Op(name, operands)
        op.add_results(f"%olm{next(_numbers)}", results)
        op.attributes = properties  # MLIR moves those that are properties
        op.location = self.origin.location
        self.place(op)
        return op

    def place(self, op: Op) -> None:
        ops = self.block.ops
        self.block.insert(ops.index(self._next) if self._next else len(ops), op)

    def value(self, name: str, operands: Sequence[Value], type: str, **properties: str) -> Value:
        return self.add(name, operands, [type], **properties).result

    def constant(self, number: int, type: str = "index") -> Value:
        return self.value("arith.constant", [], type, value=f"{number} : {type}")

    def arithmetic(self, name: str, left: Value, right: Value | int) -> Value:
        right = self.constant(right) if isinstance(right, int) else self.convert(right, "index")
        return self.value(f"arith.{name}", [self.convert(left, "index"), right], "index")

    def convert(self, value: Value, type: str) -> Value:
        if value.type == type:
            return value
        if "volatile" in value.type:
            value = self.value("fir.volatile_cast", [value], value.type.replace(", volatile", ""))
        return self.value("fir.convert", [value], type)

    def null(self, type: str = ADDRESS) -> Value:
        return self.value("fir.zero_bits", [], type)

    def load(self, address: Value) -> Value:
        return self.value("fir.load", [address], types.inner(address.type))

    def store(self, value: Value, address: Value) -> None:
        self.add("fir.store", [value, address], [])

    def member(self, address: Value, index: int, type: str) -> Value:
        """The address of a member of a tuple."""
        result = f"!fir.llvm_ptr<{type}>" if type.startswith("!fir.ref<") else types.ref(type)
        operands = [address, self.constant(index, "i32")]
        return self.value("fir.coordinate_of", operands, result, baseType=address.type)

    def temporary(self, type: str) -> Value:
        """It is made once for the procedure, even in a loop."""
        block = self.block
        while block.parent.name not in _ALLOCA_SCOPES:
            assert block.parent.block
            block = block.parent.block
        entry = next(region for region in block.parent.regions if block in region)[0]
        return Builder(self.module, entry, 0, self.origin).value(
            "fir.alloca", [], types.ref(type), in_type=type, operandSegmentSizes=segments([], [])
        )

    def spill(self, value: Value) -> Value:
        """The address of a copy."""
        if types.is_pointer(value.type):
            value = self.convert(value, "i64")
        address = self.temporary(value.type)
        self.store(value, address)
        return address

    def when(self, condition: Value) -> Builder:
        """A builder for ops that run only if the condition holds."""
        branch = self.add("fir.if", [condition], [])
        body = self.module.new_body(branch, [])
        branch.regions.append([])
        return self.module.before(body.add("fir.result", [], []))

    def address_of(self, symbol: Op) -> Value:
        type = symbol.get("function_type") or types.ref(symbol.get("type") or "")
        return self.value("fir.address_of", [], type, symbol=f'@"{symbol.text("sym_name")}"')

    def string(self, text: bytes) -> Value:
        name = "olmem_text_" + hashlib.sha256(text).hexdigest()[:32]
        if name not in self.module.symbols:
            size = len(text) + 1
            type = f"!fir.char<1,{size}>"
            body = self.module.add_global(name, type, "linkonce")
            literal = body.value(
                "fir.string_lit", [], type, size=f"{size}", value=quote(text + b"\0")
            )
            body.add("fir.has_value", [literal], [])
        return self.address_of(self.module.symbols[name])

    def source(self) -> list[Value]:
        """The file and line, as arguments."""
        file, line = self.origin.source
        return [self.string(file), self.constant(line, "i32")]

    def call(self, name: str, arguments: Sequence[Value | int], *results: str) -> Op:
        """Calls a C function. It gets the address of a box, and a number as an int."""
        operands = [self._argument(argument) for argument in arguments]
        if name not in self.module.symbols:
            declaration = self.module.add_function(name, [v.type for v in operands], results)
            declaration.properties["sym_visibility"] = '"private"'
        return self.add("fir.call", operands, results, callee=f'@"{name}"')

    def _argument(self, argument: Value | int) -> Value:
        if isinstance(argument, int):
            return self.constant(argument, "i32")
        if types.is_box(argument.type):
            argument = self.spill(argument)
        if types.is_pointer(argument.type) or argument.type.startswith("("):
            return self.convert(argument, ADDRESS)
        return self.convert(argument, "i64") if argument.type == "index" else argument
