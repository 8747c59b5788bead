"""The two things that must be mended before flang has parsed a source.

Both take preprocessed text, and keep each statement on its line.
"""

import re
from collections.abc import Collection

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


def _outline(statement: str) -> str:
    """Of the same length, with _ for all that is in strings and brackets."""
    outline, depth = "", 0
    for character in re.sub(r"'[^']*'|\"[^\"]*\"", lambda s: "_" * len(s[0]), statement):
        depth -= character in ")]"
        outline += "_" if depth else character
        depth += character in "(["
    return outline


def _evaluate_first(statement: str, components: Collection[str]) -> str:
    found = _ASSIGNMENT.fullmatch(_outline(statement))
    if not found:
        return statement
    label, condition, target, value = (statement[slice(*found.span(i))] for i in (1, 2, 3, 4))
    if not any(name in components for name in re.findall(r"%\s*([\w$]+)", value.lower())):
        return statement
    construct = f"associate (olmem_value => {value}); {target} = olmem_value; end associate"
    return label + (f"{condition} then; {construct}; end if" if condition else construct)


def separate_components(text: str, components: Collection[str]) -> str:
    """Has an associate construct compute each value that involves a CUDA component.

    In an assignment, flang crashes on such a value, or gets it wrong.
    """
    depth = 0  # of where and forall, which flang handles in another way

    def rewrite(found: re.Match[str]) -> str:
        nonlocal depth
        line, statements = _joined(found[0]), []
        for part in re.finditer(r"[^;]+", _outline(line)):
            depth += bool(_LOOP_START.fullmatch(part[0])) - bool(_LOOP_END.fullmatch(part[0]))
            statement = line[slice(*part.span())]
            statements.append(statement if depth else _evaluate_first(statement, components))
        result = ";".join(statements)
        return result + "\n" * found[0].count("\n") if "olmem_value" in result else found[0]

    return _STATEMENT.sub(rewrite, text)
