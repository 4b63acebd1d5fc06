package dev.gda.tck.cases;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.Post;
import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.Settings;
import dev.gda.api.Status;
import dev.gda.api.failure.Cleanup;
import dev.gda.testing.Eventually;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.TestInfo;

/** What each case starts with: two devices, a connected queue pair on each, and zeroed memory on both sides. */
public abstract class Cases {
    static final int SIZE = 64 * 1024;
    static final String PEER = "the target";
    static final QueuePairOptions NAMED = QueuePairOptions.DEFAULT.withPeer(PEER);

    /** Whose memory the target's is. */
    enum Owner {
        LIBRARY,
        CALLER
    }

    final Subject subject;
    private final List<Runnable> closers = new ArrayList<>();
    Arena arena;
    Device origin;
    Device target;
    QueuePair queue;
    QueuePair targetQueue;
    Region local;
    Region exposed;
    RemoteRegion remote;

    protected Cases(Subject subject) {
        this.subject = subject;
    }

    @BeforeEach
    @SuppressWarnings("MustBeClosedChecker") // closeAll closes the arena
    final void openBothSides(TestInfo test) {
        assumeTrue(
                !subject.sampleOnly() || test.getTestMethod().orElseThrow().isAnnotationPresent(Sample.class),
                "not in the sample");
        arena = Arena.ofShared();
        closers.add(arena::close);
        origin = open();
        target = open();
        connect(NAMED);
        local = origin.allocate(SIZE);
        expose(target.allocate(SIZE));
    }

    @AfterEach
    final void closeAll() {
        Cleanup cleanup = new Cleanup();
        closers.reversed().forEach(cleanup::run);
        cleanup.finish();
    }

    final Settings.Builder settings() {
        return subject.settings().get().timeout(Eventually.PATIENCE);
    }

    final Device open() {
        return open(settings().build());
    }

    final Device open(Settings settings) {
        Device device = subject.opener().apply(settings);
        closers.add(device::close);
        return device;
    }

    /** Replaces {@link #queue} and {@link #targetQueue}. */
    final void connect(QueuePairOptions options) {
        queue = origin.createQueuePair(options);
        targetQueue = target.createQueuePair(options.withPeer("the origin"));
        join(queue, targetQueue);
    }

    static void join(QueuePair one, QueuePair other) {
        one.connect(other.endpoint());
        other.connect(one.endpoint());
    }

    /** Replaces {@link #exposed} and {@link #remote}. */
    final void expose(Region region) {
        exposed = region;
        remote = origin.importRegion(region.descriptor());
    }

    final void expose(Owner owner, long bytes) {
        expose(owner == Owner.LIBRARY ? target.allocate(bytes) : target.register(arena.allocate(bytes, 8), Access.ALL));
    }

    final void exposeWith(Set<Access> rights) {
        expose(target.register(arena.allocate(SIZE, 8), rights));
    }

    final int scaled(int count) {
        return (int) Math.max(2, count * subject.scale());
    }

    final void assumeAtomics() {
        assumeTrue(origin.capabilities().nativeAtomics(), "the device has no atomics");
    }

    final void put(long here, long there, long bytes, int options) {
        queue.put(local.address() + here, local.key(), remote.address() + there, remote.key(), bytes, options);
    }

    final void get(long here, long there, long bytes, int options) {
        queue.get(local.address() + here, local.key(), remote.address() + there, remote.key(), bytes, options);
    }

    final void putLong(long remoteOffset, long value, int options) {
        queue.putLong(value, remote.address() + remoteOffset, remote.key(), options);
    }

    /** Tries a put of the first local word. */
    final boolean tryPut(long remoteOffset, int options, long tag) {
        return queue.tryPut(
                local.address(), local.key(), remote.address() + remoteOffset, remote.key(), 8, options, tag);
    }

    /** Reads a word of the target's memory as its CPU would. */
    final long landed(long offset) {
        return (long) JAVA_LONG.varHandle().getVolatile(exposed.segment(), offset);
    }

    final void assertQueueWorks() {
        putLong(SIZE - 8, 77, 0);
        queue.quiet();
        assertThat(landed(SIZE - 8)).isEqualTo(77);
    }

    final void assertRoundTrip(long bytes) {
        MemorySegment expected = copyOf(randomize(local.segment(), bytes));
        put(0, 0, bytes, Post.DEFAULT);
        queue.quiet();
        assertSame(exposed.segment(), expected);
        local.segment().fill((byte) 0);
        get(0, 0, bytes, Post.DEFAULT);
        queue.quiet();
        assertSame(local.segment(), expected);
    }

    /** The post itself may throw, or the quiet behind it. */
    final PostFailedException assertFailsWith(Runnable post, Status... statuses) {
        Throwable thrown = catchThrowable(() -> {
            post.run();
            queue.quiet();
        });
        assertThat(thrown).isInstanceOf(PostFailedException.class).hasMessageContaining(PEER);
        PostFailedException failure = (PostFailedException) thrown;
        assertThat(failure.status()).isIn((Object[]) statuses);
        return failure;
    }

    /** A NIC can only say that its retries ran out; a provider that knows more says that the peer failed. */
    static void assertPeerLost(Throwable thrown) {
        assertThat(thrown)
                .isInstanceOfAny(PeerFailedException.class, PostFailedException.class)
                .hasMessageContaining(PEER);
    }

    final List<Completion> pollFor(int count) {
        List<Completion> seen = new ArrayList<>();
        Eventually.await(count + " completions", () -> {
            if (seen.size() < count) {
                queue.poll(count - seen.size(), (tag, failure) -> seen.add(new Completion(tag, failure)));
            }
            return seen.size() == count;
        });
        return seen;
    }

    static MemorySegment randomize(MemorySegment memory, long seed) {
        byte[] bytes = new byte[(int) memory.byteSize()];
        new Random(seed).nextBytes(bytes);
        return memory.copyFrom(MemorySegment.ofArray(bytes));
    }

    static MemorySegment copyOf(MemorySegment memory) {
        return MemorySegment.ofArray(memory.toArray(JAVA_BYTE));
    }

    static void assertSame(MemorySegment actual, MemorySegment expected) {
        assertThat(actual.mismatch(expected))
                .as("the first offset that differs")
                .isEqualTo(-1);
    }

    static void assertZero(MemorySegment memory) {
        assertSame(memory, MemorySegment.ofArray(new byte[(int) memory.byteSize()]));
    }

    static CompletableFuture<Void> inThread(Runnable body) {
        return CompletableFuture.runAsync(
                body, task -> Thread.ofPlatform().daemon().start(task));
    }

    /** Returns what the thread threw, or null. */
    static Throwable outcome(CompletableFuture<Void> thread) {
        try {
            thread.get(2 * Eventually.PATIENCE.toSeconds(), TimeUnit.SECONDS);
            return null;
        } catch (ExecutionException e) {
            return e.getCause();
        } catch (InterruptedException | TimeoutException e) {
            throw new AssertionError("A thread does not end", e);
        }
    }

    static void finish(CompletableFuture<Void> thread) {
        Throwable thrown = outcome(thread);
        if (thrown != null) {
            throw new AssertionError(thrown);
        }
    }

    static void inParallel(int threads, IntConsumer body) {
        IntStream.range(0, threads)
                .mapToObj(index -> inThread(() -> body.accept(index)))
                .toList()
                .forEach(Cases::finish);
    }

    record Completion(long tag, GdaException failure) {}
}
