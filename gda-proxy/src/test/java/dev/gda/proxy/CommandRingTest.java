package dev.gda.proxy;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Capabilities;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.proxy.layout.RingLayout;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class CommandRingTest {
    static ByteBuffer command(long header, long remoteAddress, int remoteKey) {
        return ByteBuffer.allocate(128)
                .order(ByteOrder.LITTLE_ENDIAN)
                .putLong(8, header)
                .putLong(16, remoteAddress)
                .putInt(24, remoteKey);
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 2})
    void aStampedCommandWaitsForItsLastPiece(int late) throws InterruptedException {
        try (Rig rig = new Rig(false)) {
            CommandRing ring = rig.attach(4, rig.connect());
            MemorySegment slot = ring.memory().asSlice(ring.memory().get(JAVA_LONG, RingLayout.RING_COMMANDS_OFFSET));
            slot.set(
                    JAVA_LONG,
                    RingLayout.HEADER,
                    RingLayout.header(RingLayout.PUT_INLINE, 0, 0, 0) | RingLayout.inline(8));
            slot.set(JAVA_LONG, RingLayout.INLINE, 42);
            slot.set(JAVA_LONG, RingLayout.STAMPED_ADDRESS, rig.address);
            long[] offsets = {RingLayout.SEQUENCE, RingLayout.VALUE_STAMP, RingLayout.ADDRESS_STAMP};
            long[] stamps = {1 | RingLayout.STAMPED, 1 << 16 | (rig.key & 0xffff), 1 << 16 | rig.key >>> 16};
            for (int piece = 1; piece <= 3; piece++) {
                assertThat(rig.targetIsUntouched()).isTrue();
                JAVA_LONG.varHandle().setRelease(slot, offsets[(late + piece) % 3], stamps[(late + piece) % 3]);
                ring.wake();
                Thread.sleep(20);
            }
            Rig.eventually(() -> ring.hasCompleted(0, 1));
            assertThat(rig.word(0)).isEqualTo(42);
        }
    }

    @Test
    void longInlineDataOfAnEarlierLapDoesNotPassForAStamp() throws InterruptedException {
        try (Rig rig = new Rig(false)) {
            CommandRing ring = rig.attach(1, rig.connect());
            long[] stamps = {2 << 16 | (rig.key & 0xffff), 2 << 16 | rig.key >>> 16};
            MemorySegment data = MemorySegment.ofArray(new long[] {666, stamps[0], rig.address, stamps[1]});
            ring.producer().await(0, ring.producer().putInline(0, data, 0, rig.address + 64, rig.key, 32, 0));
            assertThat(rig.target.segment().asSlice(64, 32).mismatch(data)).isEqualTo(-1);

            MemorySegment slot = ring.memory().asSlice(ring.memory().get(JAVA_LONG, RingLayout.RING_COMMANDS_OFFSET));
            slot.set(
                    JAVA_LONG,
                    RingLayout.HEADER,
                    RingLayout.header(RingLayout.PUT_INLINE, 0, 0, 0) | RingLayout.inline(8));
            JAVA_LONG.varHandle().setRelease(slot, RingLayout.SEQUENCE, 2 | RingLayout.STAMPED);
            ring.wake();
            Thread.sleep(50);
            assertThat(rig.word(0)).isZero();

            slot.set(JAVA_LONG, RingLayout.INLINE, 42);
            JAVA_LONG.varHandle().setRelease(slot, RingLayout.VALUE_STAMP, stamps[0]);
            JAVA_LONG.varHandle().setRelease(slot, RingLayout.ADDRESS_STAMP, stamps[1]);
            Rig.eventually(() -> ring.hasCompleted(0, 2));
            assertThat(rig.word(0)).isEqualTo(42);
        }
    }

    @Test
    void aBorrowingProxyTakesOverAQueuePairThatOnlyImplementsTheInterface() {
        try (Device device = new Nic().device;
                ProxyDevice proxy = ProxyDevice.borrow(device, Rig.SETTINGS)) {
            QueuePair near = device.createQueuePair(QueuePairOptions.DEFAULT);
            QueuePair far = device.createQueuePair(QueuePairOptions.DEFAULT);
            near.connect(far.endpoint());
            far.connect(near.endpoint());
            Region region = device.allocate(8);
            RemoteRegion remote = device.importRegion(region.descriptor());
            try (CommandRing ring = proxy.attach(List.of(near), 4, 0)) {
                ring.producer().await(0, ring.producer().putLong(0, 42, remote.address(), remote.key(), 0));
            }
            assertThat(region.segment().get(JAVA_LONG, 0)).isEqualTo(42);
        }
    }

    @Test
    void theBytesAreThoseOfVersionOne() {
        Nic nic = new Nic();
        try (Rig rig = new Rig(nic.device, Nic.shm(), false)) {
            CommandRing ring = rig.attach(4, null, rig.connect());
            nic.pairs.getFirst().full = true;
            ring.producer().putLong(1, 0x1122334455667788L, 0xa1a2a3a4a5a6L, 0xb1b2b3b4, RingLayout.FENCE);
            ring.producer().atomicCompareSwap(1, 0xc8, 0xd1, 0xe0, 0xf1, 0x21, 0x31, RingLayout.REPORT);
            ring.producer().put(1, 0xc8, 0xd1, 0xe0, 0xf1, 0x41, 0);
            MemorySegment memory = ring.memory();
            assertThat(memory.address() % 4096).isZero();
            assertThat(memory.byteSize()).isEqualTo(640 + 4 * 128);
            assertThat(words(memory, 0, 5))
                    .isEqualTo("4744415201000000 0400000002000000 0400000000000000 0002000000000000 8002000000000000");
            assertThat(words(memory, 640, 5))
                    .isEqualTo("0100000000000000 03020100d1080000 a6a5a4a3a2a10000 b4b3b2b100000000 8877665544332211");
            assertThat(words(memory, 768, 4))
                    .isEqualTo("0200000000000000 0605010000000000 e000000000000000 f1000000d1000000");
            assertThat(words(memory, 768 + 80, 4))
                    .isEqualTo("c800000000000000 0000000000000000 3100000000000000 2100000000000000");
            assertThat(words(memory, 896 + 8, 1) + " " + words(memory, 896 + 80, 2))
                    .isEqualTo("0200010000000000 c800000000000000 4100000000000000");
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void carriesEveryOperationAndReportsInTheRingsOwnWords(boolean emulate) {
        Nic nic = new Nic(8, 1000, emulate ? Capabilities.Atomics.NONE : Capabilities.Atomics.CPU);
        try (Rig rig = new Rig(nic.device, Nic.shm(), emulate)) {
            Rig.Ends ends = rig.connect(QueuePairOptions.DEFAULT.withDepth(4));
            CommandRing ring = rig.attach(2, ends.near());
            RingProducer producer = ring.producer();
            MemorySegment local = rig.source.segment();
            long at = rig.source.address();
            byte[] data = new byte[20_001];
            new Random(1).nextBytes(data);
            local.asSlice(64).copyFrom(MemorySegment.ofArray(data));

            producer.put(0, at + 64, rig.source.key(), rig.address + 64, rig.key, data.length, 0);
            producer.get(0, at + 32_000, rig.source.key(), rig.address + 64, rig.key, data.length, 0);
            producer.putInline(0, local, 64, rig.address + 8, rig.key, 48, 0);
            producer.putLong(0, 40, rig.address, rig.key, 0);
            producer.atomicAdd(0, rig.address, rig.key, 2, 0);
            producer.atomicFetchAdd(0, at, rig.source.key(), rig.address, rig.key, 1, RingLayout.FENCE);
            producer.atomicCompareSwap(0, at + 8, rig.source.key(), rig.address, rig.key, 43, 9, RingLayout.FENCE);
            long send = RingLayout.header(RingLayout.SEND, 0, 0, 3) | RingLayout.inline(8);
            long last = producer.submit(command(send, 0, 77).putLong(32, 5).array());
            producer.await(0, last);

            assertThat(local.asSlice(32_000, data.length).toArray(JAVA_BYTE)).isEqualTo(data);
            assertThat(rig.target.segment().asSlice(8, 48).mismatch(local.asSlice(64, 48)))
                    .isNegative();
            assertThat(List.of(local.get(JAVA_LONG, 0), local.get(JAVA_LONG, 8), rig.word(0)))
                    .containsExactly(42L, 43L, 9L);
            Rig.eventually(() -> ends.far()
                            .receive(
                                    1,
                                    (immediate, buffer, offset, bytes) -> assertThat(List.of(
                                                    (long) immediate, (long) bytes, buffer.get(JAVA_LONG, offset)))
                                            .containsExactly(77L, 8L, 5L))
                    == 1);
            assertThat(List.of(ring.counter(1), ring.counter(2))).containsExactly(0L, 1L);
            assertThat(words(ring.memory(), 128, 1)).isEqualTo("0800000000000000");
            assertThat(words(ring.memory(), 256, 2)).isEqualTo("0000000000000000 0000000000000000");
            assertThat(words(ring.memory(), 384, 2)).isEqualTo("0800000000000000 0000000000000000");
            ring.check();
        }
    }

    @ParameterizedTest
    @CsvSource({
        "0x000008d100000000, 0, OPERATION",
        "0x000008d100000008, 0, OPERATION",
        "0x000008d100008003, 0, FLAGS",
        "0x000008d100000103, 0, FLAGS",
        "0x0000080000000003, 0, TAG",
        "0x000000d100000002, 0, TAG",
        "0x000031d100000003, 0, LENGTH",
        "0x000021d100000007, 0, LENGTH",
        "0x0000010000000002, 0, LENGTH",
        "0x0000000000000004, 0, LENGTH",
        "0x000508d100000003, 0, COUNTER",
        "0x0000000000000005, 4, ALIGNMENT",
        "0x000008d100000003, 65529, REMOTE_ACCESS",
        "0x000030d100000003, -1, REMOTE_ACCESS",
        "0x0000000000000005, 65536, REMOTE_ACCESS",
        "0x0000000000000105, 0, LOCAL_ACCESS"
    })
    void aBadCommandFailsWithItsLaneAndWritesNothing(String header, long offset, CommandError error) {
        for (boolean emulate : new boolean[] {false, true}) {
            try (Rig rig = new Rig(emulate)) {
                CommandRing ring = rig.attach(8, rig.connect(), rig.connect());
                RingProducer producer = ring.producer();
                long good = producer.putLong(0, 0, rig.address, rig.key, 0);
                ByteBuffer bad = command(Long.decode(header), rig.address + offset, rig.key);
                producer.submit(
                        bad.putLong(32, -1).putLong(88, -1).putLong(96, 1).array());
                long signal = producer.submit(command(RingLayout.header(RingLayout.ADD, 0, 0, 0), rig.address, rig.key)
                        .putLong(96, 1)
                        .array());

                assertThatThrownBy(() -> producer.await(0, signal))
                        .isInstanceOfSatisfying(CommandFailedException.class, failure -> {
                            assertThat(failure.sequence()).isEqualTo(2);
                            assertThat(failure.error()).isEqualTo(error);
                        })
                        .hasMessageContaining(error.explanation());
                assertThat(ring.hasCompleted(0, good)).isTrue();
                producer.await(1, producer.putLong(1, 0, rig.address, rig.key, 0));
                assertThatThrownBy(ring::check).hasMessageContaining("Command 2 failed");
                assertThat(Rig.acquire(ring.memory(), 264)).isEqualTo(2 << 8 | error.code());
                assertThat(Rig.acquire(ring.memory(), 392)).isEqualTo(2 << 8 | error.code());
                assertThat(rig.targetIsUntouched()).isTrue();
            }
        }
    }

    @ParameterizedTest
    @CsvSource({"8, 0, LOCAL_ACCESS", "0, 8, REMOTE_ACCESS"})
    void aTransferInPiecesThatOverrunsItsRegionWritesNothing(long from, long to, CommandError error) {
        try (Rig rig = new Rig(new Nic(8, 1000, Capabilities.Atomics.CPU).device, Nic.shm(), false)) {
            RingProducer producer = rig.attach(2, rig.connect(), rig.connect()).producer();
            rig.source.segment().fill((byte) 1);
            long source = rig.source.address();
            long bad = producer.put(0, source + from, rig.source.key(), rig.address + to, rig.key, Rig.BYTES, 0);
            assertThatThrownBy(() -> producer.await(0, bad)).hasMessageContaining("Command 1 failed with " + error);
            assertThat(rig.targetIsUntouched()).isTrue();
            producer.await(1, producer.put(1, source, rig.source.key(), rig.address, rig.key, Rig.BYTES, 0));
            assertThat(rig.target.segment().mismatch(rig.source.segment())).isNegative();
        }
    }

    @Test
    void aBadQueuePairNumberIsReportedOnTheRing() {
        try (Rig rig = new Rig(false)) {
            CommandRing ring = rig.attach(8, rig.connect(), null);
            for (int number : new int[] {1, 2, 0xffff}) {
                long header = RingLayout.header(RingLayout.PUT_INLINE, 0, number, 0) | RingLayout.inline(8);
                ring.producer()
                        .submit(command(header, rig.address, rig.key)
                                .putLong(32, 1)
                                .array());
            }
            ring.producer().await(0, ring.producer().putLong(0, 0, rig.address + 8, rig.key, 0));
            assertThatThrownBy(ring::check).hasMessageContaining("Command 1 failed with QUEUE_PAIR");
            assertThatThrownBy(() -> ring.producer().putLong(1, 0, 0, 0, 0))
                    .isInstanceOf(IllegalArgumentException.class);
            assertThat(rig.targetIsUntouched()).isTrue();
            Rig.eventually(() -> rig.near.counters().errors() == 3);
        }
    }

    @Test
    void aFetchWithoutAtomicsIsAnErrorAndNeverZero() {
        try (Rig rig = new Rig(new Nic(8, 64, Capabilities.Atomics.NONE).device, Nic.shm(), false)) {
            RingProducer producer = rig.attach(2, rig.connect()).producer();
            long fetch = producer.atomicFetchAdd(0, rig.source.address(), rig.source.key(), rig.address, rig.key, 1, 0);
            assertThatThrownBy(() -> producer.await(0, fetch)).hasMessageContaining("NO_ATOMICS");
        }
    }

    @Test
    void namesTheOneBadPutInARunAndFlushesOtherRings() {
        Nic nic = new Nic();
        try (Rig rig = new Rig(nic.device, Nic.shm(), false)) {
            QueuePair shared = rig.connect();
            CommandRing guilty = rig.attach(16, shared);
            CommandRing flushed = rig.attach(16, shared);
            nic.pairs.getFirst().full = true;
            for (int i = 0; i < 10; i++) {
                guilty.producer().putLong(0, 1, rig.address + 8L * i, i == 6 ? rig.key + 1 : rig.key, 0);
            }
            nic.pairs.getFirst().full = false;
            assertThatThrownBy(() -> guilty.producer().await(0, 10))
                    .hasMessageContaining("Command 7 failed with REMOTE_ACCESS");
            assertThat(guilty.hasCompleted(0, 6)).isTrue();
            assertThat(List.of(rig.word(40), rig.word(48), rig.word(56))).containsExactly(1L, 0L, 0L);
            assertThatThrownBy(() -> flushed.producer().await(0, 1)).hasMessageContaining("FLUSHED");
        }
    }

    /** Shared memory takes a run of 8-byte puts in one call, which a dressed-up device would hide. */
    @ParameterizedTest
    @CsvSource({"65536, 0", "-8, 0", "48, 1"})
    void aRunOfPutsStopsAtItsBadOne(long offset, int keyError) {
        try (Rig rig = new Rig(false)) {
            QueuePair queuePair = rig.connect();
            for (int i = 0; i < 10; i++) {
                queuePair.putLong(
                        i + 1,
                        rig.address + (i == 6 ? offset : 8L * i),
                        rig.key + (i == 6 ? keyError : 0),
                        Post.DEFER_DOORBELL);
            }
            assertThatThrownBy(queuePair::quiet).hasMessageContaining("REMOTE_ACCESS");
            assertThat(queuePair.hasCompleted(6, Post.DEFAULT)).isTrue();
            assertThat(rig.target.segment().asSlice(0, 80).toArray(JAVA_LONG))
                    .containsExactly(1, 2, 3, 4, 5, 6, 0, 0, 0, 0);
        }
    }

    @Test
    void waitsOnlyForThePeerThatItAsksAbout() {
        Nic nic = new Nic();
        try (Rig rig = new Rig(nic.device, Nic.shm(), false)) {
            CommandRing ring = rig.attach(8, rig.connect(), rig.connect());
            nic.pairs.getFirst().completesUpTo = 0;
            long slow = ring.producer().putLong(0, 1, rig.address, rig.key, 0);
            ring.producer().await(1, ring.producer().putLong(1, 1, rig.address + 8, rig.key, 0));
            assertThat(ring.hasCompleted(0, slow)).isFalse();
        }
    }

    @Test
    void aLostPeerAnAbortAndAClosedDeviceEachShowInTheRing() {
        try (Rig rig = new Rig(false)) {
            QueuePair lost = rig.connect();
            CommandRing first = rig.attach(2, lost);
            CommandRing second = rig.attach(2, rig.connect());
            CommandRing third = rig.attach(2);
            lost.abort(new PeerFailedException(3, "Rank 3 died"));
            Rig.eventually(() -> Rig.acquire(first.memory(), RingLayout.RING_ERROR) == CommandError.CONNECTION.code());
            assertThatThrownBy(first::check).isInstanceOf(PeerFailedException.class);

            second.abort(new GdaException("Enough"));
            assertThatThrownBy(() -> second.producer().await(0, 1)).hasMessage("Enough");
            assertThat(Rig.acquire(third.memory(), RingLayout.RING_ABORT)).isZero();
            rig.near.close();
            assertThat(Rig.acquire(third.memory(), RingLayout.RING_ABORT)).isEqualTo(1);
            assertThatThrownBy(() -> rig.attach(2)).isInstanceOf(IllegalStateException.class);
        }
    }

    @Test
    void anInterruptedProducerLeavesNoGap() {
        Nic nic = new Nic();
        try (Rig rig = new Rig(nic.device, Nic.shm(), false)) {
            RingProducer producer = rig.attach(1, rig.connect()).producer();
            nic.pairs.getFirst().full = true;
            producer.atomicAdd(0, rig.address, rig.key, 1, 0);
            Thread.currentThread().interrupt();
            assertThatThrownBy(() -> producer.atomicAdd(0, rig.address, rig.key, 10, 0))
                    .hasMessageContaining("Interrupted while waiting for room");
            assertThat(Thread.interrupted()).isTrue();
            nic.pairs.getFirst().full = false;
            producer.await(0, producer.atomicAdd(0, rig.address, rig.key, 100, 0));
            assertThat(rig.word(0)).isEqualTo(101);
        }
    }

    @Test
    void aWaitThatIsCutShortSaysHowFarTheCommandsGot() {
        Nic nic = new Nic();
        try (Rig rig = new Rig(nic.device, Nic.shm(), false)) {
            RingProducer producer = rig.attach(4, rig.connect()).producer();
            producer.await(0, producer.putLong(0, 1, rig.address, rig.key, 0));
            nic.pairs.getFirst().full = true;
            long stuck = producer.putLong(0, 2, rig.address, rig.key, 0);
            Thread.currentThread().interrupt();
            assertThatThrownBy(() -> producer.await(0, stuck))
                    .hasMessageContainingAll("command 2 to", "the last to complete there was 1");
            assertThat(Thread.interrupted()).isTrue();
        }
    }

    @Test
    void hasItsLargestShapeAndNoLarger() {
        try (Rig rig = new Rig(false)) {
            assertThatThrownBy(() -> rig.attach(2 << 20)).hasMessageContaining("up to 1048576");
            assertThatThrownBy(() -> rig.attach(2, new QueuePair[65_536])).hasMessageContaining("65535 queue pairs");
            assertThatThrownBy(() -> rig.near.attach(List.of(), 2, 65_536)).hasMessageContaining("65535 counters");
            rig.near
                    .attach(Arrays.asList(new QueuePair[65_535]), 1 << 20, 65_535)
                    .close();
        }
    }

    @Test
    void refusesBadShapes() {
        try (Rig rig = new Rig(false)) {
            assertThatThrownBy(() -> rig.attach(3)).hasMessageContaining("power of two");
            assertThatThrownBy(() -> rig.attach(2, rig.near.createQueuePair())).hasMessageContaining("connect it");
            assertThatThrownBy(() ->
                            rig.attach(2, rig.connect(QueuePairOptions.DEFAULT).far()))
                    .hasMessageContaining("this proxy");
        }
    }

    private static String words(MemorySegment memory, long offset, int count) {
        String hex = HexFormat.of().formatHex(memory.asSlice(offset, 8L * count).toArray(JAVA_BYTE));
        return hex.replaceAll("(.{16})(?!$)", "$1 ");
    }
}
