// From ids to the place of every row, as in Router.java. A bit for each token and bucket makes the order the same on
// every run, with no sort.
#pragma once

#include "signals.h"

namespace ep {

// A bad id is noted, and counts as -1.
GDA_COLD void markChoices(const Round& r, WarpGroup group) {
    for (u32 i = group.index; i < r.given.count * r.topK; i += group.size) {
        i64 id = givenId(r, i);
        float weight = ((const float*) r.given.weights)[i];
        u32 token = i / r.topK;
        if (id < -1 || id >= r.experts) {
            raise(&r.state->badChoice, ~u64(i));
            id = -1;
        }
        bool lost = id >= 0 && !r.peers[r.rankOf(int(id))].is(PeerRole::ALIVE);
        if (id >= 0 && !lost) {
            atomicOr(r.marksOf(token / 32, r.bucketOf(int(id))), 1u << token % 32);
        }
        r.choicesOf(r.me, 0)[i] = {lost ? -1 : int(id), lost ? -2 : -1, weight};
    }
}

// One block.
GDA_COLD void countBuckets(const Round& r) {
    constexpr u32 AT_ONCE = 8;  // loads in flight
    u32 words = (r.given.count + 31) / 32;
    for (u32 bucket = threadInBlock(); bucket < r.buckets; bucket += blockThreads()) {
        u32 rows = 0, *marks = r.marksOf(0, bucket);
        for (u64 first = 0, stride = 2 * r.buckets; first < words; first += AT_ONCE) {
            u32 bits[AT_ONCE];
#pragma unroll
            for (u32 i = 0; i < AT_ONCE; i++) {
                bits[i] = first + i < words ? marks[(first + i) * stride] : 0;
            }
#pragma unroll
            for (u32 i = 0; i < AT_ONCE; i++) {
                if (first + i < words) {
                    marks[(first + i) * stride + 1] = rows;
                    rows += countLanes(bits[i]);
                }
            }
        }
        r.bucketRows(r.me)[bucket] = rows;
    }
}

// Completes this rank's choices, and gives them to the mapped ranks. Until then a lost one has the index -2.
GDA_COLD void indexChoices(const Round& r, WarpGroup group) {
    for (u32 i = group.index; i < r.given.count * r.topK; i += group.size) {
        Choice choice = r.choicesOf(r.me, 0)[i];
        u32 token = i / r.topK;
        if (choice.expert >= 0) {
            const u32* marks = r.marksOf(token / 32, r.bucketOf(choice.expert));
            choice.index = marks[1] + countLanes(marks[0] & ((1u << token % 32) - 1));
        }
        for (u32 rank = 0; rank < r.ranks; rank++) {
            if (r.peers[rank].is(PeerRole::DIRECT)) {
                ((Choice*) r.at(rank, r.manifest(r.me) + r.choices))[i] = choice;
            }
        }
    }
}

// One block, with all manifests. A masked rank's is all zeros.
GDA_COLD void placeRows(const Round& r) {
    for (u32 bucket = threadInBlock(); bucket < r.buckets; bucket += blockThreads()) {
        for (u32 source = 0, rows = 0; source < r.ranks; source++) {
            r.rowsBefore(bucket, source + 1) = rows += r.bucketRows(source)[bucket];
        }
    }
    for (u32 expert = threadInBlock(); expert < r.localExperts; expert += blockThreads()) {
        r.count(EXPERTS + expert) = 0;
    }
    if (threadInBlock() == blockThreads() - 1) {
        u32 most = 0;
        for (u32 source = 0; source < r.ranks; source++) {
            most = r.header(source).tokens > most ? r.header(source).tokens : most;
        }
        r.state->slots[r.given.slot].mostTokens = most;
        r.count(RECEIVED) = 0;
    }
}

GDA_INLINE void describeToken(const Round& r, u32 source, u32 token) {
    const Choice* choices = r.choicesOf(source, token);
    i64 row = -1;
    u32 lost = 0;
    for (u32 k = 0; k < r.topK; k++) {
        const Choice choice = choices[k];
        lost |= u32(choice.index == -2) << k;
        bool fresh = r.local(choice.expert) >= 0;
        for (u32 earlier = 0; earlier < k && fresh; earlier++) {
            fresh = choices[earlier].expert != choice.expert;
        }
        if (fresh) {
            row = r.row(source, choice);
            r.own<u64>(r.sources)[row] = pair(token, source);
            atomicAdd(&r.count(EXPERTS + r.local(choice.expert)), 1u);
        }
    }
    for (u32 k = 0; k < r.topK && row >= 0 && !r.lowLatency; k++) {
        int local = r.local(choices[k].expert);
        if (r.longIds) {
            r.own<i64>(r.ids)[row * r.topK + k] = local;
        } else {
            r.own<int>(r.ids)[row * r.topK + k] = local;
        }
        r.own<float>(r.weights)[row * r.topK + k] = local < 0 ? 0 : choices[k].weight;
    }
    if (source == r.me) {
        r.own<u32>(r.lost)[token] = lost;
        if (lost != 0) {
            atomicAdd(&r.count(LOST_TOKENS), 1u);
        }
    }
}

// Writes what goes with the received rows, and clears the marks for the slot's next dispatch.
GDA_COLD void describeRows(const Round& r, WarpGroup group) {
    u32 most = u32(r.state->slots[r.given.slot].mostTokens);
    // Strided by warps, so that a few tokens do not all fall to one block.
    u32 spread = lane() * group.warps() + group.warp();
    for (u32 i = most * r.ranks < group.size ? spread : group.index; i < most * r.ranks; i += group.size) {
        if (i % most < r.header(i / most).tokens) {
            describeToken(r, i / most, i % most);
        }
    }
    for (u64 i = group.index; i < u64(r.header(r.me).tokens + 31) / 32 * r.buckets; i += group.size) {
        r.marksOf(0, 0)[2 * i] = 0;
    }
    for (u32 local = group.index; local < r.localBuckets; local += group.size) {
        atomicAdd(&r.count(RECEIVED), r.filled(local));
    }
}

// One block.
GDA_INLINE void alignCounts(const Round& r) {
    for (u32 expert = threadInBlock(); expert < r.localExperts; expert += blockThreads()) {
        u32 multiples = (r.count(EXPERTS + expert) + r.expertAlignment - 1) / r.expertAlignment;
        r.count(EXPERTS + r.localExperts + expert) = multiples * r.expertAlignment;
    }
}

}  // namespace ep
