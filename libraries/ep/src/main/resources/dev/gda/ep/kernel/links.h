// The steps that put packed tokens and results on the links, and wait for them. One block runs them. Both ends know from
// the manifest which chunks are empty, and those cost nothing.
#pragma once

#include "signals.h"

namespace ep {

// Consecutive rows of a link's buffer.
struct Run {
    u64 first, rows;
};

GDA_INLINE Run tokensOn(const Round& r, const Link& link, u32 firstChunk, u32 endChunk) {
    u32 first = r.rowsBeforeChunk(link.source, firstChunk, link.group);
    return {first, r.rowsBeforeChunk(link.source, endChunk, link.group) - first};
}

GDA_INLINE u64 firstTerm(const Round& r, const Link& link, u32 chunk) { return u64(chunk) * r.chunkTokens * link.mostTerms; }

GDA_INLINE Run resultsOn(const Round& r, const Link& link, u32 chunk) {
    return link.is(Link::RETURNS_BY_ROW) ? tokensOn(r, link, chunk, chunk + 1)
                                         : Run{firstTerm(r, link, chunk), r.termsInChunk(link.source, chunk, link.group)};
}

// Returns where this end of a link has a choice's token, and its result.
GDA_INLINE char* packedAt(const Round& r, const Link& link, const Choice& choice) {
    return r.window.local() + link.rows[r.given.slot] + choice.index(link.level) * r.packedBytes;
}

GDA_INLINE char* returnAt(const Round& r, const Link& link, const Choice& choice, u32 chunk) {
    u64 term = firstTerm(r, link, chunk) + (link.level == RANK_LEVEL ? choice.termInRank : choice.termInHost);
    u64 place = link.is(Link::RETURNS_BY_ROW) ? choice.index(link.level) : term;
    return r.window.local() + link.returns[r.given.slot] + place * r.resultBytes();
}

GDA_INLINE u64 progressAt(const Round& r, u32 chunk) { return r.slot().call * r.chunks + chunk; }
GDA_INLINE int rowsSignal(const Round& r, const Link& link) { return (ROWS + r.given.slot) * r.ranks + link.source; }
GDA_INLINE int returnsSignal(const Round& r, const Link& link) { return RETURNS * r.ranks + link.number * SLOTS + r.given.slot; }

// A put with its signal, or with no bytes nothing.
struct Put {
    u64 bytes, to, from, add;
    u32 rank;
    int signal;
};

GDA_INLINE Put putOfRun(const Round& r, u32 number, u32 chunk, int signal, u64 to, u64 from, Run run, u64 rowBytes) {
    const u64 before = *r.signalled(number);
    if (run.rows != 0) {
        *r.signalled(number) = progressAt(r, chunk);
    }
    const u64 skipped = run.first * rowBytes;
    return {run.rows * rowBytes, to + skipped, from + skipped, progressAt(r, chunk) - before, r.link(number).far, signal};
}

// Posts so many puts, and before them this call's announcement to the gateways, if that was left until now. A warp's
// lanes post together, since the fences cost more than all else.
template <class Describe> GDA_INLINE void postTogether(Round& r, bool announcing, u32 count, Describe describe) {
    const u32 skipped = announcing ? r.downLinks : 0;
    GDA_ROLLED for (u32 i = threadInBlock(); i - lane() < skipped + count; i += blockThreads()) {
        Put put{};
        if (i < skipped && r.link(i).is(Link::CROSSES)) {
            const u64 manifest = r.start() + r.manifest(r.me);
            put = {linkedManifestBytes(r, r.given.count), manifest, manifest, 1, r.link(i).far, int(ANNOUNCED * r.ranks + r.me)};
        } else if (i >= skipped && i < skipped + count) {
            put = describe(i - skipped);
        }
        Warp::sync();
        if (put.bytes != 0) {
            post(r, put.rank, put.to, put.from, put.bytes, put.signal, put.add);
        }
    }
}

GDA_COLD void postRows(Round& r, Task task) {
    postTogether(r, task.whom() & ANNOUNCING, r.downLinks, [&](u32 number) {
        const Link& link = r.link(number);
        if (link.tier != task.tier()) {
            return Put{};
        }
        const Run run = tokensOn(r, link, task.firstChunk(), task.endChunk());
        if (link.is(Link::CROSSES)) {
            atomicAdd(&r.count(NETWORK_ROWS), u32(run.rows));
        }
        u64 to = link.is(Link::ROWS_IN_PLACE) ? r.start() + r.rows + r.rowsBefore(link.far, link.source) * r.rowBytes
                                              : link.farRows[r.given.slot];
        return putOfRun(r, number, task.firstChunk(), rowsSignal(r, link), to, link.rows[r.given.slot], run, r.packedBytes);
    });
}

GDA_COLD void awaitRows(Round& r, Task task) {
    forEach(r.firstFeeds[task.tier() + 1] - r.firstFeeds[task.tier()], [&](u32 number) {
        const Link& link = r.linkOfFeed(r.firstFeeds[task.tier()] + number);
        for (u32 chunk = task.firstChunk(); chunk < task.endChunk(); chunk += r.span) {
            if (tokensOn(r, link, chunk, u32(smaller(chunk + r.span, r.chunks))).rows != 0
                    && !awaitSignal(r, link.far, rowsSignal(r, link), progressAt(r, chunk), link.far)) {
                return;
            }
        }
    });
    reportErrors(r);
}

GDA_COLD void postReturns(Round& r, Task task) {
    const u32 firstFeed = r.firstFeeds[task.tier()];
    for (u32 chunk = task.firstChunk(); chunk < task.endChunk(); chunk++) {
        postTogether(r, task.whom() & ANNOUNCING, r.firstFeeds[task.tier() + 1] - firstFeed, [&](u32 number) {
            const Link& link = r.linkOfFeed(firstFeed + number);
            const u64 bytes = r.resultBytes(), to = link.farReturns[r.given.slot];
            u64 from = link.is(Link::RETURNS_IN_PLACE) ? r.start() + resultsAt(r) + r.rowsBefore(r.me, link.source) * bytes
                                                       : link.returns[r.given.slot];
            const Run run = resultsOn(r, link, chunk);
            return putOfRun(r, r.downLinks + firstFeed + number - 1, chunk, returnsSignal(r, link), to, from, run, bytes);
        });
    }
}

GDA_COLD void awaitReturns(Round& r, Task task) {
    forEach(r.downLinks, [&](u32 number) {
        const Link& link = r.link(number);
        if (link.tier == task.tier() && resultsOn(r, link, task.firstChunk()).rows != 0) {
            awaitSignal(r, link.far, returnsSignal(r, link), progressAt(r, task.firstChunk()), link.far);
        }
    });
    reportErrors(r);
}

}  // namespace ep
