/* A stand-in for CUDA's driver, NVML and NVRTC, or with -DHIP for HIP's, ROCr and hipRTC. It compiles kernels with g++
 * and runs them as fake_gpu_kernel.h says. GPU memory is a memfd, so IPC works. Like the real one, it needs a current
 * context, refuses to pin a page twice, and waits for all running kernels to free, unpin or load. Where the real one's
 * behaviour is undefined, it aborts. FOLDER holds its files. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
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
enum {
    INVALID = 1, NO_MEMORY = 2, NO_DEVICE = 101, NO_CONTEXT = 201, NO_PEER = 217, NOT_FOUND = 500, NOT_READY = 600,
    PEER_ALREADY = 704, PINNED_ALREADY = 712, UNSUPPORTED = 801
};

/* What is open, and a bit for each GPU on which there has been a context, for tests to read. */
long fake_open_things, fake_gpus_used;
#define COUNT(change) __atomic_add_fetch(&fake_open_things, change, __ATOMIC_SEQ_CST)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int running;

static void await_all_kernels(void) {
    pthread_mutex_lock(&lock);
    while (running) pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
}

void fake_await_idle(void) { await_all_kernels(); }

/* While a test sets the first, copies and kernels wait before they start. The second counts those that do. */
long fake_stalled, fake_waiting;

static void await_resumption(void) {
    if (!__atomic_load_n(&fake_stalled, __ATOMIC_ACQUIRE)) return;
    __atomic_add_fetch(&fake_waiting, 1, __ATOMIC_SEQ_CST);
    while (__atomic_load_n(&fake_stalled, __ATOMIC_ACQUIRE)) usleep(100);
    __atomic_sub_fetch(&fake_waiting, 1, __ATOMIC_SEQ_CST);
}

static void undefined(const char *what) {
    fprintf(stderr, "The stand-in GPU driver aborts: %s\n", what);
    abort();
}

/* ---- The machine. A "gpu" counts those of the host, and a "device" those that this process sees. */

/* In the order of FakeGpu.Trait. */
enum { NO_PEER_ATOMICS = 1, NO_PEER_ACCESS = 2, REFUSES_IPC = 4, UNORDERED_WRITES = 8, NO_DMA_BUF = 16, OLD_DRIVER = 32 };
enum { MOST_GPUS = 32 };
static int traits, major, minor, gpus, devices, gpu_of[MOST_GPUS];
static long peers_enabled[MOST_GPUS];
static char addresses[MOST_GPUS][32], real_compiler[1024];

/* Takes "TRAITS MAJOR MINOR ADDRESS,ADDRESS... COMPILER", of which the last may be missing. */
void fake_configure(const char *machine) {
    char list[1024], *rest;
    *real_compiler = 0;
    sscanf(machine, "%d %d %d %1023s %1023[^\n]", &traits, &major, &minor, list, real_compiler);
    gpus = devices = fake_gpus_used = 0;
    memset(peers_enabled, 0, sizeof peers_enabled);
    for (char *address = strtok_r(list, ",", &rest); address; address = strtok_r(0, ",", &rest)) strcpy(addresses[gpus++], address);
    const char *visible = getenv(NAME("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"));
    for (int gpu, used; visible && sscanf(visible, "%d%n", &gpu, &used) == 1 && gpu < gpus; visible += used + !!visible[used])
        gpu_of[devices++] = gpu;
    for (; !visible && devices < gpus; devices++) gpu_of[devices] = devices;
}

static int device_of(int gpu) {
    int device = devices - 1;
    while (device >= 0 && gpu_of[device] != gpu) device--;
    return device;
}

/* ---- Devices. A context is the address of its device's entry in gpu_of. */

static __thread int entered = NAME(0, 1), current[16];
#define DEVICE current[entered - 1]
#define HERE gpu_of[DEVICE]
#define NEEDS_CONTEXT if (!entered) return NO_CONTEXT; __atomic_or_fetch(&fake_gpus_used, 1L << HERE, __ATOMIC_RELAXED)
#define NEEDS_DEVICE(device) if ((device) < 0 || (device) >= devices) return NO_DEVICE

int NAME(cuInit, hipInit)(int flags) {
    if (!gpus) fake_configure(getenv("FAKE_GPU_MACHINE") ?: "0 9 0 FFFF:00:00.0");
    return 0;
}

int NAME(cuDriverGetVersion, hipRuntimeGetVersion)(int *version) {
    return *version = traits & OLD_DRIVER ? NAME(12040, 50422803) : NAME(13000, 70125424), 0;
}

int NAME(cuDeviceGetCount, hipGetDeviceCount)(int *count) { *count = devices; return 0; }
int NAME(cuDeviceGetName, hipDeviceGetName)(char *name, int room, int device) { strcpy(name, "stand-in on the CPU"); return 0; }
int NAME(cuCtxGetDevice, hipGetDevice)(int *device) { return entered ? (*device = DEVICE, 0) : NO_CONTEXT; }

int NAME(cuDeviceGetPCIBusId, hipDeviceGetPCIBusId)(char *id, int room, int device) {
    NEEDS_DEVICE(device);
    return strcpy(id, addresses[gpu_of[device]]), 0;
}

int NAME(cuDeviceGetAttribute, hipDeviceGetAttribute)(int *value, int attribute, int device) {
    NEEDS_DEVICE(device);
    switch (attribute) {
        case NAME(10, 87): return *value = 32, 0;
        case NAME(16, 63): return *value = 2, 0;
        case NAME(75, 23): return *value = major, 0;
        case NAME(76, 61): return *value = minor, 0;
        case NAME(118, -2): return *value = traits & UNORDERED_WRITES ? 0 : 100, 0;
        default: return *value = 0, attribute < 0 ? INVALID : 0;
    }
}

static int peer_can(int atomics) { return !(traits & (NO_PEER_ACCESS | (atomics ? NO_PEER_ATOMICS : 0))); }

int NAME(cuDeviceGetP2PAttribute, hipDeviceGetP2PAttribute)(int *value, int attribute, int from, int to) {
    NEEDS_DEVICE(from);
    NEEDS_DEVICE(to);
    return from == to ? NO_DEVICE : (*value = peer_can(attribute == NAME(3, 2)), 0);
}

static int enable_peer(int device) {
    NEEDS_CONTEXT;
    NEEDS_DEVICE(device);
    if (device == DEVICE || !peer_can(0)) return device == DEVICE ? NO_DEVICE : NO_PEER;
    return __atomic_fetch_or(peers_enabled + HERE, 1L << device, __ATOMIC_RELAXED) >> device & 1 ? PEER_ALREADY : 0;
}

#ifdef HIP
int hipSetDevice(int device) { NEEDS_DEVICE(device); return DEVICE = device, 0; }
int hipDeviceEnablePeerAccess(int device) { return enable_peer(device); }
const char *hipGetErrorString(int code) { return "the stand-in refuses"; }
#else
int cuGetErrorString(int code, const char **text) { *text = "the stand-in refuses"; return 0; }
int cuDevicePrimaryCtxRetain(int **context, int device) { NEEDS_DEVICE(device); *context = gpu_of + device; return COUNT(1), 0; }
int cuDevicePrimaryCtxRelease_v2(int device) { COUNT(-1); return 0; }
int cuCtxPushCurrent_v2(int *context) { return context >= gpu_of && context < gpu_of + devices ? (current[entered++] = context - gpu_of, 0) : NO_CONTEXT; }
int cuCtxPopCurrent_v2(void **context) { return entered ? (entered--, 0) : NO_CONTEXT; }
int cuCtxEnablePeerAccess(int *context) { return enable_peer(context - gpu_of); }

/* NVML sees the GPUs that a variable hides, but not those that a cgroup does. */
static int nvml_started;
int nvmlInit_v2(void) { return nvml_started = 1, 0; }

int nvmlDeviceGetHandleByPciBusId_v2(const char *address, char **handle) {
    for (int gpu = 0; gpu < gpus && nvml_started; gpu++)
        if (!strcasecmp(address, addresses[gpu]) && (device_of(gpu) >= 0 || !(traits & REFUSES_IPC))) return *handle = addresses[gpu], 0;
    return 6;
}

int nvmlDeviceGetP2PStatus(char *from, char *to, int index, int *status) { return *status = peer_can(index == 3) ? 0 : 5, 0; }
#endif

/* ---- Memory */

enum kind { GPU = 1, HOST, PINNED, IMPORTED, VIRTUAL };
static struct range { enum kind kind; char *start; u64 bytes; int file, gpu, coarse; } ranges[1 << 14];
static int range_count;

/* ROCr packs allocations into blocks, so on HIP a neighbour comes first in each file. */
enum { FRONT = NAME(0, 1 << 16) };

static struct range find(const char *start, u64 bytes) {
    struct range found = {0};
    pthread_mutex_lock(&lock);
    for (int i = 0; i < range_count; i++)
        if (start < ranges[i].start + ranges[i].bytes && ranges[i].start < start + bytes) found = ranges[i];
    pthread_mutex_unlock(&lock);
    return found;
}

static int add(struct range range) {
    pthread_mutex_lock(&lock);
    ranges[range_count++] = range;
    pthread_mutex_unlock(&lock);
    COUNT(1);
    return 0;
}

static int drop(enum kind kind, char *start) {
    NEEDS_CONTEXT;
    await_all_kernels();
    struct range range = find(start, 1);
    if (range.kind != kind || range.start != start) return INVALID;
    if (kind == GPU && flock(range.file, LOCK_EX | LOCK_NB)) undefined("memory was freed while another process has its IPC handle open");
    pthread_mutex_lock(&lock);
    for (int i = 0; i < range_count; i++)
        if (ranges[i].start == start) ranges[i] = ranges[--range_count];
    pthread_mutex_unlock(&lock);
    if (kind == VIRTUAL) mmap(start, range.bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    else if (kind != PINNED) munmap(start, range.bytes);
    if (kind != PINNED) close(range.file);
    COUNT(-1);
    return 0;
}

static int map(char **start, struct range range) {
    *start = range.start = mmap(0, range.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, range.file, FRONT);
    return *start == MAP_FAILED ? INVALID : add(range);
}

static int allocate(enum kind kind, char **start, u64 bytes, int coarse) {
    NEEDS_CONTEXT;
    if (bytes == 0 || bytes > 8ull << 30) return bytes ? NO_MEMORY : INVALID;
    int file = memfd_create("fake-gpu", MFD_CLOEXEC);
    if (ftruncate(file, FRONT + bytes) || map(start, (struct range){kind, 0, bytes, file, HERE, coarse})) return NO_MEMORY;
    memset(*start, 0xa5, bytes < 4096 ? bytes : 4096); /* a driver does not clear it */
    return 0;
}

static int on_gpu(const char *start, u64 bytes) {
    struct range range = find(start, 1);
    const char *end = range.start + range.bytes;
    if (range.kind == VIRTUAL && start + bytes > end) return on_gpu(end, start + bytes - end);
    return (range.kind == GPU || range.kind == IMPORTED || range.kind == VIRTUAL) && start + bytes <= end;
}

#ifdef HIP
int hipMalloc(char **start, u64 bytes) { return allocate(GPU, start, bytes, 1); }

/* Before ROCm 5.7 there is no uncached memory. */
int hipExtMallocWithFlags(char **start, u64 bytes, unsigned flags) {
    return flags > (traits & OLD_DRIVER ? 2 : 3) ? INVALID : allocate(GPU, start, bytes, flags == 0);
}
#else
int cuMemAlloc_v2(char **start, u64 bytes) { return allocate(GPU, start, bytes, 0); }
#endif

int NAME(cuMemFree_v2, hipFree)(char *start) { return drop(GPU, start); }
int NAME(cuMemHostAlloc, hipHostMalloc)(char **start, u64 bytes) { return allocate(HOST, start, bytes, 0); }
int NAME(cuMemFreeHost, hipHostFree)(char *start) { return drop(HOST, start); }
int NAME(cuMemHostUnregister, hipHostUnregister)(char *start) { return drop(PINNED, start); }
int NAME(cuIpcCloseMemHandle, hipIpcCloseMemHandle)(char *start) { return drop(IMPORTED, start); }

int NAME(cuMemHostRegister_v2, hipHostRegister)(char *start, u64 bytes) {
    NEEDS_CONTEXT;
    return find(start, bytes).kind ? PINNED_ALREADY : add((struct range){PINNED, start, bytes, -1});
}

int NAME(cuMemHostGetDevicePointer_v2, hipHostGetDevicePointer)(char **mapped, char *host) {
    enum kind kind = find(host, 1).kind;
    return kind == HOST || kind == PINNED ? (*mapped = host, 0) : INVALID;
}

int NAME(cuPointerGetAttribute, hipPointerGetAttribute)(int *device, int attribute, char *at) {
    return attribute == 9 && on_gpu(at, 1) ? (*device = device_of(find(at, 1).gpu), 0) : INVALID;
}

/* CUDA takes NULL for either result. ROCm 5 and 6 store through both. */
int NAME(cuMemGetAddressRange_v2, hipMemGetAddressRange)(char **base, u64 *bytes, char *at) {
    NEEDS_CONTEXT;
    if (!on_gpu(at, 1)) return NAME(NOT_FOUND, INVALID);
    if (NAME(0, 1) && !(base && bytes)) undefined("hipMemGetAddressRange was given NULL");
    if (base) *base = find(at, 1).start;
    if (bytes) *bytes = find(at, 1).bytes;
    return 0;
}

#ifdef HIP
/* Both export the whole block. Only ROCr says where the memory lies in it. */
int hsa_amd_portable_export_dmabuf(char *start, u64 bytes, int *file, u64 *offset) {
    if (traits & NO_DMA_BUF || !on_gpu(start, bytes)) return 0x1001;
    struct range range = find(start, 1);
    return *file = dup(range.file), *offset = FRONT + start - range.start, 0;
}

int hipMemGetHandleForAddressRange(int *file, char *start, u64 bytes) {
    return traits & NO_DMA_BUF || !on_gpu(start, 1) ? INVALID : (*file = dup(find(start, 1).file), 0);
}

int hsa_amd_pointer_info(char *at, struct { unsigned size, type; u64 others[5]; unsigned flags; } *info) {
    if (info->size >= sizeof *info) info->flags = find(at, 1).coarse ? 4 : 2;
    return info->type = on_gpu(at, 1), 0;
}
#else
/* The result starts at the page asked for. No file can, so it is a copy of that page. */
int cuMemGetHandleForAddressRange(int *file, char *start, u64 bytes) {
    if (traits & NO_DMA_BUF) return UNSUPPORTED;
    if (((u64) start | bytes) % getpagesize() || !on_gpu(start, 1)) return INVALID;
    *file = memfd_create("fake-dma-buf", MFD_CLOEXEC);
    return write(*file, start, getpagesize()) < 0 || ftruncate(*file, bytes) ? NO_MEMORY : 0;
}
#endif

/* Whether the current GPU may map another process's memory on that one. */
static int check_import(int gpu) { return traits & REFUSES_IPC ? NO_DEVICE : gpu != HERE && !peer_can(0) ? NO_PEER : 0; }

struct handle { int process, file; u64 bytes, inode; int gpu, coarse; char unused[32]; };

int NAME(cuIpcGetMemHandle, hipIpcGetMemHandle)(struct handle *handle, char *start) {
    struct range range = find(start, 1);
    struct stat status;
    if (range.kind != GPU || fstat(range.file, &status)) return INVALID;
    *handle = (struct handle){getpid(), range.file, range.bytes, status.st_ino, range.gpu, range.coarse};
    return 0;
}

int NAME(cuIpcOpenMemHandle_v2, hipIpcOpenMemHandle)(char **start, struct handle handle, int flags) {
    NEEDS_CONTEXT;
    if (handle.process == getpid() || flags != 1 || check_import(handle.gpu)) return check_import(handle.gpu) ?: INVALID;
    char path[64];
    struct stat status;
    sprintf(path, "/proc/%d/fd/%d", handle.process, handle.file);
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0 || fstat(file, &status) || status.st_ino != handle.inode || flock(file, LOCK_SH | LOCK_NB)) return close(file), INVALID;
    return map(start, (struct range){IMPORTED, 0, handle.bytes, file, handle.gpu, handle.coarse});
}

/* ---- Virtual memory. A handle is a file, after whose bytes lie its properties. */

enum { GRANULE = 2 << 20, AS_FILE = 1, AS_FABRIC = 8 };
struct properties { int type, shareable, location, device; };

static struct properties properties_of(int file, u64 *bytes) {
    struct properties found = {0};
    *bytes = lseek(file, 0, SEEK_END) - sizeof found;
    if (pread(file, &found, sizeof found, *bytes) != sizeof found) undefined("that is no handle of virtual memory");
    return found;
}

int NAME(cuMemCreate, hipMemCreate)(u64 *handle, u64 bytes, const struct properties *wanted) {
    NEEDS_DEVICE(wanted->device);
    if (bytes == 0 || bytes % GRANULE) return INVALID;
    struct properties kept = *wanted;
    kept.device = gpu_of[wanted->device];
    *handle = memfd_create("fake-gpu", MFD_CLOEXEC);
    return pwrite(*handle, &kept, sizeof kept, bytes) < 0 ? NO_MEMORY : (COUNT(1), 0);
}

int NAME(cuMemRelease, hipMemRelease)(u64 handle) { return close(handle) ? INVALID : (COUNT(-1), 0); }

/* ROCr's handles are not HIP's, and it knows a mapping only by its start. */
enum { RETAINED = NAME(0, 1 << 30) };

int NAME(cuMemRetainAllocationHandle, hsa_amd_vmem_retain_alloc_handle)(u64 *handle, char *at) {
    if (NAME(0, at != find(at, 1).start)) return INVALID;
    return find(at, 1).kind == VIRTUAL ? (*handle = RETAINED + dup(find(at, 1).file), COUNT(1), 0) : INVALID;
}

#ifdef HIP
int hsa_amd_vmem_handle_release(u64 handle) { return hipMemRelease(handle - RETAINED); }
int hsa_amd_vmem_export_shareable_handle(int *file, u64 handle, u64 flags) { return flags ? INVALID : (*file = dup(handle - RETAINED), 0); }
#else
/* A fabric handle names the mapping's own file, and so lasts as long as that. */
int cuMemExportToShareableHandle(int *out, u64 handle, int type) {
    u64 bytes;
    struct stat wanted, found;
    if ((type != AS_FILE && type != AS_FABRIC) || !(properties_of(handle, &bytes).shareable & type)) return INVALID;
    if (type == AS_FILE) return *out = dup(handle), 0;
    fstat(handle, &wanted);
    pthread_mutex_lock(&lock);
    for (int i = 0; i < range_count; i++)
        if (ranges[i].kind == VIRTUAL && !fstat(ranges[i].file, &found) && found.st_ino == wanted.st_ino)
            snprintf(memset(out, 0, 64), 64, "/proc/%d/fd/%d", getpid(), ranges[i].file);
    pthread_mutex_unlock(&lock);
    return 0;
}
#endif

/* Before ROCm 7.1 it takes the descriptor's address. */
int NAME(cuMemImportFromShareableHandle, hipMemImportFromShareableHandle)(u64 *handle, void *given, int type) {
    u64 bytes;
    NEEDS_CONTEXT;
    if (type != AS_FILE && type != NAME(AS_FABRIC, AS_FILE)) return INVALID;
    if (traits & REFUSES_IPC) return NO_DEVICE;
    int file = type == AS_FABRIC ? open(given, O_RDWR | O_CLOEXEC) : dup(NAME(0, traits & OLD_DRIVER) ? *(int *) given : (int) (u64) given);
    return properties_of(file, &bytes), *handle = file, COUNT(1), 0;
}

int NAME(cuMemAddressReserve, hipMemAddressReserve)(char **start, u64 bytes) {
    if (bytes == 0 || bytes % GRANULE) return INVALID;
    *start = mmap(0, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return COUNT(1), 0;
}

int NAME(cuMemAddressFree, hipMemAddressFree)(char *start, u64 bytes) { return find(start, bytes).kind ? INVALID : (munmap(start, bytes), COUNT(-1), 0); }

/* A handle is mapped whole, and nothing reaches it before cuMemSetAccess. */
int NAME(cuMemMap, hipMemMap)(char *start, u64 bytes, u64 offset, u64 handle) {
    u64 whole;
    int gpu = properties_of(handle, &whole).device;
    if (offset || bytes != whole || find(start, bytes).kind) return INVALID;
    mmap(start, bytes, PROT_NONE, MAP_SHARED | MAP_FIXED, handle, 0);
    return add((struct range){VIRTUAL, start, bytes, dup(handle), gpu});
}

int NAME(cuMemSetAccess, hipMemSetAccess)(char *start, u64 bytes, const struct { int location, device, flags; } *access, u64 count) {
    NEEDS_DEVICE(access->device);
    if (!on_gpu(start, bytes) || count != 1 || access->location != 1 || access->flags != 3) return INVALID;
    if (find(start, 1).gpu != gpu_of[access->device] && !peer_can(0)) return NO_DEVICE;
    return mprotect(start, bytes, PROT_READ | PROT_WRITE) ? INVALID : 0;
}

int NAME(cuMemUnmap, hipMemUnmap)(char *start, u64 bytes) { return find(start, 1).bytes == bytes ? drop(VIRTUAL, start) : INVALID; }

/* ---- Blocks */

typedef const unsigned long *(*kernel)(void **);
struct work { struct work *next; kernel run; unsigned blocks, threads, gpu; void *values[64]; char bytes[4096]; char *to, *from; u64 length; };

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

void fake_atomic(const void *at) {
    struct range range = traits & NO_PEER_ATOMICS ? find(at, 1) : (struct range){0};
    if (range.kind && range.kind != HOST && range.kind != PINNED && range.gpu != block->work->gpu)
        undefined("a kernel used an atomic on a GPU to which there are none");
}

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
struct stream { struct list queued, *captured; int busy, urgent; };
static int filling; /* kernels that leave no room for those of urgent streams, which are the library's own */
static struct stream default_stream;
#define STREAM (stream ? stream : &default_stream)

static void append(struct list *list, struct work *work) {
    *(list->first ? list->end : &list->first) = work;
    *(list->end = &work->next) = 0;
}

static void carry_out(struct work *work) {
    await_resumption();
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
        while (work->run && stream->urgent && filling) pthread_cond_wait(&changed, &lock);
        filling += work->blocks >= RESIDENT;
        pthread_mutex_unlock(&lock);
        carry_out(work);
        pthread_mutex_lock(&lock);
        if (work->blocks >= RESIDENT && !--filling) pthread_cond_broadcast(&changed);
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

int NAME(cuStreamCreateWithPriority, hipStreamCreateWithPriority)(struct stream **stream, int flags, int priority) {
    NEEDS_CONTEXT;
    *stream = calloc(1, sizeof **stream);
    (*stream)->urgent = priority < 0;
    return COUNT(1), 0;
}

int NAME(cuStreamQuery, hipStreamQuery)(struct stream *stream) {
    NEEDS_CONTEXT;
    if (STREAM->captured) undefined("a stream was queried while it is captured");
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
    await_resumption();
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
    if (NAME(traits & OLD_DRIVER, 0)) return 200; /* this NVRTC's code needs a newer driver */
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
    struct work work = {.run = function, .blocks = blocks, .threads = threads, .gpu = HERE};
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

int NAME(nvrtcVersion, hiprtcVersion)(int *major, int *minor) { return *major = NAME(13, 9), *minor = 0, 0; }

/* The program that the real hipRTC has of this thread's latest, if FakeGpu names one. */
static __thread void *real_program;
#define REAL(name) ((int (*)()) dlsym(dlopen(real_compiler, RTLD_NOW) ?: (undefined(dlerror()), NULL), "hiprtc" name))

static int compile_for_real(const char *folder, int count, const char **options) {
    char target[64];
    const char *all[count + 1];
    sprintf(target, "--offload-arch=gfx%d%d%d", major, minor, minor == 4 ? 2 : 0);
    memcpy(all, options, count * sizeof *all), all[count] = target;
    u64 bytes = 0;
    int status = REAL("CompileProgram")(real_program, count + 1, all);
    REAL("GetProgramLogSize")(real_program, &bytes);
    char *log = calloc(bytes + 1, 1);
    if (bytes) REAL("GetProgramLog")(real_program, log);
    write_file(folder, "log", log);
    free(log), REAL("DestroyProgram")(&real_program);
    return status;
}

int NAME(nvrtcCreateProgram, hiprtcCreateProgram)(char **program, const char *source, const char *name, int headers,
                                                  const char **texts, const char **names) {
    char gda[1024];
    snprintf(gda, sizeof gda, "%s/gda", *program = mkdtemp(strdup(FOLDER "/program-XXXXXX")));
    mkdir(gda, 0700);
    write_file(*program, "kernel.cu", source);
    for (int i = 0; i < headers; i++) write_file(*program, names[i], texts[i]);
    return *real_compiler ? REAL("CreateProgram")(&real_program, source, name, headers, texts, names) : 0;
}

int NAME(nvrtcCompileProgram, hiprtcCompileProgram)(char *program, int count, const char **options) {
    if (*real_compiler && compile_for_real(program, count, options)) return 6;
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
