// An OpenCL layer under which a CPU driver answers as a GPU's does.
// ANSWER_<query, in hex> holds an answer's bytes, in hex. No buffer may exceed LARGEST_BUFFER.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

static cl_icd_dispatch ours;
static const cl_icd_dispatch *driver;

static bool answer(cl_uint query, size_t room, void *value, size_t *size)
{
    char name[32];
    snprintf(name, sizeof name, "ANSWER_%X", query);
    const char *hex = getenv(name);
    if (!hex)
        return false;
    const size_t length = strlen(hex) / 2;
    for (size_t at = 0; value && at < length && at < room; at++)
        sscanf(hex + 2 * at, "%2hhx", (unsigned char *)value + at);
    if (size)
        *size = length;
    return true;
}

cl_int clGetLayerInfo(cl_layer_info query, size_t, void *value, size_t *size)
{
    if (query != CL_LAYER_API_VERSION)
        return CL_INVALID_VALUE;
    if (value)
        *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
    if (size)
        *size = sizeof(cl_layer_api_version);
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint, const cl_icd_dispatch *next, cl_uint *count, const cl_icd_dispatch **table)
{
    driver = next;
    ours.clGetPlatformInfo = [](cl_platform_id id, cl_uint query, auto... rest) {
        return answer(query, rest...) ? CL_SUCCESS : driver->clGetPlatformInfo(id, query, rest...);
    };
    ours.clGetDeviceInfo = [](cl_device_id id, cl_uint query, auto... rest) {
        return answer(query, rest...) ? CL_SUCCESS : driver->clGetDeviceInfo(id, query, rest...);
    };
    ours.clCreateBuffer = [](cl_context in, cl_mem_flags flags, size_t bytes, void *host, cl_int *status) {
        const char *largest = getenv("LARGEST_BUFFER");
        if (!largest || bytes <= size_t(atoll(largest)))
            return driver->clCreateBuffer(in, flags, bytes, host, status);
        *status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
        return cl_mem();
    };
    *count = sizeof ours / sizeof(void *);
    *table = &ours;
    return CL_SUCCESS;
}

// The loader in pyopencl's wheel wants these two as well, which older headers do not declare.
extern "C" cl_int clInitLayerWithProperties(cl_uint entries, const cl_icd_dispatch *next,
                                            cl_uint *count, const cl_icd_dispatch **table,
                                            const cl_ulong *)
{
    return clInitLayer(entries, next, count, table);
}

extern "C" cl_int clDeinitLayer() { return CL_SUCCESS; }
