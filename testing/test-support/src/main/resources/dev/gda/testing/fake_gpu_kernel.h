// Runs CUDA kernels on a CPU. Each block is a thread of the system, and each of its threads a fiber, which gives way only
// when it spins or meets others. That shows a kernel's logic, but neither a GPU's memory order nor its lock step.
#define GDA_CUDA_FUNCTIONS 1
#define __device__
#define __host__
#define __forceinline__ inline
#define __noinline__
#define __shared__ static thread_local
#define __launch_bounds__(...)
#define __align__(bytes) alignas(bytes)

struct uint3 {
    unsigned x, y, z;
};

struct alignas(16) uint4 {
    unsigned x, y, z, w;
};

// These are the driver's.
extern "C" {
const uint3* fake_indices();
void fake_yield();
unsigned long long fake_nanos();
unsigned fake_active(void* site);
// Returns every lane's value, once all in the mask have given theirs.
const unsigned long long* fake_meet(unsigned mask, unsigned long long value);
int fake_sync_block(int counted);
void fake_atomic(const void* at);
}

// The driver checks that the GPU has atomics on that memory.
#define __atomic_fetch_add(at, ...) (fake_atomic(at), __atomic_fetch_add(at, __VA_ARGS__))
#define __atomic_compare_exchange_n(at, ...) (fake_atomic(at), __atomic_compare_exchange_n(at, __VA_ARGS__))

#define threadIdx (fake_indices()[0])
#define blockIdx (fake_indices()[1])
#define blockDim (fake_indices()[2])
#define gridDim (fake_indices()[3])
constexpr int warpSize = 32;

namespace gda {
inline unsigned long long nanos() { return fake_nanos(); }
inline void relax() { fake_yield(); }
}

__attribute__((noinline)) static unsigned __activemask() { return fake_active(__builtin_return_address(0)); }
inline void __syncwarp(unsigned mask = ~0u) { fake_meet(mask, 0); }
inline void __syncthreads() { fake_sync_block(0); }
inline int __syncthreads_count(int holds) { return fake_sync_block(holds != 0); }
inline int __syncthreads_or(int holds) { return fake_sync_block(holds != 0) != 0; }
inline int __syncthreads_and(int holds) { return fake_sync_block(!holds) == 0; }
inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence_block() { __threadfence(); }
inline void __threadfence_system() { __threadfence(); }
inline void __nanosleep(unsigned) { fake_yield(); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __ffsll(long long bits) { return __builtin_ffsll(bits); }
inline int __clzll(long long bits) { return bits == 0 ? 64 : __builtin_clzll(bits); }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
template <class T> T __ldg(const T* at) { return *at; }
template <class T> T min(T a, T b) { return a < b ? a : b; }
template <class T> T max(T a, T b) { return a < b ? b : a; }

inline unsigned __ballot_sync(unsigned mask, int holds) {
    const unsigned long long* all = fake_meet(mask, holds != 0);
    unsigned bits = 0;
    for (int lane = 0; lane < 32; lane++) {
        bits |= (mask >> lane & 1 & all[lane]) << lane;
    }
    return bits;
}

inline int __any_sync(unsigned mask, int holds) { return __ballot_sync(mask, holds) != 0; }
inline int __all_sync(unsigned mask, int holds) { return __ballot_sync(mask, !holds) == 0; }

template <class T> T __shfl_sync(unsigned mask, T value, int from) {
    unsigned long long bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    __builtin_memcpy(&value, fake_meet(mask, bits) + (from & 31), sizeof value);
    return value;
}

template <class T> T __shfl_xor_sync(unsigned mask, T value, int flip) { return __shfl_sync(mask, value, threadIdx.x ^ flip); }

template <class T> T __shfl_up_sync(unsigned mask, T value, unsigned by) {
    return __shfl_sync(mask, value, threadIdx.x % 32 < by ? threadIdx.x : threadIdx.x - by);
}

template <class T> T __shfl_down_sync(unsigned mask, T value, unsigned by) {
    return __shfl_sync(mask, value, threadIdx.x % 32 + by > 31 ? threadIdx.x : threadIdx.x + by);
}

template <class T, class V> T atomicAdd(T* at, V value) { return __atomic_fetch_add(at, T(value), __ATOMIC_SEQ_CST); }
template <class T, class V> T atomicOr(T* at, V value) { return __atomic_fetch_or(at, T(value), __ATOMIC_SEQ_CST); }
template <class T, class V> T atomicExch(T* at, V value) { return __atomic_exchange_n(at, T(value), __ATOMIC_SEQ_CST); }
template <class T, class V, class W> T atomicCAS(T* at, V old, W value) { return __sync_val_compare_and_swap(at, T(old), T(value)); }

template <unsigned long... At> struct FakeIndices {};

template <class... Parameters, unsigned long... At>
void fake_run(void (*kernel)(Parameters...), void** values, FakeIndices<At...>) {
    kernel(*(Parameters*) values[At]...);
}

// Runs the kernel if there are values, and returns its parameters' sizes, and then 0.
template <class... Parameters> const unsigned long* fake_enter(void (*kernel)(Parameters...), void** values) {
    static const unsigned long sizes[] = {sizeof(Parameters)..., 0};
    if (values != nullptr) {
        fake_run(kernel, values, FakeIndices<__integer_pack(sizeof...(Parameters))...>());
    }
    return sizes;
}
