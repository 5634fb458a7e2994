// The loader's entry points, and the hooks that several faults share.
#include "layer.h"

#include <cstdio>
#include <cstdlib>
#include <sstream>

cl_icd_dispatch driver, faulty;

static std::map<std::string, void (*)()> &faults()
{
    static std::map<std::string, void (*)()> registered;
    return registered;
}

Fault::Fault(const char *name, void (*install)()) { faults()[name] = install; }

void alter_launches(void (*alter)(Launch &))
{
    static auto chosen = alter;
    faulty.clEnqueueNDRangeKernel = [](cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                                       const size_t *offset, const size_t *global,
                                       const size_t *local, EVENTS) {
        if (rank < 1 || rank > 3 || !global)
            return driver.clEnqueueNDRangeKernel(queue, kernel, rank, offset, global, local,
                                                 PASS_EVENTS);
        auto axes = [&](const size_t *sizes) { return std::vector(sizes, sizes + (sizes ? rank : 0)); };
        auto pointer = [](auto &sizes) { return sizes.empty() ? nullptr : sizes.data(); };
        Launch launch{queue, kernel, axes(offset), axes(global), axes(local)};
        chosen(launch);
        if (launch.dropped) return driver.clEnqueueMarkerWithWaitList(queue, PASS_EVENTS);
        return driver.clEnqueueNDRangeKernel(queue, kernel, rank, pointer(launch.offset),
                                             launch.global.data(), pointer(launch.local), PASS_EVENTS);
    };
}

void alter_arguments(void (*alter)(cl_kernel, cl_uint, std::vector<unsigned char> &))
{
    static auto chosen = alter;
    faulty.clSetKernelArg = [](cl_kernel kernel, cl_uint index, size_t size, const void *value) {
        if (!value || !size) return driver.clSetKernelArg(kernel, index, size, value);
        std::vector bytes((const unsigned char *)value, (const unsigned char *)value + size);
        chosen(kernel, index, bytes);
        return driver.clSetKernelArg(kernel, index, bytes.size(), bytes.data());
    };
}

void alter_device_info(void (*alter)(cl_device_info, void *))
{
    static auto chosen = alter;
    faulty.clGetDeviceInfo = [](cl_device_id device, cl_device_info name, size_t size, void *value,
                                size_t *needed) {
        cl_int status = driver.clGetDeviceInfo(device, name, size, value, needed);
        if (status == CL_SUCCESS && value) chosen(name, value);
        return status;
    };
}

extern "C" {

cl_int clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *needed)
{
    const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    if (name != CL_LAYER_API_VERSION || (value && size < sizeof version)) return CL_INVALID_VALUE;
    if (value) memcpy(value, &version, sizeof version);
    if (needed) *needed = sizeof version;
    return CL_SUCCESS;
}

// FAULTS names the faults to install, with spaces between.
cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *target, cl_uint *entries_out,
                   const cl_icd_dispatch **dispatch_out)
{
    size_t bytes = std::min(entries * sizeof(void *), sizeof driver);
    memcpy(&driver, target, bytes);
    faulty = driver;
    std::istringstream names(getenv("FAULTS") ?: "");
    for (std::string name; names >> name;) {
        if (!faults().count(name)) {
            fprintf(stderr, "there is no fault %s\n", name.c_str());
            abort();
        }
        faults()[name]();
    }
    *entries_out = bytes / sizeof(void *);
    *dispatch_out = &faulty;
    return CL_SUCCESS;
}

// The loader in pyopencl's wheel ignores a layer that lacks these two.
cl_int clInitLayerWithProperties(cl_uint entries, const cl_icd_dispatch *target, cl_uint *entries_out,
                                 const cl_icd_dispatch **dispatch_out, const void *)
{
    return clInitLayer(entries, target, entries_out, dispatch_out);
}

cl_int clDeinitLayer() { return CL_SUCCESS; }
}
