package dev.gda.sim.queue;

import org.jspecify.annotations.Nullable;

/** A send WQE, decoded. A family's decoder fills in what the entry has; nothing changes afterwards. */
public final class Wqe {
    /** What a WQE does. */
    public enum Kind {
        WRITE,
        READ,
        FETCH_ADD,
        COMPARE_SWAP,
        SEND;

        public boolean isAtomic() {
            return this == FETCH_ADD || this == COMPARE_SWAP;
        }

        /** Returns whether data comes back, which is what a fence waits for. */
        public boolean fetches() {
            return this == READ || isAtomic();
        }
    }

    /** How many WQEs came before this one, not wrapped. */
    final long number;

    /** How many ring entries came before this one, not wrapped. */
    final long position;

    int entries = 1;
    int opcode;

    public Kind kind = Kind.WRITE;
    public boolean signalled;
    public boolean fenced;
    public long length;
    public byte @Nullable [] inline;
    public Sge local = Sge.NONE;
    public long remoteAddress;
    public int rkey;
    public long operand;
    public long expected;
    public int immediate;

    /** Set if the entry or its doorbell cannot be executed. */
    public @Nullable Fault fault;

    Wqe(long number, long position) {
        this.number = number;
        this.position = position;
    }
}
