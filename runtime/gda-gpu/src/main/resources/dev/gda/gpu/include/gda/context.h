// What gin.h and shmem.h share: the checks, the choice between stores and a queue pair, and the order between the two.
#pragma once

#include <gda/channel.h>
#include <gda/window.h>

namespace gda {

// The ranks start, start + stride, and so on.
struct Team {
    int start, stride, size;
};

namespace detail {

// Of every table that the host writes for kernels.
constexpr u32 TABLES_VERSION = 3;
constexpr u64 SIGNAL_STRIDE = 64;

// What a kernel gets by value. The host writes it; the first two fields keep their place in every version.
struct Tables {
    ContextState* state;
    u32 version;
    u16 pollsNics, mapsPeers;
    Peer* peers;
    int rank, size;
    int signals, counters;
    int barriers;
    u32 hasFarWords;
    // A signal is the sum of two words, since a GPU's atomics and a NIC's or CPU's do not respect each other.
    Window nearWords;
    Window farWords;
    u64* counterWords;
    u64* barrierCounts;
    ResultClaims* resultClaims;
    u64* results;
    u64 resultsAddress;
};

// What the host pins for a context. The last two are registered, so that results can land in them.
struct PinnedWords {
    HostReport report;
    alignas(128) u64 discard;
    alignas(128) u64 results[RESULT_SLOTS];
};

// A word to add to after an operation.
struct Signal {
    bool wanted;
    Piece piece;
    u64 offset, add;
};

GDA_INLINE bool hasReached(u64 value, u64 least, int bits) { return i64((value - least) << (64 - bits)) >= 0; }

GDA_COLD void refuseIndex(ContextState* state, u32 version, WaitKind what, int index, int count) {
    version != TABLES_VERSION                  ? fail(state, Fault::VERSION, TABLES_VERSION, version)
            : what == WaitKind::RANK && count == 0 ? fail(state, Fault::FOREIGN_WINDOW)
                                                   : fail(state, Fault::NO_SUCH, u64(what), index, count);
}

template <class Queue, class Scope> class Context {
public:
    GDA_INLINE explicit Context(const Tables& tables) : tables(tables) {}

    // Returns whether this context has stopped, and notices failed requests as a wait does: call it in a loop that polls.
    GDA_INLINE bool failed() const {
        pollNics();
        return Wait::poll(tables.state, 0, WaitKind::CONDITION, 0) == 0;
    }

    // As far as any wait or check on the GPU has seen, which takes one load.
    GDA_INLINE bool knownToHaveFailed() const { return loadRelaxed(&tables.state->stopped) != 0; }

    // Waits until a condition of the caller's own holds, and ends as every other wait does. Timeouts and stall reports
    // name the peer that it depends on, if one is given.
    template <class Condition> GDA_INLINE bool waitUntil(Condition holds, int peer = NONE) const {
        return once([&] { return await(peer < 0 ? WaitKind::CONDITION : WaitKind::RANK, peer < 0 ? 0 : peer, holds); });
    }

    // Waits until the sources of earlier puts are free, earlier gets have landed, and earlier puts and atomics have arrived.
    GDA_INLINE bool quiet() const {
        return onAllPeers([](Peer& peer) { return Channel<Queue>::complete(peer, true); });
    }

    // Starts the posts whose doorbell was deferred. Any wait that lasts does that too.
    GDA_INLINE void ringDoorbells() const {
        onAllPeers([](Peer& peer) { return ringDoorbell(peer.data), ringDoorbell(peer.atomics), true; });
    }

    // The queue pair that carries this rank's data to a peer that is not mapped.
    GDA_INLINE QueuePair& queuePair(int peer) const { return tables.peers[peer].data; }

protected:
    // Lets one thread of the scope act for all.
    template <class Action> GDA_INLINE static bool once(Action action) {
        Scope::sync();
        return Scope::sync(Scope::index() != 0 || action());
    }

    template <class Action> GDA_INLINE bool onAllPeers(Action action) const {
        bool alive = Scope::sync(checkVersion());
        bool hasPosted = !Queue::IS_MAPPED && (!tables.mapsPeers || loadRelaxed(&tables.state->hasPosted) != 0);
        if (Scope::index() == 0 && tables.mapsPeers) {
            fenceSystem();  // for what went by stores
        }
        GDA_ROLLED for (int peer = Scope::index(); peer < tables.size && alive && hasPosted; peer += Scope::size()) {
            alive = action(tables.peers[peer]);
        }
        return Scope::sync(alive);
    }

    template <class Condition> GDA_INLINE bool await(WaitKind what, u64 which, Condition holds) const {
        GDA_ROLLED for (Wait wait(tables.state, what, which); !holds();) {
            if (wait.isLong()) {
                pollNics();  // or nobody would notice that a request has failed
            }
            if (!wait.keepWaiting()) {
                return false;
            }
        }
        return true;
    }

    // As await, for a wait on one value, which a timeout then gives.
    template <class Read, class Test> GDA_INLINE bool awaitValue(WaitKind what, u64 which, u64 wanted, Read read, Test suffices) const {
        return await(what, which, [&] { return suffices(read()); }) || (noteValues(tables.state, what, which, u64(read()), wanted), false);
    }

    GDA_INLINE void pollNics() const {
        if (!Queue::IS_MAPPED && tables.pollsNics) {
            Channel<Queue>::poll(tables.peers, tables.size);
        }
    }

    GDA_INLINE bool checkVersion() const {
        return checkIndex(WaitKind::RANK, 0, 1);
    }

    GDA_INLINE bool checkIndex(WaitKind what, int index, int count) const {
        if ((tables.version == TABLES_VERSION) & (u32(index) < u32(count))) {
            return true;
        }
        return refuseIndex(tables.state, tables.version, what, index, count), false;
    }

    // With another context's window no rank is valid, so that check costs no branch of its own.
    GDA_INLINE bool checkPeer(int peer, bool ownWindows = true) const {
        return checkIndex(WaitKind::RANK, peer, ownWindows ? tables.size : 0);
    }

    GDA_INLINE bool checkRange(u64 offset, u64 bytes, u64 size) const {
        return (offset <= size && bytes <= size - offset) || fail(tables.state, Fault::OUT_OF_RANGE, offset, bytes, size);
    }

    GDA_INLINE bool checkSymmetric(const char* heap, u64 size, u64 offset, u64 bytes) const {
        return (offset <= size && bytes <= size - offset) || fail(tables.state, Fault::NOT_SYMMETRIC, u64(heap) + offset, bytes);
    }

    GDA_INLINE bool checkWord(u64 address, u64 offset, u64 size) const {
        return checkRange(offset, 8, size) && ((address + offset) % 8 == 0 || fail(tables.state, Fault::MISALIGNED, offset));
    }

    GDA_INLINE bool checkWritable(const Piece& piece, int peer) const {
        return !piece.is(Piece::READ_ONLY) || fail(tables.state, Fault::READ_ONLY, peer);
    }

    // The peer has been checked.
    GDA_INLINE bool checkSignal(const Signal& signal, int peer) const {
        return !signal.wanted
                || (checkWord(signal.piece.address, signal.offset, signal.piece.size) && checkWritable(signal.piece, peer));
    }

    // The context's own word at this offset, on a checked peer.
    GDA_INLINE Signal ownSignal(int peer, u64 offset, u64 add) const {
        Piece near = tables.nearWords.piece(peer);
        return {true, near.is(Piece::ATOMICS_MAPPED) ? near : tables.farWords.piece(peer), offset, add};
    }

    GDA_INLINE u64 readOwnSignal(u64 offset) const {
        u64 near = loadAcquire((const u64*) (tables.nearWords.local() + offset));
        return tables.hasFarWords ? near + loadAcquire((const u64*) (tables.farWords.local() + offset)) : near;
    }

    // Every thread of the scope passes through the same syncs, whatever its checks found.
    GDA_INLINE bool put(bool valid, int peer, const Window& dest, u64 destOffset, const Window& source, u64 sourceOffset,
            u64 bytes, const Signal& signal, int counter) const {
        const Piece to = dest.piece(valid ? peer : 0);
        valid = valid && checkRange(destOffset, bytes, to.size) && checkRange(sourceOffset, bytes, source.size())
                && checkWritable(to, peer) && checkSignal(signal, peer)
                && (counter == NONE || checkIndex(WaitKind::COUNTER, counter, tables.counters));
        bool byStores = to.mapped != nullptr || bytes == 0;
        if (Scope::sync(valid) && byStores) {
            copy(Scope(), to.mapped + destOffset, source.local() + sourceOffset, bytes);
        }
        return once([&] {
            Request request;
            if (valid && !byStores) {
                request = Request::put(source.here(peer, sourceOffset), {to.address + destOffset, to.bulkKey}, bytes);
                request.counter = counter;
            } else if (valid && counter != NONE) {
                fenceGpu();  // the source has been read
                fetchAdd(tables.counterWords + counter, 1);
            }
            return valid && send(peer, request, signal);
        });
    }

    // The commonest put: one thread's whole word to mapped memory. All else is one call, so that a caller's loop has a
    // dozen instructions for it. With SYMMETRIC the caller has named the word by its address.
    template <bool SYMMETRIC> GDA_INLINE bool putWord(bool ownWindow, int peer, const Window& dest, u64 offset, u64 value) const {
        const int ranks = ownWindow ? tables.size : 0;
        const bool valid = (tables.version == TABLES_VERSION) & (u32(peer) < u32(ranks));
        const Piece to = dest.piece(valid ? peer : 0);
        const bool fits = (offset < (to.storable & ~u64(7))) & ((u64(to.mapped) | offset) % 8 == 0);
        if (storeIfAllMay(valid & fits, (u64*) (to.mapped + offset), value)
                || putOtherWord<SYMMETRIC>(tables.state, tables.peers, tables.version, ranks, peer, to.mapped, to.size,
                        to.address, to.key, to.flags, SYMMETRIC ? dest.local() : nullptr, offset, value)) {
            return true;
        }
        asm volatile("");  // or the compiler joins the outcomes in a register, which the store would have to set and test
        return false;
    }

    // Takes what it needs of the tables and the piece as numbers, which go in registers.
    template <bool SYMMETRIC>
    GDA_COLD static bool putOtherWord(ContextState* state, Peer* peers, u32 version, int ranks, int peer, char* mapped,
            u64 size, u64 address, u32 key, u32 flags, const char* heap, u64 offset, u64 value) {
        Tables some{};
        some.state = state, some.peers = peers, some.version = version, some.size = ranks;
        Piece to{};
        to.mapped = mapped, to.size = size, to.address = address, to.key = key, to.flags = flags;
        const Context context(some);
        const bool valid = context.checkPeer(peer) && (!SYMMETRIC || context.checkSymmetric(heap, size, offset, 8));
        return context.putValue(valid, peer, to, offset, value, 8, {});
    }

    GDA_INLINE bool putValue(bool valid, int peer, const Piece& to, u64 offset, u64 value, int bytes, const Signal& signal) const {
        return once([&] {
            // Mapped memory first, on one load.
            if (valid & !signal.wanted & (u32(bytes - 1) < 8) & (offset < to.storable) & (to.storable - offset >= u64(bytes))) {
                return MappedQueue::storeValue(to.mapped + offset, value, bytes), true;
            }
            if (!valid || !(u32(bytes - 1) < 8 || fail(tables.state, Fault::NO_SUCH, u64(WaitKind::BYTES), bytes, 8))
                    || !checkRange(offset, bytes, to.size) || !checkWritable(to, peer) || !checkSignal(signal, peer)) {
                return false;
            }
            if (to.mapped != nullptr) {
                MappedQueue::storeValue(to.mapped + offset, value, bytes);
                return send(peer, Request(), signal);
            }
            return send(peer, Request::putValue(value, {to.address + offset, to.key}, bytes), signal);
        });
    }

    GDA_INLINE bool get(
            bool valid, int peer, const Window& dest, u64 destOffset, const Window& source, u64 sourceOffset, u64 bytes) const {
        const Piece from = source.piece(valid ? peer : 0);
        valid = valid && checkRange(sourceOffset, bytes, from.size) && checkRange(destOffset, bytes, dest.size())
                && checkWritable(dest.piece(tables.rank), tables.rank);
        bool byLoads = from.mapped != nullptr || bytes == 0;
        if (Scope::sync(valid) && byLoads) {
            copy(Scope(), dest.local() + destOffset, from.mapped + sourceOffset, bytes);
        }
        return once([&] {
            if (!valid || byLoads) {
                return valid;
            }
            Request request = Request::get(dest.here(peer, destOffset), {from.address + sourceOffset, from.key}, bytes);
            return send(peer, request, {}) && (Channel<Queue>::noteGet(tables.peers[peer]), true);
        });
    }

    // One thread: posts a checked request, if there is one, and then a signal that vouches for all before it.
    GDA_INLINE bool send(int peer, const Request& request, const Signal& signal) const {
        Peer& channel = tables.peers[peer];
        if (Queue::IS_MAPPED && (request.exists() || (signal.wanted && !signal.piece.is(Piece::ATOMICS_MAPPED)))) {
            return wrongQueue(channel.data.route, QueueKind::MAPPED);
        }
        if (signal.wanted && knownToHaveFailed()) {
            return false;  // a put before this may have been refused
        }
        if (!signal.wanted) {
            return !request.exists() || Queue::post(channel.data, request);
        }
        if (!signal.piece.is(Piece::ATOMICS_MAPPED)) {
            Request add = Request::atomicAdd({signal.piece.address + signal.offset, signal.piece.atomicKey}, signal.add);
            return Channel<Queue>::postThenAtomic(channel, request, add, signal.piece.is(Piece::ATOMICS_BY_NIC));
        }
        // A mapped peer can have windows that are not, and what was posted to those comes first.
        bool hasPosted = !Queue::IS_MAPPED && loadRelaxed(&tables.state->hasPosted) != 0
                && (channel.data.mark() != 0 || loadConstant(channel.paths).atomicsApart);
        if ((request.exists() && !Channel<Queue>::postCold(channel.data, request))
                || ((request.exists() || hasPosted) && !Channel<Queue>::completeApart(channel, true))) {
            return false;
        }
        fenceSystem();  // pairs with the waiter's acquire
        fetchAdd((u64*) (signal.piece.mapped + signal.offset), signal.add);
        return true;
    }

    // A dissemination barrier. Each sender has a word that counts its calls on this rank, so teams can share an index.
    GDA_INLINE bool runBarrier(bool alive, Team team, int index) const {
        return once([&] {
            int distance = tables.rank - team.start, me = team.stride > 0 ? distance / team.stride : -1;
            if (team.start < 0 || me < 0 || me >= team.size || distance != me * team.stride
                    || team.start + i64(team.size - 1) * team.stride >= tables.size) {
                return fail(tables.state, Fault::BAD_TEAM, team.start, team.stride, team.size);
            }
            alive = alive && checkIndex(WaitKind::BARRIER, index, tables.barriers);
            u64 words = u64(index) * tables.size, start = tables.signals * SIGNAL_STRIDE;
            GDA_ROLLED for (int step = 1; step < team.size && alive; step *= 2) {
                int to = team.start + (me + step) % team.size * team.stride;
                int from = team.start + (me - step + team.size) % team.size * team.stride;
                u64 calls = fetchAdd(tables.barrierCounts + words + from, 1) + 1;
                alive = send(to, Request(), ownSignal(to, start + 8 * (words + tables.rank), 1))
                        && await(WaitKind::MEMBER, from, [&] { return readOwnSignal(start + 8 * (words + from)) >= calls; });
            }
            return alive;
        });
    }

    Tables tables;
};

}  // namespace detail
}  // namespace gda
