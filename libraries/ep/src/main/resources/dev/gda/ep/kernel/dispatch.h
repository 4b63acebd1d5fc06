// The steps that move tokens to their experts, as in Dispatcher.java.
#pragma once

#include "links.h"
#include "pieces.h"

namespace ep {

// Eight lanes share a block of channels.
template <class Type> GDA_COLD void quantize(const Round& r, WarpGroup group) {
    constexpr u32 LANES = 8, EACH = Fp8::BLOCK / LANES;
    const u64 hidden = r.hidden, perRow = (hidden + Fp8::BLOCK - 1) / Fp8::BLOCK, blocks = r.given.count * perRow;
    const Fp8 format{r.fnuz != 0};
    for (u64 block = group.index / LANES; block - lane() / LANES < blocks; block += group.size / LANES) {
        u64 first = block / perRow * hidden + block % perRow * Fp8::BLOCK + lane() % LANES;
        u64 end = block < blocks ? (block / perRow + 1) * hidden : 0;
        const auto* from = (const typename Type::Bits*) r.given.tokens;
        float values[EACH], largest = Fp8::LEAST_MAGNITUDE;
#pragma unroll
        for (u32 i = 0; i < EACH; i++) {
            values[i] = first + i * LANES < end ? Type::widen(from[first + i * LANES]) : 0;
            largest = magnitudeOf(values[i]) > largest ? magnitudeOf(values[i]) : largest;
        }
        for (u32 distance = 1; distance < LANES; distance *= 2) {
            float other = floatOfLane(largest, lane() ^ distance);
            largest = other > largest ? other : largest;
        }
        u8* to = r.own<u8>(r.stagedRows);
        float scale = largest / format.largest(), factor = format.largest() / largest;
        if (r.scaleType != SCALE_FLOAT) {
            scale = roundUpToPowerOfTwo(scale);
            factor = 1 / scale;
        }
#pragma unroll
        for (u32 i = 0; i < EACH; i++) {
            if (first + i * LANES < end) {
                to[first + i * LANES] = format.encode(product(values[i], factor));
            }
        }
        // The lanes of a row's last block write the zeros after its exponents.
        u64 column = block % perRow + lane() % LANES;
        bool writesByte = lane() % LANES == 0 || (block % perRow == perRow - 1 && column < r.scaleBytes);
        if (block < blocks && r.scaleType == SCALE_UE8M0 && writesByte) {
            r.own<u8>(r.stagedScales)[block / perRow * r.scaleBytes + column] = column < perRow ? u8(bitsAs<u32>(scale) >> 23) : 0;
        } else if (block < blocks && r.scaleType != SCALE_UE8M0 && lane() % LANES == 0) {
            r.own<float>(r.stagedScales)[block] = scale;
        }
    }
}

GDA_INLINE void quantizeTokens(const Round& r, WarpGroup group) {
    r.type == BF16 ? quantize<Bf16>(r, group) : r.type == FP16 ? quantize<Fp16>(r, group) : quantize<Fp32>(r, group);
}

GDA_INLINE void stageTokens(const Round& r, WarpGroup group) {
    copyRows(group, r.own(r.stagedRows), r.given.tokens, r.given.count, r.rowBytes);
    copyRows(group, r.own(r.stagedScales), r.given.scales, r.given.count, r.scaleBytes);
}

// Copies a token's scales to where each of the given lanes wants them, with so many words from one word to the next.
GDA_COLD void copyScales(const Round& r, const char* from, char* to, u64 stride, LaneMask lanes) {
    for (; lanes != 0; lanes &= lanes - 1) {
        char* theirs = pointerOfLane(to, lowestLane(lanes));
        const u64 step = shuffle(ALL_LANES, stride, lowestLane(lanes));
        if (r.scaleBytes % sizeof(u32) != 0) {
            copyUnaligned(theirs, from, r.scaleBytes);
            continue;
        }
        for (u32 i = lane(); i < r.scaleBytes / sizeof(u32); i += WARP_SIZE) {
            ((u32*) theirs)[i * step] = ((const u32*) from)[i];
        }
    }
}

// Writes what goes with the row of each lane that has one, as Labeller.java does.
GDA_INLINE void label(const Round& r, u32 source, u32 token, const Choice& choice, bool hasRow, u64 row) {
    const u32 topK = r.topK;
    if (hasRow) {
        r.at<u64>(choice.rank(), r.sources)[row] = pair(token, source);
    }
    if (r.byExpert) {
        float weight = -0.f;
        u32 mask = 0;
        GDA_ROLLED for (u32 k = 0; k < topK; k++) {
            const u64 theirs = shuffle(ALL_LANES, pair(bitsAs<u32>(choice.weight), choice.expert), k);
            weight += int(theirs) == choice.expert ? bitsAs<float>(u32(theirs >> 32)) : -0.f;
            mask |= u32(int(theirs) == choice.expert) << k;
        }
        if (hasRow) {
            r.at<float>(choice.rank(), r.rowWeights)[row] = weight;
            r.at<u32>(choice.rank(), r.rowChoices)[row] = mask;
        }
        return;
    }
    const int local = choice.expert - r.peer(choice.rank()).firstExpert;
    GDA_ROLLED for (LaneMask rest = ballot(ALL_LANES, hasRow); rest != 0; rest &= rest - 1) {
        const u64 theirs = shuffle(ALL_LANES, pair(choice.rank(), u32(row)), lowestLane(rest)), at = u64(u32(theirs)) * topK + lane();
        const u32 rank = u32(theirs >> 32);
        const bool there = choice.has(CHOSEN) && choice.rank() == rank;
        if (lane() < topK && r.longReceivedIds) {
            r.at<i64>(rank, r.ids)[at] = there ? local : -1;
        } else if (lane() < topK) {
            r.at<int>(rank, r.ids)[at] = there ? local : -1;
        }
        if (lane() < topK) {
            r.at<float>(rank, r.weights)[at] = there ? choice.weight : 0;
        }
    }
}

GDA_INLINE void noteLostChoices(const Round& r, u32 token, const Choice& choice) {
    const u32 lost = u32(ballot(ALL_LANES, choice.has(LOST)));
    if (lane() == 0) {
        r.own<u32>(r.lost)[token] = lost;
        if (lost != 0) {
            atomicAdd(&r.count(LOST_TOKENS), 1u);
        }
    }
}

// Reads each token of a task once, and stores it in its rows on the mapped ranks, or packs it for its links, or both.
// With labelsOnly, all rows come straight to their places.
GDA_COLD void spread(const Round& r, WarpGroup group, Task task, bool toRows, bool toLinks, bool labelsOnly = false) {
    const u64 rowBytes = r.rowBytes;
    shareTokens(r, group, task, labelsOnly ? 1 : u32(rowBytes), [&](u32 feed, u32 token, const Choice& choice, u32 first, u32 end) {
        const u32 source = r.sourceOf(feed);
        const int hop = choice.has(CHOSEN) ? r.hop(feed, choice.rank()) : NOT_SERVED;
        const bool hasRow = toRows && hop == DIRECT_HOP && choice.isFirstAt(r.bucketLevel);
        const bool packs = toLinks && hop >= 0 && choice.isFirstAt(r.link(hop).level);
        const u64 row = hasRow ? r.row(source, choice) : 0;
        char* to = hasRow ? r.at(choice.rank(), r.rows + row * rowBytes) : packs ? packedAt(r, r.link(hop), choice) : nullptr;
        const LaneMask lanes = ballot(ALL_LANES, hasRow || packs);
        if (lanes != 0 && (feed == 0 || !r.linkOfFeed(feed).is(Link::ROWS_IN_PLACE))) {
            const char* from = (r.given.staged ? r.own(r.stagedRows) : r.given.tokens) + token * rowBytes;
            const char* scales = (r.given.staged ? r.own(r.stagedScales) : r.given.scales) + token * r.scaleBytes;
            if (feed != 0) {
                from = pointerOfLane(packedAt(r, r.linkOfFeed(feed), choice), lowestLane(lanes));
                scales = from + r.packedScales;
            }
            fanOut(from, to, lanes, first, end, rowBytes);
            if (first == 0 && r.scaleBytes != 0) {
                char* place = hasRow ? r.at(choice.rank(), r.scalesOf(row)) : to + r.packedScales;
                copyScales(r, scales, place, hasRow && r.scaleStride != 0 ? r.scaleStride : 1, lanes);
            }
        }
        if (first == 0 && toRows && r.routes()) {
            label(r, source, token, choice, hasRow, row);
            if (feed == 0) {
                noteLostChoices(r, token, choice);
            }
        }
    });
}

// A grouped GEMM reads the gaps between packed experts too, and one that sums over rows must find nothing there.
GDA_COLD void zeroGaps(const Round& r, WarpGroup group) {
    const u64 gap = r.expertAlignment - 1;
    for (u64 i = group.warp(); i < r.localBuckets() * gap; i += group.warps()) {
        const u32 expert = r.firstBucket() + u32(i / gap), filled = r.filled(expert);
        const u64 row = r.firstRow(expert) + filled + i % gap;
        if (filled + i % gap >= r.aligned(filled)) {
            continue;
        }
        const u64 quads = r.rowBytes % sizeof(Quad) == 0 ? r.rowBytes / sizeof(Quad) : 0;
        for (u64 at = lane(); at < quads; at += WARP_SIZE) {
            r.own<Quad>(r.rows + row * r.rowBytes)[at] = {};
        }
        for (u64 at = quads * sizeof(Quad) + lane(); at < r.rowBytes; at += WARP_SIZE) {
            r.own(r.rows + row * r.rowBytes)[at] = 0;
        }
        for (u64 at = lane(); at < r.scaleBytes; at += WARP_SIZE) {
            r.own(r.scalesOf(row))[r.scaleStride == 0 ? at : (at - at % sizeof(u32)) * r.scaleStride + at % sizeof(u32)] = 0;
        }
        if (lane() == 0) {
            r.own<float>(r.rowWeights)[row] = 0;
        }
    }
}

}  // namespace ep
