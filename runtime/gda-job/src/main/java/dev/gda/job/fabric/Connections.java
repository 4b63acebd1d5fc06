package dev.gda.job.fabric;

import dev.gda.api.Device;
import dev.gda.api.PeerFailedException;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.JobCounters;
import dev.gda.job.control.Counted;
import dev.gda.job.control.MeshGroup;
import dev.gda.job.control.Messenger;
import dev.gda.proxy.ProxyDevice;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Connects queue pairs when they are first needed, so a rank pays only for the peers that it talks to. The peer's
 * service thread makes the other end, which only responds. Thread-safe.
 */
final class Connections {
    private static final int CONNECT = 0;
    private static final int DISCONNECT = 1;

    private final Messenger messenger;
    private final String service;
    private final List<Device> devices;
    private final Runnable stopServing;
    private final Runnable stopCounting;
    private final AtomicLong numbers = new AtomicLong();
    private final Map<QueuePair, End> initiated = new ConcurrentHashMap<>();
    private final Map<End, QueuePair> responding = new ConcurrentHashMap<>();

    Connections(MeshGroup group, List<Device> devices) {
        this.messenger = group.job().messenger();
        this.service = "queue pairs " + group.newName();
        this.devices = devices;
        this.stopServing = messenger.serve(service, this::answer);
        this.stopCounting = group.job().count(this::counters);
    }

    QueuePair connect(int jobRank, Path path, QueuePairOptions options) {
        QueuePair queuePair = devices.get(path.device()).createQueuePair(options.withPeer("rank " + jobRank));
        End end = new End(jobRank, numbers.incrementAndGet());
        initiated.put(queuePair, end);
        try {
            WireWriter request = message(CONNECT, end).putInt(path.peerDevice()).putBytes(queuePair.endpoint());
            queuePair.connect(messenger.request(jobRank, service, request).getBytes());
            return queuePair;
        } catch (RuntimeException e) {
            disconnect(queuePair);
            throw e;
        }
    }

    void disconnect(QueuePair queuePair) {
        End end = initiated.remove(queuePair);
        Cleanup cleanup = new Cleanup().run(queuePair::close);
        if (end != null) {
            cleanup.run(() -> messenger.tell(end.jobRank(), service, message(DISCONNECT, end)));
        }
        cleanup.finish();
    }

    /** Ends the waits on a failed rank's queue pairs, or on all if it is this rank. */
    void abort(PeerFailedException failure, boolean all) {
        initiated.forEach((queuePair, end) -> {
            if (all || end.jobRank() == failure.rank()) {
                queuePair.abort(failure);
            }
        });
    }

    /** The queue pairs close with their devices. */
    void stopServing() {
        stopServing.run();
        stopCounting.run();
    }

    private JobCounters counters() {
        List<JobCounters.ToPeer> queuePairs = new ArrayList<>();
        initiated.forEach(
                (queuePair, end) -> queuePairs.add(new JobCounters.ToPeer(end.jobRank(), queuePair.counters())));
        return new Counted(
                queuePairs,
                devices.stream()
                        .filter(ProxyDevice.class::isInstance)
                        .map(device -> ((ProxyDevice) device).counters())
                        .toList());
    }

    private byte[] answer(int caller, WireReader in) {
        int kind = in.getByte();
        End end = new End(caller, in.getLong());
        if (kind == DISCONNECT) {
            QueuePair queuePair = responding.remove(end);
            if (queuePair != null) {
                queuePair.close();
            }
            return new byte[0];
        }
        Device device = devices.get(in.getInt(0, devices.size() - 1));
        QueuePair queuePair =
                device.createQueuePair(QueuePairOptions.DEFAULT.withDepth(64).withPeer("rank " + caller));
        responding.put(end, queuePair);
        byte[] endpoint = queuePair.endpoint();
        queuePair.connect(in.getBytes());
        return new WireWriter().putBytes(endpoint).toBytes();
    }

    private static WireWriter message(int kind, End end) {
        return new WireWriter().putByte(kind).putLong(end.number());
    }

    /** The other rank, and the initiator's number for the connection. */
    private record End(int jobRank, long number) {}
}
