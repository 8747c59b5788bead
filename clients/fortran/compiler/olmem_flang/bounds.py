"""Mends host expressions that subscript a device array.

flang copies the whole array to the host for them, and forgets its lower bounds on the way.
"""

import re
from pathlib import Path

from . import fir_types as types
from .builder import Builder, Module
from .ir import Op, Value, split_list
from .variables import box_of, is_host_copy, view_of

# For each subscript of a reference: are its first and last bound written out?
Written = list[tuple[bool, bool]]


def _statement_text(op: Op) -> str:
    """With its continuation lines, and without comments, strings and blanks."""
    file, number = op.source
    try:
        lines = Path(file.decode()).read_text(errors="replace").lower().split("\n")[number - 1 :]
    except (OSError, UnicodeError):
        return ""
    text = ""
    for line in lines:
        line = re.sub(r"'[^']*'|\"[^\"]*\"|!.*", "", re.sub(r"^\s*!@cuf", "", line)).rstrip()
        continues_fixed_form = re.match(r" {5}[^ 0\w]| {5}[1-9]", line)
        if text and line and not text.endswith("&") and not continues_fixed_form:
            break
        text += line[6:] if text and continues_fixed_form else line
    return re.sub(r"[\s&]", "", text)


def _sections_in(text: str, name: str) -> list[Written]:
    """The references to `name` that have a colon. The IR cannot tell a(1:) from a(:)."""
    sections = []
    for reference in re.finditer(rf"(?<![\w%]){re.escape(name)}\(", text):
        depth, subscripts = 1, ""
        for character in text[reference.end() :]:
            depth += (character in "([") - (character in ")]")
            if depth == 0:
                break
            subscripts += character if depth == 1 and character in ",:" else "x"
        if ":" in subscripts:
            bounds = [[*item.split(":"), "x"] for item in split_list(subscripts)]
            sections.append([(bool(first), bool(last)) for first, last, *_ in bounds])
    return sections


def _triplets(designate: Op) -> list[bool]:
    return [word == "true" for word in re.findall("true|false", designate.get("is_triplet") or "")]


def _is_loop_index(value: Value) -> bool:
    """An operation on the whole array counts from 1, which suits the copy."""
    return value.block is not None and value.block.parent.name == "hlfir.elemental"


def _shift_subscripts(
    builder: Builder, designate: Op, lower: list[Value], written: Written
) -> None:
    """Makes the subscripts that the source has count from 1, as those that it leaves out do."""
    position, extents = 1, []
    for bound, is_triplet, is_written in zip(lower, _triplets(designate), written, strict=True):
        for index in range(2 if is_triplet else 1):
            subscript = designate.operands[position + index]
            if is_written[index] and not _is_loop_index(subscript):
                offset = builder.arithmetic("subi", subscript, bound)
                designate.set_operand(position + index, builder.arithmetic("addi", offset, 1))
        if is_triplet:
            first, last, step = designate.operands[position : position + 3]
            span = builder.arithmetic("addi", builder.arithmetic("subi", last, first), step)
            extents.append(builder.arithmetic("maxsi", builder.arithmetic("divsi", span, step), 0))
        position += 3 if is_triplet else 1
    if extents:
        # Whatever uses the section takes its shape from this op, or from the extents in it.
        shape = designate.groups[4][0].op
        assert shape
        for old, new in zip(list(shape.operands), extents, strict=True):
            if old.made_by("arith.select"):
                old.replace_with(new)
        shape.erase()
        builder.place(shape)


def _may_have_lower_bounds(variable: Value) -> bool:
    declaration = variable.made_by("hlfir.declare")
    if not declaration or types.is_box_pointer(variable.type):
        return True
    return any("shift<" in operand.type for operand in declaration.operands)


def _mend_subscripts(module: Module, copy: Op, transfer: Op, references: list[Op]) -> None:
    builder = module.before(transfer)
    box = box_of(builder, transfer.operands[0])
    text = _statement_text(transfer)
    name = re.split("[A-Z]", copy.text("uniq_name"))[-1]
    sections = [op for op in references if any(_triplets(op))]
    rank = len(types.extents(box.type))
    written = _sections_in(text, name) if text else []
    if len(written) > len(sections):
        # The statement's target may be a section of the same array, and comes first.
        written = written[bool(re.search(rf"(^|[;)\d]){re.escape(name)}\(.*\)=", text)) :]
    is_understood = [len(each) for each in written] == [rank] * len(sections)
    if not is_understood or re.search(rf"[lu]bound\((array=)?{re.escape(name)}[,)]", text):
        builder.call("olm_fortran_require_default_bounds", [box, *builder.source()])
        return
    lower = [
        builder.add("fir.box_dims", [box, builder.constant(d)], ["index"] * 3).result
        for d in range(rank)
    ]
    for op in references:
        given = written[sections.index(op)] if op in sections else [(True, True)] * rank
        _shift_subscripts(module.before(op), op, lower, given)


def _reads_single_elements(copy: Op, references: list[Op]) -> bool:
    users = [user for result in copy.results for user in result.users]
    return users == references and all(
        not any(_triplets(op)) and op.block is copy.block for op in references
    )


def mend(module: Module, function: Op) -> None:
    for copy in function.walk("hlfir.declare"):
        if not is_host_copy(copy) or not types.extents(copy.result.type):
            continue
        storage = view_of(copy.result)
        assert storage and storage.op
        transfer = next(op for op in storage.op.result.users if op.name == "cuf.data_transfer")
        references = [
            op
            for op in copy.result.users
            if op.name == "hlfir.designate" and op.groups[2] and not op.get("component")
        ]
        if _reads_single_elements(copy, references):
            box = box_of(module.before(transfer), transfer.operands[0])
            for op in references:
                op.set_operand(0, box)
            transfer.erase()
        elif _may_have_lower_bounds(transfer.operands[0]):
            _mend_subscripts(module, copy, transfer, references)
