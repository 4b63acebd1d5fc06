package dev.gda.server;

import dev.gda.api.CompletionHandler;
import dev.gda.api.Device;
import dev.gda.api.MessageHandler;
import dev.gda.api.QueuePair;
import dev.gda.api.Settings;
import dev.gda.server.poll.Pipeline;
import dev.gda.server.poll.PollLoop;
import java.time.Duration;

/**
 * One thread that serves any number of queue pairs. It looks only at those that have posts outstanding, and with none it
 * sleeps until a post wakes it. Handlers and the callbacks of futures run on it, so they must not block. Thread-safe.
 */
public final class Poller implements AutoCloseable {
    private final Duration timeout;
    private final PollLoop loop;

    private Poller(Settings settings) {
        timeout = settings.get(Settings.TIMEOUT);
        loop = new PollLoop();
    }

    /** Starts the thread. {@link Settings#TIMEOUT} limits how long futures wait without any of them ending. */
    public static Poller start(Settings settings) {
        return new Poller(settings);
    }

    /** Takes over a connected queue pair of {@code device}, to post on it with futures. */
    public AsyncQueuePair futures(Device device, QueuePair queuePair) {
        return new AsyncQueuePair(
                loop.add(new Pipeline(loop, device, queuePair, "a peer of " + device.name(), timeout, _ -> {})));
    }

    /** Takes over a connected queue pair, on which the caller posts with tags and nothing allocates. */
    public Watch watch(QueuePair queuePair, CompletionHandler completions) {
        return new Watch(loop, queuePair, completions, null);
    }

    /** As the shorter form, and hands over messages too. After a silence, one may wait 10 ms, or until {@link #wake}. */
    public Watch watch(QueuePair queuePair, CompletionHandler completions, MessageHandler messages) {
        return new Watch(loop, queuePair, completions, messages);
    }

    /** Has the poller look at its queue pairs now. */
    public void wake() {
        loop.wake();
    }

    /** Closes the queue pairs, which ends all their posts, and then the thread. */
    @Override
    public void close() {
        loop.close();
    }
}
