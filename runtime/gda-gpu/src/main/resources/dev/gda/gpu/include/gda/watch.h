// How waits end, and how a kernel tells the host what went wrong. KernelFault.java words the messages.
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
    UNREACHABLE,
    WRONG_QUEUE,
    NIC,
    NOT_SYMMETRIC,
    BAD_TEAM,
};

// What a wait was for, or what there is none of.
enum class Thing : u32 { RANK, SIGNAL, COUNTER, BARRIER, ROOM, COMPLETION, WORD, CONDITION, BITS, BYTES, MEMBER };

// In pinned host memory.
struct Report {
    u64 abort;
    u64 fault;
    u64 details[3];
    u64 waitedNanos;  // of some wait that is going on
    u64 waitingFor;   // its Thing in the top byte, and which one below
    u64 hasValues;    // whether the wait that timed out has left the next two
    u64 seen;
    u64 wanted;
};

struct RingAddresses {
    const char* memory;
    const u64* counters;
};

// In GPU memory, one for each context. This and Report keep their layout in every version.
struct Watch {
    u64 stopped;
    u64 lastLook;
    u64 timeoutNanos;
    Report* report;
    u64 ringCount;
    const RingAddresses* rings;
    u64 hasPosted;  // until then, a quiet has no queue pair to look at
};

// Stops the context for good, and reports why unless it has stopped before. Returns false.
GDA_COLD bool fail(Watch* watch, Fault fault, u64 first = 0, u64 second = 0, u64 third = 0) {
    if (compareSwap(&watch->stopped, 0, 1) == 0) {
        Report* report = watch->report;
        report->details[0] = first;
        report->details[1] = second;
        report->details[2] = third;
        storeRelease(&report->fault, u64(fault));
    }
    return false;
}

// Adds the values to the report, if it is of this wait's timeout. Returns false.
GDA_COLD bool noteValues(Watch* watch, Thing what, u64 which, u64 seen, u64 wanted) {
    Report* report = watch->report;
    if (loadAcquire(&report->fault) == u64(Fault::TIMEOUT) && report->details[0] == u64(what) && report->details[1] == which) {
        report->seen = seen;
        report->wanted = wanted;
        storeRelease(&report->hasValues, u64(1));
    }
    return false;
}

// The state of one spin loop:  for (Wait wait(watch, ...); !done();) { if (!wait.goOn()) return false; }
class Wait {
public:
    GDA_INLINE Wait(Watch* watch, Thing what, u64 which) : watch(watch), which(which), what(what) {}

    // Returns false if the context has stopped, or stops it if the wait has timed out.
    GDA_INLINE bool goOn() {
        relax();
        return ++spins % SPINS_PER_LOOK != 0 || (since = look(watch, since, what, which)) != 0;
    }

    // True now and then in a long wait: the time for checks that are too slow for every spin.
    GDA_INLINE bool isLong() const { return spins % (8 * SPINS_PER_LOOK) == 8 * SPINS_PER_LOOK - 1; }

private:
    static constexpr u32 SPINS_PER_LOOK = 32;
    static constexpr i64 NANOS_PER_HOST_LOOK = 1000000;

    // Returns when the wait began, or 0 to end it.
    GDA_COLD static u64 look(Watch* watch, u64 since, Thing what, u64 which) {
        if (loadRelaxed(&watch->stopped) != 0) {
            return 0;
        }
        u64 now = nanos() | 1, last = loadRelaxed(&watch->lastLook);
        // One thread looks for all: thousands reading host memory would crowd the commands off the bus.
        bool due = i64(now - last) > NANOS_PER_HOST_LOOK || i64(last - now) > NANOS_PER_HOST_LOOK;
        if (due && compareSwap(&watch->lastLook, last, now) == last) {
            storeRelaxed(&watch->report->waitingFor, u64(what) << 56 | which);
            storeRelaxed(&watch->report->waitedNanos, since == 0 ? 0 : now - since);
            if (hostSaysStop(watch)) {
                storeRelaxed(&watch->stopped, u64(1));
                return 0;
            }
        }
        if (since != 0 && watch->timeoutNanos != 0 && i64(now - since) > i64(watch->timeoutNanos)) {
            return fail(watch, Fault::TIMEOUT, u64(what), which, now - since);
        }
        return since != 0 ? since : now;
    }

    GDA_INLINE static bool hostSaysStop(Watch* watch) {
        u64 stop = loadRelaxed(&watch->report->abort);
        GDA_ROLLED for (u64 i = 0; i < watch->ringCount; i++) {
            const char* memory = watch->rings[i].memory;
            stop |= loadRelaxed((const u64*) (memory + ring::RING_ABORT));
            stop |= loadRelaxed((const u64*) (memory + ring::RING_ERROR));
        }
        return stop != 0;
    }

    Watch* watch;
    u64 which;
    Thing what;
    u32 spins = 0;
    u64 since = 0;
};

// A count that is dear to read at its source. One waiter at a time follows it there, and the others read this copy.
struct Mirror {
    u64 known;
    u64 busy;

    GDA_INLINE bool tryTake() { return loadRelaxed(&busy) == 0 && compareSwap(&busy, 0, 1) == 0; }
    GDA_INLINE void giveBack() { storeRelaxed(&busy, u64(0)); }

    // The copy needs no release: what the count vouches for was written by the host or a NIC, and had landed before it.
    template <class Read> GDA_INLINE bool await(u64 least, Wait wait, Read read) {
        bool alive = true;
        u64 taken = loadRelaxed(&busy);  // in flight together with the next
        GDA_ROLLED for (u64 seen = loadAcquire(&known); seen < least && alive;) {
            if (taken == 0 && compareSwap(&busy, 0, 1) == 0) {
                do {
                    raise(&known, seen = read());
                } while (seen < least && (alive = wait.goOn()));
                giveBack();
            } else {
                backOff();
                alive = wait.goOn();
                taken = loadRelaxed(&busy);
                seen = loadAcquire(&known);
            }
        }
        return alive;
    }
};

}  // namespace gda
