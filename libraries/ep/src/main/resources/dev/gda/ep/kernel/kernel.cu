// The one kernel of GpuExpertParallel. A launch runs some steps on all blocks, and then more on the block that ends last.
// So no block ever waits for another of its grid, and a rank that waits for others holds a single block.
#include "combine.h"
#include "dispatch.h"
#include "routing.h"

namespace ep {

GDA_INLINE void run(Task task, Round& r, WarpGroup group) {
    switch (task.step()) {
        case BEGIN: return begin(r);
        case ROUTE: return route(r);
        case CLEAR: return clearMarks(r, r.gridMarks(), group);
        case MARK: return markChoices(r, group);
        case COUNT: return countMarks(r);
        case INDEX: return indexChoices(r, group);
        case KEEP: return keep(r, group);
        case QUANTIZE: return quantizeTokens(r, group);
        case STAGE: return stageTokens(r, group);
        case ANNOUNCE: return announce(r, task.whom());
        case AWAIT_ANNOUNCED: return awaitAnnounced(r, task.whom());
        case RELAY: return relay(r);
        case PLACE: return placeRows(r);
        case ZERO_GAPS: return zeroGaps(r, group);
        case PACK: return spread(r, group, task, false, true);
        case STORE: return spread(r, group, task, true, false);
        case SPREAD: return spread(r, group, task, true, true);
        case LABEL: return spread(r, group, task, true, false, true);
        case POST_ROWS: return postRows(r, task);
        case AWAIT_ROWS: return awaitRows(r, task);
        case STAGE_RESULTS: return stageResults(r, group);
        case GATHER: return gather(r, group, task);
        case SUM: return sum(r, group, task);
        case POST_RETURNS: return postReturns(r, task);
        case AWAIT_RETURNS: return awaitReturns(r, task);
        case FLUSH: return flush(r);
        case FINISH: return raiseSignals(r, FINISHED + r.given.slot, PeerRole::ADJACENT, r.progress.calls);
        case AWAIT_FINISHED: return awaitFinished(r, task.whom());
        case REFUSE: return refuse(r);
    }
}

// Waits for the block's threads. They all get the same answer, and see what the others did in the step before.
GDA_INLINE bool isRunning(const Round& r) { return syncBlock(r.progress.stopped == 0 && r.halted == 0); }

GDA_INLINE bool endsLast(const Round& r) {
    bool last = true;
    syncBlock(true);
    if (threadInBlock() == 0 && gridBlocks() > 1) {
        // The first fence puts this block's stores before the last block's signals, whose release passes them on to other
        // GPUs and to NICs. The second lets that block read them.
        fenceGpu();
        last = atomicAdd(&r.tables->blocksDone, u64(1)) == gridBlocks() - 1;
        if (last) {
            r.tables->blocksDone = 0;
            fenceGpu();
        }
    }
    return syncBlock(last);
}

constexpr u32 SHAPE_QUADS = sizeof(Shape) / sizeof(Quad), PROGRESS_QUADS = sizeof(Progress) / sizeof(Quad);
constexpr u32 CACHED_LIST_BYTES = 12 << 10;

}  // namespace ep

extern "C" __global__ void __launch_bounds__(EP_THREADS, 1)
        ep_steps(gda::Gin gin, gda::Window window, ep::KernelTables* tables, ep::ErrorRecord* errorRecord, ep::Arguments given) {
    using namespace ep;
    __shared__ Quad shared[sizeof(Round) / sizeof(Quad)];
    __shared__ Quad lists[CACHED_LIST_BYTES / sizeof(Quad)];
    Round& r = *(Round*) shared;
    const bool cached = given.listBytes <= CACHED_LIST_BYTES;
    // The shape, the progress and the lists follow each other, so all come with one wait for memory.
    forEach(SHAPE_QUADS + PROGRESS_QUADS + (cached ? given.listBytes / sizeof(Quad) : 0), [&](u32 i) {
        Quad* to = i < SHAPE_QUADS                 ? (Quad*) (Shape*) &r + i
                : i < SHAPE_QUADS + PROGRESS_QUADS ? (Quad*) &r.progress + (i - SHAPE_QUADS)
                                                   : lists + (i - SHAPE_QUADS - PROGRESS_QUADS);
        *to = ((const Quad*) &tables->shape)[i];
    });
    if (threadInBlock() == blockThreads() - 1) {
        const bool halted = gin.knownToHaveFailed();
        r.gin = gin;
        r.window = window;
        r.given = given;
        r.tables = tables;
        r.lists = cached ? (char*) lists : (char*) (tables + 1);
        r.errorRecord = errorRecord;
        r.firstError = r.mostTokens = 0;
        r.halted = halted;
    }
    syncBlock(true);
    // One loop serves both, so that the steps are compiled once.
    WarpGroup group{blockInGrid() * blockThreads() + threadInBlock(), gridBlocks() * blockThreads()};
    u32 next = 0;
    for (; isRunning(r) && next < given.allSteps; next++) {
        if (next == given.gridSteps) {
            if (!endsLast(r)) {
                return;
            }
            group = {threadInBlock(), blockThreads()};
        }
        run(Task{r.given.steps[next]}, r, group);
    }
    forEach(next > given.gridSteps ? PROGRESS_QUADS : 0, [&](u32 i) {
        ((Quad*) &tables->progress)[i] = ((const Quad*) &r.progress)[i];
    });
}
