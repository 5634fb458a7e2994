"""Reading a source for whether the standard fixes every bit that one of its kernels computes.

It does for copies, comparisons, conversions and correctly rounded operations that cannot be fused.
Whatever this reading does not understand counts as a liberty.
"""

import re
from collections import defaultdict
from functools import cache

_COMMENT = re.compile(r'/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"', re.DOTALL)
_DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(\([^)]*\))?(.*)", re.MULTILINE)
_HEAD = re.compile(r"(\w+)\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)\s*$")
_LOOSE_OPTION = re.compile(r"-cl-(mad|no-signed|unsafe|finite|fast|single-precision)")
_NAME = re.compile(r"(?<![\w.])[A-Za-z_]\w*|(?<=[^\d]\.)[A-Za-z_]\w*")
_FLOAT_LITERAL = r"(?<![\w.])(?:0x[\da-f.]+p[-+]?\d+|(?:\d+\.\d*|\.\d+|\d+(?=e))(?:e[-+]?\d+)?)"
_LANES = r"(?:2|3|4|8|16)?"
_INTEGER = rf"(?:u?(?:char|short|int|long){_LANES}|unsigned|size_t|ptrdiff_t|bool)"
_FLOAT = rf"(?:half|float|double){_LANES}"
_QUALIFIER = r"(?:(?:__)?(?:global|local|constant|private)|const|volatile|(?:__)?restrict)"
_NEUTRAL = re.compile(
    rf"{_INTEGER}|{_QUALIFIER}|if|else|for|while|do|switch|case|return|sizeof|break|continue"
    r"|get_(?:global|local|group|num_groups|work)\w*|min|max|(?:mul|mad)24|(?:work_group_)?barrier"
    r"|\w*mem_fence|CLK_\w+"
)
_FREE_ZEROS = {"min", "max", "fmin", "fmax", "clamp", "maxmag", "minmag"}
_EXACT = re.compile(
    rf"{_NEUTRAL.pattern}|{'|'.join(_FREE_ZEROS)}|(?:convert_|as_|vload|vstore)\w*|shuffle2?"
    r"|(?:bit)?select|any|all|is(?:nan|inf|finite|normal|equal|notequal|less\w*|greater\w*)|signbit"
    r"|fabs|fma|floor|ceil|trunc|rint|round|copysign|step|ldexp|abs|abs_diff|(?:add|sub|mad)_sat"
    r"|r?hadd|(?:mul|mad)_hi|clz|ctz|popcount|rotate|upsample|async_work_group\w+|wait_group_events"
    r"|__attribute__|aligned|opencl_unroll_hint"
)
_SPIRV_LIBERTIES = {
    12,
    *range(86, 108),
    136,
    140,
    141,
    148,
    *range(227, 243),
    *range(259, 272),
    318,
    319,
    *range(333, 367),
}
"""Built-in functions, images, divisions, dot products, atomics and operations of groups."""
_SPIRV_PRODUCTS, _SPIRV_SUMS, _SPIRV_EXTENSIONS = {133, 142}, {129, 131}, 4096
_SPIRV_HALF, _SPIRV_FAST_MATH = (22, 16), (71, 40)


def is_fixed_il(module: bytes, options: str) -> bool:
    words = memoryview(module[: len(module) // 4 * 4]).cast("I")
    if module[:4] != b"\x03\x02\x23\x07" or _LOOSE_OPTION.search(options):
        return False
    at, opcodes = 5, set()
    while at < len(words):
        opcodes.add(opcode := words[at] & 0xFFFF)
        if (opcode, *words[at + 2 : at + 3]) in (_SPIRV_HALF, _SPIRV_FAST_MATH):
            return False
        at += max(words[at] >> 16, 1)
    may_fuse = opcodes & _SPIRV_PRODUCTS and opcodes & _SPIRV_SUMS
    return not (may_fuse or opcodes & _SPIRV_LIBERTIES or max(opcodes) >= _SPIRV_EXTENSIONS)


class Code:
    def __init__(self, source: str, options: str) -> None:
        defines = re.findall(r"-D\s*(\w+)=(\S*)", options)
        text = "".join(f"#define {name} {value}\n" for name, value in defines)
        text += _COMMENT.sub(" ", source.replace("\\\n", ""))
        self._options, self._text = options, text
        self._definitions = _definitions(text)

    def is_fixed(self, kernel: str) -> bool:
        text, whole = self._reached(kernel), self._text
        if not text or "##" in text or _LOOSE_OPTION.search(self._options):
            return False
        has_singles = bool(re.search(rf"\b(float|half)|{_FLOAT_LITERAL}f", whole, re.IGNORECASE))
        is_rounded = not has_singles or "correctly-rounded-divide-sqrt" in self._options
        called = set(re.findall(r"([A-Za-z_]\w*)\s*\(", text)) - self._definitions.keys()
        if not all(_EXACT.fullmatch(name) or (name == "sqrt" and is_rounded) for name in called):
            return False
        operators = self._operators_on_floats(text)
        # Halves may be computed more widely, and a device without doubles narrows their literals.
        has_wide_literal = re.search(rf"{_FLOAT_LITERAL}(?![\w.])", text, re.IGNORECASE)
        if operators and ("cl_khr_fp16" in whole or (has_singles and has_wide_literal)):
            return False
        settings = set(re.findall(r"FP_CONTRACT\s+(\w+)", whole))
        is_unfused = settings == {"OFF"} and "FP_CONTRACT" in whole.partition("{")[0]
        may_fuse = bool(operators & {"*", "/"} and operators & {"+", "-"}) and not is_unfused
        return not may_fuse and (is_rounded or "/" not in operators)

    def has_free_zeros(self, kernel: str) -> bool:
        return not _FREE_ZEROS.isdisjoint(_NAME.findall(self._reached(kernel) or self._text))

    def _reached(self, kernel: str) -> str:
        """Return the bodies of a kernel and of all the functions and macros that it names."""
        names, text = [kernel], ""
        for name in names:
            for body in self._definitions.get(name, ()):
                # A macro that is called may stand for a function's name.
                is_alias = body.strip().isidentifier() and re.search(rf"\b{name}\s*\(", text)
                text += f"{body}{'()' * bool(is_alias)};"
                names += [each for each in dict.fromkeys(_NAME.findall(body)) if each not in names]
        return text

    def _operators_on_floats(self, text: str) -> set[str]:
        text = re.sub(_FLOAT_LITERAL, " float ", text, flags=re.IGNORECASE)
        text = re.sub(
            rf"(\b(?:{_INTEGER}|{_QUALIFIER})|\b{_FLOAT}(?=\*)|[=;({{,])\s*\*", r"\1", text
        )
        text, parts = re.sub(r"\+\+|--|->", " ", text), []
        while inner := re.findall(r"\[([^][]*)\]", text):
            parts += inner
            text = re.sub(r"\[[^][]*\]", " ", text)
        integers = _integers(self._text)
        return {
            operator
            for part in [*parts, *re.split(r"[;{}]", text)]
            if not all(name in integers or _NEUTRAL.fullmatch(name) for name in _NAME.findall(part))
            for operator in re.findall(r"[-+*/]", part)
        }


@cache
def _definitions(text: str) -> dict[str, list[str]]:
    """Return the bodies of macros and functions, from every branch of the preprocessor."""
    found = defaultdict(list)
    for name, _, body in _DEFINE.findall(text):
        found[name].append(body)
    text, depth, start, end = re.sub(r"(?m)^[ \t]*#.*", "", text), 0, 0, 0
    for brace in re.finditer(r"[{}]", text):
        depth += 1 if brace[0] == "{" else -1
        if (depth, brace[0]) == (1, "{"):
            start = brace.start()
        elif depth <= 0:
            if head := _HEAD.search(text[end:start].rpartition(";")[2]):
                found[head[1]].append(text[start : brace.end()])
            end = brace.end()
    return {} if depth else dict(found)


@cache
def _integers(text: str) -> set[str]:
    """Return the names that are only ever declared as integers, or defined as their arithmetic."""
    between = rf"(?:[\s*]|{_QUALIFIER}\b)+"
    declared = re.findall(rf"\b(\w+){between}(?=(\w+)\s*[=;,)\[])", text)
    names = {name for kind, name in declared if re.fullmatch(_INTEGER, kind)}
    macros = _DEFINE.findall(text)
    kinds = {name for name, _, body in macros if not re.fullmatch(r"[\W\d]*", body)}
    kinds |= set(re.findall(r"(?:typedef\b[^;{]*?|\}\s*|struct\s+)(\w+)\s*[;{]", text))
    others = "|".join([_FLOAT, *kinds])
    for declaration in re.findall(rf"\b(?:{others})\b([^;{{]*)", text):
        names -= set(re.findall(rf"(?:^|,)(?:{between})?(\w+)\s*(?=[=,)\[]|$)", declaration))
    are_whole = defaultdict(list)
    for name, _, body in macros:
        are_whole[name].append(bool(re.fullmatch(r"[-+*/()<>\s\d]*", body)))
    return (names - are_whole.keys()) | {name for name, each in are_whole.items() if all(each)}
