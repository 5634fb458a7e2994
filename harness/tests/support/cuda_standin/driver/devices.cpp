// Entry points, devices and their primary contexts. The figures are those of a small Hopper GPU.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>
#include <mutex>
#include <set>

#include "standin.h"

bool is_initialised;

namespace {

CUresult sticky_status;
std::recursive_mutex lock;

#define ATTRIBUTE(name, value) {CU_DEVICE_ATTRIBUTE_##name, value}
const std::map<int, int> ATTRIBUTES{
    ATTRIBUTE(MAX_THREADS_PER_BLOCK, 1024),
    ATTRIBUTE(MAX_BLOCK_DIM_X, 1024),
    ATTRIBUTE(MAX_BLOCK_DIM_Y, 1024),
    ATTRIBUTE(MAX_BLOCK_DIM_Z, 64),
    ATTRIBUTE(MAX_GRID_DIM_X, 2147483647),
    ATTRIBUTE(MAX_GRID_DIM_Y, 65535),
    ATTRIBUTE(MAX_GRID_DIM_Z, 65535),
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK, 49152),
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 232448),
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 233472),
    ATTRIBUTE(RESERVED_SHARED_MEMORY_PER_BLOCK, 1024),
    ATTRIBUTE(TOTAL_CONSTANT_MEMORY, 65536),
    ATTRIBUTE(WARP_SIZE, 32),
    ATTRIBUTE(MAX_PITCH, 2147483647),
    ATTRIBUTE(MAX_REGISTERS_PER_BLOCK, 65536),
    ATTRIBUTE(MAX_REGISTERS_PER_MULTIPROCESSOR, 65536),
    ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR, 2048),
    ATTRIBUTE(MAX_BLOCKS_PER_MULTIPROCESSOR, 32),
    ATTRIBUTE(MULTIPROCESSOR_COUNT, 2),
    ATTRIBUTE(CLOCK_RATE, 1980000),
    ATTRIBUTE(MEMORY_CLOCK_RATE, 2619000),
    ATTRIBUTE(GLOBAL_MEMORY_BUS_WIDTH, 5120),
    ATTRIBUTE(L2_CACHE_SIZE, 262144),
    ATTRIBUTE(TEXTURE_ALIGNMENT, 512),
    ATTRIBUTE(ASYNC_ENGINE_COUNT, 3),
    ATTRIBUTE(ECC_ENABLED, 1),
    ATTRIBUTE(CAN_MAP_HOST_MEMORY, 1),
    ATTRIBUTE(CONCURRENT_KERNELS, 1),
    ATTRIBUTE(CONCURRENT_MANAGED_ACCESS, 1),
    ATTRIBUTE(MANAGED_MEMORY, 1),
    ATTRIBUTE(MEMORY_POOLS_SUPPORTED, 1),
    ATTRIBUTE(UNIFIED_ADDRESSING, 1),
};

int driver_version() { return number_setting("API_VERSION", 13000); }

bool is_mig() { return !setting("MIG").empty(); }

// The machine's GPUs that CUDA_VISIBLE_DEVICES leaves, by index or by UUID.
std::vector<int> visible_devices()
{
    std::vector<int> devices;
    const int count = number_setting("DEVICES", 1);
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    for (int index = 0; !list && index < count; index++)
        devices.push_back(index);
    for (char *end; list && isdigit(*list) && atoi(list) < count; list = end + (*end == ','))
        devices.push_back(strtol(list, &end, 10));
    if (list && (!strncmp(list, "GPU-", 4) || !strncmp(list, "MIG-", 4))) {
        // Only the first UUID counts, as under MIG.
        int gpu = std::stoi(std::string(list + 4, 2), nullptr, 16);
        gpu -= number_setting("FIRST_UUID_BYTE", 0xa0);
        if (gpu >= 0 && gpu < count)
            devices.push_back(gpu);
    }
    return devices;
}

CUresult on_device(CUdevice device, const std::function<void(int)> &body)
{
    REQUIRE_INITIALISED();
    if (device < 0 || device >= int(visible_devices().size()))
        return CUDA_ERROR_INVALID_DEVICE;
    body(visible_devices()[device]);
    return CUDA_SUCCESS;
}

// The first version of cuDeviceGetUuid: on MIG, every instance answers with its GPU's.
CUresult whole_gpu_uuid(CUuuid *uuid, CUdevice device)
{
    return is_mig() ? on_device(device, [&](int) { memset(uuid, 0x77, 16); })
                    : cuDeviceGetUuid(uuid, device);
}


int open_shared(const std::string &name)
{
    return open((setting("CUBINS") + "/../" + name).c_str(), O_CREAT | O_RDONLY | O_CLOEXEC, 0600);
}

// The process keeps the first free file of a series, so the files count the most at any time.
void count_among(const std::string &series)
{
    for (int place = 0;; place++) {
        int file = open_shared(series + "-" + std::to_string(place));
        if (file < 0 || !flock(file, LOCK_EX | LOCK_NB))
            return;
        close(file);
    }
}

// The real driver creates one context at a time, whichever process and GPU it is for.
void create_context(int gpu)
{
    static std::set<int> created;
    std::lock_guard held(lock);
    if (!created.insert(gpu).second)
        return;
    int turn = open_shared("context-turn");
    flock(turn, LOCK_EX);
    usleep(1000 * number_setting("CONTEXT_MS", 0));
    count_among("contexts-on-" + std::to_string(gpu));
    if (created.size() == 1)
        count_among("processes");
    close(turn);
}

CUresult context_without_parameters(CUcontext *context, unsigned flags, CUdevice device)
{
    return cuCtxCreate(context, nullptr, flags, device);
}

}  // namespace

std::string setting(const std::string &name, const std::string &fallback)
{
    const char *value = getenv(("STANDIN_" + name).c_str());
    return value ? value : fallback;
}

int number_setting(const std::string &name, int fallback)
{
    return std::stoi(setting(name, std::to_string(fallback)));
}

int architecture() { return number_setting("ARCHITECTURE", 90); }

std::size_t total_memory() { return std::size_t(number_setting("MEMORY_MIB", 256)) << 20; }

CUdevice current_ordinal() { return ordinal_of(current_context()); }

int machine_index(CUdevice device) { return visible_devices().at(device); }

int device_attribute(CUdevice_attribute attribute)
{
    if (std::string given = setting("ATTRIBUTE_" + std::to_string(attribute)); !given.empty())
        return std::stoi(given);
    if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
        return architecture() / 10;
    if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
        return architecture() % 10;
    auto found = ATTRIBUTES.find(attribute);
    return found == ATTRIBUTES.end() ? 0 : found->second;
}

CUresult in_context(const std::function<CUresult()> &body)
{
    std::lock_guard held(lock);
    if (CUresult status = state_of(current_context()))
        return status;
    CUresult status = sticky_status ? sticky_status : body();
    return sticky_status ? sticky_status : status;
}

CUresult succeed(const std::function<void()> &body)
{
    return in_context([&] {
        body();
        return CUDA_SUCCESS;
    });
}

void attempt(const std::function<void()> &command)
{
    try {
        if (!sticky_status)
            command();
    } catch (const ptx::Fault &fault) {
        fprintf(stderr, "stand-in: the kernel faulted: %s\n", fault.reason.c_str());
        sticky_status = CUresult(fault.status);
    } catch (const ptx::Unsupported &limit) {
        fprintf(stderr, "stand-in: cannot interpret %s\n", limit.what());
        sticky_status = CUDA_ERROR_NOT_SUPPORTED;
    }
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *found)
{
    static void *self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    static const int newest = driver_version();
    *function = nullptr;
    REQUIRE(version <= newest && flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    // The second versions of these two take a context.
    if (version < 13000 && (!strcmp(name, "cuCtxGetDevice") || !strcmp(name, "cuCtxSynchronize")))
        *function = dlsym(self, name);
    if (!strcmp(name, "cuDeviceGetUuid") && version < 11040)
        *function = (void *)whole_gpu_uuid;
    if (!strcmp(name, "cuCtxCreate") && version < 11040)
        *function = (void *)context_without_parameters;
    for (const char *suffix : {"_v4", "_v2", "", "WithFlags"})
        if (!*function)
            *function = dlsym(self, (name + std::string(suffix)).c_str());
    bool is_too_new = !strcmp(name, "cuMemAllocAsync") && version < 11020;
    put(found, is_too_new  ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
               : *function ? CU_GET_PROC_ADDRESS_SUCCESS
                           : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    *function = is_too_new ? nullptr : *function;
    return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags)
{
    REQUIRE(!flags);
    if (setting("INIT") == "crash")
        abort();
    if (int status = number_setting("INIT", 0))
        return CUresult(status);
    is_initialised = !visible_devices().empty();
    return is_initialised ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int *version)
{
    REQUIRE(version);
    *version = driver_version();
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    return on_device(0, [&](int) { *count = visible_devices().size(); });
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    return on_device(ordinal, [&](int) { *device = ordinal; });
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device)
{
    return on_device(device, [&](int) { *bytes = total_memory(); });
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device)
{
    std::string text = "NVIDIA Stand-in" + (is_mig() ? " MIG " + setting("MIG") : "");
    return on_device(device, [&](int) { snprintf(name, length, "%s", text.c_str()); });
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device)
{
    return on_device(
        device, [&](int gpu) { memset(uuid, number_setting("FIRST_UUID_BYTE", 0xa0) + gpu, 16); });
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    if (attribute >= CU_DEVICE_ATTRIBUTE_MAX)
        return CUDA_ERROR_INVALID_VALUE;
    return on_device(device, [&](int gpu) {
        bool is_bus = attribute == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID;
        *value = is_bus ? 0x1a + (is_mig() ? 0 : gpu) : device_attribute(attribute);
    });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    if (int status = number_setting("CONTEXT", 0))
        return CUresult(status);
    return on_device(device, [&](int gpu) {
        create_context(gpu);
        static auto &primaries = *new std::map<CUdevice, CUcontext>;
        std::lock_guard held(lock);
        if (!primaries[device])
            primaries[device] = new_context(device);
        *context = primaries[device];
    });
}
