// NVSHMEM doing the work of gda perf's gpu_put_bw, gpu_mapped_rate and gpu_mapped_lat: the same grids and sizes, the
// median of 7 repeats of 5 ms or more, with the data checked. On one GPU it has one PE, which is its own peer. It
// cannot do the proxy's rows there, since its proxy serves only NICs.
#include <nvshmem.h>
#include <nvshmemx.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr size_t LARGE = 64 << 20;
constexpr int COPY_BLOCKS = 4096, COPY_THREADS = 256, RATE_BLOCKS = 132, RATE_THREADS = 128;

__global__ void fill(long* words, long seed) {
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < LARGE / 8; i += gridDim.x * blockDim.x) {
        words[i] = seed + i;
    }
}

__global__ void putLarge(char* dest, const char* source) {
    size_t share = LARGE / gridDim.x;
    nvshmemx_putmem_nbi_block(dest + blockIdx.x * share, source + blockIdx.x * share, share, 0);
}

__global__ void putMany(long* dest, long seed, long rounds) {
    long thread = blockIdx.x * blockDim.x + threadIdx.x, threads = gridDim.x * blockDim.x;
    for (long round = 0; round < rounds; round++) {
        long index = (round * threads + thread) % (LARGE / 8);
        nvshmem_long_p(dest + index, seed + index, 0);
    }
    nvshmem_quiet();
}

__global__ void putAndQuiet(long* dest, long seed, long count) {
    for (long i = 0; i < count; i++) {
        long index = i % (LARGE / 8);
        nvshmem_long_p(dest + index, seed + index, 0);
        nvshmem_quiet();
    }
}

static void require(bool holds, const char* what) {
    if (!holds) {
        fprintf(stderr, "nvshmem_peer: %s (%s)\n", what, cudaGetErrorString(cudaGetLastError()));
        exit(1);
    }
}

static long *source, *dest;

// Returns the nanoseconds of one operation. run does count of them, and returns how many words it wrote.
template <class Run>
static double measure(Run run) {
    static long seed;
    auto repeat = [&](long count) {
        seed += 1L << 40;
        fill<<<1024, 256>>>(source, seed);
        require(cudaDeviceSynchronize() == cudaSuccess, "a kernel failed");
        auto start = std::chrono::steady_clock::now();
        size_t written = std::min<size_t>(run(seed, count), LARGE / 8);
        require(cudaDeviceSynchronize() == cudaSuccess, "a kernel failed");
        double nanos = std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
        static std::vector<long> found(LARGE / 8);
        cudaMemcpy(found.data(), dest, written * 8, cudaMemcpyDeviceToHost);
        for (size_t i = 0; i < written; i++) {
            require(found[i] == seed + long(i), "wrong data");
        }
        return nanos;
    };
    repeat(1);
    long count = 1;
    while (repeat(count) < 5e6) {
        count *= 2;
    }
    double times[7];
    for (double& time : times) {
        time = repeat(count);
    }
    std::sort(times, times + 7);
    return times[3] / count;
}

int main() {
    cudaSetDevice(0);
    nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
    nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
    nvshmemx_get_uniqueid(&id);
    nvshmemx_set_attr_uniqueid_args(0, 1, &id, &attributes);
    require(nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes) == 0, "NVSHMEM did not start");
    source = static_cast<long*>(nvshmem_malloc(LARGE));
    dest = static_cast<long*>(nvshmem_malloc(LARGE));
    require(source && dest, "no room in the heap");

    double nanos = measure([](long, long count) {
        for (long i = 0; i < count; i++) {
            putLarge<<<COPY_BLOCKS, COPY_THREADS>>>((char*) dest, (char*) source);
        }
        return LARGE / 8;
    });
    printf("gpu_put_bw\t%zu\t%.3f\tGB/s\n", LARGE, LARGE / nanos);
    nanos = measure([](long seed, long count) {
        putMany<<<RATE_BLOCKS, RATE_THREADS>>>(dest, seed, count);
        return count * RATE_BLOCKS * RATE_THREADS;
    });
    printf("gpu_mapped_rate\t8\t%.3f\tMops/s\n", RATE_BLOCKS * RATE_THREADS * 1e3 / nanos);
    nanos = measure([](long seed, long count) {
        putAndQuiet<<<1, 1>>>(dest, seed, count);
        return count;
    });
    printf("gpu_mapped_lat\t8\t%.3f\tns\n", nanos);
    nvshmem_free(dest);
    nvshmem_free(source);
    nvshmem_finalize();
}
