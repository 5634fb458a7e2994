/* Takes the name of libcuda.so.1, and hands each new launch to the recorder.
 *
 * It depends on the real library, so the dynamic linker finds there whatever is not defined here.
 * Each argument of a hooked function is a word, so that no CUDA header is needed. */
#include <stdint.h>

typedef uint64_t word;
enum { GONE, MODULE, KERNEL };
struct object {
    struct object *following;
    word handle, kind, identity, module, count, *sizes;
    char *name;
};
#include "../link.h"

#define TWO_MORE word j, word k
#define SUCCEEDS(status) (!(int)(status) && slots)
#define RUNTIME_MAGIC "\xb1\x43\x62\x46" /* It begins what the CUDA runtime loads. */
enum { PER_THREAD_FLAG = 2, PER_THREAD_STREAM = 2, KNOWN_VERSION = 12000 };

static struct object look_up(word handle)
{
    pthread_mutex_lock(&lock);
    struct object *found = find(handle, 0), copy = found ? *found : (struct object){0};
    pthread_mutex_unlock(&lock);
    return copy;
}

static void enter(word handle, struct object entry)
{
    pthread_mutex_lock(&lock);
    struct object *object = find(handle, 1);
    if (object)
        entry.following = object->following, entry.handle = handle, *object = entry;
    pthread_mutex_unlock(&lock);
}

/* cuBLAS, cuDNN and the runtime pass what no replay can rebuild. Python's modules are not lib*. */
static int is_of_a_library(void *caller)
{
    Dl_info place;
    const char *name = dladdr(caller, &place) ? basename(place.dli_fname) : "";
    return !strncmp(name, "lib", 3) && strncmp(name, "libffi", 6) && strncmp(name, "libpython", 9);
}

static word loaded(word index, word status, const word *arguments, void *caller)
{
    if (SUCCEEDS(status)) {
        word module = *(word *)arguments[0];
        int is_own = !is_of_a_library(caller) && strncmp((char *)arguments[1], RUNTIME_MAGIC, 4);
        word identity = is_own ? converse(index, arguments, module, 0, 0) : 0;
        enter(module, (struct object){.kind = MODULE, .identity = identity});
    }
    return status;
}

/* The recorder calls this while it is told of a kernel. */
static word note_sizes(word place, word sizes, word count)
{
    struct object *kernel = (struct object *)place;
    if ((kernel->sizes = malloc(count * sizeof(word) + 1)))
        memcpy(kernel->sizes, (void *)sizes, count * sizeof(word)), kernel->count = count;
    return 0;
}

static word named(word index, word status, word *arguments)
{
    if (!SUCCEEDS(status))
        return status;
    word handle = *(word *)arguments[0];
    struct object module = look_up(arguments[1]), old = look_up(handle);
    struct object kernel = {.kind = KERNEL, .module = arguments[1]};
    kernel.identity = mix(module.identity + 1, (char *)arguments[2], strlen((char *)arguments[2]));
    if (old.kind == KERNEL && old.identity == kernel.identity && old.module == kernel.module)
        return status;
    kernel.name = strdup((char *)arguments[2]);
    if (module.identity)
        converse(index, arguments, handle, (word[5]){(word)&kernel}, 0);
    enter(handle, kernel);
    return status;
}

/* A library gives a handle for the same module or kernel within a context. */
static word aliased(word index, word status, word *arguments)
{
    if (SUCCEEDS(status)) {
        word alias = *(word *)arguments[0];
        struct object original = look_up(arguments[1]);
        enter(alias, original);
        if (original.kind == MODULE ? original.identity : !!original.sizes)
            converse(index, arguments, alias, 0, 0);
    }
    return status;
}

static word unloading(word module)
{
    if (slots)
        enter(module, (struct object){.kind = GONE});
    return module;
}

static word textured(word index, word status, word *arguments)
{
    if (SUCCEEDS(status))
        converse(index, arguments, *(word *)arguments[0], 0, 0);
    return status;
}

/* Addresses change from launch to launch, and do not make one distinct. */
static word mix_without_addresses(word hash, const char *value, word size)
{
    for (word at = 0, part; at < size; at += 8) {
        part = 0, memcpy(&part, value + at, size - at < 8 ? size - at : 8);
        hash = mix(hash, &(word){part >> 36 && !(part >> 48) ? 1 : part}, 8);
    }
    return hash;
}

/* extents are the grid, the block and the bytes of shared memory. */
static word launch(word index, const word *w, word handle, const uint32_t *extents, word stream,
                   word parameters)
{
    word made[2] = {0};
    if (slots) {
        struct object kernel = look_up(handle);
        if (kernel.kind != KERNEL || look_up(kernel.module).kind != MODULE)
            kernel = (struct object){.identity = 1};
        word identity = kernel.identity | 1, values = 1;
        word shape = mix(identity, extents, kernel.sizes ? 7 * sizeof *extents : 1);
        for (word each = 0; parameters && each < kernel.count; each++)
            values = mix_without_addresses(values, ((char **)parameters)[each], kernel.sizes[each]);
        word told[9] = {handle, (word)extents, stream, parameters, (word)kernel.name, (word)w};
        word more[5] = {[3] = !!kernel.sizes};
        if (is_news(identity, shape, values, 1, more))
            converse(index, told, 0, more, made);
    }
    return made[0] ? made[1] : call_with_all(index, w);
}

#define HOOK(name, ...) \
    word on_##name(WORDS, TWO_MORE) __asm__(#name); \
    word on_##name(WORDS, TWO_MORE) { return next[name] ? (__VA_ARGS__) : ABSENT; }
#define LOADS(name) HOOK(name, loaded(name, PASS(name), (word[])LIST, __builtin_return_address(0)))
#define NAMES(name) HOOK(name, named(name, PASS(name), (word[])LIST))
#define ALIASES(name) HOOK(name, aliased(name, PASS(name), (word[])LIST))
#define UNLOADS(name) HOOK(name, unloading(a), PASS(name))
#define TEXTURES(name) HOOK(name, textured(name, PASS(name), (word[])LIST))
#define ALL (word[]){a, b, c, d, e, f, g, h, i, j, k}
#define LAUNCHES(name, stream) \
    HOOK(name, launch(name, ALL, a, (uint32_t[]){b, c, d, e, f, g, h}, i ? i : stream, j))
#define CONFIGURES(name, stream) HOOK(name, !a ? PASS(name) : \
    launch(name, ALL, b, (uint32_t *)a, ((word *)a)[4] ? ((word *)a)[4] : stream, c))

LOADS(cuModuleLoad) LOADS(cuModuleLoadData) LOADS(cuModuleLoadDataEx) LOADS(cuModuleLoadFatBinary)
LOADS(cuLibraryLoadData) LOADS(cuLibraryLoadFromFile)
NAMES(cuModuleGetFunction) NAMES(cuLibraryGetKernel)
ALIASES(cuLibraryGetModule) ALIASES(cuKernelGetFunction)
UNLOADS(cuModuleUnload) UNLOADS(cuLibraryUnload)
TEXTURES(cuTexObjectCreate) TEXTURES(cuSurfObjectCreate)
LAUNCHES(cuLaunchKernel, 0) LAUNCHES(cuLaunchKernel_ptsz, PER_THREAD_STREAM)
LAUNCHES(cuLaunchCooperativeKernel, 0) LAUNCHES(cuLaunchCooperativeKernel_ptsz, PER_THREAD_STREAM)
CONFIGURES(cuLaunchKernelEx, 0) CONFIGURES(cuLaunchKernelEx_ptsz, PER_THREAD_STREAM)

static void *self;

/* Give our hook in place of the driver's function, unless a later CUDA has changed that. */
static word substituted(word index, word status, word name, word place, word version, word flags)
{
    if ((int)status || !*(void **)place)
        return status;
    const char *suffix = "";
    if (!strcmp((char *)name, "cuGetProcAddress") && (int)version >= KNOWN_VERSION)
        suffix = "_v2";
    if (!strncmp((char *)name, "cuLaunch", 8) && flags & PER_THREAD_FLAG)
        suffix = "_ptsz";
    char symbol[256];
    snprintf(symbol, sizeof symbol, "%s%s", (char *)name, suffix);
    const char *hooked = strstr(" " HOOKED " ", symbol);
    while (hooked && (hooked[-1] != ' ' || hooked[strlen(symbol)] != ' '))
        hooked = strstr(hooked + 1, symbol);
    void *known = *(void **)place;
    if (hooked && (int)version > KNOWN_VERSION)
        next[index](name, (word)&known, KNOWN_VERSION, flags, 0, 0, 0, 0, 0);
    if (hooked && known == *(void **)place)
        *(void **)place = dlsym(self, symbol);
    return status;
}

#define FINDS(name) HOOK(name, substituted(name, PASS(name), a, b, c, d))
FINDS(cuGetProcAddress) FINDS(cuGetProcAddress_v2)

__attribute__((constructor)) static void begin(void)
{
    void *driver = dlopen(DRIVER, RTLD_LAZY);
    char names[] = HOOKED " " CALLED, *rest;
    word index = FIRST_INDEX;
    for (char *name = strtok_r(names, " ", &rest); name; name = strtok_r(0, " ", &rest))
        next[index++] = (function)dlsym(driver, name);
    next[noteSizes] = (function)(void *)note_sizes;
    self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    dlerror();
    meet_recorder();
}
