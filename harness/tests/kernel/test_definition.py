from dataclasses import dataclass, replace
from types import SimpleNamespace

import pytest

from gpuconform.kernel import KernelDefinition, KernelError, Kind, LocalMemory, Parameter
from gpuconform.loader import Source
from gpuconform_suite.arguments.declarations import DECLARED


@dataclass(eq=False)
class Place:
    parent: "Place | None" = None


def function(signature=DECLARED):
    return SimpleNamespace(device=Place(), signature=signature)


def status_of(call, *arguments):
    with pytest.raises(KernelError) as refusal:
        call(*arguments)
    return refusal.value.status


def test_a_sub_device_inherits_from_its_nearest_ancestor():
    root = function()
    definition = KernelDefinition("k").add_function(root)
    assert definition.function_for(Place(Place(root.device))) is root
    assert status_of(definition.function_for, Place()) == -45


@pytest.mark.parametrize("change", [{"width": 2}, {"space": None}, {"kind": Kind.FLOAT}])
def test_devices_must_agree_in_width_space_and_kind(change):
    definition = KernelDefinition("k").add_function(function(DECLARED[:1]))
    definition.add_function(function((replace(DECLARED[0], name="other"),)))
    assert status_of(definition.add_function, function((replace(DECLARED[0], **change),))) == -47
    assert status_of(definition.add_function, function(DECLARED[:2])) == -47


def test_an_invalid_type_is_refused():
    assert (
        status_of(KernelDefinition("k").add_function, function((Parameter(Kind.INVALID),))) == -47
    )


def test_queries_that_have_no_answer():
    untold = (Parameter(),)
    definition = KernelDefinition("k").add_function(function(untold)).add_function(function(untold))
    assert [status_of(definition.arg_info, index) for index in (0, 1)] == [-19, -49]
    assert [status_of(definition.resources, device) for device in (None, Place())] == [-33, -33]


def test_resources_count_local_arguments(opencl):
    source = Source("KERNEL void k(LOCAL int *scratch) { *scratch = 1; }")
    definition = KernelDefinition("k").add_function(opencl.kernel(source, "k"))
    definition.arguments.set(0, LocalMemory(512))
    assert definition.resources().local_bytes >= 512
    assert definition.arg_info(0).name == "scratch"
