package dev.gda.server.control;

import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Settings;
import dev.gda.api.concurrent.Deadline;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.spi.Provider;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.link.HostIdentity;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Settles on the best provider that works between two nodes. The client proposes its candidates one by one, and proves
 * each connected queue pair with an empty put, since two hosts with RDMA NICs need not share a fabric. All of it
 * shares one {@link Settings#STARTUP}.
 */
public final class Negotiation {
    private static final int VERSION = 0x47444e02;

    private final ControlChannel control;
    private final Devices devices;
    private final Deadline deadline;
    private final QueuePairOptions options;
    private final long node;
    private final String host;
    private long peerNode;
    private boolean sameHost;

    public Negotiation(ControlChannel control, Devices devices, Settings settings, long node) {
        this.control = control;
        this.devices = devices;
        this.deadline = new Deadline(settings.get(Settings.STARTUP));
        this.options = QueuePairOptions.DEFAULT.withReceiveDepth(1).withPeer(control.peer);
        this.node = node;
        this.host = HostIdentity.of(settings);
    }

    public Agreed asClient() {
        greet();
        List<String> reasons = new ArrayList<>();
        List<Provider> candidates = devices.candidates();
        for (Provider provider : candidates) {
            try {
                return propose(provider, provider.equals(candidates.getLast()));
            } catch (GdaException e) {
                control.throwIfEnded();
                if (deadline.hasPassed()) {
                    throw e;
                }
                reasons.add(provider.name() + ": " + e.getMessage());
            }
        }
        throw new ProviderUnavailableException(
                "No provider works between this node and " + control.peer + ". " + String.join(" ", reasons),
                "Allow one that both have; 'gda info' lists them.");
    }

    /** Ends with an exception when the client runs out of proposals and hangs up. */
    public Agreed asServer(boolean listensOnOneAddress) {
        greet();
        while (true) {
            Agreed agreed = consider(control.awaitStep(deadline).getString(), listensOnOneAddress);
            if (agreed != null) {
                return agreed;
            }
        }
    }

    /** Tells a client why it is turned away. */
    public void refuse(String why) {
        control.sendStep(greeting(why));
    }

    private WireWriter greeting(String refusal) {
        return new WireWriter().putInt(VERSION).putString(refusal).putLong(node).putString(host);
    }

    private void greet() {
        control.sendStep(greeting(""));
        WireReader in = control.awaitStep(deadline);
        if (in.getInt() != VERSION) {
            throw new GdaException("Cannot talk to " + control.peer + ". Run the same release of GDA on both sides.");
        }
        String refusal = in.getString();
        if (!refusal.isEmpty()) {
            throw new GdaException("Cannot connect to " + control.peer + ": " + refusal);
        }
        peerNode = in.getLong();
        sameHost = in.getString().equals(host);
    }

    private Agreed propose(Provider provider, boolean isLast) {
        if (!sameHost && !provider.crossesHosts()) {
            throw new GdaException("It does not reach other hosts.");
        }
        control.sendStep(new WireWriter().putString(provider.name()));
        byte[] endpoint = answer().getBytes();
        QueuePair queuePair = null;
        try {
            Device device = devices.of(provider, control.localAddress(), false);
            queuePair = device.createQueuePair(options);
            queuePair.connect(endpoint);
            control.sendStep(yes().putBytes(queuePair.endpoint()));
            answer();
            // A fabric that swallows the put must leave time for the next provider.
            prove(queuePair, deadline.remainingNanos() / (isLast ? 1 : 2));
            control.sendStep(yes());
            return new Agreed(device, queuePair, peerNode);
        } catch (RuntimeException e) {
            control.sendStep(no(e));
            if (queuePair != null) {
                queuePair.close();
            }
            throw e;
        }
    }

    /** Returns null if this provider does not work. Each proposal ends with the client's verdict, or our refusal. */
    private @Nullable Agreed consider(String name, boolean listensOnOneAddress) {
        Device device;
        QueuePair queuePair;
        try {
            Provider proposed = devices.candidates().stream()
                    .filter(provider -> provider.name().equals(name))
                    .findFirst()
                    .orElseThrow(() -> new GdaException("It is not on the path, or the settings leave it out."));
            device = devices.of(proposed, control.localAddress(), listensOnOneAddress);
            queuePair = device.createQueuePair(options);
        } catch (GdaException e) {
            control.sendStep(no(e));
            return null;
        }
        boolean works = false;
        try {
            control.sendStep(yes().putBytes(queuePair.endpoint()));
            WireReader in = control.awaitStep(deadline);
            if (in.getBoolean()) {
                control.sendStep(connect(queuePair, in.getBytes()));
                works = control.awaitStep(deadline).getBoolean();
            }
            return works ? new Agreed(device, queuePair, peerNode) : null;
        } finally {
            if (!works) {
                queuePair.close();
            }
        }
    }

    private static WireWriter connect(QueuePair queuePair, byte[] endpoint) {
        try {
            queuePair.connect(endpoint);
            return yes();
        } catch (GdaException e) {
            return no(e);
        }
    }

    private void prove(QueuePair queuePair, long limitNanos) {
        queuePair.put(0, 0, 0, 0, 0, Post.DEFAULT);
        long mark = queuePair.mark(Post.DEFAULT);
        Waiter waiter = new Waiter(Duration.ofNanos(Math.max(1, limitNanos)));
        for (long wait = Waiter.BEGIN; !queuePair.hasCompleted(mark, Post.DEFAULT); ) {
            control.throwIfEnded();
            wait = waiter.pause(wait);
            if (Waiter.needsReport(wait)) {
                wait = waiter.report(wait, "the first answer of " + control.peer);
            }
        }
    }

    private WireReader answer() {
        WireReader in = control.awaitStep(deadline);
        if (!in.getBoolean()) {
            throw new GdaException("At the server: " + in.getString());
        }
        return in;
    }

    private static WireWriter yes() {
        return new WireWriter().putBoolean(true);
    }

    private static WireWriter no(RuntimeException why) {
        return new WireWriter().putBoolean(false).putString(String.valueOf(why.getMessage()));
    }

    /** {@code peerNode} differs each time the peer is opened. */
    public record Agreed(Device device, QueuePair queuePair, long peerNode) {}
}
