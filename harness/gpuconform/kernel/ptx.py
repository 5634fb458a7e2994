"""Signatures from the ``.entry`` directives of a PTX module."""

import re

from gpuconform.kernel.faults import KernelError
from gpuconform.kernel.signature import AddressSpace, Kind, Parameter, Signature
from gpuconform.target.statuses import ClStatus

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"[^"\n]*"', re.DOTALL)
_NEXT_FUNCTION = re.compile(r"\.(?:entry|func)\b")
_PARAMETER = re.compile(
    r"""(?:\.hidden \s*)? \.param \s* (?:\.align \s+ (?P<alignment>\d+) \s*)?
        \.(?P<type>(?P<family>[bsuf]) (?P<bits>8|16|32|64|128)) \s*
        (?P<pointer>\.ptr \s* (?:\.[a-z]+ \s*)?? (?:\.align \s+ \d+)?)? \s*
        (?P<name>[\w$%]+) \s* (?:\[ \s* (?P<count>\d+) \s* \])?""",
    re.VERBOSE,
)
_INTEGERS = {8: Kind.INT8, 16: Kind.INT16, 32: Kind.INT32, 64: Kind.INT64}
_KINDS = {"s": _INTEGERS, "u": _INTEGERS, "f": {16: Kind.HALF, 32: Kind.FLOAT, 64: Kind.DOUBLE}}


def ptx_signature(ptx: str, name: str) -> Signature:
    """Return the parameters of the kernel with this exact symbol, or raise ``KernelError``."""
    code = _COMMENT_OR_STRING.sub(" ", ptx)
    entry = re.search(rf"\.entry\s+{re.escape(name)}(?![\w$])\s*(?:\(([^)]*)\))?", code)
    if entry is None:
        raise KernelError(f"the PTX defines no kernel {name}", ClStatus.INVALID_KERNEL_NAME)
    body = _NEXT_FUNCTION.split(code[entry.end() :], maxsplit=1)[0]
    pointers = _used_as_pointers(body)
    declarations = filter(None, map(str.strip, (entry[1] or "").split(",")))
    return tuple(_parameter(declaration, pointers) for declaration in declarations)


def _used_as_pointers(body: str) -> set[str]:
    """Most targets declare a pointer as an integer, but convert it to a global address."""
    converted = set(re.findall(r"cvta\.to\.global\.u64\s+%\w+\s*,\s*(%\w+)", body))
    loads = re.findall(r"ld\.param\.[ub]64\s+(%\w+)\s*,\s*\[([\w$%]+)\]", body)
    # Hand-written PTX may load several parameters into one register, which then tells nothing.
    registers = [register for register, _ in loads]
    return {name for at, name in loads if at in converted and registers.count(at) == 1}


def _parameter(declaration: str, pointers: set[str]) -> Parameter:
    found = _PARAMETER.fullmatch(declaration)
    if found is None:
        message = f"cannot read the PTX parameter {declaration!r}"
        raise KernelError(message, ClStatus.INVALID_KERNEL_DEFINITION)
    bits, name = int(found["bits"]), found["name"]
    if found["count"]:
        kind, space = Kind.STRUCT, AddressSpace.PRIVATE
    elif found["pointer"] or name in pointers:
        return Parameter(Kind.BUFFER, AddressSpace.GLOBAL, name=name, type_name="pointer")
    else:
        kind, space = _KINDS.get(found["family"], {}).get(bits, Kind.OPAQUE), None
    return Parameter(
        kind,
        space,
        target_size=bits // 8 * int(found["count"] or 1),
        target_alignment=int(found["alignment"] or bits // 8),
        name=name,
        type_name=found["type"] + (f"[{found['count']}]" if found["count"] else ""),
    )
