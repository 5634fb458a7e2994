"""Cutting a recorded script down to the calls that lead to its fault."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from gpuconform.backends.transcript import CALLS, REFUSED
from gpuconform.loader.standalone import standalone

_MADE = re.compile(r"([a-z]+)\d+(_bytes)?")
"""The names that a transcript gives."""
_CODE = ("source", "program", "kernel", "handle")
"""The kinds of object that using does not change."""
_WAIT = re.compile(r"\.finish\(|\.flush\(|\.wait\(|Synchronize'|'clFinish'|'clFlush'")
_RELEASE = re.compile(r"\.release\(|'clRelease|'cuMemFree")
_SET_ARGUMENT = re.compile(r"'clSetKernelArg', (\w+), (\d+)")
_LAUNCH = re.compile(r"'clEnqueueNDRangeKernel', \w+, (\w+)")
_INDIRECT = re.compile(r"\bapi\w*\(|\bfields\d|'cuStreamWaitEvent'|'cuLaunchHostFunc'.*rand_r")
"""Calls that hide which objects share storage, or what a command waits for."""
_PADDED_SIZES = re.compile(r"(sizes\(\d+, \d+, \d+)(?:, 1)+\)")
_ATTEMPT = re.compile(r"(.*?)attempt\(lambda: (.*)\)", re.DOTALL)


@dataclass(eq=False)
class _Call:
    text: str
    defines: set[str]
    uses: set[str]
    was_refused: bool
    settings: list["_Call"] = field(default_factory=list)
    """For a launch: the calls that set its arguments."""


def shorter_scripts(script: str) -> Iterator[str]:
    """Yield forms of a script, shortest first. Any of them may have lost the fault."""
    helpers, _, recorded = script.partition(f"{CALLS}\n")
    try:
        calls = _calls(recorded)
    except SyntaxError:  # The worker died in the midst of a line.
        return
    at = next((n for n, c in enumerate(calls) if c.text.startswith("print(")), len(calls))
    calls, test = calls[:at], calls[at:] or _calls("conclude(False)")
    if "judge_answers" not in test[-1].text:  # That test counts the calls.
        fewest = [] if _INDIRECT.search(recorded) else [(_leading_to(calls, test), True)]
        for kept, is_trimmed in (*fewest, (calls, False)):
            lines = [_plain(call, kept + test, test[-1].text, is_trimmed) for call in kept]
            body = _renamed("\n".join([*lines, "", *(call.text for call in test)]))
            yield f"{_needed_helpers(helpers, body)}\n\n{body}\n"


def _calls(text: str) -> list[_Call]:
    lines, calls = [*text.split("\n"), ""], []
    settings: dict[tuple[str, ...], _Call] = {}
    for node in ast.parse(text).body:
        names = [n for n in ast.walk(node) if isinstance(n, ast.Name) and _MADE.fullmatch(n.id)]
        defines = {name.id for name in names if isinstance(name.ctx, ast.Store)}
        end = node.end_lineno or node.lineno
        source = "\n".join(lines[node.lineno - 1 : end])
        uses = {name.id for name in names} - defines
        calls.append(_Call(source, defines, uses, lines[end].startswith(REFUSED)))
        if found := _SET_ARGUMENT.search(source):
            settings[found.groups()] = calls[-1]
        elif found := _LAUNCH.search(source):
            calls[-1].settings = [call for key, call in settings.items() if key[0] == found[1]]
    return calls


def _leading_to(calls: list[_Call], test: list[_Call]) -> list[_Call]:
    """Return the calls that touch what the test reads, or else what the last real call used."""
    needed = {name for call in test for name in call.uses}
    real = [c for c in calls if not (_WAIT.search(c.text) or _RELEASE.search(c.text))]
    refused = [
        call for call in calls if call.was_refused and "judge_status(0)" not in test[-1].text
    ]
    kept = set() if needed else {*real[-1:], *refused[-1:]}
    # A kernel reads its module's variables without being given them.
    needed.update(*(call.defines for call in calls if "'cuModuleGetGlobal'" in call.text))
    for call in reversed(calls):
        touched = call.uses.union(*(setting.uses for setting in call.settings))
        is_building = re.search(r"'cl(Build|Compile|Set)Program", call.text)
        changed = {name for name in touched if is_building or not name.startswith(_CODE)}
        is_setting = _SET_ARGUMENT.search(call.text) and not any("expect_" in c.text for c in test)
        if call in kept or (needed & (call.defines | changed) and not is_setting):
            kept |= {call, *call.settings}
            needed |= touched | _aliases(calls, touched)
    shorter: list[_Call] = []
    for call in calls:
        is_due = shorter and _WAIT.search(call.text) and not _WAIT.search(shorter[-1].text)
        is_known = call.uses <= {name for earlier in shorter for name in earlier.defines}
        shorter += [call] * bool(call in kept or (is_due and is_known))
    return shorter


def _aliases(calls: list[_Call], names: set[str]) -> set[str]:
    """Return the parts and mappings of these buffers, and the buffers that they are parts of."""
    views = (c for c in calls if re.search(r"get_sub_region|enqueue_map_buffer|bytes_at", c.text))
    return {name for c in views if names & (c.uses | c.defines) for name in c.uses | c.defines}


def _plain(call: _Call, others: list[_Call], test: str, is_trimmed: bool) -> str:
    """Write a call as a person would: with no needless guard, and a source as a text."""
    if call.text.startswith("source"):
        name, _, value = call.text.partition(" = ")
        text = ast.literal_eval(value)
        text = f"{standalone(text, is_cuda=False).rstrip()}\n" if is_trimmed else text
        is_safe = '"""' not in text and text.endswith("\n") and re.fullmatch(r"[\n\t -~]*", text)
        return f'{name} = r"""\n{text}"""' if is_safe else call.text
    if not (found := _ATTEMPT.fullmatch(call.text)) or call.was_refused:
        return call.text
    is_used = any(call.defines & other.uses for other in others)
    target = found[1] if is_used else ""
    expression = _PADDED_SIZES.sub(r"\1)", found[2]) if is_trimmed else found[2]
    is_in_doubt = test == "judge_status(0)"
    return f"{target}accepted(lambda: {expression})" if is_in_doubt else f"{target}{expression}"


def _renamed(body: str) -> str:
    """Name each buffer after the parameter that it is given to, and drop needless numbers."""
    nodes = [
        n for n in ast.walk(ast.parse(body)) if isinstance(n, ast.Name) and _MADE.fullmatch(n.id)
    ]
    made = sorted({node.id for node in nodes if isinstance(node.ctx, ast.Store)})
    wishes = {name: re.sub(r"\d+", "", name) for name in made} | _by_parameter(body)
    names = {old: new for old, new in wishes.items() if [*wishes.values()].count(new) == 1}
    lines = [line.encode() for line in body.split("\n")]
    for node in sorted(nodes, key=lambda node: -node.col_offset):
        line, new = lines[node.lineno - 1], names.get(node.id, node.id).encode()
        lines[node.lineno - 1] = line[: node.col_offset] + new + line[node.end_col_offset :]
    return b"\n".join(lines).decode()


def _by_parameter(body: str) -> dict[str, str]:
    wishes = {}
    for kernel, symbol in re.findall(r"(\w+) = .*'clCreateKernel', \w+, b'(\w+)'", body):
        head = re.search(rf"\bvoid\s+{symbol}\s*\(([^()]*)\)", body)
        parameters = re.findall(r"([A-Za-z_]\w*)\s*(?:,|$)", head[1]) if head else []
        bound = re.findall(rf"'clSetKernelArg', {kernel}, (\d+), \d+, pointer_to\((\w+)\)", body)
        for index, buffer in bound:
            for parameter in parameters[int(index) : int(index) + 1]:
                wishes[buffer] = f"{parameter}_buffer"
                whole = re.search(rf"{buffer} = .*?(\w+)\.get_sub_region", body)
                wishes |= {whole[1]: f"{parameter}_with_guards"} if whole else {}
                memory = whole[1] if whole else buffer
                written = re.findall(rf"copy\(\w+, (?:{memory}|{buffer}), (host\d+)", body)
                read = re.findall(rf"copy\(\w+, (host\d+)[^,]*, (?:{memory}|{buffer})\b", body)
                wishes |= dict.fromkeys(written[:1], f"{parameter}_guards")
                wishes |= dict.fromkeys(written[-1:], f"{parameter}_before")
                wishes |= dict.fromkeys(read, f"{parameter}_after")
    return wishes


def _needed_helpers(helpers: str, body: str) -> str:
    """Leave out the imports, functions and values that nothing uses."""
    lines, kept = helpers.split("\n"), []
    needed = _loaded(ast.parse(body))
    nodes = ast.parse(helpers).body
    for _ in nodes:  # A function may use what is defined after it.
        kept = [node for node in nodes if not (names := _bound(node)) or names & needed]
        needed = needed.union(*map(_loaded, kept))
    text = ""
    for before, node in zip([None, *kept], kept, strict=False):
        is_apart = any(isinstance(n, ast.FunctionDef | ast.ClassDef) for n in (before, node))
        text += "\n" * is_apart + "\n".join(lines[node.lineno - 1 : node.end_lineno]) + "\n"
    return text.rstrip()


def _loaded(node: ast.AST) -> set[str]:
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}


def _bound(node: ast.stmt) -> set[str]:
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return {name}
        case ast.Import(names=[alias]):
            return {alias.asname or alias.name}
        case ast.Assign(targets=[ast.Name(id=name)]):
            return {name}
    return set()
