package dev.gda.ring;

import java.lang.foreign.MemorySegment;

/**
 * One queue that software shares with a NIC. The segments belong to a shared arena that closes before the memory goes
 * away, so that a racing post throws instead of crashing. What a family does not use is {@link MemorySegment#NULL}.
 * Immutable.
 *
 * @param entries the ring itself, 64-byte aligned, in the state of a ring that has passed {@code start} entries
 * @param stride the bytes in one entry: a block or slot of a WQE, or a CQE
 * @param id the number that doorbells name this queue by: the queue pair's, or the completion queue's
 * @param doorbell the 8 aligned bytes to store doorbells to, never read; several queues may share them
 * @param record the 4 aligned bytes of this queue's doorbell record
 * @param start how many entries have been produced and consumed before, not wrapped; 0 on a real NIC
 * @param gpuAddress where the ring lies if that is GPU memory, and else 0. Then {@code entries} only gives its shape and
 *     the state in which to put it, and a send ring's table lies right behind it.
 */
public record Ring(
        MemorySegment entries,
        int stride,
        int id,
        MemorySegment doorbell,
        MemorySegment record,
        long start,
        long gpuAddress) {
    /** Describes a ring in host memory. */
    public Ring(MemorySegment entries, int stride, int id, MemorySegment doorbell, MemorySegment record, long start) {
        this(entries, stride, id, doorbell, record, start, 0);
    }

    public Ring {
        if (stride <= 0 || entries.byteSize() == 0 || entries.byteSize() % stride != 0 || start < 0) {
            throw new IllegalArgumentException("A ring of " + entries.byteSize() + " bytes cannot have entries of "
                    + stride + " bytes and start at " + start);
        }
    }

    /** Returns the number of entries. A completion queue of one entry is collapsed. */
    public int depth() {
        return Math.toIntExact(entries.byteSize() / stride);
    }
}
