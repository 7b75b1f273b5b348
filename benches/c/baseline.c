/* The loops that a C programmer would write: the vendor's own functions, each result checked.
 *
 * These functions have the same signatures in HIP and in the CUDA driver, so one source serves both.
 * They are looked up once, which costs a call what linking to a shared library would.
 * Each loop returns zero, or the status of the first call that failed. */

#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

enum { NCCL_FLOAT = 7, NCCL_SUM = 0, POOL_RELEASE_THRESHOLD = 4, EVENT_UNTIMED = 2, BLOCK = 256 };
enum { CAPTURE_RELAXED = 2 };

typedef int copy_function(void *to, const void *from, size_t bytes, void *stream);

static int (*launch_kernel)(void *kernel, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                            unsigned shared_bytes, void *stream, void **arguments, void **extra);
static copy_function *copies[3];
static int (*malloc_async)(void **start, size_t bytes, void *stream);
static int (*free_async)(void *start, void *stream);
static int (*default_pool)(void **pool, int device);
static int (*set_pool_attribute)(void *pool, int attribute, void *value);
static int (*graph_launch)(void *exec, void *stream);
static int (*begin_capture)(void *stream, int mode);
static int (*end_capture)(void *stream, void **graph);
static int (*update_exec)(void *exec, void *graph, void **node, int *reason);
static int (*destroy_graph)(void *graph);
static int (*instantiate)(void **exec, void *graph, unsigned long long flags);
static int (*destroy_exec)(void *exec);
static int (*create_event)(void **event, unsigned flags);
static int (*record_event)(void *event, void *stream);
static int (*synchronize)(void *stream);
static int (*all_reduce)(const void *from, void *to, size_t count, int type, int op, void *comm,
                         void *stream);
static int (*group_start)(void), (*group_end)(void);

#define CHECK(call)                \
    do {                           \
        int status = (call);       \
        if (status) return status; \
    } while (0)

#define FIND(pointer, name) \
    if (!library || !(*(void **)&pointer = dlsym(library, name))) return name

/* Both return null, or the name of a function that the library lacks. */
const char *baseline_open_runtime(const char *path, int is_cuda) {
    void *library = dlopen(path, RTLD_NOW);
    FIND(launch_kernel, is_cuda ? "cuLaunchKernel" : "hipModuleLaunchKernel");
    FIND(copies[0], is_cuda ? "cuMemcpyHtoDAsync_v2" : "hipMemcpyHtoDAsync");
    FIND(copies[1], is_cuda ? "cuMemcpyDtoHAsync_v2" : "hipMemcpyDtoHAsync");
    FIND(copies[2], is_cuda ? "cuMemcpyDtoDAsync_v2" : "hipMemcpyDtoDAsync");
    FIND(malloc_async, is_cuda ? "cuMemAllocAsync" : "hipMallocAsync");
    FIND(free_async, is_cuda ? "cuMemFreeAsync" : "hipFreeAsync");
    FIND(default_pool, is_cuda ? "cuDeviceGetDefaultMemPool" : "hipDeviceGetDefaultMemPool");
    FIND(set_pool_attribute, is_cuda ? "cuMemPoolSetAttribute" : "hipMemPoolSetAttribute");
    FIND(graph_launch, is_cuda ? "cuGraphLaunch" : "hipGraphLaunch");
    FIND(begin_capture, is_cuda ? "cuStreamBeginCapture_v2" : "hipStreamBeginCapture");
    FIND(end_capture, is_cuda ? "cuStreamEndCapture" : "hipStreamEndCapture");
    FIND(update_exec, is_cuda ? "cuGraphExecUpdate" : "hipGraphExecUpdate");
    FIND(destroy_graph, is_cuda ? "cuGraphDestroy" : "hipGraphDestroy");
    FIND(instantiate, is_cuda ? "cuGraphInstantiateWithFlags" : "hipGraphInstantiateWithFlags");
    FIND(destroy_exec, is_cuda ? "cuGraphExecDestroy" : "hipGraphExecDestroy");
    FIND(create_event, is_cuda ? "cuEventCreate" : "hipEventCreateWithFlags");
    FIND(record_event, is_cuda ? "cuEventRecord" : "hipEventRecord");
    FIND(synchronize, is_cuda ? "cuStreamSynchronize" : "hipStreamSynchronize");
    return NULL;
}

const char *baseline_open_collectives(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    FIND(all_reduce, "ncclAllReduce");
    FIND(group_start, "ncclGroupStart");
    FIND(group_end, "ncclGroupEnd");
    return NULL;
}

/* By default the driver's pool gives its memory back at every wait, and is slow to start again. */
int baseline_keep_pool_warm(int device) {
    void *pool;
    uint64_t threshold = UINT64_MAX;
    CHECK(default_pool(&pool, device));
    return set_pool_attribute(pool, POOL_RELEASE_THRESHOLD, &threshold);
}

int baseline_synchronize(void *stream) { return synchronize(stream); }

static int add(void *stream, void *kernel, void *sum, void *a, void *b, int len) {
    void *arguments[] = {&sum, &a, &b, &len};
    return launch_kernel(kernel, (len + BLOCK - 1) / BLOCK, 1, 1, BLOCK, 1, 1, 0, stream, arguments, NULL);
}

int baseline_launch(size_t times, void *stream, void *kernel, void *sum, void *a, void *b, int len) {
    while (times--) CHECK(add(stream, kernel, sum, a, b, len));
    return 0;
}

/* `direction` is 0 to the device, 1 to the host, and 2 within the device. */
int baseline_copy(size_t times, void *stream, int direction, void *to, void *from, size_t bytes) {
    copy_function *copy = copies[direction];
    while (times--) CHECK(copy(to, from, bytes, stream));
    return 0;
}

int baseline_allocate(size_t times, void *stream, size_t bytes) {
    while (times--) {
        void *start;
        CHECK(malloc_async(&start, bytes, stream));
        CHECK(free_async(start, stream));
    }
    return 0;
}

/* A watchdog in C would record an event after each, to tell which one is stuck. */
int baseline_all_reduce(size_t times, void *stream, void *comm, void *to, void *from,
                        const size_t *lens, int records_events) {
    static void *events[64];
    while (times--) {
        CHECK(all_reduce(from, to, *lens++, NCCL_FLOAT, NCCL_SUM, comm, stream));
        if (!records_events) continue;
        void **event = &events[times % 64];
        if (!*event) CHECK(create_event(event, EVENT_UNTIMED));
        CHECK(record_event(*event, stream));
    }
    return 0;
}

int baseline_group(size_t times, void *stream, void *comm, float *parts, size_t count, size_t len) {
    while (times--) {
        CHECK(group_start());
        for (float *part = parts; part < parts + count * len; part += len)
            CHECK(all_reduce(part, part, len, NCCL_FLOAT, NCCL_SUM, comm, stream));
        CHECK(group_end());
    }
    return 0;
}

int baseline_keep_busy(size_t times, void *stream, void *kernel, int micros) {
    void *arguments[] = {&micros};
    while (times--) CHECK(launch_kernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL));
    return 0;
}

/* These take turns, since only the first is timed. */
static void *instance;
int baseline_instantiate(void *graph) { return instantiate(&instance, graph, 0); }
int baseline_destroy_instance(void) { return destroy_exec(instance); }

int baseline_begin_capture(void *stream) { return begin_capture(stream, CAPTURE_RELAXED); }

/* Ends the capture, gives its work to `exec`, and runs that. */
int baseline_update_and_run(void *stream, void *exec) {
    void *graph, *node;
    int reason;
    CHECK(end_capture(stream, &graph));
    CHECK(update_exec(exec, graph, &node, &reason));
    CHECK(graph_launch(exec, stream));
    CHECK(destroy_graph(graph));
    return synchronize(stream);
}

int baseline_launch_graph(size_t times, void *stream, void *exec) {
    while (times--) CHECK(graph_launch(exec, stream));
    return 0;
}

/* A chain of kernels. Each allocates its output, which is freed once the next has been enqueued. */
int baseline_decode(size_t layers, void *stream, void *kernel, void *input, void *weights, int len) {
    void *state = input;
    while (layers--) {
        void *next;
        CHECK(malloc_async(&next, len * sizeof(float), stream));
        CHECK(add(stream, kernel, next, state, weights, len));
        if (state != input) CHECK(free_async(state, stream));
        state = next;
    }
    return state == input ? 0 : free_async(state, stream);
}
