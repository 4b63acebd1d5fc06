// How warps share rows. A warp takes one piece of a row at a time, and its lane k looks after the token's choice k.
#pragma once

#include "round.h"

namespace ep {

// Each lane has this many 16-byte accesses in flight, which is what it takes to fill the memory system.
constexpr u32 QUADS = 4;
constexpr u32 PIECE_BYTES = QUADS * WARP_SIZE * sizeof(Quad);
constexpr LaneMask ALL_LANES = ~LaneMask(0) >> (64 - WARP_SIZE);

// Gives each warp an equal run of pieces, and calls work(row, first byte, end) for each row's part of it.
template <class Work> GDA_INLINE void sharePieces(WarpGroup group, u64 rows, u64 rowBytes, Work work) {
    u64 perRow = (rowBytes + PIECE_BYTES - 1) / PIECE_BYTES, share = (rows * perRow + group.warps() - 1) / group.warps();
    u64 piece = share * group.warp(), end = smaller(piece + share, rows * perRow);
    for (u64 row = piece / perRow; piece < end; piece = ++row * perRow) {
        work(u32(row), u32((piece - row * perRow) * PIECE_BYTES), u32(smaller((end - row * perRow) * PIECE_BYTES, rowBytes)));
    }
}

GDA_INLINE Choice choiceOfLane(const Round& r, u32 source, u32 token) {
    return lane() < r.topK ? r.choicesOf(source, token)[lane()] : Choice{-1, -1, 0};
}

// Returns the lanes that have a key, which -1 is not, and are the first with it.
GDA_INLINE LaneMask firstWithKey(int key, u32 topK) {
    bool first = key >= 0;
    for (u32 k = 0; k + 1 < topK; k++) {
        first &= int(shuffle(ALL_LANES, key, k)) != key || k >= lane();
    }
    return ballot(ALL_LANES, first);
}

GDA_INLINE u32 quadOffset(u32 piece, u32 quad) { return piece + (quad * WARP_SIZE + lane()) * u32(sizeof(Quad)); }

// Loads and stores that say which address space they are in, and that the data is not wanted in the cache again.
GDA_INLINE Quad loadOnce(const char* at) {
#ifdef GDA_CUDA
    Quad quad;
    asm volatile("ld.global.cg.v2.u64 {%0, %1}, [%2];" : "=l"(quad.first), "=l"(quad.second) : "l"(at));
    return quad;
#else
    return *(const Quad*) at;
#endif
}

GDA_INLINE void storeOnce(char* at, Quad quad) {
#ifdef GDA_CUDA
    asm volatile("st.global.cg.v2.u64 [%0], {%1, %2};" : : "l"(at), "l"(quad.first), "l"(quad.second));
#else
    *(Quad*) at = quad;
#endif
}

GDA_COLD void copyUnaligned(char* to, const char* from, u64 bytes) { copy(Warp(), to, from, bytes); }

// Reads bytes first to end of a row once, and writes them to the rows that the given lanes have in `to`.
GDA_INLINE void fanOut(const char* from, char* to, LaneMask lanes, u32 first, u32 end, u64 rowBytes) {
    if ((u64(from) | rowBytes) % sizeof(Quad) != 0) {
        for (; lanes != 0; lanes &= lanes - 1) {
            copyUnaligned((char*) shuffle(ALL_LANES, u64(to), lowestLane(lanes)) + first, from + first, end - first);
        }
        return;
    }
    for (u32 piece = first; piece < end && lanes != 0; piece += PIECE_BYTES) {
        Quad quads[QUADS] = {};
#pragma unroll
        for (u32 i = 0; i < QUADS; i++) {
            if (quadOffset(piece, i) < end) {
                quads[i] = loadOnce(from + quadOffset(piece, i));
            }
        }
        for (LaneMask rest = lanes; rest != 0; rest &= rest - 1) {
            char* row = (char*) shuffle(ALL_LANES, u64(to), lowestLane(rest));
#pragma unroll
            for (u32 i = 0; i < QUADS; i++) {
                if (quadOffset(piece, i) < end) {
                    storeOnce(row + quadOffset(piece, i), quads[i]);
                }
            }
        }
    }
}

GDA_COLD void copyRows(WarpGroup group, char* to, const char* from, u64 rows, u64 rowBytes) {
    if (rowBytes != 0) {
        sharePieces(group, rows, rowBytes, [&](u64 row, u32 first, u32 end) {
            fanOut(from + row * rowBytes, to + row * rowBytes, 1, first, end, rowBytes);
        });
    }
}

}  // namespace ep
