package dev.gda.server.poll;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.Access;
import dev.gda.api.CompletionHandler;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.Operation;
import dev.gda.api.PieceList;
import dev.gda.api.Post;
import dev.gda.api.Progress;
import dev.gda.api.QueuePair;
import dev.gda.api.Region;
import dev.gda.api.base.Pieces;
import dev.gda.api.concurrent.RunningClock;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.failure.Failures;
import dev.gda.api.os.Arenas;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Feeds {@link OperationFuture}s to a queue pair as it has room, and ends each exactly once. Only an operation's last post
 * asks for a completion, and posts complete in order, so a completion is for the oldest. Futures complete outside the lock. Thread-safe.
 */
public final class Pipeline extends Polled {
    private static final int BATCH = 64;
    private static final int POSTS_PER_DOORBELL = 256;
    private static final int RESULT_SLOTS = 64;
    private static final int POSTS_PER_STACK_CHECK = 128;
    private static final int DEEP_STACK_FRAMES = 500;

    private final PollLoop poller;
    private final Device device;
    private final QueuePair queuePair;
    private final String name;
    private final long timeoutNanos;
    private final long largestMessage;
    private final Consumer<GdaException> onFailure;
    private final CompletionHandler onCompletion = (_, failure) -> oldestEnded(failure);
    private final BiConsumer<OperationFuture<?>, Throwable> onGiveUp = this::giveUp;

    /** Those that are wholly posted. The first of the waiting may be posted in part. */
    private final Deque<OperationFuture<?>> started = new ArrayDeque<>();

    private final Deque<OperationFuture<?>> waiting = new ArrayDeque<>();
    private final Queue<OperationFuture<?>> finished = new ConcurrentLinkedQueue<>();
    private final MemorySegment resultWords = Arenas.allocate((RESULT_SLOTS + 1) * JAVA_LONG.byteSize(), Long.BYTES);
    private @Nullable Region results;
    private long atomicsPosted;
    private long atomicsEnded;
    private long lastProgress;
    private int postsSinceStackCheck;
    private boolean closed;
    private @Nullable GdaException end;
    private volatile int unfinished;

    /** Set while a provider copies or launches a list, when the poller would only go to sleep on the lock. */
    private volatile boolean inList;

    public Pipeline(
            PollLoop poller,
            Device device,
            QueuePair queuePair,
            String name,
            Duration timeout,
            Consumer<GdaException> onFailure) {
        this.name = name;
        this.poller = poller;
        this.device = device;
        this.queuePair = queuePair;
        this.timeoutNanos = timeout.isZero() ? Long.MAX_VALUE : Waiter.nanos(timeout);
        this.largestMessage = queuePair.capabilities().largestMessage();
        this.onFailure = onFailure;
    }

    /** Starts a put or a get whose ranges and rights have been checked. */
    public CompletableFuture<@Nullable Void> transfer(
            Operation operation, long localAddress, int localKey, long remoteAddress, int remoteKey, long bytes) {
        return transfer(operation, localAddress, localKey, remoteAddress, remoteKey, onePiece(bytes));
    }

    /** As the other form, with the offsets of the pieces counted from the two addresses. */
    public CompletableFuture<@Nullable Void> transfer(
            Operation operation,
            long localAddress,
            int localKey,
            long remoteAddress,
            int remoteKey,
            PieceCursor pieces) {
        OperationFuture<@Nullable Void> request =
                new OperationFuture<>(onGiveUp, operation, remoteAddress, remoteKey, pieces);
        request.localAddress = localAddress;
        request.localKey = localKey;
        return submit(request);
    }

    /** Reads one byte and drops it. That pushes earlier puts from the peer's NIC through to its GPU. */
    public CompletableFuture<@Nullable Void> readBack(long remoteAddress, int remoteKey) {
        Region slots = results();
        long spare = slots.address() + (long) RESULT_SLOTS * Long.BYTES;
        return transfer(Operation.GET, spare, slots.key(), remoteAddress, remoteKey, 1);
    }

    public CompletableFuture<Long> atomic(
            Operation operation, long remoteAddress, int remoteKey, long expected, long value) {
        OperationFuture<Long> request =
                new OperationFuture<>(onGiveUp, operation, remoteAddress, remoteKey, onePiece(Long.BYTES));
        request.expected = expected;
        request.value = value;
        return submit(request);
    }

    private static PieceCursor onePiece(long bytes) {
        return new PieceCursor(PieceList.of(0, 0, bytes));
    }

    private synchronized Region results() {
        if (closed) {
            throw new GdaException("The queue pair to " + name + " is closed");
        } else if (results == null) {
            results = device.register(resultWords, Access.NONE);
        }
        return results;
    }

    private <T extends @Nullable Object> CompletableFuture<T> submit(OperationFuture<T> request) {
        boolean done;
        synchronized (this) {
            if (end != null) {
                return CompletableFuture.failedFuture(Failures.here(end));
            }
            if (request.isAtomic()) {
                results();
            }
            boolean alone = unfinished == 0;
            count(1);
            waiting.add(request);
            if (alone) {
                lastProgress = RunningClock.nanos();
                // Where posting does the work, as on shm, it is over now and the poller need not wake.
                postWaiting();
                reap();
            } else if (waiting.size() == 1) {
                postWaiting();
            }
            done = alone && request.failure == null && mayFinishInline() && finished.remove(request);
            if (done) {
                count(-1);
            }
        }
        if (done) {
            request.finish();
        } else {
            poller.activate(this);
        }
        return request;
    }

    /** Only the end of the queue pair frees the buffer of a transfer that is under way. */
    private void giveUp(OperationFuture<?> request, Throwable why) {
        queuePair.abort(PendingFuture.abandoned(stateOf(request), why));
    }

    public QueuePair queuePair() {
        return queuePair;
    }

    @Override
    public int step() {
        if (inList) {
            return 0;
        }
        int work;
        synchronized (this) {
            work = reap() + postWaiting();
            if (timeoutNanos != Long.MAX_VALUE) {
                checkTimeout(work);
            }
        }
        return work + finishAll();
    }

    @Override
    public boolean isExpecting() {
        return unfinished > 0;
    }

    @Override
    boolean rest() {
        Progress progress = device.progress();
        return progress == null || progress.rest();
    }

    @Override
    public void close() {
        Cleanup cleanup = new Cleanup().run(queuePair::close);
        synchronized (this) {
            closed = true;
            while (end == null) {
                reap();
            }
            if (results != null) {
                cleanup.run(results::close);
            }
        }
        finishAll();
        poller.forget(this);
        cleanup.finish();
    }

    /**
     * A callback on a finished future runs at once, so one that posts again recurses. Such a chain moves to the poller
     * before it fills the stack, and stays there.
     */
    private boolean mayFinishInline() {
        if (poller.isCurrentThread()) {
            return false;
        }
        if (postsSinceStackCheck < POSTS_PER_STACK_CHECK) {
            postsSinceStackCheck++;
            return true;
        }
        boolean deep = StackWalker.getInstance(StackWalker.Option.DROP_METHOD_INFO)
                .walk(frames -> frames.skip(DEEP_STACK_FRAMES).findAny().isPresent());
        if (!deep) {
            postsSinceStackCheck = 0;
        }
        return !deep;
    }

    private synchronized boolean isClosed() {
        return closed;
    }

    /** Returns how many posts found room. */
    private int postWaiting() {
        int posts = 0;
        try {
            for (OperationFuture<?> next; (next = waiting.peek()) != null && post(next, posts + 1); posts++) {
                if (next.whollyPosted) {
                    started.add(waiting.remove());
                }
            }
        } catch (GdaException failure) {
            queuePair.abort(failure); // reap finds the end, after the posts before this one
        } catch (RuntimeException e) {
            queuePair.abort(new GdaException(String.valueOf(e.getMessage()), e));
        }
        return posts;
    }

    /** A post that finds the queue full rings the doorbell for those before it. */
    private boolean post(OperationFuture<?> request, int number) {
        if (request.isAtomic()) {
            request.whollyPosted = postAtomic(request);
            return request.whollyPosted;
        }
        Operation operation = request.operation;
        PieceCursor pieces = request.pieces;
        PieceList list = pieces.wholeList();
        if (list != null) {
            inList = true;
            try {
                pieces.skipPieces(queuePair.tryCopyPieces(
                        operation,
                        request.localAddress,
                        request.localKey,
                        request.remoteAddress,
                        request.remoteKey,
                        list));
            } finally {
                inList = false;
            }
        }
        boolean isGet = operation == Operation.GET;
        long bytes = pieces.length();
        boolean last = bytes == pieces.left() && bytes <= largestMessage;
        long posted = Pieces.tryNext(
                queuePair,
                operation,
                request.localAddress + (isGet ? pieces.dest() : pieces.source()),
                request.localKey,
                request.remoteAddress + (isGet ? pieces.source() : pieces.dest()),
                request.remoteKey,
                Math.min(bytes, largestMessage),
                0,
                last ? Post.COMPLETION : number % POSTS_PER_DOORBELL == 0 ? Post.DEFAULT : Post.DEFER_DOORBELL,
                0);
        if (posted == Pieces.NO_ROOM) {
            return false;
        }
        pieces.advance(posted);
        request.whollyPosted = last;
        return true;
    }

    private boolean postAtomic(OperationFuture<?> request) {
        if (atomicsPosted - atomicsEnded == RESULT_SLOTS) {
            return false;
        }
        Region slots = Objects.requireNonNull(results);
        request.resultSlot = (int) (atomicsPosted % RESULT_SLOTS);
        long local = slots.address() + (long) request.resultSlot * Long.BYTES;
        long remote = request.remoteAddress;
        int key = request.remoteKey;
        boolean accepted = request.operation == Operation.ATOMIC_ADD
                ? queuePair.tryAtomicFetchAdd(local, slots.key(), remote, key, request.value, Post.COMPLETION, 0)
                : queuePair.tryAtomicCompareSwap(
                        local, slots.key(), remote, key, request.expected, request.value, Post.COMPLETION, 0);
        atomicsPosted += accepted ? 1 : 0;
        return accepted;
    }

    private int reap() {
        if (end != null) {
            return 0;
        }
        try {
            return queuePair.poll(BATCH, onCompletion);
        } catch (GdaException failure) {
            onFailure.accept(failure);
            endAll(failure);
        } catch (IllegalStateException isClosed) {
            endAll(new GdaException(String.valueOf(isClosed.getMessage()), isClosed));
        }
        return 1;
    }

    private void oldestEnded(@Nullable GdaException failure) {
        OperationFuture<?> request = started.remove();
        request.failure = failure;
        if (request.isAtomic()) {
            atomicsEnded++;
            request.result = resultWords.getAtIndex(JAVA_LONG, request.resultSlot);
        }
        if (failure != null) {
            onFailure.accept(failure);
        }
        finished.add(request);
    }

    private void endAll(GdaException cause) {
        end = cause;
        started.addAll(waiting);
        waiting.clear();
        for (OperationFuture<?> request = started.poll(); request != null; request = started.poll()) {
            request.failure = cause;
            finished.add(request);
        }
    }

    private void checkTimeout(int work) {
        long now = RunningClock.nanos();
        OperationFuture<?> oldest = started.isEmpty() ? waiting.peek() : started.peek();
        if (work > 0) {
            lastProgress = now;
        } else if (oldest != null && now - lastProgress > timeoutNanos) {
            queuePair.abort(new GdaTimeoutException("Timed out after " + TimeUnit.NANOSECONDS.toMillis(timeoutNanos)
                    + " ms waiting for " + stateOf(oldest) + " If it is merely slow, raise GDA_TIMEOUT."));
        }
    }

    private String stateOf(OperationFuture<?> request) {
        return "the " + request.describe() + " with " + name + "; unfinished operations: " + unfinished + ". "
                + request.caller();
    }

    /** Takes a batch at most, so that callbacks which post again cannot starve other queue pairs. */
    private int finishAll() {
        int count = 0;
        for (OperationFuture<?> request;
                (count < BATCH || isClosed()) && (request = finished.poll()) != null;
                count++) {
            synchronized (this) {
                count(-1);
            }
            request.finish();
        }
        return count;
    }

    @SuppressWarnings("NonAtomicVolatileUpdate") // under the lock
    private void count(int change) {
        unfinished += change;
    }
}
