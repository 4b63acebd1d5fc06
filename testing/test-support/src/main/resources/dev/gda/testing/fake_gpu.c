/* A stand-in for CUDA's driver and NVRTC, or with -DHIP for HIP's. It compiles kernels with g++ and runs them as
 * fake_gpu_kernel.h says. GPU memory is a memfd, so IPC works. Like the real one, it needs a current context, refuses to
 * pin a page twice, and waits for all running kernels to free, unpin or load. FOLDER holds its files. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef HIP
#define NAME(cuda, hip) hip
#else
#define NAME(cuda, hip) cuda
#endif

typedef unsigned long long u64;
enum { INVALID = 1, NO_MEMORY = 2, NO_CONTEXT = 201, NOT_FOUND = 500, NOT_READY = 600, PINNED_ALREADY = 712 };

/* What is open, for tests to read. */
long fake_open_things;
#define COUNT(change) __atomic_add_fetch(&fake_open_things, change, __ATOMIC_SEQ_CST)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int running;
static __thread int entered = NAME(0, 1);
#define NEEDS_CONTEXT if (!entered) return NO_CONTEXT

static void await_all_kernels(void) {
    pthread_mutex_lock(&lock);
    while (running) pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
}

/* ---- Devices */

int NAME(cuInit, hipInit)(int flags) { return 0; }
int NAME(cuDeviceGetCount, hipGetDeviceCount)(int *count) { *count = 1; return 0; }
int NAME(cuDeviceGetName, hipDeviceGetName)(char *name, int room, int device) { strcpy(name, "stand-in on the CPU"); return 0; }
int NAME(cuDeviceGetPCIBusId, hipDeviceGetPCIBusId)(char *id, int room, int device) { strcpy(id, "FFFF:00:00.0"); return 0; }
int NAME(cuCtxGetDevice, hipGetDevice)(int *device) { NEEDS_CONTEXT; *device = 0; return 0; }

int NAME(cuDeviceGetAttribute, hipDeviceGetAttribute)(int *value, int attribute, int device) {
    *value = attribute == NAME(10, 87) ? 32 : attribute == NAME(16, 63) ? 2 : attribute == NAME(75, 23) ? 9 : 0;
    return 0;
}

#ifdef HIP
int hipSetDevice(int device) { return device == 0 ? 0 : INVALID; }
const char *hipGetErrorString(int code) { return "the stand-in refuses"; }
#else
int cuGetErrorString(int code, const char **text) { *text = "the stand-in refuses"; return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { *context = &lock; COUNT(1); return 0; }
int cuDevicePrimaryCtxRelease_v2(int device) { COUNT(-1); return 0; }
int cuCtxPushCurrent_v2(void *context) { return context == &lock ? (entered++, 0) : NO_CONTEXT; }
int cuCtxPopCurrent_v2(void **context) { NEEDS_CONTEXT; entered--; return 0; }
#endif

/* ---- Memory */

enum kind { GPU = 1, HOST, PINNED, IMPORTED };
static struct range { enum kind kind; char *start; u64 bytes; int file; } ranges[1 << 14];
static int range_count;

static struct range find(const char *start, u64 bytes) {
    struct range found = {0};
    pthread_mutex_lock(&lock);
    for (int i = 0; i < range_count; i++)
        if (start < ranges[i].start + ranges[i].bytes && ranges[i].start < start + bytes) found = ranges[i];
    pthread_mutex_unlock(&lock);
    return found;
}

static int add(enum kind kind, char *start, u64 bytes, int file) {
    pthread_mutex_lock(&lock);
    ranges[range_count++] = (struct range){kind, start, bytes, file};
    pthread_mutex_unlock(&lock);
    COUNT(1);
    return 0;
}

static int drop(enum kind kind, char *start) {
    NEEDS_CONTEXT;
    await_all_kernels();
    struct range range = find(start, 1);
    if (range.kind != kind || range.start != start) return INVALID;
    pthread_mutex_lock(&lock);
    for (int i = 0; i < range_count; i++)
        if (ranges[i].start == start) ranges[i] = ranges[--range_count];
    pthread_mutex_unlock(&lock);
    if (kind != PINNED) munmap(start, range.bytes), close(range.file);
    COUNT(-1);
    return 0;
}

static int map(enum kind kind, char **start, u64 bytes, int file) {
    *start = mmap(0, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return *start == MAP_FAILED ? INVALID : add(kind, *start, bytes, file);
}

static int allocate(enum kind kind, char **start, u64 bytes) {
    NEEDS_CONTEXT;
    if (bytes == 0 || bytes > 8ull << 30) return bytes ? NO_MEMORY : INVALID;
    int file = memfd_create("fake-gpu", MFD_CLOEXEC);
    if (ftruncate(file, bytes) || map(kind, start, bytes, file)) return NO_MEMORY;
    memset(*start, 0xa5, bytes < 4096 ? bytes : 4096); /* a driver does not clear it */
    return 0;
}

static int on_gpu(const char *start, u64 bytes) {
    struct range range = find(start, 1);
    return (range.kind == GPU || range.kind == IMPORTED) && start + bytes <= range.start + range.bytes;
}

int NAME(cuMemAlloc_v2, hipExtMallocWithFlags)(char **start, u64 bytes) { return allocate(GPU, start, bytes); }
int NAME(cuMemFree_v2, hipFree)(char *start) { return drop(GPU, start); }
int NAME(cuMemHostAlloc, hipHostMalloc)(char **start, u64 bytes) { return allocate(HOST, start, bytes); }
int NAME(cuMemFreeHost, hipHostFree)(char *start) { return drop(HOST, start); }
int NAME(cuMemHostUnregister, hipHostUnregister)(char *start) { return drop(PINNED, start); }
int NAME(cuIpcCloseMemHandle, hipIpcCloseMemHandle)(char *start) { return drop(IMPORTED, start); }

int NAME(cuMemHostRegister_v2, hipHostRegister)(char *start, u64 bytes) {
    NEEDS_CONTEXT;
    return find(start, bytes).kind ? PINNED_ALREADY : add(PINNED, start, bytes, -1);
}

int NAME(cuMemHostGetDevicePointer_v2, hipHostGetDevicePointer)(char **mapped, char *host) {
    enum kind kind = find(host, 1).kind;
    return kind == HOST || kind == PINNED ? (*mapped = host, 0) : INVALID;
}

int NAME(cuPointerGetAttribute, hipPointerGetAttribute)(int *device, int attribute, char *at) {
    return attribute == 9 && on_gpu(at, 1) ? (*device = 0) : INVALID;
}

int NAME(cuMemGetAddressRange_v2, hipMemGetAddressRange)(char **base, u64 *bytes, char *at) {
    return on_gpu(at, 1) ? (*base = find(at, 1).start, 0) : INVALID;
}

#ifndef HIP
int cuMemGetHandleForAddressRange(int *file, char *start, u64 bytes) {
    return ((u64) start | bytes) % getpagesize() || !on_gpu(start, 1) ? INVALID : (*file = dup(find(start, 1).file), 0);
}
#endif

struct handle { int process, file; u64 bytes, inode; char unused[40]; };

int NAME(cuIpcGetMemHandle, hipIpcGetMemHandle)(struct handle *handle, char *start) {
    struct range range = find(start, 1);
    struct stat status;
    if (range.kind != GPU || fstat(range.file, &status)) return INVALID;
    *handle = (struct handle){getpid(), range.file, range.bytes, status.st_ino};
    return 0;
}

int NAME(cuIpcOpenMemHandle_v2, hipIpcOpenMemHandle)(char **start, struct handle handle, int flags) {
    NEEDS_CONTEXT;
    char path[64];
    sprintf(path, "/proc/%d/fd/%d", handle.process, handle.file);
    return handle.process == getpid() || flags != 1 ? INVALID : map(IMPORTED, start, handle.bytes, open(path, O_RDWR | O_CLOEXEC));
}

/* ---- Blocks */

typedef const unsigned long *(*kernel)(void **);
struct work { struct work *next; kernel run; unsigned blocks, threads; void *values[64]; char bytes[4096]; char *to, *from; u64 length; };

struct fiber {
    ucontext_t context;
    unsigned indices[4][3];
    int ended;
    void *site;     /* where it asks for the active lanes */
    unsigned mask;  /* whom it waits to meet, or the answer to that question */
    u64 given, taken[32];
};

struct block { struct work *work; unsigned index, now, alive, arrived, round, counted[2]; int progress; ucontext_t home; struct fiber *fibers; };
static __thread struct block *block;
#define ME (block->fibers + block->now)
#define WARP (block->fibers + block->now / 32 * 32)

const void *fake_indices(void) { return ME->indices; }
void fake_yield(void) { swapcontext(&ME->context, &block->home); }

u64 fake_nanos(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

/* The active lanes are those that come to the same place in the same round. */
unsigned fake_active(void *site) {
    ME->site = site;
    block->progress = 1;
    fake_yield();
    if (ME->site) {
        unsigned mask = 0;
        for (int lane = 0; lane < 32; lane++) mask |= (unsigned) (WARP[lane].site == site) << lane;
        for (int lane = 0; lane < 32; lane++)
            if (mask >> lane & 1) WARP[lane].site = 0, WARP[lane].taken[0] = mask;
    }
    return ME->taken[0];
}

const u64 *fake_meet(unsigned mask, u64 value) {
    ME->mask = mask, ME->given = value;
    block->progress = 1;
    while (ME->mask) {
        u64 all[32];
        int missing = 0;
        for (int lane = 0; lane < 32; lane++) {
            all[lane] = WARP[lane].given;
            missing |= (mask >> lane & 1) && WARP[lane].mask != mask && !WARP[lane].ended;
        }
        if (missing) fake_yield();
        for (int lane = 0; lane < 32 && !missing; lane++)
            if (mask >> lane & 1) WARP[lane].mask = 0, memcpy(WARP[lane].taken, all, sizeof all);
        if (!missing && mask & (mask - 1)) fake_yield(); /* lets the lanes go on in the same round */
    }
    return ME->taken;
}

int fake_sync_block(int counted) {
    unsigned round = block->round;
    block->counted[round % 2] += counted, block->arrived++, block->progress = 1;
    while (block->round == round) {
        if (block->arrived >= block->alive) block->arrived = 0, block->counted[++block->round % 2] = 0;
        fake_yield();
    }
    return block->counted[round % 2];
}

static void run_fiber(void) {
    block->work->run(block->work->values);
    ME->ended = block->progress = 1;
    block->alive--;
}

static void *run_block(void *state) {
    enum { STACK = 128 << 10 };
    block = state;
    unsigned threads = block->alive = block->work->threads;
    char *stacks = mmap(0, (u64) threads * STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    block->fibers = calloc(threads + 32, sizeof(struct fiber));
    for (block->now = 0; block->now < threads + 32; block->now++) {
        if ((ME->ended = block->now >= threads)) continue;
        unsigned indices[4][3] = {{block->now}, {block->index}, {threads, 1, 1}, {block->work->blocks, 1, 1}};
        memcpy(ME->indices, indices, sizeof indices);
        getcontext(&ME->context);
        ME->context.uc_stack = (stack_t){.ss_sp = stacks + (u64) block->now * STACK, .ss_size = STACK};
        ME->context.uc_link = &block->home;
        makecontext(&ME->context, run_fiber, 0);
    }
    for (int idle = 0; block->alive; idle = block->progress ? 0 : idle + 1) {
        block->progress = 0;
        for (block->now = 0; block->now < threads; block->now++)
            if (!ME->ended) swapcontext(&block->home, &ME->context);
        if (idle > 4) usleep(idle < 200 ? 20 : 200);
    }
    free(block->fibers);
    munmap(stacks, (u64) threads * STACK);
    return 0;
}

/* ---- Streams and graphs */

enum { RESIDENT = 16 };
struct list { struct work *first, **end; };
struct stream { struct list queued, *captured; int busy; };
static struct stream default_stream;
#define STREAM (stream ? stream : &default_stream)

static void append(struct list *list, struct work *work) {
    *(list->first ? list->end : &list->first) = work;
    *(list->end = &work->next) = 0;
}

static void carry_out(struct work *work) {
    if (!work->run) memcpy(work->to, work->from, work->length);
    for (unsigned first = 0; first < work->blocks; first += RESIDENT) {
        struct block blocks[RESIDENT];
        pthread_t threads[RESIDENT];
        unsigned count = work->blocks - first < RESIDENT ? work->blocks - first : RESIDENT;
        for (unsigned i = 0; i < count; i++) {
            blocks[i] = (struct block){work, first + i};
            pthread_create(threads + i, 0, run_block, blocks + i);
        }
        for (unsigned i = 0; i < count; i++) pthread_join(threads[i], 0);
    }
}

static void *run_stream(void *state) {
    struct stream *stream = state;
    pthread_mutex_lock(&lock);
    for (struct work *work; (work = stream->queued.first); free(work)) {
        stream->queued.first = work->next;
        pthread_mutex_unlock(&lock);
        carry_out(work);
        pthread_mutex_lock(&lock);
    }
    stream->busy = 0, running--;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    return 0;
}

static int submit(struct stream *stream, const struct work *model) {
    struct work *work = memcpy(malloc(sizeof *work), model, sizeof *work);
    for (int i = 0; model->values[i]; i++) work->values[i] = work->bytes + ((char *) model->values[i] - model->bytes);
    pthread_t thread;
    pthread_mutex_lock(&lock);
    append(stream->captured ? stream->captured : &stream->queued, work);
    if (!stream->captured && !stream->busy) {
        stream->busy = 1, running++;
        pthread_create(&thread, 0, run_stream, stream);
        pthread_detach(thread);
    }
    pthread_mutex_unlock(&lock);
    return 0;
}

int NAME(cuStreamCreateWithPriority, hipStreamCreateWithPriority)(struct stream **stream, int flags) {
    NEEDS_CONTEXT;
    *stream = calloc(1, sizeof **stream);
    return COUNT(1), 0;
}

int NAME(cuStreamQuery, hipStreamQuery)(struct stream *stream) {
    NEEDS_CONTEXT;
    if (STREAM->captured) abort(); /* the real one would spoil the capture */
    return __atomic_load_n(&STREAM->busy, __ATOMIC_ACQUIRE) ? NOT_READY : 0;
}

int NAME(cuStreamSynchronize, hipStreamSynchronize)(struct stream *stream) {
    pthread_mutex_lock(&lock);
    while (STREAM->busy) pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
    return 0;
}

int NAME(cuStreamDestroy_v2, hipStreamDestroy)(struct stream *stream) {
    NAME(cuStreamSynchronize, hipStreamSynchronize)(stream);
    return free(stream), COUNT(-1), 0;
}

/* An event is a byte that the stream sets. */
int NAME(cuEventCreate, hipEventCreateWithFlags)(char **event) { NEEDS_CONTEXT; *event = calloc(1, 1); return COUNT(1), 0; }
int NAME(cuEventRecord, hipEventRecord)(char *event, struct stream *stream) {
    return submit(STREAM, &(struct work){.to = event, .from = "x", .length = 1});
}
int NAME(cuEventQuery, hipEventQuery)(char *event) { return __atomic_load_n(event, __ATOMIC_ACQUIRE) ? 0 : NOT_READY; }
int NAME(cuEventDestroy_v2, hipEventDestroy)(char *event) {
    await_all_kernels(); /* the real one frees it once it has happened */
    return free(event), COUNT(-1), 0;
}

static int copy(int valid, char *to, char *from, u64 bytes, struct stream *stream) {
    NEEDS_CONTEXT;
    if (!valid) return INVALID;
    if (STREAM->captured || STREAM->busy) return submit(STREAM, &(struct work){.to = to, .from = from, .length = bytes});
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    if (bytes == 8) *(volatile u64 *) to = *(volatile u64 *) from; else memcpy(to, from, bytes);
    return 0;
}

int NAME(cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync)(char *to, char *from, u64 bytes, struct stream *stream) {
    return copy(on_gpu(to, bytes), to, from, bytes, stream);
}

int NAME(cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync)(char *to, char *from, u64 bytes, struct stream *stream) {
    return copy(on_gpu(from, bytes), to, from, bytes, stream);
}

int NAME(cuMemcpyDtoDAsync_v2, hipMemcpyDtoDAsync)(char *to, char *from, u64 bytes, struct stream *stream) {
    return copy(on_gpu(to, bytes) && on_gpu(from, bytes), to, from, bytes, stream);
}

int NAME(cuMemsetD8Async, hipMemsetD8Async)(char *to, char value, u64 bytes) {
    return on_gpu(to, bytes) ? (memset(to, value, bytes), 0) : INVALID;
}

int NAME(cuStreamIsCapturing, hipStreamIsCapturing)(struct stream *stream, int *is) { *is = !!STREAM->captured; return 0; }
int NAME(cuStreamBeginCapture_v2, hipStreamBeginCapture)(struct stream *stream) { STREAM->captured = calloc(1, sizeof(struct list)); return 0; }
int NAME(cuStreamEndCapture, hipStreamEndCapture)(struct stream *stream, struct list **graph) { *graph = STREAM->captured; STREAM->captured = 0; return COUNT(1), 0; }
int NAME(cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags)(struct list **made, struct list *graph) { *made = graph; return COUNT(1), 0; }
int NAME(cuGraphDestroy, hipGraphDestroy)(void *graph) { return COUNT(-1), 0; }
int NAME(cuGraphExecDestroy, hipGraphExecDestroy)(void *graph) { return COUNT(-1), 0; }

int NAME(cuGraphLaunch, hipGraphLaunch)(struct list *graph, struct stream *stream) {
    for (struct work *work = graph->first; work; work = work->next) submit(STREAM, work);
    return 0;
}

/* ---- Modules. An image is the path of a shared library. */

int NAME(cuModuleLoadData, hipModuleLoadData)(void **module, const char *image) {
    NEEDS_CONTEXT;
    await_all_kernels();
    return (*module = dlopen(image, RTLD_NOW)) ? (COUNT(1), 0) : 200;
}

int NAME(cuModuleUnload, hipModuleUnload)(void *module) { return await_all_kernels(), COUNT(-1), 0; }

int NAME(cuModuleGetFunction, hipModuleGetFunction)(void **function, void *module, const char *name) {
    char symbol[256];
    snprintf(symbol, sizeof symbol, "fake_kernel_%s", name);
    return (*function = dlsym(module, symbol)) ? 0 : NOT_FOUND;
}

#ifndef HIP
int cuFuncSetAttribute(kernel function, int attribute, int value) { return 0; }

int cuFuncGetParamInfo(kernel function, u64 index, u64 *offset, u64 *size) {
    for (u64 i = 0; i <= index; i++)
        if (!(*size = function(0)[i])) return INVALID;
    return 0;
}
#endif

int NAME(cuOccupancyMaxActiveBlocksPerMultiprocessor, hipModuleOccupancyMaxActiveBlocksPerMultiprocessor)(int *blocks) {
    *blocks = RESIDENT / 2;
    return 0;
}

int NAME(cuLaunchKernel, hipModuleLaunchKernel)(kernel function, unsigned blocks, int gy, int gz, unsigned threads, int by, int bz,
                                                int shared, struct stream *stream, void **values) {
    NEEDS_CONTEXT;
    if (threads > 1024 || gy * gz * by * bz != 1) return INVALID;
    struct work work = {.run = function, .blocks = blocks, .threads = threads};
    const unsigned long *sizes = function(0);
    for (u64 i = 0, at = 0; sizes[i]; at += (sizes[i++] + 15) / 16 * 16) work.values[i] = memcpy(work.bytes + at, values[i], sizes[i]);
    return submit(STREAM, &work);
}

/* ---- The compiler. A program is a folder. */

static void write_file(const char *folder, const char *name, const char *text) {
    char path[1024];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "w");
    fputs(text, file);
    fclose(file);
}

static u64 read_file(const char *folder, const char *name, char *into) {
    char path[1024];
    struct stat status;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    fstat(file, &status);
    if (into && read(file, into, status.st_size) < 0) abort();
    close(file);
    return status.st_size + 1;
}

int NAME(nvrtcCreateProgram, hiprtcCreateProgram)(char **program, const char *source, const char *name, int headers,
                                                  const char **texts, const char **names) {
    char gda[1024];
    snprintf(gda, sizeof gda, "%s/gda", *program = mkdtemp(strdup(FOLDER "/program-XXXXXX")));
    mkdir(gda, 0700);
    write_file(*program, "kernel.cu", source);
    for (int i = 0; i < headers; i++) write_file(*program, names[i], texts[i]);
    return 0;
}

int NAME(nvrtcCompileProgram, hiprtcCompileProgram)(char *program, int count, const char **options) {
    char command[8192];
    int used = sprintf(command, "cd '%s' && sh ../compile", program);
    for (int i = 0; i < count; i++)
        if (!strncmp(options[i], "-D", 2)) used += sprintf(command + used, " '%s'", options[i]);
    strcat(command, " >log 2>&1");
    return system(command) ? 6 : 0;
}

int NAME(nvrtcGetProgramLogSize, hiprtcGetProgramLogSize)(char *program, u64 *size) { *size = read_file(program, "log", 0); return 0; }
int NAME(nvrtcGetProgramLog, hiprtcGetProgramLog)(char *program, char *log) { read_file(program, "log", log); return 0; }
int NAME(nvrtcGetCUBINSize, hiprtcGetCodeSize)(char *program, u64 *size) { *size = read_file(program, "image", 0); return 0; }
int NAME(nvrtcGetCUBIN, hiprtcGetCode)(char *program, char *code) { read_file(program, "image", code); return 0; }
int NAME(nvrtcDestroyProgram, hiprtcDestroyProgram)(char **program) { free(*program); return 0; }
const char *NAME(nvrtcGetErrorString, hiprtcGetErrorString)(int code) { return "g++ failed"; }
