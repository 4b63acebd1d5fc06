// Which threads make a call together.
#pragma once

#include <gda/platform.h>

namespace gda {

// One thread, with arguments of its own.
struct Thread {
    static constexpr bool MEETS = false;  // whether a call begins with a sync

    GDA_INLINE static u32 index() { return 0; }
    GDA_INLINE static u32 size() { return 1; }
    // Waits for the scope's threads, and returns whether all passed true.
    GDA_INLINE static bool sync(bool holds = true) { return holds; }
};

// All lanes of a warp or wavefront, with the same arguments. A block's last one may be short.
struct Warp {
    static constexpr bool MEETS = true;

    GDA_INLINE static u32 index() { return lane(); }
    GDA_INLINE static u32 size() { return u32(smaller(WARP_SIZE, blockThreads() - (threadInBlock() - lane()))); }
    GDA_INLINE static LaneMask lanes() { return ~LaneMask(0) >> (64 - size()); }

    GDA_INLINE static bool sync(bool holds = true) {
        syncLanes(lanes());
        return ballot(lanes(), !holds) == 0;
    }
};

// All lanes of a warp or wavefront, each with arguments of its own. They meet first, so that they post as one batch.
struct EachLane : Thread {
    static constexpr bool MEETS = true;

    GDA_INLINE static bool sync(bool holds = true) {
        syncLanes(Warp::lanes());
        return holds;
    }
};

// All threads of a block, with the same arguments.
struct Block {
    static constexpr bool MEETS = true;

    GDA_INLINE static u32 index() { return threadInBlock(); }
    GDA_INLINE static u32 size() { return blockThreads(); }
    GDA_INLINE static bool sync(bool holds = true) { return syncBlock(holds); }
};

namespace detail {

template <class Unit, class Scope> GDA_INLINE void copyAs(char* dest, const char* source, u64 bytes) {
    u64 me = Scope::index(), step = Scope::size();
    u64 head = smaller(bytes, -u64(dest) % sizeof(Unit));
    u64 units = (bytes - head) / sizeof(Unit);
    Unit* to = (Unit*) (dest + head);
    const Unit* from = (const Unit*) (source + head);
    u64 i = me;
    // Four loads in flight for each thread are what it takes to fill the memory system.
    GDA_ROLLED for (; sizeof(Unit) > 1 && i + 3 * step < units; i += 4 * step) {
        Unit a = from[i], b = from[i + step], c = from[i + 2 * step], d = from[i + 3 * step];
        to[i] = a, to[i + step] = b, to[i + 2 * step] = c, to[i + 3 * step] = d;
    }
    GDA_ROLLED for (; i < units; i += step) {
        to[i] = from[i];
    }
    GDA_ROLLED for (u64 edge = me, body = units * sizeof(Unit); edge < bytes - body; edge += step) {
        u64 at = edge < head ? edge : edge + body;
        dest[at] = source[at];
    }
}

struct __attribute__((may_alias)) Bytes8 {
    u64 bits;
};

struct __attribute__((may_alias)) Bytes4 {
    u32 bits;
};

// Lanes that post to one queue as one batch.
struct Batch {
    LaneMask lanes;

    GDA_INLINE u32 countBefore(LaneMask some) const { return countLanes(some & ((LaneMask(1) << lane()) - 1)); }
    GDA_INLINE bool isLast() const { return lane() == highestLane(lanes); }
    GDA_INLINE u64 fromLast(u64 value) const { return shuffle(lanes, value, highestLane(lanes)); }

    GDA_INLINE LaneMask where(bool holds) const { return ballot(lanes, holds); }

    // Returns the sum of the values of the lanes before the caller.
    GDA_INLINE u64 sumBefore(u64 value) const {
        u64 sum = 0;
        GDA_ROLLED for (LaneMask rest = lanes; rest != 0; rest &= rest - 1) {
            u64 theirs = shuffle(lanes, value, lowestLane(rest));
            sum += lowestLane(rest) < lane() ? theirs : 0;
        }
        return sum;
    }
};

// A batch of one lane, which needs no votes.
struct SingleLane {
    static constexpr LaneMask lanes = 1;

    GDA_INLINE u32 countBefore(LaneMask) const { return 0; }
    GDA_INLINE bool isLast() const { return true; }
    GDA_INLINE u64 fromLast(u64 value) const { return value; }
    GDA_INLINE LaneMask where(bool holds) const { return holds; }
};

// Sorts the lanes that are here together into batches of one queue and a most size, and lets those post in turn. Where
// lanes run in lock step that is also what keeps one from waiting for room that only its neighbour can make.
template <class Post> GDA_INLINE bool inBatches(LaneMask present, const void* queue, u32 most, Post post) {
    bool posted = false;
    GDA_ROLLED for (LaneMask waiting = present; waiting != 0;) {
        bool same = shuffle(present, u64(queue), lowestLane(waiting)) == u64(queue) && (waiting >> lane() & 1) != 0;
        Batch batch{ballot(present, same)};
        bool mine = same && batch.countBefore(batch.lanes) < most;
        batch.lanes = ballot(present, mine);
        if (mine) {
            posted = post(batch);
        }
        waiting &= ~batch.lanes;
        if (waiting != 0) {
            syncLanes(present);  // the next batch sees what this one has stored
        }
    }
    return posted;
}

}  // namespace detail

// Copies between any addresses that do not overlap. The scope's threads share the work, and do not wait for each other.
template <class Scope> GDA_INLINE void copy(Scope, void* dest, const void* source, u64 bytes) {
    u64 skew = u64(dest) ^ u64(source);
    // The edges go byte by byte, and a lone aligned word must land whole.
    if (skew % 16 == 0 && bytes >= 16) {
        detail::copyAs<Quad, Scope>((char*) dest, (const char*) source, bytes);
    } else if (skew % 8 == 0 && bytes >= 8) {
        detail::copyAs<detail::Bytes8, Scope>((char*) dest, (const char*) source, bytes);
    } else if (skew % 4 == 0) {
        detail::copyAs<detail::Bytes4, Scope>((char*) dest, (const char*) source, bytes);
    } else {
        detail::copyAs<char, Scope>((char*) dest, (const char*) source, bytes);
    }
}

}  // namespace gda
