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
    return r.window.local() + link.returns[r.given.slot] + (link.is(Link::RETURNS_BY_ROW) ? choice.index(link.level) : term) * r.resultBytes();
}

GDA_INLINE u64 progressAt(const Round& r, u32 chunk) { return r.slot().call * r.chunks + chunk; }
GDA_INLINE int rowsSignal(const Round& r, const Link& link) { return (ROWS + r.given.slot) * r.ranks + link.source; }
GDA_INLINE int returnsSignal(const Round& r, const Link& link) { return RETURNS * r.ranks + link.number * SLOTS + r.given.slot; }

GDA_INLINE void postRun(Round& r, u32 number, u32 chunk, int signal, u64 to, u64 from, Run run, u64 rowBytes) {
    const u64 before = *r.signalled(number);
    if (run.rows != 0) {
        *r.signalled(number) = progressAt(r, chunk);
        post(r, r.link(number).far, to + run.first * rowBytes, from + run.first * rowBytes, run.rows * rowBytes, signal, progressAt(r, chunk) - before);
    }
}

GDA_COLD void postRows(Round& r, Task task) {
    forEach(r.downLinks, [&](u32 number) {
        const Link& link = r.link(number);
        if (link.tier != task.whom()) {
            return;
        }
        const Run run = tokensOn(r, link, task.firstChunk(), task.endChunk());
        u64 to = link.is(Link::ROWS_IN_PLACE) ? r.start() + r.rows + r.rowsBefore(link.far, link.source) * r.rowBytes : link.farRows[r.given.slot];
        postRun(r, number, task.firstChunk(), rowsSignal(r, link), to, link.rows[r.given.slot], run, r.packedBytes);
        if (link.is(Link::CROSSES)) {
            atomicAdd(&r.count(NETWORK_ROWS), u32(run.rows));
        }
    });
}

GDA_COLD void awaitRows(Round& r, Task task) {
    forEach(r.firstFeeds[task.whom() + 1] - r.firstFeeds[task.whom()], [&](u32 number) {
        const Link& link = r.linkOfFeed(r.firstFeeds[task.whom()] + number);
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
    forEach(r.firstFeeds[task.whom() + 1] - r.firstFeeds[task.whom()], [&](u32 number) {
        const u32 feed = r.firstFeeds[task.whom()] + number;
        const Link& link = r.linkOfFeed(feed);
        u64 from = link.is(Link::RETURNS_IN_PLACE) ? r.start() + resultsAt(r) + r.rowsBefore(r.me, link.source) * r.resultBytes() : link.returns[r.given.slot];
        for (u32 chunk = task.firstChunk(); chunk < task.endChunk(); chunk++) {
            postRun(r, r.downLinks + feed - 1, chunk, returnsSignal(r, link), link.farReturns[r.given.slot], from, resultsOn(r, link, chunk), r.resultBytes());
        }
    });
}

GDA_COLD void awaitReturns(Round& r, Task task) {
    forEach(r.downLinks, [&](u32 number) {
        const Link& link = r.link(number);
        if (link.tier == task.whom() && resultsOn(r, link, task.firstChunk()).rows != 0) {
            awaitSignal(r, link.far, returnsSignal(r, link), progressAt(r, task.firstChunk()), link.far);
        }
    });
    reportErrors(r);
}

}  // namespace ep
