package dev.gda.ucx;

import dev.gda.api.MessageHandler;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.base.AbstractDevice;
import dev.gda.api.base.AbstractQueuePair;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.ucx.progress.PacketRouter;
import dev.gda.ucx.progress.ProgressEngine;
import dev.gda.ucx.progress.UcpEndpoint.Session;
import dev.gda.ucx.protocol.AmPacket;
import dev.gda.ucx.protocol.AmRequester;
import java.lang.foreign.MemorySegment;

/** A queue pair whose hardware is a {@link ProgressEngine}. One doorbell sends one packet, unless the requests need more. */
final class UcxQueuePair extends AbstractQueuePair {
    private final ProgressEngine engine;
    private final Session session;
    private final AmRequester requester;
    private final int longRun;

    /** The counts of requests up to the last that is signalled, and up to the last such that asked for no answer. */
    private long signalled;

    private long unasked;

    UcxQueuePair(AbstractDevice device, ProgressEngine engine, QueuePairOptions options) {
        super(device, options);
        this.engine = engine;
        session = new Session(engine.regions(), options);
        requester = session.requester;
        longRun = options.depth() / 2;
        engine.change(() -> engine.router().add(session));
    }

    @Override
    protected void describe(WireWriter out) {
        PacketRouter router = engine.router();
        out.putLong(router.identity()).putLong(session.token).putInt(session.inbox.capacity());
        out.putBytes(router.worker().address()).putString(router.address());
    }

    @Override
    protected void connectTo(WireReader in) {
        long device = in.getLong();
        long token = in.getLong();
        int receiveDepth = in.getInt(1, QueuePairOptions.MAX_DEPTH);
        byte[] address = in.getBytes();
        String place = in.getString();
        in.end();
        if (token == 0 || address.length == 0) {
            throw in.damaged("it names no queue pair");
        }
        engine.change(() -> {
            engine.router().connect(session, device, address, token, peer(), place);
            requester.allowMessages(receiveDepth);
        });
    }

    @Override
    protected void writePut(long localAddress, int localKey, long remoteAddress, int remoteKey, long bytes, int flags) {
        write(AmPacket.PUT, flags, localAddress, localKey, remoteAddress, remoteKey, bytes, bytes);
    }

    @Override
    protected void writeMarker() {
        write(AmPacket.PUT | AmRequester.MARKER, SIGNALLED, 0, 0, 0, 0, 0, 0);
    }

    @Override
    protected void writeInline(
            MemorySegment source, long offset, long remoteAddress, int remoteKey, int bytes, int flags) {
        requester.writeInline(written(), source, offset, bytes);
        write(AmPacket.PUT | AmRequester.INLINE, flags, 0, 0, remoteAddress, remoteKey, bytes, bytes);
    }

    @Override
    protected void writeLong(long value, long remoteAddress, int remoteKey, int flags) {
        write(AmPacket.PUT | AmRequester.WORD, flags, 0, 0, remoteAddress, remoteKey, Long.BYTES, value);
    }

    @Override
    protected void writeGet(long localAddress, int localKey, long remoteAddress, int remoteKey, long bytes, int flags) {
        write(AmPacket.GET, flags, localAddress, localKey, remoteAddress, remoteKey, bytes, 0);
    }

    @Override
    protected void writeFetchAdd(
            long localAddress, int localKey, long remoteAddress, int remoteKey, long value, int flags) {
        int kind = (flags & RESULT_UNUSED) != 0 ? AmPacket.ADD : AmPacket.FETCH_ADD;
        write(kind, flags, localAddress, localKey, remoteAddress, remoteKey, 0, value);
    }

    @Override
    protected void writeCompareSwap(
            long localAddress, int localKey, long remoteAddress, int remoteKey, long expected, long value, int flags) {
        int kind = (flags & RESULT_UNUSED) != 0 ? AmPacket.SWAP : AmPacket.FETCH_SWAP;
        write(kind, flags, localAddress, localKey, remoteAddress, remoteKey, expected, value);
    }

    @Override
    protected void writeSend(int immediate, MemorySegment payload, long offset, int bytes, int flags) {
        requester.writeInline(written(), payload, offset, bytes);
        write(AmPacket.SEND | AmRequester.INLINE, flags, 0, 0, 0, immediate, bytes, bytes);
    }

    @Override
    protected void ring() {
        engine.ring(session, written());
    }

    @Override
    protected void reap() {
        if (requester.done() <= completed()) {
            engine.poll();
        }
        if (requester.done() < unasked && unasked <= rung()) {
            engine.ask(session, unasked);
            unasked = 0;
        }
        AmRequester.Failure failure = requester.failure(); // read first, since it makes the count final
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
        return engine.hasSent(session, written());
    }

    @Override
    protected boolean hasUnreapedFailure() {
        return requester.failure() != null && skipMarkers(requester.done()) < written();
    }

    @Override
    protected int deliverMessages(int limit, MessageHandler handler) {
        if (session.inbox.isEmpty()) {
            engine.poll();
        }
        try {
            return session.inbox.deliver(limit, handler);
        } finally {
            if (session.responder.owesRoom()) {
                engine.flush(session);
            }
        }
    }

    @Override
    protected void halt() {
        engine.change(() -> engine.router().remove(session));
    }

    @Override
    protected void release() {
        // All that a halted session holds is on the Java heap.
    }

    /** A marker asks nothing of the peer, so a peer that closes after its last request fails nobody. */
    private long skipMarkers(long done) {
        long next = Math.max(done, completed());
        while (next < written() && requester.isMarker(next)) {
            next++;
        }
        return next;
    }

    /**
     * A signal after a long run of posts mostly serves to free their slots. If the peer's own packets have been doing that,
     * an answer would be one packet more for nothing, so {@link #reap} asks only if it finds that somebody waits.
     */
    private boolean needsAnswer() {
        long run = written() + 1 - signalled;
        signalled += run;
        if (run < longRun || signalled - requester.done() > run / 2) {
            return true;
        }
        unasked = signalled;
        return false;
    }

    private void write(
            int kind, int flags, long local, int localKey, long remote, int remoteKey, long first, long second) {
        int options = kind
                | ((flags & SIGNALLED) != 0 && needsAnswer() ? AmRequester.WANTS_ANSWER : 0)
                | ((flags & FENCED) != 0 ? AmRequester.FENCED : 0);
        requester.write(written(), options, local, localKey, remote, remoteKey, first, second);
    }
}
