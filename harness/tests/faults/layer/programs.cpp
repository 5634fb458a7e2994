// Faults of the compiler and the program loader.
#include <cstdlib>
#include <regex>

#include "layer.h"

using Notify = void (*)(cl_program, void *);

// FAULT_PRELUDE goes in front of every source, to redefine built-in functions.
FAULT(prelude)
{
    faulty.clCreateProgramWithSource = [](cl_context context, cl_uint count, const char **texts,
                                          const size_t *lengths, cl_int *status) {
        std::string source = std::string(getenv("FAULT_PRELUDE")) + "\n#line 1\n";
        for (cl_uint i = 0; i < count; ++i)
            source.append(texts[i], lengths && lengths[i] ? lengths[i] : strlen(texts[i]));
        const char *whole = source.c_str();
        return driver.clCreateProgramWithSource(context, 1, &whole, nullptr, status);
    };
}

static void alter_options(std::string (*alter)(const std::string &))
{
    static auto chosen = alter;
    faulty.clBuildProgram = [](cl_program program, cl_uint count, const cl_device_id *devices,
                               const char *options, Notify notify, void *data) {
        std::string altered = chosen(options ?: "");
        return driver.clBuildProgram(program, count, devices, altered.c_str(), notify, data);
    };
}

FAULT(denormals_flushed)
{
    alter_options([](const std::string &options) { return options + " -cl-denorms-are-zero"; });
}

FAULT(sums_reordered)
{
    alter_options([](const std::string &options) { return options + " -cl-unsafe-math-optimizations"; });
}

FAULT(fast_math_does_not_build)
{
    alter_options([](const std::string &options) {
        return std::regex_replace(options, std::regex("-cl-fast-relaxed-math"), "-Dvoid=(");
    });
}

FAULT(define_option_loses_its_value)
{
    alter_options([](const std::string &options) {
        return std::regex_replace(options, std::regex(R"((-D\s*\w+)=\S+)"), "$1");
    });
}

FAULT(failed_build_reports_success)
{
    faulty.clBuildProgram = [](cl_program program, cl_uint count, const cl_device_id *devices,
                               const char *options, Notify notify, void *data) {
        cl_int status = driver.clBuildProgram(program, count, devices, options, notify, data);
        return status == CL_BUILD_PROGRAM_FAILURE ? CL_SUCCESS : status;
    };
}

FAULT(unknown_name_gives_first_kernel)
{
    faulty.clCreateKernel = [](cl_program program, const char *name, cl_int *status) {
        cl_kernel kernel = driver.clCreateKernel(program, name, status);
        char names[4096];
        if (kernel || driver.clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES, sizeof names, names, nullptr))
            return kernel;
        return driver.clCreateKernel(program, strtok(names, ";"), status);
    };
}

// A cache whose key is too weak: every binary is taken for the first one that was loaded.
FAULT(stale_binary_is_loaded)
{
    faulty.clCreateProgramWithBinary = [](cl_context context, cl_uint count, const cl_device_id *devices,
                                          const size_t *lengths, const unsigned char **binaries,
                                          cl_int *statuses, cl_int *status) {
        static const std::vector first(binaries[0], binaries[0] + lengths[0]);
        const unsigned char *binary = first.data();
        const size_t length = first.size();
        return driver.clCreateProgramWithBinary(context, count, devices, &length, &binary, statuses, status);
    };
}

FAULT(old_language_loses_images)
{
    alter_options([](const std::string &options) {
        return std::regex_replace(options, std::regex("-cl-std=CL1.1"), "$& -Dsampler_t=(");
    });
}
