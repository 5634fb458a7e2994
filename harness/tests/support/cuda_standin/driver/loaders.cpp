// The other ways to load code, and to look into it.
#include <filesystem>

#include "modules.h"

namespace loaders {

std::vector<std::string> kernel_names(CUmodule module)
{
    std::vector<std::string> names;
    for (const auto &[name, function] : module->parsed->functions)
        if (function.is_entry)
            names.push_back(name);
    return names;
}

CUresult with_file(const char *path, const std::function<CUresult(std::string)> &use)
{
    REQUIRE(path);
    REFUSE_UNLESS(std::filesystem::exists(path), FILE_NOT_FOUND);
    return use(read_file(path));
}

CUresult as_library(CUlibrary *library, CUresult status)
{
    if (!status)
        CUmodule(*library)->is_library = true;
    return status;
}

// Run the body of a call that names a device.
CUresult on(CUdevice device, const std::function<CUresult()> &body)
{
    CUresult status = cuDeviceGet(&device, device);
    return status ? status : body();
}

}  // namespace loaders

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    return cuModuleLoadDataEx(module, image, 0, nullptr, nullptr);
}

CUresult cuModuleLoad(CUmodule *module, const char *path)
{
    return loaders::with_file(path, [&](auto data) { return cuModuleLoadData(module, &data[0]); });
}

CUresult cuModuleLoadFatBinary(CUmodule *module, const void *image)
{
    return cuModuleLoadData(module, image);
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode *mode)
{
    return succeed([&] { *mode = CU_MODULE_LAZY_LOADING; });
}

// A reference is the address of the variable that declares it.
CUresult cuModuleGetTexRef(CUtexref *reference, CUmodule module, const char *name)
{
    REQUIRE(reference);
    return cuModuleGetGlobal((CUdeviceptr *)reference, nullptr, module, name);
}

CUresult cuModuleGetSurfRef(CUsurfref *reference, CUmodule module, const char *name)
{
    REQUIRE(reference);
    return cuModuleGetGlobal((CUdeviceptr *)reference, nullptr, module, name);
}

CUresult cuModuleGetFunctionCount(unsigned *count, CUmodule module)
{
    if (CUresult status = check_look_up(module, count))
        return status;
    return succeed([&] { *count = loaders::kernel_names(module).size(); });
}

CUresult cuModuleEnumerateFunctions(CUfunction *functions, unsigned count, CUmodule module)
{
    if (CUresult status = check_look_up(module, functions))
        return status;
    return succeed([&] {
        auto names = loaders::kernel_names(module);
        for (unsigned index = 0; index < count; index++)
            cuModuleGetFunction(&functions[index], module, names.at(index).c_str());
    });
}

CUresult cuFuncGetName(const char **name, CUfunction function)
{
    REQUIRE(name && function);
    return succeed([&] { *name = function->name.c_str(); });
}

CUresult cuFuncGetModule(CUmodule *module, CUfunction function)
{
    REQUIRE_HANDLE(function);
    REQUIRE(module);
    return succeed([&] { *module = function->owner; });
}

CUresult cuLinkAddFile(CUlinkState link, CUjitInputType kind, const char *path, unsigned count,
                       CUjit_option *options, void **values)
{
    return loaders::with_file(path, [&](auto data) {
        return cuLinkAddData(link, kind, data.data(), data.size(), path, count, options, values);
    });
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *, void **, unsigned,
                           CUlibraryOption *, void **, unsigned)
{
    return loaders::as_library(library, cuModuleLoadData((CUmodule *)library, image));
}

CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *path, CUjit_option *, void **,
                               unsigned, CUlibraryOption *, void **, unsigned)
{
    return loaders::as_library(library, cuModuleLoad((CUmodule *)library, path));
}

CUresult cuLibraryUnload(CUlibrary library)
{
    REQUIRE_HANDLE(library);
    CUmodule(library)->is_library = false;
    return cuModuleUnload(CUmodule(library));
}

CUresult cuLibraryGetModule(CUmodule *module, CUlibrary library)
{
    CUresult status = check_look_up(CUmodule(library), module);
    return status ? status : succeed([&] { *module = CUmodule(library); });
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name)
{
    return cuModuleGetFunction((CUfunction *)kernel, CUmodule(library), name);
}

CUresult cuLibraryGetKernelCount(unsigned *count, CUlibrary library)
{
    return cuModuleGetFunctionCount(count, CUmodule(library));
}

CUresult cuLibraryEnumerateKernels(CUkernel *kernels, unsigned count, CUlibrary library)
{
    return cuModuleEnumerateFunctions((CUfunction *)kernels, count, CUmodule(library));
}

CUresult cuLibraryGetGlobal(CUdeviceptr *pointer, size_t *bytes, CUlibrary library,
                            const char *name)
{
    return cuModuleGetGlobal(pointer, bytes, CUmodule(library), name);
}

CUresult cuLibraryGetManaged(CUdeviceptr *pointer, size_t *bytes, CUlibrary library,
                             const char *name)
{
    return cuLibraryGetGlobal(pointer, bytes, library, name);
}

CUresult cuLibraryGetUnifiedFunction(void **, CUlibrary library, const char *name)
{
    CUresult status = check_look_up(CUmodule(library), name);
    return status ? status : CUDA_ERROR_NOT_FOUND;
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel)
{
    REQUIRE_HANDLE(kernel);
    REQUIRE(function);
    return succeed([&] { *function = CUfunction(kernel); });
}

CUresult cuKernelGetLibrary(CUlibrary *library, CUkernel kernel)
{
    return cuFuncGetModule((CUmodule *)library, CUfunction(kernel));
}

CUresult cuKernelGetName(const char **name, CUkernel kernel)
{
    return cuFuncGetName(name, CUfunction(kernel));
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *bytes)
{
    return cuFuncGetParamInfo(CUfunction(kernel), index, offset, bytes);
}

CUresult cuKernelGetAttribute(int *value, CUfunction_attribute attribute, CUkernel kernel,
                              CUdevice device)
{
    return loaders::on(device,
                       [&] { return cuFuncGetAttribute(value, attribute, CUfunction(kernel)); });
}

CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel,
                              CUdevice device)
{
    return loaders::on(device,
                       [&] { return cuFuncSetAttribute(CUfunction(kernel), attribute, value); });
}

CUresult cuKernelSetCacheConfig(CUkernel kernel, CUfunc_cache cache, CUdevice device)
{
    return loaders::on(device, [&] {
        REQUIRE_HANDLE(kernel);
        REQUIRE(cache <= CU_FUNC_CACHE_PREFER_EQUAL);
        return CUDA_SUCCESS;
    });
}
