package dev.gda.proxy.staging;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.Device;
import dev.gda.api.MessageHandler;
import dev.gda.api.Operation;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.RemoteRegion;
import dev.gda.api.base.AbstractDevice;
import dev.gda.api.failure.ResourceStack;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.proxy.consumer.ProxyThread;
import dev.gda.proxy.consumer.RelayedQueuePair;
import dev.gda.proxy.posting.BatchedQueuePair;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A queue pair whose requests the staging thread carries out. Each is at most one piece long. */
public final class StagedQueuePair extends RelayedQueuePair {
    /** Long enough to hide what a copy costs to start, and short enough that a pipeline of them soon fills. */
    public static final int PIECE_BYTES = 256 << 10;

    private final Device plain;
    private final StagedRegions regions;
    private final int receiveDepth;
    private final StagedRequest[] slots;
    private final ResourceStack resources = new ResourceStack();
    private final Stage stage;
    private final BatchedQueuePair link;
    private final OrderResponder responder;

    /** Set by connect, before any post. */
    private @Nullable RequestPipeline pipeline;

    public StagedQueuePair(
            AbstractDevice device, QueuePairOptions options, Device plain, StagedRegions regions, ProxyThread thread) {
        super(device, options, thread);
        this.plain = plain;
        this.regions = regions;
        this.receiveDepth = options.receiveDepth();
        this.slots = Stream.generate(StagedRequest::new)
                .limit(requestsInFlight(options))
                .toArray(StagedRequest[]::new);
        QueuePairOptions sizes = QueuePairOptions.DEFAULT.withPeer(options.peer());
        try {
            this.stage = resources.add(new Stage(plain, regions), Stage::close);
            this.link = resources.add(
                    new BatchedQueuePair(
                            plain, plain.createQueuePair(sizes), options.peer(), sizes.depth(), thread::wake),
                    BatchedQueuePair::close);
        } catch (RuntimeException e) {
            throw resources.closeAfter(e);
        }
        this.responder = new OrderResponder(link, regions, stage, receiveDepth);
        regions.links.add(link);
        resources.add(() -> regions.links.remove(link));
    }

    @Override
    protected void describe(WireWriter out) {
        out.putInt(receiveDepth).putBytes(stage.region.descriptor()).putBytes(link.target.endpoint());
    }

    @Override
    protected void connectTo(WireReader in) {
        int peerReceiveDepth = in.getInt(1, QueuePairOptions.MAX_DEPTH);
        RemoteRegion theirs = resources.add(plain.importRegion(in.getBytes()), RemoteRegion::close);
        link.target.connect(in.getBytes());
        pipeline = new RequestPipeline(
                slots,
                link,
                regions,
                stage,
                new RequestPipeline.Peer(peerInstance(), theirs.address(), theirs.key(), peerReceiveDepth));
        StagedLink work = new StagedLink(link, pipeline, responder);
        thread.add(work);
        resources.add(() -> {
            thread.remove(work);
            thread.awaitPass();
        });
    }

    @Override
    protected void writePut(long localAddress, int lkey, long remoteAddress, int rkey, long bytes, int flags) {
        write(Operation.PUT, localAddress, lkey, remoteAddress, rkey, bytes, flags);
    }

    @Override
    protected void writeInline(MemorySegment source, long offset, long remoteAddress, int rkey, int bytes, int flags) {
        MemorySegment.copy(source, offset, inline(Operation.PUT, remoteAddress, rkey, bytes, flags), 0, bytes);
    }

    @Override
    protected void writeLong(long value, long remoteAddress, int rkey, int flags) {
        inline(Operation.PUT, remoteAddress, rkey, Long.BYTES, flags).set(JAVA_LONG, 0, value);
    }

    @Override
    protected void writeGet(long localAddress, int lkey, long remoteAddress, int rkey, long bytes, int flags) {
        write(Operation.GET, localAddress, lkey, remoteAddress, rkey, bytes, flags);
    }

    @Override
    protected void writeFetchAdd(long localAddress, int lkey, long remoteAddress, int rkey, long value, int flags) {
        write(Operation.ATOMIC_ADD, localAddress, lkey, remoteAddress, rkey, Long.BYTES, flags).operand = value;
    }

    @Override
    protected void writeCompareSwap(
            long localAddress, int lkey, long remoteAddress, int rkey, long expected, long value, int flags) {
        StagedRequest request =
                write(Operation.ATOMIC_COMPARE_SWAP, localAddress, lkey, remoteAddress, rkey, Long.BYTES, flags);
        request.expected = expected;
        request.operand = value;
    }

    @Override
    protected void writeSend(int immediate, MemorySegment payload, long offset, int bytes, int flags) {
        MemorySegment.copy(payload, offset, inline(Operation.SEND, 0, immediate, bytes, flags), 0, bytes);
    }

    @Override
    protected void writeMarker() {
        write(null, 0, 0, 0, 0, 0, 0);
    }

    @Override
    protected void ring() {
        Objects.requireNonNull(pipeline).published = written();
        thread.wake();
    }

    @Override
    protected void reap() {
        // The failure is read first: once it is there, the count is final.
        RuntimeException failure = link.failure();
        retire(Objects.requireNonNull(pipeline).finished);
        if (failure != null) {
            abort(BatchedQueuePair.asFailure(failure));
        }
    }

    @Override
    protected boolean hasUnreapedFailure() {
        return link.failure() != null && completed() < written();
    }

    @Override
    protected int deliverMessages(int limit, MessageHandler handler) {
        return deliverFrom(responder.inbox, limit, handler);
    }

    @Override
    protected BatchedQueuePair link() {
        return link;
    }

    @Override
    protected void release() {
        resources.close();
    }

    private MemorySegment inline(Operation operation, long remote, int rkey, int bytes, int flags) {
        StagedRequest request = write(operation, 0, 0, remote, rkey, bytes, flags);
        request.usesLocal = false;
        return request.inline;
    }

    private StagedRequest write(
            @Nullable Operation operation, long local, int lkey, long remote, int rkey, long bytes, int flags) {
        StagedRequest request = slots[(int) (written() % slots.length)];
        request.operation = operation;
        request.local = local;
        request.lkey = lkey;
        request.remote = remote;
        request.rkey = rkey;
        request.bytes = bytes;
        request.fenced = (flags & FENCED) != 0;
        request.usesLocal = (flags & RESULT_UNUSED) == 0;
        return request;
    }
}
