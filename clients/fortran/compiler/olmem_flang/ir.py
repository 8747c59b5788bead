"""MLIR's generic form, which is the same for every dialect: read, changed and written again."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from .errors import Refusal

_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|->|[()\[\]{}<>,]')
_START = re.compile(r'\s*(?:(%[^ :]+)(?::\d+)? = )?"([\w.]+)"\(([^)]*)\)')


def _skip(text: str, start: int) -> int:
    """The position after the bracket that closes the one at `start`."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += (token[0] in "([{<") - (token[0] in ")]}>")
        if depth == 0:
            return token.end()
    raise Refusal(f"flang's output has an open bracket: {text[:200]}")


def split_list(text: str) -> list[str]:
    """Splits at the commas that are outside all brackets and strings."""
    items, depth, start = [], 0, 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in "([{<") - (token[0] in ")]}>")
        if token[0] == "," and depth == 0:
            items.append(text[start : token.start()].strip())
            start = token.end()
    return [*items, text[start:].strip()] if text.strip() else []


def quote(data: bytes) -> str:
    """A string literal of MLIR or of LLVM IR."""
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in data)
    return '"' + "".join(plain) + '"'


def unquote(literal: str) -> bytes:
    def unescape(escape: re.Match[bytes]) -> bytes:
        return bytes.fromhex(escape[1].decode()) if len(escape[1]) == 2 else escape[1]

    return re.sub(rb"\\([0-9A-F]{2}|.)", unescape, literal[1:-1].encode())


class Value:
    def __init__(self, name: str, type: str = "") -> None:
        self.name = name
        self.type = type
        self.op: Op | None = None  # none for the argument of a block
        self.block: Block | None = None  # only for the argument of a block
        self.readers: list[Op] = []  # may have some that no longer use it

    @property
    def users(self) -> list[Op]:
        return [op for op in dict.fromkeys(self.readers) if op.block and self in op.operands]

    def replace_with(self, other: Value) -> None:
        for user in self.users:
            user.replace(self, other)

    def made_by(self, *names: str) -> Op | None:
        return self.op if self.op and self.op.name in names else None


class Block:
    def __init__(self, parent: Op, label: str = "") -> None:
        self.parent = parent
        self.label = label  # with the arguments, as it was printed
        self.arguments: list[Value] = []
        self.ops: list[Op] = []

    def insert(self, index: int, op: Op) -> None:
        self.ops.insert(index, op)
        op.block = self


class Op:
    def __init__(self, name: str, operands: Sequence[Value] = ()) -> None:
        self.name = name
        self.operands = list(operands)
        self.results: list[Value] = []
        self.successors = ""
        self.properties: dict[str, str] = {}  # a flag has an empty value
        self.attributes: dict[str, str] = {}
        self.regions: list[list[Block]] = []
        self.location = "loc(unknown)"
        self.block: Block | None = None
        for operand in operands:
            operand.readers.append(self)

    def get(self, key: str) -> str | None:
        return self.properties.get(key, self.attributes.get(key))

    def text(self, key: str) -> str:
        """A string or a symbol without its marks, or the word in #dialect.name<word>."""
        found = self.get(key) or ""
        return found[found.find("<") + 1 : -1] if found.startswith("#") else found.strip('@"')

    @property
    def result(self) -> Value:
        return self.results[0]

    @property
    def parent(self) -> Op | None:
        return self.block.parent if self.block else None

    @property
    def groups(self) -> list[list[Value]]:
        """The operands, in the groups that the op's definition has."""
        sizes = re.findall(r"\d+", self.properties["operandSegmentSizes"].partition(":")[2])
        rest = iter(self.operands)
        return [[next(rest) for _ in range(int(size))] for size in sizes]

    @property
    def source(self) -> tuple[bytes, int]:
        """The file and line."""
        found = re.search(r'("(?:\\.|[^"\\])*"):(\d+):\d+', self.location)
        return (unquote(found[1]), int(found[2])) if found else (b"", 0)

    def refusal(self, message: str) -> Refusal:
        file, line = self.source
        return Refusal(message, f"{file.decode(errors='replace')}:{line}")

    def ancestors(self) -> Iterator[Op]:
        op = self.parent
        while op:
            yield op
            op = op.parent

    def children(self) -> list[Op]:
        return [op for region in self.regions for block in region for op in block.ops]

    def walk(self, *names: str) -> Iterator[Op]:
        """The ops inside this one, in order. The caller may add and remove ops as it goes."""
        for op in self.children():
            if op.block and (not names or op.name in names):
                yield op
            if op.block and op.regions:
                yield from op.walk(*names)

    def set_operand(self, index: int, value: Value) -> None:
        self.operands[index] = value
        value.readers.append(self)

    def replace(self, old: Value, new: Value) -> None:
        for index, operand in enumerate(self.operands):
            if operand is old:
                self.set_operand(index, new)

    def erase(self) -> None:
        if self.block:
            self.block.ops.remove(self)
            self.block = None

    def add_results(self, name: str, types: Sequence[str]) -> None:
        for index, type in enumerate(types):
            self.results.append(Value(f"{name}#{index}" if len(types) > 1 else name, type))
            self.results[-1].op = self


def _read_dictionary(text: str) -> dict[str, str]:
    return {key: value for key, _, value in (item.partition(" = ") for item in split_list(text))}


class _Reader:
    def __init__(self, text: str) -> None:
        self.lines = iter(text.split("\n"))
        self.values: dict[str, Value] = {}  # the generic form uses no name twice
        self.uses: list[tuple[Op, list[str]]] = []

    def read_op(self, line: str) -> Op:
        start = _START.match(line)
        if not start:
            raise Refusal(f"flang's output is not understood: {line[:200]}")
        op = Op(start[2])
        self.uses.append((op, split_list(start[3])))
        rest = line[start.end() :]
        if rest.startswith("["):
            op.successors = rest[: _skip(rest, 0)]
            rest = rest[len(op.successors) :]
        if rest.startswith(" <{"):
            end = _skip(rest, 1)
            op.properties, rest = _read_dictionary(rest[3 : end - 2]), rest[end:]
        if rest == " ({":
            rest = self.read_regions(op)
        if rest.startswith(" {"):
            end = _skip(rest, 1)
            op.attributes, rest = _read_dictionary(rest[2 : end - 1]), rest[end:]
        self.read_signature(op, start[1], rest)
        return op

    def read_signature(self, op: Op, name: str | None, text: str) -> None:
        after_inputs = len(" : ()") if text.startswith(" : ()") else _skip(text, len(" : "))
        types, _, location = text[after_inputs + len(" -> ") :].partition(" loc(")
        op.location = "loc(" + location
        if name:
            op.add_results(name, split_list(types[1:-1]) if types.startswith("(") else [types])
            self.values.update((result.name, result) for result in op.results)

    def read_regions(self, op: Op) -> str:
        """Returns what follows them on their last line."""
        op.regions.append([])
        for line in map(str.strip, self.lines):
            if line.startswith("})"):
                return line[2:]
            if line == "}, {":
                op.regions.append([])
            elif line.startswith("^"):
                op.regions[-1].append(self.read_label(op, line))
            else:
                if not op.regions[-1]:
                    op.regions[-1].append(Block(op))
                block = op.regions[-1][-1]
                block.insert(len(block.ops), self.read_op(line))
        raise Refusal("flang's output ends early")

    def read_label(self, op: Op, line: str) -> Block:
        block = Block(op, line)
        if arguments := re.match(r"\^\w+\(", line):
            start = arguments.end()
            for argument in split_list(line[start : _skip(line, start - 1) - 1]):
                name, _, type = argument.partition(" loc(")[0].partition(": ")
                self.values[name] = Value(name, type)
                self.values[name].block = block
                block.arguments.append(self.values[name])
        return block


def read(text: str) -> Op:
    reader = _Reader(text[text.index('"builtin.module"') :])
    module = reader.read_op(next(reader.lines))
    for op, names in reader.uses:
        op.operands = [reader.values[name] for name in names]
        for operand in op.operands:
            operand.readers.append(op)
    return module


def _write_dictionary(entries: dict[str, str]) -> str:
    return "{" + ", ".join(f"{k} = {v}" if v else k for k, v in entries.items()) + "}"


def write(op: Op) -> str:
    text = f'"{op.name}"({", ".join(value.name for value in op.operands)}){op.successors}'
    if op.results:
        text = f"{op.result.name.partition('#')[0]}:{len(op.results)} = {text}"
    if op.properties:
        text += f" <{_write_dictionary(op.properties)}>"
    if op.regions:
        regions = (
            "".join(block.label + "\n" + "".join(map(write, block.ops)) for block in region)
            for region in op.regions
        )
        text += " ({" + "}, {".join(regions) + "})"
    if op.attributes:
        text += " " + _write_dictionary(op.attributes)
    inputs, outputs = (", ".join(v.type for v in values) for values in (op.operands, op.results))
    return f"{text} : ({inputs}) -> ({outputs}) {op.location}\n"
