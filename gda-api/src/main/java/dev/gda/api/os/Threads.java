package dev.gda.api.os;

import dev.gda.api.GdaException;

/** The library's own threads. */
public final class Threads {
    private Threads() {}

    /**
     * Starts a platform thread that does not keep the JVM alive.
     *
     * @throws GdaException if the host allows no more
     */
    public static Thread startDaemon(String name, Runnable body) {
        HostLimits.requireMapping("start thread " + name);
        Thread thread = new Thread(body, name);
        thread.setDaemon(true);
        try {
            thread.start();
            return thread;
        } catch (OutOfMemoryError e) {
            throw new GdaException("Cannot start thread " + name + ". Raise 'ulimit -u' or the cgroup's pids.max.", e);
        }
    }

    /** Waits for a thread that has been told to end and cannot be held up. An interrupt is kept for the caller. */
    public static void join(Thread thread) {
        boolean interrupted = false;
        while (thread.isAlive() && !thread.equals(Thread.currentThread())) {
            try {
                thread.join();
            } catch (InterruptedException e) {
                interrupted = true;
            }
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }
}
