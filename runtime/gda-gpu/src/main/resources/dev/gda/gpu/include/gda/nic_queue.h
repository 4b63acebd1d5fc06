// What the queues that write a NIC's own ring share. A family's format adds the bytes of its entries, its doorbell, and
// the reading of its completions. Every request takes the same room, so that its number gives its place.
#pragma once

#include <gda/queue_pair.h>

namespace gda {

// In GPU memory, one for each doorbell register. Stores from two warps to one register can merge, which loses a doorbell.
struct Register {
    u64 isShared;  // whether several rings have it. The host sets that before the second is used.
    u64 taken;

    // The step must not wait. It runs inside the loop, or lanes in lock step would wait for each other.
    template <class Step> GDA_INLINE void locked(Step step) {
        GDA_ROLLED for (bool done = false; !done;) {
            if (compareSwap(&taken, 0, 1) == 0) {
                fenceGpu();
                step();
                storeRelease(&taken, u64(0));  // the doorbell has left before the next one is stored
                done = true;
            } else {
                backOff();
            }
        }
    }
};

namespace detail {

// A GPU takes a hundred instructions to divide, and most depths are powers of two.
GDA_INLINE u64 lapsOf(u64 number, u64 depth) { return (depth & (depth - 1)) == 0 ? number >> lowestBit(depth) : number / depth; }
GDA_INLINE u32 slotOf(u64 number, u64 depth) { return u32(number) - u32(lapsOf(number, depth)) * u32(depth); }

}  // namespace detail

// As dev.gda.ring.Ring, mapped for the GPU.
struct NicRing {
    char* entries;
    u64 depth;
    u64 stride;
    u64 id;
    u64* doorbell;
    u32* record;
    u64 start;
    Register* shared;  // null without a doorbell

    // Positions count entries and do not wrap.
    GDA_INLINE u32 slot(u64 position) const { return detail::slotOf(position, depth); }
    GDA_INLINE u32 lap(u64 position) const { return u32(detail::lapsOf(position, depth)) & 1; }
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

// In GPU memory. The host writes all before turn.
struct alignas(16) Nic {
    QueueKind kind;
    NicRing send;
    NicRing completions;
    u64 largestMessage;
    KeyedAddress discard;  // where unwanted results of atomics go
    u64* counterOfRequest;
    u64* doorbellOfRequest;  // what write returned, for the last request of a deferred batch
    u64* table;  // this and the next two: as in dev.gda.ring.SendSide, for the family's own use
    u64 tableBytes;
    u64 parameters[6];

    u64 turn;      // twice the count of requests that are written, plus 1 if the doorbell of the last was deferred
    u64 rung;      // how many the latest doorbell under the register's lock announced
    u64 counts;    // whether any request has named a counter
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

namespace detail {

// What does not depend on a post's options, so that a kernel has one copy of it.
template <class Format> struct NicState {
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

    // A poster that follows a deferred one takes the lock too, so no older doorbell can come after its own.
    GDA_COLD static void ringDeferred(const QueuePair::Route& route) {
        Nic& nic = *route.nic;
        u64 seen = loadRelaxed(&nic.turn);
        if (seen % 2 == 0 || loadRelaxed(&nic.rung) >= seen / 2) {
            return;
        }
        nic.send.shared->locked([&] {
            u64 turn = loadAcquire(&nic.turn), end = turn / 2;
            if (turn % 2 != 0 && loadRelaxed(&nic.rung) < end) {
                ring(nic, end, loadRelaxed(nic.doorbellOfRequest + slotOf(end - 1, route.depth)));
                storeRelaxed(&nic.rung, end);
            }
        });
    }

protected:
    GDA_INLINE static void ring(const Nic& nic, u64 end, u64 lastWqe) {
        Format::ring(nic, nic.send.start + end * Format::entries(nic), lastWqe);
    }

    GDA_COLD static void ringLocked(Nic& nic, u64 end, u64 lastWqe) {
        nic.send.shared->locked([&] {
            ring(nic, end, lastWqe);
            storeRelaxed(&nic.rung, end);
        });
    }

    // Writes one request or two, and returns what the format did for the last.
    GDA_INLINE static u64 write(Nic* shared, u64 depth, u64 number, const Requests& requests, bool two, u64 firstSignalled) {
        const Nic nic = loadConstant<true>(*shared);  // one wait for memory; only what never changes is used
        u64 lastWqe = 0;
        GDA_ROLLED for (u32 i = 0; i <= u32(two); i++, number++) {
            Wqe entry{requests.both[i], number >= firstSignalled};
            if (entry.request.counter != NONE) {
                storeRelaxed(&shared->counts, u64(1));
            }
            storeRelaxed(nic.counterOfRequest + slotOf(number, depth), u64(entry.request.counter + 1));
            if (entry.request.isAtomic() && entry.request.local.address == 0) {
                entry.request.local = nic.discard;
            }
            lastWqe = Format::write(nic, nic.send.start + number * Format::entries(nic), entry);
        }
        return lastWqe;
    }

private:
    // Each look at an entry may cross the bus. A success vouches for all entries before it, so a long queue is searched.
    GDA_INLINE static void skipAhead(const Nic& nic, u64 posted, u64& done, u64& consumed) {
        GDA_ROLLED for (u64 step = (posted - done) / 2; step >= 2; step /= 2) {
            Completion found = Format::read(nic, nic.completions.start + consumed + step, done);
            if (found.state == Completion::SUCCESS && found.done > done && found.done <= posted) {
                done = found.done;
                consumed += step;
            }
        }
    }

    // With the cached count locked: reads new completions, and returns how many requests are done.
    GDA_COLD static u64 reap(QueuePair& queuePair) {
        const QueuePair::Route& route = queuePair.route;
        Nic& nic = *route.nic;
        ringDeferred(route);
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
            if (!nic.completions.isCollapsed() && consumed == passed + 1) {
                skipAhead(nic, smaller(queuePair.mark(), before + route.depth), done, consumed);
            }
        } while (!nic.completions.isCollapsed() && ++consumed != 0);
        if (done == before && consumed == passed) {
            return done;
        }
        GDA_ROLLED for (u64 number = loadRelaxed(&nic.counts) != 0 ? before : done; number < done; number++) {
            if (u64 counter = loadRelaxed(nic.counterOfRequest + slotOf(number, route.depth))) {
                fetchAdd(route.counters + counter - 1, 1);
            }
        }
        if (consumed != passed) {
            auto acknowledge = [&] { Format::acknowledge(nic, nic.completions.start + consumed); };
            Register* shared = nic.completions.shared;
            shared != nullptr && loadRelaxed(&shared->isShared) != 0 ? shared->locked(acknowledge) : acknowledge();
        }
        storeRelaxed(&nic.done, done);
        storeRelaxed(&nic.consumed, consumed);
        fenceSystem();  // the NIC learns of the free completion entries before any request that may need them
        return done;
    }
};

}  // namespace detail

template <class Format, u32 OPTIONS = 0> struct NicQueue : detail::NicState<Format> {
    static_assert(OPTIONS < 2 * COMPLETION_FOR_EACH, "combine the options of queue_pair.h");
    static constexpr bool IS_MAPPED = false;

    GDA_INLINE static bool post(QueuePair& queuePair, const Request& request, const Request& then = {}) {
        Requests requests{{request, then}};
        return post(queuePair, requests);
    }

    // Uses the requests up. Only the first may be longer than the NIC's largest message.
    GDA_COLD static bool post(QueuePair& queuePair, Requests& requests) {
        const QueuePair::Route route = loadConstant<true>(queuePair.route);
        if (!Format::serves(route.kind)) {
            return detail::wrongQueue(queuePair.route, Format::KIND);
        }
        Request& request = requests.both[0];
        const int counter = request.counter;
        GDA_ROLLED for (u64 rest = request.bytes, most = route.nic->largestMessage;; rest -= most) {
            bool last = rest <= most;
            request.bytes = last ? rest : most;
            request.counter = last ? counter : NONE;
            bool posted = postBatch(queuePair, route, requests, last && requests.both[1].exists());
            if (last || !posted) {
                return posted;
            }
            request.local.address += most;
            request.remote.address += most;
        }
    }

private:
    using State = detail::NicState<Format>;

    GDA_INLINE static constexpr bool has(u32 option) { return (OPTIONS & option) != 0; }

    GDA_INLINE static bool postBatch(QueuePair& queuePair, const QueuePair::Route& route, const Requests& requests, bool two) {
        Nic& nic = *route.nic;
        return detail::inBatches(activeLanes(), &queuePair, u32(route.depth / 2), [&](detail::Batch batch) {
            detail::Sequencer sequencer(batch, two);
            u64 end = 0, turn = 0;
            bool isShared = false;
            if (batch.isLast()) {
                // These are in flight together. Mostly it is this batch's turn already, and the NIC has room.
                u64 done = loadRelaxed(&queuePair.completed.known);
                end = claim(queuePair, route, sequencer.count);
                isShared = !has(DEFER_DOORBELL) && loadRelaxed(&nic.send.shared->isShared) != 0;
                turn = has(NOT_THREAD_SAFE) && has(DEFER_DOORBELL) ? 0 : loadAcquire(&nic.turn);
                end = has(SKIP_SLOT_CHECK) || end <= done + route.depth || State::await(queuePair, end - route.depth) ? end : 0;
            }
            if ((end = batch.fromLast(end)) == 0) {
                return false;
            }
            const u64 first = end - sequencer.count, number = first + sequencer.before;
            // Completions come in order, so that of a batch's last request stands for all.
            const u64 lastWqe = State::write(&nic, route.depth, number, requests, two, has(COMPLETION_FOR_EACH) ? 0 : end - 1);
            syncLanes(batch.lanes);  // the doorbell's release then covers every lane's entries, and the data that they send
            if (!has(NOT_THREAD_SAFE) && !batch.fromLast(batch.isLast() && (turn / 2 == first || awaitTurn(queuePair, first, turn)))) {
                return false;
            }
            Format::beforeDoorbell(nic, batch, number, requests.both[0].bytes, two ? requests.both[1].bytes : 0);
            if (batch.isLast()) {
                if (has(DEFER_DOORBELL)) {
                    storeRelaxed(nic.doorbellOfRequest + detail::slotOf(end - 1, route.depth), lastWqe);
                } else {
                    isShared || turn % 2 != 0 ? State::ringLocked(nic, end, lastWqe) : State::ring(nic, end, lastWqe);
                }
                // Pairs with the acquire of whoever rings next, whose release for the NIC then covers all this too.
                fenceGpu();
                storeRelaxed(&nic.turn, 2 * end + has(DEFER_DOORBELL));
            }
            return true;
        });
    }

    // Returns the count of requests up to these.
    GDA_INLINE static u64 claim(QueuePair& queuePair, const QueuePair::Route& route, u32 count) {
        storeRelaxed(&route.state->hasPosted, u64(1));
        u64 end = (has(NOT_THREAD_SAFE) ? queuePair.mark() : fetchAdd(&queuePair.last, count)) + count;
        if (has(NOT_THREAD_SAFE)) {
            storeRelaxed(&queuePair.last, end);
        }
        return end;
    }

    // A doorbell announces everything before it too, so batches take turns in the order of their claims.
    GDA_INLINE static bool awaitTurn(const QueuePair& queuePair, u64 first, u64& turn) {
        const QueuePair::Route& route = queuePair.route;
        GDA_ROLLED for (Wait wait(route.state, WaitKind::ROOM, route.peer); (turn = loadAcquire(&route.nic->turn)) / 2 != first;) {
            if (!wait.keepWaiting()) {
                return false;
            }
        }
        return true;
    }
};

template <class Format, u32 BEFORE, u32 OPTIONS> struct detail::WithOptions<NicQueue<Format, BEFORE>, OPTIONS> {
    using Type = NicQueue<Format, BEFORE | OPTIONS>;
};

}  // namespace gda
