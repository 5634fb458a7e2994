// Modules, functions and launches.
#include <unistd.h>

#include <cstring>

#include "modules.h"

namespace {

void write_error_log(const std::string &log, unsigned count, CUjit_option *options, void **values)
{
    auto index = [&](CUjit_option option) {
        return std::find(options, options + count, option) - options;
    };
    if (index(CU_JIT_ERROR_LOG_BUFFER) < count)
        snprintf((char *)values[index(CU_JIT_ERROR_LOG_BUFFER)],
                 size_t(values[index(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)]), "%s", log.c_str());
}

CUresult check_shape(const CUfunc_st &function, const ptx::Launch &launch)
{
    ptx::u64 threads = 1;
    for (int axis = 0; axis < 3; threads *= launch.block[axis++]) {
        unsigned most_threads =
            device_attribute(CUdevice_attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis));
        unsigned most_blocks =
            device_attribute(CUdevice_attribute(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis));
        if (launch.block[axis] - 1 >= most_threads || launch.grid[axis] - 1 >= most_blocks)
            return CUDA_ERROR_INVALID_VALUE;
    }
    if (threads > function.code->most_threads ||
        launch.dynamic_bytes > unsigned(function.most_dynamic_bytes))
        return CUDA_ERROR_INVALID_VALUE;
    return int(threads) > function.most_threads() ? CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES
                                                  : CUDA_SUCCESS;
}

// STANDIN_FAULT_<kernel> is "crash", "hang" or the status with which the kernel faults.
void inject_fault(const std::string &kernel)
{
    std::string fault = setting("FAULT_" + kernel, setting("FAULT"));
    if (fault == "crash")
        abort();
    while (fault == "hang")
        pause();
    if (!fault.empty())
        throw ptx::Fault{std::stoi(fault), "an injected fault"};
}

}  // namespace

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values)
{
    return in_context([&] {
        REQUIRE(module && image && (!count || (options && values)));
        REQUIRE(std::all_of(options, options + count, [](int o) { return o < CU_JIT_NUM_OPTIONS; }));
        Compiled compiled = load_image((const char *)image);
        write_error_log(compiled.log, count, options, values);
        if (compiled.status)
            return compiled.status;
        attempt([&] { *module = new CUmod_st{ptx::parse(compiled.ptx), compiled.cubin}; });
        return CUDA_SUCCESS;
    });
}

CUresult check_look_up(CUmodule module, const void *name)
{
    return in_context([&] {
        REQUIRE_HANDLE(module);
        REQUIRE(name);
        return CUDA_SUCCESS;
    });
}

CUresult cuModuleUnload(CUmodule module)
{
    return in_context([&] {
        REQUIRE_HANDLE(module);
        REFUSE_UNLESS(!module->is_library, NOT_PERMITTED);
        if (number_setting("LEAKS_CODE", 0) && module->code)
            new auto(module->code);
        delete module;
        return CUDA_SUCCESS;
    });
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    return in_context([&] {
        REQUIRE_HANDLE(module);
        REQUIRE(function && name);
        auto found = module->parsed->functions.find(name);
        if (found == module->parsed->functions.end() || !found->second.is_entry)
            return CUDA_ERROR_NOT_FOUND;
        if (!module->code)
            module->code = ptx::allocate(1 << 15);
        int spare = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK) -
                    found->second.shared_bytes;
        CUfunc_st fresh{module->parsed, &found->second, name, registers_of(module->cubin, name),
                        spare, module};
        *function = &module->functions.emplace(name, fresh).first->second;
        return CUDA_SUCCESS;
    });
}

CUresult cuModuleGetGlobal(CUdeviceptr *pointer, size_t *bytes, CUmodule module, const char *name)
{
    if (CUresult status = check_look_up(module, name))
        return status;
    auto found = module->parsed->variables.find(name);
    if (found == module->parsed->variables.end())
        return CUDA_ERROR_NOT_FOUND;
    put(pointer, CUdeviceptr(found->second.memory.get()));
    put(bytes, found->second.bytes);
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    return in_context([&] {
        REQUIRE_HANDLE(function);
        REQUIRE(value && attribute < CU_FUNC_ATTRIBUTE_MAX);
        std::map<int, int> known{
            {CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES, function->module->constant_bytes},
            {CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function->most_threads()},
            {CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function->code->shared_bytes},
            {CU_FUNC_ATTRIBUTE_NUM_REGS, function->registers},
            {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function->most_dynamic_bytes},
            {CU_FUNC_ATTRIBUTE_BINARY_VERSION, architecture()},
        };
        *value = known.contains(attribute) ? known[attribute] : function->hints[attribute];
        return CUDA_SUCCESS;
    });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    return in_context([&] {
        REQUIRE_HANDLE(function);
        if (attribute > CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
            attribute < CU_FUNC_ATTRIBUTE_MAX) {
            function->hints[attribute] = value;
            return CUDA_SUCCESS;
        }
        int spare = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) -
                    function->code->shared_bytes;
        if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES || value > spare)
            return CUDA_ERROR_INVALID_VALUE;
        function->most_dynamic_bytes = value;
        return CUDA_SUCCESS;
    });
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *bytes)
{
    return in_context([&] {
        REQUIRE(function && offset && index < function->code->parameters.size());
        *offset = function->code->parameters[index].offset;
        put(bytes, function->code->parameters[index].bytes);
        return CUDA_SUCCESS;
    });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z,
                        unsigned dynamic_bytes, CUstream stream, void **arguments, void **)
{
    return in_context([&] {
        ptx::Launch launch{{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, dynamic_bytes};
        if (CUresult status = check_shape(*function, launch))
            return status;
        for (const ptx::Parameter &parameter : function->code->parameters) {
            if (!arguments)
                return CUDA_ERROR_INVALID_VALUE;
            launch.parameters.resize(parameter.offset);
            launch.parameters.append((const char *)*arguments++, parameter.bytes);
        }
        bool is_mapped = reaches_arguments(*function->code, launch);
        return submit(stream, [kernel = *function, launch, is_mapped] {
            if (!is_mapped)
                throw ptx::Fault{CUDA_ERROR_ILLEGAL_ADDRESS, "a peer's memory, without access"};
            if (setting("FAULT_" + kernel.name) == "lost")
                return;
            inject_fault(kernel.name);
            ptx::run(*kernel.module, *kernel.code, launch);
        });
    });
}
