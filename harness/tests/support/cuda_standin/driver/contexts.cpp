// Contexts and their settings. All of them share the stand-in's memory and streams.
#include <atomic>
#include <set>

#include "standin.h"

// It is never freed, since a thread may go on holding one that is destroyed.
struct CUctx_st {
    CUdevice device;
    unsigned flags = 0;
    unsigned long long id = ++count;
    int uses = 1;
    CUfunc_cache cache = CU_FUNC_CACHE_PREFER_NONE;
    std::map<CUlimit, size_t> limits{{CU_LIMIT_STACK_SIZE, 1024},
                                     {CU_LIMIT_PRINTF_FIFO_SIZE, 1 << 20},
                                     {CU_LIMIT_MALLOC_HEAP_SIZE, 8 << 20},
                                     {CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT, 2048},
                                     {CU_LIMIT_MAX_L2_FETCH_GRANULARITY, 64},
                                     {CU_LIMIT_PERSISTING_L2_CACHE_SIZE, 0}};

    static inline std::atomic<unsigned long long> count;
};

namespace contexts {

thread_local CUcontext current;
thread_local std::vector<CUcontext> below;

// Run the body on a context, where null stands for the current one.
CUresult with(CUcontext given, bool is_valid, const std::function<void(CUctx_st &)> &body)
{
    CUcontext context = given ? given : current;
    if (CUresult status = state_of(context))
        return status;
    REQUIRE(is_valid);
    body(*context);
    return CUDA_SUCCESS;
}

CUresult check_limit(CUlimit limit)
{
    REQUIRE(limit < CU_LIMIT_MAX);
    return current->limits.contains(limit) ? CUDA_SUCCESS : CUDA_ERROR_UNSUPPORTED_LIMIT;
}

}  // namespace contexts

#define WITH(context, is_valid, ...)                                                               \
    return contexts::with(context, is_valid, [&](CUctx_st &it) { __VA_ARGS__; })

CUcontext current_context() { return contexts::current; }

CUdevice ordinal_of(CUcontext context) { return context->device; }

CUcontext new_context(CUdevice device) { return new CUctx_st{device}; }

CUresult state_of(CUcontext context)
{
    REQUIRE_INITIALISED();
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    bool is_destroyed = !context->uses && setting("DESTROYED_CONTEXTS") != "work";
    return is_destroyed ? CUDA_ERROR_CONTEXT_IS_DESTROYED : CUDA_SUCCESS;
}

CUresult cuCtxCreate(CUcontext *context, CUctxCreateParams *, unsigned flags, CUdevice device)
{
    CUcontext primary;
    if (CUresult status = cuDevicePrimaryCtxRetain(&primary, device))
        return status;
    REQUIRE(context && flags <= CU_CTX_FLAGS_MASK);
    return cuCtxPushCurrent(*context = new CUctx_st{device, flags});
}

CUresult cuCtxDestroy(CUcontext context)
{
    REQUIRE_INITIALISED();
    REQUIRE(context);
    context->uses = 0;
    return context == contexts::current ? cuCtxPopCurrent(nullptr) : CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    REQUIRE_INITIALISED();
    contexts::current = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    REQUIRE_INITIALISED();
    REQUIRE(context);
    *context = contexts::current;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context)
{
    REQUIRE_INITIALISED();
    REQUIRE(context);
    contexts::below.push_back(contexts::current);
    return cuCtxSetCurrent(context);
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
    if (!contexts::current)
        return state_of(nullptr);
    if (context)
        *context = contexts::current;
    contexts::current = contexts::below.empty() ? nullptr : contexts::below.back();
    if (!contexts::below.empty())
        contexts::below.pop_back();
    return CUDA_SUCCESS;
}

CUresult cuCtxAttach(CUcontext *context, unsigned flags)
{
    WITH(nullptr, context && !flags, it.uses++, *context = &it);
}

CUresult cuCtxDetach(CUcontext context) { WITH(context, context, it.uses--); }

CUresult cuCtxGetDevice(CUdevice *device) { return cuCtxGetDevice_v2(device, nullptr); }

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext context)
{
    WITH(context, device, *device = it.device);
}

CUresult cuCtxSynchronize_v2(CUcontext context)
{
    CUresult status = state_of(context ? context : contexts::current);
    return status ? status : cuCtxSynchronize();
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id) { WITH(context, id, *id = it.id); }

CUresult cuCtxGetApiVersion(CUcontext context, unsigned *version)
{
    WITH(context, version, *version = 3020);
}

CUresult cuCtxGetFlags(unsigned *flags) { WITH(nullptr, flags, *flags = it.flags); }

CUresult cuCtxSetFlags(unsigned flags)
{
    WITH(nullptr, flags <= CU_CTX_FLAGS_MASK, it.flags = flags);
}

CUresult cuCtxGetCacheConfig(CUfunc_cache *cache) { WITH(nullptr, cache, *cache = it.cache); }

CUresult cuCtxSetCacheConfig(CUfunc_cache cache)
{
    WITH(nullptr, cache <= CU_FUNC_CACHE_PREFER_EQUAL, it.cache = cache);
}

CUresult cuCtxGetSharedMemConfig(CUsharedconfig *banks)
{
    WITH(nullptr, banks, *banks = CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE);
}

CUresult cuCtxSetSharedMemConfig(CUsharedconfig banks)
{
    WITH(nullptr, banks <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE);
}

CUresult cuCtxGetExecAffinity(CUexecAffinityParam *affinity, CUexecAffinityType type)
{
    int processors = device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    WITH(nullptr, affinity && type == CU_EXEC_AFFINITY_TYPE_SM_COUNT,
         affinity->param.smCount.val = processors);
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    return in_context([&] {
        if (CUresult status = contexts::check_limit(limit))
            return status;
        WITH(nullptr, limit != CU_LIMIT_MAX_L2_FETCH_GRANULARITY || value <= 128,
             it.limits[limit] = setting("LIMITS") == "lost" ? 1 : value);
    });
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit)
{
    return in_context([&] {
        if (CUresult status = contexts::check_limit(limit))
            return status;
        WITH(nullptr, value, *value = it.limits[limit]);
    });
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
    WITH(nullptr, true, put(least, 0), put(greatest, GREATEST_PRIORITY));
}
