"""Physical memory of a CUDA GPU, and its mappings."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from gpuconform.backends import Buffer
from gpuconform.checks import CudaDevice

DESCRIPTOR = "CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR"
READ_WRITE = "CU_MEM_ACCESS_FLAGS_PROT_READWRITE"


class Pages:
    """Physical allocations of the smallest size, which last as long as the stack."""

    def __init__(
        self, cuda: CudaDevice, stack: ExitStack, unit: int = 1, **properties: Any
    ) -> None:
        """Their size and their addresses are also multiples of ``unit``."""
        self._cuda, self._api, self._stack = cuda, cuda.api, stack
        self._location = {"type": "CU_MEM_LOCATION_TYPE_DEVICE", "id": cuda.ordinal}
        properties |= {"type": "CU_MEM_ALLOCATION_TYPE_PINNED", "location": self._location}
        self._properties = cuda.api.struct("CUmemAllocationProp", **properties)
        granule = cuda.api.cuMemGetAllocationGranularity(
            self._properties, "CU_MEM_ALLOC_GRANULARITY_MINIMUM"
        )
        self.nbytes = math.lcm(granule, unit)

    def create(self) -> Any:
        return self.keep(self._api.cuMemCreate(self.nbytes, self._properties, 0))

    def keep(self, handle: Any) -> Any:
        self._stack.callback(self._api.cuMemRelease, handle)
        return handle

    def access_to(self, mapping: Buffer) -> int:
        location = self._api.struct("CUmemLocation", **self._location)
        return int(self._api.cuMemGetAccess(location, mapping))

    @contextmanager
    def mapped(self, handles: Sequence[Any]) -> Iterator[Buffer]:
        api, total = self._api, len(handles) * self.nbytes
        with ExitStack() as stack:
            base = int(api.cuMemAddressReserve(total, self.nbytes, 0, 0))
            stack.callback(api.cuMemAddressFree, base, total)
            for address, handle in zip(
                range(base, base + total, self.nbytes), handles, strict=True
            ):
                api.cuMemMap(address, self.nbytes, 0, handle, 0)
                stack.callback(api.cuMemUnmap, address, self.nbytes)
            access = api.struct("CUmemAccessDesc", location=self._location, flags=READ_WRITE)
            api.cuMemSetAccess(base, total, [access], 1)
            stack.callback(self._cuda.synchronize)
            yield api.buffer_at(base, total)
