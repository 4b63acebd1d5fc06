package dev.gda.server.message;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.gda.api.GdaException;
import dev.gda.api.failure.Failures;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * One receive, with its future and the stages that depend on that. It is in line for a message only while some stage
 * wants one, so a caller who gives up on any of them leaves the message to the next receive. Waiting again on the same
 * future puts it back in line. Guarded by the queue's lock.
 */
public final class Receive implements InboundQueue.Receiver {
    /** How long the stages that were given a message have to finish before a limit or a cancel discards their result. */
    private static final long GRACE_NANOS = TimeUnit.SECONDS.toNanos(1);

    private final InboundQueue queue;
    private final Thread caller = Thread.currentThread();
    private final Stage<byte[]> root = new Stage<>(null);

    /** The stages at the ends of the chains, and one entry for each thread that is blocked on a stage. */
    private final List<Stage<?>> wanting = new ArrayList<>(2);

    private boolean assigned;
    private long assignedAt;
    private byte @Nullable [] message;
    private @Nullable GdaException end;

    /** Whether the future had dependents that were not made from it, such as by {@code anyOf}. */
    private boolean shared;

    /** The next of the receives that left the line with this one. */
    private @Nullable Receive follower;

    private Receive(InboundQueue queue) {
        this.queue = queue;
    }

    public static CompletableFuture<byte[]> from(InboundQueue queue) {
        Stage<byte[]> future = new Receive(queue).root;
        future.want();
        return future;
    }

    @Override
    public void assign(byte @Nullable [] next, @Nullable GdaException cause) {
        assigned = true;
        assignedAt = System.nanoTime();
        message = next;
        end = cause;
        shared = root.getNumberOfDependents() > root.children;
        wanting.clear();
    }

    @Override
    public void deliver() {
        byte[] result;
        GdaException failure;
        synchronized (queue) {
            result = message;
            failure = end;
        }
        if (result != null) {
            root.succeed(result);
        } else if (failure != null) {
            root.fail(Failures.here(failure));
        }
    }

    private void leaveLineIfUnwanted() {
        if (wanting.isEmpty()) {
            queue.withdraw(this);
        }
    }

    /** The receives that a thread has started ahead leave the line with this one, or they would overtake it. */
    private void lapse(Stage<?> stage) {
        wanting.remove(stage);
        stage.unwant();
        if (wanting.isEmpty()) {
            Receive last = this;
            for (InboundQueue.Receiver next : queue.behind(this)) {
                if (next instanceof Receive later
                        && later.caller.equals(caller)
                        && later.wanting.size() == 1
                        && later.root.getNumberOfDependents() == 0) {
                    later.wanting.clear();
                    later.leaveLineIfUnwanted();
                    last.follower = later;
                    last = later;
                }
            }
        }
        leaveLineIfUnwanted();
    }

    /** Puts the followers back in line, once this receive has its place again or needs none. */
    private void restoreFollowers() {
        for (Receive last = this, next; (next = last.follower) != null; last = next) {
            last.follower = null;
            if (!next.assigned && !next.root.givenUp && next.wanting.isEmpty()) {
                next.wanting.add(next.root);
                queue.enlist(next);
            }
        }
    }

    private long graceLeft() {
        return message == null ? 0 : GRACE_NANOS - (System.nanoTime() - assignedAt);
    }

    /** A cancelled coroutine drops a result that came too late, and then cancels the future without a look at it. */
    private static boolean isCancelledByCoroutine() {
        return StackWalker.getInstance()
                .walk(frames -> frames.map(StackWalker.StackFrame::getClassName)
                        .filter(name -> !name.startsWith(Receive.class.getName()))
                        .findFirst())
                .orElse("")
                .contains("kotlinx.coroutines.");
    }

    /** The JDK completes dependent stages without these methods, so a call of one is always the user's. */
    private final class Stage<T> extends CompletableFuture<T> {
        private final @Nullable Stage<?> parent;
        private int children;
        private int blocked;
        private boolean givenUp;

        /** Whether the result is the message or a mapping of it, so that a caller who drops it has not used it. */
        private boolean carriesMessage;

        /** Whether the last that the caller saw of this stage is that it was not done. */
        private volatile boolean seenPending;

        Stage(@Nullable Stage<?> parent) {
            this.parent = parent;
            this.carriesMessage = parent == null;
        }

        @Override
        public <U> CompletableFuture<U> newIncompleteFuture() {
            Stage<U> child = new Stage<>(this);
            synchronized (queue) {
                children++;
                unwant();
            }
            child.want();
            return child;
        }

        /** This is how another future's {@code thenCombine} or {@code thenCompose} comes to depend on this one. */
        @Override
        public CompletableFuture<T> toCompletableFuture() {
            want();
            return this;
        }

        @Override
        public <U> CompletableFuture<U> thenApply(Function<? super T, ? extends U> mapping) {
            return mapped(super.thenApply(mapping));
        }

        @Override
        public <U> CompletableFuture<U> thenApplyAsync(Function<? super T, ? extends U> mapping) {
            return mapped(super.thenApplyAsync(mapping));
        }

        @Override
        public <U> CompletableFuture<U> thenApplyAsync(Function<? super T, ? extends U> mapping, Executor executor) {
            return mapped(super.thenApplyAsync(mapping, executor));
        }

        @Override
        public CompletableFuture<T> copy() {
            return mapped(super.copy());
        }

        @Override
        public CompletableFuture<T> orTimeout(long limit, TimeUnit unit) {
            return withoutTimerStage(() -> super.orTimeout(limit, unit));
        }

        @Override
        public CompletableFuture<T> completeOnTimeout(T substitute, long limit, TimeUnit unit) {
            return withoutTimerStage(() -> super.completeOnTimeout(substitute, limit, unit));
        }

        @Override
        public T join() {
            block();
            return super.join();
        }

        @Override
        public T get() throws InterruptedException, ExecutionException {
            block();
            try {
                return super.get();
            } catch (InterruptedException e) {
                return afterInterrupt(e);
            }
        }

        @Override
        public T get(long limit, TimeUnit unit) throws InterruptedException, ExecutionException, TimeoutException {
            block();
            try {
                return super.get(limit, unit);
            } catch (TimeoutException e) {
                return super.get(unblock(), NANOSECONDS);
            } catch (InterruptedException e) {
                return afterInterrupt(e);
            }
        }

        /** A look takes a message that is there, but does not get in line: the caller may not look again. */
        @Override
        public boolean isDone() {
            boolean took;
            synchronized (queue) {
                took = !assigned && !isGivenUp() && queue.poll(Receive.this);
                if (took) {
                    restoreFollowers();
                }
            }
            if (took) {
                deliver();
            }
            boolean done = super.isDone();
            seenPending = !done;
            return done;
        }

        @Override
        public T getNow(T otherwise) {
            return isDone() ? super.getNow(otherwise) : otherwise;
        }

        @Override
        public State state() {
            return isDone() ? super.state() : State.RUNNING;
        }

        @Override
        public boolean complete(T substitute) {
            return giveUp(() -> super.complete(substitute));
        }

        @Override
        public boolean completeExceptionally(Throwable cause) {
            return giveUp(() -> super.completeExceptionally(cause));
        }

        @Override
        public boolean cancel(boolean mayInterrupt) {
            boolean late;
            synchronized (queue) {
                late = assigned;
                if (!late) {
                    abandon();
                }
            }
            if (late && returnMessage()) {
                obtrudeException(new CancellationException());
                return true;
            }
            return giveUp(() -> super.cancel(mayInterrupt));
        }

        void succeed(T result) {
            super.complete(result);
        }

        void fail(Throwable cause) {
            super.completeExceptionally(cause);
        }

        void want() {
            want(false);
        }

        private void block() {
            want(true);
        }

        private void want(boolean blocking) {
            seenPending = false;
            boolean took;
            synchronized (queue) {
                if (assigned || isGivenUp()) {
                    return;
                }
                took = queue.poll(Receive.this);
                if (!took) {
                    if (blocking || !wanting.contains(this)) {
                        wanting.add(this);
                    }
                    blocked += blocking ? 1 : 0;
                    queue.enlist(Receive.this);
                }
                restoreFollowers();
            }
            if (took) {
                deliver();
            }
        }

        /** Drops this stage's own claim, and keeps those of the threads that are blocked on it. */
        private void unwant() {
            if (wanting.stream().filter(this::equals).count() > blocked) {
                wanting.remove(this);
            }
        }

        /** Ends a wait in vain. Returns how much longer to wait, because the message came at the last moment. */
        private long unblock() {
            synchronized (queue) {
                if (!assigned) {
                    blocked--;
                    lapse(this);
                }
                return graceLeft();
            }
        }

        private T afterInterrupt(InterruptedException interrupt) throws InterruptedException, ExecutionException {
            try {
                T result = super.get(unblock(), NANOSECONDS);
                Thread.currentThread().interrupt();
                return result;
            } catch (TimeoutException | ExecutionException noMessage) {
                throw interrupt;
            }
        }

        private boolean giveUp(BooleanSupplier completion) {
            long grace;
            synchronized (queue) {
                if (!assigned) {
                    abandon();
                }
                grace = isGivenUp() ? 0 : graceLeft();
            }
            if (parent == null) {
                deliver();
            } else if (grace > 0 && !super.isDone()) {
                delayedExecutor(grace, NANOSECONDS, Thread::startVirtualThread).execute(() -> {
                    var _ = completion.getAsBoolean();
                });
                return false;
            }
            return completion.getAsBoolean();
        }

        private void abandon() {
            givenUp = true;
            wanting.removeIf(Stage::isGivenUp);
            leaveLineIfUnwanted();
            restoreFollowers();
        }

        private boolean isGivenUp() {
            return givenUp || (parent != null && parent.isGivenUp());
        }

        /** Puts the message back if the caller is cancelling a result that it cannot have seen, and nobody else has. */
        private boolean returnMessage() {
            boolean awaited = isCancelledByCoroutine();
            synchronized (queue) {
                byte[] unseen = message;
                boolean dropped = awaited ? children == 1 : seenPending && children == 0 && !shared;
                for (Stage<?> above = parent; above != null; above = above.parent) {
                    dropped &= above.children == 1;
                }
                if (unseen == null || !dropped || !carriesMessage || isGivenUp()) {
                    return false;
                }
                message = null;
                end = new GdaException("The receive was cancelled");
                queue.putBack(unseen);
                return true;
            }
        }

        private <U> CompletableFuture<U> mapped(CompletableFuture<U> child) {
            synchronized (queue) {
                ((Stage<U>) child).carriesMessage = carriesMessage;
            }
            return child;
        }

        /** The JDK adds a stage that stops the timer. It has no use for the message, so its claim passes back here. */
        private CompletableFuture<T> withoutTimerStage(Supplier<CompletableFuture<T>> startTimer) {
            int before;
            synchronized (queue) {
                before = children;
            }
            var _ = startTimer.get();
            synchronized (queue) {
                if (children > before && !wanting.isEmpty() && equals(wanting.getLast().parent)) {
                    wanting.set(wanting.size() - 1, this);
                }
                children = before;
            }
            return this;
        }
    }
}
