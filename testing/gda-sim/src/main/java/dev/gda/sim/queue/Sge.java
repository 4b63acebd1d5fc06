package dev.gda.sim.queue;

/**
 * Memory that a WQE points at.
 *
 * @param address the first byte
 * @param key the lkey or the rkey, in host order
 * @param length the number of bytes
 */
public record Sge(long address, int key, long length) {
    public static final Sge NONE = new Sge(0, 0, 0);
}
