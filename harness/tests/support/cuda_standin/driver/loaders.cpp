// The other ways to load code. A library is a module, and a kernel is a function.
#include <cstring>
#include <fstream>
#include <sstream>

#include "standin.h"

namespace loaders {

auto &names = *new std::map<CUfunction, std::string>;

std::string contents(const char *path)
{
    return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

struct FatHeader {
    std::uint32_t magic;
    std::uint16_t version, header_bytes;
    std::uint64_t bytes;
};

struct FatEntry {
    std::uint16_t kind, version;
    std::uint32_t header_bytes;
    std::uint64_t bytes;
};

}  // namespace loaders

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    return cuModuleLoadDataEx(module, image, 0, nullptr, nullptr);
}

CUresult cuModuleLoad(CUmodule *module, const char *path)
{
    return cuModuleLoadData(module, loaders::contents(path).c_str());
}

// The entries must not be compressed. The first that loads is taken.
CUresult cuModuleLoadFatBinary(CUmodule *module, const void *image)
{
    auto header = (const loaders::FatHeader *)image;
    const char *at = (const char *)image + header->header_bytes, *end = at + header->bytes;
    while (header->magic == 0xba55ed50 && at < end) {
        auto entry = (const loaders::FatEntry *)at;
        if (!cuModuleLoadData(module, at + entry->header_bytes))
            return CUDA_SUCCESS;
        at += entry->header_bytes + entry->bytes;
    }
    return CUDA_ERROR_NO_BINARY_FOR_GPU;
}

CUresult cuLinkAddFile(CUlinkState link, CUjitInputType kind, const char *path, unsigned count,
                       CUjit_option *options, void **values)
{
    std::string data = loaders::contents(path);
    return cuLinkAddData(link, kind, data.data(), data.size(), path, count, options, values);
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *, void **, unsigned,
                           CUlibraryOption *, void **, unsigned)
{
    return cuModuleLoadData((CUmodule *)library, image);
}

CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *path, CUjit_option *, void **,
                               unsigned, CUlibraryOption *, void **, unsigned)
{
    return cuModuleLoad((CUmodule *)library, path);
}

CUresult cuLibraryUnload(CUlibrary library) { return cuModuleUnload(CUmodule(library)); }

CUresult cuLibraryGetModule(CUmodule *module, CUlibrary library)
{
    return succeed([&] { *module = CUmodule(library); });
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name)
{
    return cuModuleGetFunction((CUfunction *)kernel, CUmodule(library), name);
}

CUresult cuLibraryGetGlobal(CUdeviceptr *pointer, size_t *bytes, CUlibrary library,
                            const char *name)
{
    return cuModuleGetGlobal(pointer, bytes, CUmodule(library), name);
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel)
{
    return succeed([&] { *function = CUfunction(kernel); });
}

CUresult cuKernelGetAttribute(int *value, CUfunction_attribute attribute, CUkernel kernel, CUdevice)
{
    return cuFuncGetAttribute(value, attribute, CUfunction(kernel));
}

CUresult cuModuleGetFunctionCount(unsigned *count, CUmodule module)
{
    return succeed([&] { *count = kernel_names(module).size(); });
}

CUresult cuModuleEnumerateFunctions(CUfunction *functions, unsigned count, CUmodule module)
{
    return succeed([&] {
        for (unsigned index = 0; index < count; index++) {
            std::string name = kernel_names(module).at(index);
            cuModuleGetFunction(&functions[index], module, name.c_str());
            loaders::names[functions[index]] = name;
        }
    });
}

CUresult cuFuncGetName(const char **name, CUfunction function)
{
    return succeed([&] { *name = loaders::names.at(function).c_str(); });
}
