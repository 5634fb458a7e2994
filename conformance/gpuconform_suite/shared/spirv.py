"""A small SPIR-V module, assembled here so that no compiler stands between us and the driver.

It is this kernel, where ``FACTOR`` is a specialization constant::

    kernel void affine(global uint *values, uint addend)
    { values[get_global_id(0)] = FACTOR * values[get_global_id(0)] + addend; }
"""

import itertools
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

FACTOR_ID = 17
_MAGIC = 0x07230203
_OPCODES = {
    "MemoryModel": 14,
    "EntryPoint": 15,
    "Capability": 17,
    "TypeVoid": 19,
    "TypeInt": 21,
    "TypeVector": 23,
    "TypePointer": 32,
    "TypeFunction": 33,
    "SpecConstant": 50,
    "Function": 54,
    "FunctionParameter": 55,
    "FunctionEnd": 56,
    "Variable": 59,
    "Load": 61,
    "Store": 62,
    "InBoundsPtrAccessChain": 70,
    "Decorate": 71,
    "CompositeExtract": 81,
    "IAdd": 128,
    "IMul": 132,
    "Label": 248,
    "Return": 253,
}
_WORDS = {
    "Addresses": 4,
    "Kernel": 6,
    "Int64": 11,
    "Physical32": 1,
    "Physical64": 2,
    "OpenCL": 2,
    "SpecId": 1,
    "BuiltIn": 11,
    "Constant": 22,
    "GlobalInvocationId": 28,
    "Input": 1,
    "CrossWorkgroup": 5,
    "None": 0,
}
# Operands are in the order of the binary form, which has a result's type before its id.
LISTING = """\
Capability Addresses
Capability Kernel
{wide_capability}
MemoryModel Physical{bits} OpenCL
EntryPoint Kernel %main "affine" %ids
Decorate %ids BuiltIn GlobalInvocationId
Decorate %ids Constant
Decorate %factor SpecId {factor_id}
TypeVoid %void
TypeInt %uint32 32 0
{wide_type}
TypeVector %triple %uint{bits} 3
TypePointer %to_triple Input %triple
TypePointer %to_word CrossWorkgroup %uint32
TypeFunction %signature %void %to_word %uint32
SpecConstant %uint32 %factor 3
Variable %to_triple %ids Input
Function %void %main None %signature
FunctionParameter %to_word %values
FunctionParameter %uint32 %addend
Label %start
Load %triple %own_ids %ids
CompositeExtract %uint{bits} %x %own_ids 0
InBoundsPtrAccessChain %to_word %place %values %x
Load %uint32 %old %place
IMul %uint32 %product %factor %old
IAdd %uint32 %new %product %addend
Store %place %new
Return
FunctionEnd"""


def module(minor: int, address_bits: int) -> NDArray[np.uint32]:
    """Return the words of the module, as SPIR-V 1.``minor``."""
    listing = LISTING.format(
        bits=address_bits,
        factor_id=FACTOR_ID,
        wide_capability="Capability Int64" * (address_bits == 64),
        wide_type="TypeInt %uint64 64 0" * (address_bits == 64),
    )
    ids: defaultdict[str, int] = defaultdict(itertools.count(1).__next__)

    def encode(operand: str) -> list[int]:
        if operand[0] == '"':
            text = operand.strip('"').encode()
            return list(np.frombuffer(text + bytes(4 - len(text) % 4), "<u4"))
        if operand[0] == "%":
            return [ids[operand]]
        return [_WORDS[operand] if operand in _WORDS else int(operand)]

    body: list[int] = []
    for name, *operands in filter(None, map(str.split, listing.splitlines())):
        words = [word for operand in operands for word in encode(operand)]
        body += [len(words) + 1 << 16 | _OPCODES[name], *words]
    return np.array([_MAGIC, 1 << 16 | minor << 8, 0, len(ids) + 1, 0, *body], np.uint32)
