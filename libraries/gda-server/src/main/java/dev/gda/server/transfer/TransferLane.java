package dev.gda.server.transfer;

import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.server.control.Rails;
import dev.gda.server.poll.Pipeline;
import org.jspecify.annotations.Nullable;

/** The way for this end's posts from one of its devices to one of the peer's. It outlives its queue pairs. */
final class TransferLane {
    final Rails.Pair pair;
    final Device device;

    /** Set while it is being proved, and while it is up. */
    @Nullable
    Pipeline pipeline;

    boolean up;
    boolean opening;

    /** Whether the last that is known of it is that it does not reach the peer. */
    boolean down;

    /** Whether it has failed to open since the last rail was lost. */
    boolean failedLastTry;

    long nextTry;
    long bytes;

    /** Why its queue pair has failed. The pipeline sets it before any of the futures fails. */
    volatile @Nullable GdaException failure;

    TransferLane(Rails.Pair pair, Device device) {
        this.pair = pair;
        this.device = device;
    }

    boolean joins(long devices, long peerDevices) {
        return (devices & 1L << pair.here()) != 0 && (peerDevices & 1L << pair.there()) != 0;
    }
}
