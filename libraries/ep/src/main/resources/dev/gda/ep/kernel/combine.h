// The steps that bring results back and sum them, as in Combiner.java and to the same bits.
#pragma once

#include "numbers.h"
#include "pieces.h"
#include "signals.h"

namespace ep {

GDA_INLINE void stageResults(const Round& r, WarpGroup group) {
    // Buckets get warp groups of their own while there are enough warps, since each may have only a few rows.
    u32 groups = u32(smaller(r.localBuckets, group.warps())), size = group.warps() / groups * WARP_SIZE;
    for (u32 local = group.index / size; local < r.localBuckets && group.index < groups * size; local += groups) {
        u64 offset = r.firstRow(local) * r.tokenBytes;
        copyRows({group.index % size, size}, r.own(r.results + offset), r.given.tokens + offset, r.filled(local), r.tokenBytes);
    }
}

// One block. Sends the results of ranks that are not mapped, and works out where theirs will lie.
GDA_COLD void returnResults(const Round& r) {
    for (u32 source = threadInBlock(); source < r.ranks; source += blockThreads()) {
        bool sends = r.peers[source].is(PeerRole::ALIVE) && !r.peers[source].is(PeerRole::DIRECT);
        u64 returned = 0;
        for (u32 bucket = 0; bucket < r.buckets && (sends || source == r.me); bucket++) {
            u64 before = r.rowsBefore(bucket, source), rows = r.rowsBefore(bucket, source + 1) - before;
            if (source == r.me) {
                r.firstReturns()[bucket] = u32(returned);
            } else if (bucket / r.localBuckets == r.me) {
                put(r, source, r.returns + returned * r.tokenBytes,
                        resultsAt(r) + (r.firstRow(bucket) + before) * r.tokenBytes, rows * r.tokenBytes);
            }
            returned += rows;
        }
    }
}

// The rows that add up to one token: lane i has the one that is added i-th.
struct Terms {
    u64 ownRow;
    u32 ownWeight, count;

    GDA_INLINE const char* row(u32 term) const { return (const char*) shuffle(ALL_LANES, ownRow, term); }
    GDA_INLINE float weight(u32 term) const { return bitsAs<float>(u32(shuffle(ALL_LANES, ownWeight, term))); }
    // Only -0 leaves every first term as it is.
    GDA_INLINE float start() const { return count == 0 ? 0.f : -0.f; }
};

GDA_INLINE Terms findTerms(const Round& r, u32 token) {
    const Choice choice = choiceOfLane(r, r.me, token);
    const u32 rank = r.rankOf(choice.expert), topK = r.topK;
    const char* row = nullptr;
    if (choice.expert >= 0 && r.peers[rank].is(PeerRole::DIRECT)) {
        row = r.at(rank, r.header(rank).resultsAt + r.row(r.me, choice) * r.tokenBytes);
    } else if (choice.expert >= 0) {
        row = r.own(r.returns + (u64(r.firstReturns()[r.bucketOf(choice.expert)]) + choice.index) * r.tokenBytes);
    }
    int order = choice.expert < 0 ? -1 : int(r.lowLatency ? lane() : rank);
    LaneMask terms = firstWithKey(order, topK);
    u32 from = 0;
    for (LaneMask rest = terms; rest != 0; rest &= rest - 1) {
        int theirs = int(shuffle(ALL_LANES, order, lowestLane(rest)));
        from = countLanes(ballot(ALL_LANES, order < theirs) & terms) == lane() ? lowestLane(rest) : from;
    }
    u32 weight = bitsAs<u32>(r.lowLatency ? choice.weight : 1.f);
    return {shuffle(ALL_LANES, u64(row), from), u32(shuffle(ALL_LANES, weight, from)), countLanes(terms)};
}

template <class Type> struct QuadOfSums {
    static constexpr u32 BITS = 8 * sizeof(typename Type::Bits), ELEMENTS = 128 / BITS;

    float sums[ELEMENTS];

    GDA_INLINE void add(Quad quad, float weight) {
#pragma unroll
        for (u32 i = 0; i < ELEMENTS; i++) {
            sums[i] += product(Type::widen(u32((i < ELEMENTS / 2 ? quad.first : quad.second) >> i * BITS % 64)), weight);
        }
    }

    GDA_INLINE Quad narrow() const {
        Quad quad{};
#pragma unroll
        for (u32 i = 0; i < ELEMENTS; i++) {
            (i < ELEMENTS / 2 ? quad.first : quad.second) |= u64(Type::narrow(sums[i])) << i * BITS % 64;
        }
        return quad;
    }
};

GDA_INLINE void loadPiece(Quad (&quads)[QUADS], const char* row, u32 piece, u32 end) {
#pragma unroll
    for (u32 i = 0; i < QUADS; i++) {
        if (quadOffset(piece, i) < end) {
            quads[i] = loadOnce(row + quadOffset(piece, i));
        }
    }
}

// Two terms are loaded before either is added.
template <class Type> GDA_INLINE void sumPiece(char* output, const Terms& terms, u32 piece, u32 end) {
    QuadOfSums<Type> sums[QUADS];
#pragma unroll
    for (u32 i = 0; i < QUADS * QuadOfSums<Type>::ELEMENTS; i++) {
        sums[i % QUADS].sums[i / QUADS] = terms.start();
    }
    for (u32 term = 0; term < terms.count; term += 2) {
        Quad quads[2][QUADS] = {};
#pragma unroll
        for (u32 next = 0; next < 2; next++) {
            if (term + next < terms.count) {
                loadPiece(quads[next], terms.row(term + next), piece, end);
            }
        }
#pragma unroll
        for (u32 next = 0; next < 2; next++) {
            if (term + next < terms.count) {
                float weight = terms.weight(term + next);
#pragma unroll
                for (u32 i = 0; i < QUADS; i++) {
                    sums[i].add(quads[next][i], weight);
                }
            }
        }
    }
#pragma unroll
    for (u32 i = 0; i < QUADS; i++) {
        if (quadOffset(piece, i) < end) {
            storeOnce(output + quadOffset(piece, i), sums[i].narrow());
        }
    }
}

// For rows that are not aligned to 16 bytes.
template <class Type> GDA_INLINE void sumElements(char* output, const Terms& terms, u32 first, u32 end) {
    using Bits = typename Type::Bits;
    for (u32 base = first; base < end; base += WARP_SIZE * sizeof(Bits)) {
        u32 at = base + lane() * sizeof(Bits);
        float sum = terms.start();
        for (u32 term = 0; term < terms.count; term++) {
            const char* row = terms.row(term);
            sum += product(at < end ? Type::widen(*(const Bits*) (row + at)) : 0, terms.weight(term));
        }
        if (at < end) {
            *(Bits*) (output + at) = Bits(Type::narrow(sum));
        }
    }
}

template <class Type> GDA_COLD void sumRows(const Round& r, WarpGroup group) {
    const bool aligned = (u64(r.given.output) | r.tokenBytes) % sizeof(Quad) == 0;
    sharePieces(group, r.given.count, r.tokenBytes, [&](u32 token, u32 first, u32 end) {
        const Terms terms = findTerms(r, token);
        char* output = r.given.output + token * r.tokenBytes;
        if (!aligned) {
            return sumElements<Type>(output, terms, first, end);
        }
        for (u32 piece = first; piece < end; piece += PIECE_BYTES) {
            sumPiece<Type>(output, terms, piece, end);
        }
    });
}

GDA_INLINE void sum(const Round& r, WarpGroup group) {
    r.type == BF16 ? sumRows<Bf16>(r, group) : r.type == FP16 ? sumRows<Fp16>(r, group) : sumRows<Fp32>(r, group);
}

}  // namespace ep
