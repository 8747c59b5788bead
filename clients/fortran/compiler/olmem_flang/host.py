"""The host's half of a file: plain FIR that calls olmem's runtime."""

import re

from . import fir_types as types
from . import kernels, privates, staging, statements
from .builder import Builder, Module
from .fir_types import ADDRESS
from .ir import Op, Value
from .variables import Components, is_host_copy, is_misread, statement_of, view_of

_HANDLE = "tuple<i64, i64>"
_WRITES_DESCRIPTOR = re.compile(r"olm_cuda(Malloc(Async|Managed|Pitch)?|Free(Async)?)")


def _handle(module: Module, symbol: Op) -> Op:
    """Its second member is for the runtime."""
    name = kernels.handle_name(symbol)
    if name not in module.symbols:
        body = module.add_global(name, _HANDLE, "weak")
        address = body.convert(body.address_of(symbol), "i64")
        value = body.value(
            "fir.insert_value", [body.null(_HANDLE), address], _HANDLE, coor="[0 : index]"
        )
        body.add("fir.has_value", [value], [])
    return module.symbols[name]


def _empty_device_procedure(module: Module, function: Op) -> None:
    """The host keeps an address for it."""
    body = module.new_body(function, kernels.parameters_of(function))
    body.call("olm_fortran_refuse_call", body.source())
    body.add("fir.unreachable", [], [])


def _pack_argument(builder: Builder, argument: Value, member: Value, presence: Value) -> None:
    type = types.inner(member.type)
    if not kernels.is_copied(argument.type, type):
        builder.store(builder.convert(argument, type), member)
    else:
        is_present = builder.value("fir.is_present", [argument], "i1")
        builder.store(is_present, presence)
        builder = builder.when(is_present)
        value = argument if types.is_box(argument.type) else builder.load(argument)
        builder.store(builder.convert(value, type), member)
    if types.is_variable(type):
        builder.call("olm_fortran_translate", [member])


def _lower_launch(builder: Builder, launch: Op) -> None:
    kernel = builder.module.symbols[launch.text("callee")]
    *sizes, shared_bytes, stream, arguments = launch.groups
    type, members = kernels.tuple_of(kernel), kernels.members_of(kernel)
    packed = builder.temporary(type)
    for index, argument in enumerate(arguments):
        places = (builder.member(packed, i, members[i]) for i in (2 * index, 2 * index + 1))
        _pack_argument(builder, argument, *places)
    if stream:
        stream = [builder.spill(builder.convert(builder.load(stream[0]), "i64"))]
    builder.call(
        "olm_fortran_launch",
        [
            builder.address_of(kernel),
            *(size for (size,) in sizes),
            shared_bytes[0] if shared_bytes else 0,
            stream[0] if stream else builder.null(),
            packed,
            types.layout(type)[0],
            *builder.source(),
        ],
    )
    launch.erase()


def _static_kind_of(module: Module, value: Value) -> str:
    while whole := view_of(value):
        value = whole
    address = value.made_by("fir.address_of")
    return kernels.static_kind(module.symbols[address.text("symbol")]) if address else ""


def _translate_escaping_addresses(module: Module, function: Op) -> None:
    """A static variable has a twin on each device, and the current one is only known at its use."""
    for op in function.walk("fir.call", "fir.dispatch", "fir.convert", "fir.store"):
        if op.name == "fir.convert" and op.result.type != "i64":
            continue
        for value in op.operands[: 1 if op.name == "fir.store" else None]:
            is_address = types.is_pointer(value.type) or types.is_box(value.type)
            if is_address and _static_kind_of(module, value) == "twin":
                builder = module.before(op)
                # A descriptor that has been cast no longer says how long it is.
                original = value
                while types.is_box(value.type) and (cast := original.made_by("fir.convert")):
                    original = cast.operands[0]
                slot = builder.spill(original)
                builder.call("olm_fortran_translate", [slot])
                op.replace(value, builder.convert(builder.load(slot), value.type))


def _move_to_managed_memory(module: Module, function: Op) -> None:
    for op in function.walk("fir.address_of"):
        variable = module.symbols[op.text("symbol")]
        if kernels.static_kind(variable) != "managed":
            continue
        declared = [value for user in op.result.users for value in user.results]
        if any(user.name == "omp.threadprivate" for value in declared for user in value.users):
            continue
        builder = module.before(op)
        size = builder.constant(types.layout(variable.get("type") or "")[0])
        handle = builder.address_of(_handle(module, variable))
        block = builder.call("olm_fortran_managed_static", [handle, size], ADDRESS).result
        op.result.replace_with(builder.convert(block, op.result.type))
        op.erase()


def _refuse_lost_bounds(function: Op) -> None:
    """What is left where sources.evaluate_first did not recognise an assignment."""
    for copy in function.walk("hlfir.declare"):
        if is_host_copy(copy) and is_misread(copy):
            raise statement_of(copy).refusal(
                "flang would read the wrong elements of the device array in this expression; "
                "assign the part that is needed to a host variable first"
            )


def _refuse_fixed_addresses(module: Module) -> None:
    for variable in module.globals():
        for op in variable.walk("fir.address_of"):
            if kernels.static_kind(module.symbols[op.text("symbol")]) == "managed":
                raise op.refusal(
                    "a static managed variable gets its address at run time, so it cannot be in a "
                    "namelist or a pointer's initial target; "
                    "use a host variable, or assign the pointer"
                )


def _pass_own_descriptors(module: Module, function: Op) -> None:
    """No Fortran interface takes an allocatable of any type, as cudaMalloc and cudaFree must."""
    for call in function.walk("fir.call"):
        if not _WRITES_DESCRIPTOR.fullmatch(call.text("callee")):
            continue
        value = call.operands[0]
        while op := value.made_by(
            "fir.convert", "fir.rebox", "fir.embox", "fir.box_addr", "fir.load"
        ):
            value = op.operands[0]
        if types.is_box_pointer(value.type):
            # A descriptor is passed by its address, so only the type of the call changes.
            builder = module.before(call)
            arguments = [value, *call.operands[1:]]
            type = f"({', '.join(each.type for each in arguments)}) -> i32"
            callee = builder.convert(builder.address_of(module.symbols[call.text("callee")]), type)
            call.result.replace_with(builder.value("fir.call", [callee, *arguments], "i32"))
            call.erase()


def _answer_on_device(module: Module, function: Op) -> None:
    for call in function.walk("fir.call"):
        if call.text("callee") == "on_device":
            builder = module.before(call)
            call.result.replace_with(builder.convert(builder.constant(0, "i1"), call.result.type))
            call.erase()


def _refuse_the_rest(module: Module) -> None:
    for op in module.op.walk():
        if op.name.startswith(("cuf.", "nvvm.")):
            raise op.refusal(f"this statement is not supported in host code ({op.name})")


def refuse_loop_kernels(module: Module) -> None:
    for op in module.op.walk("cuf.kernel"):
        raise op.refusal(
            "!$cuf kernel do is not supported; "
            "move the loop into an attributes(global) subroutine, and launch that"
        )


def lower(module: Module, components: Components) -> None:
    _refuse_fixed_addresses(module)
    for function in module.functions():
        if kernels.procedure_attribute(function) in kernels.KERNELS:
            _handle(module, function)
        if kernels.procedure_attribute(function) in kernels.DEVICE_ONLY:
            _empty_device_procedure(module, function)
    for variable in module.globals():
        if kernels.static_kind(variable) and kernels.is_defined(variable):
            _handle(module, variable)
    statements.mark_initial_values(module, components)
    for function in module.functions():
        _refuse_lost_bounds(function)
        staging.mend_conversions(module, function)
        _pass_own_descriptors(module, function)
        _translate_escaping_addresses(module, function)
        statements.lower(module, function, components)
        staging.stage_accesses(module, function, components)
        staging.pack_arguments(module, function, components)
        for launch in function.walk("cuf.kernel_launch"):
            _lower_launch(module.before(launch), launch)
        _move_to_managed_memory(module, function)
        _answer_on_device(module, function)
    privates.mend(module)
    statements.place_components(module, components)
    _refuse_the_rest(module)
    kernels.forget_attributes(module.op)
