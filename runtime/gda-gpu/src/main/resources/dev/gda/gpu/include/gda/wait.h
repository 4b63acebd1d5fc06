// How waits end, and how a kernel tells the host what went wrong. KernelFaults.java has the messages.
#pragma once

#include <gda/ring_layout.h>

namespace gda {

enum class Fault : u32 {
    VERSION = 1,
    TIMEOUT,
    NO_SUCH,
    OUT_OF_RANGE,
    MISALIGNED,
    READ_ONLY,
    WRONG_QUEUE,
    NIC,
    NOT_SYMMETRIC,
    BAD_TEAM,
    FOREIGN_WINDOW,
};

// What a wait was for, or what a bad index was meant to name.
enum class WaitKind : u32 { RANK, SIGNAL, COUNTER, BARRIER, ROOM, COMPLETION, WORD, CONDITION, BITS, BYTES, MEMBER };

constexpr u32 WHICH_BITS = 56;

// In pinned host memory.
struct HostReport {
    u64 abort;
    u64 fault;
    u64 details[3];
    u64 waitedNanos;  // of some wait that is going on
    u64 waitingFor;   // its WaitKind above WHICH_BITS, and which one below
    u64 hasValues;    // whether the wait that timed out has left the next two
    u64 seen;
    u64 wanted;
};

struct RingAddresses {
    const char* memory;
    const u64* counters;
};

// In GPU memory, one for each context. This and HostReport keep their layout in every version.
struct ContextState {
    u64 stopped;
    u64 lastHostPoll;
    u64 timeoutNanos;
    HostReport* report;
    u64 ringCount;
    const RingAddresses* rings;
    u64 hasPosted;  // until then, a quiet has no queue pair to look at
};

// Stops the context for good, and reports why unless it has stopped before. Returns false.
GDA_COLD bool fail(ContextState* state, Fault fault, u64 first = 0, u64 second = 0, u64 third = 0) {
    if (compareSwap(&state->stopped, 0, 1) == 0) {
        HostReport* report = state->report;
        report->details[0] = first;
        report->details[1] = second;
        report->details[2] = third;
        storeRelease(&report->fault, u64(fault));
    }
    return false;
}

// Adds the values to the report, if it is of this wait's timeout. Returns false.
GDA_COLD bool noteValues(ContextState* state, WaitKind what, u64 which, u64 seen, u64 wanted) {
    HostReport* report = state->report;
    if (loadAcquire(&report->fault) == u64(Fault::TIMEOUT) && report->details[0] == u64(what) && report->details[1] == which) {
        report->seen = seen;
        report->wanted = wanted;
        storeRelease(&report->hasValues, u64(1));
    }
    return false;
}

// The state of one spin loop:  for (Wait wait(state, ...); !done();) { if (!wait.keepWaiting()) return false; }
class Wait {
public:
    GDA_INLINE Wait(ContextState* state, WaitKind what, u64 which) : state(state), which(which), what(what) {}

    // Returns false if the context has stopped, or stops it if the wait has timed out.
    GDA_INLINE bool keepWaiting() {
        relax();
        return ++spins % SPINS_PER_POLL != 0 || (since = poll(state, since, what, which)) != 0;
    }

    // True now and then in a long wait: the time for checks that are too slow for every spin.
    GDA_INLINE bool isLong() const { return spins % (8 * SPINS_PER_POLL) == 8 * SPINS_PER_POLL - 1; }

    // Returns when the wait began, or 0 to end it.
    GDA_COLD static u64 poll(ContextState* state, u64 since, WaitKind what, u64 which) {
        if (loadRelaxed(&state->stopped) != 0) {
            return 0;
        }
        u64 now = nanos() | 1, last = loadRelaxed(&state->lastHostPoll);
        // One thread polls for all: thousands reading host memory would crowd the commands off the bus.
        bool due = i64(now - last) > NANOS_PER_HOST_POLL || i64(last - now) > NANOS_PER_HOST_POLL;
        if (due && compareSwap(&state->lastHostPoll, last, now) == last) {
            storeRelaxed(&state->report->waitingFor, u64(what) << WHICH_BITS | which);
            storeRelaxed(&state->report->waitedNanos, since == 0 ? 0 : now - since);
            if (hostHasStopped(state)) {
                storeRelaxed(&state->stopped, u64(1));
                return 0;
            }
        }
        if (since != 0 && state->timeoutNanos != 0 && i64(now - since) > i64(state->timeoutNanos)) {
            return fail(state, Fault::TIMEOUT, u64(what), which, now - since);
        }
        return since != 0 ? since : now;
    }

private:
    static constexpr u32 SPINS_PER_POLL = 32;
    static constexpr i64 NANOS_PER_HOST_POLL = 1000000;

    GDA_INLINE static bool hostHasStopped(ContextState* state) {
        u64 stop = loadRelaxed(&state->report->abort);
        GDA_ROLLED for (u64 i = 0; i < state->ringCount; i++) {
            const char* memory = state->rings[i].memory;
            stop |= loadRelaxed((const u64*) (memory + ring::RING_ABORT));
            stop |= loadRelaxed((const u64*) (memory + ring::RING_ERROR));
        }
        return stop != 0;
    }

    ContextState* state;
    u64 which;
    WaitKind what;
    u32 spins = 0;
    u64 since = 0;
};

// A count that is slow to read at its source. One waiter at a time polls it there, and the others read this copy.
struct CachedCount {
    u64 known;
    u64 busy;

    GDA_INLINE bool tryLock() { return loadRelaxed(&busy) == 0 && compareSwap(&busy, 0, 1) == 0; }
    GDA_INLINE void unlock() { storeRelaxed(&busy, u64(0)); }

    // The copy needs no release: what the count vouches for was written by the host or a NIC, and had landed before it.
    template <class Read> GDA_INLINE bool await(u64 least, Wait wait, Read read) {
        bool alive = true;
        u64 taken = loadRelaxed(&busy);  // in flight together with the next
        GDA_ROLLED for (u64 seen = loadAcquire(&known); seen < least && alive;) {
            if (taken == 0 && compareSwap(&busy, 0, 1) == 0) {
                do {
                    raise(&known, seen = read());
                } while (seen < least && (alive = wait.keepWaiting()));
                unlock();
            } else {
                backOff();
                alive = wait.keepWaiting();
                taken = loadRelaxed(&busy);
                seen = loadAcquire(&known);
            }
        }
        return alive;
    }
};

}  // namespace gda
