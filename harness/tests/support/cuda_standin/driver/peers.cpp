// The links between GPUs: which exist, which are enabled, and what crosses them.
#include <cstring>
#include <set>

#include "standin.h"

namespace {

auto &enabled_links = *new std::set<std::pair<CUdevice, CUdevice>>;

// STANDIN_LINK_<lower>_<higher>, or else STANDIN_LINKS: nvlink, pcie, none or corrupt.
std::string link_between(CUdevice device, CUdevice peer)
{
    if (device == peer || !setting("MIG").empty())
        return "none";
    int one = machine_index(device), other = machine_index(peer);
    std::string pair =
        std::to_string(std::min(one, other)) + "_" + std::to_string(std::max(one, other));
    return setting("LINK_" + pair, setting("LINKS", "nvlink"));
}

}  // namespace

bool reaches_arguments(const ptx::Function &kernel, const ptx::Launch &launch)
{
    for (const ptx::Parameter &parameter : kernel.parameters) {
        CUdeviceptr address = 0;
        if (parameter.bytes == sizeof address)
            memcpy(&address, &launch.parameters[parameter.offset], sizeof address);
        CUdevice owner = owner_of(address);
        if (owner >= 0 && owner != current_ordinal() &&
            !enabled_links.contains({current_ordinal(), owner}))
            return false;
    }
    return true;
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer)
{
    for (CUdevice each : {device, peer})
        if (CUresult status = cuDeviceGet(&each, each))
            return status;
    REQUIRE(can);
    *can = link_between(device, peer) != "none";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetP2PAttribute(int *value, CUdevice_P2PAttribute attribute, CUdevice device,
                                 CUdevice peer)
{
    if (device == peer || cuDeviceCanAccessPeer(value, device, peer))
        return CUDA_ERROR_INVALID_DEVICE;
    if (attribute == CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED)
        *value = link_between(device, peer) == "nvlink";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetP2PAtomicCapabilities(unsigned *, const CUatomicOperation *, unsigned,
                                          CUdevice device, CUdevice peer)
{
    int can;
    REFUSE_UNLESS(device != peer && !cuDeviceCanAccessPeer(&can, device, peer), INVALID_DEVICE);
    return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
    return in_context([&] {
        REFUSE_UNLESS(peer, INVALID_CONTEXT);
        REQUIRE(!flags);
        if (link_between(current_ordinal(), ordinal_of(peer)) == "none")
            return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
        bool is_new = enabled_links.emplace(current_ordinal(), ordinal_of(peer)).second;
        return is_new ? CUDA_SUCCESS : CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
    });
}

CUresult cuCtxDisablePeerAccess(CUcontext peer)
{
    return in_context([&] {
        REFUSE_UNLESS(peer, INVALID_CONTEXT);
        bool was_enabled = enabled_links.erase({current_ordinal(), ordinal_of(peer)});
        return was_enabled ? CUDA_SUCCESS : CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
    });
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext target, CUdeviceptr from, CUcontext source,
                           size_t bytes, CUstream stream)
{
    return in_context([&] {
        CUdevice receiver = ordinal_of(target), sender = ordinal_of(source);
        CUresult status = cuMemcpyDtoDAsync(to, from, bytes, stream);
        bool is_direct = enabled_links.contains({sender, receiver}) ||
                         enabled_links.contains({receiver, sender});
        if (!status && bytes && is_direct && link_between(sender, receiver) == "corrupt")
            submit(stream, [=] { ((char *)to)[bytes / 2] += 1; });
        return status;
    });
}
