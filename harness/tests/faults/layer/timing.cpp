// Faults of ordering and timestamps, and slowdowns. The slowdowns can be combined.
#include <chrono>
#include <cstdlib>

#include "layer.h"

using Clock = std::chrono::steady_clock;

FAULT(kernels_ignore_wait_lists)
{
    faulty.clEnqueueNDRangeKernel = [](cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                                       const size_t *offset, const size_t *global,
                                       const size_t *local, cl_uint, const cl_event *, cl_event *event) {
        return driver.clEnqueueNDRangeKernel(queue, kernel, rank, offset, global, local, 0, nullptr, event);
    };
}

FAULT(events_end_before_they_start)
{
    faulty.clGetEventProfilingInfo = [](cl_event event, cl_profiling_info name, size_t size,
                                        void *value, size_t *needed) {
        if (name == CL_PROFILING_COMMAND_END) name = CL_PROFILING_COMMAND_SUBMIT;
        return driver.clGetEventProfilingInfo(event, name, size, value, needed);
    };
}

static void spin(Clock::duration duration)
{
    for (auto end = Clock::now() + duration; Clock::now() < end;) {}
}

// What a slowdown adds to a time. FAULT_RATIO replaces each one's usual ratio.
template <class Time> static Time added_to(Time time, double usual_ratio = 2)
{
    static const char *chosen = getenv("FAULT_RATIO");
    return time * long(1000 * ((chosen ? atof(chosen) : usual_ratio) - 1) + 0.5) / 1000;
}

// Does the work, then holds the caller for as long again.
template <class Work> static cl_int at_half_speed(Work work)
{
    auto start = Clock::now();
    cl_int status = work();
    spin(added_to(Clock::now() - start));
    return status;
}

static cl_ulong timestamp(cl_event event, cl_profiling_info name)
{
    cl_ulong time = 0;
    driver.clGetEventProfilingInfo(event, name, sizeof time, &time, nullptr);
    return time;
}

static cl_ulong half_duration(cl_event event)
{
    return added_to(timestamp(event, CL_PROFILING_COMMAND_END) - timestamp(event, CL_PROFILING_COMMAND_START), 1.5);
}

static bool is_one_item(cl_uint rank, const size_t *global)
{
    return global && std::all_of(global, global + rank, [](size_t size) { return size == 1; });
}

// 1.5 times: the queue is held for half of each kernel's time more, and its event ends that late.
FAULT(slow_kernels)
{
    static auto enqueue = faulty.clEnqueueNDRangeKernel;
    faulty.clEnqueueNDRangeKernel = [](cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                                       const size_t *offset, const size_t *global,
                                       const size_t *local, EVENTS) {
        cl_int status = enqueue(queue, kernel, rank, offset, global, local, PASS_EVENTS);
        if (status == CL_SUCCESS && event && !is_one_item(rank, global)) {
            driver.clWaitForEvents(1, event);
            spin(std::chrono::nanoseconds(half_duration(*event)));
        }
        return status;
    };
    faulty.clGetEventProfilingInfo = [](cl_event event, cl_profiling_info name, size_t size,
                                        void *value, size_t *needed) {
        cl_int status = driver.clGetEventProfilingInfo(event, name, size, value, needed);
        cl_command_type type = 0;
        driver.clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, nullptr);
        if (value && name == CL_PROFILING_COMMAND_END && type == CL_COMMAND_NDRANGE_KERNEL)
            *(cl_ulong *)value += half_duration(event);
        return status;
    };
}

// 2 times: a round trip of one launch and one wait is held for as long as it took.
FAULT(slow_launches)
{
    static auto enqueue = faulty.clEnqueueNDRangeKernel;
    static unsigned launches;
    static Clock::time_point last_wait;
    faulty.clEnqueueNDRangeKernel = [](cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                                       const size_t *offset, const size_t *global,
                                       const size_t *local, EVENTS) {
        ++launches;
        return enqueue(queue, kernel, rank, offset, global, local, PASS_EVENTS);
    };
    faulty.clFinish = [](cl_command_queue queue) {
        cl_int status = driver.clFinish(queue);
        auto trip = Clock::now() - last_wait;
        if (launches == 1 && trip < std::chrono::microseconds(500)) spin(added_to(trip));
        launches = 0;
        last_wait = Clock::now();
        return status;
    };
}

FAULT(slow_transfers)
{
    static auto read = faulty.clEnqueueReadBuffer;
    faulty.clEnqueueReadBuffer = [](cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                    size_t offset, size_t size, void *data, EVENTS) {
        return at_half_speed([&] { return read(queue, buffer, blocking, offset, size, data, PASS_EVENTS); });
    };
    faulty.clEnqueueWriteBuffer = [](cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                     size_t offset, size_t size, const void *data, EVENTS) {
        return at_half_speed([&] {
            return driver.clEnqueueWriteBuffer(queue, buffer, blocking, offset, size, data, PASS_EVENTS);
        });
    };
}

// 2 times, from a source to the result of its first launch, which is when PoCL makes the code.
FAULT(slow_compiler)
{
    static auto read = faulty.clEnqueueReadBuffer;
    static auto enqueue = faulty.clEnqueueNDRangeKernel;
    static Clock::time_point created;
    static unsigned launches;
    faulty.clEnqueueNDRangeKernel = [](cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                                       const size_t *offset, const size_t *global,
                                       const size_t *local, EVENTS) {
        ++launches;
        return enqueue(queue, kernel, rank, offset, global, local, PASS_EVENTS);
    };
    faulty.clCreateProgramWithSource = [](cl_context context, cl_uint count, const char **texts,
                                          const size_t *lengths, cl_int *status) {
        created = Clock::now();
        launches = 0;
        return driver.clCreateProgramWithSource(context, count, texts, lengths, status);
    };
    faulty.clEnqueueReadBuffer = [](cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                    size_t offset, size_t size, void *data, EVENTS) {
        cl_int status = read(queue, buffer, blocking, offset, size, data, PASS_EVENTS);
        if (created != Clock::time_point() && launches == 1) spin(added_to(Clock::now() - created));
        created = {};
        return status;
    };
}
