#include "compiler.h"

#include <elf.h>
#include <nvJitLink.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <sstream>

namespace {

// The PTX ISA's release notes, for the CUDA versions that the tests play.
const std::map<int, int> NEWEST_PTX{{12000, 80}, {12020, 82}, {12040, 84}, {12060, 85},
                                    {12080, 87}, {12090, 88}, {13000, 90}};

// In the ELF header's padding, the linker marks its cubins, so that a later one can refuse them.
constexpr int EDITION_BYTE = EI_NIDENT - 1;

int number_after(const std::string &text, const char *label)
{
    std::size_t at = text.find(label);
    int major = 0, minor = 0;
    if (at != text.npos && sscanf(&text[at + strlen(label)], "%d.%d", &major, &minor) == 2)
        return major * 10 + minor;
    return major;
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

// A part of a program is not linked, so it may refer to what it lacks.
void assemble(Compiled &result, int capability, bool is_part)
{
    std::string own = "sm_" + std::to_string(capability);
    bool is_specific = result.ptx.find(".target " + own + "a") != std::string::npos;
    std::string target = "-arch=" + own + (is_specific ? "a" : "");
    const char *options[] = {target.c_str(), "-no-cache"};
    nvJitLinkHandle link;
    size_t bytes = 0;
    nvJitLinkCreate(&link, 2, options);
    if (nvJitLinkAddData(link, NVJITLINK_INPUT_PTX, result.ptx.c_str(), result.ptx.size() + 1,
                         "ptx") ||
        (!is_part && nvJitLinkComplete(link))) {
        result.status = CUDA_ERROR_INVALID_PTX;
        nvJitLinkGetErrorLogSize(link, &bytes);
        result.log.resize(bytes);
        nvJitLinkGetErrorLog(link, result.log.data());
    } else if (!is_part) {
        nvJitLinkGetLinkedCubinSize(link, &bytes);
        result.cubin.resize(bytes);
        nvJitLinkGetLinkedCubin(link, result.cubin.data());
    }
    nvJitLinkDestroy(&link);
}

}  // namespace

std::string read_file(const std::filesystem::path &path)
{
    return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

static Compiled compile(const std::string &ptx, int capability, bool is_part = false)
{
    Compiled result{CUDA_SUCCESS, ptx};
    int newest = number_setting("NEWEST_PTX", NEWEST_PTX.at(number_setting("API_VERSION", 13000)));
    if (ptx.find(".version") == ptx.npos)
        result.status = CUDA_ERROR_INVALID_IMAGE;
    else if (number_after(ptx, ".version") > newest)
        result.status = CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    else
        assemble(result, capability, is_part);
    return result;
}

// Processes write the same record while others read it, so each file is renamed into place.
static void record(const std::string &name, const std::string &content)
{
    std::string partial = setting("CUBINS") + "/linker-" + std::to_string(gettid());
    std::ofstream(partial) << content;
    std::filesystem::rename(partial, setting("CUBINS") + "/" + name);
}

// A cubin cannot be interpreted, so the PTX that it was made from is looked up.
// Each record is a pair of files, NAME.cubin and NAME.ptx; sitecustomize.py adds NVRTC's.
static Compiled recall(const char *image)
{
    if (strncmp(image, ELFMAG, SELFMAG))
        return {CUDA_ERROR_INVALID_IMAGE};
    auto header = (const Elf64_Ehdr *)image;
    if (int edition = image[EDITION_BYTE]; edition && edition != number_setting("CUBIN_EDITION", 0))
        return {CUDA_ERROR_INVALID_IMAGE};
    std::string cubin(image, std::max(header->e_phoff + header->e_phnum * header->e_phentsize,
                                      header->e_shoff + header->e_shnum * header->e_shentsize));
    for (std::filesystem::path path : std::filesystem::directory_iterator(setting("CUBINS"))) {
        if (path.extension() != ".cubin" || read_file(path).compare(0, cubin.size(), cubin))
            continue;
        int target = atoi(path.filename().c_str());
        if (target / 10 != architecture() / 10 || target > architecture())
            return {CUDA_ERROR_NO_BINARY_FOR_GPU};
        return {CUDA_SUCCESS, read_file(path.replace_extension(".ptx")), cubin};
    }
    return {CUDA_ERROR_INVALID_IMAGE};
}

// The entries of a fat binary must not be compressed. The first that loads is taken.
Compiled load_image(const char *image)
{
    if (strncmp(image, "\x50\xed\x55\xba", 4))
        return strncmp(image, ELFMAG, SELFMAG) ? compile(image, architecture()) : recall(image);
    auto header = (const FatHeader *)image;
    const char *at = image + header->header_bytes, *end = at + header->bytes;
    Compiled result{CUDA_ERROR_NO_BINARY_FOR_GPU};
    while (result.status && at < end) {
        auto entry = (const FatEntry *)at;
        result = load_image(at + entry->header_bytes);
        at += entry->header_bytes + entry->bytes;
    }
    return result;
}

int registers_of(const std::string &cubin, const std::string &kernel)
{
    const char *image = cubin.data();
    auto header = (const Elf64_Ehdr *)image;
    auto sections = (const Elf64_Shdr *)(image + header->e_shoff);
    auto section = [&](const char *name) {
        const char *names = image + sections[header->e_shstrndx].sh_offset;
        return std::find_if(sections, sections + header->e_shnum,
                            [&](auto &s) { return !strcmp(names + s.sh_name, name); });
    };
    auto symbols = (const Elf64_Sym *)(image + section(".symtab")->sh_offset);
    const char *symbol_names = image + section(".strtab")->sh_offset;
    auto records = (const std::uint32_t *)(image + section(".nv.info")->sh_offset);
    constexpr std::uint32_t REGISTER_COUNT = 0x00082f04;  // Then a symbol, then its count.
    for (std::size_t at = 0; at + 2 < section(".nv.info")->sh_size / 4; at++)
        if (records[at] == REGISTER_COUNT &&
            kernel == symbol_names + symbols[records[at + 1]].st_name)
            return records[at + 2];
    return 0;
}

struct CUlinkState_st {
    int capability;
    Compiled result;
};

CUresult cuLinkCreate(unsigned count, CUjit_option *options, void **values, CUlinkState *link)
{
    REQUIRE(link && !std::count(options, options + count, CU_JIT_FALLBACK_STRATEGY));
    unsigned target = std::find(options, options + count, CU_JIT_TARGET) - options;
    int capability = target < count ? std::intptr_t(values[target]) : architecture();
    return succeed([&] { *link = new CUlinkState_st{capability}; });
}

// Inputs are joined as text. Each goes before the earlier ones, which may only refer to later ones.
CUresult cuLinkAddData(CUlinkState link, CUjitInputType kind, void *data, size_t, const char *,
                       unsigned, CUjit_option *, void **)
{
    REQUIRE_HANDLE(link);
    REQUIRE(data && kind <= CU_JIT_INPUT_PTX);
    Compiled input = kind == CU_JIT_INPUT_PTX ? compile((char *)data, link->capability, true)
                                              : recall((char *)data);
    if (input.status)
        return input.status;
    std::string &text = link->result.ptx;
    text.erase(0, text.find('\n', text.find(".address_size")) + 1);
    for (std::size_t at; (at = text.find(".extern")) != text.npos;)
        text.erase(at, text.find(';', at) + 1 - at);
    text.insert(0, input.ptx);
    return CUDA_SUCCESS;
}

CUresult cuLinkComplete(CUlinkState link, void **cubin, size_t *bytes)
{
    REQUIRE_HANDLE(link);
    Compiled &result = link->result = compile(link->result.ptx, link->capability);
    if (!result.status)
        result.cubin[EDITION_BYTE] = number_setting("CUBIN_EDITION", 0);
    std::string name = std::to_string(link->capability) + "-" +
                       std::to_string(std::hash<std::string>()(result.cubin));
    record(name + ".ptx", result.ptx);
    record(name + ".cubin", result.cubin);
    *cubin = result.cubin.data();
    *bytes = result.cubin.size();
    return result.status;
}

CUresult cuLinkDestroy(CUlinkState link)
{
    REQUIRE_HANDLE(link);
    return succeed([&] { delete link; });
}
