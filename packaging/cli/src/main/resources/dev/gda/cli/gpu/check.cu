// The kernels of 'gda gpu'. Each counts what it finds wrong, and keeps the line of the first.
#include <gda/gin.h>
#include <gda/shmem.h>

using gda::u64;

#define EXPECT(holds) expect(findings, holds, __LINE__)
#define MUST(call) if (!(call)) return

__device__ void expect(u64* findings, bool holds, int line) {
    if (!holds && gda::fetchAdd(findings, 1) == 0) {
        findings[1] = line;
    }
}

__device__ u64 pattern(int round, int from, int to, u64 index) {
    return (u64(round + 1) << 48 | u64(from) << 40 | u64(to) << 32 | index) * 0x9e3779b97f4a7c15ull >> 7;
}

// Each block has, for each peer, a slot in both windows: data, a word for each thread, and a signal word.
constexpr u64 DATA = 8192, VALUES = 8 * 128, SLOT = DATA + VALUES + 64;

__device__ u64 slotOf(int peer, int ranks) { return (blockIdx.x * ranks + peer) * SLOT; }

// Every block trades with its twins on all ranks, and looks at the bytes as soon as it has seen their signal.
extern "C" __global__ void exchange(
        gda::Gin gin, gda::Window out, gda::Window in, int firstRound, int rounds, int windowSignals, u64* findings) {
    int me = gin.rank(), n = gin.size(), next = (me + 1) % n, previous = (me + n - 1) % n;
    int dataSignal = 2 * blockIdx.x, valueSignal = dataSignal + 1, counter = blockIdx.x, thread = threadIdx.x;
    u64 mine = slotOf(me, n);
    for (int round = firstRound; round < firstRound + rounds; round++) {
        u64 bytes = round % 4 == 3 ? 8 : DATA - 32 - round * 37 % 4096, from = round * 4 % 16, to = round % 3 * round % 16;
        for (int peer = 0; peer < n; peer++) {
            for (u64 i = thread; i < bytes; i += blockDim.x) {
                out.local()[slotOf(peer, n) + from + i] = char(pattern(round, me, peer, i));
            }
            MUST(gin.block().put(peer, in, mine + to, out, slotOf(peer, n) + from, bytes, dataSignal, 1, counter));
        }
        MUST(gin.block().waitSignal(dataSignal, u64(round + 1) * n));
        for (int peer = 0; peer < n; peer++) {
            for (u64 i = thread; i < bytes; i += blockDim.x) {
                EXPECT(in.local()[slotOf(peer, n) + to + i] == char(pattern(round, peer, me, i)));
            }
        }
        MUST(gin.block().waitCounter(counter, n));
        EXPECT(gin.readCounter(counter) == u64(n));
        MUST(gin.block().resetCounter(counter));

        // Each lane to another peer, with a value of another length.
        int target = (me + thread) % n, sender = (me + n - thread % n) % n, length = 1 + (thread + round) % 8;
        MUST(gin.lanes().putValue(target, in, mine + DATA + 8 * thread, pattern(round, me, target, thread), length, valueSignal));
        MUST(gin.warp().waitSignal(valueSignal, u64(round + 1) * blockDim.x, 16));
        u64 value = *(u64*) (in.local() + slotOf(sender, n) + DATA + 8 * thread);
        EXPECT((value ^ pattern(round, sender, me, thread)) << (64 - 8 * length) == 0);

        // Fetches back what was put, one share for each warp.
        u64 warps = blockDim.x / gda::WARP_SIZE, share = bytes / warps, start = thread / gda::WARP_SIZE * share;
        MUST(gin.block().quiet());
        MUST(gin.warp().get(next, out, mine + start, in, mine + to + start, share));
        MUST(gin.warp().flush());
        for (u64 i = start + gda::lane(); i < start + share; i += gda::WARP_SIZE) {
            EXPECT(out.local()[mine + i] == char(pattern(round, me, next, i)));
        }

        if (windowSignals) {
            MUST(gin.block().signal(next, in, mine + DATA + VALUES, 2));
            MUST(gin.block().put(next, in, mine, out, mine, 0, in, mine + DATA + VALUES, 3));
            MUST(gin.block().waitSignal(in, slotOf(previous, n) + DATA + VALUES, 5 * (round + 1)));
            EXPECT(gin.readSignal(in, slotOf(previous, n) + DATA + VALUES) == u64(5 * (round + 1)));
        }
        MUST(gin.block().barrier(gda::Team{me % 2, 2, (n + 1 - me % 2) / 2}, blockIdx.x));
        MUST(gin.block().barrier(blockIdx.x));
    }
}

// In each PE's block.
struct Symmetric {
    u64 tickets, sum, bits, arrived, flag, owner;
    unsigned halves[2];
    u64 ticketSum;
    float real;
    u64 source[128], dest[128], values[128], fetched[128];
};

extern "C" __global__ void symmetric(gda::Shmem shmem, Symmetric* block, int withAtomics, u64* findings) {
    int me = shmem.myPe(), n = shmem.nPes(), next = (me + 1) % n, previous = (me + n - 1) % n, thread = threadIdx.x;
    u64 threads = blockDim.x, all = threads * n;
    block->source[thread] = pattern(0, me, next, thread);
    MUST(shmem.block().putSignal(block->dest, block->source, 8 * threads, &block->flag, 7, gda::SignalOp::SET, next));
    MUST(shmem.block().waitUntil(&block->flag, gda::Compare::EQ, 7));
    EXPECT(block->dest[thread] == pattern(0, previous, me, thread));

    MUST(shmem.lanes().putValue(&block->values[thread], pattern(1, me, next, thread), next));
    MUST(shmem.block().fence());
    MUST(shmem.block().putValue(&block->real, 1.5f, next));
    MUST(shmem.block().waitUntil([&] { return gda::loadAcquire((unsigned*) &block->real) != 0; }));
    EXPECT(block->values[thread] == pattern(1, previous, me, thread) && block->real == 1.5f);
    MUST(shmem.block().barrierAll());  // so far only the previous PE is known to have written its source
    EXPECT(shmem.getValue(&block->source[thread], next) == pattern(0, next, (next + 1) % n, thread));
    MUST(shmem.block().get(block->fetched, block->source, 8 * threads, previous));
    EXPECT(block->fetched[thread] == pattern(0, previous, me, thread));
    MUST(shmem.block().barrierAll());
    if (!withAtomics) {
        return;
    }

    MUST(shmem.atomicAdd(&block->ticketSum, shmem.atomicFetchAdd(&block->tickets, 1, 0), 0));
    MUST(shmem.warp().atomicAdd(&block->sum, me + 1, next));
    if (thread == 0) {
        EXPECT(shmem.atomicUpdate(&block->bits, gda::AtomicOp::OR, u64(1) << me, 0));
        shmem.atomicFetchAdd(&block->halves[me % 2], ~0u, 0);
        EXPECT(shmem.atomicCompareSwap(&block->owner, 0, me + 1, next) == 0);
        EXPECT(shmem.atomicSwap(&block->owner, 9, next) == u64(me + 1));
        EXPECT(shmem.atomicFetch(&block->owner, next) == 9);
    }
    MUST(shmem.block().putSignalNbi(block->values, block->source, 8 * threads, &block->arrived, 3, gda::SignalOp::ADD, next));
    MUST(shmem.block().waitUntil(&block->arrived, gda::Compare::GE, 3));
    EXPECT(block->values[thread] == pattern(0, previous, me, thread));
    MUST(shmem.block().signal(&block->arrived, 2, gda::SignalOp::ADD, next));
    MUST(shmem.block().barrierAll());
    EXPECT(shmem.readSignal(&block->arrived) == 5);
    EXPECT(block->owner == 9 && block->sum == threads / gda::WARP_SIZE * (previous + 1));
    if (me == 0) {
        EXPECT(block->tickets == all && block->ticketSum == all * (all - 1) / 2 && block->bits == (u64(1) << n) - 1);
        EXPECT(block->halves[0] == -unsigned((n + 1) / 2) && block->halves[1] == -unsigned(n / 2));
    }
}

// Every thread posts at once.
extern "C" __global__ void crowd(gda::Gin gin, gda::Window in, int peer) {
    u64 thread = u64(blockIdx.x) * blockDim.x + threadIdx.x;
    gin.putValue(peer, in, 8 * thread, thread + 1, 8, thread % 3 == 0 ? 0 : gda::NONE);
    gin.quiet();
}

extern "C" __global__ void awaitSignal(gda::Gin gin) { gin.waitSignal(0, 1); }

extern "C" __global__ void putThenAwait(gda::Gin gin, gda::Window in, int peer, u64 offset) {
    gin.putValue(peer, in, offset, 1);
    gin.signal(peer, 1);
    gin.waitSignal(0, 1);
}
