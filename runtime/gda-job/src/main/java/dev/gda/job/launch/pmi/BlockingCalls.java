package dev.gda.job.launch.pmi;

import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.concurrent.Deadline;
import dev.gda.api.failure.Failures;
import dev.gda.api.os.Threads;
import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** Gives a time limit and interruption to calls on a launcher, which heed neither. */
final class BlockingCalls {
    private BlockingCalls() {}

    static <T> T await(String function, String what, Duration limit, Callable<T> call) {
        FutureTask<T> task = new FutureTask<>(call);
        Threads.startDaemon("gda-pmi", task);
        for (Deadline deadline = new Deadline(limit); !deadline.hasPassed(); ) {
            try {
                return task.get(deadline.nextSleepNanos(), TimeUnit.NANOSECONDS);
            } catch (ExecutionException failure) {
                throw failure.getCause() instanceof GdaException known
                        ? known
                        : new GdaException(function + " failed: " + failure.getCause(), failure);
            } catch (TimeoutException notYet) {
                // The deadline decides.
            } catch (InterruptedException interrupted) {
                Thread.currentThread().interrupt();
                throw Failures.interrupted(what);
            }
        }
        throw new GdaTimeoutException("Waited " + limit.toMillis() + " ms in " + function + " for " + what
                + ". Check that every task of the launch joins the job, or raise GDA_STARTUP.");
    }
}
