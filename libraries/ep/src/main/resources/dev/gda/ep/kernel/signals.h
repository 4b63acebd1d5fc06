// The steps that keep ranks in step, as Exchange.java does. One block runs them, and only they wait.
#pragma once

#include "pieces.h"

namespace ep {

// One thread. A problem that stops the rounds replaces one that does not.
GDA_COLD void report(const Round& r, Problem problem, u64 first, u64 second = 0, u64 third = 0) {
    if (problem > PEER_BAD_ID || loadRelaxed(&r.errorRecord->problem) == 0) {
        r.errorRecord->details[0] = first;
        r.errorRecord->details[1] = second;
        r.errorRecord->details[2] = third;
        storeRelease(&r.errorRecord->problem, u64(problem));
    }
}

GDA_COLD void addToSignals(const Round& r, int kind, u32 role, u64 add) {
    for (u32 rank = threadInBlock(); rank < r.ranks; rank += blockThreads()) {
        if (rank != r.me && r.peers[rank].is(role)) {
            r.gin.signal(r.peers[rank].peer, kind * r.ranks + r.me, add);
        }
    }
}

// Each kind always goes to the ranks of the same role.
GDA_INLINE void raiseSignals(const Round& r, int kind, u32 role, u64 call) {
    u64 add = call - r.state->signalled[kind];
    syncBlock(true);
    if (threadInBlock() == 0) {
        r.state->signalled[kind] = call;
    }
    addToSignals(r, kind, role, add);
}

GDA_INLINE void noteError(const Round& r, Problem problem, u32 rank) { raise(&r.state->firstError, u64(problem) << 32 | rank); }

// Reports what the block's threads have blamed. If that is grave, this rank stops, and tells the others.
GDA_COLD void reportErrors(const Round& r) {
    syncBlock(true);
    u64 firstError = loadRelaxed(&r.state->firstError);
    if (firstError == 0) {
        return;
    }
    Problem problem = Problem(firstError >> 32);
    u32 rank = u32(firstError);
    syncBlock(true);
    if (threadInBlock() == 0) {
        u64 had = problem == SHORT_RESULTS ? r.given.tokenMemoryBytes
                : problem == OTHER_TOKENS  ? pair(r.header(r.me).tokens, r.given.count)
                                           : r.given.kind;
        report(r, problem, rank, r.call(), had);
        r.state->firstError = 0;
        r.state->stopped = problem > PEER_BAD_ID;
    }
    if (problem > PEER_BAD_ID) {
        addToSignals(r, STOPPED, PeerRole::ALIVE, rank + 1);
    }
}

GDA_COLD void awaitSignals(const Round& r, int kind, u32 role) {
    u64 call = r.call();
    for (u32 rank = threadInBlock(); rank < r.ranks; rank += blockThreads()) {
        if (rank == r.me || !r.peers[rank].is(role)) {
            continue;
        }
        auto hasCome = [&] { return r.gin.readSignal(kind * r.ranks + rank) >= call; };
        u64 stopped = 0;
        r.gin.waitUntil([&] { return hasCome() || (stopped = r.gin.readSignal(STOPPED * r.ranks + rank)) != 0; },
                r.peers[rank].peer);
        // What a rank sent before it stopped still counts.
        if (stopped != 0 && !hasCome()) {
            noteError(r, PEER_STOPPED, u32(stopped - 1));
        }
    }
    reportErrors(r);
}

// Afterwards, what the slot's last call wrote may be overwritten on every rank.
GDA_INLINE void begin(const Round& r) {
    if (threadInBlock() == 0 && r.given.kind != DISPATCH && r.header(r.me).tokens != r.given.count) {
        noteError(r, OTHER_TOKENS, r.me);
    }
    for (u32 local = threadInBlock(); local < r.localBuckets && r.given.kind == COMBINE; local += blockThreads()) {
        if (r.filled(local) != 0 && (r.firstRow(local) + r.filled(local)) * r.tokenBytes > r.given.tokenMemoryBytes) {
            noteError(r, SHORT_RESULTS, r.me);
        }
    }
    awaitSignals(r, FINISHED + r.given.slot, PeerRole::ALIVE);
    syncBlock(true);
    if (threadInBlock() == 0) {
        auto& slot = r.state->slots[r.given.slot];
        slot.call = ++r.state->calls;
        if (r.given.kind == DISPATCH) {
            slot.round = slot.call;
            r.count(TOKENS) = r.header(r.me).tokens = r.given.count;
            r.count(LOST_TOKENS) = 0;
        }
        if (r.given.kind != COMBINE) {
            r.count(NETWORK_ROWS) = 0;
        }
    }
}

// Returns where in the slot this rank's results lie.
GDA_INLINE u64 resultsAt(const Round& r) { return r.given.staged ? r.results : r.given.tokens - r.own(0); }

GDA_INLINE i64 givenId(const Round& r, u64 choice) {
    return r.longIds ? ((const i64*) r.given.ids)[choice] : ((const int*) r.given.ids)[choice];
}

// Mapped ranks have been given the choices already.
GDA_INLINE void announce(const Round& r) {
    if (threadInBlock() == 0) {
        Header& own = r.header(r.me);
        u64 bad = r.state->badChoice;
        own = {r.call(), r.state->slots[r.given.slot].round, r.given.kind == COMBINE ? resultsAt(r) : bad != 0,
                r.given.kind, own.tokens};
        if (bad != 0) {
            report(r, BAD_ID, ~bad / r.topK, ~bad % r.topK, givenId(r, ~bad));
            r.state->badChoice = 0;
        }
    }
    syncBlock(true);
    u64 offset = r.manifest(r.me);
    bool whole = r.given.kind == DISPATCH;
    for (u32 rank = threadInBlock() / WARP_SIZE; rank < r.ranks; rank += blockThreads() / WARP_SIZE) {
        if (rank != r.me && r.peers[rank].is(PeerRole::DIRECT)) {
            copyUnaligned(r.at(rank, offset), r.own(offset), whole ? r.choices : sizeof(Header));
        } else if (rank != r.me && r.peers[rank].is(PeerRole::ALIVE) && lane() == 0) {
            put(r, rank, offset, offset, whole ? r.choices + u64(r.given.count) * r.topK * sizeof(Choice) : sizeof(Header));
        }
    }
    raiseSignals(r, ANNOUNCED, PeerRole::ALIVE, r.call());
}

GDA_INLINE void checkAnnounced(const Round& r) {
    for (u32 rank = threadInBlock(); rank < r.ranks; rank += blockThreads()) {
        const Header theirs = r.header(rank), own = r.header(r.me);
        if (!r.peers[rank].is(PeerRole::ALIVE) || rank == r.me) {
            continue;
        } else if (theirs.call != own.call || theirs.round != own.round || theirs.kind != own.kind) {
            noteError(r, OTHER_CALL, rank);
        } else if (own.kind == DISPATCH && theirs.resultsAt != 0) {
            noteError(r, PEER_BAD_ID, rank);
        }
    }
    reportErrors(r);
}

GDA_INLINE void refuse(const Round& r) {
    if (threadInBlock() == 0) {
        noteError(r, REFUSED, r.me);
    }
    reportErrors(r);
}

}  // namespace ep
