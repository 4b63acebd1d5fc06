// The steps that keep ranks in step, as Exchange.java does. One block runs them, and only they wait.
//
// A mapped rank gets a signal as a plain store to its window, which needs no atomics between GPUs. The others get the
// context's signal of the same number, behind the data that it vouches for.
#pragma once

#include "round.h"

namespace ep {

// Calls work(number) once for each number below the count, on threads of the block.
template <class Work> GDA_INLINE void forEach(u32 count, Work work) {
    GDA_ROLLED for (u32 number = threadInBlock(); number < count; number += blockThreads()) {
        work(number);
    }
}

// The same from the block's other end, so that other warps do it at the same time.
template <class Work> GDA_INLINE void meanwhileForEach(u32 count, Work work) {
    GDA_ROLLED for (u32 number = blockThreads() - 1 - threadInBlock(); number < count; number += blockThreads()) {
        work(number);
    }
}

// One thread. A problem that stops the rounds replaces one that does not.
GDA_COLD void report(const Round& r, Problem problem, u64 first, u64 second = 0, u64 third = 0) {
    if (problem > PEER_BAD_ID || loadRelaxed(&r.errorRecord->problem) == 0) {
        r.errorRecord->details[0] = first;
        r.errorRecord->details[1] = second;
        r.errorRecord->details[2] = third;
        storeRelease(&r.errorRecord->problem, u64(problem));
    }
}

// A put between offsets of the windows, or a signal, or both. Kept out of line, since it brings the code of every queue.
GDA_COLD void post(Round& r, u32 rank, u64 to, u64 from, u64 bytes, int signal, u64 add) {
    if (!r.gin.put(r.peer(rank).peer, r.window, to, r.window, from, bytes, signal, add)) {
        r.halted = 1;
    }
    atomicAdd(&r.count(REQUESTS), 1u);
    if (!r.peer(rank).is(PeerRole::NEIGHBOUR)) {
        atomicAdd((u64*) &r.count(NETWORK_BYTES), bytes);
    }
}

GDA_INLINE u64* flagAt(const Round& r, u32 rank, int signal) { return (u64*) (r.peer(rank).window + r.flags) + signal; }

// Tells the ranks of a role, which for each kind is always the same. Those that are not mapped get so many bytes of this
// rank's manifest first. The release, like a post, follows all that the block did before the sync.
GDA_INLINE void raiseSignals(Round& r, int kind, u32 role, u64 call, u64 manifestBytes = 0) {
    const u64 add = call - r.progress.signalled[kind], manifest = r.start() + r.manifest(r.me);
    const int signal = kind * r.ranks + r.me;
    if (!syncBlock(r.halted == 0)) {
        return;
    }
    forEach(r.ranks, [&](u32 rank) {
        if (rank == r.me) {
            r.progress.signalled[kind] = call;
        } else if (r.peer(rank).is(role) && r.peer(rank).is(PeerRole::DIRECT)) {
            storeRelease(flagAt(r, rank, signal), call);
        }
    });
    meanwhileForEach(r.ranks, [&](u32 rank) {
        if (r.peer(rank).is(role) && !r.peer(rank).is(PeerRole::DIRECT)) {
            post(r, rank, manifest, manifest, manifestBytes, signal, add);
        }
    });
}

GDA_INLINE void noteError(Round& r, Problem problem, u32 rank) { raise(&r.firstError, u64(problem) << 32 | rank); }

// Reports what the block's threads have blamed. If that is grave, this rank stops, and tells all others.
GDA_COLD void reportError(Round& r) {
    Problem problem = Problem(r.firstError >> 32);
    u32 blamed = u32(r.firstError);
    syncBlock(true);
    if (threadInBlock() == 0) {
        u64 had = problem == SHORT_RESULTS ? r.given.tokenMemoryBytes
                : problem == OTHER_TOKENS  ? pair(u32(r.foundTokens), r.given.count)
                                           : r.given.kind;
        report(r, problem, blamed, r.slot().call, had);
        r.firstError = 0;
        r.progress.stopped = problem > PEER_BAD_ID;
    }
    forEach(problem > PEER_BAD_ID ? r.ranks : 0, [&](u32 rank) {
        if (rank != r.me && r.peer(rank).is(PeerRole::ALIVE)) {
            post(r, rank, 0, 0, 0, STOPPED * r.ranks + r.me, blamed + 1);
        }
    });
}

GDA_INLINE void reportErrors(Round& r) {
    syncBlock(true);
    if (r.firstError != 0) {
        reportError(r);
    }
}

// One thread. Returns whether the sender's signal has reached the value. A report of a long wait names `late`.
GDA_COLD bool awaitSignal(Round& r, u32 sender, int signal, u64 least, u32 late) {
    constexpr u32 SPINS_PER_LOOK = 16;  // whether it has stopped may have to be read from the host
    const u64* flag = r.peer(sender).is(PeerRole::DIRECT) ? flagAt(r, r.me, signal) : nullptr;
    auto hasCome = [&] { return (flag != nullptr ? loadAcquire(flag) : r.gin.readSignal(signal)) >= least; };
    u64 stopped = 0;
    u32 spins = 0;
    auto hasStopped = [&] { return ++spins % SPINS_PER_LOOK == 0 && (stopped = r.gin.readSignal(STOPPED * r.ranks + sender)) != 0; };
    if (!r.gin.waitUntil([&] { return hasCome() || hasStopped(); }, r.peer(late).peer)) {
        r.halted = 1;
        return false;
    }
    // What a rank sent before it stopped still counts.
    if (stopped != 0 && !hasCome()) {
        return noteError(r, PEER_STOPPED, u32(stopped - 1)), false;
    }
    return true;
}

GDA_INLINE void awaitFinished(Round& r, u32 role, u32 except = 0) {
    forEach(r.ranks, [&](u32 rank) {
        if (rank != r.me && r.peer(rank).is(role) && !r.peer(rank).is(except)) {
            awaitSignal(r, rank, (FINISHED + r.given.slot) * r.ranks + rank, r.slot().call, rank);
        }
    });
    reportErrors(r);
}

GDA_INLINE void checkInput(Round& r) {
    u64 tokens = r.given.kind == DISPATCH ? r.given.count : r.given.kind == REPLAY_KEPT ? r.given.kept->tokens : r.slot().tokens;
    if (threadInBlock() == 0 && tokens != r.given.count) {
        r.foundTokens = tokens;
        noteError(r, OTHER_TOKENS, r.me);
    }
    u64 rowBytes = r.given.kind == COMBINE_GRADIENTS && r.byExpert ? sizeof(float) : r.resultBytes();
    forEach(r.combines() && r.given.staged ? r.localBuckets() : 0, [&](u32 local) {
        u32 bucket = r.firstBucket() + local;
        if (r.filled(bucket) != 0 && r.firstRowFrom(bucket, r.ranks) * rowBytes > r.given.tokenMemoryBytes) {
            noteError(r, SHORT_RESULTS, r.me);
        }
    });
}

// Afterwards, what the slot's last call wrote may be overwritten on every rank. That call waited for the mapped ones.
GDA_INLINE void begin(Round& r) {
    forEach(r.progress.calls == 0 ? r.ranks : 0, [&](u32 rank) {
        if (r.peer(rank).is(PeerRole::DIRECT)) {
            char* window = rank == r.me ? r.window.local() : r.window.mapped(r.peer(rank).peer);
            r.peer(rank).window = ((PeerRole*) (r.tables + 1))[rank].window = window;
        }
    });
    checkInput(r);
    awaitFinished(r, PeerRole::ADJACENT, PeerRole::DIRECT);
    syncBlock(true);
    if (threadInBlock() == 0) {
        SlotState& slot = r.progress.slots[r.given.slot];
        slot.call = ++r.progress.calls;
        r.count(REQUESTS) = r.count(NETWORK_BYTES) = r.count(NETWORK_BYTES + 1) = 0;
        if (!r.combines()) {
            r.count(NETWORK_ROWS) = 0;
        }
        if (r.routes()) {
            slot.round = r.given.kind == DISPATCH ? slot.call : r.given.kept->round;
            r.count(TOKENS) = slot.tokens = r.given.count;
            r.count(RECEIVED) = r.count(LOST_TOKENS) = 0;
        }
    }
    forEach(r.routes() && !r.allMapped ? r.chunks * r.linkGroups : 0, [&](u32 i) { r.termsInChunk(r.me, 0, i) = 0; });
}

// Returns where in the slot this rank's results lie.
GDA_INLINE u64 resultsAt(const Round& r) {
    return r.given.kind == COMBINE_GRADIENTS ? r.gradients : r.given.staged ? r.results : r.given.tokens - r.own(0);
}

GDA_INLINE i64 givenId(const Round& r, u64 choice) {
    return r.given.longIds ? ((const i64*) r.given.ids)[choice] : ((const int*) r.given.ids)[choice];
}

GDA_INLINE u64 linkedManifestBytes(const Round& r, u32 tokens) {
    return r.routes() ? r.choices + u64(tokens) * r.topK * sizeof(Choice) : sizeof(Header);
}

GDA_COLD void announceWeights(Round& r) {
    const u64 weights = r.manifest(r.me) + r.combineWeights, count = r.given.count * r.topK;
    copy(Block(), r.own(weights), r.given.weights, count * sizeof(float));
    syncBlock(true);
    forEach(r.sumWithinHost ? r.downLinks : 0, [&](u32 number) {
        if (r.link(number).is(Link::SUMMED)) {
            post(r, r.link(number).far, r.start() + weights, r.start() + weights, count * sizeof(float), NONE, 0);
        }
    });
}

// Tells the neighbours, of which the mapped ones have the totals already, and the gateways unless a later step does.
GDA_INLINE void announce(Round& r, u32 roles) {
    const u64 bad = r.progress.badChoice;
    const Header header{r.slot().call, r.slot().round, r.combines() ? resultsAt(r) : bad != 0, r.given.kind, r.given.count};
    forEach(r.ranks, [&](u32 rank) {
        if (r.peer(rank).is(PeerRole::DIRECT)) {
            *r.at<Header>(rank, r.manifest(r.me)) = header;
        }
    });
    if (r.given.kind == COMBINE_WEIGHTED) {
        announceWeights(r);
    }
    raiseSignals(r, ANNOUNCED, roles, r.slot().call, linkedManifestBytes(r, r.given.count));
    if (bad != 0 && threadInBlock() == 0) {
        report(r, BAD_ID, ~bad / r.topK, ~bad % r.topK, givenId(r, ~bad));
        r.progress.badChoice = 0;
    }
}

// Waits for the manifests of the ranks of a role, and checks that they made this same call.
GDA_INLINE void awaitAnnounced(Round& r, u32 role) {
    forEach(r.ranks, [&](u32 rank) {
        const u32 sender = r.peer(rank).sender, kind = sender == rank ? ANNOUNCED : RELAYED + r.given.slot;
        if (rank == r.me || !r.peer(rank).is(role) || !awaitSignal(r, sender, kind * r.ranks + sender, r.slot().call, rank)) {
            return;
        }
        const Header theirs = r.header(rank);
        raise(&r.mostTokens, theirs.tokens);
        if (theirs.call != r.slot().call || theirs.round != r.slot().round || theirs.kind != r.given.kind) {
            noteError(r, OTHER_CALL, rank);
        } else if (r.routes() && theirs.resultsAt != 0) {
            noteError(r, PEER_BAD_ID, rank);
        }
    });
    // Where kernels write a NIC's ring, they must read its completions too. This wait, for the network, hides most of that,
    // and many cost little more than one.
    meanwhileForEach(role == PeerRole::FIRST_HAND ? r.ranks : 0, [&](u32 rank) {
        if (r.peer(rank).is(PeerRole::ADJACENT) && !r.peer(rank).is(PeerRole::DIRECT)) {
            QueuePair& queuePair = r.gin.queuePair(r.peer(rank).peer);
            if (queuePair.mark() - loadRelaxed(&queuePair.completed.known) > queuePair.route.depth / 2) {
                AnyQueue::poll(queuePair);
            }
        }
    });
    reportErrors(r);
}

// A gateway passes its sources' manifests on to its neighbours.
GDA_COLD void relay(Round& r) {
    const u32 quads = u32((r.routes() ? r.summaryBytes : sizeof(Header)) / sizeof(Quad));
    forEach((r.firstFeeds[2] - 1) * quads, [&](u32 i) {
        const Link& link = r.linkOfFeed(1 + i / quads);
        const u64 offset = r.manifest(link.source) + i % quads * sizeof(Quad);
        const Quad quad = *r.own<Quad>(offset);
        for (u32 rank = 0; rank < r.ranks && link.is(Link::CROSSES); rank++) {
            if (rank != r.me && r.peer(rank).is(PeerRole::DIRECT)) {
                *r.at<Quad>(rank, offset) = quad;
            }
        }
    });
    meanwhileForEach(r.downLinks, [&](u32 number) {
        const Link& link = r.link(number);
        const u64 manifest = r.start() + r.manifest(link.source);
        if (link.tier == 1) {
            post(r, link.far, manifest, manifest, linkedManifestBytes(r, r.header(link.source).tokens), NONE, 0);
        }
    });
    raiseSignals(r, RELAYED + r.given.slot, PeerRole::NEIGHBOUR, r.slot().call);
}

GDA_INLINE void flush(Round& r) {
    if (!r.gin.block().flush()) {
        r.halted = 1;
    }
}

GDA_INLINE void refuse(Round& r) {
    if (threadInBlock() == 0) {
        noteError(r, REFUSED, r.me);
    }
    reportErrors(r);
}

}  // namespace ep
