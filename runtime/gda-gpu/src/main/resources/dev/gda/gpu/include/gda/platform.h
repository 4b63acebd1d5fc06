// All that differs between CUDA, HIP and a CPU. No standard header is used, since run-time compilers have none.
#pragma once

#if defined(__HIP__) || defined(__HIPCC_RTC__)
#define GDA_HIP 1
#ifndef __HIPCC_RTC__
#include <hip/hip_runtime.h>
#endif
#elif defined(__CUDACC__)
#define GDA_CUDA 1
#endif

// A kernel pays, in registers and compile time, for all that it may call. So rare paths stay out of line, and loops rolled.
#if defined(GDA_CUDA) || defined(GDA_HIP)
#define GDA_INLINE __device__ inline __attribute__((always_inline))
#define GDA_COLD __device__ inline __attribute__((noinline))
#define GDA_ROLLED _Pragma("unroll 1")
#else
#define GDA_ROLLED
#define GDA_INLINE inline
#define GDA_COLD inline
#endif

namespace gda {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

// Loads, stores and atomics that the host, NICs and other GPUs take part in.
#ifdef GDA_CUDA

#define GDA_ACCESSES(Word, bits, reg)                                                                \
    GDA_INLINE Word loadRelaxed(const Word* at) {                                                    \
        Word value;                                                                                  \
        asm volatile("ld.relaxed.sys.u" bits " %0, [%1];" : "=" reg(value) : "l"(at) : "memory");    \
        return value;                                                                                \
    }                                                                                                \
    GDA_INLINE Word loadAcquire(const Word* at) {                                                    \
        Word value;                                                                                  \
        asm volatile("ld.acquire.sys.u" bits " %0, [%1];" : "=" reg(value) : "l"(at) : "memory");    \
        return value;                                                                                \
    }                                                                                                \
    GDA_INLINE void storeRelaxed(Word* at, Word value) {                                             \
        asm volatile("st.relaxed.sys.u" bits " [%0], %1;" : : "l"(at), reg(value) : "memory");       \
    }                                                                                                \
    GDA_INLINE void storeRelease(Word* at, Word value) {                                             \
        asm volatile("st.release.sys.u" bits " [%0], %1;" : : "l"(at), reg(value) : "memory");       \
    }
GDA_ACCESSES(u32, "32", "r")
GDA_ACCESSES(u64, "64", "l")
#undef GDA_ACCESSES

// Lighter than __threadfence_system, which is sequentially consistent.
GDA_INLINE void fenceSystem() { asm volatile("fence.acq_rel.sys;" ::: "memory"); }
// Half of that, where the compiler has it: it leaves the tables in the cache.
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
GDA_INLINE void fenceRelease() { asm volatile("fence.release.sys;" ::: "memory"); }
#else
GDA_INLINE void fenceRelease() { fenceSystem(); }
#endif
GDA_INLINE void fenceGpu() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }

// For global memory, which spares the test for shared memory that atomicAdd makes.
GDA_INLINE u64 fetchAdd(u64* at, u64 value) {
    asm volatile("atom.relaxed.sys.global.add.u64 %0, [%1], %0;" : "+l"(value) : "l"(at) : "memory");
    return value;
}

GDA_INLINE u64 compareSwap(u64* at, u64 expected, u64 value) { return atomicCAS_system(at, expected, value); }
GDA_INLINE void raise(u64* at, u64 least) { atomicMax(at, least); }

GDA_INLINE u64 nanos() {
    u64 time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

GDA_INLINE void relax() {}
GDA_INLINE void backOff() { __nanosleep(100); }
GDA_INLINE void trap() { __trap(); }

#else

template <class Word> GDA_INLINE Word loadRelaxed(const Word* at) { return __atomic_load_n(at, __ATOMIC_RELAXED); }
template <class Word> GDA_INLINE Word loadAcquire(const Word* at) { return __atomic_load_n(at, __ATOMIC_ACQUIRE); }
GDA_INLINE void storeRelaxed(u32* at, u32 value) { __atomic_store_n(at, value, __ATOMIC_RELAXED); }
GDA_INLINE void storeRelaxed(u64* at, u64 value) { __atomic_store_n(at, value, __ATOMIC_RELAXED); }
GDA_INLINE void storeRelease(u32* at, u32 value) { __atomic_store_n(at, value, __ATOMIC_RELEASE); }
GDA_INLINE void storeRelease(u64* at, u64 value) { __atomic_store_n(at, value, __ATOMIC_RELEASE); }
GDA_INLINE u64 fetchAdd(u64* at, u64 value) { return __atomic_fetch_add(at, value, __ATOMIC_RELAXED); }

GDA_INLINE u64 compareSwap(u64* at, u64 expected, u64 value) {
    __atomic_compare_exchange_n(at, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return expected;
}

GDA_INLINE void trap() { __builtin_trap(); }

#ifdef GDA_HIP
GDA_INLINE void fenceSystem() { __threadfence_system(); }
GDA_INLINE void fenceGpu() { __threadfence(); }
GDA_INLINE void raise(u64* at, u64 least) { atomicMax(at, least); }
#if HIP_VERSION_MAJOR >= 6
GDA_INLINE u64 nanos() { return wall_clock64() * 10; }  // it ticks at 100 MHz
#else
GDA_INLINE u64 nanos() { return __builtin_amdgcn_s_memrealtime() * 10; }
#endif
GDA_INLINE void relax() {}
GDA_INLINE void backOff() { __builtin_amdgcn_s_sleep(2); }
#else
GDA_INLINE void fenceSystem() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
GDA_INLINE void fenceGpu() { fenceSystem(); }

GDA_INLINE void raise(u64* at, u64 least) {
    for (u64 seen = loadRelaxed(at); seen < least;) {
        seen = compareSwap(at, seen, least);
    }
}

// A program for the CPU defines these two: a monotonic clock, and what a spinning thread does meanwhile.
u64 nanos();
void relax();
GDA_INLINE void backOff() { relax(); }
#endif

GDA_INLINE void fenceRelease() { fenceSystem(); }

#endif

// Stores a word unless some lane that is here with the caller may not, and returns whether. They all take the same
// branch on that, so the compiler needs no barrier to bring them together again, which costs more than the store.
GDA_INLINE bool storeIfAllMay(bool may, u64* at, u64 value) {
#ifdef GDA_CUDA
    u32 all;
    asm volatile("{ .reg .pred p; .reg .b32 here; setp.ne.u32 p, %1, 0; activemask.b32 here; vote.sync.all.pred p, p, here;"
                 " @p st.relaxed.sys.global.u64 [%2], %3; selp.u32 %0, 1, 0, p; }"
            : "=r"(all) : "r"(u32(may)), "l"(at), "l"(value) : "memory");
    return all;
#else
    return may && (storeRelaxed(at, value), true);
#endif
}

// Stores to a device's register after all that came before. No cache may hold it back, or merge it with the next.
GDA_INLINE void storeDoorbell(u64* at, u64 value) {
#if defined(GDA_CUDA) && __CUDA_ARCH__ >= 700 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1202
    fenceRelease();
    asm volatile("st.mmio.relaxed.sys.global.u64 [%0], %1;" : : "l"(at), "l"(value) : "memory");
#else
    storeRelease(at, value);
#endif
}

// Stores a word and a stamp into 16 aligned bytes, so that whoever sees the stamp sees the word, with no fence.
#if defined(GDA_CUDA) && __CUDA_ARCH__ >= 700 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1204
constexpr bool HAS_STAMPS = true;

template <bool STAMP_FIRST> GDA_INLINE void storeStamped(u64* at, u64 word, u64 stamp) {
    asm volatile("{ .reg .b128 both; mov.b128 both, {%1, %2}; st.relaxed.sys.b128 [%0], both; }"
            : : "l"(at), "l"(STAMP_FIRST ? stamp : word), "l"(STAMP_FIRST ? word : stamp) : "memory");
}
#else
#if defined(GDA_CUDA) || defined(GDA_HIP)
constexpr bool HAS_STAMPS = false;  // each release would cost what the one fence does
#else
constexpr bool HAS_STAMPS = true;
#endif

template <bool STAMP_FIRST> GDA_INLINE void storeStamped(u64* at, u64 word, u64 stamp) {
    storeRelaxed(at + STAMP_FIRST, word);
    storeRelease(at + !STAMP_FIRST, stamp);
}
#endif

// Reads a table that the host wrote before the launch. On CUDA it takes the read-only path, which stores cannot alias.
// EARLY keeps the compiler from moving each load down to its use, where each would wait for memory in turn.
template <bool EARLY = false, class Table> GDA_INLINE Table loadConstant(const Table& table) {
    static_assert(sizeof(Table) % 16 == 0, "tables are read 16 aligned bytes at a time");
#ifdef GDA_CUDA
    union {
        u64 words[sizeof(Table) / 8];
        Table whole;
    } copy;
#pragma unroll
    for (u32 i = 0; i < sizeof(Table) / 8; i += 2) {
        const u64* at = (const u64*) &table + i;
        if (EARLY) {
            asm volatile("ld.global.nc.v2.u64 {%0, %1}, [%2];" : "=l"(copy.words[i]), "=l"(copy.words[i + 1]) : "l"(at));
        } else {
            asm("ld.global.nc.v2.u64 {%0, %1}, [%2];" : "=l"(copy.words[i]), "=l"(copy.words[i + 1]) : "l"(at));
        }
    }
    return copy.whole;
#else
    return table;
#endif
}

// One bit for each lane of a warp or wavefront. A CPU has one lane, unless it supplies CUDA's functions.
using LaneMask = u64;

#if defined(GDA_CUDA) || defined(GDA_HIP) || defined(GDA_CUDA_FUNCTIONS)
GDA_INLINE u32 threadInBlock() { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }
GDA_INLINE u32 blockThreads() { return blockDim.x * blockDim.y * blockDim.z; }
GDA_INLINE u32 blockInGrid() { return blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z); }
GDA_INLINE u32 gridBlocks() { return gridDim.x * gridDim.y * gridDim.z; }
GDA_INLINE bool syncBlock(bool holds) { return __syncthreads_and(holds); }
GDA_INLINE u32 countLanes(LaneMask lanes) { return __popcll(lanes); }
GDA_INLINE u32 lowestBit(u64 bits) { return __ffsll(bits) - 1; }
GDA_INLINE u32 highestLane(LaneMask lanes) { return 63 - __clzll(lanes); }
#else
GDA_INLINE u32 threadInBlock() { return 0; }
GDA_INLINE u32 blockThreads() { return 1; }
GDA_INLINE u32 blockInGrid() { return 0; }
GDA_INLINE u32 gridBlocks() { return 1; }
GDA_INLINE bool syncBlock(bool holds) { return holds; }
GDA_INLINE u32 countLanes(LaneMask lanes) { return u32(lanes); }
GDA_INLINE u32 lowestBit(u64 bits) { return __builtin_ctzll(bits); }
GDA_INLINE u32 highestLane(LaneMask) { return 0; }
#endif

#if defined(GDA_CUDA) || defined(GDA_CUDA_FUNCTIONS)
constexpr u32 WARP_SIZE = 32;
GDA_INLINE LaneMask activeLanes() { return __activemask(); }
GDA_INLINE LaneMask ballot(LaneMask lanes, bool holds) { return __ballot_sync(u32(lanes), holds); }
GDA_INLINE u64 shuffle(LaneMask lanes, u64 value, u32 from) { return __shfl_sync(u32(lanes), value, from); }
GDA_INLINE void syncLanes(LaneMask lanes) { __syncwarp(u32(lanes)); }
#elif defined(GDA_HIP)
#if defined(__AMDGCN_WAVEFRONT_SIZE)
constexpr u32 WARP_SIZE = __AMDGCN_WAVEFRONT_SIZE;
#elif defined(__GFX9__)
constexpr u32 WARP_SIZE = 64;
#else
constexpr u32 WARP_SIZE = 32;
#endif
GDA_INLINE LaneMask activeLanes() { return __ballot(1); }
GDA_INLINE LaneMask ballot(LaneMask lanes, bool holds) { return __ballot(holds) & lanes; }
GDA_INLINE u64 shuffle(LaneMask, u64 value, u32 from) { return __shfl(value, int(from)); }

// A wavefront runs in lock step, so only the compiler must be held back.
GDA_INLINE void syncLanes(LaneMask) {
    __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "wavefront");
    __builtin_amdgcn_wave_barrier();
}
#else
constexpr u32 WARP_SIZE = 1;
GDA_INLINE LaneMask activeLanes() { return 1; }
GDA_INLINE LaneMask ballot(LaneMask, bool holds) { return holds; }
GDA_INLINE u64 shuffle(LaneMask, u64 value, u32) { return value; }
GDA_INLINE void syncLanes(LaneMask) {}
#endif

GDA_INLINE u32 lowestLane(LaneMask lanes) { return lowestBit(lanes); }
GDA_INLINE u32 lane() { return threadInBlock() % WARP_SIZE; }

GDA_INLINE u32 bigEndian32(u32 value) {
    return value << 24 | (value & 0xff00) << 8 | (value >> 8 & 0xff00) | value >> 24;
}

GDA_INLINE u64 bigEndian64(u64 value) { return u64(bigEndian32(u32(value))) << 32 | bigEndian32(u32(value >> 32)); }
GDA_INLINE u64 pair(u32 high, u32 low) { return u64(high) << 32 | low; }
GDA_INLINE u64 smaller(u64 a, u64 b) { return a < b ? a : b; }

// 16 bytes that move in one access.
struct __attribute__((aligned(16), may_alias)) Quad {
    u64 first, second;
};

}  // namespace gda
