// Names of statuses, the properties of streams, and launches with attributes.
#include <algorithm>

#include "standin.h"

namespace execution {

struct StreamProperties {
    unsigned flags;
    int priority;
};

auto &properties = *new std::map<CUstream, StreamProperties>;

int resident_blocks(int threads, size_t shared)
{
    int by_threads = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR) / threads;
    int bytes = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
    return std::min({by_threads, bytes / int(shared + 1024), 32});
}

template <class T> CUresult write_value(CUstream stream, CUdeviceptr address, T value)
{
    return succeed([&] { submit(stream, [=] { *(T *)address = value; }); });
}

// Commands run only when something waits for them, so the writer has to be run first.
template <class T> CUresult wait_value(CUdeviceptr address, T value)
{
    cuCtxSynchronize();
    return *(T *)address >= value ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
}

}  // namespace execution

CUresult cuGetErrorName(CUresult status, const char **name)
{
    static const std::map<int, const char *> names{{0, "CUDA_SUCCESS"},
                                                   {1, "CUDA_ERROR_INVALID_VALUE"},
                                                   {2, "CUDA_ERROR_OUT_OF_MEMORY"},
                                                   {700, "CUDA_ERROR_ILLEGAL_ADDRESS"}};
    *name = names.contains(status) ? names.at(status) : nullptr;
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult status, const char **text)
{
    return cuGetErrorName(status, text);
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority)
{
    return succeed([&] {
        cuStreamCreate(stream, flags);
        priority = std::clamp(priority, GREATEST_PRIORITY, 0);
        execution::properties[*stream] = {flags, priority};
    });
}

CUresult cuStreamGetPriority(CUstream stream, int *priority)
{
    return succeed([&] { *priority = execution::properties.at(stream).priority; });
}

CUresult cuStreamGetFlags(CUstream stream, unsigned *flags)
{
    return succeed([&] { *flags = execution::properties.at(stream).flags; });
}

CUresult cuStreamQuery(CUstream stream) { return cuStreamSynchronize(stream); }

CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback callback, void *data, unsigned)
{
    return succeed([&] { submit(stream, [=] { callback(stream, CUDA_SUCCESS, data); }); });
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned)
{
    return execution::write_value(stream, address, value);
}

CUresult cuStreamWriteValue64(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned)
{
    return execution::write_value(stream, address, value);
}

CUresult cuStreamWaitValue32(CUstream, CUdeviceptr address, cuuint32_t value, unsigned)
{
    return execution::wait_value(address, value);
}

CUresult cuStreamWaitValue64(CUstream, CUdeviceptr address, cuuint64_t value, unsigned)
{
    return execution::wait_value(address, value);
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction, int threads,
                                                     size_t shared)
{
    return succeed([&] { *blocks = execution::resident_blocks(threads, shared); });
}

CUresult cuOccupancyMaxPotentialBlockSize(int *blocks, int *threads, CUfunction function,
                                          CUoccupancyB2DSize, size_t, int)
{
    *blocks = device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    return cuFuncGetAttribute(threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function);
}

// Blocks run one after another, so a cluster or a cooperating grid works only with one.
CUresult cuOccupancyMaxPotentialClusterSize(int *blocks, CUfunction, const CUlaunchConfig *)
{
    return succeed([&] { *blocks = 1; });
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned x, unsigned y, unsigned z,
                                   unsigned shared, CUstream stream, void **arguments)
{
    unsigned most = execution::resident_blocks(x * y * z, shared) *
                    device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    if (grid_x * grid_y * grid_z > most)
        return CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
    return cuLaunchKernel(function, grid_x, grid_y, grid_z, x, y, z, shared, stream, arguments, 0);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *c, CUfunction function, void **arguments, void **)
{
    for (auto attribute = c->attrs; attribute < c->attrs + c->numAttrs; attribute++) {
        auto [x, y, z] = attribute->value.clusterDim;
        if (attribute->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION && x * y * z != 1)
            return CUDA_ERROR_INVALID_CLUSTER_SIZE;
    }
    return cuLaunchKernel(function, c->gridDimX, c->gridDimY, c->gridDimZ, c->blockDimX,
                          c->blockDimY, c->blockDimZ, c->sharedMemBytes, c->hStream, arguments, 0);
}
