package dev.gda.shmem.collective;

import dev.gda.api.concurrent.Waiter;
import dev.gda.job.control.ThreadRanks;
import dev.gda.shmem.PendingCollective;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * Runs one team's non-blocking collectives in the order in which they were started. They are the blocking algorithms, on
 * a thread that ends when idle; a caller that waits for one before that thread has woken runs it itself.
 */
final class Background {
    private static final long IDLE_SECONDS = 1;

    private final Waiter waiter;
    private final StepBuffer steps;
    private final Queue<Call> calls = new ConcurrentLinkedQueue<>();

    /** Held while a call runs, which also hands the algorithms' plain state from thread to thread. */
    private final ReentrantLock running = new ReentrantLock();

    private final Executor thread = new ThreadPoolExecutor(
            0,
            1,
            IDLE_SECONDS,
            TimeUnit.SECONDS,
            new LinkedBlockingQueue<>(),
            Thread.ofPlatform().name("gda-collective").daemon().factory());

    private @Nullable Call last;

    Background(Waiter waiter, StepBuffer steps) {
        this.steps = steps;
        this.waiter = waiter;
    }

    /** {@code finish} runs once, on the thread that learns of the success. */
    PendingCollective start(String name, Runnable algorithm, Runnable finish) {
        Call call = new Call(name, algorithm, finish);
        last = call;
        calls.add(call);
        thread.execute(() -> {
            running.lock();
            call.runAndUnlock(true);
        });
        return call;
    }

    /** Waits for the calls started so far, unless the caller is one of them. */
    void drain() {
        if (running.isHeldByCurrentThread()) {
            return;
        }
        Call call = last;
        if (call != null) {
            call.join();
            last = null;
        }
    }

    private final class Call implements PendingCollective {
        private final String name;
        private final Runnable algorithm;
        private @Nullable Runnable finish;
        private @Nullable Throwable failure;
        private volatile boolean done;

        Call(String name, Runnable algorithm, Runnable finish) {
            this.name = name;
            this.algorithm = algorithm;
            this.finish = finish;
        }

        @Override
        public boolean test() {
            if (!done) {
                steps.work(); // the caller may be looping on this
                return false;
            } else if (failure != null) {
                throw ThreadRanks.unchecked(failure);
            } else if (finish != null) {
                finish.run();
                finish = null;
            }
            return true;
        }

        @Override
        public void await() {
            join();
            var _ = test();
        }

        /** The algorithm's own waits notice failures and the timeout, so this one need not. */
        void join() {
            for (long wait = Waiter.BEGIN; !done; ) {
                if (running.tryLock()) {
                    runAndUnlock(false);
                } else if (steps.work()) {
                    wait = Waiter.BEGIN;
                } else {
                    wait = waiter.pause(wait, Long.MAX_VALUE);
                    if (Waiter.needsReport(wait)) {
                        wait = waiter.report(wait, Long.MAX_VALUE, name);
                    }
                }
            }
        }

        /** Runs what is queued, up to this call and no further: the other members may not have started later ones. */
        void runAndUnlock(boolean inBackground) {
            try {
                while (!done) {
                    calls.remove().run(inBackground);
                }
            } finally {
                running.unlock();
            }
        }

        private void run(boolean inBackground) {
            steps.inBackground(inBackground);
            try {
                algorithm.run();
            } catch (RuntimeException | Error e) {
                failure = e;
            }
            steps.inBackground(false);
            done = true;
        }
    }
}
