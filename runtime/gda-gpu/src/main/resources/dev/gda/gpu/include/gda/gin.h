// GIN for kernels. Names, the order of arguments and the promises are those of dev.gda.gin.GinContext; every signal is
// strong. A call returns false if it found a bad argument or could not finish because the context has stopped. The kernel
// should then return, and GpuStream.synchronize throws the reason.
#pragma once

#include <gda/context.h>

namespace gda {

// What a kernel gets for a GpuContext. Queue serves the peers that are not mapped.
template <class Queue, class Scope = Thread> class BasicGin : public detail::Context<Queue, Scope> {
    using Base = detail::Context<Queue, Scope>;
    using Base::tables;

public:
    using Base::Base;

    // The same context, for calls that these threads make together.
    GDA_INLINE BasicGin<Queue, Warp> warp() const { return BasicGin<Queue, Warp>(tables); }
    GDA_INLINE BasicGin<Queue, Block> block() const { return BasicGin<Queue, Block>(tables); }
    GDA_INLINE BasicGin<Queue, EachLane> lanes() const { return BasicGin<Queue, EachLane>(tables); }

    // The same context, for calls that post with these options of queue_pair.h.
    template <u32 OPTIONS> GDA_INLINE BasicGin<With<Queue, OPTIONS>, Scope> with() const {
        return BasicGin<With<Queue, OPTIONS>, Scope>(tables);
    }

    GDA_INLINE int rank() const { return tables.rank; }
    GDA_INLINE int size() const { return tables.size; }
    GDA_INLINE Team world() const { return {0, 1, tables.size}; }

    GDA_INLINE bool put(int peer, const Window& dest, u64 destOffset, const Window& source, u64 sourceOffset, u64 bytes,
            int signal = NONE, u64 add = 1, int counter = NONE) const {
        bool valid = check(peer, signal, owns(dest) & owns(source));
        return Base::put(valid, peer, dest, destOffset, source, sourceOffset, bytes, indexed(valid, peer, signal, add), counter);
    }

    GDA_INLINE bool put(int peer, const Window& dest, u64 destOffset, const Window& source, u64 sourceOffset, u64 bytes,
            const Window& signals, u64 signalOffset, u64 add = 1, int counter = NONE) const {
        bool valid = this->checkPeer(peer, owns(dest) & owns(source) & owns(signals));
        detail::Signal word{true, signals.piece(valid ? peer : 0), signalOffset, add};
        return Base::put(valid, peer, dest, destOffset, source, sourceOffset, bytes, word, counter);
    }

    // One put that all threads of the grid make with the same arguments. They do not wait for each other: the source must
    // be ready before, and only what follows the quiet of every block, or the kernel's end, follows all of it.
    GDA_INLINE bool putFromGrid(
            int peer, const Window& dest, u64 destOffset, const Window& source, u64 sourceOffset, u64 bytes) const {
        if (!this->checkPeer(peer, owns(dest) & owns(source))) {
            return false;
        }
        const Piece to = dest.piece(peer);
        if (to.mapped == nullptr) {
            return blockInGrid() != 0 || threadInBlock() != 0
                    || BasicGin<Queue>(tables).put(peer, dest, destOffset, source, sourceOffset, bytes);
        }
        if (!this->checkRange(destOffset, bytes, to.size) || !this->checkRange(sourceOffset, bytes, source.size())
                || !this->checkWritable(to, peer)) {
            return false;
        }
        u64 share = 4 * sizeof(Quad) * blockThreads();
        GDA_ROLLED for (u64 at = share * blockInGrid(); at < bytes; at += share * gridBlocks()) {
            copy(Block(), to.mapped + destOffset + at, source.local() + sourceOffset + at, smaller(share, bytes - at));
        }
        return true;
    }

    // Writes the low bytes of the value, from 1 to 8.
    GDA_INLINE bool putValue(
            int peer, const Window& dest, u64 destOffset, u64 value, int bytes = 8, int signal = NONE, u64 add = 1) const {
        if (!Scope::MEETS && signal == NONE && bytes == 8) {
            return this->template putWord<false>(owns(dest), peer, dest, destOffset, value);
        }
        bool valid = check(peer, signal, owns(dest));
        return Base::putValue(valid, peer, dest.piece(valid ? peer : 0), destOffset, value, bytes, indexed(valid, peer, signal, add));
    }

    // The bytes have landed after a flush or a barrier.
    GDA_INLINE bool get(int peer, const Window& dest, u64 destOffset, const Window& source, u64 sourceOffset, u64 bytes) const {
        bool valid = this->checkPeer(peer, owns(dest) & owns(source));
        return Base::get(valid, peer, dest, destOffset, source, sourceOffset, bytes);
    }

    GDA_INLINE bool signal(int peer, int signal, u64 add = 1) const {
        return this->once([&] {
            return this->checkPeer(peer) && checkSignalIndex(signal)
                    && this->send(peer, Request(), indexed(true, peer, signal, add));
        });
    }

    GDA_INLINE bool signal(int peer, const Window& signals, u64 offset, u64 add = 1) const {
        return this->once([&] {
            if (!this->checkPeer(peer, owns(signals))) {
                return false;
            }
            detail::Signal word{true, signals.piece(peer), offset, add};
            return this->checkSignal(word, peer) && this->send(peer, Request(), word);
        });
    }

    // Each thread reads for itself.
    GDA_INLINE u64 readSignal(int signal) const {
        return checkSignalIndex(signal) ? this->readOwnSignal(signal * detail::SIGNAL_STRIDE) : 0;
    }

    GDA_INLINE u64 readSignal(const Window& signals, u64 offset) const {
        return checkOwnWord(signals, offset) ? loadAcquire((const u64*) (signals.local() + offset)) : 0;
    }

    // Waits until the low bits of the signal have reached least, in the sense of GinContext.hasReached.
    GDA_INLINE bool waitSignal(int signal, u64 least, int bits = 64) const {
        return this->once([&] {
            return checkSignalIndex(signal) && checkBits(bits, 64) && awaitReached(WaitKind::SIGNAL, signal, least, bits, [&] {
                return this->readOwnSignal(signal * detail::SIGNAL_STRIDE);
            });
        });
    }

    GDA_INLINE bool waitSignal(const Window& signals, u64 offset, u64 least, int bits = 64) const {
        return this->once([&] {
            return checkOwnWord(signals, offset) && checkBits(bits, 64) && awaitReached(WaitKind::WORD, offset, least, bits, [&] {
                return loadAcquire((const u64*) (signals.local() + offset));
            });
        });
    }

    // No update may be on its way to the signal.
    GDA_INLINE bool resetSignal(int signal) const {
        return this->once([&] {
            if (!checkSignalIndex(signal)) {
                return false;
            }
            storeRelaxed((u64*) (tables.nearWords.local() + signal * detail::SIGNAL_STRIDE), u64(0));
            storeRelaxed((u64*) (tables.farWords.local() + signal * detail::SIGNAL_STRIDE), u64(0));
            return true;
        });
    }

    GDA_INLINE bool resetSignal(const Window& signals, u64 offset) const {
        return this->once([&] {
            return checkOwnWord(signals, offset) && this->checkWritable(signals.piece(rank()), rank())
                    && (storeRelaxed((u64*) (signals.local() + offset), u64(0)), true);
        });
    }

    GDA_INLINE u64 readCounter(int counter) const { return checkCounter(counter) ? count(counter) : 0; }

    GDA_INLINE bool waitCounter(int counter, u64 least, int bits = COUNTER_BITS) const {
        return this->once([&] {
            return checkCounter(counter) && checkBits(bits, COUNTER_BITS)
                    && awaitReached(WaitKind::COUNTER, counter, least, bits, [&] { return count(counter); });
        });
    }

    // The puts that name the counter must have been waited for or flushed.
    GDA_INLINE bool resetCounter(int counter) const {
        return this->once([&] { return checkCounter(counter) && (fetchAdd(tables.counterWords + counter, -count(counter)), true); });
    }

    // Waits until the sources of earlier puts are free and earlier gets have landed. Puts need not have arrived.
    GDA_INLINE bool flush() const {
        return this->onAllPeers([](detail::Peer& peer) { return detail::Channel<Queue>::complete(peer, false); });
    }

    // A quiet, and then waits until one scope on each member has come here. Barriers that run at once need two indices.
    GDA_INLINE bool barrier(Team team, int index = 0) const { return this->runBarrier(this->quiet(), team, index); }
    GDA_INLINE bool barrier(int index = 0) const { return barrier(world(), index); }

private:
    static constexpr int COUNTER_BITS = 56;

    template <class Read> GDA_INLINE bool awaitReached(WaitKind what, u64 which, u64 least, int bits, Read read) const {
        return this->awaitValue(what, which, least, read, [&](u64 value) { return detail::hasReached(value, least, bits); });
    }

    GDA_INLINE bool check(int peer, int signal, bool ownWindows) const {
        return this->checkPeer(peer, ownWindows) && (signal == NONE || checkSignalIndex(signal));
    }

    GDA_INLINE bool checkSignalIndex(int signal) const { return this->checkIndex(WaitKind::SIGNAL, signal, tables.signals); }
    GDA_INLINE bool checkCounter(int counter) const { return this->checkIndex(WaitKind::COUNTER, counter, tables.counters); }

    // An int, so that callers can combine several without a branch.
    GDA_INLINE int owns(const Window& window) const { return window.owner == tables.nearWords.owner; }

    GDA_INLINE bool checkOwnWord(const Window& signals, u64 offset) const {
        return this->checkPeer(0, owns(signals)) && this->checkWord(signals.ownAddress, offset, signals.size());
    }

    GDA_INLINE bool checkBits(int bits, int most) const {
        return (bits >= 1 && bits <= most) || fail(tables.state, Fault::NO_SUCH, u64(WaitKind::BITS), bits, most);
    }

    GDA_INLINE detail::Signal indexed(bool valid, int peer, int signal, u64 add) const {
        return valid && signal != NONE ? this->ownSignal(peer, signal * detail::SIGNAL_STRIDE, add) : detail::Signal{};
    }

    // Kernels step one word, and each proxy steps one of its ring.
    GDA_INLINE u64 count(int counter) const {
        this->pollNics();
        u64 sum = loadAcquire(tables.counterWords + counter);
        GDA_ROLLED for (u64 i = 0; !Queue::IS_MAPPED && i < tables.state->ringCount; i++) {
            sum += loadAcquire(tables.state->rings[i].counters + counter);
        }
        return sum & ((u64(1) << COUNTER_BITS) - 1);
    }
};

using Gin = BasicGin<AnyQueue>;

}  // namespace gda
