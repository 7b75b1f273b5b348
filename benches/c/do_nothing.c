/* HIP and RCCL functions that succeed at once. Over them, all that is left to measure is the caller.
 *
 * There are eight devices, whose memory is addresses with nothing behind them. Every kernel takes
 * three pointers and an int. A function is defined without the parameters that it ignores, which the
 * calling conventions of x86-64 and AArch64 allow. */

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { DEVICES = 8, PAGE = 4096, INVALID_VALUE = 1, OUT_OF_MEMORY = 2 };

static void (*observer)(const char *function);
static _Thread_local int current_device;

/* Has `listener` told of every later call, on the calling thread. Set it before starting threads. */
void do_nothing_observe(void (*listener)(const char *function)) { observer = listener; }

#define DEFINE(name, parameters, body) \
    int name parameters {              \
        if (observer) observer(#name); \
        body;                          \
        return 0;                      \
    }
#define NOTHING(name) DEFINE(name, (void), )
#define NEW_HANDLE(name) DEFINE(name, (void **handle), *handle = reserve(1))

static void *reserve(size_t bytes) {
    static atomic_uintptr_t next = (uintptr_t)1 << 48;
    return (void *)atomic_fetch_add(&next, (bytes + PAGE - 1) / PAGE * PAGE);
}

/* The parts of hipDeviceProp_t that are read, at their offsets in HIP 6. */
struct properties {
    char name[288];
    size_t total_memory;
    char skipped[864];
    char architecture[256];
};

static void describe(struct properties *device) {
    strcpy(device->name, "do-nothing table");
    strcpy(device->architecture, "gfx942");
    device->total_memory = (size_t)192 << 30;
}

DEFINE(hipRuntimeGetVersion, (int *version), *version = 60400000)
DEFINE(hipGetDeviceCount, (int *count), *count = DEVICES)
DEFINE(hipGetDevice, (int *device), *device = current_device)
DEFINE(hipSetDevice, (int device), current_device = device)
DEFINE(hipGetDevicePropertiesR0600, (struct properties *device), describe(device))
DEFINE(hipDeviceGetAttribute, (int *limit), *limit = 1 << 20)
DEFINE(hipDeviceGetStreamPriorityRange, (int *least, int *greatest), *least = *greatest = 0)
NOTHING(hipInit)
NOTHING(hipThreadExchangeStreamCaptureMode)

DEFINE(hipMalloc, (void **start, size_t bytes), *start = reserve(bytes))
DEFINE(hipMallocAsync, (void **start), *start = (void *)PAGE)
DEFINE(hipHostMalloc, (void **start, size_t bytes),
       if (posix_memalign(start, PAGE, bytes)) return OUT_OF_MEMORY)
DEFINE(hipHostFree, (void *start), free(start))
NEW_HANDLE(hipDeviceGetDefaultMemPool)
NOTHING(hipMemPoolSetAttribute)
NOTHING(hipFree)
NOTHING(hipFreeAsync)
NOTHING(hipMemcpyAsync)
NOTHING(hipMemcpyDtoDAsync)
NOTHING(hipMemcpyDtoHAsync)
NOTHING(hipMemcpyHtoDAsync)
NOTHING(hipMemsetD8Async)
NOTHING(hipMemsetD32Async)

NEW_HANDLE(hipStreamCreateWithPriority)
NOTHING(hipStreamDestroy)
NOTHING(hipStreamQuery)
NOTHING(hipStreamSynchronize)
NOTHING(hipStreamWaitEvent)
NEW_HANDLE(hipEventCreateWithFlags)
NOTHING(hipEventDestroy)
NOTHING(hipEventQuery)
NOTHING(hipEventRecord)

/* One stream can capture at a time. */
static void *_Atomic capturing;
DEFINE(hipStreamBeginCapture, (void *stream), capturing = stream)
DEFINE(hipStreamIsCapturing, (void *stream, int *status), *status = stream == capturing)
DEFINE(hipStreamEndCapture, (void *stream, void **graph), *graph = stream; capturing = NULL)
DEFINE(hipGraphGetNodes, (void *graph, void **nodes, size_t *count), (void)graph; (void)nodes; *count = 0)
DEFINE(hipGraphGetEdges, (void *graph, void **from, void **to, size_t *count),
       (void)graph; (void)from; (void)to; *count = 0)
NEW_HANDLE(hipGraphInstantiateWithFlags)
NOTHING(hipGraphDestroy)
NOTHING(hipGraphExecDestroy)
NOTHING(hipGraphExecUpdate)
NOTHING(hipGraphLaunch)

NEW_HANDLE(hipModuleLoadData)
NEW_HANDLE(hipModuleGetFunction)
DEFINE(hipFuncGetAttribute, (int *limit), *limit = 1024)
DEFINE(hipRsFuncGetParamInfo, (void *kernel, size_t index, size_t *offset, size_t *size), {
    (void)kernel;
    if (index > 3) return INVALID_VALUE;
    *offset = index * sizeof(void *);
    *size = index < 3 ? sizeof(void *) : sizeof(int);
})
NOTHING(hipModuleLaunchKernel)
NOTHING(hipModuleUnload)

struct unique_id {
    char bytes[128];
};

struct communicator {
    int rank, size, device;
};

DEFINE(ncclGetVersion, (int *version), *version = 22707)
DEFINE(ncclCommInitRank, (struct communicator **comm, int size, struct unique_id id, int rank), {
    (void)id;
    if (!(*comm = malloc(sizeof **comm))) return OUT_OF_MEMORY;
    **comm = ((struct communicator){rank, size, current_device});
})
DEFINE(ncclCommUserRank, (struct communicator *comm, int *rank), *rank = comm->rank)
DEFINE(ncclCommCount, (struct communicator *comm, int *size), *size = comm->size)
DEFINE(ncclCommCuDevice, (struct communicator *comm, int *device), *device = comm->device)
DEFINE(ncclCommGetAsyncError, (struct communicator *comm, int *error), (void)comm; *error = 0)
DEFINE(ncclCommAbort, (struct communicator *comm), free(comm))
DEFINE(ncclCommDestroy, (struct communicator *comm), free(comm))
NOTHING(ncclGetUniqueId)
NOTHING(ncclGroupStart)
NOTHING(ncclGroupEnd)
NOTHING(ncclAllReduce)
