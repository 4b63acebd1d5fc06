package dev.gda.ucx.ucp;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.GdaException;
import dev.gda.api.os.Libc;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * Messages that are only a short header, which travel by UCX's tag matching. That sends with {@code send} in place of
 * {@code sendmsg}, and receives without a call back into Java. They share a connection with the active messages, and
 * stay in order with those if they are {@link #drain drained} before each. For one thread at a time.
 */
final class ShortMessages {
    /** With its tag, a message that must queue fits UCX's buffers of 1 KiB. The next size is that of a whole segment. */
    static final int MOST_BYTES = 1000;

    private static final MemorySegment ALL = Libc.memoryAt(0, Long.MAX_VALUE);

    /** Takes a message, which is valid only during the call. */
    interface Receiver {
        void onMessage(long address, long bytes);
    }

    private final Ucp ucp;
    private final Receiver receiver;
    private final MemorySegment send;
    private final MemorySegment receive;
    private final MemorySegment test;
    private final MemorySegment free;
    private final long sendNow;
    private final long withRequest;
    private final long buffer;
    private final long info;
    private long worker;

    /** The one receive, or 0. Until it is renewed, UCX keeps further messages in a queue. */
    private long request;

    private boolean isPosted;

    ShortMessages(Ucp ucp, Arena arena, Receiver receiver) {
        this.ucp = ucp;
        this.receiver = receiver;
        send = ucp.function("ucp_tag_send_nbx");
        receive = ucp.function("ucp_tag_recv_nbx");
        test = ucp.function("ucp_tag_recv_request_test");
        free = ucp.function("ucp_request_free");
        sendNow = Structs.requestParam(arena, UcpAbi.UCP_OP_ATTR_FLAG_FORCE_IMM_CMPL, 0);
        withRequest = Structs.requestParam(arena, UcpAbi.UCP_OP_ATTR_FLAG_NO_IMM_CMPL, 0);
        buffer = arena.allocate(MOST_BYTES, Long.BYTES).address();
        info = Structs.struct(arena).address();
    }

    void open(long opened) {
        worker = opened;
    }

    /** Sends if UCX can be done with the bytes at once. Returns a status, which is otherwise "no resource". */
    long sendNow(long endpoint, long address, long bytes) {
        return Ucp.call(send, endpoint, address, bytes, 0, sendNow, 0, 0);
    }

    /** Returns whether the next message to arrive can be {@link #take taken}. */
    boolean isPosted() {
        return isPosted;
    }

    /** Hands over a message that has met the receive, if one has. Renewing that can wait until the answer has left. */
    boolean take() {
        byte status = isPosted ? (byte) Ucp.call(test, request, info, 0, 0, 0, 0, 0) : UcpAbi.UCS_INPROGRESS;
        if (status == UcpAbi.UCS_INPROGRESS) {
            return false;
        }
        isPosted = false;
        if (status == UcpAbi.UCS_OK) { // or it was too long, and no queue pair sent it
            receiver.onMessage(buffer, ALL.get(JAVA_LONG, info + UcpAbi.TagRecvInfo.LENGTH));
        }
        return true;
    }

    /** Hands over all that UCX has read, and leaves the receive posted. Returns whether there was any. */
    boolean drain() {
        boolean any = false;
        while (worker != 0) {
            if (!isPosted) {
                post();
            }
            if (!take()) {
                break;
            }
            any = true;
        }
        return any;
    }

    /** Comes before the worker is destroyed. */
    void close() {
        if (isPosted) {
            ucp.call("ucp_request_cancel", worker, request);
        }
        isPosted = false;
        worker = 0;
        release();
    }

    private void post() {
        release();
        long result = Ucp.call(receive, worker, buffer, MOST_BYTES, 0, 0, withRequest, 0); // a mask that takes any tag
        if (result <= 0) {
            throw new GdaException(ucp + " cannot receive: " + ucp.describe((byte) result));
        }
        request = result;
        isPosted = true;
    }

    private void release() {
        if (request != 0) {
            Ucp.call(free, request);
            request = 0;
        }
    }
}
