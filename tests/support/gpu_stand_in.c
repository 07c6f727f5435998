/* A stand-in for the CUDA driver, HIP and NVML, which enforces their documented rules.
 *
 * Each stream has a virtual clock that only its kernels move, so device times are exact. Nothing finishes
 * until it is waited for, and a wait sleeps as long as the work that it waits for.
 * Handles are heap pointers, so one that was cut to 32 bits is not found. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { OK, BAD_VALUE, NO_MEMORY, NOT_STARTED, NO_DEVICE = 100, BAD_DEVICE, BAD_CONTEXT = 201,
       BAD_HANDLE = 400, NOT_READY = 600, ILLEGAL_ADDRESS = 700 };
enum { DEVICES = 2, MOST = 8192, L2_BYTES = 4 << 20, LAUNCH_NS = 8000 };

typedef struct { int device, busy; int64_t queued, done, held; } Stream;
typedef struct { int device, timed; Stream *stream; int64_t at; int passed; } Event;
typedef struct { int device, references; } Context;

/* Tests read these. */
int events_made, events_alive, waits, references, broken_rules, allocations;
/* Tests set these: a status for every wait, and a factor on every `skew_every`th reading. */
int failure, skew_every;
double skew;

static int started, cache_is_cold, readings, stream_count;
static Context contexts[DEVICES] = {{0, 0}, {1, 0}};
static Stream defaults[DEVICES] = {{.device = 0}, {.device = 1}}, *streams[MOST];
static Event *events[MOST];
static __thread Context *stack[16];
static __thread int depth, hip_device, hip_error;

static int setting(const char *name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }
static int count(void) { return setting("STAND_IN_DEVICES", DEVICES); }
static int current(void) { return depth ? stack[depth - 1]->device : -1; }

static Event *event_of(void *handle) {
    for (int i = 0; handle && i < events_made; i++)
        if (events[i] == handle) return handle;
    broken_rules++;
    return NULL;
}

static Stream *stream_of(void *handle, int device) {
    for (int i = 0; i < stream_count; i++)
        if (streams[i] == handle) return handle;
    return handle || device < 0 ? NULL : &defaults[device];
}

static void run_until(Stream *stream, int64_t at) {
    /* Other streams go on while this one is held. */
    for (int i = 0; stream->held && i < stream_count; i++) {
        Stream *other = streams[i];
        int64_t left = other->queued - other->done;
        if (other != stream) other->done += left < stream->held ? left : stream->held;
    }
    stream->held = 0;
    int64_t ns = at - stream->done;
    if (ns > 0 && !getenv("STAND_IN_NO_SLEEP"))
        nanosleep(&(struct timespec){ns / 1000000000, ns % 1000000000}, NULL);
    if (ns > 0) stream->done = at;
    stream->busy = stream->done < stream->queued;
    for (int i = 0; i < events_made; i++)
        if (events[i] && events[i]->stream == stream && events[i]->at <= at) events[i]->passed = 1;
}

static int start(unsigned flags) {
    int status = flags ? BAD_VALUE : setting("STAND_IN_INIT", count() ? OK : NO_DEVICE);
    started = !status;
    return status;
}

static int get_count(int *out) { return started ? (*out = count(), OK) : NOT_STARTED; }
static int get(int *out, int index) { return index < count() ? (*out = index, OK) : BAD_DEVICE; }
static int name(char *out, int size, int device) { return snprintf(out, size, "Stand-in %d", device) < 0; }
static int bus_id(char *out, int size, int device) { return snprintf(out, size, "0000:%dA:00.0", device) < 0; }

static int new_stream(void **out, int device) {
    if (device < 0) return BAD_CONTEXT;
    *out = streams[stream_count] = calloc(1, sizeof(Stream));
    streams[stream_count++]->device = device;
    return OK;
}

static int create(void **out, unsigned flags, int device) {
    if (device < 0) return BAD_CONTEXT;
    if (events_made == MOST) return NO_MEMORY;
    *out = events[events_made] = calloc(1, sizeof(Event));
    *events[events_made++] = (Event){.device = device, .timed = !(flags & 2)};
    events_alive++;
    return OK;
}

static int record(void *handle, void *stream_handle, int device) {
    Event *event = event_of(handle);
    Stream *stream = stream_of(stream_handle, device);
    if (!stream) return stream_handle ? BAD_HANDLE : BAD_CONTEXT;
    if (!event || event->device != stream->device) return BAD_HANDLE;
    broken_rules += event->stream && !event->passed; /* Undefined in HIP. */
    event->stream = stream, event->at = stream->queued, event->passed = 0;
    return OK;
}

static int wait_for(void *handle) {
    Event *event = event_of(handle);
    if (!event) return BAD_HANDLE;
    waits++;
    if (event->stream) run_until(event->stream, event->at);
    return failure;
}

static int wait_for_all(int device) {
    if (device < 0) return BAD_CONTEXT;
    waits++;
    run_until(&defaults[device], defaults[device].queued);
    for (int i = 0; i < stream_count; i++)
        if (streams[i]->device == device) run_until(streams[i], streams[i]->queued);
    return failure;
}

static int elapsed(float *ms, void *first_handle, void *second_handle) {
    Event *first = event_of(first_handle), *second = event_of(second_handle);
    if (!first || !second || !first->stream || !second->stream || !first->timed || !second->timed)
        return BAD_HANDLE;
    if (!first->passed || !second->passed) return NOT_READY;
    *ms = (float)((second->at - first->at) / 1e6 * (skew_every && ++readings % skew_every == 0 ? skew : 1));
    return OK;
}

static int destroy(void *handle) {
    for (int i = 0; handle && i < events_made; i++)
        if (events[i] == handle) return events[i] = NULL, events_alive--, OK;
    broken_rules++;
    return BAD_HANDLE;
}

static int hold(void *handle, int (*function)(void *), void *microseconds, int device) {
    Stream *stream = stream_of(handle, device);
    if (!stream || !function) return BAD_HANDLE;
    broken_rules += function(NULL); /* It must be callable without Python. */
    stream->busy = 1, stream->held = (intptr_t)microseconds * 1000;
    return OK;
}

static int allocate(void **out, size_t size, int device) {
    if (device < 0) return BAD_CONTEXT;
    if (getenv("STAND_IN_FULL")) return NO_MEMORY;
    *(size_t *)(*out = malloc(sizeof size)) = size;
    allocations++;
    return OK;
}

static int fill(size_t *buffer, size_t size, void *handle, int device) {
    Stream *stream = stream_of(handle, device);
    if (!stream || size > *buffer) return BAD_VALUE;
    stream->queued += 300000;
    cache_is_cold = size >= L2_BYTES;
    return OK;
}

static int release(void *buffer) { return free(buffer), allocations--, OK; }

/* What a library such as PyTorch does. */

void use_device(int device) {
    started = 1, hip_device = device, depth = 1;
    stack[0] = &contexts[device];
    contexts[device].references++;
}

void *make_stream(void) {
    void *stream = NULL;
    new_stream(&stream, current());
    return stream;
}

/* An idle stream has to wait for the launch. A kernel takes twice as long on a cold cache. */
void launch(void *handle, int64_t ns) {
    Stream *stream = stream_of(handle, current());
    stream->queued += (stream->busy ? 0 : LAUNCH_NS) + (cache_is_cold ? 2 * ns : ns);
    stream->busy = 1, cache_is_cold = 0;
}

int context_depth(void) { return depth; }

/* CUDA */

int cuInit(unsigned flags) { return start(flags); }
int cuDriverGetVersion(int *out) { return *out = 12040, OK; }
int cuGetErrorName(int status, const char **out) {
    *out = status == ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS" : NULL;
    return *out ? OK : BAD_VALUE;
}
int cuDeviceGetCount(int *out) { return get_count(out); }
int cuDeviceGet(int *out, int index) { return get(out, index); }
int cuDeviceGetName(char *out, int size, int device) { return name(out, size, device); }
int cuDeviceGetPCIBusId(char *out, int size, int device) { return bus_id(out, size, device); }
int cuDeviceGetAttribute(int *out, int which, int device) {
    return *out = which == 38 ? L2_BYTES : which == 13 ? 1980000 : 0, device < count() ? OK : BAD_DEVICE;
}
int cuDevicePrimaryCtxRetain(void **out, int device) {
    return *out = &contexts[device], contexts[device].references++, references++, OK;
}
int cuDevicePrimaryCtxRelease_v2(int device) { return contexts[device].references--, references--, OK; }
int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) {
    return *flags = 0, *active = contexts[device].references > 0, OK;
}
int cuCtxGetCurrent(void **out) { return *out = depth ? stack[depth - 1] : NULL, OK; }
int cuCtxGetDevice(int *out) { return depth ? (*out = current(), OK) : BAD_CONTEXT; }
int cuCtxPushCurrent_v2(Context *context) {
    if ((context != &contexts[0] && context != &contexts[1]) || !context->references) return BAD_CONTEXT;
    return stack[depth++] = context, OK;
}
int cuCtxPopCurrent_v2(void **out) { return depth ? (*out = stack[--depth], OK) : BAD_CONTEXT; }
int cuCtxSynchronize(void) { return wait_for_all(current()); }
int cuStreamCreate(void **out, unsigned flags) { return flags > 1 ? BAD_VALUE : new_stream(out, current()); }
int cuLaunchHostFunc(void *stream, int (*function)(void *), void *data) {
    return data ? hold(stream, function, data, current()) : BAD_VALUE;
}
int cuMemAlloc_v2(void **out, size_t size) { return allocate(out, size, current()); }
int cuMemsetD8Async(void *buffer, unsigned char value, size_t size, void *stream) {
    return (void)value, fill(buffer, size, stream, current());
}
int cuMemFree_v2(void *buffer) { return release(buffer); }
int cuEventCreate(void **out, unsigned flags) { return create(out, flags, current()); }
int cuEventRecord(void *event, void *stream) { return record(event, stream, current()); }
int cuEventSynchronize(void *event) { return wait_for(event); }
int cuEventElapsedTime(float *ms, void *first, void *second) { return elapsed(ms, first, second); }
int cuEventDestroy_v2(void *event) { return destroy(event); }

/* HIP */

int hipInit(unsigned flags) { return start(flags); }
int hipRuntimeGetVersion(int *out) { return *out = 60241134, OK; }
const char *hipGetErrorName(int status) {
    return status == ILLEGAL_ADDRESS ? "hipErrorIllegalAddress" : "hipErrorUnknown";
}
int hipGetDeviceCount(int *out) { return get_count(out); }
int hipDeviceGet(int *out, int index) { return get(out, index); }
int hipDeviceGetName(char *out, int size, int device) { return name(out, size, device); }
int hipDeviceGetPCIBusId(char *out, int size, int device) { return bus_id(out, size, device); }
int hipDeviceGetAttribute(int *out, int which, int device) {
    return *out = which == 19 ? L2_BYTES : which == 5 ? 1980000 : 0, device < count() ? OK : BAD_DEVICE;
}
int hipGetDevice(int *out) { return *out = hip_device, OK; }
int hipSetDevice(int device) { return device < count() ? (hip_device = device, OK) : BAD_DEVICE; }
int hipDeviceSynchronize(void) { return wait_for_all(hip_device); }
int hipStreamCreateWithFlags(void **out, unsigned flags) {
    return flags > 1 ? BAD_VALUE : new_stream(out, hip_device);
}
int hipLaunchHostFunc(void *stream, int (*function)(void *), void *data) {
    return data ? hold(stream, function, data, hip_device) : BAD_VALUE;
}
int hipMalloc(void **out, size_t size) { return allocate(out, size, hip_device); }
int hipMemsetAsync(void *buffer, int value, size_t size, void *stream) {
    return (void)value, fill(buffer, size, stream, hip_device);
}
int hipFree(void *buffer) { return release(buffer); }
int hipEventCreateWithFlags(void **out, unsigned flags) { return create(out, flags, hip_device); }
int hipEventRecord(void *event, void *stream) {
    int status = record(event, stream, hip_device);
    return status ? hip_error = status : OK;
}
int hipGetLastError(void) {
    int status = hip_error;
    return hip_error = OK, status;
}
int hipEventSynchronize(void *event) { return wait_for(event); }
int hipEventElapsedTime(float *ms, void *first, void *second) { return elapsed(ms, first, second); }
int hipEventDestroy(void *event) { return destroy(event); }

/* NVML */

int nvmlInit_v2(void) { return OK; }
int nvmlDeviceGetHandleByPciBusId_v2(const char *id, void **out) {
    return strcmp(id, "0000:0A:00.0") ? 6 : (*out = contexts, OK);
}
int nvmlDeviceGetClockInfo(void *gpu, int clock, unsigned *mhz) {
    return *mhz = clock == 1 ? 1200 : clock == 2 ? 2619 : 0, gpu != contexts;
}
int nvmlDeviceGetTemperature(void *gpu, int sensor, unsigned *out) {
    return *out = 83, gpu != contexts || sensor;
}
int nvmlDeviceGetCurrentClocksThrottleReasons(void *gpu, unsigned long long *out) {
    return *out = setting("STAND_IN_THROTTLE", 1), gpu != contexts;
}

typedef struct { unsigned pid; unsigned long long used; unsigned gpu_instance, compute_instance; } ProcessInfo;
static volatile unsigned long long held_bytes;
volatile int memory_polls;

void hold_megabytes(int count) { held_bytes = count < 0 ? ~0ull : count * 1000000ull; }
int nvmlDeviceGetCount_v2(unsigned *out) { return *out = DEVICES, OK; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **out) {
    return index < DEVICES ? (*out = contexts + index, OK) : 2;
}
/* Another program is on every GPU. This one is on the last, once it holds something. */
int nvmlDeviceGetComputeRunningProcesses_v3(void *gpu, unsigned *count, ProcessInfo *out) {
    if (*count < 2) return *count = 2, 7;
    out[0] = (ProcessInfo){.pid = 1, .used = 9000000000ull};
    out[1] = (ProcessInfo){.pid = (unsigned)getpid(), .used = held_bytes};
    memory_polls++;
    return *count = gpu == contexts + DEVICES - 1 && out[1].used ? 2 : 1, OK;
}
