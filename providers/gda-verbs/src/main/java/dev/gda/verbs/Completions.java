package dev.gda.verbs;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.Status;
import dev.gda.rdmacore.Ibv;
import dev.gda.verbs.IbvWork.Wc;
import java.lang.foreign.MemorySegment;

/** The last batch polled from a completion queue. Of a failed entry, only the id and the codes mean anything. */
final class Completions {
    static final int BATCH = 16;

    private final QueueResources.Call poll;
    private final MemorySegment entries;

    Completions(QueueResources queues, long completionQueue) {
        poll = queues.bind(Ibv.Context.OPS__POLL_CQ, completionQueue);
        entries = queues.allocate(BATCH * Wc.SIZE);
    }

    /** Returns how many entries the new batch has, or a negative number if the queue is broken. */
    int poll() {
        return poll.invoke(BATCH, entries.address());
    }

    boolean succeeded(int entry) {
        return code(entry) == IbvWork.WC_SUCCESS;
    }

    long id(int entry) {
        return entries.get(JAVA_LONG, entry * Wc.SIZE + Wc.WR_ID);
    }

    int bytes(int entry) {
        return entries.get(JAVA_INT, entry * Wc.SIZE + Wc.BYTE_LEN);
    }

    int immediate(int entry) {
        return entries.get(RequestChain.IMMEDIATE, entry * Wc.SIZE + Wc.IMM_DATA);
    }

    Status status(int entry) {
        return switch (code(entry)) {
            case IbvWork.WC_LOC_LEN_ERR -> Status.LOCAL_LENGTH;
            case IbvWork.WC_LOC_QP_OP_ERR -> Status.LOCAL_OPERATION;
            case IbvWork.WC_LOC_PROT_ERR -> Status.LOCAL_PROTECTION;
            case IbvWork.WC_WR_FLUSH_ERR -> Status.FLUSHED;
            case IbvWork.WC_MW_BIND_ERR -> Status.MEMORY_MANAGEMENT;
            case IbvWork.WC_BAD_RESP_ERR -> Status.BAD_RESPONSE;
            case IbvWork.WC_LOC_ACCESS_ERR -> Status.LOCAL_ACCESS;
            case IbvWork.WC_REM_INV_REQ_ERR -> Status.REMOTE_INVALID_REQUEST;
            case IbvWork.WC_REM_ACCESS_ERR -> Status.REMOTE_ACCESS;
            case IbvWork.WC_REM_OP_ERR -> Status.REMOTE_OPERATION;
            case IbvWork.WC_RETRY_EXC_ERR, IbvWork.WC_RESP_TIMEOUT_ERR -> Status.RETRIES_EXCEEDED;
            case IbvWork.WC_RNR_RETRY_EXC_ERR -> Status.RECEIVER_NOT_READY;
            case IbvWork.WC_REM_ABORT_ERR -> Status.REMOTE_ABORT;
            default -> Status.GENERAL;
        };
    }

    String detail(int entry) {
        String codes = "ibv_wc_status " + code(entry) + ", vendor code 0x"
                + Integer.toHexString(entries.get(JAVA_INT, entry * Wc.SIZE + Wc.VENDOR_ERR));
        return status(entry) == Status.FLUSHED
                ? codes + "; a NIC also stops a queue pair on which it has refused a request from the peer"
                : codes;
    }

    private int code(int entry) {
        return entries.get(JAVA_INT, entry * Wc.SIZE + Wc.STATUS);
    }
}
