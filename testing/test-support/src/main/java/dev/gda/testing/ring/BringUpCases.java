package dev.gda.testing.ring;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.GpuMemory;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Region;
import dev.gda.api.Settings;
import dev.gda.api.failure.ResourceStack;
import dev.gda.api.os.Libc;
import dev.gda.api.os.Mapping;
import dev.gda.api.spi.Provider;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.ring.RingQueuePair;
import dev.gda.ring.Rings;
import dev.gda.testing.Eventually;
import dev.gda.testing.FakeVerbs;
import dev.gda.testing.Resources;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.assertj.core.api.AbstractThrowableAssert;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Brings a direct provider up on a stand-in for libibverbs and the vendor's library: {@code fake_FAMILY.c}, beside the
 * provider. After each case the stand-in checks that nothing leaked and that no call broke its rules.
 */
public abstract class BringUpCases {
    private static final int EIO = 5;
    private static final int PORT_DOWN = 1;
    private static final int MTU_1024 = 3;
    private static final int WR_RDMA_WRITE = 0;
    private static final int WR_SEND_WITH_IMMEDIATE = 3;
    private static final int WR_FETCH_AND_ADD = 6;
    private static final int WC_RETRIES_EXCEEDED = 12;
    private static final int READ_WRITE = 3;
    private static final int MAP_SHARED = 1;
    private static final int BYTES = 3000;

    @RegisterExtension
    protected final FakeVerbs fake;

    private final Provider provider;

    protected BringUpCases(Provider provider, String... compilerFlags) {
        this.provider = provider;
        fake = new FakeVerbs(
                source(BringUpCases.class, "fake_rings.c")
                        + source(provider.getClass(), "fake_" + provider.name() + ".c"),
                compilerFlags);
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 256, QueuePairOptions.MAX_DEPTH})
    protected void aQueuePairOfAnyDepthCarriesEachOperation(int depth) {
        fake.setPort(0, 1, "mtu", MTU_1024);
        try (Device device = open()) {
            assertThat(fake.get("requests")).as("the self-test's requests").isGreaterThanOrEqualTo(5);
            assertThat(device.capabilities().nativeAtomics()).isTrue();
            exchange(device, QueuePairOptions.DEFAULT.withDepth(depth).withReceiveDepth(depth));
        }
    }

    @Test
    protected void aFailureAtAnyStepNamesItsCauseAndLeaksNothing() {
        failAtEachStep();
    }

    @Test
    protected void aNicWhoseWritesFailIsDeclined() {
        fake.set("fail_opcode", WR_RDMA_WRITE).set("fail_status", WC_RETRIES_EXCEEDED);
        assertDeclined().hasMessageContaining("self-test");
    }

    @Test
    protected void aNicWhoseMessagesFailIsDeclined() {
        fake.set("fail_opcode", WR_SEND_WITH_IMMEDIATE).set("fail_status", WC_RETRIES_EXCEEDED);
        assertDeclined().hasMessageContaining("self-test");
    }

    @Test
    protected void aNicWhoseAtomicsFailOpensWithoutThem() {
        fake.set("fail_opcode", WR_FETCH_AND_ADD).set("fail_status", WC_RETRIES_EXCEEDED);
        try (Device device = open()) {
            assertThat(device.capabilities().nativeAtomics()).isFalse();
            exchange(device, QueuePairOptions.DEFAULT);
        }
    }

    @Test
    protected void aLinkThatGoesDownIsNamedAsTheCause() {
        try (Device device = open()) {
            QueuePair queuePair = connected(device);
            fake.setPort(0, 1, "port_state", PORT_DOWN);
            queuePair.put(0, 0, 0, 0, 0, Post.COMPLETION);
            assertThatThrownBy(queuePair::quiet).hasMessageContaining("reported that its link went down");
        }
    }

    @Test
    protected void aLibraryThatRevealsNoDoorbellIsDeclined() {
        fake.set("hide_doorbell", 1);
        assertDeclined().hasMessageContaining("does not reveal");
    }

    @Test
    protected void aMissingLibraryIsNamed() {
        assertDeclined(provider.name() + ".library", "/nonexistent/libvendor.so")
                .hasMessageContainingAll(
                        "Cannot load /nonexistent/libvendor.so",
                        "lib" + provider.name(),
                        "GDA_" + provider.name().toUpperCase(Locale.ROOT) + "_LIBRARY",
                        "auto uses verbs");
    }

    /** For a family that has doorbell registers to give. */
    protected final void assertKernelsGetTheirOwnDoorbells() {
        QueuePairOptions forKernels = QueuePairOptions.DEFAULT.forKernels();
        fake.set("most_doorbells", 0);
        try (Device device = open()) {
            assertThatThrownBy(() -> device.createQueuePair(forKernels))
                    .hasMessageContainingAll("doorbell register", "errno 12", "GDA_GPU_POSTING=proxy");
            fake.set("most_doorbells", 2);
            connected(device);
            assertThat(fake.get("own_doorbells")).as("for the CPU").isZero();
            QueuePair first = device.createQueuePair(forKernels);
            QueuePair second = device.createQueuePair(forKernels);
            connect(first, second);
            assertThat(fake.get("doorbells_in_use")).isEqualTo(2);
            assertThat(((RingQueuePair) first)
                            .detachSendSide()
                            .send()
                            .doorbell()
                            .address())
                    .isNotEqualTo(((RingQueuePair) second)
                            .detachSendSide()
                            .send()
                            .doorbell()
                            .address());
            QueuePair third = device.createQueuePair(forKernels);
            QueuePair fourth = device.createQueuePair(forKernels);
            first.close();
            assertThat(fake.get("own_doorbells")).as("each is shared by two").isEqualTo(2);
            third.close();
            fourth.close();
            assertThat(fake.get("own_doorbells")).isEqualTo(1);
            fake.set("most_doorbells", 3);
            long before = fake.get("steps");
            device.createQueuePair(forKernels).close();
            for (long step = fake.get("steps") - before - 1; step >= 0; step--) {
                fake.failAfter(step, EIO);
                assertThatThrownBy(() -> device.createQueuePair(forKernels)).hasMessageContaining("errno " + EIO);
                assertThat(fake.get("own_doorbells")).isEqualTo(1);
            }
        }
    }

    /**
     * Has a queue pair put its send side in memory that stands for a GPU's, and does a kernel's part: what the CPU has
     * written to the ring's shape is copied there. Then each step of making it fails in turn.
     */
    protected final void assertPostsFromGpuRings(boolean dmaBufs, String... namesAndValues) throws Exception {
        Map<Long, MemorySegment> onGpu = new HashMap<>();
        try (Arena arena = Arena.ofShared();
                ResourceStack files = new ResourceStack();
                Device device = open(namesAndValues)) {
            QueuePairOptions options = QueuePairOptions.DEFAULT.withGpuRings(bytes -> {
                long page = Mapping.pageSize();
                int file = Libc.call("memfd_create", arena.allocateFrom("gpu").address(), 0);
                files.add(() -> Libc.call("close", file));
                Libc.call("ftruncate", file, page + bytes);
                long address = Libc.callLong("mmap", 0, bytes, READ_WRITE, MAP_SHARED, file, page);
                files.add(() -> Libc.call("munmap", address, bytes));
                onGpu.put(address, Libc.memoryAt(address, bytes));
                return new GpuMemory(
                        GpuMemory.Kind.HIP, address, bytes, dmaBufs ? file : GpuMemory.NO_DMA_BUF, dmaBufs ? page : 0);
            });
            long before = fake.get("steps");
            device.createQueuePair(options).close();
            for (long step = fake.get("steps") - before - 1; step >= 0; step--) {
                fake.failAfter(step, EIO);
                try {
                    device.createQueuePair(options).close(); // some steps have another way
                } catch (GdaException e) {
                    assertThat(e).hasMessageContaining("errno " + EIO);
                }
            }
            QueuePair direct = device.createQueuePair(options);
            connect(device.createQueuePair(), direct);
            Field field = RingQueuePair.class.getDeclaredField("rings");
            field.setAccessible(true);
            Rings rings = (Rings) field.get(direct);
            MemorySegment completions = onGpu.get(rings.sendCompletions().gpuAddress());
            completions.copyFrom(rings.sendCompletions().entries());
            Region word = device.allocate(Long.BYTES);
            int key = device.importRegion(word.descriptor()).key();
            direct.putLong(7, word.address(), key, Post.COMPLETION | Post.DEFER_DOORBELL);
            onGpu.get(rings.send().gpuAddress()).copyFrom(rings.send().entries());
            direct.ringDoorbell();
            Eventually.await(
                    "the completion",
                    () -> completions.mismatch(rings.sendCompletions().entries()) >= 0);
            assertThat(word.segment().get(JAVA_LONG, 0)).isEqualTo(7);
        }
    }

    /** Returns the refusal. */
    protected final AbstractThrowableAssert<?, ?> assertDeclined(String... namesAndValues) {
        return assertThatThrownBy(() -> open(namesAndValues).close()).isInstanceOf(ProviderUnavailableException.class);
    }

    protected final Device open(String... namesAndValues) {
        Settings.Builder builder = Settings.builder()
                .environment(Map.of())
                .timeout(Eventually.PATIENCE)
                .set("rdma.library", fake.path())
                .set(provider.name() + ".library", fake.path());
        for (int i = 0; i < namesAndValues.length; i += 2) {
            builder.set(namesAndValues[i], namesAndValues[i + 1]);
        }
        Settings settings = builder.build();
        return provider.open(provider.devices(settings).getFirst(), settings);
    }

    /** Makes each call fail in turn, from listing the devices to connecting a caller's queue pairs. */
    protected final void failAtEachStep(String... namesAndValues) {
        use(namesAndValues);
        long steps = fake.get("steps");
        Resources before = Resources.now();
        int survived = 0;
        for (long step = 0; step < steps; step++) {
            fake.failAfter(step, EIO);
            try {
                use(namesAndValues);
                survived++;
            } catch (GdaException e) {
                assertThat(e).as("step %d", step).hasMessageContaining("(errno " + EIO + ")");
            }
            assertThat(fake.get("steps")).isGreaterThan(fake.get("fail_at"));
            fake.assertClean();
        }
        before.assertRestored();
        // A failure in the probe of atomics only turns them off. That is one of three pairs of queue pairs.
        assertThat(survived).isBetween(1, (int) steps / 3);
    }

    /** Returns the second of two new queue pairs that are connected to each other. */
    protected static QueuePair connected(Device device) {
        QueuePair first = device.createQueuePair();
        QueuePair second = device.createQueuePair();
        connect(first, second);
        return second;
    }

    protected static void exchange(Device device, QueuePairOptions options) {
        QueuePair origin = device.createQueuePair(options);
        QueuePair target = device.createQueuePair(options);
        connect(origin, target);
        Region region = device.allocate(4 * BYTES);
        MemorySegment memory = region.segment();
        long at = region.address();
        int key = device.importRegion(region.descriptor()).key();
        memory.asSlice(0, BYTES).fill((byte) 7);

        origin.put(at, region.key(), at + BYTES, key, BYTES, Post.DEFAULT);
        origin.get(at + 2 * BYTES, region.key(), at + BYTES, key, BYTES, Post.DEFAULT);
        origin.putLong(40, at + 3 * BYTES, key, Post.DEFAULT);
        origin.send(0x01020304, memory, 0, 3, Post.DEFAULT);
        origin.quiet();

        assertThat(memory.asSlice(0, 3 * BYTES).toArray(JAVA_BYTE)).containsOnly(7);
        assertThat(memory.get(JAVA_LONG, 3 * BYTES)).isEqualTo(40);
        List<Message> messages = new ArrayList<>();
        Eventually.await("the message", () -> messages.addAll(Message.receive(target)));
        assertThat(messages).containsExactly(new Message(0x01020304, "070707"));
        if (device.capabilities().nativeAtomics()) {
            assertThat(target.atomicFetchAdd(at + 3 * BYTES, key, 2, Post.DEFAULT))
                    .isEqualTo(40);
            assertThat(target.atomicCompareSwap(at + 3 * BYTES, key, 42, 9, Post.DEFAULT))
                    .isEqualTo(42);
            assertThat(memory.get(JAVA_LONG, 3 * BYTES)).isEqualTo(9);
        }
    }

    private void use(String... namesAndValues) {
        try (Device device = open(namesAndValues)) {
            exchange(device, QueuePairOptions.DEFAULT);
        }
    }

    private static void connect(QueuePair one, QueuePair other) {
        one.connect(other.endpoint());
        other.connect(one.endpoint());
    }

    private static String source(Class<?> neighbour, String name) {
        try (InputStream in = neighbour.getResourceAsStream(name)) {
            return new String(in.readAllBytes(), UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
