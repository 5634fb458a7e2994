// Multicast objects: a team of GPUs, each with a replica of the memory.
#include <sys/mman.h>

#include <set>

#include "standin.h"

namespace multicast {

struct Team {
    CUmulticastObjectProp properties;
    std::set<CUdevice> devices;
    std::map<CUdevice, char *> replicas;
};

// By their handles, which are file descriptors like an allocation's, and by their addresses.
auto &teams = *new std::map<CUmemGenericAllocationHandle, std::shared_ptr<Team>>;
auto &mapped = *new std::map<CUdeviceptr, std::shared_ptr<Team>>;

CUresult if_supported(const std::function<CUresult()> &body)
{
    REQUIRE_INITIALISED();
    return device_attribute(CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED) ? body()
                                                                     : CUDA_ERROR_NOT_SUPPORTED;
}

CUresult with_team(CUmemGenericAllocationHandle handle, CUdevice device,
                   const std::function<CUresult(Team &)> &body)
{
    return if_supported([&] {
        if (CUresult status = cuDeviceGet(&device, device))
            return status;
        REQUIRE(teams.contains(handle));
        return body(*teams[handle]);
    });
}

void await_all(const Team &team)
{
    if (team.devices.size() < team.properties.numDevices)
        abort();  // The real driver would wait for the others for ever.
}

// Only the whole object can be bound.
CUresult bind(CUmemGenericAllocationHandle handle, size_t offset, Physical memory, size_t bytes,
              unsigned long long flags)
{
    return with_team(handle, 0, [&](Team &team) {
        await_all(team);
        if (int status = number_setting("MULTICAST_BIND", 0))
            return CUresult(status);
        REQUIRE(!offset && !flags && bytes == team.properties.size);
        REQUIRE(team.devices.contains(memory.device));
        void *pages = mmap(0, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, memory.handle, 0);
        REQUIRE(pages != MAP_FAILED);
        team.replicas[memory.device] = (char *)pages;
        return CUDA_SUCCESS;
    });
}

}  // namespace multicast

void map_multicast(CUdeviceptr start, CUmemGenericAllocationHandle handle)
{
    multicast::mapped.erase(start);
    if (multicast::teams.contains(handle))
        multicast::await_all(*(multicast::mapped[start] = multicast::teams[handle]));
}

void release_multicast(CUmemGenericAllocationHandle handle) { multicast::teams.erase(handle); }

std::vector<char *> ptx::replicas_of(u64 address)
{
    u64 start = extent_of(address).first;
    if (!multicast::mapped.contains(start))
        throw Fault{CUDA_ERROR_ILLEGAL_ADDRESS, "multimem on an address that is not multicast"};
    std::vector<char *> found;
    for (auto [device, pages] : multicast::mapped[start]->replicas)
        if (setting("MULTICAST_PEERS") != "lost" || device == current_ordinal())
            found.push_back(pages + (address - start));
    return found;
}

CUresult cuMulticastGetGranularity(size_t *bytes, const CUmulticastObjectProp *,
                                   CUmulticastGranularity_flags option)
{
    return multicast::if_supported([&] {
        REQUIRE(option <= CU_MULTICAST_GRANULARITY_RECOMMENDED);
        *bytes = GRANULE << (option == CU_MULTICAST_GRANULARITY_MINIMUM ? 1 : 8);
        return CUDA_SUCCESS;
    });
}

CUresult cuMulticastCreate(CUmemGenericAllocationHandle *handle, const CUmulticastObjectProp *p)
{
    return multicast::if_supported([&] {
        REQUIRE(p->numDevices > 1 && p->size && p->size % (2 * GRANULE) == 0 && !p->flags);
        *handle = memfd_create("stand-in", MFD_CLOEXEC);
        multicast::teams[*handle].reset(new multicast::Team{*p});
        return CUDA_SUCCESS;
    });
}

CUresult cuMulticastAddDevice(CUmemGenericAllocationHandle handle, CUdevice device)
{
    return multicast::with_team(handle, device, [&](multicast::Team &team) {
        REQUIRE(team.devices.size() < team.properties.numDevices);
        REQUIRE(team.devices.insert(device).second);
        return CUDA_SUCCESS;
    });
}

CUresult cuMulticastBindMem(CUmemGenericAllocationHandle handle, size_t offset,
                            CUmemGenericAllocationHandle memory, size_t memory_offset, size_t bytes,
                            unsigned long long flags)
{
    return multicast::bind(handle, offset | memory_offset, physical_of(memory), bytes, flags);
}

CUresult cuMulticastBindAddr(CUmemGenericAllocationHandle handle, size_t offset,
                             CUdeviceptr address, size_t bytes, unsigned long long flags)
{
    return multicast::bind(handle, offset, physical_at(address), bytes, flags);
}

CUresult cuMulticastUnbind(CUmemGenericAllocationHandle handle, CUdevice device, size_t offset,
                           size_t bytes)
{
    return multicast::with_team(handle, device, [&](multicast::Team &team) {
        REQUIRE(!offset && bytes == team.properties.size && team.replicas.contains(device));
        munmap(team.replicas.extract(device).mapped(), bytes);
        return CUDA_SUCCESS;
    });
}
