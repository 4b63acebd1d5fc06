package dev.gda.ucx;

import dev.gda.api.MessageHandler;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.base.AbstractQueuePair;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.lang.foreign.MemorySegment;

/** A queue pair whose hardware is an {@link Engine}. One doorbell sends one packet, unless the requests need more. */
final class UcxQueuePair extends AbstractQueuePair {
    private final Engine engine;
    private final Channel channel;
    private final Requester requester;

    UcxQueuePair(UcxDevice device, Engine engine, QueuePairOptions options) {
        super(device, options);
        this.engine = engine;
        channel = new Channel(engine.regions(), options);
        requester = channel.requester;
        engine.change(() -> engine.board().add(channel));
    }

    @Override
    protected void describe(WireWriter out) {
        Switchboard board = engine.board();
        out.putLong(board.identity()).putLong(channel.token).putInt(channel.inbox.depth());
        out.putBytes(board.worker().address());
    }

    @Override
    protected void connectTo(WireReader in) {
        long device = in.getLong();
        long token = in.getLong();
        int receiveDepth = in.getInt(1, QueuePairOptions.MAX_DEPTH);
        byte[] address = in.getBytes();
        in.end();
        if (token == 0 || address.length == 0) {
            throw in.damaged("it names no queue pair");
        }
        engine.change(() -> {
            engine.board().connect(channel, device, address, token, peer());
            requester.allowMessages(receiveDepth);
        });
    }

    @Override
    protected void writePut(long localAddress, int localKey, long remoteAddress, int remoteKey, long bytes, int flags) {
        write(Packet.PUT, flags, localAddress, localKey, remoteAddress, remoteKey, bytes, bytes);
    }

    @Override
    protected void writeMarker() {
        write(Packet.PUT | Requester.MARKER, SIGNALLED, 0, 0, 0, 0, 0, 0);
    }

    @Override
    protected void writeInline(
            MemorySegment source, long offset, long remoteAddress, int remoteKey, int bytes, int flags) {
        requester.writeInline(written(), source, offset, bytes);
        write(Packet.PUT | Requester.INLINE, flags, 0, 0, remoteAddress, remoteKey, bytes, bytes);
    }

    @Override
    protected void writeLong(long value, long remoteAddress, int remoteKey, int flags) {
        requester.writeInline(written(), value);
        write(Packet.PUT | Requester.INLINE, flags, 0, 0, remoteAddress, remoteKey, Long.BYTES, Long.BYTES);
    }

    @Override
    protected void writeGet(long localAddress, int localKey, long remoteAddress, int remoteKey, long bytes, int flags) {
        write(Packet.GET, flags, localAddress, localKey, remoteAddress, remoteKey, bytes, 0);
    }

    @Override
    protected void writeFetchAdd(
            long localAddress, int localKey, long remoteAddress, int remoteKey, long value, int flags) {
        int kind = (flags & RESULT_UNUSED) != 0 ? Packet.ADD : Packet.FETCH_ADD;
        write(kind, flags, localAddress, localKey, remoteAddress, remoteKey, 0, value);
    }

    @Override
    protected void writeCompareSwap(
            long localAddress, int localKey, long remoteAddress, int remoteKey, long expected, long value, int flags) {
        int kind = (flags & RESULT_UNUSED) != 0 ? Packet.SWAP : Packet.FETCH_SWAP;
        write(kind, flags, localAddress, localKey, remoteAddress, remoteKey, expected, value);
    }

    @Override
    protected void writeSend(int immediate, MemorySegment payload, long offset, int bytes, int flags) {
        requester.writeInline(written(), payload, offset, bytes);
        write(Packet.SEND | Requester.INLINE, flags, 0, 0, 0, immediate, bytes, bytes);
    }

    @Override
    protected void ring() {
        engine.ring(channel, written());
    }

    @Override
    protected void reap() {
        if (requester.done() <= completed()) {
            engine.poll();
        }
        Requester.Failure failure = requester.failure(); // read first, since it makes the count final
        long done = requester.done();
        if (failure != null) {
            done = skipMarkers(done);
            if (done < written()) {
                failRequest(done, failure.status(), failure.detail());
            }
        }
        retire(done);
    }

    @Override
    public boolean readsSourcesEarly() {
        return true;
    }

    @Override
    protected boolean hasReadSources() {
        return engine.hasSent(channel, written());
    }

    @Override
    protected boolean hasUnreapedFailure() {
        return requester.failure() != null && skipMarkers(requester.done()) < written();
    }

    @Override
    protected int deliverMessages(int limit, MessageHandler handler) {
        if (channel.inbox.isEmpty()) {
            engine.poll();
        }
        try {
            return channel.inbox.deliver(limit, handler);
        } finally {
            if (channel.responder.owesRoom()) {
                engine.flush(channel);
            }
        }
    }

    @Override
    protected void halt() {
        engine.change(() -> engine.board().remove(channel));
    }

    @Override
    protected void release() {
        // All that a halted channel holds is on the Java heap.
    }

    /** A marker asks nothing of the peer, so a peer that closes after its last request fails nobody. */
    private long skipMarkers(long done) {
        long next = Math.max(done, completed());
        while (next < written() && requester.isMarker(next)) {
            next++;
        }
        return next;
    }

    private void write(
            int kind, int flags, long local, int localKey, long remote, int remoteKey, long first, long second) {
        int options = kind
                | ((flags & SIGNALLED) != 0 ? Requester.WANTS_ANSWER : 0)
                | ((flags & FENCED) != 0 ? Requester.FENCED : 0);
        requester.write(written(), options, local, localKey, remote, remoteKey, first, second);
    }
}
