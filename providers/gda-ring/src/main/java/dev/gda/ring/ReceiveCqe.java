package dev.gda.ring;

import dev.gda.api.Status;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * A decoded receive CQE. One object serves for all of a queue pair's, so that receiving allocates nothing. For the
 * thread that receives.
 */
public final class ReceiveCqe {
    private int immediate;
    private long bytes;
    private boolean written;
    private @Nullable MemorySegment carrier;
    private long carrierOffset;
    private @Nullable Status failure;
    private String detail = "";

    /** Makes an empty one, to be filled many times. */
    public ReceiveCqe() {}

    /**
     * Notes a success.
     *
     * @param written whether it came from a write with immediate, whose bytes are not in the receive buffer
     */
    public void succeed(int immediate, int unsignedBytes, boolean written) {
        this.immediate = immediate;
        this.bytes = Integer.toUnsignedLong(unsignedBytes);
        this.written = written;
        carrier = null;
    }

    /** Notes, after {@link #succeed}, that the payload is in the CQE and not in the receive buffer. */
    public void carriedIn(MemorySegment entries, long offset) {
        carrier = entries;
        carrierOffset = offset;
    }

    /** Notes a failure, which is final. */
    public void fail(Status status, String detail) {
        this.failure = status;
        this.detail = detail;
    }

    public int immediate() {
        return immediate;
    }

    public long bytes() {
        return bytes;
    }

    public boolean written() {
        return written;
    }

    public @Nullable Status failure() {
        return failure;
    }

    public String detail() {
        return detail;
    }

    /** Copies the first bytes of the payload from wherever it is. */
    public void copyPayload(MemorySegment buffers, long offset, MemorySegment target, int length) {
        MemorySegment entries = carrier;
        if (entries == null) {
            MemorySegment.copy(buffers, offset, target, 0, length);
        } else {
            MemorySegment.copy(entries, carrierOffset, target, 0, length);
        }
    }
}
