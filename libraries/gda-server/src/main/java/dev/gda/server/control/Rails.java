package dev.gda.server.control;

import dev.gda.api.Device;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.wire.WireReader;
import java.util.List;
import java.util.stream.IntStream;

/**
 * The devices at the two ends of a connection, and which of them belong together. Each queue pair carries one end's posts
 * only, since a NIC that refuses a request fails the queue pair at both ends. Immutable.
 */
public final class Rails {
    /** Small pieces need many posts in flight to fill a link. */
    private static final int DEPTH = 1024;

    private static final int PASSIVE_DEPTH = 8;

    /** The numbers of a device of this end and of one of the peer's. */
    public record Pair(int here, int there) {}

    private final List<Device> devices;
    private final int peerDevices;
    private final List<Pair> pairs;
    private final QueuePairOptions options;

    /** Hosts that are built alike name a rail's NICs alike, also when one has a port down. Others go by their order. */
    Rails(List<Device> devices, List<String> peerNames, String peer) {
        this.devices = devices;
        this.peerDevices = peerNames.size();
        this.options = QueuePairOptions.DEFAULT.withReceiveDepth(1).withPeer(peer);
        int fewer = Math.min(devices.size(), peerDevices);
        List<Pair> byName = IntStream.range(0, devices.size())
                .mapToObj(here ->
                        new Pair(here, peerNames.indexOf(devices.get(here).name())))
                .filter(pair -> pair.there >= 0)
                .toList();
        this.pairs = 2 * byName.size() > fewer
                ? byName
                : IntStream.range(0, fewer).mapToObj(i -> new Pair(i, i)).toList();
    }

    public List<Device> devices() {
        return devices;
    }

    public int peerDevices() {
        return peerDevices;
    }

    /** Returns the pairs that are taken to be on one rail. Never empty. */
    public List<Pair> pairs() {
        return pairs;
    }

    public Pair readPair(WireReader in) {
        return new Pair(in.getInt(0, devices.size() - 1), in.getInt(0, peerDevices - 1));
    }

    /** Makes a queue pair for this end's posts. */
    public QueuePair createActive(int device) {
        return devices.get(device).createQueuePair(options.withDepth(DEPTH));
    }

    /** Makes and connects a queue pair for the peer's posts. */
    public QueuePair createPassive(int device, byte[] peerEndpoint) {
        QueuePair queuePair = devices.get(device).createQueuePair(options.withDepth(PASSIVE_DEPTH));
        try {
            queuePair.connect(peerEndpoint);
            return queuePair;
        } catch (RuntimeException e) {
            throw Cleanup.after(e, queuePair::close);
        }
    }
}
