package dev.gda.proxy.consumer;

import dev.gda.api.MessageHandler;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.base.AbstractDevice;
import dev.gda.api.base.AbstractQueuePair;
import dev.gda.api.concurrent.MessageQueue;
import dev.gda.api.failure.Failures;
import dev.gda.proxy.posting.BatchedQueuePair;

/** A queue pair whose requests a {@link ProxyThread} carries out on another, its link. */
public abstract class RelayedQueuePair extends AbstractQueuePair {
    protected final ProxyThread thread;

    protected RelayedQueuePair(AbstractDevice device, QueuePairOptions options, ProxyThread thread) {
        super(device, options);
        this.thread = thread;
    }

    protected abstract BatchedQueuePair link();

    /** Delivers what the thread has taken from the link. Messages that came before a failure still count. */
    protected final int deliverFrom(MessageQueue inbox, int limit, MessageHandler handler) {
        RuntimeException failure = link().failure();
        int delivered = inbox.deliver(limit, handler);
        if (delivered == 0 && failure != null) {
            throw Failures.here(failure);
        }
        thread.wake();
        return delivered;
    }

    @Override
    protected final void ending(RuntimeException cause) {
        thread.awaitPass(); // whoever closes on seeing a signal must not cut off the reply to it
        link().fail(cause);
    }

    @Override
    protected final void halt() {
        thread.awaitPass();
    }
}
