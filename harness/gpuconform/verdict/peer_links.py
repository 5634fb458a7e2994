"""Links between GPUs that an upgrade took away."""

from collections.abc import Iterator

from gpuconform.report.model import DeviceReport
from gpuconform.report.peers import link_capabilities
from gpuconform.report.verdict import Code, Effect, Reason

_ADVICE = "Compare `nvidia-smi topo -p2p r`, the IOMMU's mode and Fabric Manager on both drivers."


def lost_links(old: DeviceReport, new: DeviceReport) -> Iterator[Reason]:
    """A peer that only one side had says nothing of a link, and is judged as a device."""
    now = link_capabilities(new)
    for key, offered in link_capabilities(old).items():
        if offered and now.get(key) is False:
            message = f"the capability {key.partition('.')[2]} is gone"
            yield Reason(Code.CAPABILITY_LOST, Effect.NO_GO, message, new.device.id, key, _ADVICE)
