package dev.gda.gpu;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Device;
import dev.gda.api.QueuePair;
import dev.gda.api.Region;
import dev.gda.api.Settings;
import dev.gda.mux.Providers;
import dev.gda.proxy.CommandRing;
import dev.gda.proxy.ProxyDevice;
import dev.gda.proxy.layout.RingLayout;
import dev.gda.testing.ChildJvm;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

/** The headers' queues, compiled for the CPU, on the real proxy and on plain memory. */
class QueuesOnCpuTest {
    private static final long MAPPED = 1;
    private static final long PROXY = 2;
    private static final long FAULT = 8;
    private static final long VERSION_FAULT = 1;
    private static final int THREADS = 4;
    private static final int EACH = 250;

    @AutoClose
    private final Arena arena = Arena.ofShared();

    private final MemorySegment report = OnCpu.struct(arena);
    private final MemorySegment watch = OnCpu.struct(arena, 0, 0, 60_000_000_000L, report.address());

    @Test
    void threadsFeedTheProxyThroughASmallRing() throws Exception {
        Settings settings = Settings.builder().provider("shm").build();
        try (Device device = Providers.openAll(
                                Providers.load().candidates(settings).getFirst(), settings)
                        .getFirst();
                ProxyDevice proxy = ProxyDevice.borrow(device, settings)) {
            QueuePair near = device.createQueuePair();
            QueuePair far = device.createQueuePair();
            near.connect(far.endpoint());
            far.connect(near.endpoint());
            Region region = device.allocate(1 << 16);
            int key = device.importRegion(region.descriptor()).key();
            try (CommandRing ring = proxy.attach(List.of(near), 4, 1)) {
                long memory = ring.memory().address();
                long commands = memory + ring.memory().get(JAVA_LONG, RingLayout.RING_COMMANDS_OFFSET);
                long claims = OnCpu.struct(arena).address();
                MemorySegment queuePair = OnCpu.struct(
                        arena, PROXY, 0, watch.address(), 4, 0, 0, claims, memory, commands, 0, RingLayout.VERSION);

                exercise(queuePair, region.segment(), region.key(), key);

                ring.check();
                assertThat(ring.counter(0)).isEqualTo(1);
            }
            assertThat(device.allocate(8).size())
                    .as("a borrowed device stays open")
                    .isEqualTo(8);
        }
    }

    @Test
    void theMappedQueueDoesTheSameWithStores() throws Exception {
        MemorySegment counter = OnCpu.struct(arena);
        exercise(
                OnCpu.struct(arena, MAPPED, 0, watch.address(), 0, counter.address()),
                arena.allocate(1 << 16, 8),
                0,
                0);
        assertThat(counter.get(JAVA_LONG, 0)).isEqualTo(1);
    }

    @Test
    void aRingOfAnotherVersionIsRefused() {
        MemorySegment queuePair =
                OnCpu.struct(arena, PROXY, 0, watch.address(), 4, 0, 0, 0, 0, 0, 0, RingLayout.VERSION + 1);
        assertThat(OnCpu.call(
                        "post",
                        queuePair.address(),
                        OnCpu.struct(arena, RingLayout.PUT).address()))
                .isZero();
        assertThat(report.get(JAVA_LONG, FAULT)).isEqualTo(VERSION_FAULT);
    }

    @Test
    void anUnknownKindOfQueueTraps() {
        List<String> flags = List.of("-XX:+SuppressFatalErrorMessage", "-XX:-CreateCoredumpOnCrash");
        try (ChildJvm child = ChildJvm.start(
                flags, Map.of(), Unknown.class.getName(), OnCpu.library().toString())) {
            child.expect("posting");
            assertThat(child.awaitExit()).isNotZero();
            assertThat(child.output()).doesNotContain("Exception");
        }
    }

    static final class Unknown {
        public static void main(String[] args) {
            long watch = OnCpu.struct(Arena.global(), 1).address();
            long queuePair = OnCpu.struct(Arena.global(), 6, 0, watch).address();
            System.out.println("posting");
            OnCpu.call(
                    Path.of(args[0]),
                    "post",
                    queuePair,
                    OnCpu.struct(Arena.global()).address());
        }
    }

    /** Word 0 is a sum, 1 to 3 are results, and the threads' values start at 8. */
    private void exercise(MemorySegment queuePair, MemorySegment memory, int localKey, int key) throws Exception {
        long at = memory.address();
        OnCpu.library();
        List<Thread> threads = IntStream.range(0, THREADS)
                .mapToObj(thread -> Thread.ofPlatform().start(() -> {
                    for (long index = thread * EACH; index < (thread + 1) * EACH; index++) {
                        post(queuePair, RingLayout.PUT_INLINE, 0, 0, at + 64 + 8 * index, key, 8, index + 1);
                        post(queuePair, RingLayout.ADD, 0, 0, at, key, 8, 3);
                    }
                }))
                .toList();
        for (Thread thread : threads) {
            thread.join();
        }
        long sum = 3L * THREADS * EACH;
        post(queuePair, RingLayout.COMPARE_SWAP, at + 8, localKey, at, key, 8, 77, sum, 1);
        post(queuePair, RingLayout.GET, at + 16, localKey, at, key, 8, 0, 0, 1);
        post(queuePair, RingLayout.PUT, at + 72, localKey, at + 24, key, 8, 0, 0, 0, 1);
        assertThat(OnCpu.call("quiet", queuePair.address())).isEqualTo(1);

        assertThat(memory.asSlice(0, 32).toArray(JAVA_LONG)).containsExactly(77, sum, 77, 2);
        for (long index = 0; index < THREADS * EACH; index++) {
            assertThat(memory.getAtIndex(JAVA_LONG, 8 + index)).isEqualTo(index + 1);
        }
    }

    private void post(MemorySegment queuePair, long... request) {
        assertThat(OnCpu.call(
                        "post",
                        queuePair.address(),
                        OnCpu.struct(arena, request).address()))
                .isEqualTo(1);
    }
}
