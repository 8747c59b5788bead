"""Turns allocation and assignment into calls of the runtime."""

from . import fir_types as types
from .builder import Builder, Module
from .fir_types import ADDRESS
from .ir import Op, Value
from .variables import (
    ON_DEVICE,
    SLOTS,
    Components,
    attribute_of,
    attribute_of_component,
    box_of,
    materialise,
    view_of,
)

# How the runtime's MemAlloc numbers the kinds of memory.
_KINDS = {"device": 0, "constant": 0, "managed": 1, "unified": 2, "pinned": 3}
# Flags of olm_fortran_assign.
_TO_DEVICE, _FROM_DEVICE, _REALLOCATE, _DEFERRED_LENGTH = 1, 2, 4, 8


def _mark(builder: Builder, variable: Value, attribute: str) -> None:
    """flang loses the allocator in a descriptor in many ways, so it is set before each use."""
    if attribute in SLOTS:
        builder.call("olm_fortran_mark", [variable, SLOTS[attribute]])


def mark_initial_values(module: Module, components: Components) -> None:
    """Gives the components of static objects their allocators."""
    for variable in module.globals():
        for insertion in variable.walk("fir.insert_value"):
            if box := insertion.operands[1].made_by("fir.embox"):
                name = (insertion.get("coor") or "").split('"')[1:2]
                if name and (
                    found := attribute_of_component(components, insertion.result.type, *name)
                ):
                    box.properties["allocator_idx"] = f"{SLOTS[found]} : i32"


def size_of_local(builder: Builder, type: str, lengths: list[Value], extents: list[Value]) -> Value:
    size = builder.constant(types.layout(type)[0])
    for factor in [*(lengths if types.has_dynamic_length(type) else []), *extents]:
        size = builder.arithmetic("muli", size, factor)
    return size


def allocate_bytes(builder: Builder, size: Value, attribute: str) -> Value:
    arguments: list[Value | int] = [size, _KINDS[attribute], *builder.source()]
    return builder.call("_FortranACUFMemAlloc", arguments, ADDRESS).result


def allocate_local(builder: Builder, op: Op, attribute: str) -> Value:
    """What takes the place of an op that allocates."""
    size = size_of_local(builder, op.get("in_type") or "", *op.groups)
    return builder.convert(allocate_bytes(builder, size, attribute), op.result.type)


def free_local(builder: Builder, address: Value, attribute: str) -> None:
    builder.call("_FortranACUFMemFree", [address, _KINDS[attribute], *builder.source()])


def assign(builder: Builder, target: Value, source: Value, flags: int = 0) -> None:
    builder.call("olm_fortran_assign", [target, source, flags, *builder.source()])


def _lower_local(builder: Builder, op: Op) -> None:
    type = op.get("in_type") or ""
    if types.is_box(type):
        # Kernels get descriptors by value, so only the CPU reads this one.
        op.result.replace_with(builder.temporary(type))
    else:
        op.result.replace_with(allocate_local(builder, op, op.text("data_attr")))


def _lower_end_of_local(builder: Builder, op: Op) -> None:
    variable = op.operands[0]
    if declaration := variable.made_by("hlfir.declare"):
        variable = declaration.operands[0]
    if not types.is_box_pointer(variable.type):
        free_local(builder, variable, op.text("data_attr"))


def _optional_box(builder: Builder, values: list[Value]) -> Value:
    """The address of an optional descriptor, which may be that of an absent dummy argument."""
    if not values:
        return builder.null()
    box = box_of(
        builder, values[0] if types.is_variable(values[0].type) else builder.spill(values[0])
    )
    slot = builder.temporary(box.type)
    is_present = builder.value("fir.is_present", [box], "i1")
    builder.when(is_present).store(box, slot)
    return builder.value(
        "arith.select", [is_present, builder.convert(slot, ADDRESS), builder.null()], ADDRESS
    )


def _lower_allocate(builder: Builder, op: Op) -> None:
    (variable,), message, stream, pinned, source = op.groups
    _mark(builder, variable, op.text("data_attr"))
    flag = builder.temporary("i1")
    arguments: list[Value | int] = [
        variable,
        *([_optional_box(builder, source)] if source else []),
        builder.spill(builder.convert(_loaded(builder, stream[0]), "i64"))
        if stream
        else builder.null(),
        flag if pinned else builder.null(),
        int(op.get("hasStat") is not None),
        _optional_box(builder, message),
        *builder.source(),
        int(op.get("device_source") is not None),
    ]
    name = "_FortranACUFAllocatableAllocate" + ("Source" if source else "")
    op.result.replace_with(builder.call(name, arguments, "i32").result)
    if pinned:
        builder.store(builder.convert(builder.load(flag), types.inner(pinned[0].type)), pinned[0])


def _loaded(builder: Builder, value: Value) -> Value:
    return builder.load(value) if types.is_pointer(value.type) else value


def _lower_deallocate(builder: Builder, op: Op) -> None:
    has_stat = int(op.get("hasStat") is not None)
    arguments: list[Value | int] = [
        op.operands[0],
        has_stat,
        _optional_box(builder, op.operands[1:]),
        *builder.source(),
    ]
    op.result.replace_with(
        builder.call("_FortranACUFAllocatableDeallocate", arguments, "i32").result
    )


def _has_deferred_length(variable: Value) -> bool:
    declaration = variable.made_by("hlfir.declare")
    return types.has_dynamic_length(variable.type) and not (declaration and declaration.groups[2])


def _lower_assignment(builder: Builder, op: Op, components: Components) -> None:
    source, target = op.operands[:2]
    to, come_from = (attribute_of(value, components) for value in (target, source))
    flags = _TO_DEVICE * (to in ON_DEVICE) + _FROM_DEVICE * (come_from in ON_DEVICE)
    storage = None
    if types.is_expression(source.type):
        storage = materialise(builder, source)
        source = storage.result
    elif not types.is_variable(source.type):
        source = builder.spill(builder.convert(source, types.element(target.type)))
    # flang hands over the loaded descriptor of an allocatable scalar.
    if (load := target.made_by("fir.load")) and types.is_allocatable(load.operands[0].type):
        target = load.operands[0]
    if types.is_allocatable(target.type):
        _mark(builder, target, to)
        flags += _REALLOCATE + _DEFERRED_LENGTH * _has_deferred_length(target)
    else:
        target = box_of(builder, target)
    assign(builder, target, box_of(builder, source), flags)
    if storage:
        builder.add("hlfir.end_associate", storage.results[1:], [])


def _is_transfer(assignment: Op, components: Components) -> bool:
    """flang takes some assignments for the host's own, as in `do concurrent` or `associate`."""
    in_loop = any(outer.name.startswith("hlfir.") for outer in assignment.ancestors())
    sides = (attribute_of(value, components) for value in assignment.operands)
    return not in_loop and any(side in ON_DEVICE for side in sides)


def lower(module: Module, function: Op, components: Components) -> None:
    steps = {
        "cuf.alloc": _lower_local,
        "cuf.free": _lower_end_of_local,
        "cuf.allocate": _lower_allocate,
        "cuf.deallocate": _lower_deallocate,
    }
    for op in function.walk():
        if op.name in steps:
            steps[op.name](module.before(op), op)
        elif op.name == "cuf.data_transfer" or (
            op.name == "hlfir.assign" and _is_transfer(op, components)
        ):
            _lower_assignment(module.before(op), op, components)
        elif op.name == "hlfir.assign" and op.get("realloc") is not None:
            if (attribute := attribute_of(op.operands[1], components)) in SLOTS:
                _mark(module.before(op), op.operands[1], attribute)
            continue
        elif op.name not in ("cuf.sync_descriptor", "cuf.set_allocator_idx"):
            continue
        op.erase()


def _copied_objects(op: Op) -> Value | None:
    if op.name == "hlfir.assign" and not any(o.name.startswith("hlfir.") for o in op.ancestors()):
        return op.operands[1]
    if op.name == "fir.call" and op.text("callee").endswith("AllocateSource"):
        return view_of(op.operands[0])
    return None


def place_components(module: Module, components: Components) -> None:
    """After a copy of an object, its managed and pinned components must be moved."""
    movable = {key: found for key, found in components.items() if found not in ON_DEVICE}
    for op in module.op.walk("hlfir.assign", "fir.call") if movable else []:
        objects = _copied_objects(op)
        if not objects or not types.is_derived(objects.type):
            continue
        builder = module.after(op)
        for (_, type, name), attribute in movable.items():
            if f"T{type}{{" in objects.type or "!fir.class<" in objects.type:
                names = (builder.string(each.encode()) for each in (type, name))
                builder.call(
                    "olm_fortran_place_components",
                    [box_of(builder, objects), *names, SLOTS[attribute], *builder.source()],
                )
