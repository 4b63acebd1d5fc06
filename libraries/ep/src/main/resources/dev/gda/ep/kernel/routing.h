// From ids to the place of every row, as in Router.java. A bit for each token and group makes the order the same on
// every run, with no sort. The marks have two words for each 32 tokens and each group: those bits, and how many tokens
// before them go there.
#pragma once

#include "signals.h"

namespace ep {

GDA_INLINE u32* marksOf(const Round& r, u32* marks, u32 token, u32 group) { return marks + 2 * (u64(token / 32) * r.groups + group); }

// Returns the level's flag to one of a token's choices in the group.
GDA_INLINE u32 markToken(const Round& r, u32* marks, u32 token, u32 group, u32 level) {
    return (~atomicOr(marksOf(r, marks, token, group), 1u << token % 32) >> token % 32 & 1) << level;
}

GDA_INLINE u32 tokensBefore(const Round& r, u32* marks, u32 token, u32 group) {
    const u32* words = marksOf(r, marks, token, group);
    return words[1] + countLanes(words[0] & ((1u << token % 32) - 1));
}

GDA_INLINE float givenWeight(const Round& r, u32 choice) {
    return r.given.weights == nullptr ? 1 : ((const float*) r.given.weights)[choice];
}

// Returns a choice without its indices. A bad id is noted, and counts as -1.
GDA_INLINE Choice markChoice(const Round& r, u32* marks, u64* badChoice, u32 number, i64 id, float weight) {
    if (id < -1 || id >= r.experts) {
        raise(badChoice, ~u64(number));
        id = -1;
    }
    Choice choice{int(id), weight};
    if (id < 0) {
        return choice;
    }
    const u32 token = number / r.topK, rank = r.rankOf(u32(id));
    const PeerRole& owner = r.peer(rank);
    if (!owner.is(PeerRole::ALIVE)) {
        return choice.place = LOST, choice;
    }
    choice.place = rank << FLAG_BITS | CHOSEN | markToken(r, marks, token, u32(id), EXPERT_LEVEL)
            | markToken(r, marks, token, r.experts + rank, RANK_LEVEL);
    if (r.allMapped) {
        return choice;
    }
    choice.place |= markToken(r, marks, token, r.experts + r.ranks + owner.host, HOST_LEVEL);
    // Where a result lies on its way has no bearing on the sum, so these may come in any order.
    if (r.byExpert && !owner.is(PeerRole::DIRECT)) {
        choice.termInRank = atomicAdd(&r.termsInChunk(r.me, token / r.chunkTokens, rank), 1u);
    }
    if ((r.byExpert || choice.isFirstAt(RANK_LEVEL)) && !owner.is(PeerRole::NEIGHBOUR) && !r.sumWithinHost) {
        choice.termInHost = atomicAdd(&r.termsInChunk(r.me, token / r.chunkTokens, r.ranks + owner.host), 1u);
    }
    return choice;
}

// One block. Gives the totals to the mapped ranks too.
GDA_INLINE void countGroups(const Round& r, u32* allMarks) {
    constexpr u32 AT_ONCE = 8;  // loads in flight
    const u32 words = (r.given.count + 31) / 32, chunkWords = r.chunkTokens / 32;
    forEach(r.groups, [&](u32 group) {
        u32 tokens = 0, *marks = marksOf(r, allMarks, 0, group);
        const u64 stride = 2 * r.groups;
        GDA_ROLLED for (u32 chunk = 0; chunk < r.chunks; chunk++) {
            const u32 end = u32(smaller((chunk + 1) * chunkWords, words));
            GDA_ROLLED for (u32 first = chunk * chunkWords; first < end; first += AT_ONCE) {
                u32 bits[AT_ONCE];
#pragma unroll
                for (u32 i = 0; i < AT_ONCE; i++) {
                    bits[i] = first + i < end ? marks[(first + i) * stride] : 0;
                }
#pragma unroll
                for (u32 i = 0; i < AT_ONCE; i++) {
                    if (first + i < end) {
                        marks[(first + i) * stride + 1] = tokens;
                        tokens += countLanes(bits[i]);
                    }
                }
            }
            if (group >= r.experts) {
                r.rowsBeforeChunk(r.me, chunk + 1, group - r.experts) = tokens;
            }
        }
        const u64 total = r.start() + r.manifest(r.me) + sizeof(Header) + group * sizeof(u32);
        for (u32 rank = 0, ranks = group < r.experts + r.ranks ? r.ranks : 0; rank < ranks; rank++) {
            if (char* window = r.peer(rank).window) {
                *(u32*) (window + total) = tokens;
            }
        }
    });
}

GDA_INLINE void indexChoice(const Round& r, u32* marks, u32 number, Choice choice) {
    const u32 token = number / r.topK;
    if (choice.has(CHOSEN)) {
        choice.inExpert = tokensBefore(r, marks, token, choice.expert);
        choice.inRank = tokensBefore(r, marks, token, r.experts + choice.rank());
        choice.inHost = tokensBefore(r, marks, token, r.experts + r.ranks + r.peer(choice.rank()).host);
    }
    r.choicesOf(r.me)[number] = choice;
}

GDA_INLINE void clearMarks(const Round& r, u32* marks, WarpGroup group) {
    for (u64 i = group.index, words = u64(r.given.count + 31) / 32 * r.groups; i < words; i += group.size) {
        marks[2 * i] = 0;
    }
}

// All of the next three steps on one block, for a batch so small that the choices fit in registers and the marks in
// shared memory.
GDA_COLD void route(Round& r) {
    __shared__ u32 marks[SHARED_MARK_WORDS];
    const u32 count = r.given.count * r.topK;
    i64 ids[CHOICES_PER_THREAD];
    Choice choices[CHOICES_PER_THREAD];
#pragma unroll
    for (u32 i = 0; i < CHOICES_PER_THREAD; i++) {
        const u32 number = i * blockThreads() + threadInBlock();
        ids[i] = number < count ? givenId(r, number) : -1;
        choices[i].weight = number < count ? givenWeight(r, number) : 0;
    }
    clearMarks(r, marks, {threadInBlock(), blockThreads()});
    syncBlock(true);
#pragma unroll
    for (u32 i = 0; i < CHOICES_PER_THREAD; i++) {
        choices[i] = markChoice(r, marks, &r.progress.badChoice, i * blockThreads() + threadInBlock(), ids[i], choices[i].weight);
    }
    syncBlock(true);
    countGroups(r, marks);
    syncBlock(true);
#pragma unroll
    for (u32 i = 0; i < CHOICES_PER_THREAD; i++) {
        if (i * blockThreads() + threadInBlock() < count) {
            indexChoice(r, marks, i * blockThreads() + threadInBlock(), choices[i]);
        }
    }
}

GDA_COLD void markChoices(const Round& r, WarpGroup group) {
    for (u32 i = group.index; i < r.given.count * r.topK; i += group.size) {
        r.choicesOf(r.me)[i] = markChoice(r, r.gridMarks(), &r.tables->badChoice, i, givenId(r, i), givenWeight(r, i));
    }
}

GDA_COLD void countMarks(Round& r) {
    countGroups(r, r.gridMarks());
    if (threadInBlock() == 0) {
        r.progress.badChoice = loadRelaxed(&r.tables->badChoice);
        r.tables->badChoice = 0;
    }
}

GDA_COLD void indexChoices(const Round& r, WarpGroup group) {
    for (u32 i = group.index; i < r.given.count * r.topK; i += group.size) {
        indexChoice(r, r.gridMarks(), i, r.choicesOf(r.me)[i]);
    }
}

// Calls each(source, tokens of that source and those before it) for a group, and returns the tokens of all.
template <class Each> GDA_INLINE u32 sumTotals(const Round& r, u32 group, Each each) {
    constexpr u32 AT_ONCE = 8;
    u32 sum = 0;
    GDA_ROLLED for (u32 first = 0; first < r.ranks; first += AT_ONCE) {
        u32 totals[AT_ONCE];
#pragma unroll
        for (u32 i = 0; i < AT_ONCE; i++) {
            totals[i] = first + i < r.ranks ? r.total(first + i, group) : 0;
        }
#pragma unroll
        for (u32 i = 0; i < AT_ONCE; i++) {
            if (first + i < r.ranks) {
                each(first + i, sum += totals[i]);
            }
        }
    }
    return sum;
}

// One block, with all totals. A masked rank's are zeros.
GDA_COLD void placeRows(Round& r) {
    const u32 buckets = r.buckets;
    forEach(buckets, [&](u32 bucket) {
        u32* table = &r.rowsBefore(bucket, 1);
        u32 rows = sumTotals(r, r.byExpert ? bucket : r.experts + bucket, [&](u64 source, u32 sum) { table[source * buckets] = sum; });
        if (r.fixedRows != 0) {
            r.firstRow(bucket) = (bucket - r.peer(r.rankOf(bucket)).firstExpert) * r.fixedRows;
        }
        if (bucket - r.firstBucket() < r.localBuckets()) {
            atomicAdd(&r.count(RECEIVED), rows);
        }
    });
    meanwhileForEach(r.peer(r.me).experts, [&](u32 local) {
        u32 tokens = sumTotals(r, r.peer(r.me).firstExpert + local, [](u64, u32) {});
        r.count(EXPERTS + local) = tokens;
        r.count(EXPERTS + r.mostExperts + local) = r.aligned(tokens);
    });
    if (threadInBlock() == 0) {
        r.progress.slots[r.given.slot].mostTokens = u32(r.mostTokens);
    }
    if (r.packedByExpert) {
        syncBlock(true);
        forEach(buckets, [&](u32 expert) {
            u32 first = 0;
            for (u32 earlier = r.peer(r.rankOf(expert)).firstExpert; earlier < expert; earlier++) {
                first += r.aligned(r.filled(earlier));
            }
            r.firstRow(expert) = first;
        });
    }
}

GDA_COLD void keep(const Round& r, WarpGroup group) {
    int* ids = (int*) (r.given.kept + 1);
    for (u32 i = group.index; i < r.slot().tokens * r.topK; i += group.size) {
        const Choice choice = r.choicesOf(r.me)[i];
        ids[i] = choice.expert;
        ((float*) ids)[r.maxTokens * r.topK + i] = choice.weight;
    }
    if (group.index == 0) {
        *r.given.kept = {r.slot().round, r.slot().tokens};
    }
}

}  // namespace ep
