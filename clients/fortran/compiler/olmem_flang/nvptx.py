"""Finishes the LLVM IR that flang makes of a device half, where FIR has no way to say a thing."""

import re

from .device import Half

# The maths that NVPTX has no instruction for. flang asks for it as llvm.NAME or by the C name.
_MATHS = (
    "acos|acosh|asin|asinh|atan|atan2|atanh|cbrt|cos|cosh|erf|erfc|exp|exp2|exp10|expm1|fmod|hypot|"
    "j0|j1|jn|ldexp|lgamma|llround|log|log10|log1p|log2|nextafter|pow|powi|sin|sinh|tan|tanh|tgamma|"
    "y0|y1|yn"
)
_INTRINSIC = re.compile(rf"@llvm\.({_MATHS})\.f(32|64)(?:\.i32)?\(")
_C_FUNCTION = re.compile(rf"^declare .*@((?:{_MATHS})f?)\(", re.MULTILINE)


def _use_libdevice(code: str) -> str:
    code = _INTRINSIC.sub(lambda f: f"@__nv_{f[1]}{'f' if f[2] == '32' else ''}(", code)
    for name in _C_FUNCTION.findall(code):
        code = code.replace(f"@{name}(", f"@__nv_{name}(")
    return code


def _expand_rounding(code: str) -> str:
    """nint, which the back end would leave to the C library."""
    pattern = r"@llvm\.l?lround\.(i\d+)\.(f32|f64)\("
    kinds = sorted(set(re.findall(pattern, code)))
    code = re.sub(rf"(?m)^declare .*{pattern}.*$", "", code)
    code = re.sub(pattern, r"@olmem_nint_\1_\2(", code)
    for integer, suffix in kinds:
        real = "float" if suffix == "f32" else "double"
        code += f"""
define internal {integer} @olmem_nint_{integer}_{suffix}({real} %value) {{
  %whole = call {real} @llvm.round.{suffix}({real} %value)
  %result = fptosi {real} %whole to {integer}
  ret {integer} %result
}}
"""
    return code


def _drop_repeated_declarations(code: str) -> str:
    seen, lines = set(), []
    for line in code.split("\n"):
        declaration = re.match(r"declare .*?(@[\w.]+)\(", line)
        if not declaration or declaration[1] not in seen:
            lines.append(line)
        if declaration:
            seen.add(declaration[1])
    return "\n".join(lines)


def _move_to_address_space(code: str, name: str, space: int) -> str:
    symbol = re.escape(f"@{name}")
    cast = f"addrspacecast (ptr addrspace({space}) @{name} to ptr)"
    code = re.sub(rf"(?<=[ (]){symbol}(?![\w.$])", cast, code)
    return re.sub(
        rf"^({symbol} = .*?)global (.*?)(, align \d+)?$",
        rf"\1addrspace({space}) global \2, align 16",
        code,
        flags=re.MULTILINE,
    )


def _mark_convergent(code: str) -> str:
    """Any procedure may hold a barrier, which the optimiser must not move or copy into a branch."""
    code = re.sub(r'"(target-cpu|target-features|frame-pointer)"="[^"]*"', "nounwind", code)
    return re.sub(
        r"^((?:define|declare) (?!.*@llvm\.).*\)(?: local_unnamed_addr)?)((?: #\d+)?(?: \{)?)$",
        r"\1 convergent nounwind\2",
        code,
        flags=re.MULTILINE,
    )


def finish(code: str, half: Half) -> str:
    code = 'target triple = "nvptx64-nvidia-cuda"\n' + re.sub(r"(?m)^target .*\n", "", code)
    code = _mark_convergent(_drop_repeated_declarations(_use_libdevice(_expand_rounding(code))))
    for name, space in half.address_spaces.items():
        code = _move_to_address_space(code, name, space)
    return code + "\n" + "".join(half.entries)
