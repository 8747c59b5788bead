"""The device's half of a file: its kernels and all that they use, as FIR for NVPTX."""

import re
from dataclasses import dataclass, field

from . import fir_types as types
from . import intrinsics, kernels
from .builder import Builder, Module
from .fir_types import ADDRESS
from .ir import Op, Value
from .statements import size_of_local

# flang cannot pass a complex value on NVPTX. This target can, and lays data out alike.
TRIPLE = "aarch64-unknown-linux-gnu"
_BUILTIN = "_QM__fortran_builtinsE__builtin_"
_SHARED_SPACE, _CONSTANT_SPACE = 3, 4


@dataclass
class Symbol:
    """Something that the runtime looks up on the device."""

    name: str
    handle: str
    kind: str  # a procedure's attribute, or what kernels.static_kind gives
    size: int


@dataclass
class Half:
    """What is known beside the FIR."""

    symbols: list[Symbol] = field(default_factory=list)
    address_spaces: dict[str, int] = field(default_factory=dict)
    entries: list[str] = field(default_factory=list)  # LLVM IR
    places: dict[str, str] = field(default_factory=dict)  # FILE:LINE of a use of each external name


def is_needed(module: Module) -> bool:
    return any(map(kernels.procedure_attribute, module.functions())) or any(
        kernels.static_kind(op) and kernels.is_defined(op) for op in module.globals()
    )


def _drop_unused_declarations(function: Op) -> None:
    """flang declares every variable of a module in each of its procedures."""
    for op in reversed(list(function.walk("hlfir.declare", "fir.address_of"))):
        is_static = op.name == "fir.address_of" or op.operands[0].made_by("fir.address_of")
        if is_static and not any(result.users for result in op.results):
            op.erase()


def _initialise(builder: Builder, address: Value) -> None:
    """flang's record of a type has the default value of each component as a global."""
    scope, name = re.split(r"T(?=[^A-Z]+(?:K\w+)?$)", types.derived_name(address.type))
    for index, (component, type) in enumerate(types.components(address.type)):
        default = builder.module.symbols.get(f"{scope}E.di.{name}.{component}")
        if not default and not types.is_derived(type):
            continue
        field = {"baseType": address.type, "field_indices": f"array<i32: {index}>"}
        place = builder.value("fir.coordinate_of", [address], types.ref(type), **field)
        if default:
            value = builder.load(builder.convert(builder.address_of(default), place.type))
            builder.store(value, place)
        else:
            _initialise_all(builder, place)


def _initialise_all(builder: Builder, variable: Value) -> None:
    if not types.is_array(variable.type) and types.is_pointer(variable.type):
        _initialise(builder, variable)
        return
    element = builder.temporary(types.element(variable.type))
    _initialise(builder, element)
    builder.add("hlfir.assign", [element, variable], [])


def _expand_default_initialisation(module: Module, function: Op) -> None:
    for call in function.walk("fir.call"):
        if call.text("callee") != "_FortranAInitialize" or not call.operands[0].op:
            continue
        box = call.operands[0].op.operands[0]
        if types.is_derived(box.type) and "!fir.box<" not in types.element(box.type):
            embox = box.made_by("fir.embox")
            is_scalar = embox is not None and not types.is_array(box.type)
            _initialise_all(module.before(call), embox.operands[0] if embox and is_scalar else box)
            call.erase()


def _keep_what_is_reached(module: Module) -> None:
    roots = [op for op in module.functions() if kernels.procedure_attribute(op)]
    roots += [op for op in module.globals() if kernels.static_kind(op) and kernels.is_defined(op)]
    reached, pending = set(roots), list(roots)
    while pending:
        symbol = pending.pop()
        _drop_unused_declarations(symbol)
        _expand_default_initialisation(module, symbol)
        for op in symbol.walk():
            used = module.symbols.get(op.text("callee") or op.text("symbol") or "?")
            if used and used not in reached:
                reached.add(used)
                pending.append(used)
    for op in module.op.children():
        if op not in reached:
            module.symbols.pop(op.text("sym_name"), None)
            op.erase()


def _lower_address(builder: Builder, op: Op) -> None:
    name = op.text("symbol")
    if name.startswith(_BUILTIN):
        address = builder.temporary(types.inner(op.result.type))
        builder.call("olm_device_" + name.removeprefix(_BUILTIN), [address])
    elif kernels.static_kind(builder.module.symbols[name]) == "managed":
        pointer = builder.value(
            "fir.address_of", [], "!fir.ref<i64>", symbol=op.get("symbol") or ""
        )
        address = builder.convert(builder.load(pointer), op.result.type)
    else:
        return
    op.result.replace_with(address)
    op.erase()


def _lower_shared_memory(module: Module, function: Op, half: Half) -> None:
    """In dynamic memory, automatic arrays come in turn. Those of assumed size share the rest."""
    end: Value | None = None
    for op in function.walk("cuf.shared_memory"):
        builder, type = module.before(op), op.get("in_type") or ""
        lengths, extents, _ = op.groups
        if not extents and not types.has_dynamic_length(type):
            name = op.text("uniq_name") + "_shared"
            body = module.add_global(name, type, "internal")
            body.add("fir.has_value", [body.value("fir.undefined", [], type)], [])
            half.address_spaces[name] = _SHARED_SPACE
            address = builder.address_of(module.symbols[name])
        else:
            alignment = types.layout(type)[1]
            padded = builder.arithmetic("addi", end or builder.constant(0), alignment - 1)
            start = builder.arithmetic("andi", padded, -alignment)
            if not (extents and extents[-1].made_by("fir.assumed_size_extent", "arith.constant")):
                end = builder.arithmetic(
                    "addi", start, size_of_local(builder, type, lengths, extents)
                )
            address = builder.call("olm_device_dynamic_shared", [start], ADDRESS).result
        op.result.replace_with(builder.convert(address, op.result.type))
        op.erase()


def _lower_print(builder: Builder, call: Op) -> None:
    """A line is gathered in a buffer, so that threads do not mix their items."""
    buffer = builder.temporary("!fir.array<96xi64>")
    call.result.replace_with(builder.call("olm_device_begin_print", [buffer], ADDRESS).result)
    call.erase()


def _lower_op(builder: Builder, op: Op, half: Half) -> None:
    if op.name == "fir.address_of":
        _lower_address(builder, op)
    elif op.name.startswith("nvvm."):
        intrinsics.lower_nvvm(builder, op)
    elif op.name in ("llvm.atomicrmw", "llvm.cmpxchg"):
        intrinsics.mend_atomic(builder, op)
    elif op.name == "cuf.alloc":
        op.name = "fir.alloca"
        del op.properties["data_attr"]
    elif op.name == "cuf.free":
        op.erase()
    elif op.name == "fir.alloca" and op.text("bindc_name") == "__builtin_warpsize":
        after = builder.module.after(op)
        after.store(after.constant(32, "i32"), op.result)
    elif op.name == "fir.call" and op.text("callee") == "_FortranAioBeginExternalListOutput":
        _lower_print(builder, op)
    elif intrinsics.complex_function(op):
        intrinsics.expand_complex_maths(builder, op)
    elif op.name == "fir.call":
        half.places.setdefault(op.text("callee"), _place_of(op))
    elif op.name.startswith("cuf."):
        raise op.refusal(f"this statement is not supported in device code ({op.name})")


def _unpack_argument(builder: Builder, kernel: Op, index: int) -> Value:
    type, members = kernels.parameters_of(kernel)[index], kernels.members_of(kernel)
    packed = builder.block.arguments[0]
    member = builder.member(packed, 2 * index, members[2 * index])
    if not kernels.is_copied(type, members[2 * index]):
        return builder.convert(builder.load(member), type)
    argument = builder.load(member) if types.is_box(type) else member
    if not kernels.is_optional(kernel, index):
        return argument
    is_present = builder.load(builder.member(packed, 2 * index + 1, "i1"))
    absent = builder.value("fir.absent", [], type)
    return builder.value("arith.select", [is_present, argument, absent], type)


def _launch_attributes(kernel: Op) -> str:
    numbers = {
        key: re.findall(r"= (\d+)", kernel.get(f"cuf.{key}") or "")
        for key in ("launch_bounds", "cluster_dims")
    }
    names = ("maxntid", "minctasm", "maxclusterrank")
    pairs = list(zip(names, numbers["launch_bounds"], strict=False))
    if numbers["cluster_dims"]:
        pairs.append(("cluster_dim", ",".join(numbers["cluster_dims"])))
    return " ".join(f'"nvvm.{name}"="{value}"' for name, value in pairs)


def _add_entry(module: Module, kernel: Op, half: Half) -> None:
    name, type = kernel.text("sym_name"), kernels.tuple_of(kernel)
    function = module.add_function(f"olmem_unpack_{name}", [types.ref(type)], [])
    body = module.new_body(function, [types.ref(type)])
    count = len(kernels.parameters_of(kernel))
    arguments = [_unpack_argument(body, kernel, index) for index in range(count)]
    body.add("fir.call", arguments, [], callee=f'@"{name}"')
    body.add("func.return", [], [])

    size = types.layout(type)[0]
    half.entries.append(
        f"define ptx_kernel void @{name}_kernel(ptr byval([{size} x i8]) align 16 %arguments) "
        f"convergent {_launch_attributes(kernel)} {{\n"
        f"  call void @olmem_unpack_{name}(ptr %arguments) alwaysinline convergent\n"
        "  ret void\n}\n"
    )
    kind = kernels.procedure_attribute(kernel)
    half.symbols.append(Symbol(f"{name}_kernel", kernels.handle_name(kernel), kind, size))


def _note_variable(module: Module, variable: Op, half: Half) -> None:
    name, kind = variable.text("sym_name"), kernels.static_kind(variable)
    if variable.text("data_attr") == "constant":
        half.address_spaces[name] = _CONSTANT_SPACE
    if kernels.is_defined(variable):
        size = types.layout(variable.get("type") or "")[0]
        half.symbols.append(Symbol(name, kernels.handle_name(variable), kind, size))
        variable.properties.pop("linkName", None)
    if kind == "managed":
        # The device has only its address.
        if kernels.is_defined(variable):
            body = module.new_body(variable, [])
            body.add("fir.has_value", [body.constant(0, "i64")], [])
        variable.properties["type"] = "i64"
        variable.properties.pop("initVal", None)
    del variable.properties["data_attr"]


def _place_of(op: Op) -> str:
    file, line = op.source
    return f"{file.decode(errors='replace')}:{line}"


def _leave_host_variables_undefined(module: Module, half: Half) -> None:
    """The link refuses those that a kernel reaches. A (host, device) procedure may never be."""
    for op in module.op.walk("fir.address_of"):
        symbol = module.symbols[op.text("symbol")]
        name = symbol.text("sym_name")
        is_fixed = symbol.get("constant") is not None or symbol.text("linkName") == "internal"
        if symbol.name != "fir.global" or is_fixed or name.startswith(_BUILTIN):
            continue
        if not kernels.static_kind(symbol) and not re.search(r"E\.|^_QQ", name):
            uses = (use for user in op.result.users for r in user.results for use in r.users)
            half.places.setdefault(name, _place_of(next(uses, op)))
            symbol.regions = [[]]
            for key in ("initVal", "linkName"):
                symbol.properties.pop(key, None)


def lower(module: Module) -> Half:
    half = Half()
    _keep_what_is_reached(module)
    _leave_host_variables_undefined(module, half)
    for function in module.functions():
        _lower_shared_memory(module, function, half)
        for op in function.walk():
            _lower_op(module.before(op), op, half)
        if kernels.procedure_attribute(function) in kernels.KERNELS:
            _add_entry(module, function, half)
        elif not kernels.procedure_attribute(function):
            function.attributes["llvm.linkage"] = "#llvm.linkage<internal>"
    for variable in module.globals():
        if kernels.static_kind(variable):
            _note_variable(module, variable, half)
    kernels.forget_attributes(module.op)
    kept = ("fir.defaultkind", "fir.kindmap")
    module.op.attributes = {key: module.op.attributes[key] for key in kept}
    module.op.attributes["llvm.target_triple"] = f'"{TRIPLE}"'
    return half
