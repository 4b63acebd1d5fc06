package dev.gda.verbs;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.Operation;
import dev.gda.rdmacore.Ibv;
import dev.gda.verbs.IbvWork.SendWr;
import dev.gda.verbs.IbvWork.Sge;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteOrder;

/**
 * Send requests that wait for the doorbell, as a list that one {@code ibv_post_send} takes. The driver copies them, so
 * each batch starts at the front again. A slot holds a request, its one scatter entry and its inline bytes. A request is
 * built by giving its data, then its target, and joins the list only with {@link #append}.
 */
final class RequestChain {
    static final ValueLayout.OfInt IMMEDIATE = JAVA_INT.withOrder(ByteOrder.BIG_ENDIAN);

    // A longer batch goes out in parts; by then the doorbell's cost is spread thin.
    private static final int LONGEST = 64;
    private static final long SGE = SendWr.SIZE;
    private static final long INLINE = SGE + Sge.SIZE;

    private final QueueResources.Call post;
    private final MemorySegment slots;
    private final MemorySegment refused;
    private final long stride;
    private long end;

    RequestChain(QueueResources queues, int requests, int inlineLimit) {
        post = queues.bind(Ibv.Context.OPS__POST_SEND, queues.queuePair);
        stride = INLINE + (long) Math.ceilDiv(inlineLimit, Long.BYTES) * Long.BYTES;
        slots = queues.allocate(Math.min(requests, LONGEST) * stride);
        refused = queues.allocate(Long.BYTES);
        for (long slot = 0; slot < slots.byteSize(); slot += stride) {
            slots.set(JAVA_LONG, slot + SendWr.SG_LIST, slots.address() + slot + SGE);
        }
    }

    boolean isEmpty() {
        return end == 0;
    }

    boolean isFull() {
        return end == slots.byteSize();
    }

    /** An entry of length 0 stands for 2 GiB on some NICs, so an empty transfer has none. */
    void data(long address, int key, long bytes) {
        slots.set(JAVA_INT, end + SendWr.NUM_SGE, bytes == 0 ? 0 : 1);
        slots.set(JAVA_LONG, end + SGE + Sge.ADDR, address);
        slots.set(JAVA_INT, end + SGE + Sge.LENGTH, (int) bytes);
        slots.set(JAVA_INT, end + SGE + Sge.LKEY, key);
    }

    /** Copies now, since the caller may reuse its bytes before the doorbell. */
    void inlineData(MemorySegment source, long offset, int bytes) {
        MemorySegment.copy(source, offset, slots, end + INLINE, bytes);
        data(slots.address() + end + INLINE, 0, bytes);
    }

    void inlineData(long value) {
        slots.set(JAVA_LONG, end + INLINE, value);
        data(slots.address() + end + INLINE, 0, Long.BYTES);
    }

    void target(long address, int key) {
        slots.set(JAVA_LONG, end + SendWr.WR__RDMA__REMOTE_ADDR, address);
        slots.set(JAVA_INT, end + SendWr.WR__RDMA__RKEY, key);
    }

    void atomicTarget(long address, int key, long compareOrAdd, long swap) {
        slots.set(JAVA_LONG, end + SendWr.WR__ATOMIC__REMOTE_ADDR, address);
        slots.set(JAVA_LONG, end + SendWr.WR__ATOMIC__COMPARE_ADD, compareOrAdd);
        slots.set(JAVA_LONG, end + SendWr.WR__ATOMIC__SWAP, swap);
        slots.set(JAVA_INT, end + SendWr.WR__ATOMIC__RKEY, key);
    }

    void immediate(int value) {
        slots.set(IMMEDIATE, end + SendWr.IMM_DATA, value);
    }

    void append(long id, int opcode, int sendFlags) {
        long slot = end;
        slots.set(JAVA_LONG, slot + SendWr.WR_ID, id);
        // Threads that race may undo the end that post gives the list, and the driver must still not run off the slots.
        slots.set(
                JAVA_LONG, slot + SendWr.NEXT, slot + stride < slots.byteSize() ? slots.address() + slot + stride : 0);
        slots.set(JAVA_INT, slot + SendWr.OPCODE, opcode);
        slots.set(JAVA_INT, slot + SendWr.SEND_FLAGS, sendFlags);
        end = slot + stride;
    }

    /** Hands the list, which is not empty, to the driver, and returns 0 or an errno. */
    int post() {
        slots.set(JAVA_LONG, end - stride + SendWr.NEXT, 0);
        end = 0;
        return post.invoke(slots.address(), refused.address());
    }

    /** After a failed {@link #post}: what the first request that was not posted asked for. */
    Operation refusedOperation() {
        long slot = refused.get(JAVA_LONG, 0) - slots.address();
        boolean named = slot >= 0 && slot < slots.byteSize() && slot % stride == 0;
        return switch (slots.get(JAVA_INT, (named ? slot : 0) + SendWr.OPCODE)) {
            case IbvWork.WR_RDMA_READ -> Operation.GET;
            case IbvWork.WR_ATOMIC_FETCH_AND_ADD -> Operation.ATOMIC_ADD;
            case IbvWork.WR_ATOMIC_CMP_AND_SWP -> Operation.ATOMIC_COMPARE_SWAP;
            case IbvWork.WR_SEND_WITH_IMM -> Operation.SEND;
            default -> Operation.PUT;
        };
    }
}
