// The queue pairs to one peer, and the order between them.
#pragma once

#include <gda/any_queue.h>

namespace gda {
namespace detail {

constexpr u64 RESULT_SLOTS = 256;
// How many locks a rank has for the 32-bit atomics on its memory.
constexpr u64 ATOMIC_LOCKS = 64;

// Which of the slots for results are in use, and for which locks a thread of this GPU is asking. In GPU memory.
struct ResultClaims {
    u64 taken[RESULT_SLOTS];
    u64 next;
    u64 locks[ATOMIC_LOCKS];
};

// In GPU memory. The host writes the queue pairs and the paths.
struct alignas(128) Peer {
    QueuePair data;
    QueuePair atomics;
    struct Paths {
        // The device lets atomics overtake each other; the peer's GPU does not order a NIC's writes; nor does this one.
        static constexpr u32 FENCES_SIGNALS = 1, UNORDERED = 2, FLUSHES_GETS = 4;

        u32 atomicsApart;  // if not, they go with the data
        u32 flags;
        KeyedAddress flushWord;  // a word of the peer's GPU, if a NIC writes there: reading it pushes earlier writes ahead of it
        KeyedAddress discard;
        u32 resultKey, atomicResultKey;

        GDA_INLINE bool has(u32 flag) const { return (flags & flag) != 0; }
    } paths;
    u64 flushed;     // the mark up to which that has been done
    u64 lastAtomic;  // the mark of the latest atomic that went with the data

    // With FLUSHES_GETS: to send a word of this GPU to the peer's sink, the NIC must read here, which does the same.
    KeyedAddress ownWord, sink;
    u64 lastGet, getsFlushed;
};

// The steps that one thread takes on a peer's queue pairs.
template <class Queue> struct Channel {
    using Paths = Peer::Paths;

    // With arrival, a NIC's acknowledgement is not enough, since it comes before the GPU behind the NIC has the bytes.
    GDA_INLINE static bool complete(Peer& peer, bool arrival) {
        const Paths paths = loadConstant<true>(peer.paths);
        bool apart = paths.atomicsApart | paths.has(Paths::FLUSHES_GETS) | (arrival & (paths.flushWord.address != 0));
        return Queue::flush(peer.data) && (!apart || completeApart(peer, arrival));
    }

    // Posts a payload, if there is one, and then an atomic that takes effect after the puts and atomics before it. Where
    // the NIC that writes a GPU applies the atomic there too, and both keep their order, that takes nothing more.
    GDA_INLINE static bool postThenAtomic(Peer& peer, const Request& payload, Request atomic, bool byNic) {
        const Paths paths = loadConstant(peer.paths);
        atomic.fenced = paths.has(Paths::FENCES_SIGNALS);
        if (paths.atomicsApart || (paths.flushWord.address != 0 && (!byNic || paths.has(Paths::UNORDERED)))) {
            Requests requests{{payload, atomic}};
            return postApart(peer, requests);
        }
        return Queue::post(peer.data, payload.exists() ? payload : atomic, payload.exists() ? atomic : Request());
    }

    // Has later puts land after earlier ones, which a queue pair sees to by itself unless the GPU undoes it.
    GDA_INLINE static bool orderPuts(Peer& peer) { return !loadConstant(peer.paths).has(Paths::UNORDERED) || flushWrites(peer); }

    GDA_INLINE static void noteGet(Peer& peer) {
        if (!Queue::IS_MAPPED && loadConstant(peer.paths).has(Paths::FLUSHES_GETS)) {
            raise(&peer.lastGet, peer.data.mark());
        }
    }

    GDA_INLINE static bool postCold(QueuePair& queuePair, const Request& request, const Request& then = {}) {
        Requests requests{{request, then}};
        return postFromMemory(queuePair, requests);
    }

    GDA_COLD static bool flushCold(QueuePair& queuePair) { return Queue::flush(queuePair); }

    // Waits until sources are free, and this GPU sees what the gets have brought.
    GDA_COLD static bool completeData(Peer& peer) {
        u64 last = peer.paths.has(Paths::FLUSHES_GETS) ? loadRelaxed(&peer.lastGet) : 0;
        if (last == 0 || last <= loadAcquire(&peer.getsFlushed)) {
            return flushCold(peer.data);
        }
        Request read = Request::put(peer.ownWord, peer.sink, 8);
        read.fenced = true;
        return postCold(peer.data, read) && flushCold(peer.data) && (raise(&peer.getsFlushed, last), true);
    }

    GDA_COLD static bool completeApart(Peer& peer, bool arrival) {
        return (!arrival || peer.paths.flushWord.address == 0 || flushWrites(peer)) && completeData(peer)
                && (!peer.paths.atomicsApart || flushCold(peer.atomics));
    }

    // Posts a request whose result is one word, and waits for that.
    GDA_COLD static u64 fetch(QueuePair& queuePair, Request& request, u32 key, ResultClaims* claims, u64* results, u64 address) {
        u64 result = 0;
        Wait wait(queuePair.route.state, WaitKind::ROOM, queuePair.route.peer);
        // The slot is given back inside the loop, or lanes in lock step would wait for each other's.
        GDA_ROLLED for (u64 slot = fetchAdd(&claims->next, 1), over = 0; !over; slot++) {
            u64 index = slot % RESULT_SLOTS;
            if (compareSwap(claims->taken + index, 0, 1) == 0) {
                request.local = {address + 8 * index, key};
                // After a failure the slot stays taken, since the result may still land in it.
                if (postCold(queuePair, request) && flushCold(queuePair)) {
                    result = loadAcquire(results + index);
                    storeRelease(claims->taken + index, u64(0));
                }
                over = 1;
            }
            over |= !wait.keepWaiting();
        }
        return result;
    }

    GDA_COLD static void poll(Peer* peers, int size) {
        GDA_ROLLED for (int peer = 0; peer < size; peer++) {
            Queue::poll(peers[peer].data);
            if (peers[peer].paths.atomicsApart) {
                Queue::poll(peers[peer].atomics);
            }
        }
    }

private:
    GDA_COLD static bool postFromMemory(QueuePair& queuePair, const Requests& requests) {
        return Queue::post(queuePair, requests.both[0], requests.both[1]);
    }

    GDA_INLINE static Request flushRead(Peer& peer) { return Request::get(peer.paths.discard, peer.paths.flushWord, 8); }

    GDA_COLD static bool flushWrites(Peer& peer) {
        u64 before = peer.data.mark();
        if (before <= loadAcquire(&peer.flushed)) {
            return true;
        }
        if (!postCold(peer.data, flushRead(peer))) {
            return false;
        }
        u64 after = peer.data.mark();
        if (!flushCold(peer.data)) {
            return false;
        }
        // If more than the read was posted meanwhile, some of it may lie behind the read.
        raise(&peer.flushed, after == before + 1 ? after : before);
        return true;
    }

    // Nothing orders two queue pairs, nor a NIC's writes to the GPU and to the host.
    GDA_COLD static bool postApart(Peer& peer, Requests& requests) {
        Request &payload = requests.both[0], &atomic = requests.both[1];
        if (payload.exists() && !postCold(peer.data, payload)) {
            return false;
        }
        if (!peer.paths.atomicsApart) {
            if (peer.data.mark() <= loadAcquire(&peer.flushed)) {
                return postCold(peer.data, atomic);
            }
            atomic.fenced = true;  // or it could overtake the read
            return postCold(peer.data, flushRead(peer), atomic);
        }
        return (peer.paths.flushWord.address == 0 || flushWrites(peer)) && flushCold(peer.data) && postCold(peer.atomics, atomic);
    }
};

}  // namespace detail
}  // namespace gda
