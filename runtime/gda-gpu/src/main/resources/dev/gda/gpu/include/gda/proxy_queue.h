// The queue that writes commands into a ring in pinned host memory, for a proxy thread to post.
#pragma once

#include <gda/queue_pair.h>

namespace gda {

// The producers' side of a ring. It is in GPU memory, since a GPU has no atomics on the host's.
struct Claims {
    alignas(128) u64 claimed;
    alignas(128) CachedCount tail;
};

struct ProxyQueue {
    static constexpr bool IS_MAPPED = false;

    GDA_INLINE static bool post(QueuePair& queuePair, const Request& request, const Request& then = {}) {
        return post(queuePair, loadConstant<true>(queuePair.route), request, then);
    }

    GDA_INLINE static bool post(
            QueuePair& queuePair, const QueuePair::Route& route, const Request& request, const Request& then) {
        if (route.kind != QueueKind::PROXY || route.ringVersion != ring::VERSION) {
            return refuse(queuePair.route);
        }
        LaneMask present = activeLanes();
        if (countLanes(present) == 1) {
            bool stamped = HAS_STAMPS && request.operation == Operation::PUT_INLINE && !then.exists();
            return stamped ? postStamped(queuePair, route, request) : postBatch(detail::SingleLane(), queuePair, route, request, then);
        }
        return detail::inBatches(present, route.claims, u32(route.depth / 2), [&](detail::Batch batch) {
            return postBatch(batch, queuePair, route, request, then);
        });
    }

    GDA_COLD static bool await(QueuePair& queuePair, u64 mark) {
        const QueuePair::Route route = loadConstant<true>(queuePair.route);
        Wait wait(route.state, WaitKind::COMPLETION, route.peer);
        return queuePair.completed.await(mark, wait, [&] { return completed(route); });
    }

    GDA_INLINE static bool flush(QueuePair& queuePair) {
        const QueuePair::Route route = loadConstant<true>(queuePair.route);
        u64 mark = queuePair.mark();
        return mark <= loadAcquire(&queuePair.completed.known) || pollThenAwait(queuePair, route, mark);
    }

    // Reads the host's word once before waiting for the cached count: the proxy has mostly finished by then.
    GDA_INLINE static bool pollThenAwait(QueuePair& queuePair, const QueuePair::Route& route, u64 mark) {
        u64 seen = completed(route);
        raise(&queuePair.completed.known, seen);
        return seen >= mark || await(queuePair, mark);
    }

    GDA_INLINE static void poll(QueuePair&) {}

    // Writes all of a command but its number. Every store crosses the bus, so unused fields are left alone.
    GDA_INLINE static void write(char* command, u64 queuePair, const Request& request) {
        *(Quad*) (command + ring::REMOTE_ADDRESS) = {request.remote.address, pair(request.local.key, request.remote.key)};
        if (request.operation == Operation::PUT_INLINE) {
            *(u64*) (command + ring::INLINE) = request.value;
        } else if (fetches(request) || !request.isAtomic()) {
            *(Quad*) (command + ring::LOCAL_ADDRESS) = {request.local.address, request.bytes};
        }
        if (request.isAtomic()) {
            *(Quad*) (command + ring::OPERAND) = {request.value, request.expected};
        }
        *(u64*) (command + ring::HEADER) = header(queuePair, request);
    }

private:
    GDA_INLINE static bool fetches(const Request& request) { return request.isAtomic() && request.local.address != 0; }

    GDA_INLINE static u64 header(u64 queuePair, const Request& request) {
        u64 flags = (fetches(request) ? ring::FETCH_REQUIRED : 0) | (request.fenced ? ring::FENCE : 0);
        u64 inlined = request.operation == Operation::PUT_INLINE ? ring::INLINE_TAG << 32 | request.bytes << 40 : 0;
        return u64(request.operation) | flags << 8 | queuePair << 16 | inlined | u64(request.counter + 1) << 48;
    }

    // A lone value has no data in memory to wait for, and nobody to share a fence with: a fifth of its round trip.
    GDA_INLINE static bool postStamped(QueuePair& queuePair, const QueuePair::Route& route, const Request& request) {
        u64 sequence = claim(route, 1);
        if (sequence == 0) {
            return false;
        }
        char* command = slot(route, sequence);
        u64 stamp = sequence << 16, key = request.remote.key;
        storeStamped<false>((u64*) (command + ring::INLINE), request.value, stamp | (key & 0xffff));
        storeStamped<false>((u64*) (command + ring::STAMPED_ADDRESS), request.remote.address, stamp | key >> 16);
        storeStamped<true>((u64*) (command + ring::SEQUENCE), header(route.index, request), sequence | ring::STAMPED);
        raise(&queuePair.last, sequence);
        return true;
    }

    template <class Lanes>
    GDA_INLINE static bool postBatch(
            Lanes batch, QueuePair& queuePair, const QueuePair::Route& route, const Request& request, const Request& then) {
        detail::Sequencer sequencer(batch, then.exists());
        u64 first = batch.fromLast(batch.isLast() ? claim(route, sequencer.count) : 0);
        if (first == 0) {
            return false;
        }
        u64 sequence = first + sequencer.before;
        write(slot(route, sequence), route.index, request);
        if (then.exists()) {
            write(slot(route, sequence + 1), route.index, then);
        }
        raise(&queuePair.last, sequence + then.exists());
        // Pairs with the proxy's acquire of the numbers. It covers the fields, and the data that a put sends.
        fenceRelease();
        storeRelaxed((u64*) (slot(route, sequence) + ring::SEQUENCE), sequence);
        if (then.exists()) {
            storeRelaxed((u64*) (slot(route, sequence + 1) + ring::SEQUENCE), sequence + 1);
        }
        return true;
    }

    GDA_COLD static bool refuse(const QueuePair::Route& route) {
        return route.kind != QueueKind::PROXY ? detail::wrongQueue(route, QueueKind::PROXY)
                                              : fail(route.state, Fault::VERSION, ring::VERSION, route.ringVersion);
    }

    GDA_INLINE static u64 completed(const QueuePair::Route& route) {
        return loadAcquire((const u64*) (route.ring + ring::RING_STATES + route.index * ring::STATE_BYTES + ring::STATE_COMPLETED));
    }

    // Returns the first of so many numbers once their slots are free, or 0. A wait is only ever for smaller numbers, whose
    // threads are running already, so a ring of any size serves any number of threads.
    GDA_INLINE static u64 claim(const QueuePair::Route& route, u32 count) {
        u64 tail = loadRelaxed(&route.claims->tail.known);
        u64 last = fetchAdd(&route.claims->claimed, count) + count;
        if (tail == 0) {
            storeRelaxed(&route.state->hasPosted, u64(1));
        }
        bool free = last <= tail + route.depth
                || awaitTail(route.claims, route.ring, last - route.depth, route.state, route.peer);
        return free ? last - count + 1 : 0;
    }

    GDA_COLD static bool awaitTail(Claims* claims, const char* memory, u64 least, ContextState* state, u64 peer) {
        return claims->tail.await(least, Wait(state, WaitKind::ROOM, peer), [&] {
            return loadAcquire((const u64*) (memory + ring::RING_TAIL));
        });
    }

    GDA_INLINE static char* slot(const QueuePair::Route& route, u64 sequence) {
        return route.commands + ((sequence - 1) & (route.depth - 1)) * ring::COMMAND_BYTES;
    }
};

}  // namespace gda
