package dev.gda.job.check;

import java.util.BitSet;
import org.jspecify.annotations.Nullable;

/** An operation on this rank's memory, as this rank remembers it. */
final class MemoryAccess {
    /** One context of one rank, as far as it concerns this rank. */
    record Channel(int rank, int context) {}

    final AccessMessage message;
    final AccessKind kind;
    final Channel channel;
    final CallSite site;
    final Moment issued;
    final CheckedMemory memory;

    // Addresses, so that two windows on the same memory are compared too.
    final long start;
    final long end;

    long epoch;

    /** Its own, which the pieces of a put share. */
    Completion completion = new Completion();

    /** That of its epoch, or of all gets up to a flush. */
    @Nullable
    Completion shared;

    /** That of the payloads which it vouches for. */
    @Nullable
    Completion payload;

    /** How many cells of the shadow memory name it. */
    int cells;

    /** Whether it landed because its time ran out. */
    boolean expired;

    /** What it needs until it has landed, and null from then on. */
    @Nullable
    Held held;

    MemoryAccess(AccessMessage message, Channel channel, CallSite site, Moment issued, CheckedMemory memory) {
        this.message = message;
        this.kind = message.kind();
        this.channel = channel;
        this.site = site;
        this.issued = issued;
        this.memory = memory;
        this.start = memory.segment.address() + message.offset();
        this.end = start + message.bytes();
    }

    /** Returns whether the two must not overlap unless they are ordered. */
    boolean conflictsWith(MemoryAccess other) {
        if (!kind.writes() && !other.kind.writes()) {
            return false;
        }
        return !kind.isOnWord()
                || !other.kind.isOnWord()
                || !hasSameBytes(other)
                || (kind != other.kind && kind.writes() && other.kind.writes());
    }

    boolean isOrderedBefore(MemoryAccess later) {
        return isCompleteAt(later.issued)
                || (later.message.is(AccessMessage.ORDERED)
                        && kind.writes()
                        && channel.equals(later.channel)
                        && epoch < later.epoch);
    }

    boolean isCompleteAt(Moment moment) {
        return completion.isKnownAt(moment) || (shared != null && shared.isKnownAt(moment));
    }

    /** Returns whether, where both touch a byte, this one can stand for the earlier one in all later comparisons. */
    @SuppressWarnings("ReferenceEquality")
    boolean replaces(MemoryAccess earlier) {
        if (kind == AccessKind.WRITE) {
            return true; // it was ordered after the other, or that has been reported
        } else if (kind != earlier.kind || (kind.isOnWord() && !hasSameBytes(earlier))) {
            return false;
        } else if (earlier.isCompleteAt(issued)) {
            return true;
        }
        return kind.writes()
                ? channel.equals(earlier.channel)
                        && message.is(AccessMessage.ORDERED) == earlier.message.is(AccessMessage.ORDERED)
                : shared != null && shared == earlier.shared;
    }

    /** Notes that a rank has seen this operation's effect, and so all that it vouches for. Returns whether that is news. */
    boolean witness(Moment moment) {
        if (payload != null) {
            payload.witness(moment);
        }
        Completion fenced = fenced();
        if (fenced != null) {
            fenced.witness(moment);
        }
        return completion.witness(moment);
    }

    /** Has this, and all that it vouches for, count as complete for everyone. */
    void forget() {
        for (Completion known : new @Nullable Completion[] {completion, payload, fenced()}) {
            if (known != null) {
                known.forget();
            }
        }
    }

    private @Nullable Completion fenced() {
        return shared != null && message.is(AccessMessage.ORDERED) ? shared.implies : null;
    }

    private boolean hasSameBytes(MemoryAccess other) {
        return start == other.start && end == other.end;
    }

    /** A write that has not landed. */
    static final class Held {
        static final long NEVER = Long.MAX_VALUE;

        /** A put's bytes. */
        final byte[] data;

        /** The payload, or the piece, that must land first. */
        final @Nullable MemoryAccess after;

        /** What its bytes held when it arrived, unless another write has landed there since. */
        byte @Nullable [] found;

        /** The ranks that have looked at its bytes once without getting it. */
        @Nullable
        BitSet missedBy;

        /** When it could first land, or NEVER while its doorbell has not rung. */
        long since = NEVER;

        long due = NEVER;

        Held(byte[] data, @Nullable MemoryAccess after) {
            this.data = data;
            this.after = after;
        }
    }
}
