/* An OpenCL layer that recognises launches it has seen, and hands each new one to the recorder.
 * Each argument of a hooked function is a word, so that no OpenCL header is needed. */
#include <stdint.h>

typedef uint64_t word;
enum { UNSET, VALUE, LOCAL, MEMORY, SAMPLER, SHARED, KERNEL, PROGRAM };
struct argument { word kind, size, bytes, handle, extent; };
struct object {
    struct object *following;
    word handle, kind, identity, count;
    struct argument *arguments;
};
#include "../link.h"

static word open_user_events;

static word call(word index, const word *w)
{
    return next[index](w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8]);
}

static word enter(word handle, word kind, word identity)
{
    pthread_mutex_lock(&lock);
    struct object *object = handle ? find(handle, 1) : 0;
    if (object) {
        while (object->count)
            free((void *)object->arguments[--object->count].bytes);
        object->kind = kind, object->identity = identity;
    }
    pthread_mutex_unlock(&lock);
    return handle;
}

static word enter_memory(word handle)
{
    word size = 0;
    if (handle)
        call(clGetMemObjectInfo, (word[9]){handle, 0x1102, sizeof size, (word)&size});
    return enter(handle, MEMORY, size);
}

static word enter_kernel(word handle)
{
    word program = 0;
    char name[1024] = "";
    if (!handle)
        return 0;
    call(clGetKernelInfo, (word[9]){handle, 0x1194, sizeof program, (word)&program});
    call(clGetKernelInfo, (word[9]){handle, 0x1190, sizeof name - 1, (word)name});
    pthread_mutex_lock(&lock);
    struct object *built = find(program, 0);
    word identity = mix(built ? built->identity : 1, name, strlen(name));
    pthread_mutex_unlock(&lock);
    return enter(handle, KERNEL, identity);
}

/* The lock is held. */
static void set_argument(word handle, word index, word kind, word size, word value)
{
    struct object *kernel = find(handle, 0);
    if (!kernel)
        return;
    if (index >= kernel->count) {
        struct argument *grown = realloc(kernel->arguments, (index + 1) * sizeof *grown);
        if (!grown)
            return;
        memset(grown + kernel->count, 0, (index + 1 - kernel->count) * sizeof *grown);
        kernel->arguments = grown, kernel->count = index + 1;
    }
    struct argument *argument = &kernel->arguments[index];
    free((void *)argument->bytes);
    *argument = (struct argument){kind, size};
    void *copy = value ? malloc(size) : 0;
    if (copy)
        argument->bytes = (word)memcpy(copy, (void *)value, size);
    struct object *object = copy && size == sizeof(word) ? find(*(word *)copy, 0) : 0;
    if (object && (object->kind == MEMORY || object->kind == SAMPLER))
        argument->kind = object->kind, argument->handle = object->handle,
        argument->extent = object->identity;
}

static word set_noted(word status, word kernel, word index, word kind, word size, word value)
{
    pthread_mutex_lock(&lock);
    if (!(int)status)
        set_argument(kernel, (uint32_t)index, kind, size, value);
    pthread_mutex_unlock(&lock);
    return status;
}

static word launch(WORDS)
{
    word arguments[] = LIST, axes = (uint32_t)c, made[2] = {0};
    pthread_mutex_lock(&lock);
    struct object *kernel = axes - 1 < 3 && e ? find(b, 0) : 0;
    word identity = kernel ? kernel->identity | 1 : 0, shape = identity, values = 1;
    for (int each = 3; kernel && each < 6; each++) {
        if (arguments[each])
            *(each == 3 ? &values : &shape) =
                mix((each == 3 ? values : shape) + each, (void *)arguments[each], axes * 8);
    }
    for (word index = 0; kernel && index < kernel->count; index++) {
        struct argument *argument = &kernel->arguments[index];
        word alias = 0;
        while (argument->handle && kernel->arguments[alias].handle != argument->handle)
            alias++;
        shape = mix(shape, (word[]){argument->kind, argument->size, argument->extent, alias}, 32);
        if (argument->kind == VALUE && argument->bytes)
            values = mix(values, (void *)argument->bytes, argument->size);
    }
    pthread_mutex_unlock(&lock);

    /* Waiting for a launch that waits for this very thread would never end. */
    word more[5] = {[3] = kernel ? kernel->count : 0, kernel ? (word)kernel->arguments : 0};
    if (is_news(identity, shape, values, !open_user_events, more))
        converse(clEnqueueNDRangeKernel, arguments, 0, more, made);
    return made[0] ? made[1] : PASS(clEnqueueNDRangeKernel);
}

static word task(WORDS)
{
    word one = 1;
    return launch(a, b, 1, 0, (word)&one, (word)&one, c, d, e);
}

static word set_value(WORDS) { return set_noted(PASS(clSetKernelArg), a, b, d ? VALUE : LOCAL, c, d); }
static word set_shared(WORDS) { return set_noted(PASS(clSetKernelArgSVMPointer), a, b, SHARED, 0, 0); }
static word create_kernel(WORDS) { return enter_kernel(PASS(clCreateKernel)); }

static word create_kernels(WORDS)
{
    uint32_t own = 0, *count = d ? (uint32_t *)d : &own;
    word status = call(clCreateKernelsInProgram, (word[9]){a, b, c, (word)count});
    for (uint32_t each = 0; !(int)status && c && each < *count; each++)
        enter_kernel(((word *)c)[each]);
    return status;
}

static word clone_kernel(WORDS)
{
    word clone = enter_kernel(PASS(clCloneKernel));
    pthread_mutex_lock(&lock);
    struct object *source = clone ? find(a, 0) : 0;
    for (word index = 0; source && index < source->count; index++) {
        struct argument *argument = &source->arguments[index];
        set_argument(clone, index, argument->kind, argument->size, argument->bytes);
    }
    pthread_mutex_unlock(&lock);
    return clone;
}

static word create_user_event(WORDS)
{
    word event = PASS(clCreateUserEvent);
    ADD(open_user_events, !!event);
    return event;
}

static word end_user_event(WORDS)
{
    word status = PASS(clSetUserEventStatus);
    ADD(open_user_events, (int)status ? 0 : -1);
    return status;
}

static word program_info(WORDS)
{
    word status = PASS(clGetProgramInfo);
    if (!(int)status && (uint32_t)b == 0x1166 && d) /* The program takes its binaries. */
        converse(clGetProgramInfo, (word[])LIST, 0, 0, 0);
    return status;
}

/* A wheel brings its own loader, and may hand its queue to a library that uses the system's. That
 * one takes up its layers only once it is asked for the platforms. */
static word with_system_loader(word queue)
{
    static word is_woken;
    void *loader = claim(&is_woken, 1) ? dlopen("libOpenCL.so.1", RTLD_LAZY) : 0;
    int (*list)(uint32_t, void *, uint32_t *) = loader ? dlsym(loader, "clGetPlatformIDs") : 0;
    if (list)
        list(0, 0, &(uint32_t){0});
    return queue;
}

static word create_queue(WORDS) { return with_system_loader(PASS(clCreateCommandQueue)); }
static word create_queue_2(WORDS) { return with_system_loader(PASS(clCreateCommandQueueWithProperties)); }

#define MAKES_MEMORY(X) X(clCreateBuffer) X(clCreateBufferWithProperties) X(clCreateSubBuffer) \
    X(clCreateImage) X(clCreateImageWithProperties) X(clCreateImage2D) X(clCreateFromGLBuffer) \
    X(clCreateFromGLTexture) X(clCreatePipe)
#define MAKES_SAMPLER(X) X(clCreateSampler) X(clCreateSamplerWithProperties)
#define MAKES_PROGRAM(X) X(clCreateProgramWithSource) X(clCreateProgramWithBinary) \
    X(clCreateProgramWithIL) X(clCreateProgramWithBuiltInKernels) X(clLinkProgram)
#define ALTERS_PROGRAM(X) X(clBuildProgram) X(clCompileProgram) X(clSetProgramSpecializationConstant)

#define MEMORY_HOOK(name) static word on_##name(WORDS) { return enter_memory(PASS(name)); }
#define SAMPLER_HOOK(name) static word on_##name(WORDS) { return enter(PASS(name), SAMPLER, 0); }
#define PROGRAM_HOOK(name) static word on_##name(WORDS) { \
    word made = PASS(name); \
    return made ? enter(made, PROGRAM, converse(name, (word[])LIST, made, 0, 0)) : 0; }
/* Before the call, since its callback may already create kernels. */
#define BUILD_HOOK(name) static word on_##name(WORDS) { \
    if (a) enter(a, PROGRAM, converse(name, (word[])LIST, a, 0, 0)); \
    return PASS(name); }
MAKES_MEMORY(MEMORY_HOOK) MAKES_SAMPLER(SAMPLER_HOOK)
MAKES_PROGRAM(PROGRAM_HOOK) ALTERS_PROGRAM(BUILD_HOOK)

static word create_volume(WORDS, word j)
{
    word (*create)(WORDS, word) = (void *)next[clCreateImage3D];
    return enter_memory(create(a, b, c, d, e, f, g, h, i, j));
}

int clGetLayerInfo(uint32_t name, size_t size, uint32_t *value, size_t *size_needed)
{
    if (name != 0x4240 || (value && size < sizeof *value))
        return -30;
    if (value)
        *value = 100;
    if (size_needed)
        *size_needed = sizeof *value;
    return 0;
}

/* Each loader of a process gets a table. Hooked calls find their driver through their object, so
 * any loader can pass them on. */
int clInitLayer(uint32_t count, const function *target, uint32_t *our_count, const function **table)
{
    function *ours = slots || meet_recorder() ? calloc(ENTRIES, sizeof *ours) : 0;
    if (!ours)
        return -30;
    count = count < ENTRIES ? count : ENTRIES;
    for (uint32_t each = 0; each < count; each++)
        next[each] = next[each] ? next[each] : target[each];
    memcpy(ours, target, count * sizeof *next);
#define INSTALL(name) ours[name] = on_##name;
    MAKES_MEMORY(INSTALL) MAKES_SAMPLER(INSTALL) MAKES_PROGRAM(INSTALL) ALTERS_PROGRAM(INSTALL)
    ours[clCreateImage3D] = (function)(void *)create_volume;
    ours[clEnqueueNDRangeKernel] = launch, ours[clEnqueueTask] = task;
    ours[clSetKernelArg] = set_value, ours[clSetKernelArgSVMPointer] = set_shared;
    ours[clCreateKernel] = create_kernel, ours[clCreateKernelsInProgram] = create_kernels;
    ours[clCloneKernel] = clone_kernel, ours[clGetProgramInfo] = program_info;
    ours[clCreateUserEvent] = create_user_event, ours[clSetUserEventStatus] = end_user_event;
    ours[clCreateCommandQueue] = create_queue, ours[clCreateCommandQueueWithProperties] = create_queue_2;
    *our_count = count, *table = ours;
    return 0;
}

int clInitLayerWithProperties(uint32_t count, const function *target, uint32_t *our_count,
                              const function **table, const void *properties)
{
    return clInitLayer(count, target, our_count, table);
}

int clDeinitLayer(void) { return 0; }
