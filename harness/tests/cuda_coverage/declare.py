"""Writes declared.toml from the installed cuda.h: `python -m cuda_coverage.declare [OLD.h ...]`.

Given older headers, it dates each name by the first that has it. Otherwise names keep their
versions, and new ones get that of the installed header.
"""

import json
import re
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

from cuda.bindings import driver

from gpuconform.backends.cuda import table

HEADER = Path(
    metadata.distribution("nvidia-cuda-runtime").locate_file("nvidia/cu13/include/cuda.h")
)
_PROTOTYPE = r"CUresult(?: CUDAAPI)?\s+(cu\w+)\s*\(([^)]*)\)"
_NOT_FLAGS = "VERSION|HANDLE_SIZE|_BASE$|QWORDS|_AS_INT$|_ATTRIBUTE_"


def preprocessed(header):
    command = ["g++", "-E", "-P", "-xc", "-D__attribute__(x)=", "-D_Alignas(x)=", header]
    return re.sub(r"\s+", " ", subprocess.check_output(command, text=True))


def version_of(header):
    number = int(re.search(r"#define CUDA_VERSION (\d+)", Path(header).read_text())[1])
    return f"{number // 1000}.{number % 1000 // 10}"


def declaration(text):
    """Spell it as `type name`, with any stars and bounds on the type."""
    kind, name, bound = re.fullmatch(r"(.*?)(\w+) ?(\[.*\])?", text.strip()).groups("")
    if bound:
        sized = re.sub(r"sizeof\((.*?)\)", lambda of: "8" if "*" in of[1] else "4", bound)
        bound = str(eval(sized))
    return f"{re.sub(r' ?[*] ?', '*', kind).strip()}{bound} {name}"


def functions(code):
    prototypes = dict(re.findall(_PROTOTYPE, code))
    _, *parts = re.split(r"\\defgroup CUDA_\w+ (.*)", HEADER.read_text())
    renamed = dict(re.findall(r"#define (cu\w+) +(?:\w+\()?(cu\w+)", HEADER.read_text()))
    for title, text in zip(parts[::2], parts[1::2], strict=True):
        group = title.strip().replace(" [DEPRECATED]", "").replace("Managment", "Management")
        for name, _ in re.findall(_PROTOTYPE, text.partition("@} */")[0]):
            symbol = renamed.get(name, name)
            takes = [declaration(p) for p in prototypes[symbol].split(",") if p.strip() != "void"]
            returns = re.search(r"-\n *CUresult\n(.*)|$", getattr(driver, name).__doc__)[1] or ""
            errors = " ".join(dict.fromkeys(re.findall(r"CUDA_ERROR_(\w+)", returns)))
            yield name, {"symbol": symbol, "group": group, "takes": takes, "errors": errors}


def records(code):
    """Name each inner structure or union after its place, from the inside out."""
    found = {}

    def lift(match):
        name = f"{match[1]}_{len(found)}"
        fields = [each.strip() for each in match[2].split(";") if each.strip()]
        found[name] = [declaration(each if " " in each else f"{each} _") for each in fields]
        return name

    count = 1
    while count:
        code, count = re.subn(r"\b(struct|union) ?\w* ?\{([^{}]*)\}", lift, code)
    return found, code


def types(code):
    for kind, name in re.findall(r"typedef ([\w *]+?) ?\b(CU\w+|cuuint\w+) ?;", code):
        yield name, "void*" if "*" in kind else kind
    for name in re.findall(r"typedef [^;()]+\( ?\* ?(CU\w+)\)", code):
        yield name, "callback"


def enumerations(code):
    for body, name in re.findall(r"typedef enum ?\w* ?\{([^}]*)\} ?(\w+)", code):
        members, value = {}, -1
        for member, given in re.findall(r"(\w+) ?(?:=([^,]*))?", body):
            value = eval(re.sub(r"(?<=\d)u", "", given), {}, members) if given else value + 1
            members[member] = value
        yield name, members
    defined = re.findall(r"#define (CU\w+) ", HEADER.read_text())
    flags = [name for name in defined if not re.search(_NOT_FLAGS, name)]
    yield "macro", {n: v for n in flags if isinstance(v := getattr(driver, n, None), int)}


def versions(names, old_headers):
    newest = version_of(HEADER)
    if not old_headers:
        before = tomllib.loads(table.DECLARED.read_text())
        known = {*re.findall(r"\w+", table.DECLARED.read_text())}
        dated = {name: v for v, listed in before["since"].items() for name in listed}
        return {name: dated.get(name, table.OLDEST if name in known else newest) for name in names}
    words = {
        version_of(path): set(re.findall(r"\w+", Path(path).read_text())) for path in old_headers
    }
    return {name: min((v for v in words if name in words[v]), default=newest) for name in names}


def inline(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {inline(each)}" for key, each in value.items()) + " }"
    return json.dumps(value)


def text(old_headers=()):
    code = preprocessed(HEADER)
    code = code[code.index("typedef uint32_t cuuint32_t") :]
    calls, values = dict(functions(code)), dict(enumerations(code))
    layouts, rest = records(re.sub(r"enum ?\w* ?\{[^}]*\}", "int", code))
    names = [each["symbol"] for each in calls.values()] + [n for e in values.values() for n in e]
    dated = versions(names, old_headers)
    since = {
        f'"{version}"': [name for name in dated if dated[name] == version]
        for version in sorted(set(dated.values()) - {table.OLDEST})
    }
    parts = {"function": calls, "type": dict(types(rest)), "record": layouts, "value": values}
    lines = ["# Generated from cuda.h and cuda-bindings by `python -m cuda_coverage.declare`."]
    for title, rows in (parts | {"since": since}).items():
        lines += ["", f"[{title}]", *(f"{key} = {inline(row)}" for key, row in rows.items())]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    table.DECLARED.write_text(text(sys.argv[1:]))
