package dev.gda.shm.agent;

import dev.gda.shm.region.MemoryRange;
import java.util.List;

/** What a request does. */
public enum Opcode {
    PUT(MemoryRange.WRITE),
    GET(MemoryRange.READ),
    ADD(MemoryRange.ATOMIC),
    COMPARE_SWAP(MemoryRange.ATOMIC),
    // These never reach an agent.
    SEND(0),
    NOP(0);

    /** The index is the code on the socket. */
    static final List<Opcode> BY_CODE = List.of(values());

    final int right;

    Opcode(int right) {
        this.right = right;
    }

    public boolean isAtomic() {
        return right == MemoryRange.ATOMIC;
    }

    static Opcode of(long code) {
        return code >= 0 && code < BY_CODE.size() ? BY_CODE.get((int) code) : NOP;
    }
}
