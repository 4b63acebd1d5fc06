// The one kernel of GpuExpertParallel. A launch runs some steps on all blocks, and then more on the block that ends last.
// So no block ever waits for another of its grid, and a rank that waits for others holds a single block.
#include "combine.h"
#include "dispatch.h"
#include "routing.h"

namespace ep {

GDA_INLINE void run(Step step, const Round& r, WarpGroup group) {
    switch (step) {
        case BEGIN: return begin(r);
        case MARK: return markChoices(r, group);
        case COUNT: return countBuckets(r);
        case INDEX: return indexChoices(r, group);
        case STAGE: return stage(r, group);
        case RELAY: return putRows(r, group, r.me, PeerRole::GATEWAY);
        case ANNOUNCE: return announce(r);
        case AWAIT_ANNOUNCED: return awaitSignals(r, ANNOUNCED, PeerRole::ALIVE);
        case CHECK_ANNOUNCED: return checkAnnounced(r);
        case PLACE: return placeRows(r);
        case SIGNAL_RELAYED:
            return raiseSignals(r, RELAYED + r.given.slot, r.lowLatency ? PeerRole::NEIGHBOUR : PeerRole::GATEWAY, r.call());
        case AWAIT_RELAYED: return awaitSignals(r, RELAYED + r.given.slot, r.lowLatency ? PeerRole::NEIGHBOUR : PeerRole::RELAYED_SOURCE);
        case PUT_ROWS: return putRows(r, group, r.me, PeerRole::PUT_TARGET);
        case STORE_ROWS: return storeRows(r, group, r.me);
        case FORWARD: return forwardRows(r, group);
        case FETCH: return fetchRows(r, group);
        case FLUSH: return (void) r.gin.block().flush();
        case DESCRIBE: return describeRows(r, group);
        case STAGE_RESULTS: return stageResults(r, group);
        case RETURN_RESULTS: return returnResults(r);
        case SUM: return sum(r, group);
        case FINISH: return alignCounts(r), raiseSignals(r, FINISHED + r.given.slot, PeerRole::ALIVE, r.state->calls);
        case AWAIT_FINISHED: return awaitSignals(r, FINISHED + r.given.slot, PeerRole::ALIVE);
        case REFUSE: return refuse(r);
    }
}

// Waits for the block's threads. They all get the same answer, and see what thread 0 did in the step before.
GDA_INLINE bool isRunning(const Round& r) {
    return syncBlock(threadInBlock() != 0 || (r.state->stopped == 0 && !r.gin.knownToHaveFailed()));
}

GDA_INLINE bool endsLast(const Round& r) {
    bool last = true;
    syncBlock(true);
    if (threadInBlock() == 0 && gridBlocks() > 1) {
        // The first fence puts this block's stores before the last block's signals, and the second lets that one read them.
        fenceSystem();
        last = atomicAdd(&r.state->blocksDone, u64(1)) == gridBlocks() - 1;
        if (last) {
            r.state->blocksDone = 0;
            fenceSystem();
        }
    }
    return syncBlock(last);
}

}  // namespace ep

extern "C" __global__ void __launch_bounds__(EP_THREADS, 1)
        ep_steps(gda::Gin gin, gda::Window window, ep::KernelTables* tables, ep::ErrorRecord* errorRecord, ep::Arguments given) {
    using namespace ep;
    __shared__ Quad shared[sizeof(Round) / sizeof(Quad)];
    if (threadInBlock() == 0) {
        Round& round = *(Round*) shared;
        (Shape&) round = loadConstant(tables->shape);
        round.gin = gin;
        round.window = window;
        round.given = given;
        round.peers = (const PeerRole*) (tables + 1);
        round.state = &tables->state;
        round.errorRecord = errorRecord;
        round.marks = (u32*) (round.peers + round.ranks) + SLOTS * round.buckets;
    }
    const Round& r = *(const Round*) shared;
    // One loop serves both, so that the steps are compiled once.
    WarpGroup group{blockInGrid() * blockThreads() + threadInBlock(), gridBlocks() * blockThreads()};
    for (u64 steps = given.gridSteps, onGrid = 1;; steps >>= STEP_BITS) {
        if (steps == 0 && onGrid && endsLast(r)) {
            steps = given.blockSteps, onGrid = 0;
            group = {threadInBlock(), blockThreads()};
        }
        if (steps == 0 || !isRunning(r)) {
            return;
        }
        run(Step(steps % (1 << STEP_BITS)), r, group);
    }
}
