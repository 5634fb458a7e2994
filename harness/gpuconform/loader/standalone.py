"""Cutting a source that serves both languages down to one, without what it does not use."""

import re
from collections.abc import Iterator

_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
_DEFINITION = re.compile(
    r"^(?:#define (\w+)(?:.*\\\n)*.*"
    r"|typedef unsigned \w+ (\w+);"
    r"|extern __shared__ .* (\w+)\[\];"
    r"|DEVICE \w+ (\w+)\(.*\)\s\{(?:.*\}|\n(?:.+\n)*?\}))\n",
    re.MULTILINE,
)
_SPELLING = re.compile(
    r"^#define (KERNEL|DEVICE|GLOBAL|LOCAL|CONSTANT|CONSTANT_DATA|SHARED|RESTRICT)\b ?(.*)\n",
    re.MULTILINE,
)
_EXTENSION = "#ifdef {0}\n#pragma OPENCL EXTENSION {0} : enable\n#endif\n"
_USES = {"cl_khr_fp64": r"double|\d\.\d", "cl_khr_fp16": "half", "cl_khr_subgroups": "sub_group"}


def standalone(text: str, is_cuda: bool) -> str:
    """Return the text as a person would write it for one compiler."""
    if "#ifdef __CUDACC__\n" not in text:
        return text
    text = "".join(_branch_taken(_COMMENT.sub("", text).splitlines(keepends=True), is_cuda))
    if "uint4" not in re.sub(r"(?m)^(#define|DEVICE void operator).*", "", text):
        text = re.sub(r"(?m)^DEVICE void operator.*uint4.*\n", "", text)
    while unused := next(_unused_definitions(text), None):
        text = text[: unused.start()] + text[unused.end() :]
    for name, spelling in _SPELLING.findall(text):
        text = re.sub(rf"(?m)^#define {name}\b.*\n", "", text)
        text = re.sub(rf"\b{name}\b{'' if spelling else ' ?'}", spelling, text)
    for extension, use in _USES.items():
        if not re.search(use, rest := text.replace(_EXTENSION.format(extension), "")):
            text = rest
    return re.sub(r"\n\s*\n+", "\n\n", text).lstrip()


def _branch_taken(lines: list[str], is_cuda: bool) -> Iterator[str]:
    """Decide each ``#ifdef __CUDACC__``, and leave every other condition to the compiler."""
    taken: list[bool | None] = []
    for line in lines:
        word = line.split()[0] if line.strip() else ""
        if word.startswith("#if"):
            taken.append(is_cuda if line.strip() == "#ifdef __CUDACC__" else None)
        is_ours = word.startswith(("#if", "#el", "#endif")) and taken[-1:] not in ([], [None])
        if is_ours and word == "#elif":  # What is left of the chain becomes a condition of its own.
            line, is_ours = (
                ("#if 1\n#elif" if taken[-1] else "#if") + line.partition(word)[2],
                False,
            )
            taken[-1] = None
        elif is_ours and word == "#else":
            taken[-1] = not taken[-1]
        if not is_ours and False not in taken:
            yield line
        if word == "#endif" and taken:
            taken.pop()


def _unused_definitions(text: str) -> Iterator[re.Match[str]]:
    """Where tokens are pasted together, a name may be used without being written."""
    for found in _DEFINITION.finditer(text) if "##" not in _pasting(text) else ():
        name = next(filter(None, found.groups()))
        if not re.search(rf"\b{name}\b", text[: found.start()] + text[found.end() :]):
            yield found


def _pasting(text: str) -> str:
    return text.replace("name##_offset", "")
