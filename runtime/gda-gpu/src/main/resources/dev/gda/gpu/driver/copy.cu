// The kernel that carries out the host's copies; CopyKernel.java is its other half. One warp fetches tasks from the
// host and cuts them into pieces, and all others copy pieces. Any one block can do all of that, so the kernel works
// with as few blocks as the GPU has room for.
#include <gda/mapped_queue.h>

using namespace gda;

constexpr u64 TASK_SLOTS = 4096;
constexpr u64 PIECE_BYTES = 8192;
constexpr u64 MOST_PIECES = 32;
constexpr u64 CHAINS = 1024;
constexpr u64 LAUNCH_BITS = 16;
constexpr u64 LINGER_NANOS = 200000;

enum class Action : u32 { COPY, STORE, LOAD, ADD, COMPARE_SWAP };

struct Task {
    u64 target;
    u64 source;  // or the value to store or add
    u64 bytes;   // or the value to compare with
    u64 plan;    // the action, its chain from bit 4, and from bit 16 how many of that chain's tasks must finish first
};

struct Outcome {
    u64 number;  // of the slot's latest task that has finished; tasks count from 1
    u64 value;
};

// In pinned host memory.
struct Mailbox {
    u64 posted;  // by the host: how many tasks there are, and in the low LAUNCH_BITS which launch may take them
    alignas(128) u64 started;  // this and the next two name a launch
    u64 leaving;
    u64 ended;
    u64 taken;  // how many tasks had been taken at that end
    alignas(128) Outcome outcomes[TASK_SLOTS];
    Task tasks[TASK_SLOTS];
};

constexpr u64 PIECE_SLOTS = 131072;
static_assert(PIECE_SLOTS == TASK_SLOTS * MOST_PIECES, "a piece's slot must last as long as its task's");

// In GPU memory. It starts as zeros, and lasts from launch to launch.
struct Board {
    u64 elected;  // the latest launch that has chosen its fetcher
    u64 closed;   // the latest that hands out no more pieces
    u64 tasksTaken;
    u64 piecesCut;
    alignas(128) u64 claims[2];  // the next piece to claim, for even and odd launches
    alignas(128) u64 finishedInChain[CHAINS];
    u64 finishedPieces[TASK_SLOTS];
    u64 numbers[TASK_SLOTS];
    Task tasks[TASK_SLOTS];
    u64 pieces[PIECE_SLOTS];  // its number plus 1 from bit 24, its task's slot from bit 8, and its place in that task
};

GDA_INLINE Action actionOf(const Task& task) { return Action(task.plan & 15); }

GDA_INLINE u64 piecesOf(const Task& task) {
    return actionOf(task) == Action::COPY ? (task.bytes + PIECE_BYTES - 1) / PIECE_BYTES : 1;
}

GDA_INLINE u64 fromFirstLane(u64 value) { return shuffle(Warp::lanes(), value, 0); }

// Each lane takes one of so many tasks. Returns how many pieces they have.
GDA_INLINE u64 cut(const Mailbox* mailbox, Board* board, u64 taken, u64 count, u64 firstPiece) {
    u64 number = taken + 1 + lane(), slot = number % TASK_SLOTS, pieces = 0;
    if (lane() < count) {
        const Task* from = mailbox->tasks + slot;
        Task task{loadRelaxed(&from->target), loadRelaxed(&from->source), loadRelaxed(&from->bytes), loadRelaxed(&from->plan)};
        board->tasks[slot] = task;
        board->numbers[slot] = number;
        pieces = piecesOf(task);
    }
    u64 upToMine = pieces;
    for (u32 step = 1; step < count; step *= 2) {
        u64 below = shuffle(Warp::lanes(), upToMine, lane() < step ? 0 : lane() - step);
        upToMine += lane() < step ? 0 : below;
    }
    fenceGpu();  // pairs with the acquire in claim
    for (u64 place = 0, piece = firstPiece + upToMine - pieces; place < pieces; place++, piece++) {
        storeRelaxed(board->pieces + piece % PIECE_SLOTS, (piece + 1) << 24 | slot << 8 | place);
    }
    return shuffle(Warp::lanes(), upToMine, u32(count - 1));
}

// Stores a word and then looks at what the host has posted, while the host does the reverse: one sees the other.
GDA_INLINE void announce(u64* word, u64 launch) {
    if (lane() == 0) {
        storeRelaxed(word, launch);
        __threadfence_system();
    }
}

GDA_INLINE void fetch(Mailbox* mailbox, Board* board, u64 launch, u64 doneByHost) {
    announce(&mailbox->started, launch);
    u64 taken = board->tasksTaken < doneByHost ? doneByHost : board->tasksTaken, piecesCut = board->piecesCut;
    u64 lastWork = nanos();
    for (bool leaving = false;;) {
        u64 word = lane() == 0 ? loadAcquire(&mailbox->posted) : 0;
        Warp::sync();
        word = fromFirstLane(word);
        u64 posted = word >> LAUNCH_BITS;
        if ((word ^ launch) << (64 - LAUNCH_BITS) != 0 || (leaving && posted == taken)) {
            break;
        } else if (posted != taken) {
            for (u64 count; (count = smaller(WARP_SIZE, posted - taken)) != 0; taken += count) {
                piecesCut += cut(mailbox, board, taken, count, piecesCut);
            }
            lastWork = nanos();
        } else if (fromFirstLane(nanos() - lastWork) > LINGER_NANOS) {
            announce(&mailbox->leaving, launch);
            leaving = true;
        }
        relax();
    }
    Warp::sync();
    if (lane() == 0) {
        board->tasksTaken = taken;
        board->claims[(launch + 1) % 2] = board->piecesCut = piecesCut;
        mailbox->taken = taken;
        storeRelease(&board->closed, launch);
        storeRelease(&mailbox->ended, launch);
    }
}

// One lane: waits for the next piece, and returns its entry, or 0 once this launch has no more.
GDA_INLINE u64 claim(Board* board, u64 launch) {
    u64 piece = fetchAdd(board->claims + launch % 2, 1);
    for (u32 spins = 1;; spins++) {
        // Rarely, since all warps look at this one word.
        bool closed = spins % 8 == 0 && loadAcquire(&board->closed) == launch;
        u64 entry = loadAcquire(board->pieces + piece % PIECE_SLOTS);
        if ((entry ^ (piece + 1) << 24) >> 24 == 0) {
            return entry;
        } else if (closed) {
            return 0;
        }
        backOff();
    }
}

GDA_INLINE void carryOut(const Task& task, u64 place, Outcome* outcome) {
    char* target = (char*) task.target;
    Action action = actionOf(task);
    bool halfWord = task.bytes == 2 && (task.target | task.source) % 2 == 0;  // which must land whole
    if (action == Action::COPY && !halfWord) {
        u64 at = place * PIECE_BYTES;
        copy(Warp(), target + at, (const char*) task.source + at, smaller(PIECE_BYTES, task.bytes - at));
    } else if (lane() == 0 && action <= Action::STORE) {
        MappedQueue::storeValue(target, action == Action::STORE ? task.source : *(const u16*) task.source, u32(task.bytes));
    } else if (lane() == 0) {
        outcome->value = action == Action::LOAD ? loadRelaxed((u64*) target)
                : action == Action::ADD         ? fetchAdd((u64*) target, task.source)
                                                : compareSwap((u64*) target, task.bytes, task.source);
    }
}

// One lane. Returns whether the warp's piece was the last of its task to finish.
GDA_INLINE bool isLast(u64* finished, u64 pieces) {
    if (pieces == 1) {
        return true;
    }
    fenceGpu();  // the last one's fence then covers this piece too
    bool last = fetchAdd(finished, 1) + 1 == pieces;
    if (last) {
        storeRelaxed(finished, u64(0));
    }
    return last;
}

// A task only ever waits for earlier ones, whose pieces running warps have claimed.
GDA_INLINE void work(Mailbox* mailbox, Board* board, u64 launch) {
    for (;;) {
        u64 entry = lane() == 0 ? claim(board, launch) : 0;
        Warp::sync();
        if ((entry = fromFirstLane(entry)) == 0) {
            return;
        }
        u64 slot = entry >> 8 & 0xffff, number = board->numbers[slot];
        const Task task = board->tasks[slot];
        u64* chain = board->finishedInChain + (task.plan >> 4) % CHAINS;
        while (lane() == 0 && task.plan >> 16 != 0 && loadAcquire(chain) < task.plan >> 16) {
            backOff();
        }
        Warp::sync();
        carryOut(task, entry & 0xff, mailbox->outcomes + slot);
        Warp::sync();
        if (lane() == 0 && isLast(board->finishedPieces + slot, piecesOf(task))) {
            fenceSystem();  // pairs with the acquires of the chain's next task and of the host
            storeRelaxed(&mailbox->outcomes[slot].number, number);
            fetchAdd(chain, 1);
        }
    }
}

extern "C" __global__ void __launch_bounds__(1024) copies(Mailbox* mailbox, Board* board, u64 launch, u64 doneByHost) {
    bool first = threadInBlock() == 0 && compareSwap(&board->elected, launch - 1, launch) == launch - 1;
    if (fromFirstLane(first)) {
        fetch(mailbox, board, launch, doneByHost);
    } else {
        work(mailbox, board, launch);
    }
}
