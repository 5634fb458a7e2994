// Faults of copies, fills, maps and releases.
#include "layer.h"

FAULT(wide_fill_stops_short)
{
    faulty.clEnqueueFillBuffer = [](cl_command_queue queue, cl_mem buffer, const void *pattern,
                                    size_t width, size_t offset, size_t size, EVENTS) {
        if (width >= 32 && size > width) size -= width;
        return driver.clEnqueueFillBuffer(queue, buffer, pattern, width, offset, size, PASS_EVENTS);
    };
}

FAULT(odd_copy_loses_last_byte)
{
    faulty.clEnqueueCopyBuffer = [](cl_command_queue queue, cl_mem source, cl_mem target, size_t from,
                                    size_t to, size_t size, EVENTS) {
        if (from % 2 && size % 4 == 3) --size;
        return driver.clEnqueueCopyBuffer(queue, source, target, from, to, size, PASS_EVENTS);
    };
}

FAULT(rectangle_ignores_slice_origin)
{
    faulty.clEnqueueCopyBufferRect = [](cl_command_queue queue, cl_mem source, cl_mem target,
                                        const size_t *from, const size_t *to, const size_t *region,
                                        size_t from_row, size_t from_slice, size_t to_row,
                                        size_t to_slice, EVENTS) {
        const size_t flat[] = {from[0], from[1], 0};
        return driver.clEnqueueCopyBufferRect(queue, source, target, flat, to, region, from_row,
                                              from_slice, to_row, to_slice, PASS_EVENTS);
    };
}

// Past 32 MiB, one page of a write comes from the page before it.
FAULT(large_write_misplaces_a_page)
{
    faulty.clEnqueueWriteBuffer = [](cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                     size_t offset, size_t size, const void *data, EVENTS) {
        const size_t at = 32 << 20, page = 4096;
        cl_int status = driver.clEnqueueWriteBuffer(queue, buffer, blocking, offset, size, data, PASS_EVENTS);
        if (status == CL_SUCCESS && size >= at + page)
            driver.clEnqueueWriteBuffer(queue, buffer, blocking, offset + at, page,
                                        (const char *)data + at - page, 0, nullptr, nullptr);
        return status;
    };
}

FAULT(map_rounds_offset_down)
{
    faulty.clEnqueueMapBuffer = [](cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                   cl_map_flags flags, size_t offset, size_t size, EVENTS,
                                   cl_int *status) {
        return driver.clEnqueueMapBuffer(queue, buffer, blocking, flags, offset & ~size_t(3), size,
                                         PASS_EVENTS, status);
    };
}

FAULT(sub_buffer_origin_wraps)
{
    faulty.clCreateSubBuffer = [](cl_mem buffer, cl_mem_flags flags, cl_buffer_create_type type,
                                  const void *info, cl_int *status) {
        cl_buffer_region region = *(const cl_buffer_region *)info;
        region.origin &= 0xffff;
        return driver.clCreateSubBuffer(buffer, flags, type, &region, status);
    };
}

FAULT(rare_read_flips_a_bit)
{
    faulty.clEnqueueReadBuffer = [](cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                    size_t offset, size_t size, void *data, EVENTS) {
        static unsigned reads;
        cl_int status = driver.clEnqueueReadBuffer(queue, buffer, blocking, offset, size, data, PASS_EVENTS);
        if (status == CL_SUCCESS && blocking && ++reads % 499 == 0) ((char *)data)[size / 2] ^= 4;
        return status;
    };
}

static void leak(size_t bytes)
{
    static std::vector<std::vector<char>> kept;
    kept.emplace_back(bytes, 1);
}

FAULT(each_buffer_leaks)
{
    faulty.clCreateBuffer = [](cl_context context, cl_mem_flags flags, size_t size, void *host,
                               cl_int *status) {
        leak(16 << 10);
        return driver.clCreateBuffer(context, flags, size, host, status);
    };
}

FAULT(each_launch_leaks)
{
    alter_launches([](Launch &) { leak(4 << 10); });
}
