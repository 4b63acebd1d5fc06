// The queue that writes commands into a ring in pinned host memory, for a proxy thread to post.
#pragma once

#include <gda/queue_pair.h>

namespace gda {

// The producers' side of a ring. It is in GPU memory, since a GPU has no atomics on the host's.
struct Claims {
    alignas(128) u64 claimed;
    alignas(128) Mirror tail;
};

struct ProxyQueue {
    static constexpr bool IS_MAPPED = false;

    GDA_INLINE static bool post(QueuePair& queuePair, const Request& request, const Request& then = {}) {
        const QueuePair::Route route = loadConstant(queuePair.route);
        if (route.kind != QueueKind::PROXY || route.ringVersion != ring::VERSION) {
            return route.kind != QueueKind::PROXY ? detail::wrongQueue(route, QueueKind::PROXY)
                                                  : fail(route.watch, Fault::VERSION, ring::VERSION, route.ringVersion);
        }
        return detail::inBatches(route.claims, u32(route.depth / 2), [&](detail::Batch batch) {
            detail::Numbering numbering(batch, then.exists());
            u64 first = batch.fromLast(batch.isLast() ? claim(route, numbering.count) : 0);
            if (first == 0) {
                return false;
            }
            u64 sequence = first + numbering.before;
            write(slot(route, sequence), route.index, request);
            if (then.exists()) {
                write(slot(route, sequence + 1), route.index, then);
            }
            raise(&queuePair.last, sequence + then.exists());
            // Pairs with the proxy's acquire of the numbers. It covers the fields, and the data that a put sends.
            fenceSystem();
            storeRelaxed((u64*) (slot(route, sequence) + ring::SEQUENCE), sequence);
            if (then.exists()) {
                storeRelaxed((u64*) (slot(route, sequence + 1) + ring::SEQUENCE), sequence + 1);
            }
            return true;
        });
    }

    GDA_INLINE static bool await(QueuePair& queuePair, u64 mark) {
        const QueuePair::Route route = loadConstant(queuePair.route);
        const char* state = route.ring + ring::RING_STATES + route.index * ring::STATE_BYTES;
        return queuePair.completed.await(mark, Wait(route.watch, Thing::COMPLETION, route.peer), [&] {
            return loadAcquire((const u64*) (state + ring::STATE_COMPLETED));
        });
    }

    GDA_INLINE static void poll(QueuePair&) {}

    // Writes all of a command but its number. Every store crosses the bus, so unused fields are left alone.
    GDA_INLINE static void write(char* command, u64 queuePair, const Request& request) {
        bool fetches = request.isAtomic() && request.local.address != 0;
        u64 flags = (fetches ? ring::FETCH_REQUIRED : 0) | (request.fenced ? ring::FENCE : 0);
        u64 header = u64(request.operation) | flags << 8 | queuePair << 16 | u64(request.counter + 1) << 48;
        *(Quad*) (command + ring::REMOTE_ADDRESS) = {request.remote.address, pair(request.local.key, request.remote.key)};
        if (request.operation == Operation::PUT_INLINE) {
            header |= ring::INLINE_TAG << 32 | request.bytes << 40;
            *(u64*) (command + ring::INLINE) = request.value;
        } else if (fetches || !request.isAtomic()) {
            *(Quad*) (command + ring::LOCAL_ADDRESS) = {request.local.address, request.bytes};
        }
        if (request.isAtomic()) {
            *(Quad*) (command + ring::OPERAND) = {request.value, request.expected};
        }
        *(u64*) (command + ring::HEADER) = header;
    }

private:
    // Returns the first of so many numbers once their slots are free, or 0. A wait is only ever for smaller numbers, whose
    // threads are running already, so a ring of any size serves any number of threads.
    GDA_INLINE static u64 claim(const QueuePair::Route& route, u32 count) {
        u64 tail = loadRelaxed(&route.claims->tail.known);
        u64 last = fetchAdd(&route.claims->claimed, count) + count;
        if (tail == 0) {
            storeRelaxed(&route.watch->hasPosted, u64(1));
        }
        bool free = last <= tail + route.depth
                || awaitTail(route.claims, route.ring, last - route.depth, route.watch, route.peer);
        return free ? last - count + 1 : 0;
    }

    GDA_COLD static bool awaitTail(Claims* claims, const char* memory, u64 least, Watch* watch, u64 peer) {
        return claims->tail.await(least, Wait(watch, Thing::ROOM, peer), [&] {
            return loadAcquire((const u64*) (memory + ring::RING_TAIL));
        });
    }

    GDA_INLINE static char* slot(const QueuePair::Route& route, u64 sequence) {
        return route.commands + ((sequence - 1) & (route.depth - 1)) * ring::COMMAND_BYTES;
    }
};

}  // namespace gda
