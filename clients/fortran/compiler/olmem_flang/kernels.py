"""What the host's and the device's half of a file agree on.

A kernel takes all its arguments as one tuple, with descriptors by value. For each kernel and static
device variable the host has a handle: a global that holds its address on the host.
"""

from . import fir_types as types
from .ir import Op, split_list

KERNELS = ("global", "grid_global")
DEVICE_ONLY = (*KERNELS, "device")


def procedure_attribute(function: Op) -> str:
    return function.text("cuf.proc_attr")


def handle_name(symbol: Op) -> str:
    return "olmem_handle_" + symbol.text("sym_name").replace(".", "X")


def parameters_of(function: Op) -> list[str]:
    return split_list((function.get("function_type") or "").rpartition(" -> ")[0][1:-1])


def members_of(kernel: Op) -> list[str]:
    """Two for each parameter: its value, and whether it is present."""
    members = []
    for type in parameters_of(kernel):
        if types.is_box_pointer(type):
            type = types.inner(type)
        elif types.is_pointer(type):
            type = "!fir.ptr<i8>"
        if types.is_box(type) and types.is_array(type) and not types.extents(type):
            raise kernel.refusal("a kernel cannot have an assumed-rank argument; give its rank")
        members += [type, "i1"]
    return members or ["i1"]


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
