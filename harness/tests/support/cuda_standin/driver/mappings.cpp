// Memory that is mapped: by its handle, from another process, or from the host.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "standin.h"

namespace mappings {

constexpr std::size_t PAGE = 4096;
constexpr int READ_WRITE = PROT_READ | PROT_WRITE;

// What a handle tells another process: where the pages lie, and the allocation within them.
struct Export {
    int process, descriptor;
    std::size_t offset, bytes;
};

auto &devices = *new std::map<CUmemGenericAllocationHandle, CUdevice>;
auto &handles = *new std::map<CUdeviceptr, CUmemGenericAllocationHandle>;
auto &read_mostly = *new std::map<CUdeviceptr, bool>;

CUresult unless(bool failed) { return failed ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS; }

}  // namespace mappings

Physical physical_of(CUmemGenericAllocationHandle handle)
{
    return mappings::devices.contains(handle) ? Physical{handle, mappings::devices[handle]}
                                              : Physical{};
}

Physical physical_at(CUdeviceptr start)
{
    return mappings::handles.contains(start) ? physical_of(mappings::handles[start]) : Physical{};
}

CUresult cuMemGetAllocationGranularity(size_t *bytes, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags)
{
    *bytes = GRANULE;
    return mappings::unless(properties->type != CU_MEM_ALLOCATION_TYPE_PINNED ||
                            properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE);
}

// A handle is a file descriptor.
CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                     const CUmemAllocationProp *properties, unsigned long long)
{
    *handle = memfd_create("stand-in", MFD_CLOEXEC);
    mappings::devices[*handle] = properties->location.id;
    return mappings::unless(bytes % GRANULE || ftruncate(*handle, bytes));
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    mappings::devices.erase(handle);
    release_multicast(handle);
    return mappings::unless(close(handle));
}

CUresult cuMemExportToShareableHandle(void *descriptor, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType, unsigned long long)
{
    return mappings::unless((*(int *)descriptor = dup(handle)) < 0);
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *descriptor,
                                        CUmemAllocationHandleType)
{
    return mappings::unless(int(*handle = dup(std::intptr_t(descriptor))) < 0);
}

CUresult cuMemAddressReserve(CUdeviceptr *start, size_t bytes, size_t, CUdeviceptr,
                             unsigned long long)
{
    *start = CUdeviceptr(mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr start, size_t bytes)
{
    return mappings::unless(munmap((void *)start, bytes));
}

CUresult cuMemMap(CUdeviceptr start, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long)
{
    map_multicast(start, mappings::handles[start] = handle);
    void *at = mmap((void *)start, bytes, PROT_NONE, MAP_SHARED | MAP_FIXED, handle, offset);
    return mappings::unless(at == MAP_FAILED);
}

CUresult cuMemUnmap(CUdeviceptr start, size_t bytes)
{
    return succeed([&] {
        disown(start);
        mprotect((void *)start, bytes, PROT_NONE);
    });
}

CUresult cuMemSetAccess(CUdeviceptr start, size_t bytes, const CUmemAccessDesc *access, size_t)
{
    return in_context([&] {
        adopt(start, bytes);
        return mappings::unless(access->flags != CU_MEM_ACCESS_FLAGS_PROT_READWRITE ||
                                mprotect((void *)start, bytes, mappings::READ_WRITE));
    });
}

CUresult cuMemGetAccess(unsigned long long *flags, const CUmemLocation *, CUdeviceptr address)
{
    return succeed([&] { *flags = ptx::is_allocated(address, 1) ? 3 : 0; });
}

// The allocation's pages move into a file, which the other process opens through /proc.
CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr start)
{
    cuCtxSynchronize();
    mappings::Export shared{getpid(), memfd_create("stand-in", MFD_CLOEXEC), start % mappings::PAGE,
                            extent_of(start).second};
    memcpy(handle, &shared, sizeof shared);
    void *pages = (char *)start - shared.offset;
    size_t bytes = (shared.offset + shared.bytes + mappings::PAGE - 1) & -mappings::PAGE;
    return mappings::unless(write(shared.descriptor, pages, bytes) != ssize_t(bytes) ||
                            mmap(pages, bytes, mappings::READ_WRITE, MAP_SHARED | MAP_FIXED,
                                 shared.descriptor, 0) == MAP_FAILED);
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *start, CUipcMemHandle handle, unsigned flags)
{
    mappings::Export shared;
    memcpy(&shared, &handle, sizeof shared);
    auto path =
        "/proc/" + std::to_string(shared.process) + "/fd/" + std::to_string(shared.descriptor);
    int file = open(path.c_str(), O_RDWR);
    void *pages = mmap(0, shared.offset + shared.bytes, mappings::READ_WRITE, MAP_SHARED, file, 0);
    close(file);
    adopt(*start = CUdeviceptr(pages) + shared.offset, shared.bytes);
    return mappings::unless(pages == MAP_FAILED || flags != CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
}

CUresult cuIpcCloseMemHandle(CUdeviceptr start)
{
    return succeed([&] { disown(start); });
}

// No other process can make this one's commands run, so an event is reached when it is exported.
CUresult cuIpcGetEventHandle(CUipcEventHandle *, CUevent event)
{
    return cuEventSynchronize(event);
}

CUresult cuIpcOpenEventHandle(CUevent *event, CUipcEventHandle) { return cuEventCreate(event, 0); }

CUresult cuMemHostRegister(void *start, size_t bytes, unsigned)
{
    return succeed([&] { adopt(ptx::u64(start), bytes); });
}

CUresult cuMemHostUnregister(void *start)
{
    return succeed([&] { disown(ptx::u64(start)); });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *pointer, void *host, unsigned)
{
    return mappings::unless(!ptx::is_allocated(*pointer = CUdeviceptr(host), 1));
}

CUresult cuMemAdvise(CUdeviceptr start, size_t bytes, CUmem_advise advice, CUmemLocation where)
{
    mappings::read_mostly[start] = advice == CU_MEM_ADVISE_SET_READ_MOSTLY;
    return mappings::unless(!where.type || !ptx::is_allocated(start, bytes));
}

CUresult cuMemPrefetchAsync(CUdeviceptr start, size_t bytes, CUmemLocation where, unsigned flags,
                            CUstream)
{
    return mappings::unless(flags || !where.type || !ptx::is_allocated(start, bytes));
}

CUresult cuMemRangeGetAttribute(void *value, size_t bytes, CUmem_range_attribute attribute,
                                CUdeviceptr start, size_t)
{
    *(int *)value = mappings::read_mostly[start];
    return mappings::unless(bytes != 4 || attribute != CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY);
}
