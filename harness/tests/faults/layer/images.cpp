// Faults of images and samplers.
#include "layer.h"

FAULT(mirrored_sampler_repeats)
{
    faulty.clCreateSampler = [](cl_context context, cl_bool normalized, cl_addressing_mode addressing,
                                cl_filter_mode filter, cl_int *status) {
        if (addressing == CL_ADDRESS_MIRRORED_REPEAT && filter == CL_FILTER_LINEAR)
            addressing = CL_ADDRESS_REPEAT;
        return driver.clCreateSampler(context, normalized, addressing, filter, status);
    };
}

FAULT(blue_and_red_exchanged)
{
    faulty.clCreateImage = [](cl_context context, cl_mem_flags flags, const cl_image_format *format,
                              const cl_image_desc *description, void *host, cl_int *status) {
        cl_image_format altered = *format;
        if (altered.image_channel_order == CL_BGRA) altered.image_channel_order = CL_RGBA;
        return driver.clCreateImage(context, flags, &altered, description, host, status);
    };
}

FAULT(image_write_ignores_pitches)
{
    faulty.clEnqueueWriteImage = [](cl_command_queue queue, cl_mem image, cl_bool blocking,
                                    const size_t *origin, const size_t *region, size_t, size_t,
                                    const void *data, EVENTS) {
        return driver.clEnqueueWriteImage(queue, image, blocking, origin, region, 0, 0, data, PASS_EVENTS);
    };
}

FAULT(image_fill_starts_at_the_top)
{
    faulty.clEnqueueFillImage = [](cl_command_queue queue, cl_mem image, const void *colour,
                                   const size_t *origin, const size_t *region, EVENTS) {
        const size_t top[] = {origin[0], 0, origin[2]};
        return driver.clEnqueueFillImage(queue, image, colour, top, region, PASS_EVENTS);
    };
}
