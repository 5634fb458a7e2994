// Modules, functions and launches.
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "compiler.h"

struct CUfunc_st {
    std::shared_ptr<ptx::Module> module;
    const ptx::Function *code;
    std::string name;
    int registers, most_dynamic_bytes;

    // Registers go to a warp in units of 256, from each quarter of the register file.
    int most_threads() const
    {
        int warps = 16384 / (std::max(registers + 7, 8) / 8 * 256) * 4;
        return std::min<int>(warps * 32, code->most_threads);
    }
};

struct CUmod_st {
    std::shared_ptr<ptx::Module> parsed;
    std::string cubin;
    std::map<std::string, CUfunc_st> functions;
    // Loading is lazy: the code takes memory only once a kernel is asked for.
    std::shared_ptr<char> code;
};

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
        auto bytes = (const char *)image;
        Compiled compiled = strncmp(bytes, "\177ELF", 4) ? compile(bytes) : recall(bytes);
        write_error_log(compiled.log, count, options, values);
        if (compiled.status)
            return compiled.status;
        attempt([&] { *module = new CUmod_st{ptx::parse(compiled.ptx), compiled.cubin}; });
        return CUDA_SUCCESS;
    });
}

std::vector<std::string> kernel_names(CUmodule module)
{
    std::vector<std::string> names;
    for (const auto &[name, function] : module->parsed->functions)
        if (function.is_entry)
            names.push_back(name);
    return names;
}

CUresult cuModuleUnload(CUmodule module)
{
    return succeed([&] {
        if (number_setting("LEAKS_CODE", 0) && module->code)
            new auto(module->code);
        delete module;
    });
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    return in_context([&] {
        auto found = module->parsed->functions.find(name);
        if (found == module->parsed->functions.end() || !found->second.is_entry)
            return CUDA_ERROR_NOT_FOUND;
        if (!module->code)
            module->code = ptx::allocate(1 << 15);
        int spare = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK) -
                    found->second.shared_bytes;
        CUfunc_st fresh{module->parsed, &found->second, name, registers_of(module->cubin, name),
                        spare};
        *function = &module->functions.emplace(name, fresh).first->second;
        return CUDA_SUCCESS;
    });
}

CUresult cuModuleGetGlobal(CUdeviceptr *pointer, size_t *bytes, CUmodule module, const char *name)
{
    auto found = module->parsed->variables.find(name);
    if (found == module->parsed->variables.end())
        return CUDA_ERROR_NOT_FOUND;
    *pointer = CUdeviceptr(found->second.memory.get());
    *bytes = found->second.bytes;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    return in_context([&] {
        *value = std::map<int, int>{
            {CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function->most_threads()},
            {CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function->code->shared_bytes},
            {CU_FUNC_ATTRIBUTE_NUM_REGS, function->registers},
            {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function->most_dynamic_bytes},
            {CU_FUNC_ATTRIBUTE_BINARY_VERSION, architecture()},
        }[attribute];
        return CUDA_SUCCESS;
    });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    return in_context([&] {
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
        if (index >= function->code->parameters.size())
            return CUDA_ERROR_INVALID_VALUE;
        *offset = function->code->parameters[index].offset;
        *bytes = function->code->parameters[index].bytes;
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
