// OpenSHMEM for kernels, on the blocks of a GpuShmem. Names and the order of arguments are those of dev.gda.shmem.Shmem,
// with pointers for segments and overloads for the types in its names. Both ends of a transfer lie in symmetric blocks.
// A call that found a bad argument, or could not finish because the context has stopped, returns false or 0 and leaves
// failed() true. The kernel should then return, and GpuStream.synchronize throws the reason.
#pragma once

#include <gda/context.h>

namespace gda {

enum class Compare { EQ, NE, GT, GE, LT, LE };
enum class SignalOp { SET, ADD };
enum class AtomicOp { SET, ADD, AND, OR, XOR };

namespace detail {

// Keeps an argument from deciding a template's type, so that any number will do for a value.
template <class T> struct Given {
    using Type = T;
};

template <class T> union Bits {
    u64 bits;
    T value;
};

template <class T> GDA_INLINE u64 toBits(T value) {
    static_assert(sizeof(T) <= 8, "a value has at most 8 bytes");
    Bits<T> both{0};
    both.value = value;
    return both.bits;
}

}  // namespace detail

// What a kernel gets for a GpuShmem. Queue serves the PEs that are not mapped. Calls that return a value are made by each
// thread for itself, whatever the scope.
template <class Queue, class Scope = Thread> class BasicShmem : public detail::Context<Queue, Scope> {
    using Base = detail::Context<Queue, Scope>;
    using Channel = detail::Channel<Queue>;
    template <class T> using Given = typename detail::Given<T>::Type;
    using Base::tables;
    template <class, class> friend class BasicShmem;

public:
    GDA_INLINE BasicShmem(const detail::Tables& tables, const Window& heap) : Base(tables), heap(heap) {}

    // The same context, for calls that these threads make together.
    GDA_INLINE BasicShmem<Queue, Warp> warp() const { return {tables, heap}; }
    GDA_INLINE BasicShmem<Queue, Block> block() const { return {tables, heap}; }
    GDA_INLINE BasicShmem<Queue, EachLane> lanes() const { return {tables, heap}; }

    // The same context, for calls that post with these options of queue_pair.h.
    template <u32 OPTIONS> GDA_INLINE BasicShmem<With<Queue, OPTIONS>, Scope> with() const { return {tables, heap}; }

    GDA_INLINE int myPe() const { return tables.rank; }
    GDA_INLINE int nPes() const { return tables.size; }

    // Returns a PE's copy for plain loads and stores, or nullptr if it is not mapped.
    template <class T> GDA_INLINE T* mapped(T* symmetric, int pe) const {
        return check(symmetric, 0, pe) && heap.mapped(pe) != nullptr ? (T*) (heap.mapped(pe) + offsetOf(symmetric)) : nullptr;
    }

    // The Nbi forms are complete after a quiet. The others return once the source is free, or the bytes have landed.
    GDA_INLINE bool putNbi(void* dest, const void* source, u64 bytes, int pe) const {
        bool valid = check(dest, bytes, pe) && check(source, bytes, pe);
        return Base::put(valid, pe, heap, offsetOf(dest), heap, offsetOf(source), bytes, {}, NONE);
    }

    GDA_INLINE bool getNbi(void* dest, const void* source, u64 bytes, int pe) const {
        bool valid = check(dest, bytes, pe) && check(source, bytes, pe);
        return Base::get(valid, pe, heap, offsetOf(dest), heap, offsetOf(source), bytes);
    }

    GDA_INLINE bool put(void* dest, const void* source, u64 bytes, int pe) const {
        return complete(putNbi(dest, source, bytes, pe), pe);
    }

    GDA_INLINE bool get(void* dest, const void* source, u64 bytes, int pe) const {
        return complete(getNbi(dest, source, bytes, pe), pe);
    }

    // Whoever sees the signal change sees the bytes.
    GDA_INLINE bool putSignalNbi(void* dest, const void* source, u64 bytes, u64* signal, u64 value, SignalOp op, int pe) const {
        bool valid = check(dest, bytes, pe) && check(source, bytes, pe) && checkAligned(signal, pe);
        detail::Signal word{op == SignalOp::ADD, heap.piece(valid ? pe : 0), offsetOf(signal), value};
        valid = Base::put(valid, pe, heap, offsetOf(dest), heap, offsetOf(source), bytes, word, NONE);
        return this->once([&] {
            if (valid && word.wanted) {
                noteAtomic(pe);
            } else if (valid) {
                fenceSystem();
                valid = (heap.mapped(pe) != nullptr || Channel::orderPuts(tables.peers[pe])) && !this->knownToHaveFailed()
                        && BasicShmem<Queue>(tables, heap).putValue(signal, value, pe);
            }
            return valid;
        });
    }

    GDA_INLINE bool putSignal(void* dest, const void* source, u64 bytes, u64* signal, u64 value, SignalOp op, int pe) const {
        return complete(putSignalNbi(dest, source, bytes, signal, value, op, pe), pe);
    }

    GDA_INLINE bool signal(u64* signal, u64 value, SignalOp op, int pe) const {
        return putSignalNbi(signal, signal, 0, signal, value, op, pe);
    }

    GDA_INLINE u64 readSignal(const u64* signal) const { return checkAligned(signal, myPe()) ? read(signal) : 0; }

    template <class T> GDA_INLINE bool putValue(T* dest, Given<T> value, int pe) const {
        if (!Scope::MEETS && sizeof(T) == 8) {
            return this->template putWord<true>(true, pe, heap, offsetOf(dest), detail::toBits(value));
        }
        const bool valid = check(dest, sizeof(T), pe);
        return Base::putValue(valid, pe, heap.piece(valid ? pe : 0), offsetOf(dest), detail::toBits(value), sizeof(T), {});
    }

    template <class T> GDA_INLINE T getValue(const T* source, int pe) const {
        if (!checkAligned(source, pe)) {
            return T();
        }
        if (const char* theirs = heap.mapped(pe)) {
            return *(const volatile T*) (theirs + offsetOf(source));
        }
        Request request = Request::get({}, heap.there(pe, offsetOf(source)), sizeof(T));
        return detail::Bits<T>{fetch(pe, request)}.value;
    }

    // Atomics take integers of 4 or 8 bytes. What a NIC lacks is done by compare-swap, or for 4 bytes under a lock.
    template <class T> GDA_INLINE bool atomicAdd(T* dest, Given<T> value, int pe) const {
        return this->once([&] {
            if (sizeof(T) < 8) {
                return atomicFetchUpdate(dest, AtomicOp::ADD, value, pe), !this->knownToHaveFailed();
            }
            if (!checkAtomic(dest, pe)) {
                return false;
            }
            const Piece piece = heap.piece(pe);
            if (piece.is(Piece::ATOMICS_MAPPED)) {
                return fetchAdd((u64*) (piece.mapped + offsetOf(dest)), u64(value)), true;
            }
            Request add = Request::atomicAdd({piece.address + offsetOf(dest), piece.atomicKey}, u64(value));
            return Channel::postCold(atomicsTo(pe), add) && (noteAtomic(pe), true);
        });
    }

    template <class T> GDA_INLINE bool atomicUpdate(T* dest, AtomicOp op, Given<T> value, int pe) const {
        return op == AtomicOp::ADD ? atomicAdd(dest, value, pe)
                                   : this->once([&] { return atomicFetchUpdate(dest, op, value, pe), !this->knownToHaveFailed(); });
    }

    template <class T> GDA_INLINE T atomicFetchAdd(T* dest, Given<T> value, int pe) const {
        return atomicFetchUpdate(dest, AtomicOp::ADD, value, pe);
    }

    template <class T> GDA_INLINE T atomicFetch(T* source, int pe) const { return atomicFetchAdd(source, 0, pe); }

    template <class T> GDA_INLINE T atomicSwap(T* dest, Given<T> value, int pe) const {
        return atomicFetchUpdate(dest, AtomicOp::SET, value, pe);
    }

    template <class T> GDA_INLINE T atomicFetchUpdate(T* dest, AtomicOp op, Given<T> value, int pe) const {
        if (sizeof(T) == 8 && op == AtomicOp::ADD) {
            return checkAtomic(dest, pe) ? T(atomic(pe, offsetOf(dest), Request::atomicAdd({}, u64(value)))) : 0;
        }
        return update(dest, pe, [&](T old) {
            switch (op) {
                case AtomicOp::ADD: return T(u64(old) + u64(value));
                case AtomicOp::AND: return T(old & value);
                case AtomicOp::OR: return T(old | value);
                case AtomicOp::XOR: return T(old ^ value);
                default: return value;
            }
        });
    }

    template <class T> GDA_INLINE T atomicCompareSwap(T* dest, Given<T> expected, Given<T> value, int pe) const {
        if (sizeof(T) == 8) {
            Request swap = Request::atomicCompareSwap({}, u64(expected), u64(value));
            return checkAtomic(dest, pe) ? T(atomic(pe, offsetOf(dest), swap)) : 0;
        }
        return update(dest, pe, [&](T old) { return old == expected ? value : old; });
    }

    // As in a Gin. It also completes plain stores to this PE's own blocks, which a peer may be told to fetch.
    GDA_INLINE bool quiet() const { return fenceOwnStores() && Base::quiet(); }

    // Puts and atomics before this reach each PE ahead of those after it.
    GDA_INLINE bool fence() const {
        bool mixed = !heap.piece(myPe()).is(Piece::ATOMICS_MAPPED) && tables.mapsPeers;
        return fenceOwnStores() && this->onAllPeers([&](detail::Peer& peer) {
            const detail::Peer::Paths paths = loadConstant(peer.paths);
            bool inOrder = !mixed && !paths.atomicsApart && !paths.has(paths.UNORDERED)
                    && loadRelaxed(&peer.lastAtomic) <= loadRelaxed(&peer.data.completed.known);
            return inOrder || Channel::completeApart(peer, true);
        }) && this->once([&] { return !this->knownToHaveFailed(); });
    }

    // A quiet, and then waits until one scope on each PE has come here.
    GDA_INLINE bool barrierAll() const { return this->runBarrier(this->quiet(), {0, 1, tables.size}, 0); }

    using Base::waitUntil;

    // The word is an integer of 4 or 8 bytes on this PE.
    template <class T> GDA_INLINE bool waitUntil(const T* word, Compare compare, Given<T> value) const {
        return this->once([&] {
            return checkAligned(word, myPe())
                    && this->awaitValue(WaitKind::WORD, offsetOf(word), u64(value), [&] { return read(word); },
                            [&](T seen) { return holds(seen, compare, value); });
        });
    }

    template <class T> GDA_INLINE bool test(const T* word, Compare compare, Given<T> value) const {
        return checkAligned(word, myPe()) && holds(read(word), compare, value);
    }

private:
    // Where peers are mapped, there is such a fence anyway.
    GDA_INLINE bool fenceOwnStores() const {
        return tables.mapsPeers || this->once([] { return fenceSystem(), true; });
    }

    GDA_INLINE u64 offsetOf(const void* symmetric) const { return u64(symmetric) - u64(heap.local()); }

    GDA_INLINE bool check(const void* symmetric, u64 bytes, int pe) const {
        return this->checkPeer(pe) && this->checkSymmetric(heap.local(), heap.size(), offsetOf(symmetric), bytes);
    }

    template <class T> GDA_INLINE bool checkAligned(const T* word, int pe) const {
        return check(word, sizeof(T), pe)
                && (u64(word) % sizeof(T) == 0 || fail(tables.state, Fault::MISALIGNED, offsetOf(word)));
    }

    template <class T> GDA_INLINE bool checkAtomic(const T* word, int pe) const {
        static_assert((sizeof(T) == 4 || sizeof(T) == 8) && T(1) / 2 == 0, "atomics take integers of 4 or 8 bytes");
        return checkAligned(word, pe);
    }

    GDA_INLINE bool complete(bool started, int pe) const {
        return this->once([&] { return started && (heap.mapped(pe) != nullptr || Channel::completeData(tables.peers[pe])); });
    }

    GDA_INLINE QueuePair& atomicsTo(int pe) const {
        detail::Peer& peer = tables.peers[pe];
        return loadConstant(peer.paths).atomicsApart ? peer.atomics : peer.data;
    }

    // A put may overtake an atomic on its queue pair, so a fence must know of it.
    GDA_INLINE void noteAtomic(int pe) const {
        if (!Queue::IS_MAPPED) {
            raise(&tables.peers[pe].lastAtomic, tables.peers[pe].data.mark());
        }
    }

    GDA_INLINE u64 fetch(int pe, Request request) const {
        const detail::Peer::Paths paths = loadConstant(tables.peers[pe].paths);
        return Channel::fetch(request.isAtomic() ? atomicsTo(pe) : tables.peers[pe].data, request,
                request.isAtomic() ? paths.atomicResultKey : paths.resultKey, tables.resultClaims, tables.results,
                tables.resultsAddress);
    }

    GDA_INLINE u64 atomic(int pe, u64 offset, Request request) const {
        const Piece piece = heap.piece(pe);
        request.remote = {piece.address + offset, piece.atomicKey};
        return piece.is(Piece::ATOMICS_MAPPED) ? MappedQueue::atomic(request, (u64*) (piece.mapped + offset)) : fetch(pe, request);
    }

    // A NIC's atomic reads 8 bytes and writes them back, which would undo a store to the other 4. So the word is read and
    // written by itself, under a lock on its PE. One thread of this GPU at a time asks for a lock.
    template <class T, class Next> GDA_INLINE T updateUnderLock(T* dest, int pe, Next next) const {
        const u64 lock = offsetOf(dest) / sizeof(T) % detail::ATOMIC_LOCKS;
        const u64 offset = tables.signals * detail::SIGNAL_STRIDE + 8 * (u64(tables.barriers) * tables.size + lock);
        const detail::Signal unlock{true, tables.farWords.piece(pe), offset, ~u64(0)};
        const Request take = Request::atomicCompareSwap({unlock.piece.address + offset, unlock.piece.atomicKey}, 0, 1);
        u64* turn = tables.resultClaims->locks + (lock + pe) % detail::ATOMIC_LOCKS;
        T old = 0;
        Wait wait(tables.state, WaitKind::RANK, pe);
        // All is done inside the loop, or lanes in lock step would wait for each other's turn.
        GDA_ROLLED for (bool done = false; !done && !this->knownToHaveFailed() && wait.keepWaiting();) {
            if (loadRelaxed(turn) == 0 && compareSwap(turn, 0, 1) == 0) {
                if (fetch(pe, take) == 0 && !this->knownToHaveFailed()) {
                    old = getValue(dest, pe);
                    // The unlock is a signal, so it follows the value.
                    done = !this->knownToHaveFailed()
                            && Base::putValue(true, pe, heap.piece(pe), offsetOf(dest), detail::toBits(next(old)), sizeof(T), unlock)
                            && Channel::flushCold(atomicsTo(pe));
                }
                storeRelease(turn, u64(0));
            }
        }
        return old;
    }

    // A GPU's own compare-swap is atomic against stores, so it may take the 8 bytes round a word of 4.
    template <class T, class Next> GDA_INLINE T update(T* dest, int pe, Next next) const {
        if (sizeof(T) < 8 && checkAtomic(dest, pe) && !heap.piece(pe).is(Piece::ATOMICS_MAPPED)) {
            return BasicShmem<Queue>(tables, heap).updateUnderLock(dest, pe, next);
        }
        u64 offset = offsetOf(dest), shift = offset % 8 * 8, mask = ~u64(0) >> (64 - 8 * sizeof(T)) << shift;
        GDA_ROLLED for (u64 guess = 0; checkAtomic(dest, pe) && !this->knownToHaveFailed();) {
            u64 wanted = (guess & ~mask) | (u64(next(T(guess >> shift))) << shift & mask);
            u64 found = atomic(pe, offset - offset % 8, Request::atomicCompareSwap({}, guess, wanted));
            if (found == guess) {
                return T(found >> shift);
            }
            guess = found;
        }
        return 0;
    }

    template <class T> GDA_INLINE static T read(const T* word) {
        static_assert((sizeof(T) == 4 || sizeof(T) == 8) && T(1) / 2 == 0, "waits take integers of 4 or 8 bytes");
        return sizeof(T) == 8 ? T(loadAcquire((const u64*) word)) : T(loadAcquire((const u32*) word));
    }

    template <class T> GDA_INLINE static bool holds(T found, Compare compare, T value) {
        switch (compare) {
            case Compare::EQ: return found == value;
            case Compare::NE: return found != value;
            case Compare::GT: return found > value;
            case Compare::GE: return found >= value;
            case Compare::LT: return found < value;
            default: return found <= value;
        }
    }

    Window heap;
};

using Shmem = BasicShmem<AnyQueue>;

}  // namespace gda
