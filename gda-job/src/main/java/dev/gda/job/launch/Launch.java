package dev.gda.job.launch;

import dev.gda.job.link.Secret;
import java.net.InetSocketAddress;

/**
 * What a rank must know to join its job, however it was started.
 *
 * @param rank this rank
 * @param size the number of ranks
 * @param secret what all ranks share
 * @param rendezvous where the ranks meet; the host need not be resolved
 * @param hostsRendezvous whether this rank must open the rendezvous itself
 */
public record Launch(int rank, int size, Secret secret, InetSocketAddress rendezvous, boolean hostsRendezvous) {
    public static final int MAX_RANKS = 65536;

    public Launch {
        checkSize(size);
        if (rank < 0 || rank >= size) {
            throw new IllegalArgumentException(
                    "Rank " + rank + " is outside a job of " + size + ": give 0 to " + (size - 1));
        }
    }

    public static void checkSize(int size) {
        if (size < 1 || size > MAX_RANKS) {
            throw new IllegalArgumentException("A job has from 1 to " + MAX_RANKS + " ranks, not " + size);
        }
    }
}
