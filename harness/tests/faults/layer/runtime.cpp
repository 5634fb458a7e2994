// Faults of linking, names, events, object lifetimes, threads and shared virtual memory.
#include <unistd.h>

#include <atomic>

#include "layer.h"

FAULT(failed_link_reports_success)
{
    faulty.clLinkProgram = [](cl_context context, cl_uint count, const cl_device_id *devices,
                              const char *options, cl_uint parts, const cl_program *programs,
                              void (*notify)(cl_program, void *), void *data, cl_int *status) {
        cl_program linked = driver.clLinkProgram(context, count, devices, options, parts, programs,
                                                 notify, data, status);
        if (status && *status == CL_LINK_PROGRAM_FAILURE) *status = CL_SUCCESS;
        return linked;
    };
}

FAULT(kernel_name_cut_at_63)
{
    faulty.clCreateKernel = [](cl_program program, const char *name, cl_int *status) {
        return driver.clCreateKernel(program, std::string(name).substr(0, 63).c_str(), status);
    };
}

FAULT(callback_runs_at_once)
{
    faulty.clSetEventCallback = [](cl_event event, cl_int state,
                                   void (*callback)(cl_event, cl_int, void *), void *data) {
        callback(event, state, data);
        return CL_SUCCESS;
    };
}

FAULT(failed_event_completes)
{
    faulty.clSetUserEventStatus = [](cl_event event, cl_int) {
        return driver.clSetUserEventStatus(event, CL_COMPLETE);
    };
}

FAULT(destructor_runs_at_once)
{
    faulty.clSetMemObjectDestructorCallback = [](cl_mem buffer, void (*callback)(cl_mem, void *),
                                                 void *data) {
        callback(buffer, data);
        return CL_SUCCESS;
    };
}

FAULT(other_threads_lose_launches)
{
    alter_launches([](Launch &launch) {
        static std::atomic<unsigned> launches;
        launch.dropped = gettid() != getpid() && ++launches % 50 == 0;
    });
}

// A table of objects that is too small.
FAULT(many_buffers_exhaust_the_driver)
{
    static std::atomic<int> live;
    faulty.clCreateBuffer = [](cl_context context, cl_mem_flags flags, size_t size, void *host,
                               cl_int *status) -> cl_mem {
        if (++live <= 2048) return driver.clCreateBuffer(context, flags, size, host, status);
        --live;
        if (status) *status = CL_INVALID_OPERATION;
        return nullptr;
    };
    faulty.clReleaseMemObject = [](cl_mem buffer) {
        --live;
        return driver.clReleaseMemObject(buffer);
    };
}

FAULT(svm_copy_moves_whole_words)
{
    faulty.clEnqueueSVMMemcpy = [](cl_command_queue queue, cl_bool blocking, void *to, const void *from,
                                   size_t size, EVENTS) {
        return driver.clEnqueueSVMMemcpy(queue, blocking, to, from, size & ~size_t(3), PASS_EVENTS);
    };
}

FAULT(svm_argument_rounded_down)
{
    faulty.clSetKernelArgSVMPointer = [](cl_kernel kernel, cl_uint index, const void *pointer) {
        return driver.clSetKernelArgSVMPointer(kernel, index, (void *)((size_t)pointer & ~size_t(15)));
    };
}
