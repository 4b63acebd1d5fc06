package dev.gda.it.memory;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Device;
import dev.gda.api.Post;
import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePair;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.testing.Eventually;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/** Two devices, each with memory of the library's, and a connection between them that no test may harm. */
final class DevicePair implements AutoCloseable {
    static final int BYTES = 1 << 20;

    final Device origin;
    final Device target;
    final Region local;
    final Region exposed;
    final RemoteRegion remote;
    private final QueuePair bystander;
    private final RemoteRegion counter;
    private long count;

    DevicePair(Transport transport) {
        origin = transport.open();
        target = transport.open();
        local = origin.allocate(BYTES);
        exposed = target.allocate(BYTES);
        remote = origin.importRegion(exposed.descriptor());
        counter = origin.importRegion(target.allocate(Long.BYTES).descriptor());
        bystander = connect();
    }

    /** A range of a local region, and one of a remote region. */
    record Ends(long here, int localKey, long there, int remoteKey) {
        void put(QueuePair queue, long bytes) {
            queue.put(here, localKey, there, remoteKey, bytes, Post.DEFAULT);
        }

        void get(QueuePair queue, long bytes) {
            queue.get(here, localKey, there, remoteKey, bytes, Post.DEFAULT);
        }

        void compareSwap(QueuePair queue) {
            assertThat(queue.tryAtomicCompareSwap(here, localKey, there, remoteKey, 0, 1, Post.DEFAULT, 0))
                    .isTrue();
        }

        void fetchAdd(QueuePair queue) {
            assertThat(queue.tryAtomicFetchAdd(here, localKey, there, remoteKey, 1, Post.DEFAULT, 0))
                    .isTrue();
        }

        Ends plus(long localOffset, long remoteOffset) {
            return new Ends(here + localOffset, localKey, there + remoteOffset, remoteKey);
        }
    }

    /** Returns the ends of transfers between a region of the origin and {@link #exposed}. */
    Ends from(Region atOrigin) {
        return new Ends(atOrigin.address(), atOrigin.key(), remote.address(), remote.key());
    }

    /** Returns the ends of transfers between {@link #local} and a region of the target. */
    Ends to(Region atTarget) {
        RemoteRegion imported = origin.importRegion(atTarget.descriptor());
        return new Ends(local.address(), local.key(), imported.address(), imported.key());
    }

    QueuePair connect() {
        QueuePair near = origin.createQueuePair();
        QueuePair far = target.createQueuePair();
        near.connect(far.endpoint());
        far.connect(near.endpoint());
        return near;
    }

    /** Posts on a new queue pair, and waits for the completion. */
    void run(Consumer<QueuePair> posts) {
        try (QueuePair queue = connect()) {
            posts.accept(queue);
            queue.quiet();
        }
    }

    void assertFails(Consumer<QueuePair> posts) {
        assertThatThrownBy(() -> run(posts)).isInstanceOf(PostFailedException.class);
        assertBystanderWorks();
    }

    void assertBystanderWorks() {
        assertThat(bystander.atomicFetchAdd(counter.address(), counter.key(), 1, Post.DEFAULT))
                .isEqualTo(count++);
    }

    /** Repeats posts on another thread. Once some have completed, runs {@code end}, which must make them fail. */
    void endUnderTraffic(Consumer<QueuePair> posts, Runnable end) {
        CountDownLatch flowing = new CountDownLatch(2);
        CompletableFuture<Void> traffic = CompletableFuture.runAsync(
                () -> run(queue -> {
                    while (true) {
                        posts.accept(queue);
                        queue.quiet();
                        flowing.countDown();
                    }
                }),
                task -> Thread.ofPlatform().daemon().start(task));
        Eventually.await("traffic", () -> flowing.getCount() == 0 || traffic.isDone());
        assertThat(traffic).isNotDone();
        end.run();
        assertThatThrownBy(() -> traffic.get(Eventually.PATIENCE.toSeconds(), TimeUnit.SECONDS))
                .cause()
                .isInstanceOf(PostFailedException.class);
        assertBystanderWorks();
    }

    static long count(MemorySegment memory, byte value) {
        long found = 0;
        for (byte each : memory.toArray(JAVA_BYTE)) {
            found += each == value ? 1 : 0;
        }
        return found;
    }

    @Override
    public void close() {
        origin.close();
        target.close();
    }
}
