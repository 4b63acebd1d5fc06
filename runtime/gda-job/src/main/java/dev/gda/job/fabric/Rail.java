package dev.gda.job.fabric;

/**
 * A way to one peer.
 *
 * @param device the index in this rank's {@link Routes#devices()}
 * @param peerDevice the index in the peer's
 */
public record Rail(int device, int peerDevice) {}
