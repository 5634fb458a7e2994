/* What the hooks of each API share: the count of launches, and the link to the recorder.
 *
 * The recorder is another process. While a call waits here, it reads this process's memory and
 * calls the driver through converse(). Without a recorder, every call just passes through.
 * link.py defines the functions' indices and the limits, and the includer defines struct object. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define WORDS word a, word b, word c, word d, word e, word f, word g, word h, word i
typedef word (*function)(WORDS);
#define LIST {a, b, c, d, e, f, g, h, i}
#define PASS(name) next[name](a, b, c, d, e, f, g, h, i)
#define ADD(place, amount) __atomic_fetch_add(&(place), amount, __ATOMIC_SEQ_CST)

enum { DONE, PEEK, CALL };
enum { ABSENT = 801 }; /* CUDA's status for a function that the driver lacks. */
enum { ENTRIES = 256, BUCKETS = 1 << 14, PROBES = 64 };

/* Shared by all processes of the program, and read by the recorder after they have ended. */
struct slot { word key, count, told, variants[VARIANTS]; };

static function next[ENTRIES];
static struct object *objects[BUCKETS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct slot *slots;
static struct sockaddr_un recorder = {.sun_family = AF_UNIX};

static word call_with_all(word index, const word *w)
{
    word (*callee)(WORDS, word, word) = (void *)next[index];
    return callee(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10]);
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
            word status = next[request.subject] ? call_with_all(request.subject, w) : ABSENT;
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

/* Count a launch, and tell whether the recorder should hear of it. If so, fill in its slot, whether
 * that is its shape's, and which variant of the shape it is: VARIANTS if it is not to be recorded. */
static int is_news(word identity, word shape, word values, int may_record, word *more)
{
    struct slot *of_kernel = identity ? slot_of(identity, 1) : 0;
    struct slot *of_shape = of_kernel ? slot_of(shape | 1, of_kernel->variants[0] < SHAPES) : 0;
    struct slot *counted = of_shape ? of_shape : of_kernel ? of_kernel : slots;
    if (!ADD(counted->count, 1) && of_shape)
        ADD(of_kernel->variants[0], 1);
    word variant = VARIANTS;
    for (word each = 0; of_shape && may_record && each < VARIANTS; each++) {
        if (!of_shape->variants[each] && claim(&of_shape->variants[each], values | 1))
            variant = each;
        if (of_shape->variants[each] == (values | 1))
            break;
    }
    more[0] = counted - slots, more[1] = !!of_shape, more[2] = variant;
    return counted != slots && (claim(&counted->told, 1) || variant < VARIANTS);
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
