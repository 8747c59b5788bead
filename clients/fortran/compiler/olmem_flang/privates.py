"""Puts OpenMP's private copies of CUDA variables in their own kind of memory."""

from . import fir_types as types
from . import statements
from .builder import Module
from .ir import Op
from .variables import ON_DEVICE, SLOTS, box_of


def _is_private_copy(declaration: Op) -> bool:
    block = declaration.operands[0].block
    is_marked = declaration.text("data_attr") in SLOTS
    return is_marked and block is not None and block.parent.get("private_syms") is not None


def _mend_recipe(module: Module, recipe: Op, attribute: str) -> None:
    """flang frees the copy with the C library's free, which the runtime wraps."""
    for op in recipe.walk("fir.allocmem"):
        op.result.replace_with(statements.allocate_local(module.before(op), op, attribute))
        op.erase()
    for op in recipe.walk("hlfir.assign") if attribute in ON_DEVICE else []:
        builder = module.before(op)
        source, target = op.operands
        if source.op and not types.is_variable(source.type):
            load, source = source.op, source.op.operands[0]
            load.erase()
        statements.assign(builder, box_of(builder, target), box_of(builder, source))
        op.erase()


def _move_scalar(module: Module, declaration: Op) -> None:
    """A scalar has no recipe, and is on the stack. It moves to a block for the construct."""
    assert declaration.block
    on_stack, attribute = declaration.operands[0], declaration.text("data_attr")
    builder = module.before(declaration)
    size = builder.constant(types.layout(types.data(on_stack.type))[0])
    block = builder.convert(statements.allocate_bytes(builder, size, attribute), on_stack.type)
    statements.assign(builder, box_of(builder, block), box_of(builder, on_stack))
    declaration.set_operand(0, block)
    for end in declaration.block.parent.children():
        if end.name in ("omp.terminator", "omp.yield"):
            builder = module.before(end)
            statements.assign(builder, box_of(builder, on_stack), box_of(builder, block))
            statements.free_local(builder, block, attribute)


def mend(module: Module) -> None:
    attributes = {}
    for declaration in filter(_is_private_copy, list(module.op.walk("hlfir.declare"))):
        attribute, type = declaration.text("data_attr"), declaration.operands[0].type
        attributes[declaration.text("uniq_name")] = attribute
        is_plain = not types.is_box_pointer(type) and not types.is_character(type)
        if attribute in ON_DEVICE and is_plain and not types.is_array(type):
            _move_scalar(module, declaration)
    for recipe in module.op.children():
        name = (
            recipe.text("sym_name")
            .replace("_firstprivate_", "_private_")
            .rpartition("_private_")[0]
        )
        if recipe.name == "omp.private" and name in attributes:
            _mend_recipe(module, recipe, attributes[name])
