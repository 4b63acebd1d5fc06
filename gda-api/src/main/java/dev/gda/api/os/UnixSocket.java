package dev.gda.api.os;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import dev.gda.api.GdaException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.UUID;

/**
 * Non-blocking stream sockets in Linux's abstract name space, which the JDK can neither name nor pass descriptors over.
 * Results are libc's, with a negated errno for a failure.
 */
public final class UnixSocket {
    static final int MAX_DESCRIPTORS = 2;

    private static final int AF_UNIX = 1;
    private static final int SOCK_STREAM = 1;
    private static final int SOL_SOCKET = 1;
    private static final int SO_PEERCRED = 17;
    private static final int SCM_RIGHTS = 1;
    private static final int MSG_CTRUNC = 8;
    private static final int MSG_NOSIGNAL = 0x4000;
    private static final int MSG_CMSG_CLOEXEC = 0x40000000;
    private static final int BACKLOG = 1024;
    private static final int ADDRESS_BYTES = 43; // the family, a zero byte, "gda-" and a UUID
    private static final int CREDENTIALS_BYTES = 12;

    // One block holds a msghdr, its iovec, and a control message.
    private static final int HEADER_VECTOR = 16;
    private static final int HEADER_VECTOR_COUNT = 24;
    private static final int HEADER_CONTROL = 32;
    private static final int HEADER_CONTROL_BYTES = 40;
    private static final int HEADER_FLAGS = 48;
    private static final int VECTOR = 56;
    private static final int CONTROL = 72;
    private static final int CONTROL_HEADER_BYTES = 16;
    private static final int CONTROL_BYTES = CONTROL_HEADER_BYTES + MAX_DESCRIPTORS * Integer.BYTES;

    private UnixSocket() {}

    public static int listen(UUID name) {
        int socket = open();
        try (Arena arena = Arena.ofConfined()) {
            int bound = Libc.call("bind", socket, address(arena, name), ADDRESS_BYTES);
            return orClose(socket, bound < 0 ? bound : Libc.call("listen", socket, BACKLOG));
        }
    }

    public static int connect(UUID name) {
        int socket = open();
        try (Arena arena = Arena.ofConfined()) {
            return orClose(socket, Libc.call("connect", socket, address(arena, name), ADDRESS_BYTES));
        }
    }

    public static int accept(int listener) {
        return Libc.call("accept4", listener, 0, 0, Libc.NONBLOCK_AND_CLOEXEC);
    }

    /** Returns the other end's process id, or 0 if this PID namespace cannot see it. */
    static int peerProcess(int socket) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment credentials = arena.allocate(CREDENTIALS_BYTES, Integer.BYTES);
            MemorySegment length = arena.allocateFrom(JAVA_INT, CREDENTIALS_BYTES);
            Libc.call("getsockopt", socket, SOL_SOCKET, SO_PEERCRED, credentials.address(), length.address());
            return credentials.get(JAVA_INT, 0);
        }
    }

    static long send(int socket, MemorySegment data, int... descriptors) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment block = message(arena, data, descriptors.length > 0);
            block.set(JAVA_LONG, CONTROL, CONTROL_HEADER_BYTES + (long) descriptors.length * Integer.BYTES);
            block.set(JAVA_INT, CONTROL + Long.BYTES, SOL_SOCKET);
            block.set(JAVA_INT, CONTROL + Long.BYTES + Integer.BYTES, SCM_RIGHTS);
            MemorySegment.copy(descriptors, 0, block, JAVA_INT, CONTROL + CONTROL_HEADER_BYTES, descriptors.length);
            return Libc.callLong("sendmsg", socket, block.address(), MSG_NOSIGNAL);
        }
    }

    /** Receives into {@code data}. Descriptors that come along fill {@code descriptors}, or are dropped if it is empty. */
    static long receive(int socket, MemorySegment data, int[] descriptors) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment block = message(arena, data, descriptors.length > 0);
            long bytes = Libc.callLong("recvmsg", socket, block.address(), MSG_CMSG_CLOEXEC);
            if (bytes <= 0 || descriptors.length == 0) {
                return bytes;
            }
            int count = (int) Math.max(0, block.get(JAVA_LONG, CONTROL) - CONTROL_HEADER_BYTES) / Integer.BYTES;
            MemorySegment.copy(block, JAVA_INT, CONTROL + CONTROL_HEADER_BYTES, descriptors, 0, count);
            if ((block.get(JAVA_INT, HEADER_FLAGS) & MSG_CTRUNC) != 0) {
                for (int i = 0; i < count; i++) {
                    Libc.call("close", descriptors[i]);
                }
                return -Libc.EMFILE;
            }
            return bytes;
        }
    }

    private static MemorySegment message(Arena arena, MemorySegment data, boolean control) {
        MemorySegment block = arena.allocate(CONTROL + CONTROL_BYTES, Long.BYTES);
        block.set(JAVA_LONG, HEADER_VECTOR, block.address() + VECTOR);
        block.set(JAVA_LONG, HEADER_VECTOR_COUNT, 1);
        block.set(JAVA_LONG, VECTOR, data.address());
        block.set(JAVA_LONG, VECTOR + Long.BYTES, data.byteSize());
        if (control) {
            block.set(JAVA_LONG, HEADER_CONTROL, block.address() + CONTROL);
            block.set(JAVA_LONG, HEADER_CONTROL_BYTES, CONTROL_BYTES);
        }
        return block;
    }

    private static int open() {
        int socket = Libc.call("socket", AF_UNIX, SOCK_STREAM | Libc.NONBLOCK_AND_CLOEXEC, 0);
        if (socket < 0) {
            throw new GdaException("Cannot open a Unix socket: " + Libc.describe(socket)
                    + ". Raise 'ulimit -n', or allow AF_UNIX in the sandbox.");
        }
        return socket;
    }

    private static long address(Arena arena, UUID name) {
        MemorySegment address = arena.allocate(ADDRESS_BYTES + 1, Short.BYTES);
        address.set(JAVA_SHORT, 0, (short) AF_UNIX);
        address.setString(Short.BYTES + 1, "gda-".concat(name.toString()));
        return address.address();
    }

    private static int orClose(int socket, int result) {
        if (result < 0) {
            Libc.call("close", socket);
            return result;
        }
        return socket;
    }
}
