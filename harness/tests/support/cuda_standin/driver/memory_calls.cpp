// The copies and fills that name no stream, pitched memory, pools and questions about pointers.
#include "standin.h"

struct CUmemPoolHandle_st {
    std::map<CUdeviceptr, size_t> given;
};

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes)
{
    return cuMemcpyHtoDAsync(to, from, bytes, nullptr);
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes)
{
    return cuMemcpyDtoHAsync(to, from, bytes, nullptr);
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    return cuMemcpyDtoDAsync(to, from, bytes, nullptr);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    return in_context([&] {
        return ptx::is_allocated(to, bytes) ? cuMemcpyHtoDAsync(to, (void *)from, bytes, stream)
                                            : cuMemcpyDtoHAsync((void *)to, from, bytes, stream);
    });
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    return cuMemcpyAsync(to, from, bytes, nullptr);
}

#define FILLS(bits, Value)                                                                         \
    CUresult cuMemsetD##bits(CUdeviceptr to, Value value, size_t count)                            \
    {                                                                                              \
        return cuMemsetD##bits##Async(to, value, count, nullptr);                                  \
    }                                                                                              \
    CUresult cuMemsetD2D##bits(CUdeviceptr to, size_t pitch, Value value, size_t width,            \
                               size_t height)                                                      \
    {                                                                                              \
        return cuMemsetD2D##bits##Async(to, pitch, value, width, height, nullptr);                 \
    }                                                                                              \
    CUresult cuMemsetD2D##bits##Async(CUdeviceptr to, size_t pitch, Value value, size_t width,     \
                                      size_t height, CUstream stream)                              \
    {                                                                                              \
        CUresult status = CUDA_SUCCESS;                                                            \
        for (size_t row = 0; row < height && !status; row++)                                       \
            status = cuMemsetD##bits##Async(to + row * pitch, value, width, stream);               \
        return status;                                                                             \
    }
FILLS(8, unsigned char)
FILLS(16, unsigned short)
FILLS(32, unsigned)

CUresult cuMemAllocPitch(CUdeviceptr *start, size_t *pitch, size_t width, size_t height, unsigned)
{
    *pitch = (width + 511) / 512 * 512;
    return cuMemAlloc(start, *pitch * height);
}

CUresult cuMemGetAddressRange(CUdeviceptr *start, size_t *bytes, CUdeviceptr address)
{
    return succeed([&] { std::tie(*start, *bytes) = extent_of(address); });
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
    if (attribute != CU_POINTER_ATTRIBUTE_MEMORY_TYPE || !ptx::is_allocated(address, 1))
        return CUDA_ERROR_INVALID_VALUE;
    *(unsigned *)value = owner_of(address) < 0 ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    if (!properties->allocType || !properties->location.type)
        return CUDA_ERROR_INVALID_VALUE;
    return succeed([&] { *pool = new CUmemPoolHandle_st; });
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    return succeed([&] { delete pool; });
}

CUresult cuMemPoolTrimTo(CUmemoryPool, size_t) { return CUDA_SUCCESS; }

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *start, size_t bytes, CUmemoryPool pool,
                                 CUstream stream)
{
    CUresult status = cuMemAllocAsync(start, bytes, stream);
    pool->given[*start] = bytes;
    return status;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    if (attribute != CU_MEMPOOL_ATTR_USED_MEM_CURRENT)
        return CUDA_ERROR_NOT_SUPPORTED;
    *(cuuint64_t *)value = 0;
    for (auto [start, bytes] : pool->given)
        *(cuuint64_t *)value += ptx::is_allocated(start, bytes) ? bytes : 0;
    return CUDA_SUCCESS;
}
