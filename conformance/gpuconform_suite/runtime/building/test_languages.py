"""What a device advertises can be used in each version of OpenCL C that it claims."""

from collections.abc import Sequence
from functools import cache, partial

import msgspec
import pytest

from gpuconform.backends import DriverError
from gpuconform.checks import (
    STANDARD,
    OpenCLDevice,
    assert_equal,
    clause,
    current_device,
    made_of,
    skip_for,
    sub_case,
)
from gpuconform_fixtures import kernel_text
from gpuconform_suite.shared.foreseen import rehearse
from gpuconform_suite.shared.opencl import Version, languages
from gpuconform_suite.shared.opencl_work import results_of


class Use(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    code: str = ""
    value: int | None = None
    kernels: str = ""
    since: Version = (1, 1)
    also: tuple[str, ...] = ()
    macro: bool = True
    apart: bool = False

    @property
    def program(self) -> object:
        """Uses for which this is equal are built together."""
        return self.code if self.apart else (self.value is None, bool(self.kernels))

    def content(self) -> tuple[str, str]:
        return self.code, self.kernels


USES = msgspec.toml.decode(kernel_text("runtime/optional_built_ins.toml"), type=dict[str, Use])
HEAD = """
#define RELAXED memory_order_relaxed, memory_scope_work_group
kernel void k(global uint *out) {
    local uint2 storage[1];
    local uint *tile = (local uint *)storage;
    global uint *cell = out;
    uint one = get_global_size(0), x;
    out[2] = LANGUAGE;
"""
_FIRST_RESULT = 3

pytestmark = [STANDARD, clause("OpenCL C, Optional Functionality"), made_of(HEAD)]


def applies(device: OpenCLDevice, name: str, language: Version) -> bool:
    """OpenCL C 2.0 has every feature that 3.0 made optional."""
    implied = ("core", "__opencl_c_") if language == (2, 0) else ("core",)
    wanted = (each for each in (name, *USES[name].also) if not each.startswith(implied))
    return language >= USES[name].since and device.capabilities.issuperset(wanted)


def program_text(names: Sequence[str], language: Version) -> str:
    enabled = (name for name in names if name.startswith("cl_"))
    lines = [f"#pragma OPENCL EXTENSION {name} : enable" for name in enabled]
    lines.append(f"#define LANGUAGE {'__OPENCL_C_VERSION__' if language > (1, 1) else 110}")
    lines += [*(USES[name].kernels for name in names), HEAD]
    for at, name in enumerate(names):
        place = _FIRST_RESULT + 2 * at
        lines.append("x = 0; cell[0] = tile[0] = 10; cell[1] = tile[1] = 0;")
        lines.append(f"{{ {USES[name].code} }} out[{place}] = x; out[{place + 1}] = 0;")
        lines.append(f"#ifdef {name}\nout[{place + 1}] = 1;\n#endif")
    return "\n".join([*lines, "}"])


@cache
def results(
    device: OpenCLDevice, language: Version, names: tuple[str, ...]
) -> dict[str, list[int] | DriverError | None]:
    """Return the language, value and macro of each use that runs. They try to share a program."""
    api = device.api
    try:
        program = api.program(program_text(names, language))
        api.build(program, "-cl-std=CL{}.{}".format(*language))
    except DriverError as error:
        if len(names) == 1:
            return {names[0]: error}
        half = len(names) // 2
        return results(device, language, names[:half]) | results(device, language, names[half:])
    if USES[names[0]].value is None:
        return dict.fromkeys(names)
    words = results_of(api, program, count=_FIRST_RESULT + 2 * len(names))
    return {name: [words[2], *words[_FIRST_RESULT + 2 * at :][:2]] for at, name in enumerate(names)}


def _run_alone(name: str, language: Version) -> None:
    results(current_device(), language, (name,))


@pytest.mark.parametrize(("name", "use"), USES.items(), ids=[n.lstrip("_") for n in USES])
def test_built_ins_of(opencl: OpenCLDevice, name: str, use: Use) -> None:
    def check(language: Version) -> None:
        alike = (each for each in USES if USES[each].program == use.program)
        together = tuple(each for each in alike if applies(opencl, each, language))
        if isinstance(found := results(opencl, language, together)[name], DriverError):
            raise found
        if found is None:
            return
        version, value, has_macro = found
        assert_equal(value, use.value, "the result")
        if name == "core":
            assert_equal(version, 100 * language[0] + 10 * language[1], "__OPENCL_C_VERSION__")
        if use.macro and (name.startswith("cl_") or language >= (3, 0)):
            assert_equal(bool(has_macro), True, f"the macro {name} is defined")

    claimed = [language for language in languages(opencl) if applies(opencl, name, language)]
    if claimed and use.apart:
        rehearse(
            partial(_run_alone, name, claimed[-1]), partial(_run_alone, "core", (1, 1)), seconds=3
        )
    for language in claimed or skip_for("OpenCL C 2.0" if name.startswith("core") else name):
        sub_case("OpenCL C {}.{}".format(*language), check, language)
