package sock;

import com.sun.jna.Native;
import dev.gda.api.GdaException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;

/** A Unix socket of packets. JNA's direct mapping allocates nothing for a call with primitive arguments. */
final class Socket {
    /** What {@link #receive} returns when nothing has come for a tenth of a second. */
    static final long NOTHING_YET = -1;

    private static final int AF_UNIX = 1;
    private static final int SOCK_SEQPACKET_AND_CLOEXEC = 5 | 0x80000;
    private static final int SOCK_CLOEXEC = 0x80000;
    private static final int SOL_SOCKET = 1;
    private static final int SO_RCVTIMEO = 20;
    private static final int MSG_NOSIGNAL = 0x4000;
    private static final int SHUT_RDWR = 2;
    private static final int EINTR = 4;
    private static final int EAGAIN = 11;

    static {
        Native.register(Socket.class, "c");
    }

    private final int descriptor;
    private boolean closed;

    private Socket(int descriptor) {
        this.descriptor = descriptor;
    }

    static Socket listenAt(String name) {
        Socket socket = open();
        byte[] address = address(name);
        if (bind(socket.descriptor, address, address.length) < 0 || listen(socket.descriptor, 1) < 0) {
            int errno = Native.getLastError();
            socket.close();
            throw new GdaException("Cannot listen on a Unix socket: errno " + errno);
        }
        return socket;
    }

    /** If nobody listens there, the first {@link #send} fails. */
    static Socket connectTo(String name) {
        Socket socket = open();
        byte[] address = address(name);
        setsockopt(socket.descriptor, SOL_SOCKET, SO_RCVTIMEO, new long[] {0, 100_000}, 2 * Long.BYTES);
        connect(socket.descriptor, address, address.length);
        return socket;
    }

    /** Returns null after {@link #shutDown}. */
    Socket accept() {
        int accepted;
        do {
            accepted = accept4(descriptor, 0, 0, SOCK_CLOEXEC);
        } while (accepted < 0 && Native.getLastError() == EINTR);
        return accepted < 0 ? null : new Socket(accepted);
    }

    boolean send(Packet packet, long dataBytes) {
        return send(descriptor, packet.memory.address(), Packet.HEADER + dataBytes, MSG_NOSIGNAL) > 0;
    }

    /** Returns the packet's length, 0 if the peer is gone, or {@link #NOTHING_YET}. */
    long receive(Packet packet) {
        long bytes = recv(descriptor, packet.memory.address(), Packet.MOST_BYTES, 0);
        int errno = bytes < 0 ? Native.getLastError() : 0;
        return errno == EINTR || errno == EAGAIN ? NOTHING_YET : Math.max(bytes, 0);
    }

    /** Ends the calls that other threads are in. Only the thread that uses the socket may close it. */
    synchronized void shutDown() {
        if (!closed) {
            shutdown(descriptor, SHUT_RDWR);
        }
    }

    synchronized void close() {
        if (!closed) {
            closed = true;
            close(descriptor);
        }
    }

    private static Socket open() {
        int descriptor = socket(AF_UNIX, SOCK_SEQPACKET_AND_CLOEXEC, 0);
        if (descriptor < 0) {
            throw new GdaException("Cannot open a socket: errno " + Native.getLastError() + ". Raise 'ulimit -n'.");
        }
        return new Socket(descriptor);
    }

    /** The leading zero puts the name in the abstract namespace, where it leaves no file. */
    private static byte[] address(String name) {
        byte[] path = ("\0" + name).getBytes(StandardCharsets.US_ASCII);
        ByteBuffer address = ByteBuffer.allocate(Short.BYTES + path.length).order(ByteOrder.nativeOrder());
        return address.putShort((short) AF_UNIX).put(path).array();
    }

    private static native int socket(int domain, int type, int protocol);

    private static native int bind(int descriptor, byte[] address, int length);

    private static native int listen(int descriptor, int backlog);

    private static native int connect(int descriptor, byte[] address, int length);

    private static native int accept4(int descriptor, long address, long length, int flags);

    private static native int setsockopt(int descriptor, int level, int option, long[] value, int length);

    private static native long send(int descriptor, long buffer, long bytes, int flags);

    private static native long recv(int descriptor, long buffer, long bytes, int flags);

    private static native int shutdown(int descriptor, int how);

    private static native int close(int descriptor);
}
