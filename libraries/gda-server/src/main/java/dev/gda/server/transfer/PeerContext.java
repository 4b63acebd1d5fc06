package dev.gda.server.transfer;

import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.server.BufferClosedException;
import dev.gda.server.control.ControlChannel;
import dev.gda.server.control.Rails;
import dev.gda.server.control.SerialExecutor;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;

/** What the parts of one connection's transfer queue share. Its monitor guards them all. */
final class PeerContext {
    final NodeParts node;
    final ControlChannel control;
    final Rails rails;

    /** For what may block: it runs without the monitor. */
    final Executor worker;

    /** Has the poller look at the queue. */
    final Runnable wake;

    private final AtomicBoolean ending = new AtomicBoolean();

    PeerContext(NodeParts node, ControlChannel control, Rails rails, Runnable wake) {
        this.node = node;
        this.control = control;
        this.rails = rails;
        this.worker = new SerialExecutor(node.threads);
        this.wake = wake;
    }

    /** The future completes on the worker. A peer that outlasts {@code GDA_TIMEOUT} loses the connection. */
    CompletableFuture<WireReader> call(WireWriter call) {
        return control.calls.send(call.toBytes(), node.timeout).handleAsync(this::answerOf, worker);
    }

    /** Ends the connection, but not under the caller's locks. */
    void end(GdaException cause) {
        if (ending.compareAndSet(false, true)) {
            node.threads.execute(() -> control.end(cause, false));
        }
    }

    /** Reads a verdict, and returns false if the call is to be repeated. */
    boolean isDone(WireReader answer) {
        PeerCall.Verdict verdict = answer.getEnum(PeerCall.Verdict.class);
        if (verdict == PeerCall.Verdict.CLOSED) {
            throw new BufferClosedException("Cannot reach a buffer of " + control.peer + ": " + answer.getString()
                    + ". Its descriptor is stale; ask the peer for the data again.");
        }
        return verdict == PeerCall.Verdict.DONE;
    }

    GdaException failureOf(Throwable thrown) {
        Throwable cause =
                thrown instanceof CompletionException && thrown.getCause() != null ? thrown.getCause() : thrown;
        return cause instanceof GdaException failure
                ? failure
                : new GdaException("A transfer with " + control.peer + " failed: " + cause.getMessage(), cause);
    }

    private WireReader answerOf(byte[] answer, Throwable thrown) {
        if (thrown instanceof GdaTimeoutException && !control.ended.isDone()) {
            control.end(
                    new GdaTimeoutException("Timed out after " + node.timeout.toMillis() + " ms waiting for "
                            + control.peer + " to set up a transfer. If it is merely slow, raise GDA_TIMEOUT."),
                    false);
        }
        if (thrown != null) {
            control.throwIfEnded();
            throw failureOf(thrown);
        }
        return new WireReader(answer, "answer from " + control.peer);
    }
}
