package dev.gda.job;

import dev.gda.api.Settings;
import dev.gda.api.os.Networks;
import dev.gda.job.control.RendezvousServer;
import dev.gda.job.launch.Launch;
import dev.gda.job.launch.Launchers;
import dev.gda.link.Secret;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.Map;
import java.util.Objects;

/**
 * Where a job's ranks meet, for a program that starts them itself. It makes a new secret and admits only its
 * holders. It listens on loopback unless the setting {@code bind} gives another address of this host. The same ranks may
 * join again and again, and a running job does not need it. Thread-safe.
 */
public final class Rendezvous implements AutoCloseable {
    private final int size;
    private final Secret secret = Secret.random();
    private final RendezvousServer server;

    private Rendezvous(int size, Settings settings) {
        Launch.checkSize(size);
        Secret.loadAhead();
        InetAddress bound = Networks.bound(settings);
        InetSocketAddress address = new InetSocketAddress(bound == null ? InetAddress.getLoopbackAddress() : bound, 0);
        this.size = size;
        this.server = new RendezvousServer(size, secret, address, settings.get(Settings.LIVENESS));
    }

    public static Rendezvous open(int size, Settings settings) {
        return new Rendezvous(size, settings);
    }

    public InetSocketAddress address() {
        return server.address();
    }

    /** Returns the environment variables that make a process this rank. They hold the secret: do not log them. */
    public Map<String, String> environment(int rank) {
        return Launchers.environment(Objects.checkIndex(rank, size), size, secret, address());
    }

    /** Returns what ranks need to join, for an application that hands it to them itself. It holds the secret. */
    public UniqueId uniqueId() {
        return new UniqueId(size, secret, address());
    }

    /** Reports that a rank's process has ended, so that ranks waiting for it to join fail at once. */
    public void rankEnded(int rank) {
        server.rankEnded(Objects.checkIndex(rank, size));
    }

    @Override
    public void close() {
        server.close();
    }
}
