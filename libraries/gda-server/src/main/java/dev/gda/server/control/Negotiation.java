package dev.gda.server.control;

import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.Region;
import dev.gda.api.Settings;
import dev.gda.api.concurrent.Deadline;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.spi.Provider;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.link.HostIdentity;
import dev.gda.server.request.PipeReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Settles on the best provider that works between two nodes. The client proposes its candidates one by one, and proves
 * each connected queue pair with an empty put, since two hosts with RDMA NICs need not share a fabric. All of it
 * shares one {@link Settings#STARTUP}.
 */
public final class Negotiation {
    private static final int VERSION = 0x47444e04;

    /** Each rail that does not answer takes seconds, and hosts that share no fabric must get to the next provider. */
    private static final int MOST_RAILS_TRIED = 3;

    private final ControlChannel control;
    private final Devices devices;
    private final Deadline deadline;
    private final long node;
    private final String host;
    private long peerNode;
    private boolean sameHost;

    public Negotiation(ControlChannel control, Devices devices, Settings settings, long node) {
        this.control = control;
        this.devices = devices;
        this.deadline = new Deadline(settings.get(Settings.STARTUP));
        this.node = node;
        this.host = HostIdentity.of(settings);
    }

    public Agreed asClient() {
        greet();
        List<String> reasons = new ArrayList<>();
        List<Provider> candidates = sameHost ? devices.candidates() : devices.ranked();
        for (Provider provider : candidates) {
            try {
                return withPipe(propose(provider, provider.equals(candidates.getLast())), true);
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
                return withPipe(agreed, false);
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
        List<String> peerNames = names(answer());
        try {
            Rails rails = new Rails(devices.of(provider, control.localAddress(), false), peerNames, control.peer);
            int tries = Math.min(rails.pairs().size(), MOST_RAILS_TRIED);
            for (int rail = 0; ; rail++) {
                try {
                    return offer(rails, rails.pairs().get(rail), isLast && rail == tries - 1);
                } catch (GdaException e) {
                    if (rail == tries - 1 || control.ended.isDone() || deadline.hasPassed()) {
                        throw e;
                    }
                }
            }
        } catch (RuntimeException e) {
            control.sendStep(no(e));
            throw e;
        }
    }

    private Agreed offer(Rails rails, Rails.Pair pair, boolean isLast) {
        QueuePair queuePair = rails.createActive(pair.here());
        boolean verdictOwed = false;
        try {
            control.sendStep(withNames(yes(), rails.devices())
                    .putInt(pair.there())
                    .putInt(pair.here())
                    .putBytes(queuePair.endpoint()));
            byte[] endpoint = answer().getBytes();
            verdictOwed = true;
            queuePair.connect(endpoint);
            // A fabric that swallows the put must leave time for the next.
            prove(queuePair, deadline.remainingNanos() / (isLast ? 1 : 2));
            control.sendStep(yes());
            return new Agreed(rails, pair, queuePair, true, peerNode);
        } catch (RuntimeException e) {
            if (verdictOwed) {
                control.sendStep(no(e));
            }
            throw Cleanup.after(e, queuePair::close);
        }
    }

    /** Returns null if this provider does not work. The client offers rail after rail, until it says no more. */
    private @Nullable Agreed consider(String name, boolean listensOnOneAddress) {
        List<Device> own;
        try {
            Provider proposed = devices.candidates().stream()
                    .filter(provider -> provider.name().equals(name))
                    .findFirst()
                    .orElseThrow(() -> new GdaException("It is not on the path, or the settings leave it out."));
            own = devices.of(proposed, control.localAddress(), listensOnOneAddress);
        } catch (GdaException e) {
            control.sendStep(no(e));
            return null;
        }
        control.sendStep(withNames(yes(), own));
        for (WireReader offer = control.awaitStep(deadline); offer.getBoolean(); offer = control.awaitStep(deadline)) {
            Rails rails = new Rails(own, names(offer), control.peer);
            Agreed agreed = accept(rails, rails.readPair(offer), offer.getBytes());
            if (agreed != null) {
                return agreed;
            }
        }
        return null;
    }

    private @Nullable Agreed accept(Rails rails, Rails.Pair pair, byte[] endpoint) {
        QueuePair queuePair;
        try {
            queuePair = rails.createPassive(pair.here(), endpoint);
        } catch (GdaException e) {
            control.sendStep(no(e));
            return null;
        }
        boolean works = false;
        try {
            control.sendStep(yes().putBytes(queuePair.endpoint()));
            works = control.awaitStep(deadline).getBoolean();
            return works ? new Agreed(rails, pair, queuePair, false, peerNode) : null;
        } finally {
            if (!works) {
                queuePair.close();
            }
        }
    }

    /** Where the device maps its peers, requests go through shared memory. A failure here ends the connection. */
    private Agreed withPipe(Agreed agreed, boolean isClient) {
        Device device = agreed.rails().devices().getFirst();
        try {
            if (device.capabilities().mapsPeers()) {
                PipeReader reader = devices.pipes(device);
                control.use(isClient ? offerPipe(reader) : acceptPipe(reader));
                if (!isClient) {
                    control.sendStep(new WireWriter().putBytes(reader.describeBell()));
                }
            }
            return agreed;
        } catch (RuntimeException e) {
            control.end(new GdaException("Cannot connect to " + control.peer + ": " + e.getMessage(), e), false);
            throw Cleanup.after(e, agreed.queuePair()::close);
        }
    }

    private PipeReader.End offerPipe(PipeReader reader) {
        Region memory = reader.allocatePipe();
        try {
            control.sendStep(new WireWriter().putBytes(memory.descriptor()).putBytes(reader.describeBell()));
            return reader.openAsClient(
                    memory, control.awaitStep(deadline).getBytes(), control::received, control::lost);
        } catch (RuntimeException e) {
            throw Cleanup.after(e, memory::close);
        }
    }

    private PipeReader.End acceptPipe(PipeReader reader) {
        WireReader in = control.awaitStep(deadline);
        return reader.openAsServer(in.getBytes(), in.getBytes(), control::received, control::lost);
    }

    private static WireWriter withNames(WireWriter out, List<Device> devices) {
        out.putInt(devices.size());
        devices.forEach(device -> out.putString(device.name()));
        return out;
    }

    private static List<String> names(WireReader in) {
        return Stream.generate(in::getString).limit(in.getInt(1, Long.SIZE)).toList();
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

    /**
     * The queue pair that was proved, on which only the client posts.
     *
     * @param peerNode differs each time the peer is opened
     */
    public record Agreed(Rails rails, Rails.Pair pair, QueuePair queuePair, boolean isClient, long peerNode) {}
}
