// The kernels of 'gda perf gpu'. Word i of a window is to hold seed + i.
#include <gda/gin.h>

using gda::u64;

#define THREAD (u64(blockIdx.x) * blockDim.x + threadIdx.x)
#define THREADS (u64(gridDim.x) * blockDim.x)

extern "C" __global__ void fill(u64* words, u64 seed, u64 count) {
    for (u64 i = THREAD; i < count; i += THREADS) {
        words[i] = seed + i;
    }
}

extern "C" __global__ void verify(const u64* words, u64 seed, u64 count, u64* wrong) {
    for (u64 i = THREAD; i < count; i += THREADS) {
        if (words[i] != seed + i) {
            *wrong = 1;
        }
    }
}

extern "C" __global__ void putMany(gda::Gin gin, gda::Window dest, u64 seed, u64 rounds) {
    for (u64 round = 0; round < rounds; round++) {
        u64 index = (round * THREADS + THREAD) % WORDS;
        if (!gin.putValue(1, dest, 8 * index, seed + index)) {
            return;
        }
    }
    gin.quiet();
}

extern "C" __global__ void putAndQuiet(gda::Gin gin, gda::Window dest, u64 seed, u64 count) {
    for (u64 i = 0; i < count; i++) {
        u64 index = i % WORDS;
        if (!gin.putValue(1, dest, 8 * index, seed + index) || !gin.quiet()) {
            return;
        }
    }
}

extern "C" __global__ void putLarge(gda::Gin gin, gda::Window dest, gda::Window source) {
    gin.putFromGrid(1, dest, 0, source, 0, 8 * WORDS);
}

extern "C" __global__ void putLargeAndQuiet(gda::Gin gin, gda::Window dest, gda::Window source, u64 count) {
    for (u64 i = 0; i < count && gin.put(1, dest, 0, source, 0, 8 * WORDS); i++) {}
    gin.quiet();
}

// Two ranks hand so many words back and forth, each time with a signal. The first sends its source, and gets it back.
extern "C" __global__ void pingPong(gda::Gin gin, gda::Window dest, gda::Window source, u64 words, u64 before, u64 count) {
    bool first = gin.rank() == 0;
    for (u64 i = 1; i <= count; i++) {
        if (!(first || gin.waitSignal(0, before + i)) || !gin.put(first, dest, 0, first ? source : dest, 0, 8 * words, 0)
                || !(!first || gin.waitSignal(0, before + i))) {
            return;
        }
    }
    gin.quiet();
}

// One word to the CPU and one back, with no fence and no library.
extern "C" __global__ void roundTrip(u64* out, const u64* back, u64 count) {
    for (u64 i = 1; i <= count; i++) {
        gda::storeRelaxed(out, i);
        while (gda::loadRelaxed(back) < i) {
            gda::relax();
        }
    }
}
