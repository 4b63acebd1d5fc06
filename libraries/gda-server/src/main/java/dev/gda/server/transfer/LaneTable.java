package dev.gda.server.transfer;

import dev.gda.api.GdaException;
import dev.gda.api.Operation;
import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePair;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.wire.WireReader;
import dev.gda.server.NodeCounter;
import dev.gda.server.control.Negotiation;
import dev.gda.server.control.Rails;
import dev.gda.server.poll.Pipeline;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A connection's lanes. Each is opened when a transfer wants it, and proved with an empty put before it carries one. Guarded
 * by the context's monitor.
 */
final class LaneTable {
    private static final Logger LOG = LoggerFactory.getLogger("dev.gda.server.Connection");
    private static final long RETRY_NANOS = TimeUnit.SECONDS.toNanos(1);
    private static final long ANY = -1;

    private final PeerContext context;
    private final Map<Rails.Pair, TransferLane> all = new LinkedHashMap<>();
    private final List<TransferLane> rails;
    private @Nullable GdaException lastFailure;
    private int resetting;
    private boolean closed;

    LaneTable(PeerContext context, Negotiation.Agreed agreed) {
        this.context = context;
        this.rails = context.rails.pairs().stream().map(this::lane).toList();
        if (agreed.isClient()) {
            TransferLane proved = lane(agreed.pair());
            proved.pipeline = pipeline(proved, agreed.queuePair());
            setUp(proved, true);
        }
    }

    /** Tells whether a queue pair failed because the request was wrong, and not the link. */
    static boolean isRefusal(GdaException failure) {
        return failure instanceof PostFailedException post
                && switch (post.status()) {
                    case REMOTE_ACCESS, REMOTE_OPERATION, REMOTE_INVALID_REQUEST, LOCAL_ACCESS, LOCAL_PROTECTION ->
                        true;
                    default -> false;
                };
    }

    /**
     * Returns the lanes that are up and best for memory with these nearest devices, or null while one is being opened: a
     * rail that is near at both ends, else a way across rails, else a rail that is near at one end, else any.
     */
    @Nullable
    List<TransferLane> choose(long near, long peerNear) {
        if (rails.size() == 1 && (near & peerNear) == ANY && rails.getFirst().up) {
            return rails;
        }
        List<TransferLane> found = among(rails, near, peerNear);
        if (found != null && found.isEmpty() && (near & peerNear) != ANY) {
            Rails.Pair usual = rails.getFirst().pair;
            Rails.Pair across = new Rails.Pair(
                    near == ANY ? usual.here() : Long.numberOfTrailingZeros(near),
                    peerNear == ANY ? usual.there() : Long.numberOfTrailingZeros(peerNear));
            found = among(List.of(lane(across)), ANY, ANY);
            for (long[] wish : new long[][] {{near, ANY}, {ANY, peerNear}, {ANY, ANY}}) {
                found = found != null && found.isEmpty() ? among(rails, wish[0], wish[1]) : found;
            }
        }
        if (found != null && found.isEmpty()) {
            tryAllOrEnd();
            return null;
        }
        return found;
    }

    /** Tells whether a rail that is not known to be down may be up in a moment. */
    boolean isOpening() {
        return rails.stream().anyMatch(lane -> lane.opening && !lane.down);
    }

    /** Tells whether an old write may still land at the peer. */
    boolean isResetting() {
        return resetting > 0;
    }

    int railCount() {
        return rails.size();
    }

    /** Drops the failed queue pairs at both ends. Nothing may be outstanding. */
    void resetFailed() {
        for (TransferLane lane : all.values()) {
            GdaException failure = lane.failure;
            Pipeline failed = lane.pipeline;
            if (lane.up && failure != null && failed != null) {
                setUp(lane, false);
                lane.pipeline = null;
                context.control.tally.add(NodeCounter.QUEUE_PAIR_FAILURES, 1);
                // Proving it again would take as long as the failure did, so that waits if there is another way.
                if (!isRefusal(failure) && all.values().stream().anyMatch(other -> other.up && other.failure == null)) {
                    setDown(lane, failure);
                }
                context.worker.execute(failed::close);
                resetting++;
                var _ = renew(lane, new byte[0]).whenComplete((_, thrown) -> afterReset(thrown));
            }
        }
    }

    Map<String, Long> bytesByDevice() {
        Map<String, Long> bytes = new LinkedHashMap<>();
        all.values().forEach(lane -> bytes.merge(lane.device.name(), lane.bytes, Long::sum));
        return bytes;
    }

    /** Returns the pipelines, for the caller to close without the monitor. */
    List<Pipeline> close() {
        closed = true;
        List<Pipeline> open = new ArrayList<>();
        for (TransferLane lane : all.values()) {
            setUp(lane, false);
            if (lane.pipeline != null) {
                open.add(lane.pipeline);
            }
        }
        return open;
    }

    private @Nullable List<TransferLane> among(List<TransferLane> lanes, long near, long peerNear) {
        List<TransferLane> up = new ArrayList<>(lanes.size());
        boolean soon = false;
        for (TransferLane lane : lanes) {
            if (lane.joins(near, peerNear)) {
                if (lane.up) {
                    up.add(lane);
                } else if (!lane.opening && (!lane.down || System.nanoTime() - lane.nextTry >= 0)) {
                    open(lane);
                }
                soon |= lane.opening && !lane.down;
            }
        }
        return up.isEmpty() && soon ? null : up;
    }

    /** With no rail up, each gets one more try. */
    private void tryAllOrEnd() {
        List<TransferLane> left =
                rails.stream().filter(lane -> !lane.failedLastTry).toList();
        left.stream().filter(lane -> !lane.opening).forEach(this::open);
        if (left.isEmpty()) {
            context.end(Objects.requireNonNull(lastFailure));
        }
    }

    private void open(TransferLane lane) {
        lane.opening = true;
        var _ = CompletableFuture.supplyAsync(() -> context.rails.createActive(lane.pair.here()), context.worker)
                .thenCompose(queuePair -> connect(lane, queuePair))
                .whenCompleteAsync((_, thrown) -> afterOpening(lane, thrown), context.worker);
    }

    private CompletableFuture<@Nullable Void> connect(TransferLane lane, QueuePair queuePair) {
        Pipeline pipeline;
        try {
            synchronized (context) {
                context.control.throwIfEnded();
                pipeline = pipeline(lane, queuePair);
                lane.pipeline = pipeline;
                lane.failure = null;
            }
        } catch (RuntimeException e) {
            throw Cleanup.after(e, queuePair::close);
        }
        return renew(lane, queuePair.endpoint()).thenCompose(answer -> {
            queuePair.connect(answer.getBytes());
            return pipeline.transfer(Operation.PUT, 0, 0, 0, 0, 0);
        });
    }

    private void afterOpening(TransferLane lane, @Nullable Throwable thrown) {
        Pipeline failed = null;
        synchronized (context) {
            lane.opening = false;
            if (thrown != null) {
                failed = lane.pipeline;
                lane.pipeline = null;
                lane.failedLastTry = rails.stream().noneMatch(rail -> rail.up);
                setDown(lane, context.failureOf(thrown));
            } else if (!closed) {
                lane.down = false;
                rails.forEach(rail -> rail.failedLastTry &= !rails.contains(lane));
                setUp(lane, true);
            }
            context.notifyAll();
        }
        context.wake.run();
        if (failed != null) {
            failed.close();
        }
    }

    private void afterReset(@Nullable Throwable thrown) {
        if (thrown != null) {
            context.end(context.failureOf(thrown));
            return;
        }
        synchronized (context) {
            resetting--;
        }
        context.wake.run();
    }

    private CompletableFuture<WireReader> renew(TransferLane lane, byte[] endpoint) {
        return context.call(PeerCall.QUEUE_PAIR
                .begin()
                .putInt(lane.pair.there())
                .putInt(lane.pair.here())
                .putBytes(endpoint));
    }

    private Pipeline pipeline(TransferLane lane, QueuePair queuePair) {
        NodeParts node = context.node;
        return node.poller.add(
                new Pipeline(node.poller, lane.device, queuePair, context.control.peer, node.timeout, failure -> {
                    if (lane.failure == null) {
                        lane.failure = failure;
                    }
                }));
    }

    private void setUp(TransferLane lane, boolean up) {
        context.control.tally.add(NodeCounter.RAILS, (up ? 1 : 0) - (lane.up ? 1 : 0));
        lane.up = up;
    }

    private void setDown(TransferLane lane, GdaException why) {
        if (!lane.down && !context.control.ended.isDone() && rails.size() > 1 && rails.contains(lane)) {
            LOG.warn(
                    "{} does not reach {}, so others carry its share: {}",
                    lane.device,
                    context.control.peer,
                    why.getMessage());
        }
        lane.down = true;
        lane.nextTry = System.nanoTime() + RETRY_NANOS;
        lastFailure = why;
    }

    private TransferLane lane(Rails.Pair pair) {
        return all.computeIfAbsent(
                pair, _ -> new TransferLane(pair, context.rails.devices().get(pair.here())));
    }
}
