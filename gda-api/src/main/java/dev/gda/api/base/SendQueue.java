package dev.gda.api.base;

import dev.gda.api.CompletionHandler;
import dev.gda.api.GdaException;
import dev.gda.api.Operation;
import dev.gda.api.Post;
import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairCounters;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Status;
import dev.gda.api.concurrent.BiasedLock;
import dev.gda.api.concurrent.PosterFlag;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.failure.Failures;
import dev.gda.api.trace.FlightEvents;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The bookkeeping half of {@code AbstractQueuePair}, which is what a provider extends: slots, doorbell batching,
 * selective signalling, completions and failure. A request is one WQE, or what a software provider has in its place.
 * Requests are numbered from 0 and complete in that order.
 *
 * <p>Unless noted, a hook runs on one thread at a time and must not wait.
 */
public abstract class SendQueue extends PosterFlag implements QueuePair {
    /** A request flag: the provider must report this request's completion. All earlier ones have then completed too. */
    protected static final int SIGNALLED = Post.COMPLETION;

    /** A request flag: see {@link Post#FENCE}. */
    protected static final int FENCED = Post.FENCE;

    /** An option that the {@code try} forms add. */
    static final int TAGGED = 1 << 30;

    private static final Logger LOG = LoggerFactory.getLogger(QueuePair.class);
    private static final int PUBLIC_OPTIONS = 2 * Post.FENCE - 1;
    private static final int PLAIN_OPTIONS = Post.DEFER_DOORBELL | Post.THREAD_SAFE | Post.SKIP_SLOT_CHECK;
    private static final long NO_POST = -1;

    // This is its own lock's first flag: one more pointer to hold makes a batched post up to 40% slower.
    private final BiasedLock lock = new BiasedLock(this);

    final Waiter waiter;
    final String peer;
    private final int signalEvery;
    private final OperationLog operations;
    private final TagQueue tags;

    // Each of these counts requests: completed <= rung <= written, and signalled is the count up to the last signalled.
    private long written;
    private long rung;
    private long signalled;
    private long completed;

    private int depth;

    /** Requests below this number find room and are not due to be signalled. It may lag. */
    private long plainUntil;

    // The count up to the open batch's latest post with COMPLETION_IF_LAST, and its tag if it has one.
    private long askedIfLast = NO_POST;
    private boolean lastIsTagged;
    private long tagOfLast;

    private long doorbells;
    private long stalls;
    private boolean failureHandedOver;

    private volatile boolean usable;
    private volatile @Nullable RuntimeException end;

    SendQueue(Waiter waiter, QueuePairOptions options) {
        this.waiter = waiter.watchedBy(options.watcher());
        this.peer = options.peer();
        this.depth = options.depth();
        this.signalEvery = Math.max(2, depth / 2);
        int slots = Integer.highestOneBit(requestsInFlight(options)) * 2;
        this.operations = new OperationLog(slots);
        this.tags = new TagQueue(slots);
    }

    /** Returns the most requests that are ever outstanding. The provider's queue must hold this many of any size. */
    public static int requestsInFlight(QueuePairOptions options) {
        return options.depth() + 1; // one more for the marker
    }

    /** Writes a signalled request that does nothing, so that its completion covers those before it. */
    protected abstract void writeMarker();

    /** Tells the hardware of all requests written so far. */
    protected abstract void ring();

    /** Looks at the hardware's completions, and calls {@link #retire} or {@link #failRequest} for what it finds. */
    protected abstract void reap();

    /**
     * Stops the hardware, so that it touches no local memory of outstanding requests after this returns. Called at most
     * once, from any thread, perhaps while another hook runs, and perhaps before connecting.
     */
    protected abstract void halt();

    /** Tells whether the provider knows that the next {@link #reap} will fail a request. Called from any thread. */
    protected boolean hasUnreapedFailure() {
        return false;
    }

    /** Tells whether the provider is done with the sources of all puts, though they may not have completed. */
    protected boolean hasReadSources() {
        return false;
    }

    /** Comes just before {@link #halt}, for a queue pair that must pass the reason on. */
    protected void ending(RuntimeException cause) {}

    /** Returns the waiter for this queue pair's waits, which stall reports then know of. */
    protected final Waiter waiter() {
        return waiter;
    }

    /** Returns how many requests have been written; during a write hook, that is the number of the new request. */
    protected final long written() {
        return written;
    }

    /** Returns how many requests the hardware has been told of; during {@link #ring}, before this time. */
    protected final long rung() {
        return rung;
    }

    /** Returns how many requests have completed. */
    protected final long completed() {
        return completed;
    }

    /** Returns whether the queue pair has failed or is closed. */
    protected final boolean hasEnded() {
        return end != null;
    }

    /** Notes that the first {@code count} requests have succeeded. A write hook may retire its own request. */
    protected final void retire(long count) {
        completed = Math.max(completed, count);
    }

    /** Notes that those before {@code request} succeeded and that it failed. Only the first failure is kept. */
    protected final void failRequest(long request, Status status, String detail) {
        if (end == null) {
            retire(request);
            failUnordered(request, status, detail);
        }
    }

    /** As {@link #failRequest}, where nothing is known of the outstanding requests before {@code request}. */
    protected final void failUnordered(long request, Status status, String detail) {
        abort(new PostFailedException(status, operations.of(request), peer, explain(detail)));
    }

    /** Adds to the detail of a failure what the provider knows beyond its completion. */
    protected String explain(String detail) {
        String diagnosis = diagnosis();
        return diagnosis.isEmpty() ? detail : detail + "; " + diagnosis;
    }

    /** Returns what the NIC has said of a failure outside its completion. Nothing by default. */
    protected String diagnosis() {
        return "";
    }

    /** Makes all posts throw, for a queue pair whose send ring goes to someone else before its first post. */
    protected final synchronized void stopPosting() {
        requireUsable();
        if (written > 0 || depth == 0) {
            throw new IllegalStateException("The queue pair to " + peer
                    + " has been posted to or given away already. Create a new one for this purpose.");
        }
        depth = 0;
    }

    /**
     * For {@code release}: waits until no send-side hook runs. None that writes or rings starts later, so they need no
     * protection of their own against the memory going away.
     */
    protected final void awaitHooks() {
        lock.awaitIdle();
    }

    @Override
    public final String peer() {
        return peer;
    }

    @Override
    public final void ringDoorbell(int options) {
        PosterFlag flag = enter(options);
        try {
            requireUsable();
            ringIfDeferred();
        } finally {
            flag.leave();
        }
    }

    @Override
    public final void quiet(int options) {
        long mark = mark(options);
        if (LOG.isTraceEnabled()) {
            LOG.trace("quiet: {} requests to {}", mark, peer);
        }
        requireUsable();
        await(mark, options);
    }

    @Override
    public final void awaitSources() {
        ringDoorbell(Post.DEFAULT);
        long mark = written;
        for (long wait = Waiter.BEGIN; !hasReadSources() && !hasCompleted(mark, Post.DEFAULT); ) {
            wait = pause(wait, "the sending of");
        }
    }

    @Override
    public final long mark(int options) {
        PosterFlag flag = enter(options);
        long mark = written;
        flag.leave();
        return mark;
    }

    @Override
    public final boolean hasCompleted(long mark, int options) {
        PosterFlag flag = enter(options);
        try {
            if (mark > written) {
                throw new IllegalArgumentException(
                        mark + " is not a mark of this queue pair, whose latest is " + written);
            }
            if (completed < mark) {
                requireUsable();
                flushAndPoll(mark);
                if (completed < mark) {
                    requireUsable();
                }
            }
            return completed >= mark;
        } finally {
            flag.leave();
        }
    }

    @Override
    public final int freeSlots(int options) {
        PosterFlag flag = enter(options);
        try {
            requireUsable();
            if (depth == 0) {
                return 0; // the completions are someone else's to read
            }
            if (written - completed >= depth) {
                flushAndPoll(written);
            } else if (completed < rung) {
                reap();
            }
            return Math.max(0, depth - (int) Math.max(written - completed, tags.size()));
        } finally {
            flag.leave();
        }
    }

    @Override
    public final int poll(int limit, int options, CompletionHandler handler) {
        int handed = 0;
        while (handed < limit) {
            long tag;
            GdaException failure;
            PosterFlag flag = enter(options);
            try {
                if (handed == 0 && usable && completed < rung) {
                    reapUnlessClosing();
                }
                RuntimeException ended = end;
                if (tags.size() > 0 && tags.firstMark() <= completed) {
                    failure = null;
                } else if (tags.size() > 0 && ended != null) {
                    failure = failureOf(tags.firstMark(), ended);
                } else if (handed == 0 && ended != null) {
                    throw Failures.here(ended);
                } else {
                    break;
                }
                tag = tags.removeFirst();
            } finally {
                flag.leave();
            }
            handed++;
            handler.onCompletion(tag, failure);
        }
        return handed;
    }

    @Override
    public final QueuePairCounters counters() {
        RuntimeException ended = end;
        boolean failed = ended == null ? hasUnreapedFailure() : ended instanceof GdaException;
        return new Counts(written, doorbells, stalls, failed);
    }

    @Override
    public final void abort(GdaException cause) {
        endWith(cause);
    }

    /** Halts the hardware before anyone can learn of the end, since they may then free their buffers. */
    final synchronized void endWith(RuntimeException cause) {
        if (end == null) {
            try {
                ending(cause);
                halt();
            } finally {
                end = cause;
                usable = false;
            }
            if (cause instanceof GdaException) {
                FlightEvents.failure("the queue pair to " + peer, cause);
            }
        }
    }

    final synchronized void markConnected() {
        usable = end == null;
    }

    final void requireUsable() {
        if (!usable) {
            requireNotEnded();
            throw new IllegalStateException("The queue pair to " + peer + " is not connected. Call connect first.");
        }
    }

    final void requireNotEnded() {
        RuntimeException ended = end;
        if (ended != null) {
            throw Failures.here(ended);
        }
    }

    /** Notes that a call is under way on the send side, and keeps those with {@link Post#THREAD_SAFE} apart. */
    final PosterFlag enter(int options) {
        if ((options & Post.THREAD_SAFE) != 0) {
            return lock.lock();
        }
        return raiseIfOwned() ? this : lock.enterBiased();
    }

    /** Rejects unknown option bits, and adds {@code tagged}. */
    static int checked(int options, int tagged) {
        if ((options & ~PUBLIC_OPTIONS) != 0) {
            throw new IllegalArgumentException("Unknown post options " + options + ". Combine the constants of Post.");
        }
        return options | tagged;
    }

    /** With the lock held: tells whether {@code requests} more fit. */
    final boolean hasRoom(long requests, int options) {
        requireUsable();
        return fits(requests, options) || makeRoom(requests, options);
    }

    /** With the lock held: notes the request about to be written, and returns its flags. */
    final int flagsFor(Operation operation, int options) {
        operations.note(written, operation);
        boolean signal = (options & Post.COMPLETION) != 0
                || (options & (Post.COMPLETION_IF_LAST | Post.DEFER_DOORBELL)) == Post.COMPLETION_IF_LAST
                || written + 1 - signalled >= signalEvery;
        return (options & FENCED) | (signal ? SIGNALLED : 0);
    }

    /** With the lock held: counts the request just written. */
    final void commit(int flags, int options, long tag) {
        written++;
        if ((flags & SIGNALLED) != 0) {
            signalled = written;
        }
        plainUntil = Math.min(completed + depth, signalled + signalEvery - 1);
        if ((options & (TAGGED | Post.COMPLETION)) == (TAGGED | Post.COMPLETION)) {
            tags.add(written, tag);
        } else if ((options & (Post.COMPLETION_IF_LAST | Post.COMPLETION)) == Post.COMPLETION_IF_LAST) {
            askedIfLast = written;
            lastIsTagged = (options & TAGGED) != 0;
            tagOfLast = tag;
        }
        if ((options & Post.DEFER_DOORBELL) == 0) {
            try {
                endBatch();
            } catch (RuntimeException e) {
                // A close has taken the doorbell away. The post counts, so its tag reports that, and only once.
                if ((options & TAGGED) == 0 || !hasEnded()) {
                    throw e;
                }
            }
        }
    }

    /** With the lock held: tells whether a put can be written with no flags, and counted by {@link #commitPlain}. */
    final boolean isPlain(int options) {
        return (options & ~PLAIN_OPTIONS) == 0 && usable && written < plainUntil;
    }

    final void commitPlain(int options) {
        long count = ++written;
        if ((options & Post.DEFER_DOORBELL) == 0) {
            ring();
            rung = count;
            doorbells++;
        }
    }

    final void commitDeferred(int puts) {
        written += puts;
    }

    final void await(long mark, int options) {
        long wait = Waiter.BEGIN;
        while (!hasCompleted(mark, options)) {
            wait = pause(wait, "the completion of");
        }
    }

    /** One step of a wait on this queue pair. */
    protected long pause(long wait, String what) {
        long next = waiter.pause(wait);
        return Waiter.needsReport(next)
                ? waiter.report(next, what + " " + (written - completed) + " outstanding requests to " + peer)
                : next;
    }

    private boolean fits(long requests, int options) {
        return written - completed + requests <= depth
                && ((options & TAGGED) == 0
                        || (options & (Post.COMPLETION | Post.COMPLETION_IF_LAST)) == 0
                        || tags.size() < depth);
    }

    private boolean makeRoom(long requests, int options) {
        if (depth == 0) {
            throw new IllegalStateException(
                    "The send ring to " + peer + " belongs to a GPU. Post from the kernel, or on another queue pair.");
        }
        if (requests > depth) {
            throw new IllegalArgumentException("This transfer takes " + requests + " requests, but the queue holds "
                    + depth + ". Post it in parts, or use the form that waits.");
        }
        if ((options & Post.SKIP_SLOT_CHECK) != 0) {
            throw new IllegalStateException("The queue to " + peer + " is full, and the post has SKIP_SLOT_CHECK."
                    + " Post no more than freeSlots allows. Nothing was posted.");
        }
        // Enough must be signalled to free the slots that this post needs.
        flushAndPoll(Math.max(completed, written + requests - depth));
        requireUsable();
        if (fits(requests, options)) {
            return true;
        }
        stalls++;
        return false;
    }

    /** Does all that is needed for the requests up to {@code mark} to be reported, and looks for reports. */
    private void flushAndPoll(long mark) {
        if (signalled < mark && completed < mark) {
            signalLast();
        }
        ringIfDeferred();
        reap();
    }

    private void ringIfDeferred() {
        if (rung < written) {
            endBatch();
        }
    }

    private void endBatch() {
        if (askedIfLast == written) {
            askedIfLast = NO_POST;
            if (lastIsTagged) {
                tags.add(written, tagOfLast);
            }
            if (signalled < written && completed < written) {
                signalLast();
            }
        }
        ring();
        rung = written;
        doorbells++;
    }

    /** A written request cannot be changed, since the NIC may have it; a marker behind it serves instead. */
    private void signalLast() {
        operations.note(written, operations.of(written - 1));
        writeMarker();
        if (askedIfLast == written) {
            askedIfLast++;
        }
        signalled = ++written;
    }

    /** A close on another thread may take the memory from under the hook, and the tags must still be handed over. */
    private void reapUnlessClosing() {
        try {
            reap();
        } catch (IllegalStateException e) {
            if (end == null) {
                throw e;
            }
        }
    }

    private GdaException failureOf(long mark, RuntimeException ended) {
        boolean first = !failureHandedOver;
        failureHandedOver = true;
        if (ended instanceof GdaException failure && (first || !(ended instanceof PostFailedException))) {
            return failure;
        }
        return new PostFailedException(
                Status.FLUSHED, operations.of(mark - 1), peer, String.valueOf(ended.getMessage()));
    }

    private record Counts(long requests, long doorbells, long stalls, boolean failed) implements QueuePairCounters {}
}
