package dev.gda.ucx;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.Post;
import dev.gda.api.PostFailedException;
import dev.gda.api.Progress;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.Settings;
import dev.gda.api.Status;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.testing.Ucx;
import dev.gda.ucx.protocol.AmPacket;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.Objects;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What is particular to a device whose target is software. The contract suite covers the rest. */
class UcxDeviceTest {
    private static final long SIZE = 32 << 20;
    private static final VarHandle WORD = JAVA_LONG.varHandle();

    /** No liveness probe asks for an answer that the provider forgot to ask for. */
    private static final Settings SETTINGS = Settings.builder()
            .timeout(Duration.ofSeconds(60))
            .set("liveness", "3600s")
            .build();

    private Device here;
    private Device there;
    private Region local;
    private QueuePair queuePair;
    private QueuePair otherEnd;

    @BeforeEach
    void connect() {
        Ucx.require();
        here = new UcxProvider().open("lo", SETTINGS);
        there = new UcxProvider().open("lo", SETTINGS);
        local = here.allocate(SIZE);
        queuePair = here.createQueuePair();
        otherEnd = there.createQueuePair();
        queuePair.connect(otherEnd.endpoint());
        otherEnd.connect(queuePair.endpoint());
    }

    @AfterEach
    void close() {
        if (here != null) {
            here.close();
            there.close();
        }
    }

    @Test
    void aLongPutArrivesThoughNeitherSideCallsAgain() throws InterruptedException {
        Region target = there.allocate(SIZE);
        RemoteRegion remote = here.importRegion(target.descriptor());
        for (long round = 1; round <= 5; round++) {
            Thread.sleep(5 * round);
            local.segment().set(JAVA_LONG, SIZE - Long.BYTES, round);
            queuePair.put(local.address(), local.key(), remote.address(), remote.key(), SIZE, Post.DEFAULT);
            awaitWord(target.segment(), SIZE - Long.BYTES, round);
        }
    }

    @Test
    void theEndOfABurstArrivesThoughTheCallerNeverComesBack() throws InterruptedException {
        Region target = there.allocate(Long.BYTES);
        RemoteRegion remote = here.importRegion(target.descriptor());
        long value = 0;
        for (int round = 0; round < 200; round++) {
            // Waiting has the progress thread stand by, which is when requests are collected.
            queuePair.quiet();
            for (int i = 0; i < 100; i++) {
                queuePair.putLong(++value, remote.address(), remote.key(), Post.DEFAULT);
            }
            awaitWord(target.segment(), 0, value);
        }
    }

    /** The longer spells let the stand-by grow. */
    @ParameterizedTest
    @ValueSource(ints = {1, 10, 100})
    void theDeviceTakesOverFromACallerThatStopsPolling(int millis) {
        Region target = there.allocate(Long.BYTES);
        RemoteRegion remote = here.importRegion(target.descriptor());
        Progress progress = Objects.requireNonNull(there.progress());
        long value = 0;
        for (long end = System.nanoTime() + Duration.ofMillis(millis).toNanos(); System.nanoTime() - end < 0; ) {
            queuePair.putLong(++value, remote.address(), remote.key(), Post.DEFAULT);
            progress.poll();
        }
        for (int i = 0; i < 2; i++) {
            assertThat(queuePair.atomicFetchAdd(remote.address(), remote.key(), 1, Post.DEFAULT))
                    .isEqualTo(value + i);
        }
    }

    /**
     * The peer's packets report all but the last, so that one does not ask for an answer until somebody waits. A long one is
     * still being sent by then.
     */
    @ParameterizedTest
    @ValueSource(longs = {Long.BYTES, SIZE})
    void aQuietEndsWhereverTheRoutineSignalFalls(long lastBytes) {
        RemoteRegion remote = here.importRegion(there.allocate(SIZE).descriptor());
        RemoteRegion back = there.importRegion(here.allocate(Long.BYTES).descriptor());
        int routine = QueuePairOptions.DEFAULT.depth() / 2;
        for (int posts = routine - 2; posts <= routine + 1; posts++) {
            for (int i = 1; i < posts; i++) {
                queuePair.putLong(i, remote.address(), remote.key(), Post.DEFAULT);
                otherEnd.atomicFetchAdd(back.address(), back.key(), 1, Post.DEFAULT);
            }
            local.segment().set(JAVA_LONG, 0, posts);
            queuePair.put(local.address(), local.key(), remote.address(), remote.key(), lastBytes, Post.DEFAULT);
            queuePair.quiet();
            assertThat(queuePair.atomicFetchAdd(remote.address(), remote.key(), 0, Post.DEFAULT))
                    .isEqualTo(posts);
        }
    }

    /** They take two ways through UCX. Each put overwrites the start of the one before, so its order shows. */
    @Test
    void shortAndLongPacketsStayInOrder() {
        Region target = there.allocate(SIZE);
        RemoteRegion remote = here.importRegion(target.descriptor());
        Random random = new Random(1);
        byte[] expected = new byte[4000];
        for (int round = 0; round < 50; round++) {
            for (int i = 0; i < 20; i++) {
                byte[] data = new byte[random.nextBoolean() ? random.nextInt(870, 970) : random.nextInt(4000)];
                random.nextBytes(data);
                System.arraycopy(data, 0, expected, 0, data.length);
                local.segment().copyFrom(MemorySegment.ofArray(data));
                queuePair.put(local.address(), local.key(), remote.address(), remote.key(), data.length, Post.DEFAULT);
                queuePair.awaitSources();
            }
            queuePair.quiet();
            assertThat(target.segment().asSlice(0, expected.length).toArray(JAVA_BYTE))
                    .isEqualTo(expected);
        }
    }

    @Test
    void theLargestPacketArrives() {
        Region target = there.allocate(SIZE);
        RemoteRegion remote = here.importRegion(target.descriptor());
        local.segment().asSlice(0, AmPacket.MAX_PAYLOAD_BYTES).fill((byte) 1);
        long room = AmPacket.MAX_HEADER_BYTES - AmPacket.HEAD_BYTES - 5L * AmPacket.RECORD_BYTES;
        for (long bytes : new long[] {room / 4, room / 4, room / 4, room / 4, AmPacket.MAX_PAYLOAD_BYTES}) {
            queuePair.put(local.address(), local.key(), remote.address(), remote.key(), bytes, Post.DEFER_DOORBELL);
        }
        queuePair.quiet();
        assertThat(target.segment().get(JAVA_LONG, AmPacket.MAX_PAYLOAD_BYTES - Long.BYTES))
                .isEqualTo(0x0101010101010101L);
    }

    @Test
    void aSourceIsFreeOnceItHasBeenAwaited() {
        Region target = there.allocate(SIZE);
        RemoteRegion remote = here.importRegion(target.descriptor());
        local.segment().fill((byte) 1);
        queuePair.put(local.address(), local.key(), remote.address(), remote.key(), SIZE, Post.DEFER_DOORBELL);
        queuePair.awaitSources();
        local.segment().set(JAVA_LONG, SIZE - Long.BYTES, 0);
        queuePair.quiet();
        assertThat(target.segment().get(JAVA_LONG, SIZE - Long.BYTES)).isEqualTo(0x0101010101010101L);
    }

    @Test
    void aFreedSourceIsRefusedAlikeAtEverySize() {
        RemoteRegion remote = here.importRegion(there.allocate(SIZE).descriptor());
        MemorySegment source = local.segment();
        int key = local.key();
        local.close();
        for (long bytes : new long[] {1, SIZE}) {
            assertThatThrownBy(() -> queuePair.put(source, 0, key, remote.address(), remote.key(), bytes, 0))
                    .isInstanceOf(IllegalStateException.class);
        }
    }

    @Test
    void memoryCanBeFreedUnderAWriterOnceDeregistered() throws InterruptedException {
        CompletableFuture<Void> writer;
        try (Arena arena = Arena.ofShared();
                Region target = there.register(arena.allocate(SIZE, Long.BYTES), Access.ALL)) {
            writer = writeForEver(target);
        }
        assertFails(writer, Status.REMOTE_ACCESS);
    }

    @Test
    void aDeviceCanCloseUnderAWriter() throws InterruptedException {
        CompletableFuture<Void> writer = writeForEver(there.allocate(SIZE));
        there.close();
        assertFails(writer, Status.RETRIES_EXCEEDED);
    }

    @Test
    void aSourceCanBeFreedOnceItsQueuePairIsClosed() {
        RemoteRegion remote = here.importRegion(there.allocate(SIZE).descriptor());
        QueuePair second = here.createQueuePair();
        QueuePair secondEnd = there.createQueuePair();
        second.connect(secondEnd.endpoint());
        secondEnd.connect(second.endpoint());
        for (int i = 0; i < 8; i++) {
            queuePair.put(local.address(), local.key(), remote.address(), remote.key(), SIZE, Post.DEFAULT);
        }
        queuePair.close();
        local.close();

        // The two share a connection, which must have survived.
        second.putLong(7, remote.address(), remote.key(), Post.DEFAULT);
        assertThat(second.atomicFetchAdd(remote.address() + SIZE / 2, remote.key(), 1, Post.DEFAULT))
                .isZero();
    }

    @Test
    void aPeerThatClosesAfterSeeingTheLastPutFailsNobody() throws InterruptedException {
        Region target = there.allocate(Long.BYTES);
        RemoteRegion remote = here.importRegion(target.descriptor());
        queuePair.putLong(1, remote.address(), remote.key(), Post.DEFAULT);
        awaitWord(target.segment(), 0, 1);
        there.close();
        queuePair.quiet();
        queuePair.quiet();
        assertThat(queuePair.counters().failed()).isFalse();
    }

    @Test
    void anIdleDeviceUsesUnderTwoPercentOfACore() throws InterruptedException {
        RemoteRegion remote = here.importRegion(there.allocate(Long.BYTES).descriptor());
        queuePair.atomicFetchAdd(remote.address(), remote.key(), 1, Post.DEFAULT);
        Thread.sleep(100);
        long before = progressThreadNanos();
        Thread.sleep(500);
        assertThat(before).isPositive();
        assertThat(progressThreadNanos() - before)
                .isLessThan(Duration.ofMillis(10).toNanos());
    }

    @Test
    void namesTheCureForAMissingInterfaceOrTransport() {
        assertThatThrownBy(() -> new UcxProvider().open("nothing0", SETTINGS))
                .isInstanceOf(ProviderUnavailableException.class)
                .hasMessageContainingAll("nothing0", "GDA_DEVICES", "lo");
        Settings pigeons = Settings.builder().set("ucx.transports", "pigeon").build();
        assertThatThrownBy(() -> new UcxProvider().open("lo", pigeons))
                .isInstanceOf(ProviderUnavailableException.class)
                .hasMessageContainingAll("No such device", "GDA_UCX_TRANSPORTS");
    }

    @Test
    void refusesASecondLibraryInOneProcess() {
        Settings other =
                Settings.builder().set("ucx.library", "/elsewhere/libucp.so.0").build();
        assertThatThrownBy(() -> new UcxProvider().devices(other))
                .isInstanceOf(ProviderUnavailableException.class)
                .hasMessageContainingAll("another UCX", "GDA_UCX_LIBRARY");
    }

    private CompletableFuture<Void> writeForEver(Region target) throws InterruptedException {
        RemoteRegion remote = here.importRegion(target.descriptor());
        local.segment().set(JAVA_LONG, 0, 1);
        CompletableFuture<Void> writer = CompletableFuture.runAsync(() -> {
            while (!queuePair.counters().failed()) {
                queuePair.put(local.address(), local.key(), remote.address(), remote.key(), SIZE, Post.DEFAULT);
            }
            queuePair.quiet();
        });
        awaitWord(target.segment(), 0, 1);
        return writer;
    }

    private static void assertFails(CompletableFuture<Void> writer, Status status) {
        assertThatThrownBy(writer::join)
                .cause()
                .isInstanceOfSatisfying(
                        PostFailedException.class, e -> assertThat(e.status()).isEqualTo(status));
    }

    /** Sleeps without driving the device. The test's own time limit ends a wait in vain. */
    private static void awaitWord(MemorySegment memory, long offset, long value) throws InterruptedException {
        while ((long) WORD.getAcquire(memory, offset) != value) {
            Thread.sleep(1);
        }
    }

    private static long progressThreadNanos() {
        return Thread.getAllStackTraces().keySet().stream()
                .filter(thread -> thread.getName().startsWith("gda-ucx"))
                .mapToLong(thread -> ManagementFactory.getThreadMXBean().getThreadCpuTime(thread.threadId()))
                .sum();
    }
}
