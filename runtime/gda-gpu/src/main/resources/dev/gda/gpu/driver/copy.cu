// The kernel that carries out the host's copies; CopyKernel.java is its other half. One warp fetches tasks from the
// host and cuts them into pieces, and all others copy pieces. Any one block can do all of that, so the kernel works
// with as few blocks as the GPU has room for. Some warps of each block serve only an express track, on which short tasks
// pass a backlog of long ones.
#include <gda/mapped_queue.h>

using namespace gda;

constexpr u64 TASK_SLOTS = 4096;
constexpr u64 PIECE_UNIT = 2048;
constexpr u64 MOST_PIECES = 32;
constexpr u64 CHAINS = 1024;
constexpr u32 WARPS_PER_EXPRESS = 8;
constexpr u64 LINGER_NANOS = 200000;

enum class Action : u32 { COPY, STORE, LOAD, ADD, COMPARE_SWAP };

// Where the parts of a task's plan start. The action is at bit 0.
constexpr u32 EXPRESS_SHIFT = 3;
constexpr u32 CHAIN_SHIFT = 4;
constexpr u32 UNITS_SHIFT = 14;  // in a piece
constexpr u32 LAP_SHIFT = 20;    // one bit, which is set in the first lap of the slots
constexpr u32 AFTER_SHIFT = 21;  // how many of the chain's tasks must finish first

struct Task {
    u64 target;
    u64 source;  // or the value to store or add
    u64 bytes;   // or the value to compare with
    u64 plan;    // written last
};

struct Outcome {
    u64 number;  // of the slot's latest task that has finished; tasks count from 1
    u64 value;
};

// In pinned host memory.
struct Mailbox {
    u64 wanted;  // by the host: the launch that may take tasks
    alignas(128) u64 started;  // this and the next two name a launch
    u64 leaving;
    u64 ended;
    u64 taken;  // how many tasks had been taken at that end
    alignas(128) Outcome outcomes[TASK_SLOTS];
    Task tasks[TASK_SLOTS];
    u64 doneByHostInChain[CHAINS];
};

constexpr u64 PIECE_SLOTS = 131072;
static_assert(PIECE_SLOTS == TASK_SLOTS * MOST_PIECES, "a piece's slot must last as long as its task's");

// Pieces that warps claim in order.
struct Track {
    alignas(128) u64 claims[2];  // the next one to claim, for even and odd launches
    u64 cut;                     // how many there were when the last launch ended
    alignas(128) u64 pieces[PIECE_SLOTS];  // its number plus 1 from bit 24, its task's slot from bit 8, and its place there
};

// In GPU memory. It starts as zeros, and lasts from launch to launch.
struct Board {
    u64 elected;  // the latest launch that has chosen its fetcher
    u64 closed;   // the latest that hands out no more pieces
    u64 tasksTaken;
    alignas(128) u64 finishedInChain[CHAINS];
    u64 doneByHostInChain[CHAINS];  // as far as that includes them
    u64 finishedPieces[TASK_SLOTS];
    u64 numbers[TASK_SLOTS];
    Task tasks[TASK_SLOTS];
    Track usual, express;
};

// How many pieces each track has been given.
struct Cut {
    u64 usual, express;
};

GDA_INLINE Action actionOf(const Task& task) { return Action(task.plan & 7); }

GDA_INLINE u32 pieceBytes(const Task& task) { return u32(task.plan % (1 << LAP_SHIFT) >> UNITS_SHIFT) * PIECE_UNIT; }

GDA_INLINE u64 piecesOf(const Task& task) {
    return actionOf(task) == Action::COPY ? u32(task.bytes - 1) / pieceBytes(task) + 1 : 1;
}

GDA_INLINE u64 fromFirstLane(u64 value) { return shuffle(Warp::lanes(), value, 0); }

// The host's threads write tasks side by side. Each lane looks at one after so many, and this returns how many in a row
// are there.
GDA_INLINE u64 readTasks(const Mailbox* mailbox, u64 taken, Task& task) {
    const Task* from = mailbox->tasks + (taken + 1 + lane()) % TASK_SLOTS;
    const u64 plan = loadAcquire(&from->plan);
    const LaneMask missing = ballot(Warp::lanes(), (plan >> LAP_SHIFT & 1) == (taken + lane()) / TASK_SLOTS % 2);
    const u64 count = missing == 0 ? WARP_SIZE : lowestLane(missing);
    if (lane() < count) {
        task = {loadRelaxed(&from->target), loadRelaxed(&from->source), loadRelaxed(&from->bytes), plan};
    }
    return count;
}

GDA_INLINE void countHostsTasks(const Mailbox* mailbox, Board* board) {
    GDA_ROLLED for (u32 chain = lane(); chain < CHAINS; chain += WARP_SIZE) {
        const u64 done = loadRelaxed(mailbox->doneByHostInChain + chain);
        fetchAdd(board->finishedInChain + chain, done - board->doneByHostInChain[chain]);
        board->doneByHostInChain[chain] = done;
    }
}

// The first lanes each hand out the pieces of the task that they have read.
GDA_INLINE void cut(const Task& task, Board* board, u64 taken, u64 count, Cut& total) {
    u64 number = taken + 1 + lane(), slot = number % TASK_SLOTS, pieces = 0;
    bool express = false;
    if (lane() < count) {
        board->tasks[slot] = task;
        board->numbers[slot] = number;
        pieces = piecesOf(task);
        express = task.plan >> EXPRESS_SHIFT & 1;
    }
    u64 upToMine = express ? pieces << 32 : pieces;  // one sum for each track
    for (u32 step = 1; step < count; step *= 2) {
        u64 below = shuffle(Warp::lanes(), upToMine, lane() < step ? 0 : lane() - step);
        upToMine += lane() < step ? 0 : below;
    }
    fenceGpu();  // pairs with the acquire in claim
    u64* entries = express ? board->express.pieces : board->usual.pieces;
    u64 piece = (express ? total.express + (upToMine >> 32) : total.usual + u32(upToMine)) - pieces;
    for (u64 place = 0; place < pieces; place++, piece++) {
        storeRelaxed(entries + piece % PIECE_SLOTS, (piece + 1) << 24 | slot << 8 | place);
    }
    u64 all = shuffle(Warp::lanes(), upToMine, u32(count - 1));
    total = {total.usual + u32(all), total.express + (all >> 32)};
}

// Stores a word and then looks at what the host has written, while the host does the reverse: one sees the other.
GDA_INLINE void announce(u64* word, u64 launch) {
    if (lane() == 0) {
        storeRelaxed(word, launch);
        __threadfence_system();
    }
    Warp::sync();
}

GDA_INLINE void fetch(Mailbox* mailbox, Board* board, u64 launch, u64 doneByHost) {
    announce(&mailbox->started, launch);
    u64 taken = board->tasksTaken, lastWork = nanos();
    if (taken < doneByHost) {
        taken = doneByHost;
        countHostsTasks(mailbox, board);
    }
    Cut total{board->usual.cut, board->express.cut};
    for (bool leaving = false;;) {
        Task task{};
        const u64 wanted = loadRelaxed(&mailbox->wanted), count = readTasks(mailbox, taken, task);
        if (fromFirstLane(wanted) != launch || (leaving && count == 0)) {
            break;
        } else if (count != 0) {
            cut(task, board, taken, count, total);
            taken += count;
            lastWork = nanos();
        } else if (fromFirstLane(nanos() - lastWork) > LINGER_NANOS) {
            // The next launch could not start before a backlog is done, so this one stays for that.
            leaving = fromFirstLane(loadRelaxed(board->usual.claims + launch % 2)) >= total.usual;
            if (leaving) {
                announce(&mailbox->leaving, launch);
            }
            lastWork = nanos();
        }
        relax();
    }
    Warp::sync();
    if (lane() == 0) {
        board->tasksTaken = taken;
        board->usual.claims[(launch + 1) % 2] = board->usual.cut = total.usual;
        board->express.claims[(launch + 1) % 2] = board->express.cut = total.express;
        mailbox->taken = taken;
        storeRelease(&board->closed, launch);
        storeRelease(&mailbox->ended, launch);
    }
}

// One lane: waits for the next piece, and returns its entry, or 0 once this launch has no more.
GDA_INLINE u64 claim(Board* board, Track* track, u64 launch) {
    u64 piece = fetchAdd(track->claims + launch % 2, 1);
    for (u32 spins = 1;; spins++) {
        // Rarely, since all warps look at this one word.
        bool closed = spins % 8 == 0 && loadAcquire(&board->closed) == launch;
        u64 entry = loadAcquire(track->pieces + piece % PIECE_SLOTS);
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
        u64 piece = pieceBytes(task), at = place * piece;
        copy(Warp(), target + at, (const char*) task.source + at, smaller(piece, task.bytes - at));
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

// A task waits only for earlier ones, and the oldest is first on its track, so all finish.
GDA_INLINE void work(Mailbox* mailbox, Board* board, u64 launch) {
    Track* track = threadInBlock() / WARP_SIZE % WARPS_PER_EXPRESS == 2 ? &board->express : &board->usual;
    for (;;) {
        u64 entry = lane() == 0 ? claim(board, track, launch) : 0;
        Warp::sync();
        if ((entry = fromFirstLane(entry)) == 0) {
            return;
        }
        u64 slot = entry >> 8 & 0xffff, number = board->numbers[slot];
        const Task task = board->tasks[slot];
        u64* chain = board->finishedInChain + (task.plan >> CHAIN_SHIFT) % CHAINS;
        while (lane() == 0 && task.plan >> AFTER_SHIFT != 0 && loadAcquire(chain) < task.plan >> AFTER_SHIFT) {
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

// A block has three warps or more.
extern "C" __global__ void __launch_bounds__(1024) copies(Mailbox* mailbox, Board* board, u64 launch, u64 doneByHost) {
    bool first = threadInBlock() == 0 && compareSwap(&board->elected, launch - 1, launch) == launch - 1;
    if (fromFirstLane(first)) {
        fetch(mailbox, board, launch, doneByHost);
    } else {
        work(mailbox, board, launch);
    }
}

constexpr u32 PAGE_BITS = 26;
constexpr u64 PAGE_MASK = (u64(1) << PAGE_BITS) - 1;

// Copies a whole list at once, with all multiprocessors. It lies in host memory, as two offsets and a length for each
// piece. If `page` is not 0 they count pages, and share one word, as in PieceList.java. Reading that takes microseconds,
// so a block reads all its pieces together.
// The blocks of all launches count themselves, and the one that makes it `lastBlock` tells the host.
extern "C" __global__ void __launch_bounds__(256) listCopies(const u64* list, u64 page, u64 count, u64 each, char* target,
                                                             const char* source, u64* blocksDone, u64 lastBlock, u64* ended, u64 number) {
    __shared__ u64 words[3 * 32];
    for (u64 first = blockInGrid() * each; first < count; first += gridBlocks() * each) {
        u64 mine = 3 * smaller(each, count - first);
        for (u32 word = threadInBlock(); word < mine; word += blockThreads()) {
            words[word] = page == 0 ? list[3 * first + word] : page * (list[first + word / 3] >> word % 3 * PAGE_BITS & PAGE_MASK);
        }
        Block::sync();
        for (u64 at = 0; at < mine; at += 3) {
            copy(Block(), target + words[at], source + words[at + 1], words[at + 2]);
        }
        Block::sync();
    }
    if (threadInBlock() == 0) {
        fenceGpu();  // the block's data comes before its count, and the last block's fence carries that to the host
        if (fetchAdd(blocksDone, 1) + 1 == lastBlock) {
            fenceSystem();
            storeRelaxed(ended, number);
        }
    }
}
