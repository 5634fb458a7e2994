// Allocations, copies and fills. Device memory is host memory whose extent is known.
#include <algorithm>
#include <cstring>
#include <random>

#include "standin.h"

namespace {

constexpr std::size_t ALIGNMENT = 512, MOST_POISONED = 1 << 20;

// Never destroyed, as Python may free a buffer while the process exits.
auto &extents = *new std::map<ptx::u64, std::size_t>;
auto &owned = *new std::map<ptx::u64, std::shared_ptr<char>>;
auto &owning_devices = *new std::map<ptx::u64, CUdevice>;
std::size_t used_bytes;

struct {
    ptx::u64 start, end;
} recent[4];

CUresult allocate_into(CUdeviceptr *pointer, size_t bytes)
{
    return in_context([&] {
        if (!bytes)
            return CUDA_ERROR_INVALID_VALUE;
        if (bytes > total_memory() - std::min(used_bytes, total_memory()))
            return CUDA_ERROR_OUT_OF_MEMORY;
        auto memory = ptx::allocate(bytes);
        *pointer = CUdeviceptr(memory.get());
        owned[*pointer] = memory;
        return CUDA_SUCCESS;
    });
}

// Copy, if those of the two addresses that must be on the device are.
CUresult copy(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream,
              std::vector<CUdeviceptr> on_device)
{
    return in_context([&] {
        for (CUdeviceptr address : on_device)
            if (bytes && !ptx::is_allocated(address, bytes))
                return CUDA_ERROR_INVALID_VALUE;
        // Pageable memory is read before the call returns, and written after a wait.
        std::string staged;
        if (!is_capturing(stream) && !ptx::is_allocated(from, bytes))
            staged.assign((const char *)from, bytes);
        submit(stream,
               [=] { memmove((void *)to, staged.empty() ? (void *)from : staged.data(), bytes); });
        return is_capturing(stream) || ptx::is_allocated(to, bytes) ? CUDA_SUCCESS
                                                                    : cuStreamSynchronize(stream);
    });
}

template <class Element> CUresult fill(CUdeviceptr to, Element value, size_t count, CUstream stream)
{
    return in_context([&] {
        if (to % sizeof value || (count && !ptx::is_allocated(to, count * sizeof value)))
            return CUDA_ERROR_INVALID_VALUE;
        return submit(stream, [=] {
            if (sizeof value == 1)
                memset((void *)to, value, count);
            else
                std::fill_n((Element *)to, count, value);
        });
    });
}

}  // namespace

std::shared_ptr<char> ptx::allocate(std::size_t bytes)
{
    char *start = (char *)aligned_alloc(ALIGNMENT, (bytes / ALIGNMENT + 1) * ALIGNMENT);
    memset(start, 0x5b, std::min(bytes, MOST_POISONED));
    extents[u64(start)] = bytes;
    used_bytes += bytes;
    return {start, [bytes](char *start) {
                used_bytes -= bytes;
                extents.erase(u64(start));
                owning_devices.erase(u64(start));
                memset(recent, 0, sizeof recent);
                free(start);
            }};
}

bool ptx::is_allocated(u64 address, std::size_t bytes)
{
    static unsigned turn;
    for (auto &range : recent)
        if (range.start <= address && address < range.end)
            return bytes <= range.end - address;
    auto found = extents.upper_bound(address);
    if (found == extents.begin())
        return false;
    auto [start, size] = *std::prev(found);
    if (address - start >= size)
        return false;
    recent[turn++ % 4] = {start, start + size};
    return is_allocated(address, bytes);
}

void adopt(ptx::u64 start, std::size_t bytes) { extents[start] = bytes; }

void disown(ptx::u64 start)
{
    extents.erase(start);
    memset(recent, 0, sizeof recent);
}

std::pair<ptx::u64, std::size_t> extent_of(ptx::u64 address)
{
    return *std::prev(extents.upper_bound(address));
}

CUdevice owner_of(CUdeviceptr address)
{
    auto found = owning_devices.upper_bound(address);
    if (found == owning_devices.begin())
        return -1;
    auto [start, device] = *std::prev(found);
    return address - start < extents.at(start) ? device : -1;
}

CUresult cuMemAlloc(CUdeviceptr *pointer, size_t bytes)
{
    return in_context([&] {
        CUresult status = allocate_into(pointer, bytes);
        if (!status)
            owning_devices[*pointer] = current_ordinal();
        return status;
    });
}

CUresult cuMemAllocManaged(CUdeviceptr *pointer, size_t bytes, unsigned)
{
    CUresult status = allocate_into(pointer, bytes);
    if (status == CUDA_ERROR_OUT_OF_MEMORY)
        abort();  // The real driver grants it, and the whole GPU may then hang.
    return status;
}

CUresult cuMemAllocAsync(CUdeviceptr *pointer, size_t bytes, CUstream)
{
    return allocate_into(pointer, bytes);
}

CUresult cuMemHostAlloc(void **pointer, size_t bytes, unsigned)
{
    return allocate_into((CUdeviceptr *)pointer, bytes);
}

CUresult cuMemFreeHost(void *pointer) { return cuMemFree(CUdeviceptr(pointer)); }

CUresult cuMemFreeAsync(CUdeviceptr pointer, CUstream stream)
{
    return in_context([&] { return submit(stream, [=] { owned.erase(pointer); }); });
}

CUresult cuMemFree(CUdeviceptr pointer)
{
    cuCtxSynchronize();
    return in_context(
        [&] { return owned.erase(pointer) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE; });
}

CUresult cuMemGetInfo(size_t *free, size_t *total)
{
    return in_context([&] {
        *total = total_memory();
        // Two readings differ, as on a GPU that shares its memory with the host.
        static std::random_device random;
        std::size_t noise = std::size_t(random() % (number_setting("FREE_NOISE_MIB", 2) + 1)) << 20;
        *free = *total - std::min(used_bytes + noise, *total);
        return CUDA_SUCCESS;
    });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
{
    return copy(to, CUdeviceptr(from), bytes, stream, {to});
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    return copy(CUdeviceptr(to), from, bytes, stream, {from});
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    return copy(to, from, bytes, stream, {to, from});
}

#define ROW(side, y, z)                                                                            \
    ((box->side##MemoryType == CU_MEMORYTYPE_HOST ? CUdeviceptr(box->side##Host)                   \
                                                  : box->side##Device) +                           \
     ((box->side##Z + z) * box->side##Height + box->side##Y + y) * box->side##Pitch +              \
     box->side##XInBytes)
#define FITS(side)                                                                                 \
    (box->side##Pitch >= box->side##XInBytes + box->WidthInBytes &&                                \
     box->side##Height >= box->side##Y + box->Height)

CUresult copy_box(const CUDA_MEMCPY3D *box, CUstream stream)
{
    if (!FITS(src) || !FITS(dst))
        return CUDA_ERROR_INVALID_VALUE;
    for (size_t z = 0; z < box->Depth; z++)
        for (size_t y = 0; y < box->Height - (setting("LAST_ROW") == "lost" && y); y++)
            if (CUresult status =
                    copy(ROW(dst, y, z), ROW(src, y, z), box->WidthInBytes, stream, {}))
                return status;
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream)
{
    return fill(to, value, count, stream);
}

CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream)
{
    return fill(to, value, count, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream)
{
    return fill(to, value, count, stream);
}
