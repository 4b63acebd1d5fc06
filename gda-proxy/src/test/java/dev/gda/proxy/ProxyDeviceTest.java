package dev.gda.proxy;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Capabilities;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.Post;
import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.RemoteRegion;
import dev.gda.api.Settings;
import dev.gda.api.Status;
import dev.gda.proxy.atomics.AtomicTargets;
import dev.gda.proxy.layout.RingLayout;
import dev.gda.testing.Allocations;
import dev.gda.testing.Eventually;
import java.lang.foreign.MemorySegment;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ProxyDeviceTest {
    @Test
    void costsNothingUnlessAskedFor() {
        try (Device device = Nic.shm()) {
            Settings off = Settings.builder().proxy(false).build();
            assertThat(ProxyDevice.wrapIfNeeded(device, off, false)).isSameAs(device);
            assertThat(proxyThreads()).isEmpty();
        }
    }

    @Test
    void startsOneThreadWhenAskedForOrNeededAndStopsIt() {
        for (boolean asked : new boolean[] {true, false}) {
            Settings settings = Settings.builder().proxy(asked).build();
            try (Device device = ProxyDevice.wrapIfNeeded(Nic.shm(), settings, !asked)) {
                assertThat(((ProxyDevice) device).emulatesAtomics()).isEqualTo(!asked);
                assertThat(device.capabilities().mapsPeers()).isFalse();
                assertThat(proxyThreads()).hasSize(1);
            }
            assertThat(proxyThreads()).isEmpty();
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 15, 112, 255, 256})
    void aLongStreamArrivesWholeWithoutAQuiet(int depth) {
        try (Rig rig = new Rig(false)) {
            QueuePair queuePair =
                    rig.connect(QueuePairOptions.DEFAULT.withDepth(depth)).near();
            int words = 6149;
            for (int word = 0; word < words; word++) {
                int options = word % 100 == 99 || word == words - 1 ? Post.DEFAULT : Post.DEFER_DOORBELL;
                queuePair.putLong(word + 1, rig.address + 8L * word, rig.key, options);
            }
            Rig.eventually(() -> rig.word(8L * (words - 1)) == words);
            assertThat(rig.target.segment().asSlice(0, 8L * words).toArray(JAVA_LONG))
                    .isEqualTo(LongStream.rangeClosed(1, words).toArray());
        }
    }

    @Test
    void remembersAPeersRegionOnlyWhileItIsImported() {
        try (Rig rig = new Rig(true)) {
            AtomicTargets targets = ((WrappingDevice) rig.near).targets;
            QueuePair queuePair = rig.connect();
            rig.remote.close();
            try (RemoteRegion again = rig.near.importRegion(rig.target.descriptor())) {
                assertThat(queuePair.atomicFetchAdd(again.address(), again.key(), 1, Post.DEFAULT))
                        .isZero();
                queuePair.close();
                assertThat(targets.imports.size()).isOne();
            }
            assertThat(targets.imports.size()).isZero();
        }
    }

    @Test
    void refusesAPeerThatIsWrappedAnotherWay() {
        try (Rig rig = new Rig(false);
                Device bare = Nic.shm()) {
            assertThatThrownBy(() -> rig.near
                            .createQueuePair()
                            .connect(bare.createQueuePair().endpoint()))
                    .isInstanceOf(IllegalArgumentException.class)
                    .hasMessageContaining("shm through the proxy");
        }
    }

    @Test
    void stagesInlineDataThatTheNicCannotTake() {
        Nic nic = new Nic(16, 1 << 20, Capabilities.Atomics.CPU);
        try (Rig rig = new Rig(nic.device, Nic.shm(), false)) {
            QueuePair queuePair =
                    rig.connect(QueuePairOptions.DEFAULT.withDepth(4)).near();
            byte[] expected = new byte[Rig.BYTES];
            MemorySegment scratch = MemorySegment.ofArray(new byte[RingLayout.INLINE_BYTES]);
            for (int bytes = 0; bytes <= RingLayout.INLINE_BYTES; bytes++) {
                scratch.fill((byte) bytes);
                queuePair.putInline(scratch, 0, rig.address + 64L * bytes, rig.key, bytes, Post.DEFER_DOORBELL);
                MemorySegment.copy(scratch, JAVA_BYTE, 0, expected, 64 * bytes, bytes);
            }
            queuePair.quiet();
            assertThat(rig.target.segment().toArray(JAVA_BYTE)).isEqualTo(expected);
            assertThat(nic.pairs.getFirst().inlinePosts).hasValue(16); // 0 to 16 bytes, but 8 goes as a word
        }
    }

    @Test
    void ringsOnceForABatch() {
        Nic nic = new Nic();
        try (Rig rig = new Rig(nic.device, Nic.shm(), false)) {
            QueuePair queuePair = rig.connect();
            for (int i = 0; i < 100; i++) {
                queuePair.putLong(i, rig.address + 8L * i, rig.key, Post.DEFER_DOORBELL);
            }
            queuePair.quiet();
            ProxyCounters counters = rig.near.counters();
            assertThat(rig.word(99 * 8)).isEqualTo(99);
            assertThat(counters.commands()).isEqualTo(101); // with quiet's marker
            assertThat(counters.batches()).isLessThan(50);
            assertThat(nic.pairs.getFirst().real.counters().doorbells()).isBetween(1L, counters.batches());
            assertThat(counters.errors()).isZero();
        }
    }

    @Test
    void aFullQueueHoldsUpOnlyItsOwnProducerAndLosesNothing() {
        Nic nic = new Nic();
        try (Rig rig = new Rig(nic.device, Nic.shm(), false)) {
            QueuePair stuck = rig.connect(QueuePairOptions.DEFAULT.withDepth(8)).near();
            QueuePair free = rig.connect();
            nic.pairs.getFirst().full = true;
            int posted = 0;
            while (stuck.tryAtomicAdd(rig.address, rig.key, 1, Post.DEFAULT, 0)) {
                posted++;
            }
            free.putLong(7, rig.address + 8, rig.key, Post.DEFAULT);
            free.quiet();
            Rig.eventually(() -> rig.near.counters().stalls() > 0);
            assertThat(List.of(rig.word(0), rig.word(8))).containsExactly(0L, 7L);

            nic.pairs.getFirst().full = false;
            stuck.quiet();
            assertThat(rig.word(0)).isEqualTo(posted).isEqualTo(8);
        }
    }

    @Test
    void aMarkDoesNotWaitForLaterPosts() {
        Nic nic = new Nic();
        try (Rig rig = new Rig(nic.device, Nic.shm(), false)) {
            QueuePair queuePair = rig.connect();
            nic.pairs.getFirst().completesUpTo = 1;
            queuePair.putLong(1, rig.address, rig.key, Post.DEFER_DOORBELL | Post.COMPLETION);
            long first = queuePair.mark(Post.DEFAULT);
            queuePair.putLong(2, rig.address + 8, rig.key, Post.DEFAULT);
            Rig.eventually(() -> queuePair.hasCompleted(first, Post.DEFAULT));
            assertThat(queuePair.hasCompleted(queuePair.mark(Post.DEFAULT), Post.DEFAULT))
                    .isFalse();
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void anErrorGoesToThePostThatCausedIt(boolean emulate) {
        try (Rig rig = new Rig(emulate)) {
            QueuePair queuePair = rig.connect();
            QueuePair bystander = rig.connect();
            int options = Post.DEFER_DOORBELL | Post.COMPLETION;
            queuePair.tryAtomicAdd(rig.address, rig.key, 1, options, 0);
            queuePair.tryAtomicAdd(rig.address + Rig.BYTES, rig.key, 1, options, 1);
            queuePair.tryAtomicAdd(rig.address, rig.key, 1, options, 2);
            queuePair.ringDoorbell();
            List<Status> ends = new ArrayList<>();
            Rig.eventually(() -> {
                queuePair.poll(
                        1, (_, failure) -> ends.add(failure == null ? null : ((PostFailedException) failure).status()));
                return ends.size() == 3;
            });
            assertThat(ends).containsExactly(null, Status.REMOTE_ACCESS, Status.FLUSHED);
            assertThat(bystander.atomicFetchAdd(rig.address, rig.key, 1, Post.DEFAULT))
                    .isEqualTo(1);
            assertThat(rig.near.counters().errors()).isEqualTo(2);
        }
    }

    @Test
    void waitsEndIfTheThreadDies() {
        Nic nic = new Nic();
        try (Rig rig = new Rig(nic.device, Nic.shm(), false)) {
            QueuePair queuePair = rig.connect();
            CommandRing ring = rig.attach(4, rig.connect());
            nic.pairs.getFirst().crash = new OutOfMemoryError("planted");
            assertThatThrownBy(() -> {
                        queuePair.putLong(1, rig.address, rig.key, Post.DEFAULT);
                        queuePair.quiet();
                    })
                    .isInstanceOf(GdaException.class)
                    .hasMessageContaining("planted");
            assertThatThrownBy(() -> ring.producer().await(0, 1)).hasMessageContaining("planted");
        }
    }

    @Test
    void idlesOnUnderTwoPercentOfACore() throws InterruptedException {
        try (Rig rig = new Rig(true)) {
            QueuePair queuePair = rig.connect();
            rig.attach(64, queuePair);
            queuePair.atomicFetchAdd(rig.address, rig.key, 1, Post.DEFAULT);
            Thread.sleep(300);
            long thread = ((WrappingDevice) rig.near).thread.thread.threadId();
            long cpu = ManagementFactory.getThreadMXBean().getThreadCpuTime(thread);
            long start = System.nanoTime();
            Thread.sleep(1000);
            double used = ManagementFactory.getThreadMXBean().getThreadCpuTime(thread) - cpu;
            assertThat(used / (System.nanoTime() - start)).isLessThan(0.02);
            assertThat(queuePair.atomicFetchAdd(rig.address, rig.key, 1, Post.DEFAULT))
                    .isEqualTo(1);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void noThreadAllocatesForACommand(boolean emulate) {
        try (Rig rig = new Rig(emulate)) {
            QueuePair queuePair = rig.connect();
            RingProducer producer = rig.attach(16, rig.connect()).producer();
            MemorySegment local = rig.source.segment();
            Runnable commands = () -> {
                for (int i = 0; i < 500; i++) {
                    queuePair.putLong(i, rig.address, rig.key, Post.DEFAULT);
                    queuePair.putInline(local, 0, rig.address + 8, rig.key, 48, Post.DEFER_DOORBELL);
                    queuePair.get(local.address(), rig.source.key(), rig.address, rig.key, 100, Post.DEFAULT);
                    producer.put(0, local.address(), rig.source.key(), rig.address + 256, rig.key, 100, 0);
                    producer.atomicAdd(0, rig.address + 512, rig.key, 1, 0);
                }
                queuePair.atomicFetchAdd(rig.address + 512, rig.key, 1, Post.DEFAULT);
                producer.await(0, producer.putLong(0, 1, rig.address, rig.key, 0));
            };
            Allocations.assertNone(commands);
            var threads = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
            long[] proxies = proxyThreads().stream().mapToLong(Thread::threadId).toArray();
            assertThat(proxies).hasSize(2);
            Eventually.await("a run in which the proxies allocate nothing", () -> {
                long[] before = threads.getThreadAllocatedBytes(proxies);
                commands.run();
                return Arrays.equals(before, threads.getThreadAllocatedBytes(proxies));
            });
        }
    }

    private static List<Thread> proxyThreads() {
        return Thread.getAllStackTraces().keySet().stream()
                .filter(thread -> thread.getName().startsWith("gda-proxy"))
                .toList();
    }
}
