package dev.gda.mlx5;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.gda.rdmacore.RdmaLibrary;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.ref.Reference;
import java.nio.ByteOrder;

/**
 * A command to a ConnectX's firmware, and its answer. Both are big-endian, and a field is named by its first bit and its
 * width, as in the NIC's manual. No installed header has these.
 */
final class DevxCommand {
    private static final int IN_BYTES = 272;
    private static final int OUT_BYTES = 16;

    static final int CREATE_CQ = 0x400;
    static final int CREATE_QP = 0x500;
    static final int RESET_TO_INIT = 0x502;
    static final int INIT_TO_RTR = 0x503;
    static final int RTR_TO_RTS = 0x504;
    static final int TO_ERROR = 0x507;

    /** Of the queue pair that a command changes, or of the queue that an answer has made. */
    static final Bits NUMBER = new Bits(0x48, 24);

    private static final Bits OPCODE = new Bits(0, 16);
    private static final Bits STATUS = new Bits(0, 8);
    private static final Bits SYNDROME = new Bits(0x20, 32);
    private static final ValueLayout.OfInt WORD = JAVA_INT.withOrder(ByteOrder.BIG_ENDIAN);

    /** A field, which lies within one 32-bit word. */
    record Bits(int first, int width) {
        long byteOffset() {
            return first / Byte.SIZE;
        }

        private long word() {
            return (long) first / Integer.SIZE * Integer.BYTES;
        }

        private int shift() {
            return Integer.SIZE - first % Integer.SIZE - width;
        }

        private long mask() {
            return (1L << width) - 1;
        }
    }

    /** The fields of {@link #CREATE_CQ}. */
    static final class Cq {
        private static final int CONTEXT = 0x80;
        static final Bits DBR_UMEM_VALID = new Bits(CONTEXT + 0x6, 1);
        static final Bits DBR_UMEM_ID = new Bits(CONTEXT + 0x20, 32);
        static final Bits LOG_SIZE = new Bits(CONTEXT + 0x63, 5);
        static final Bits UAR_PAGE = new Bits(CONTEXT + 0x68, 24);
        static final Bits EVENT_QUEUE = new Bits(CONTEXT + 0xb8, 8);
        static final Bits DBR_OFFSET = new Bits(CONTEXT + 0x1e0, 32);
        static final Bits UMEM_ID = new Bits(0x2c0, 32);
        static final Bits UMEM_VALID = new Bits(0x2e0, 1);

        private Cq() {}
    }

    /** The fields of the commands on queue pairs. A service type of 0 is a reliable connection. */
    static final class Qp {
        private static final int CONTEXT = 0xc0;
        static final Bits PM_STATE = new Bits(CONTEXT + 0x13, 2);
        static final Bits PD = new Bits(CONTEXT + 0x28, 24);
        static final Bits MTU = new Bits(CONTEXT + 0x40, 3);
        static final Bits LOG_MSG_MAX = new Bits(CONTEXT + 0x43, 5);
        static final Bits LOG_SQ_SIZE = new Bits(CONTEXT + 0x51, 4);
        static final Bits UAR_PAGE = new Bits(CONTEXT + 0x68, 24);
        static final Bits REMOTE_QPN = new Bits(CONTEXT + 0xa8, 24);
        static final Bits PKEY_INDEX = new Bits(CONTEXT + 0xd0, 16);
        static final Bits GRH = new Bits(CONTEXT + 0xe8, 1);
        static final Bits REMOTE_LID = new Bits(CONTEXT + 0xf0, 16);
        static final Bits ACK_TIMEOUT = new Bits(CONTEXT + 0x100, 5);
        static final Bits SRC_ADDR_INDEX = new Bits(CONTEXT + 0x108, 8);
        static final Bits HOP_LIMIT = new Bits(CONTEXT + 0x118, 8);
        static final Bits TCLASS = new Bits(CONTEXT + 0x124, 8);
        static final Bits REMOTE_GID = new Bits(CONTEXT + 0x140, 32);
        static final Bits DSCP = new Bits(CONTEXT + 0x1ca, 6);
        static final Bits UDP_SPORT = new Bits(CONTEXT + 0x1d0, 16);
        static final Bits ETH_PRIO = new Bits(CONTEXT + 0x1e1, 3);
        static final Bits SL = new Bits(CONTEXT + 0x1e4, 4);
        static final Bits PORT = new Bits(CONTEXT + 0x1e8, 8);
        static final Bits REMOTE_MAC = new Bits(CONTEXT + 0x1f0, 16);
        static final Bits LOG_SRA_MAX = new Bits(CONTEXT + 0x388, 3);
        static final Bits RETRY_COUNT = new Bits(CONTEXT + 0x38d, 3);
        static final Bits RNR_RETRY = new Bits(CONTEXT + 0x390, 3);
        static final Bits NEXT_SEND_PSN = new Bits(CONTEXT + 0x3c8, 24);
        static final Bits CQN_SND = new Bits(CONTEXT + 0x3e8, 24);
        static final Bits LOG_RRA_MAX = new Bits(CONTEXT + 0x488, 3);
        static final Bits ATOMIC_MODE = new Bits(CONTEXT + 0x48c, 4);
        static final Bits REMOTE_READ = new Bits(CONTEXT + 0x490, 1);
        static final Bits REMOTE_WRITE = new Bits(CONTEXT + 0x491, 1);
        static final Bits REMOTE_ATOMIC = new Bits(CONTEXT + 0x492, 1);
        static final Bits MIN_RNR_NAK = new Bits(CONTEXT + 0x4a3, 5);
        static final Bits NEXT_RCV_PSN = new Bits(CONTEXT + 0x4a8, 24);
        static final Bits CQN_RCV = new Bits(CONTEXT + 0x4e8, 24);
        static final Bits RQ_TYPE = new Bits(CONTEXT + 0x565, 3);
        static final Bits DBR_UMEM_VALID = new Bits(CONTEXT + 0x683, 1);
        static final Bits DBR_UMEM_ID = new Bits(CONTEXT + 0x720, 32);
        static final Bits UMEM_ID = new Bits(0x840, 32);
        static final Bits UMEM_VALID = new Bits(0x860, 1);

        private Qp() {}
    }

    private final MemorySegment in = Arena.ofAuto().allocate(IN_BYTES, Long.BYTES);
    private final MemorySegment out = Arena.ofAuto().allocate(OUT_BYTES, Long.BYTES);

    DevxCommand(int opcode) {
        set(OPCODE, opcode);
    }

    /** Each field is set once. */
    DevxCommand set(Bits field, long value) {
        in.set(WORD, field.word(), in.get(WORD, field.word()) | (int) ((value & field.mask()) << field.shift()));
        return this;
    }

    /** Sets an address that starts with this field. */
    DevxCommand copy(Bits start, MemorySegment bytes) {
        in.asSlice(start.byteOffset()).copyFrom(bytes);
        return this;
    }

    /** Runs it by a function of DevX, on a device context or an object. */
    RdmaLibrary.Result sendTo(long target, RdmaLibrary vendor, String function) {
        try {
            return vendor.call(function, target, in.address(), IN_BYTES, out.address(), OUT_BYTES);
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    int answer(Bits field) {
        return (int) (out.get(WORD, field.word()) >>> field.shift() & field.mask());
    }

    /** Returns the numbers by which NVIDIA knows why the firmware refused, in brackets; or nothing. */
    String refusal() {
        return answer(STATUS) == 0 ? "" : " (status 0x%x, syndrome 0x%x)".formatted(answer(STATUS), answer(SYNDROME));
    }
}
