package dev.gda.server.gpu;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.GdaException;
import dev.gda.api.failure.Cleanup;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuEvent;
import dev.gda.gpu.GpuStream;
import dev.gda.gpu.Kernel;
import dev.gda.gpu.PinnedMemory;
import dev.gda.server.poll.PendingFuture;
import dev.gda.server.poll.PollLoop;
import dev.gda.server.poll.Polled;
import java.lang.invoke.VarHandle;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Puts work of the host into the order of a GPU's streams. An event tells the poller that a stream has come that far, and
 * behind it a kernel of one thread holds the stream until the host stores a word. Thread-safe.
 */
public final class StreamGates extends Polled {
    public static final int MOST = 4096;

    private static final VarHandle WORD = JAVA_LONG.varHandle();

    /** The numbers only grow, so a word may serve its next gate before the kernel has seen it open. */
    private static final String SOURCE = """
            #include <gda/platform.h>
            extern "C" __global__ void gate(const gda::u64* words, gda::u64 word, gda::u64 number) {
                while (gda::loadAcquire(words + word) < number) gda::backOff();
            }
            """;

    private final PollLoop poller;
    private final Kernel kernel;
    private final PinnedMemory words;
    private final BitSet wordsInUse = new BitSet();

    /** Those whose streams have not reached them, oldest first. */
    private final List<Gate<?>> ahead = new ArrayList<>();

    private long numbers;
    private boolean closed;

    public StreamGates(PollLoop poller, Gpu gpu) {
        this.poller = poller;
        this.kernel = gpu.compile(SOURCE).kernel("gate");
        this.words = gpu.allocatePinned((long) MOST * Long.BYTES);
    }

    public synchronized <T extends @Nullable Object> CompletableFuture<T> enqueue(
            GpuStream stream, Supplier<? extends CompletableFuture<T>> work) {
        int word = wordsInUse.nextClearBit(0);
        if (closed) {
            throw new IllegalStateException("This node is closed");
        } else if (word == MOST) {
            throw new GdaException(MOST + " transfers wait on this GPU's streams already. Let some complete first.");
        }
        Gate<T> gate = new Gate<>(mark(stream), word, ++numbers, work);
        try {
            stream.launch(kernel, 1, 1, words, (long) word, gate.number);
        } catch (RuntimeException e) {
            throw Cleanup.after(e, gate.reached::close);
        }
        wordsInUse.set(word);
        ahead.add(gate);
        poller.activate(this);
        return gate;
    }

    private static GpuEvent mark(GpuStream stream) {
        long _ = stream.handle(); // a closed stream says so itself
        try {
            return stream.mark();
        } catch (IllegalStateException capturing) {
            throw new IllegalStateException(
                    "A graph cannot hold a transfer, since the host starts that. Call onStream between the launches of graphs.",
                    capturing);
        }
    }

    @Override
    public int step() {
        List<Runnable> due = new ArrayList<>();
        synchronized (this) {
            ahead.removeIf(gate -> {
                Runnable next = gate.next();
                return next != null && due.add(next);
            });
        }
        due.forEach(Runnable::run);
        return due.size();
    }

    @Override
    public synchronized boolean isExpecting() {
        return !ahead.isEmpty();
    }

    /** The node's connections have ended, so the gates that were reached open by themselves. */
    @Override
    public void close() {
        List<Gate<?>> left;
        synchronized (this) {
            closed = true;
            left = List.copyOf(ahead);
            ahead.clear();
        }
        left.forEach(
                gate -> gate.open(null, new GdaException("The node closed before the stream reached the transfer")));
        freeIfOver();
    }

    private synchronized void freeIfOver() {
        if (closed && wordsInUse.isEmpty()) {
            words.close();
        }
    }

    /** Giving up on it before its stream has reached it drops the work; later, that is passed on to the work's future. */
    private final class Gate<T extends @Nullable Object> extends PendingFuture<T> {
        private final GpuEvent reached;
        private final int word;
        private final long number;
        private final Supplier<? extends CompletableFuture<T>> work;
        private final CompletableFuture<Throwable> givenUp = new CompletableFuture<>();

        Gate(GpuEvent reached, int word, long number, Supplier<? extends CompletableFuture<T>> work) {
            this.reached = reached;
            this.word = word;
            this.number = number;
            this.work = work;
        }

        @Override
        protected void giveUp(Throwable why) {
            givenUp.complete(why);
        }

        /** Returns null while there is nothing to do. */
        @Nullable
        Runnable next() {
            try {
                return givenUp.isDone() ? () -> open(null, givenUp.join()) : reached.isDone() ? this::start : null;
            } catch (RuntimeException gpuCrashedOrClosed) {
                return () -> open(null, gpuCrashedOrClosed);
            }
        }

        private void start() {
            try {
                CompletableFuture<T> started = work.get();
                var _ = givenUp.thenAccept(started::completeExceptionally);
                var _ = started.whenComplete(this::open);
            } catch (Throwable e) { // a Kotlin lambda may throw any kind
                open(null, e);
            }
        }

        void open(@Nullable T result, @Nullable Throwable failure) {
            try {
                // Pairs with the kernel's acquire: the transfer's data is there for the kernels behind it.
                WORD.setRelease(words.segment(), (long) word * Long.BYTES, number);
            } catch (IllegalStateException gpuClosed) {
                // Its memory has gone with it.
            }
            reached.close();
            synchronized (StreamGates.this) {
                wordsInUse.clear(word);
                freeIfOver();
            }
            settle(result, failure);
        }
    }
}
