// What the queues that write a NIC's own ring share. A family's format adds the bytes of its entries, its doorbell, and
// the reading of its completions. Every request takes the same room, so that its number gives its place.
#pragma once

#include <gda/queue_pair.h>

namespace gda {

// As dev.gda.ring.Ring, mapped for the GPU.
struct NicRing {
    char* entries;
    u64 depth;
    u64 stride;
    u64 id;
    u64* doorbell;
    u32* record;
    u64 start;

    // Positions count entries and do not wrap.
    GDA_INLINE u32 slot(u64 position) const { return u32(position - position / depth * depth); }
    GDA_INLINE u32 lap(u64 position) const { return u32(position / depth) & 1; }
    GDA_INLINE char* at(u64 position) const { return entries + slot(position) * stride; }
    GDA_INLINE bool isCollapsed() const { return depth == 1; }

    // Copies inline data to so many bytes past the start of an entry, round the ring's end if need be.
    GDA_INLINE void copyInline(u64 position, u64 skipped, const char* data, u64 bytes) const {
        u64 size = depth * stride;
        GDA_ROLLED for (u64 i = 0, to = (slot(position) * stride + skipped) % size; i < bytes; i++, to = to + 1 == size ? 0 : to + 1) {
            entries[to] = data[i];
        }
    }
};

// In GPU memory. The host writes all before rung.
struct Nic {
    QueueKind kind;
    NicRing send;
    NicRing completions;
    u64 largestMessage;
    KeyedAddress discard;  // where unwanted results of atomics go
    u64* counterOfRequest;
    u64* table;  // this and the next two: as in dev.gda.ring.SendSide, for the family's own use
    u64 tableBytes;
    u64 parameters[6];

    u64 rung;      // how many requests the doorbell has announced
    u64 done;      // how many have completed
    u64 consumed;  // how many completion entries have been passed
};

// A request, with what only a NIC's entry has.
struct Wqe {
    Request request;
    bool signalled = false;
    const char* data = nullptr;  // inline bytes, in place of Request::value
    u32 immediate = 0;

    GDA_INLINE bool isInline() const { return request.operation == Operation::PUT_INLINE || data != nullptr; }
};

// What a poll of the completion queue found.
struct Completion {
    enum State { NOT_YET, SUCCESS, FAILURE } state;
    u64 done;  // on success: how many requests have completed
    u32 code;  // on failure: the family's own, or one of these

    static constexpr u32 UNEXPECTED = 0x100;
    static constexpr u32 CARRIES_PAYLOAD = 0x101;
};

template <class Format> struct NicQueue {
    static constexpr bool IS_MAPPED = false;

    GDA_INLINE static bool post(QueuePair& queuePair, const Request& request, const Request& then = {}) {
        Requests requests{{request, then}};
        return post(queuePair, requests);
    }

    // Uses the requests up. Only the first may be longer than the NIC's largest message.
    GDA_COLD static bool post(QueuePair& queuePair, Requests& requests) {
        if (!Format::serves(queuePair.route.kind)) {
            return detail::wrongQueue(queuePair.route, Format::KIND);
        }
        Request& request = requests.both[0];
        const int counter = request.counter;
        GDA_ROLLED for (u64 rest = request.bytes, most = queuePair.route.nic->largestMessage;; rest -= most) {
            bool last = rest <= most;
            request.bytes = last ? rest : most;
            request.counter = last ? counter : NONE;
            bool posted = postBatch(queuePair, requests, last && requests.both[1].exists());
            if (last || !posted) {
                return posted;
            }
            request.local.address += most;
            request.remote.address += most;
        }
    }

    GDA_COLD static bool await(QueuePair& queuePair, u64 mark) {
        Wait wait(queuePair.route.state, WaitKind::COMPLETION, queuePair.route.peer);
        return queuePair.completed.await(mark, wait, [&] { return reap(queuePair); });
    }

    GDA_INLINE static bool flush(QueuePair& queuePair) { return await(queuePair, queuePair.mark()); }

    GDA_COLD static void poll(QueuePair& queuePair) {
        if (Format::serves(queuePair.route.kind) && loadRelaxed(&queuePair.completed.known) < queuePair.mark()
                && queuePair.completed.tryLock()) {
            raise(&queuePair.completed.known, reap(queuePair));
            queuePair.completed.unlock();
        }
    }

private:
    GDA_INLINE static bool postBatch(QueuePair& queuePair, const Requests& requests, bool two) {
        const QueuePair::Route& route = queuePair.route;
        Nic& nic = *route.nic;
        return detail::inBatches(activeLanes(), &queuePair, u32(route.depth / 2), [&](detail::Batch batch) {
            detail::Sequencer sequencer(batch, two);
            u64 end = batch.fromLast(batch.isLast() ? claim(queuePair, sequencer.count) : 0);
            if (end == 0) {
                return false;
            }
            u64 first = end - sequencer.count, number = first + sequencer.before, lastWqe = 0;
            GDA_ROLLED for (u32 i = 0; i <= u32(two); i++) {
                // Only a batch's last request is reported: completions come in order.
                lastWqe = write(route, number + i, requests.both[i], number + i + 1 == end);
            }
            fenceSystem();  // the entries, and the data that they send, come before the doorbell
            syncLanes(batch.lanes);
            if (!batch.fromLast(batch.isLast() && awaitTurn(route, first))) {
                return false;
            }
            Format::beforeDoorbell(nic, batch, number, requests.both[0].bytes, two ? requests.both[1].bytes : 0);
            if (batch.isLast()) {
                Format::ring(nic, nic.send.start + end * Format::entries(nic), lastWqe);
                // Release, or the next batch's doorbell could be overtaken by this older one.
                storeRelease(&nic.rung, end);
            }
            return true;
        });
    }

    GDA_COLD static u64 write(const QueuePair::Route& route, u64 number, const Request& request, bool signalled) {
        const Nic& nic = *route.nic;
        storeRelaxed(nic.counterOfRequest + number % route.depth, u64(request.counter + 1));
        Wqe entry{request, signalled};
        if (request.isAtomic() && request.local.address == 0) {
            entry.request.local = nic.discard;
        }
        return Format::write(nic, nic.send.start + number * Format::entries(nic), entry);
    }

    // Returns the count of requests up to these, once there is room for them, or 0.
    GDA_INLINE static u64 claim(QueuePair& queuePair, u32 count) {
        storeRelaxed(&queuePair.route.state->hasPosted, u64(1));
        u64 end = fetchAdd(&queuePair.last, count) + count;
        return end <= queuePair.route.depth || await(queuePair, end - queuePair.route.depth) ? end : 0;
    }

    // A doorbell announces everything before it too, so batches ring in the order of their claims.
    GDA_INLINE static bool awaitTurn(const QueuePair::Route& route, u64 first) {
        GDA_ROLLED for (Wait wait(route.state, WaitKind::ROOM, route.peer); loadAcquire(&route.nic->rung) != first;) {
            if (!wait.keepWaiting()) {
                return false;
            }
        }
        return true;
    }

    // With the cached count locked: reads new completions, and returns how many requests are done.
    GDA_COLD static u64 reap(QueuePair& queuePair) {
        const QueuePair::Route& route = queuePair.route;
        Nic& nic = *route.nic;
        fenceGpu();  // pairs with the last fence of the reaper before
        const u64 before = loadRelaxed(&nic.done), passed = loadRelaxed(&nic.consumed);
        u64 done = before, consumed = passed;
        do {
            Completion found = Format::read(nic, nic.completions.start + consumed, done);
            bool fits = found.done <= smaller(queuePair.mark(), before + route.depth);
            if (found.state == Completion::FAILURE
                    || (found.state == Completion::SUCCESS && !fits && !nic.completions.isCollapsed())) {
                u32 code = found.state == Completion::FAILURE ? found.code : Completion::UNEXPECTED;
                fail(route.state, Fault::NIC, route.peer, u64(route.kind), code);
            }
            if (found.state != Completion::SUCCESS || !fits) {
                break;
            }
            done = found.done;
        } while (!nic.completions.isCollapsed() && ++consumed != 0);
        if (done == before && consumed == passed) {
            return done;
        }
        GDA_ROLLED for (u64 number = before; number < done; number++) {
            if (u64 counter = loadRelaxed(nic.counterOfRequest + number % route.depth)) {
                fetchAdd(route.counters + counter - 1, 1);
            }
        }
        if (consumed != passed) {
            Format::acknowledge(nic, nic.completions.start + consumed);
        }
        storeRelaxed(&nic.done, done);
        storeRelaxed(&nic.consumed, consumed);
        fenceSystem();  // the NIC learns of the free completion entries before any request that may need them
        return done;
    }
};

}  // namespace gda
