package dev.gda.shmem.aggregate;

import dev.gda.job.fabric.FailureState;
import dev.gda.shmem.collective.Collectives;
import dev.gda.shmem.core.WordWaits;
import java.util.Arrays;
import java.util.stream.Stream;

/**
 * Moves all of a thread's aggregators whenever it waits in one of them or in a collective of the world, since a PE that
 * is out of room may be waiting for any.
 *
 * <p>A message is stamped with the number of collectives that its sender has left. Inside a collective, only messages from
 * before it are unpacked: a PE that has left already may be pushing for a phase that this one has yet to prepare.
 *
 * <p>In any other wait the program expects no handler to run, and may be waiting for the pusher. So messages that hold a
 * pusher up are set aside on the Java heap, and unpacked later.
 */
final class Pump {
    /** An open aggregator. */
    interface Client {
        Thread owner();

        /** Lets its owner call it, or refuses that while handlers run. */
        void allowCalls(boolean allowed);

        boolean allowsCalls();

        /** Does what it can without waiting, and returns whether that was anything. */
        boolean advance(int stamp, boolean inCollective);

        /** Makes room for pushers that have none, and runs no handler. */
        void setAside();

        boolean isUnfinished();
    }

    private final Collectives world;
    private final FailureState failure;
    private final WordWaits waits;

    // Changed only in collectives of the world.
    private volatile Client[] clients = {};

    Pump(Collectives world, FailureState failure, WordWaits waits) {
        this.waits = waits;
        this.world = world;
        this.failure = failure;
    }

    void add(Client client) {
        clients = Stream.concat(Arrays.stream(clients), Stream.of(client)).toArray(Client[]::new);
        world.whileWaiting(() -> advance(true));
        waits.hook.set(this::setAside);
    }

    void remove(Client client) {
        clients = Arrays.stream(clients).filter(other -> !other.equals(client)).toArray(Client[]::new);
        if (clients.length == 0) {
            world.whileWaiting(null);
            waits.hook.set(null);
        }
    }

    boolean hasUnfinished() {
        return Arrays.stream(clients).anyMatch(Client::isUnfinished);
    }

    /** Returns the stamp of a message that is sent outside a collective. */
    int stamp() {
        return world.calls();
    }

    boolean advance(boolean inCollective) {
        Client[] all = clients;
        for (Client client : all) {
            if (isOwn(client) && !client.allowsCalls()) {
                return false; // a handler has called a collective
            }
        }
        // Drives the devices even when there is work, or a provider's thread would wake and take the core.
        waits.poll();
        boolean moved = false;
        allowCalls(all, false);
        try {
            for (Client client : all) {
                moved |= isOwn(client) && client.advance(inCollective ? stamp() - 1 : stamp(), inCollective);
            }
            return moved;
        } catch (RuntimeException | Error e) {
            // The rest of a message is lost, so no PE could finish.
            failure.abort("its aggregator threw " + e);
            throw e;
        } finally {
            allowCalls(all, true);
        }
    }

    private void setAside() {
        for (Client client : clients) {
            if (isOwn(client)) {
                client.setAside();
            }
        }
    }

    private static void allowCalls(Client[] all, boolean allowed) {
        for (Client client : all) {
            if (isOwn(client)) {
                client.allowCalls(allowed);
            }
        }
    }

    private static boolean isOwn(Client client) {
        return client.owner().equals(Thread.currentThread());
    }
}
