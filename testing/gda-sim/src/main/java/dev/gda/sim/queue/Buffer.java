package dev.gda.sim.queue;

/**
 * Memory that a ring entry points at.
 *
 * @param address the first byte
 * @param key the local or the remote key, in host order
 * @param length the number of bytes
 */
public record Buffer(long address, int key, long length) {
    static final Buffer NONE = new Buffer(0, 0, 0);
}
