package dev.gda.job.launch;

import dev.gda.link.Secret;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * What a rank must know to join its job, however it was started.
 *
 * @param rank this rank
 * @param size the number of ranks
 * @param secret what all ranks share
 * @param rendezvous the addresses that may lead to where the ranks meet, best first; hosts need not be resolved
 * @param hosting how this rank must open the rendezvous, or null if another does
 */
public record Launch(
        int rank,
        int size,
        Secret secret,
        List<InetSocketAddress> rendezvous,
        @Nullable Hosting hosting) {
    public static final int MAX_RANKS = 65536;

    /**
     * How a rank opens the rendezvous.
     *
     * @param listenAt with port 0 for any free one
     * @param announce tells the other ranks the address, if they do not know it yet
     */
    public record Hosting(InetSocketAddress listenAt, Consumer<InetSocketAddress> announce) {}

    public Launch {
        checkSize(size);
        if (rank < 0 || rank >= size) {
            throw new IllegalArgumentException(
                    "Rank " + rank + " is outside a job of " + size + ": give 0 to " + (size - 1));
        }
    }

    public Launch(int rank, int size, Secret secret, InetSocketAddress rendezvous, @Nullable Hosting hosting) {
        this(rank, size, secret, List.of(rendezvous), hosting);
    }

    public static void checkSize(int size) {
        if (size < 1 || size > MAX_RANKS) {
            throw new IllegalArgumentException("A job has from 1 to " + MAX_RANKS + " ranks, not " + size);
        }
    }

    /** Announces that this rank has opened the rendezvous on {@code port}, and returns the launch with that port. */
    public Launch opened(int port) {
        InetSocketAddress own = rendezvous.getFirst();
        InetSocketAddress address = own.isUnresolved()
                ? InetSocketAddress.createUnresolved(own.getHostString(), port)
                : new InetSocketAddress(own.getAddress(), port);
        if (hosting != null) {
            hosting.announce().accept(address);
        }
        return new Launch(rank, size, secret, address, null);
    }
}
