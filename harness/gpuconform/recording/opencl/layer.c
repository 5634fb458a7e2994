/* An OpenCL layer that recognises launches it has seen, and hands each new one to the recorder.
 *
 * The recorder is another process. While a call waits here, it reads this process's memory and
 * calls the driver through converse(). Without a recorder, every call just passes through.
 * Each argument of a hooked function is a word, so that no OpenCL header is needed.
 * layer.py defines the dispatch indices and the limits. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

typedef uint64_t word;
#define WORDS word a, word b, word c, word d, word e, word f, word g, word h, word i
typedef word (*function)(WORDS);
#define LIST {a, b, c, d, e, f, g, h, i}
#define PASS(name) next[name](a, b, c, d, e, f, g, h, i)
#define ADD(place, amount) __atomic_fetch_add(&(place), amount, __ATOMIC_SEQ_CST)

enum { UNSET, VALUE, LOCAL, MEMORY, SAMPLER, SHARED, KERNEL, PROGRAM };
enum { DONE, PEEK, CALL };
enum { ENTRIES = 256, BUCKETS = 1 << 14, PROBES = 64 };

struct argument { word kind, size, bytes, handle, extent; };
struct object {
    struct object *following;
    word handle, kind, identity, count;
    struct argument *arguments;
};
/* Shared by all processes of the program, and read by the recorder after they have ended. */
struct slot { word key, count, told, variants[VARIANTS]; };

static function next[ENTRIES];
static struct object *objects[BUCKETS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct slot *slots;
static struct sockaddr_un recorder = {.sun_family = AF_UNIX};
static word open_user_events;

static word call(word index, const word *w)
{
    return next[index](w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8]);
}

static word mix(word hash, const void *data, size_t size)
{
    for (const unsigned char *byte = data; size--; byte++)
        hash = (hash ^ *byte) * 0x100000001b3;
    return hash;
}

static int transfer(int link, void *data, size_t size, int is_sending)
{
    for (char *rest = data; size;) {
        ssize_t moved = is_sending ? send(link, rest, size, MSG_NOSIGNAL) : recv(link, rest, size, 0);
        if (moved < 0 && errno == EINTR)
            continue;
        if (moved <= 0)
            return 0;
        rest += moved, size -= moved;
    }
    return 1;
}

/* Tell the recorder of a call, and serve it until it answers. A hooked call that has not been
 * made yet is made at its request, and *made then says so. */
static word converse(word index, const word *arguments, word result, const word *more, word *made)
{
    int link = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    word news[16] = {index, result}, answer = 0;
    memcpy(news + 2, arguments, 9 * sizeof(word));
    if (more)
        memcpy(news + 11, more, 5 * sizeof(word));
    int is_open = !connect(link, (struct sockaddr *)&recorder, sizeof recorder) &&
                  transfer(link, news, sizeof news, 1);
    struct { word what, subject, size, sent, in_scratch, words[11]; } request;
    while (is_open && transfer(link, &request, sizeof request, 0)) {
        if (request.what == DONE) {
            answer = request.subject;
            break;
        }
        if (request.what == PEEK) {
            word size = request.size ? request.size : strlen((char *)request.subject);
            is_open = transfer(link, &size, 8, 1) && transfer(link, (char *)request.subject, size, 1);
            continue;
        }
        char *scratch = calloc(1, request.size + 1);
        if ((is_open = scratch && transfer(link, scratch, request.sent, 0))) {
            word *w = request.words;
            for (int each = 0; each < 11; each++)
                w[each] += request.in_scratch >> each & 1 ? (word)scratch : 0;
            word status = ((word (*)(WORDS, word, word))(void *)next[request.subject])(
                w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10]);
            if (made && request.subject == index)
                made[0] = 1, made[1] = status;
            is_open = transfer(link, &status, 8, 1) && transfer(link, scratch, request.size, 1);
        }
        free(scratch);
    }
    close(link);
    return answer;
}

/* The lock is held. A handle's entry lasts until the driver gives out the handle again. */
static struct object *find(word handle, int may_add)
{
    struct object **first = &objects[(handle >> 4) % BUCKETS], *found = *first;
    while (found && found->handle != handle)
        found = found->following;
    if (!found && may_add && (found = calloc(1, sizeof *found)))
        found->handle = handle, found->following = *first, *first = found;
    return found;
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

static int claim(word *place, word key)
{
    word empty = 0;
    return __atomic_compare_exchange_n(place, &empty, key, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

static struct slot *slot_of(word key, int may_add)
{
    for (word probe = 0; probe < PROBES; probe++) {
        struct slot *slot = &slots[1 + ((key >> 20) + probe) % (SLOTS - 1)];
        if (slot->key == key || (may_add && (claim(&slot->key, key) || slot->key == key)))
            return slot;
        if (!slot->key)
            break;
    }
    return 0;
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

    struct slot *of_kernel = kernel ? slot_of(identity, 1) : 0;
    struct slot *of_shape = of_kernel ? slot_of(shape | 1, of_kernel->variants[0] < SHAPES) : 0;
    struct slot *counted = of_shape ? of_shape : of_kernel ? of_kernel : slots;
    if (!ADD(counted->count, 1) && of_shape)
        ADD(of_kernel->variants[0], 1);
    /* Waiting for a launch that waits for this very thread would never end. */
    word variant = VARIANTS;
    for (word each = 0; of_shape && !open_user_events && each < VARIANTS; each++) {
        if (!of_shape->variants[each] && claim(&of_shape->variants[each], values | 1))
            variant = each;
        if (of_shape->variants[each] == (values | 1))
            break;
    }
    if (counted != slots && (claim(&counted->told, 1) || variant < VARIANTS)) {
        word more[] = {counted - slots, !!of_shape, variant, kernel->count, (word)kernel->arguments};
        converse(clEnqueueNDRangeKernel, arguments, 0, more, made);
    }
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

static int meet_recorder(void)
{
    const char *folder = getenv("GPUCONFORM_RECORDER");
    char path[4096];
    if (!folder)
        return 0;
    snprintf(recorder.sun_path, sizeof recorder.sun_path, "%s/socket", folder);
    snprintf(path, sizeof path, "%s/slots", folder);
    int file = open(path, O_RDWR | O_CLOEXEC);
    void *shared = mmap(0, SLOTS * sizeof *slots, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    slots = shared == MAP_FAILED ? 0 : shared;
    return !!slots;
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
