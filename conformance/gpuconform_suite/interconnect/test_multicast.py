"""An access to a multicast address reaches the memory that each GPU of the team has bound."""

from contextlib import ExitStack

import numpy as np
import pytest

from gpuconform.backends import Buffer, DriverError
from gpuconform.checks import (
    STANDARD,
    CudaDevice,
    Guarded,
    alone,
    assert_exact,
    clause,
    made_of,
    sized,
    skip_for,
)
from gpuconform_suite.interconnect.peers import data_for, name_of, require_room, selected
from gpuconform_suite.interconnect.programs import MULTICAST
from gpuconform_suite.shared.cuda_features import require_attribute
from gpuconform_suite.shared.cuda_pages import DESCRIPTOR, Pages

pytestmark = [
    STANDARD,
    alone(),
    clause("CUDA Driver API, Multicast Object Management"),
    made_of(MULTICAST),
]


def form_team(
    cuda: CudaDevice, gpus: list[CudaDevice], bound_by: str, stack: ExitStack
) -> tuple[Buffer, list[Buffer]]:
    """Return the multicast mapping on ``cuda``, and each GPU's mapping of its own replica."""
    api, kinds = cuda.api, int(cuda.api.constant(DESCRIPTOR))
    wanted = api.struct(
        "CUmulticastObjectProp", numDevices=len(gpus), handleTypes=kinds, size=2**21
    )
    unit = api.cuMulticastGetGranularity(wanted, "CU_MULTICAST_GRANULARITY_MINIMUM")
    pages = {gpu: Pages(gpu, stack, unit, requestedHandleTypes=DESCRIPTOR) for gpu in gpus}
    wanted.size = nbytes = pages[cuda].nbytes
    team = pages[cuda].keep(api.cuMulticastCreate(wanted))
    for gpu in gpus:  # A binding or a mapping waits until all are added.
        gpu.api.cuMulticastAddDevice(team, gpu.handle)
    replicas = []
    for gpu in gpus:
        memory = pages[gpu].create()
        replicas.append(stack.enter_context(pages[gpu].mapped([memory])))
        if bound_by == "handle":
            gpu.api.cuMulticastBindMem(team, 0, memory, 0, nbytes, 0)
        else:
            gpu.api.cuMulticastBindAddr(team, 0, replicas[-1], nbytes, 0)
        stack.callback(gpu.api.cuMulticastUnbind, team, gpu.handle, 0, nbytes)
    return stack.enter_context(pages[cuda].mapped([team])), replicas


@pytest.mark.parametrize("bound_by", ["handle", "address"])
def test_multicast(cuda: CudaDevice, bound_by: str) -> None:
    """The switches and their fabric manager decide whether a team can be formed.

    NVIDIA's drivers tell of a refusal there with several errors, so any is a skip. A gate is NO-GO
    where the old driver formed the team.
    """
    gpus, count = selected(cuda), sized(cuda, 2**16, interpreter=64) + 3
    for gpu in gpus:
        require_attribute(gpu, "MULTICAST_SUPPORTED", "HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED")
    require_room(cuda, *gpus)
    held = [data_for(gpu, cuda, 4 * count).view(np.uint32) for gpu in gpus]
    total = np.sum(held, axis=0, dtype=np.uint32)
    with ExitStack() as stack:
        try:
            team, replicas = form_team(cuda, gpus, bound_by, stack)
        except DriverError as error:
            if error.sticky:
                raise
            skip_for(f"a system that forms a multicast team ({error})")
        for gpu, replica, own in zip(gpus, replicas, held, strict=True):
            replica.write(own)
            gpu.synchronize()
        sums = Guarded(cuda, np.uint32, count)
        for name, expected in (
            ("sum_replicas", held),
            ("add_to_replicas", [own + total for own in held]),
            ("store_to_replicas", [total] * len(gpus)),
        ):
            cuda.kernel(MULTICAST, name).launch_over(count, team, sums.buffer, np.uint32(count))
            assert_exact(sums.read(), total, "the sums of the replicas")
            for gpu, replica, words in zip(gpus, replicas, expected, strict=True):
                what = f"the replica of {name_of(gpu)} after {name}"
                assert_exact(replica.read(np.uint32, count), words, what)
