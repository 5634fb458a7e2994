import numpy as np
import pytest

from gpuconform.backends import DriverError
from gpuconform.device import Dim3, Launch, LaunchError
from gpuconform.errors import InputError
from gpuconform.kernel import ArgumentError, LocalMemory
from gpuconform.loader import MultiKernelLoaderSpec, Source, SpecError

SOURCE = Source("""
KERNEL GROUP_SIZE(4, 1, 1) void last_lane(GLOBAL float *out, float3 lanes, LOCAL float *unused)
{ out[get_global_id(0)] = lanes.z; }
""")
LANES = np.array([1, 2, 3, 0], np.float32)


@pytest.fixture
def kernel(opencl):
    return opencl.load(opencl.spec_for(SOURCE, "last_lane"))


def test_a_required_group_is_used(opencl, kernel):
    out = opencl.allocate(32)
    kernel.launch_over(7, out, LANES, LocalMemory(4))
    assert out.read(np.float32).tolist() == [3] * 8
    with pytest.raises(LaunchError, match="requires groups"):
        kernel.enqueue(Launch(Dim3(1), Dim3(2)))


def test_what_the_driver_would_accept_or_crash_on_is_refused(opencl, kernel):
    out = opencl.allocate(16)
    with pytest.raises(ArgumentError, match="is not set"):
        kernel.enqueue(Launch(Dim3(1), Dim3(4)))
    with pytest.raises(ArgumentError, match="takes 16 bytes, not 12"):
        kernel.set_argument(1, LANES[:3])
    with pytest.raises(LaunchError, match="bytes of local memory"):
        kernel.launch_over(4, out, LANES, LocalMemory(2**30))
    kernel.set_argument(2, LocalMemory(4))
    out.release()
    for use in (out.read, lambda: kernel.enqueue(Launch(Dim3(1), Dim3(4)))):
        with pytest.raises(InputError, match="released"):
            use()


def test_a_failing_slot_falls_back_and_says_so(opencl, tmp_path):
    path = tmp_path / "k.ocl"
    spec = MultiKernelLoaderSpec("last_lane", 3).add_opencl_text_in_memory("nonsense")
    with pytest.raises(SpecError, match=r"(?s)cannot read.*in memory failed.*BUILD_PROGRAM"):
        opencl.load(spec.add_opencl_text_on_disk(path))
    path.write_text(SOURCE.full_text)
    assert opencl.load(spec).origin.startswith(f"OpenCL text on disk ({path}); OpenCL text in")


def test_specs_that_cannot_load(opencl):
    with pytest.raises(SpecError, match="takes 3 arguments, not 2"):
        opencl.load(
            MultiKernelLoaderSpec("last_lane", 2).add_opencl_text_in_memory(SOURCE.full_text)
        )
    with pytest.raises(SpecError, match="no program that suits"):
        opencl.load(MultiKernelLoaderSpec("k").add_cuda_ptx_in_memory("ptx"))
    with pytest.raises(DriverError, match="undeclared"):
        opencl.kernel(Source("KERNEL void k(GLOBAL int *out) { *out = nothing; }"), "k")


def test_equal_content_shares_a_program(opencl, kernel):
    assert (
        opencl.load(opencl.spec_for(Source(f"{SOURCE.text}"), "last_lane")).program
        is kernel.program
    )


def test_upload_never_guesses_the_order_of_an_array(opencl):
    rows = np.arange(12, dtype=np.uint8).reshape(3, 4)
    assert opencl.upload(rows[:2, :2]).read().tolist() == [0, 1, 4, 5]
    for array in (rows.T, np.asfortranarray(rows), np.asfortranarray(rows)[:2]):
        with pytest.raises(InputError, match="by columns"):
            opencl.upload(array)


def test_a_launch_sets_what_may_have_changed_since_the_last(opencl, kernel):
    outs, lanes, local = [opencl.allocate(16) for _ in range(2)], LANES.copy(), LocalMemory(4)

    def launched(out):
        kernel.launch_over(4, out, lanes, local)
        return out.read(np.float32)[0]

    assert [launched(outs[0]), launched(outs[1])] == [3, 3]
    lanes[2] = 5
    assert launched(outs[1]) == 5
    behind_its_back, lanes[2] = kernel.unvalidated, 6
    for _ in range(2):
        outs[1].fill(b"\0")
        behind_its_back.set_arg(0, 8, outs[0])
        assert launched(outs[1]) == 6
    outs[1].release()
    with pytest.raises(InputError, match="released"):
        launched(outs[1])
