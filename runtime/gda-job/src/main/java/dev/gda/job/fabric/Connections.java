package dev.gda.job.fabric;

import dev.gda.api.Device;
import dev.gda.api.PeerFailedException;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairCounters;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.control.Member;
import dev.gda.job.control.MeshGroup;
import dev.gda.proxy.ProxyCounters;
import dev.gda.proxy.ProxyDevice;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.IntToLongFunction;
import java.util.stream.Collectors;

/**
 * Connects queue pairs when they are first needed, so a rank pays only for the peers that it talks to. The peer's
 * service thread makes the other end, which only responds. Thread-safe.
 */
public final class Connections implements Member.CounterSource {
    private static final int CONNECT = 0;
    private static final int DISCONNECT = 1;

    private final MeshGroup group;
    private final Member member;
    private final String service;
    private final List<Device> devices;
    private final Runnable stopServing;
    private final AtomicLong numbers = new AtomicLong();
    private final Map<QueuePair, End> initiated = new ConcurrentHashMap<>();
    private final Map<End, QueuePair> responding = new ConcurrentHashMap<>();
    private volatile boolean used;

    Connections(MeshGroup group, List<Device> devices) {
        this.group = group;
        this.member = group.member();
        this.service = "queue pairs " + group.newName();
        this.devices = devices;
        this.stopServing = member.messenger.serve(service, this::answer);
        member.counterSources.add(this);
    }

    /** Makes a new queue pair to a member, this rank included. Not collective. It fails when that member does. */
    public QueuePair connect(int peer, Rail rail, QueuePairOptions options) {
        return connect(peer, rail, options, false);
    }

    /** As the other, and {@code foreseen} if it is the context's one to that peer for which the check of descriptors left room. */
    public QueuePair connect(int peer, Rail rail, QueuePairOptions options, boolean foreseen) {
        int jobRank = group.jobRank(peer);
        QueuePair queuePair = devices.get(rail.device())
                .createQueuePair(options.withPeer("rank " + jobRank).withWatcher(member.stalls));
        End end = new End(jobRank, numbers.incrementAndGet(), foreseen);
        initiated.put(queuePair, end);
        used = true;
        try {
            WireWriter request = message(CONNECT, end).putInt(rail.peerDevice()).putBytes(queuePair.endpoint());
            queuePair.connect(member.waits.request(jobRank, service, request).getBytes());
            return queuePair;
        } catch (RuntimeException e) {
            disconnect(queuePair);
            throw e;
        }
    }

    /** Returns whether this rank has ever connected a queue pair. */
    public boolean isUsed() {
        return used;
    }

    /** Closes a queue pair from {@link #connect}, at both ends. */
    public void disconnect(QueuePair queuePair) {
        End end = initiated.remove(queuePair);
        Cleanup cleanup = new Cleanup().run(queuePair::close);
        if (end != null) {
            cleanup.run(() -> member.messenger.tell(end.jobRank(), service, message(DISCONNECT, end)));
        }
        cleanup.finish();
    }

    /** Returns, by job rank, how many queue pairs here the foreseen connections of both ends' contexts have yet to make. */
    IntToLongFunction toCome(int contexts) {
        Map<Integer, Long> own = foreseenAmong(initiated.values());
        Map<Integer, Long> theirs = foreseenAmong(responding.keySet());
        return rank -> Math.max(0, contexts - own.getOrDefault(rank, 0L))
                + Math.max(0, contexts - theirs.getOrDefault(rank, 0L));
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
        member.counterSources.remove(this);
    }

    /** For devices that stay open: a peer's word that it has disconnected may come too late. */
    void closeResponders() {
        responding.values().forEach(QueuePair::close);
    }

    @Override
    public void report(BiConsumer<Integer, QueuePairCounters> queuePairToRank, Consumer<ProxyCounters> proxy) {
        initiated.forEach((queuePair, end) -> queuePairToRank.accept(end.jobRank(), queuePair.counters()));
        for (Device device : devices) {
            if (device instanceof ProxyDevice proxied) {
                proxy.accept(proxied.counters());
            }
        }
    }

    private WireWriter answer(int caller, WireReader in) {
        int kind = in.getByte();
        End end = new End(caller, in.getLong(), in.getBoolean());
        if (kind == DISCONNECT) {
            QueuePair queuePair = responding.remove(end);
            if (queuePair != null) {
                queuePair.close();
            }
            return new WireWriter();
        }
        Device device = devices.get(in.getInt(0, devices.size() - 1));
        QueuePair queuePair =
                device.createQueuePair(QueuePairOptions.DEFAULT.withDepth(64).withPeer("rank " + caller));
        responding.put(end, queuePair);
        byte[] endpoint = queuePair.endpoint();
        queuePair.connect(in.getBytes());
        return new WireWriter().putBytes(endpoint);
    }

    private static Map<Integer, Long> foreseenAmong(Collection<End> ends) {
        return ends.stream().filter(End::foreseen).collect(Collectors.groupingBy(End::jobRank, Collectors.counting()));
    }

    private static WireWriter message(int kind, End end) {
        return new WireWriter().putByte(kind).putLong(end.number()).putBoolean(end.foreseen());
    }

    /** The other rank, and the initiator's number for the connection. */
    private record End(int jobRank, long number, boolean foreseen) {}
}
