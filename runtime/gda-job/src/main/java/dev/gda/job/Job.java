package dev.gda.job;

import dev.gda.api.PeerFailedException;
import dev.gda.api.Settings;
import dev.gda.job.control.Bootstrap;
import dev.gda.job.control.ThreadRanks;
import dev.gda.job.launch.Launchers;
import java.util.List;
import java.util.function.IntFunction;

/**
 * One rank's place in a fixed set of ranks, which are processes or threads. It knows who the others are and which have
 * failed; {@code Shmem} and {@code Gin} move the data. Thread-safe.
 */
public sealed interface Job extends AutoCloseable permits JoinedJob {
    /** What each rank of {@link #launch} does. */
    @FunctionalInterface
    interface Task {
        void run(Job job) throws Exception;
    }

    /** Joins the job that this process was started in. Started alone, it is a job of one. */
    static Job join() {
        return join(Settings.defaults());
    }

    static Job join(Settings settings) {
        return new JoinedJob(Bootstrap.join(Launchers.detect(settings), settings, null));
    }

    /**
     * Runs {@code size} ranks as threads and waits for them. An exception in one fails the whole job, and the first is
     * rethrown; a checked one arrives as the cause of a {@code GdaException}.
     */
    static void launch(int size, Task task) {
        launch(size, Settings.defaults(), task);
    }

    static void launch(int size, Settings settings, Task task) {
        launch(size, _ -> settings, task);
    }

    /** As {@link #launch(int, Task)}, with settings for each rank: to place ranks on pretended hosts, for example. */
    static void launch(int size, IntFunction<Settings> settingsOfRank, Task task) {
        ThreadRanks.launch(size, settingsOfRank, world -> task.run(new JoinedJob(world)));
    }

    int rank();

    int size();

    Settings settings();

    /** Returns a name that is equal for ranks that can share memory. */
    String host(int rank);

    /** Returns the group of all ranks. */
    Group world();

    /**
     * Returns a group of these ranks, numbered in the order given. Each of them makes the same call; the other ranks,
     * which may have failed, take no part.
     */
    Group group(int... ranks);

    /** Returns the failures that this rank has learnt of, in that order. */
    List<PeerFailedException> failures();

    /** Returns the counters of the queue pairs and proxies that this rank has open, for all layers on this job. */
    JobCounters counters();

    /** Declares this rank failed: the waits of every group that it is in end with {@link PeerFailedException}. */
    void abort(String reason);

    /**
     * Ends every rank, whatever it is doing, and never returns. Processes exit with {@code status}. Threads are unwound
     * by exceptions, and {@link #launch} then returns if the status is 0 and throws if not.
     */
    void exit(int status);

    /**
     * Tells the others that this rank is done, and waits until they are too, since they may still be using its memory.
     * Failed ranks are not waited for, and after {@link #abort} nobody is. A peer that still needs this rank gets an
     * error, not a deadlock.
     */
    @Override
    void close();
}
