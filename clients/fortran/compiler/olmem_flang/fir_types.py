"""What the text of a FIR type says."""

import math
import re

from .ir import split_list

ADDRESS = "!fir.ref<i8>"
_POINTERS = ("!fir.ref<", "!fir.heap<", "!fir.ptr<", "!fir.llvm_ptr<")
_BOXES = ("!fir.box<", "!fir.class<")
_ARRAY = re.compile(r"!(?:fir\.array|hlfir\.expr)<((?:(?:\d+|\?)x)*|\*:)(.*?)\??>$")
_FLOAT_BYTES = {"bf16": 2, "f80": 16}


def ref(type: str) -> str:
    return f"!fir.ref<{type}>"


def inner(type: str) -> str:
    """T of wrapper<T>."""
    return type[type.index("<") + 1 : -1].removesuffix(", volatile")


def is_pointer(type: str) -> bool:
    return type.startswith(_POINTERS)


def is_box(type: str) -> bool:
    """A box is a descriptor."""
    return type.startswith(_BOXES)


def is_box_pointer(type: str) -> bool:
    """The type of an allocatable or pointer variable."""
    return is_pointer(type) and is_box(inner(type))


def is_allocatable(type: str) -> bool:
    return is_box_pointer(type) and inner(inner(type)).startswith("!fir.heap<")


def is_expression(type: str) -> bool:
    return type.startswith("!hlfir.expr<")


def is_variable(type: str) -> bool:
    return is_pointer(type) or is_box(type) or type.startswith("!fir.boxchar<")


def data(type: str) -> str:
    """The array or scalar behind all pointers and boxes."""
    while is_pointer(type) or is_box(type):
        type = inner(type)
    return f"!fir.char<{inner(type)},?>" if type.startswith("!fir.boxchar<") else type


def extents(type: str) -> list[str]:
    """Each is a number, or ? if it is only known at run time."""
    array = _ARRAY.match(data(type))
    return array[1].split("x")[:-1] if array else []


def is_array(type: str) -> bool:
    return bool(extents(type)) or data(type).startswith("!fir.array<*")


def element(type: str) -> str:
    array = _ARRAY.match(data(type))
    return array[2] if array else data(type)


def is_character(type: str) -> bool:
    return element(type).startswith("!fir.char<")


def has_dynamic_length(type: str) -> bool:
    return is_character(type) and element(type).endswith("?>")


def is_derived(type: str) -> bool:
    return element(type).startswith("!fir.type<")


def derived_name(type: str) -> str:
    return re.split(r"[{(<>]", inner(element(type)))[0]


def components(type: str) -> list[tuple[str, str]]:
    """The names and types."""
    record = element(type)
    fields = record[record.find("{") + 1 : record.rfind("}")] if "{" in record else ""
    return [
        (name, rest) for name, _, rest in (field.partition(":") for field in split_list(fields))
    ]


def _record_layout(members: list[str]) -> tuple[int, int]:
    size, alignment = 0, 1
    for member_size, member_alignment in map(layout, members):
        size += -size % member_alignment + member_size
        alignment = max(alignment, member_alignment)
    return size + -size % alignment, alignment


def layout(type: str) -> tuple[int, int]:
    """The size and alignment, with 1 for each extent or length that is not constant."""
    if is_box(type):
        has_addendum = is_derived(type) or element(type) == "none"
        return 24 + 24 * len(extents(type)) + 16 * has_addendum, 8
    if is_pointer(type) or type.startswith(("index", "!fir.boxproc<")):
        return 8, 8
    if type.startswith("!fir.boxchar<"):
        return 16, 8
    if type.startswith("!fir.array<"):
        size, alignment = layout(element(type))
        return size * math.prod(int(n) for n in extents(type) if n != "?"), alignment
    if type.startswith("!fir.type<"):
        return _record_layout([member for _, member in components(type)])
    if type.startswith("tuple<"):
        return _record_layout(split_list(inner(type)))
    if type.startswith("complex<"):
        return _record_layout([inner(type)] * 2)
    if type.startswith(("!fir.char<", "!fir.logical<")):
        kind, _, length = inner(type).partition(",")
        return int(kind) * (int(length) if length.isdigit() else 1), int(kind)
    size = _FLOAT_BYTES.get(type) or (int(type.lstrip("uif")) + 7) // 8
    return size, size
