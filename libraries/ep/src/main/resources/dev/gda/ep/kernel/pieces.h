// How warps share rows. A warp takes one piece of a row at a time, and its lane k looks after the token's choice k.
#pragma once

#include "numbers.h"
#include "round.h"

namespace ep {

// Each lane has this many 16-byte accesses in flight, which is what it takes to fill the memory system.
constexpr u32 QUADS = 4;
constexpr u32 PIECE_BYTES = QUADS * WARP_SIZE * sizeof(Quad);
constexpr LaneMask ALL_LANES = ~LaneMask(0) >> (64 - WARP_SIZE);

// Gives each warp an equal run of pieces, and calls work(row, first byte, end) for each row's part of it.
template <class Work> GDA_INLINE void sharePieces(WarpGroup group, u32 rows, u32 rowBytes, Work work) {
    const u32 perRow = (rowBytes + PIECE_BYTES - 1) / PIECE_BYTES, warps = group.warps();
    const u32 share = rows * perRow / warps, rest = rows * perRow % warps;
    u32 piece = share * group.warp() + rest * group.warp() / warps;
    const u32 end = share * (group.warp() + 1) + rest * (group.warp() + 1) / warps;
    GDA_ROLLED for (u32 row = piece / perRow; piece < end; piece = ++row * perRow) {
        work(row, (piece - row * perRow) * PIECE_BYTES, u32(smaller(u64(end - row * perRow) * PIECE_BYTES, rowBytes)));
    }
}

// Shares out the tokens of a task's chunks, of all feeds of its tier: work(feed, token, its lane's choice, first byte, end).
template <class Work> GDA_INLINE void shareTokens(const Round& r, WarpGroup group, Task task, u32 rowBytes, Work work) {
    const u32 tier = task.tier(), firstFeed = r.firstFeeds[tier], feeds = r.firstFeeds[tier + 1] - firstFeed;
    const u32 most = tier == 0 ? r.slot().tokens : r.slot().mostTokens;
    const u32 firstToken = u32(smaller(task.firstChunk() * r.chunkTokens, most));
    const u32 tokens = u32(smaller(task.endChunk() * r.chunkTokens, most)) - firstToken;
    sharePieces(group, tokens * feeds, rowBytes, [&](u32 number, u32 first, u32 end) {
        const u32 feed = firstFeed + number % feeds, token = firstToken + number / feeds, source = r.sourceOf(feed);
        const Choice choice = lane() < r.topK ? r.choicesOf(source)[token * r.topK + lane()] : Choice{-1};
        if (feed == 0 || token < r.header(source).tokens) {
            work(feed, token, choice, first, end);
        }
    });
}

template <class T> GDA_INLINE T* pointerOfLane(T* own, u32 from) { return (T*) shuffle(ALL_LANES, u64(own), from); }
GDA_INLINE float floatOfLane(float own, u32 from) { return bitsAs<float>(u32(shuffle(ALL_LANES, bitsAs<u32>(own), from))); }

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

// STREAMED lines leave the shared cache first. Many copies of a token would else push the next tokens and the tables out.
template <bool STREAMED = false> GDA_INLINE void storeOnce(char* at, Quad quad) {
#ifdef GDA_CUDA
    if (STREAMED) {
        asm volatile("st.global.cs.v2.u64 [%0], {%1, %2};" : : "l"(at), "l"(quad.first), "l"(quad.second));
    } else {
        asm volatile("st.global.cg.v2.u64 [%0], {%1, %2};" : : "l"(at), "l"(quad.first), "l"(quad.second));
    }
#else
    *(Quad*) at = quad;
#endif
}

GDA_INLINE void loadPiece(Quad (&quads)[QUADS], const char* row, u32 piece, u32 end) {
#pragma unroll
    for (u32 i = 0; i < QUADS; i++) {
        if (quadOffset(piece, i) < end) {
            quads[i] = loadOnce(row + quadOffset(piece, i));
        }
    }
}

template <bool STREAMED = false> GDA_INLINE void storePiece(char* row, const Quad (&quads)[QUADS], u32 piece, u32 end) {
#pragma unroll
    for (u32 i = 0; i < QUADS; i++) {
        if (quadOffset(piece, i) < end) {
            storeOnce<STREAMED>(row + quadOffset(piece, i), quads[i]);
        }
    }
}

GDA_COLD void copyUnaligned(char* to, const char* from, u64 bytes) { copy(Warp(), to, from, bytes); }

// Reads bytes first to end of a row once, and writes them to the rows that the given lanes have in `to`.
GDA_INLINE void fanOut(const char* from, char* to, LaneMask lanes, u32 first, u32 end, u64 rowBytes) {
    if ((u64(from) | rowBytes) % sizeof(Quad) != 0) {
        for (; lanes != 0; lanes &= lanes - 1) {
            copyUnaligned(pointerOfLane(to, lowestLane(lanes)) + first, from + first, end - first);
        }
        return;
    }
    Quad next[QUADS] = {};
    loadPiece(next, from, first, lanes != 0 ? end : 0);
    GDA_ROLLED for (u32 piece = first; piece < end; piece += PIECE_BYTES) {
        Quad quads[QUADS];
#pragma unroll
        for (u32 i = 0; i < QUADS; i++) {
            quads[i] = next[i];
        }
        // The next piece is on its way while this one is stored.
        loadPiece(next, from, piece + PIECE_BYTES, lanes != 0 ? end : 0);
        GDA_ROLLED for (LaneMask rest = lanes; rest != 0; rest &= rest - 1) {
            storePiece<true>(pointerOfLane(to, lowestLane(rest)), quads, piece, end);
        }
    }
}

// Copies bytes first to end of each given lane's own row. Those of several are loaded before any is stored.
GDA_INLINE void copyEach(const char* from, char* to, LaneMask lanes, u32 first, u32 end, u64 rowBytes) {
    constexpr u32 AT_ONCE = 4;
    for (; lanes != 0 && rowBytes % sizeof(Quad) != 0; lanes &= lanes - 1) {
        copyUnaligned(pointerOfLane(to, lowestLane(lanes)) + first, pointerOfLane(from, lowestLane(lanes)) + first, end - first);
    }
    GDA_ROLLED for (u32 piece = first; piece < end; piece += PIECE_BYTES) {
        GDA_ROLLED for (LaneMask rest = lanes; rest != 0;) {
            Quad quads[AT_ONCE][QUADS] = {};
            LaneMask ahead = rest;
#pragma unroll
            for (u32 i = 0; i < AT_ONCE; i++, ahead &= ahead - 1) {
                if (ahead != 0) {
                    loadPiece(quads[i], pointerOfLane(from, lowestLane(ahead)), piece, end);
                }
            }
#pragma unroll
            for (u32 i = 0; i < AT_ONCE; i++, rest &= rest - 1) {
                if (rest != 0) {
                    storePiece(pointerOfLane(to, lowestLane(rest)), quads[i], piece, end);
                }
            }
        }
    }
}

GDA_COLD void copyRows(WarpGroup group, char* to, const char* from, u32 rows, u64 rowBytes) {
    if (rowBytes != 0) {
        sharePieces(group, rows, u32(rowBytes), [&](u64 row, u32 first, u32 end) {
            fanOut(from + row * rowBytes, to + row * rowBytes, 1, first, end, rowBytes);
        });
    }
}

}  // namespace ep
