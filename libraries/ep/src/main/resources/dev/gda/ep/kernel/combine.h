// The steps that bring results back and sum them, as in Combiner.java and to the same bits.
#pragma once

#include "links.h"
#include "pieces.h"

namespace ep {

// An expert's row has one gradient. Among zeros, at the place of its choice, it can be summed like any other.
GDA_INLINE void widenGradients(const Round& r, WarpGroup group, u64 first, u64 rows) {
    for (u64 i = first * r.topK + group.index; i < (first + rows) * r.topK; i += group.size) {
        const bool named = r.own<u32>(r.rowChoices)[i / r.topK] >> i % r.topK & 1;
        r.own<u32>(r.gradients)[i] = named ? ((const u32*) r.given.tokens)[i / r.topK] : 0;
    }
}

GDA_COLD void stageResults(const Round& r, WarpGroup group) {
    // Buckets get warp groups of their own while there are enough warps, since each may have only a few rows.
    const u32 buckets = r.localBuckets(), groups = buckets == 0 ? 1 : u32(smaller(buckets, group.warps()));
    const u32 size = group.warps() / groups * WARP_SIZE;
    for (u32 local = group.index / size; local < buckets && group.index < groups * size; local += groups) {
        const u32 first = r.firstRow(r.firstBucket() + local), rows = r.filled(r.firstBucket() + local);
        const u64 offset = first * r.resultBytes();
        if (r.given.kind == COMBINE_GRADIENTS && r.byExpert) {
            widenGradients(r, {group.index % size, size}, first, rows);
        } else {
            copyRows({group.index % size, size}, r.own(resultsAt(r) + offset), r.given.tokens + offset, rows, r.resultBytes());
        }
    }
}

// The rows that add up to one token: lane i has the one that is added i-th.
struct Terms {
    const char* ownRow;
    float ownWeight;
    u32 count;

    GDA_INLINE const char* row(u32 term) const { return pointerOfLane(ownRow, term); }
    GDA_INLINE float weight(u32 term) const { return floatOfLane(ownWeight, term); }
    // Only -0 leaves every first term as it is.
    GDA_INLINE float start() const { return count == 0 ? 0.f : -0.f; }
};

// Sorts the rows of the given lanes by their orders, which differ.
GDA_INLINE Terms sortTerms(LaneMask lanes, u32 order, const char* row, float weight) {
    u32 from = 0;
    GDA_ROLLED for (LaneMask rest = lanes; rest != 0; rest &= rest - 1) {
        u32 theirs = u32(shuffle(ALL_LANES, order, lowestLane(rest)));
        from = countLanes(ballot(ALL_LANES, order < theirs) & lanes) == lane() ? lowestLane(rest) : from;
    }
    return {pointerOfLane(row, from), floatOfLane(weight, from), countLanes(lanes)};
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

// Returns where a choice's result lies, for a rank that serves it: on a mapped rank, or back from a link.
GDA_INLINE const char* resultOf(const Round& r, u32 source, int hop, const Choice& choice, u32 chunk) {
    return hop >= 0 ? returnAt(r, r.link(hop), choice, chunk)
                    : r.at(choice.rank(), r.header(choice.rank()).resultsAt + r.row(source, choice) * r.resultBytes());
}

GDA_INLINE float weightOf(const Round& r, u32 source, u32 token, const Choice& choice) {
    return r.given.kind == COMBINE_WEIGHTED ? r.own<float>(r.manifest(source) + r.combineWeights)[token * r.topK + lane()]
            : r.given.kind == COMBINE && r.byExpert ? choice.weight : 1;
}

// Sums the results of a chunk's tokens: this rank's own into the output, and others' into links that are SUMMED.
template <class Type> GDA_COLD void sumResults(const Round& r, WarpGroup group, Task task) {
    const u64 bytes = r.resultBytes();
    // A token that names an expert twice has both gradients in the one row.
    const u32 counted = r.byExpert && r.given.kind != COMBINE_GRADIENTS ? CHOSEN : 1 << r.bucketLevel;
    shareTokens(r, group, task, u32(bytes), [&](u32 feed, u32 token, const Choice& choice, u32 first, u32 end) {
        const u32 source = r.sourceOf(feed);
        const int hop = choice.has(CHOSEN) ? r.hop(feed, choice.rank()) : NOT_SERVED;
        const bool ofHost = hop >= 0 && r.link(hop).is(Link::SUMMED);
        const bool adds = hop != NOT_SERVED && choice.has(ofHost ? 1 << HOST_LEVEL : counted);
        const LaneMask lanes = ballot(ALL_LANES, adds);
        if (feed != 0 && (lanes == 0 || !r.linkOfFeed(feed).is(Link::SUMMED) || r.linkOfFeed(feed).is(Link::RETURNS_IN_PLACE))) {
            return;
        }
        const u32 order = ofHost ? r.ranks + r.topK + r.peer(choice.rank()).host : r.byExpert ? lane() : choice.rank();
        const char* row = adds ? resultOf(r, source, hop, choice, task.firstChunk()) : nullptr;
        const Terms terms = sortTerms(lanes, order, row, adds && !ofHost ? weightOf(r, source, token, choice) : 1);
        char* output = feed == 0 ? r.given.output + token * bytes
                                 : pointerOfLane(returnAt(r, r.linkOfFeed(feed), choice, task.firstChunk()), lowestLane(lanes));
        if ((u64(output) | bytes) % sizeof(Quad) != 0) {
            return sumElements<Type>(output, terms, first, end);
        }
        GDA_ROLLED for (u32 piece = first; piece < end; piece += PIECE_BYTES) {
            sumPiece<Type>(output, terms, piece, end);
        }
    });
}

GDA_INLINE void sum(const Round& r, WarpGroup group, Task task) {
    r.type == FLOAT || r.given.kind == COMBINE_GRADIENTS ? sumResults<Fp32>(r, group, task)
            : r.type == BF16                             ? sumResults<Bf16>(r, group, task)
                                                         : sumResults<Fp16>(r, group, task);
}

// Packs the results of a chunk's tokens, each by itself, into the links that are not SUMMED.
GDA_COLD void gather(const Round& r, WarpGroup group, Task task) {
    const u64 bytes = r.resultBytes();
    shareTokens(r, group, task, u32(bytes), [&](u32 feed, u32, const Choice& choice, u32 first, u32 end) {
        const Link& link = r.linkOfFeed(feed);
        const int hop = choice.has(CHOSEN) ? r.hop(feed, choice.rank()) : NOT_SERVED;
        const bool goes = hop != NOT_SERVED && !link.is(Link::RETURNS_BY_ROW) && (r.byExpert || choice.isFirstAt(RANK_LEVEL));
        const char* from = goes ? resultOf(r, link.source, hop, choice, task.firstChunk()) : nullptr;
        char* to = returnAt(r, link, choice, task.firstChunk());
        copyEach(from, to, ballot(ALL_LANES, goes), first, end, bytes);
    });
}

}  // namespace ep
