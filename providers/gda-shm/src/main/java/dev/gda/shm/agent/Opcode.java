package dev.gda.shm.agent;

import dev.gda.shm.region.MemoryRange;

/** What a request does. */
public enum Opcode {
    PUT(1, MemoryRange.WRITE),
    PUT_WORD(2, MemoryRange.WRITE),
    GET(3, MemoryRange.READ),
    ADD(4, MemoryRange.ATOMIC),
    COMPARE_SWAP(5, MemoryRange.ATOMIC),
    // These never reach an agent.
    SEND(0, 0),
    NOP(0, 0);

    private static final Opcode[] ALL = values();

    final int code;
    final int right;

    Opcode(int code, int right) {
        this.code = code;
        this.right = right;
    }

    public boolean isAtomic() {
        return right == MemoryRange.ATOMIC;
    }

    static Opcode of(long code) {
        for (Opcode opcode : ALL) {
            if (opcode.code == code) {
                return opcode;
            }
        }
        return NOP;
    }
}
