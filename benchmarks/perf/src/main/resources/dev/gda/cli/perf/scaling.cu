// The kernels of GpuReference.java. Adding to the exponents of BF16 numbers scales them, and their sums, exactly.
#include <gda/platform.h>

using gda::u64;

#define THREAD (u64(blockIdx.x) * blockDim.x + threadIdx.x)
#define THREADS (u64(gridDim.x) * blockDim.x)

constexpr u64 ONE_DOUBLING = 0x0080008000800080;

extern "C" __global__ void scale(u64* to, const u64* from, u64 words, u64 doublings) {
    for (u64 i = THREAD; i < words; i += THREADS) {
        to[i] = from[i] + doublings * ONE_DOUBLING;
    }
}

// A part has three numbers: where it lies, its words, and whether it scales. The reference has them one after another.
extern "C" __global__ void compare(const u64* parts, u64 count, const u64* reference, u64 doublings, u64* wrong) {
    for (const u64* part = parts; part < parts + 3 * count; reference += part[1], part += 3) {
        const u64 *found = (const u64*) part[0], words = part[1], added = part[2] * doublings * ONE_DOUBLING;
        u64 differences = 0;
        for (u64 i = THREAD; i < words; i += THREADS) {
            differences |= found[i] ^ (reference[i] + added);
        }
        if (differences != 0) {
            *wrong = 1;
        }
    }
}
