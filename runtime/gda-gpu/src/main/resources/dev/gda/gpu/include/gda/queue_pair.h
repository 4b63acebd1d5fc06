// A queue pair, as kernels see it. Each kind of queue is a type with these static functions, for any number of threads:
//
//   bool post(QueuePair&, Request, Request then = {})   starts one request or two; lanes that come together make one batch
//   bool await(QueuePair&, u64 mark)                    waits until the requests up to QueuePair::mark() have completed
//   bool flush(QueuePair&)                              the same for all that has been posted
//   void poll(QueuePair&)                               takes in completions, where only a kernel can
//
// With<Queue, OPTIONS> is a queue with the same functions, whose posts have those options. False means that the context has
// stopped. The rules of order are those of dev.gda.api.QueuePair.
#pragma once

#include <gda/scope.h>
#include <gda/wait.h>

namespace gda {

// In place of a signal or a counter.
constexpr int NONE = -1;

// Options of a post, combined with |. They count only where the kernel writes a NIC's ring, and other queues ignore them.
// Leave the doorbell to a later post, to ringDoorbell, or to a wait.
constexpr u32 DEFER_DOORBELL = 1;
// No other warp posts to this queue pair meanwhile, so the post needs no atomic and waits for no turn.
constexpr u32 NOT_THREAD_SAFE = 2;
// The caller has counted freeSlots. If the count was wrong, the post overwrites a request that is in use.
constexpr u32 SKIP_SLOT_CHECK = 4;
// Have the NIC report each request, so that counters step and slots come free one by one. Else only a batch's last is.
constexpr u32 COMPLETION_FOR_EACH = 8;

enum class Operation : u32 {
    NOTHING = 0,
    PUT = ring::PUT,
    PUT_INLINE = ring::PUT_INLINE,
    GET = ring::GET,
    ADD = ring::ADD,
    COMPARE_SWAP = ring::COMPARE_SWAP,
    SEND = ring::SEND,  // only the NICs' entry writers take it
};

// A registered address with its key, in host order.
struct KeyedAddress {
    u64 address;
    u32 key;
};

struct Request {
    Operation operation = Operation::NOTHING;
    KeyedAddress local = {};  // an atomic without one fetches nothing
    KeyedAddress remote = {};
    u64 bytes = 0;
    u64 value = 0;  // up to 8 inline bytes, or what an atomic adds or stores
    u64 expected = 0;
    bool fenced = false;  // start only after earlier gets and atomics
    int counter = NONE;   // steps on completion

    // A put or a get moves at least one byte.
    GDA_INLINE static Request put(KeyedAddress local, KeyedAddress remote, u64 bytes) { return {Operation::PUT, local, remote, bytes}; }
    GDA_INLINE static Request get(KeyedAddress local, KeyedAddress remote, u64 bytes) { return {Operation::GET, local, remote, bytes}; }

    GDA_INLINE static Request putValue(u64 value, KeyedAddress remote, u32 bytes = 8) {
        return {Operation::PUT_INLINE, {}, remote, bytes, value};
    }

    GDA_INLINE static Request atomicAdd(KeyedAddress remote, u64 value, KeyedAddress result = {}) {
        return {Operation::ADD, result, remote, 8, value};
    }

    GDA_INLINE static Request atomicCompareSwap(KeyedAddress remote, u64 expected, u64 value, KeyedAddress result = {}) {
        return {Operation::COMPARE_SWAP, result, remote, 8, value, expected};
    }

    GDA_INLINE bool exists() const { return operation != Operation::NOTHING; }
    GDA_INLINE bool isAtomic() const { return operation == Operation::ADD || operation == Operation::COMPARE_SWAP; }
};

// Requests in memory, as out-of-line functions take them: in registers they would stay there through every nested call.
struct Requests {
    Request both[2];
};

// A NIC family's header gives its own, higher number as KIND, where the host finds it.
enum class QueueKind : u64 { MAPPED = 1, PROXY };

struct Claims;
struct Nic;

// In GPU memory. The host writes the route.
struct QueuePair {
    struct Route {
        QueueKind kind;
        u64 peer;
        ContextState* state;
        u64 depth;  // the most requests in the ring at once
        u64* counters;
        Nic* nic;
        Claims* claims;  // this and the rest: a command ring, which queue pairs share
        char* ring;
        char* commands;
        u64 index;
        u64 ringVersion;
        u64 unused;
    } route;

    u64 last;
    CachedCount completed;
    u64 unused;

    // Stands for all that has been posted so far.
    GDA_INLINE u64 mark() const { return loadRelaxed(&last); }
};

namespace detail {

template <class Queue, u32 OPTIONS> struct WithOptions {
    using Type = Queue;
};

// Shares out consecutive numbers among the requests of a batch.
struct Sequencer {
    u32 before, count;

    template <class Lanes> GDA_INLINE Sequencer(Lanes batch, bool two) {
        LaneMask doubles = batch.where(two);
        before = batch.countBefore(batch.lanes) + batch.countBefore(doubles);
        count = countLanes(batch.lanes) + countLanes(doubles);
    }
};

GDA_INLINE bool wrongQueue(const QueuePair::Route& route, QueueKind compiled) {
    return fail(route.state, Fault::WRONG_QUEUE, route.peer, u64(route.kind), u64(compiled));
}

}  // namespace detail

template <class Queue, u32 OPTIONS> using With = typename detail::WithOptions<Queue, OPTIONS>::Type;

}  // namespace gda
