"""Where the variable behind a value lives, and how to describe it to the runtime."""

import re

from . import fir_types as types
from .builder import Builder, segments
from .ir import Op, Value

# Rows of flang's allocator table.
SLOTS = {"pinned": 1, "device": 2, "constant": 2, "managed": 3, "unified": 4}
ON_DEVICE = ("device", "constant")

# The CUDA attributes of components, by (module, type, component). The IR does not have them.
Components = dict[tuple[str, str, str], str]

# Ops whose result is a part or another view of their first operand.
_VIEWS = (
    *("hlfir.declare", "hlfir.designate", "hlfir.parent_comp", "fir.embox", "fir.rebox"),
    *("fir.rebox_assumed_rank", "fir.box_addr", "fir.convert", "fir.load", "fir.emboxchar"),
    *("fir.unboxchar", "fir.coordinate_of", "fir.volatile_cast", "hlfir.copy_in"),
)


def read_components(symbols: str) -> Components:
    """Reads what flang -fdebug-dump-symbols prints."""
    components: Components = {}
    module = derived = ""
    for line in symbols.splitlines():
        if scope := re.match(r"( *)(\w+) scope: ?([\w$]*)", line):
            derived = scope[3] if scope[2] == "DerivedType" else ""
            if scope[2] == "Module":
                module = scope[3]
            elif len(scope[1]) <= 2:
                module = ""
        elif derived and (found := re.match(r" *([\w$]+).* cudaDataAttr: (\w+)", line)):
            components[module, derived, found[1]] = found[2].lower()
    return components


def attribute_of_component(components: Components, parent: str, name: str) -> str:
    mangled = re.fullmatch(r"_Q(?:M([^A-Z]+))?.*?T([^A-Z]+).*", types.derived_name(parent))
    return components.get((mangled[1] or "", mangled[2], name), "") if mangled else ""


def view_of(value: Value) -> Value | None:
    op = value.made_by(*_VIEWS)
    if op and types.is_variable(value.type) and types.is_variable(op.operands[0].type):
        return op.operands[0]
    return None


def declares(value: Value, name: str) -> bool:
    op = value.made_by("hlfir.declare")
    return op is not None and op.text("uniq_name") == name


def is_host_copy(op: Op) -> bool:
    """For a host expression, flang declares a device variable again, over a copy on the host."""
    is_marked = op.name == "hlfir.declare" and op.get("data_attr") is not None
    return is_marked and declares(op.operands[0], ".tmp")


def statement_of(copy: Op) -> Op:
    """An op with the place of the statement that needs a host copy."""
    return copy.operands[0].op or copy


def is_misread(copy: Op) -> bool:
    """A host copy counts from 1, whatever the array's bounds. Only whole-array loops do so too."""
    for user in copy.result.users:
        if user.name == "hlfir.designate":
            blocks = (subscript.block for subscript in user.groups[2])
            if any(not block or block.parent.name != "hlfir.elemental" for block in blocks):
                return True
    return False


def attribute_of(value: Value, components: Components) -> str:
    """The CUDA attribute of the memory; "result" if only the function that gave it knows."""
    part: Value | None = value
    while part and (op := part.op) and not is_host_copy(op):
        if op.name == "hlfir.declare" and op.get("data_attr"):
            return op.text("data_attr")
        if declares(part, ".tmp.func_result") and types.is_box_pointer(part.type):
            return "result"
        if op.name == "hlfir.designate" and types.is_box_pointer(part.type):
            return attribute_of_component(components, op.operands[0].type, op.text("component"))
        part = view_of(part)
    return ""


def shape_of(builder: Builder, variable: Value) -> list[Value]:
    """The shape of a variable that has no box, or nothing for a scalar."""
    extents = types.extents(variable.type)
    if not extents:
        return []
    if "?" not in extents:
        sizes = [builder.constant(int(extent)) for extent in extents]
        return [builder.value("fir.shape", sizes, f"!fir.shape<{len(sizes)}>")]
    operands = variable.op.operands if variable.op else []
    return [value for value in operands if value.type.startswith("!fir.shape")][-1:]


def _length_of(builder: Builder, variable: Value) -> list[Value]:
    if not types.has_dynamic_length(variable.type):
        return []
    assert variable.op
    position = {"hlfir.declare": 2, "hlfir.associate": 2, "hlfir.designate": 5}[variable.op.name]
    return variable.op.groups[position]


def box_of(builder: Builder, variable: Value) -> Value:
    """A descriptor with the variable's own bounds."""
    if declaration := variable.made_by("hlfir.declare", "hlfir.associate"):
        variable = declaration.result
    if types.is_box_pointer(variable.type):
        return builder.load(variable)
    if types.is_box(variable.type):
        return variable
    data = types.data(variable.type)
    if types.is_pointer(variable.type):
        shape, length = shape_of(builder, variable), _length_of(builder, variable)
        variable = builder.convert(variable, types.ref(data))
    else:
        variable, *length = builder.add(
            "fir.unboxchar", [variable], [types.ref(data), "index"]
        ).results
        shape = []
    sizes = segments([variable], shape, [], length, [])
    operands = [variable, *shape, *length]
    return builder.value("fir.embox", operands, f"!fir.box<{data}>", operandSegmentSizes=sizes)


def materialise(builder: Builder, expression: Value) -> Op:
    """Gives an expression storage, until an hlfir.end_associate of the op's last two results."""
    extents, data = types.extents(expression.type), types.element(expression.type)
    shape, length = [], []
    if extents:
        shape = [builder.value("hlfir.shape_of", [expression], f"!fir.shape<{len(extents)}>")]
        data = f"!fir.array<{'x'.join(extents)}x{data}>"
    if types.is_character(data):
        length = [builder.value("hlfir.get_length", [expression], "index")]
    variable = types.ref(data)
    if extents and ("?" in extents or types.has_dynamic_length(data)):
        variable = f"!fir.box<{data}>"
    elif types.has_dynamic_length(data):
        variable = f"!fir.boxchar<{types.inner(data).partition(',')[0]}>"
    op = builder.add(
        "hlfir.associate", [expression, *shape, *length], [variable, types.ref(data), "i1"]
    )
    op.properties["operandSegmentSizes"] = segments([expression], shape, length)
    return op
