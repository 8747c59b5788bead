"""Keeps the CPU off device memory.

flang lets host code read and write device variables directly in conditions, conversions, `where`,
`forall` and more. Each such statement gets a copy on the host, which goes back if it was written.
"""

from . import fir_types as types
from .builder import Module
from .ir import Op, Value
from .variables import ON_DEVICE, Components, attribute_of, box_of, declares, view_of

# Ops that stand for a loop over elements. One copy serves all of the loop.
_LOOPS = ("hlfir.elemental", "hlfir.where", "hlfir.forall", "hlfir.region_assign")
# Every other op of HLFIR reads the variables that it is given.
_ADDRESS_ONLY = (
    *("hlfir.declare", "hlfir.designate", "hlfir.parent_comp", "hlfir.get_length"),
    *("hlfir.copy_in", "hlfir.copy_out", "hlfir.end_associate"),
)
_MOVABLE = ("hlfir.designate", "fir.load", "fir.convert", "fir.shape", "arith.constant")


def _accesses(op: Op) -> list[tuple[Value, bool]]:
    """The variables whose data an op touches, and whether it writes them."""
    if op.name in ("fir.load", "fir.store"):
        address = op.operands[-1]
        return [] if types.is_box_pointer(address.type) else [(address, op.name == "fir.store")]
    if op.name == "hlfir.assign":
        return [(op.operands[0], False), (op.operands[1], True)]
    if op.name == "hlfir.yield":
        parent = op.parent
        assert parent
        is_target = parent.name == "hlfir.region_assign" and op.block in parent.regions[1]
        return [(op.operands[0], is_target or parent.name == "hlfir.elemental_addr")]
    if op.name.startswith("hlfir.") and op.name not in _ADDRESS_ONLY:
        return [(value, False) for value in op.operands]
    return []


def _is_inside(value: Value, statement: Op) -> bool:
    op = value.op or (value.block.parent if value.block else None)
    return op is not None and (op is statement or statement in op.ancestors())


def _hoist(module: Module, value: Value, statement: Op) -> None:
    """Moves the computation of a component's address out of a loop."""
    if not _is_inside(value, statement):
        return
    if not (op := value.made_by(*_MOVABLE)):
        raise statement.refusal(
            "the loop in this statement picks among device components; "
            "write it as a do loop around one assignment"
        )
    for operand in op.operands:
        _hoist(module, operand, statement)
    op.erase()
    module.before(statement).place(op)


def _identity(value: Value) -> object:
    """Equal for two mentions of one component."""
    if op := value.made_by(*_MOVABLE):
        return op.name, str(op.properties), *map(_identity, op.operands)
    return value


def _last_use(statement: Op) -> Op:
    """An expression may be evaluated as late as its last use, or lend its storage to a variable."""
    assert statement.block
    ops, last = statement.block.ops, statement
    for result in statement.results:
        is_lent = statement.name == "hlfir.associate"
        for user in result.users if is_lent or types.is_expression(result.type) else []:
            outer = next((op for op in (user, *user.ancestors()) if op.block is last.block), None)
            if outer:
                last = max(last, _last_use(outer), key=ops.index)
    return last


def _stage(module: Module, statement: Op, mentions: list[Value], is_written: bool) -> None:
    variable = mentions[0]
    builder = module.before(statement)
    box = box_of(builder, variable)
    slot = builder.temporary(box.type)
    builder.call("olm_fortran_stage", [slot, box, *builder.source()])
    if types.is_box_pointer(variable.type):
        copy = slot
    elif types.is_box(variable.type) or types.is_array(box.type) or types.is_character(box.type):
        copy = builder.load(slot)
    else:
        copy = builder.value("fir.box_addr", [builder.load(slot)], variable.type)
    for op in (statement, *statement.walk()):
        for mention in mentions:
            if op.name == "fir.load" and mention in op.operands and types.is_box(copy.type):
                address = module.before(op).value("fir.box_addr", [copy], mention.type)
                op.replace(mention, address)
            op.replace(mention, copy)
    builder = module.after(_last_use(statement))
    builder.call("olm_fortran_unstage", [slot, box, int(is_written), *builder.source()])


def _outermost_view(value: Value, statement: Op, components: Components) -> Value:
    """The part of a device variable that the statement starts from."""
    while _is_inside(value, statement):
        whole = view_of(value)
        if not whole or attribute_of(whole, components) != attribute_of(value, components):
            break
        value = whole
    return value


def mend_conversions(module: Module, function: Op) -> None:
    """To convert an array, flang copies it, and then uses the original's subscripts on the copy.

    It also assigns to a section before it has computed where that is.
    """
    for assignment in function.walk("hlfir.assign"):
        block, target = assignment.block, assignment.operands[1].op
        if block and target and target in block.ops[block.ops.index(assignment) :]:
            assignment.erase()
            module.after(target).place(assignment)
    for transfer in function.walk("cuf.data_transfer"):
        source, copy = transfer.operands[:2]
        readers = [op for op in copy.users if op.name == "hlfir.designate"]
        if declares(copy, ".tmp") and readers and len(copy.users) == len(readers) + 1:
            original = box_of(module.before(transfer), source)
            for op in readers:
                op.replace(copy, original)
            transfer.erase()


def stage_accesses(module: Module, function: Op, components: Components) -> None:
    staged: dict[tuple[Op, object], tuple[list[Value], list[bool]]] = {}
    for op in function.walk():
        for value, is_write in _accesses(op):
            if not types.is_variable(value.type):
                continue
            if attribute_of(value, components) not in (*ON_DEVICE, "result"):
                continue
            statement = [op, *(outer for outer in op.ancestors() if outer.name in _LOOPS)][-1]
            variable = _outermost_view(value, statement, components)
            if _is_inside(variable, statement) and attribute_of(value, components) == "result":
                continue
            _hoist(module, variable, statement)
            mentions, writes = staged.setdefault((statement, _identity(variable)), ([], []))
            mentions.append(variable)
            writes.append(is_write)
    for (statement, _), (mentions, writes) in staged.items():
        _stage(module, statement, mentions, any(writes))


def pack_arguments(module: Module, function: Op, components: Components) -> None:
    """A section that must be contiguous for a call is packed in its own kind of memory."""
    for copy_in in function.walk("hlfir.copy_in"):
        section = copy_in.operands[0]
        if attribute_of(section, components) not in (*ON_DEVICE, "managed", "unified"):
            continue
        builder = module.before(copy_in)
        slot = builder.temporary(section.type)
        is_present = builder.value("fir.is_present", [section], "i1")
        if len(copy_in.operands) > 2:
            is_present = copy_in.operands[2]
        if_present = builder.when(is_present)
        if_present.call("olm_fortran_pack", [slot, section, *if_present.source()])
        absent = builder.value("fir.absent", [], section.type)
        packed = builder.value(
            "arith.select", [is_present, builder.load(slot), absent], section.type
        )
        for copy_out in copy_in.results[1].users:
            if_present = module.before(copy_out).when(is_present)
            is_written = int(len(copy_out.operands) > 2)
            if_present.call(
                "olm_fortran_unstage", [slot, section, is_written, *if_present.source()]
            )
            copy_out.erase()
        copy_in.result.replace_with(packed)
        copy_in.erase()
