"""What must be mended before flang has parsed a source.

Each function takes preprocessed text, and keeps each statement on its line.
"""

import re
from collections.abc import Callable, Collection

REDUCTIONS = "sum|maxval|minval|maxloc|minloc"

# With its continuation lines.
_STATEMENT = re.compile(r"^(?:.*&\n(?:#.*\n)*)*.*$", re.MULTILINE)
_DEVICE_HEADER = re.compile(
    r"attributes\s*\([\w\s,]*(global|device)[\w\s,]*\).*\b(subroutine|function)\b", re.IGNORECASE
)
_EXTENSION_CALL = re.compile(
    r"(?<![\w%])(__shfl(?:_up|_down|_xor)?|ballot|allthreads|anythread|activemask|"
    r"cluster_map_shared_rank|syncthreads(?!\s*\(\s*\)))\s*\(",
    re.IGNORECASE,
)
_REDUCTION = re.compile(rf"(?<![\w%])(?:{REDUCTIONS})\s*\((\s*array\s*=)?", re.IGNORECASE)
_BLANK_LINES = re.compile(r"\n*(?=\n)")
# These match outlines.
_ASSIGNMENT = re.compile(
    r"(\s*\d*\s*)(if\s*\(_*\))?(\s*[\w$]+(?:\s|\(_*\)|%\s*[\w$]+)*)=(?![=>])([^,]*)", re.IGNORECASE
)
_LOOP_START = re.compile(r"[\s\d]*(\w+\s*:)?\s*(where|forall)\s*\(_*\)\s*", re.IGNORECASE)
_LOOP_END = re.compile(r"[\s\d]*end\s*(where|forall)[\s\w]*", re.IGNORECASE)


def _joined(text: str) -> str:
    return re.sub(r"&\n(#.*\n)*\s*(!@cuf)?\s*&?", "", text)


def may_call_extensions(text: str) -> bool:
    return bool(_EXTENSION_CALL.search(text) or re.search(r"(?im)^\s*#?\s*include\b", text))


def import_extensions(text: str) -> str:
    """Gives device code the procedures of the module olmem_device.

    flang shows device code its own module cudadevice, and cannot be made to look elsewhere.
    """
    own = set(re.findall(r"(?:function|subroutine|interface) +(\w+)", _joined(text).lower()))
    ends = [s.end() for s in _STATEMENT.finditer(text) if _DEVICE_HEADER.search(_joined(s[0]))]
    pieces = [text[: ends[0]] if ends else text]
    for start, end in zip(ends, [*ends[1:], None], strict=False):
        body = _joined(text[start:end]).lower()
        declared = set(re.findall(r"\w+", " ".join(re.findall(r"::.*", body))))
        names = sorted(set(_EXTENSION_CALL.findall(body)) - own - declared)
        pieces += [
            f"; use olmem_device, only: {', '.join(names)}" if names else "",
            text[start:end],
        ]
    return "".join(pieces)


def _without_strings(statement: str) -> str:
    return re.sub(r"'[^']*'|\"[^\"]*\"", lambda string: "_" * len(string[0]), statement)


def _outline(statement: str) -> str:
    """Of the same length, with _ for all that is in strings and brackets."""
    outline, depth = "", 0
    for character in _without_strings(statement):
        depth -= character in ")]"
        outline += "_" if depth > 0 else character
        depth += character in "(["
    return outline


def _associated(statement: str) -> str:
    found = _ASSIGNMENT.fullmatch(_outline(statement))
    if not found:
        return statement
    label, condition, target, value = (statement[slice(*found.span(i))] for i in (1, 2, 3, 4))
    construct = f"associate (olmem_value => {value}); {target} = olmem_value; end associate"
    return label + (f"{condition} then; {construct}; end if" if condition else construct)


def _rewrite(text: str, lines: Collection[int], change: Callable[[str, bool], str]) -> str:
    """`change` gets each statement, and whether it is on one of the lines."""
    number = 1

    def rewrite(found: re.Match[str]) -> str:
        nonlocal number
        first = number
        for physical in found[0].split("\n"):
            marker = re.fullmatch(r"#line (?:\".*\" )?(\d+)", physical)
            number = int(marker[1]) if marker else number + 1
        # Preprocessing joins continuation lines, and leaves blank ones in their place.
        blanks = _BLANK_LINES.match(text, found.end())
        is_listed = any(n in lines for n in range(first, number + len(blanks[0] if blanks else "")))
        line = _joined(found[0])
        old = [line[slice(*part.span())] for part in re.finditer(r"[^;]+", _outline(line))]
        new = [change(statement, is_listed) for statement in old]
        return found[0] if new == old else ";".join(new) + "\n" * found[0].count("\n")

    return _STATEMENT.sub(rewrite, text)


def evaluate_first(text: str, lines: Collection[int], components: Collection[str]) -> str:
    """Has an associate construct compute the values of some assignments.

    They are those on the given lines, and those that read one of the given components. For an
    assignment, flang copies whole device arrays to the host and forgets their bounds, and with a
    component it may crash. For an associate construct it does neither, and `staging` does the copy.
    """
    depth = 0  # of where and forall, in which there can be no such construct

    def change(statement: str, is_listed: bool) -> str:
        nonlocal depth
        outline = _outline(statement)
        depth += bool(_LOOP_START.fullmatch(outline)) - bool(_LOOP_END.fullmatch(outline))
        read = re.findall(r"%\s*([\w$]+)", statement.partition("=")[2].lower())
        is_wanted = is_listed or any(name in components for name in read)
        return _associated(statement) if is_wanted and not depth else statement

    return _rewrite(text, lines, change)


def reduce_on_host(text: str, lines: Collection[int]) -> str:
    """NVIDIA's cudafor takes a device array in a reduction. flang does if it is in brackets."""

    def change(statement: str, is_listed: bool) -> str:
        calls = list(_REDUCTION.finditer(_without_strings(statement)))
        for call in reversed(calls if is_listed else []):
            before, rest = statement[: call.end()], statement[call.end() :]
            outline = re.sub(r"\(_*\)", lambda inner: "_" * len(inner[0]), _outline(rest))
            length = len(re.split("[,)]", outline)[0])
            statement = f"{before}({rest[:length]}){rest[length:]}"
        return statement

    return _rewrite(text, lines, change)
