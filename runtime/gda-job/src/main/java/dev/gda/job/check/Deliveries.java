package dev.gda.job.check;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.os.Memmove;
import dev.gda.job.check.MemoryAccess.Channel;
import dev.gda.job.check.MemoryAccess.Held;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.SequencedSet;

/**
 * The writes to this rank's memory that have not landed. One lands when it is completed or waited for, together with what
 * is ordered before it and nothing else.
 *
 * <p>A rank may also poll with plain loads, which nothing sees. So each call site has a budget of time for which its
 * writes are held. Using it up empties it, and it refills slowly, so a loop that polls soon runs at nearly full speed.
 */
final class Deliveries {
    /** What a write finds as it lands. */
    interface Listener {
        /** It has landed, and this rank may read it with plain loads. */
        void polled(MemoryAccess write);

        void memoryFreed(MemoryAccess write);

        /** A plain store has changed this address, and perhaps later ones, while the write was on its way. */
        void storedTo(MemoryAccess write, long address);
    }

    private static final long MOST_BYTES = 32 << 20;

    /** Each operation is compared with all that are held on its word. */
    private static final int MOST_ON_A_WORD = 32;

    /** Budgets refill at one part in this many of the time. */
    private static final int REFILL = 10;

    private static final VarHandle LONG = JAVA_LONG.varHandle();
    private static final VarHandle INT = JAVA_INT.varHandle();

    private final ShadowMemory shadow;
    private final long holdNanos;
    private final Listener listener;
    private final Map<Channel, SequencedSet<MemoryAccess>> byChannel = new HashMap<>();
    private final Map<CallSite, Budget> bySite = new HashMap<>();
    private long heldBytes;
    private long now;

    Deliveries(ShadowMemory shadow, long holdNanos, Listener listener) {
        this.shadow = shadow;
        this.holdNanos = holdNanos;
        this.listener = listener;
    }

    long now() {
        return now;
    }

    void advance(long nanos) {
        now += nanos;
    }

    boolean isEmpty() {
        return byChannel.isEmpty();
    }

    void hold(MemoryAccess access, Held held) {
        access.held = held;
        try {
            held.found = bytesOf(access).toArray(JAVA_BYTE);
        } catch (IllegalStateException freed) {
            // Its landing reports that.
        }
        heldBytes += held.data.length;
        SequencedSet<MemoryAccess> queue = byChannel.computeIfAbsent(access.channel, _ -> new LinkedHashSet<>());
        queue.add(access);
        while (heldBytes > MOST_BYTES && queue.size() > 1) {
            land(queue.getFirst());
        }
        List<MemoryAccess> onWord = shadow.heldOn(access.start, access.start + 1);
        if (onWord.size() > MOST_ON_A_WORD) {
            land(onWord.getFirst());
        }
    }

    /** Starts the writes of a channel that were waiting for its doorbell. They are its newest. */
    void ring(Channel channel) {
        List<MemoryAccess> deferred = new ArrayList<>();
        for (MemoryAccess access : heldOf(channel).reversed()) {
            if (hasStarted(access)) {
                break;
            }
            deferred.add(access);
        }
        for (MemoryAccess access : deferred.reversed()) {
            held(access).since = now;
            budgetOf(access.site).held.add(access);
        }
    }

    SequencedSet<MemoryAccess> heldOf(Channel channel) {
        return Objects.requireNonNullElseGet(byChannel.get(channel), LinkedHashSet::new);
    }

    /**
     * Notes that a rank has looked at a word in vain, and lands the oldest write to it if that rank did so before or is
     * {@code waiting}. Returns whether the word has a write to come.
     */
    boolean poll(long start, long end, int reader, boolean waiting) {
        for (MemoryAccess access : shadow.heldOn(start, end)) {
            if (hasStarted(access)) {
                Held held = held(access);
                held.missedBy = Objects.requireNonNullElseGet(held.missedBy, BitSet::new);
                if (waiting || held.missedBy.get(reader)) {
                    land(access);
                } else {
                    held.missedBy.set(reader);
                }
                return true;
            }
        }
        return false;
    }

    /** Lands a write behind all that is ordered before it, unless it has landed. Returns what an atomic found. */
    long land(MemoryAccess access) {
        if (access.held == null) {
            return 0;
        }
        landFenced(access);
        for (MemoryAccess before = held(access).after; before != null && before.held != null; ) {
            MemoryAccess next = before.held.after;
            apply(before);
            before = next;
        }
        return apply(access);
    }

    /** Lands the writes that a fence has put before an operation. */
    void landFenced(MemoryAccess access) {
        SequencedSet<MemoryAccess> queue = heldOf(access.channel);
        while (access.message.is(AccessMessage.ORDERED) && !queue.isEmpty() && queue.getFirst().epoch < access.epoch) {
            apply(queue.getFirst());
        }
    }

    /** Lands the atomics of its own context on an atomic's word, whose order every provider keeps. */
    void landOwnAtomics(MemoryAccess atomic) {
        for (MemoryAccess earlier : shadow.heldOn(atomic.start, atomic.end)) {
            if (atomic.message.is(AccessMessage.ORDERED)
                    && earlier.kind == AccessKind.ATOMIC
                    && earlier.channel.equals(atomic.channel)) {
                land(earlier);
            }
        }
    }

    /** Drops a write whose memory has been released. */
    void drop(MemoryAccess access) {
        if (access.held == null) {
            return;
        }
        heldBytes -= access.held.data.length;
        access.held = null;
        budgetOf(access.site).held.remove(access);
        SequencedSet<MemoryAccess> queue = heldOf(access.channel);
        queue.remove(access);
        if (queue.isEmpty()) {
            byChannel.remove(access.channel);
        }
    }

    /** Takes the time for which an origin has been kept waiting from a site's budget. */
    void charge(CallSite site, long nanos) {
        budgetOf(site).take(nanos);
    }

    /** Lands the writes whose time is up. */
    void expire() {
        for (Budget budget : bySite.values()) {
            if (budget.held.isEmpty()) {
                continue;
            }
            MemoryAccess oldest = budget.held.getFirst();
            Held held = held(oldest);
            long age = now - held.since;
            if (held.due == Held.NEVER && age >= budget.left() * 3 / 4) {
                budget.take(age);
                held.due = now + age / 3;
                // The newest goes first: it may be a flag whose fence is missing.
                MemoryAccess newest = heldOf(oldest.channel).getLast();
                for (MemoryAccess access : shadow.heldOn(newest.start, newest.start + 1)) {
                    expire(access);
                }
            }
            while (now >= held.due && !budget.held.isEmpty()) {
                expire(budget.held.getFirst());
            }
        }
    }

    /** Has a write that has landed count as read by this rank; if it is a word, so will its site's later ones. */
    void assumePolled(MemoryAccess write) {
        budgetOf(write.site).polled |= write.message.bytes() <= Long.BYTES;
        listener.polled(write);
    }

    private void expire(MemoryAccess access) {
        if (access.held != null && hasStarted(access)) {
            access.expired = true;
            land(access);
            assumePolled(access);
        }
    }

    private long apply(MemoryAccess access) {
        byte[] data = held(access).data;
        byte[] found = held(access).found;
        AccessMessage message = access.message;
        drop(access);
        shadow.heldOn(access.start, access.end).forEach(other -> held(other).found = null);
        long old = 0;
        try {
            // Landing late would otherwise hide the store that an early landing loses to.
            long changed = found == null ? -1 : bytesOf(access).mismatch(MemorySegment.ofArray(found));
            if (changed >= 0) {
                listener.storedTo(access, access.start + changed);
            }
            if (access.kind == AccessKind.WRITE) {
                VarHandle.storeStoreFence(); // for a thread that polls these bytes, and then reads what came before
                Memmove.copy(MemorySegment.ofArray(data), 0, access.memory.segment, message.offset(), data.length);
            } else {
                old = update(access.memory, message);
            }
        } catch (IllegalStateException freed) {
            listener.memoryFreed(access);
        }
        shadow.settle(access);
        if (budgetOf(access.site).polled) {
            listener.polled(access);
        }
        return old;
    }

    static long load(MemorySegment memory, long offset, long bytes) {
        return bytes == Long.BYTES ? (long) LONG.getVolatile(memory, offset) : (int) INT.getVolatile(memory, offset);
    }

    private static long update(CheckedMemory memory, AccessMessage atomic) {
        int bytes = (int) atomic.bytes();
        while (true) {
            long old = load(memory.segment, atomic.offset(), bytes);
            long next = memory.rules.arithmetic().apply(atomic.code(), bytes, old, atomic.operand(), atomic.expected());
            if (bytes == Long.BYTES
                    ? LONG.compareAndSet(memory.segment, atomic.offset(), old, next)
                    : INT.compareAndSet(memory.segment, atomic.offset(), (int) old, (int) next)) {
                return old;
            }
        }
    }

    private static MemorySegment bytesOf(MemoryAccess access) {
        return access.memory.segment.asSlice(access.message.offset(), access.message.bytes());
    }

    private static Held held(MemoryAccess access) {
        return Objects.requireNonNull(access.held);
    }

    private static boolean hasStarted(MemoryAccess access) {
        return held(access).since != Held.NEVER;
    }

    private Budget budgetOf(CallSite site) {
        return bySite.computeIfAbsent(site, _ -> new Budget());
    }

    /** A site's held writes, oldest first, and the time that it has left. */
    private final class Budget {
        final SequencedSet<MemoryAccess> held = new LinkedHashSet<>();
        boolean polled;
        private long left = holdNanos;
        private long counted = now;

        long left() {
            return Math.min(holdNanos, left + (now - counted) / REFILL);
        }

        void take(long nanos) {
            left = left() - nanos;
            counted = now;
        }
    }
}
