"""What the host's and the device's half of a file agree on.

A kernel takes all its arguments as one tuple, with descriptors by value. For each kernel and static
device variable the host has a handle: a global that holds its address on the host.
"""

from . import fir_types as types
from .ir import Op, split_list

KERNELS = ("global", "grid_global")
DEVICE_ONLY = (*KERNELS, "device")
_ADDRESS_MEMBER = "!fir.ptr<i8>"


def procedure_attribute(function: Op) -> str:
    return function.text("cuf.proc_attr")


def handle_name(symbol: Op) -> str:
    return "olmem_handle_" + symbol.text("sym_name").replace(".", "X")


def parameters_of(function: Op) -> list[str]:
    return split_list((function.get("function_type") or "").rpartition(" -> ")[0][1:-1])


def _attributes_of_parameters(function: Op) -> list[str]:
    listed = split_list((function.get("arg_attrs") or "[]")[1:-1])
    return listed or [""] * len(parameters_of(function))


def is_optional(kernel: Op, index: int) -> bool:
    return "fir.optional" in _attributes_of_parameters(kernel)[index]


def _member_of(kernel: Op, type: str, attributes: str) -> str:
    if types.is_box_pointer(type):
        type = types.inner(type)
    if types.is_box(type) and types.is_array(type) and not types.extents(type):
        raise kernel.refusal("a kernel cannot have an assumed-rank argument; give its rank")
    # flang passes some value arguments as the address of a copy, which is on the host.
    is_value = "cuf.data_attr" not in attributes and not types.is_array(type)
    if is_value and type.startswith("!fir.boxchar<"):
        raise kernel.refusal("a kernel cannot take characters by value; pass a device variable")
    if types.is_pointer(type):
        return types.data(type) if is_value else _ADDRESS_MEMBER
    return type


def members_of(kernel: Op) -> list[str]:
    """Two for each parameter: its value, and whether it is present."""
    parameters = zip(parameters_of(kernel), _attributes_of_parameters(kernel), strict=True)
    return [m for each in parameters for m in (_member_of(kernel, *each), "i1")] or ["i1"]


def is_copied(parameter: str, member: str) -> bool:
    """Whether a member holds what the parameter points to, or describes."""
    return types.is_box(member) or (types.is_pointer(parameter) and member != _ADDRESS_MEMBER)


def tuple_of(kernel: Op) -> str:
    return f"tuple<{', '.join(members_of(kernel))}>"


def static_kind(variable: Op) -> str:
    """How the runtime keeps a global: as a twin on the device, a descriptor, or managed memory."""
    attribute = variable.text("data_attr")
    if variable.name != "fir.global" or attribute not in (
        "device",
        "constant",
        "managed",
        "unified",
    ):
        return ""
    if variable.get("constant") is not None:
        return ""
    if types.is_box(variable.get("type") or ""):
        return "descriptor"
    return "twin" if attribute in ("device", "constant") else "managed"


def is_defined(variable: Op) -> bool:
    return bool(variable.regions[0]) or variable.get("initVal") is not None


def forget_attributes(module: Op) -> None:
    """Left on, they would make flang's own passes call NVIDIA's runtime."""
    for op in module.walk("func.func", "fir.global", "fir.call", "hlfir.declare"):
        for key in ("data_attr", "cuf.proc_attr", "cuf.data_attr"):
            op.properties.pop(key, None)
            op.attributes.pop(key, None)
        if arguments := op.get("arg_attrs"):
            kept = (
                ", ".join(item for item in split_list(each[1:-1]) if not item.startswith("cuf."))
                for each in split_list(arguments[1:-1])
            )
            op.properties["arg_attrs"] = "[" + ", ".join(f"{{{each}}}" for each in kept) + "]"
