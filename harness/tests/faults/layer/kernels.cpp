// Faults of device queries, launches and arguments.
#include "layer.h"

using Bytes = std::vector<unsigned char>;

FAULT(deep_group_refused)
{
    alter_launches([](Launch &launch) {
        if (launch.local.size() == 3 && launch.local[2] > 64) launch.local[2] = SIZE_MAX;
    });
}

FAULT(address_bits_wrong)
{
    alter_device_info([](cl_device_info name, void *value) {
        if (name == CL_DEVICE_ADDRESS_BITS) *(cl_uint *)value = 32;
    });
}

FAULT(allocation_limit_overstated)
{
    alter_device_info([](cl_device_info name, void *value) {
        if (name == CL_DEVICE_MAX_MEM_ALLOC_SIZE) *(cl_ulong *)value += 4096;
    });
}

FAULT(second_offset_ignored)
{
    alter_launches([](Launch &launch) {
        if (launch.offset.size() > 1) launch.offset[1] = 0;
    });
}

FAULT(last_group_of_long_grid_lost)
{
    alter_launches([](Launch &launch) {
        if (!launch.local.empty() && launch.local[0] && launch.global[0] / launch.local[0] > 65535)
            launch.global[0] -= launch.local[0];
    });
}

FAULT(indivisible_size_rounded_down)
{
    alter_launches([](Launch &launch) {
        for (size_t axis = 0; axis < launch.local.size(); ++axis)
            if (launch.local[axis] && launch.global[axis] > launch.local[axis])
                launch.global[axis] -= launch.global[axis] % launch.local[axis];
    });
}

FAULT(rare_launch_dropped)
{
    alter_launches([](Launch &launch) {
        static unsigned launches;
        launch.dropped = ++launches % 1499 == 0;
    });
}

FAULT(long_argument_damaged)
{
    alter_arguments([](cl_kernel, cl_uint, Bytes &value) {
        if (value.size() > 128) std::fill(value.begin() + 128, value.end(), 0);
    });
}

FAULT(short_argument_loses_top_bit)
{
    alter_arguments([](cl_kernel, cl_uint, Bytes &value) {
        if (value.size() == 2) value[1] &= 0x7f;
    });
}

FAULT(late_argument_damaged)
{
    alter_arguments([](cl_kernel, cl_uint index, Bytes &value) {
        if (index >= 32 && value.size() == 4) value[0] ^= 1;
    });
}

FAULT(float_argument_slightly_off)
{
    alter_arguments([](cl_kernel, cl_uint, Bytes &value) {
        if (value.size() == 4 && value[3] >= 0x3f && value[3] <= 0x42) value[2] ^= 1;
    });
}

FAULT(wrong_argument_size_accepted)
{
    faulty.clSetKernelArg = [](cl_kernel kernel, cl_uint index, size_t size, const void *value) {
        cl_int status = driver.clSetKernelArg(kernel, index, size, value);
        return status == CL_INVALID_ARG_SIZE && size < 4 ? CL_SUCCESS : status;
    };
}
