package dev.gda.job.fabric;

/**
 * A way to one peer.
 *
 * @param device the index in this rank's {@link Routes#devices()}
 * @param peerDevice the index in the peer's
 */
public record Rail(int device, int peerDevice) {
    // Written out, since the generated ones are linked at first use, which slows every start.
    @Override
    public boolean equals(Object other) {
        return other instanceof Rail rail && device == rail.device && peerDevice == rail.peerDevice;
    }

    @Override
    public int hashCode() {
        return 31 * device + peerDevice;
    }
}
