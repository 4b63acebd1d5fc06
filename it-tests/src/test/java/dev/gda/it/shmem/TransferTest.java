package dev.gda.it.shmem;

import static dev.gda.it.shmem.Data.assertSame;
import static dev.gda.it.shmem.Data.next;
import static dev.gda.it.shmem.Data.previous;
import static dev.gda.it.shmem.Data.random;
import static dev.gda.it.shmem.Data.zeros;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.it.shmem.Data.Place;
import dev.gda.shmem.Compare;
import dev.gda.shmem.Context;
import dev.gda.shmem.RegisteredBuffer;
import dev.gda.shmem.SignalOp;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

class TransferTest {
    // Around the inline limits, the staging piece and the whole staging area.
    private static final long[] SIZES = {0, 1, 8, 33, 257, 4099, (256 << 10) + 1, (1 << 20) + 77};

    @Setup.Everywhere
    void putsAndGetsMoveExactlyTheirBytes(Setup setup) {
        setup.launch(3, shmem -> {
            MemorySegment inbox = shmem.malloc(SIZES[SIZES.length - 1] + 16);
            for (Place place : Place.values()) {
                MemorySegment source = place.hold(shmem, random(shmem.myPe(), inbox.byteSize()));
                MemorySegment back = place.hold(shmem, zeros(inbox.byteSize()));
                boolean blocking = place != Place.NATIVE;
                for (long bytes : SIZES) {
                    if (blocking ^= true) {
                        shmem.put(inbox, 3, source, 5, bytes, next(shmem));
                    } else {
                        shmem.putNbi(inbox, 3, source, 5, bytes, next(shmem));
                    }
                    shmem.barrierAll();
                    assertHolds(
                            inbox, 3, random(previous(shmem), inbox.byteSize()).asSlice(5, bytes));
                    if (blocking) {
                        shmem.get(back, 7, inbox, 3, bytes, next(shmem));
                    } else {
                        shmem.getNbi(back, 7, inbox, 3, bytes, next(shmem));
                        shmem.quiet(next(shmem));
                    }
                    assertHolds(back, 7, source.asSlice(5, bytes));
                    shmem.barrierAll();
                    inbox.fill((byte) 0);
                    back.fill((byte) 0);
                    shmem.barrierAll();
                }
            }
        });
    }

    @Setup.Everywhere
    void aBlockingPutFreesItsSource(Setup setup) {
        setup.launch(2, shmem -> {
            MemorySegment inbox = shmem.malloc(1 << 20);
            MemorySegment source = shmem.malloc(1 << 20);
            for (long bytes : new long[] {16, 4096, 1 << 20}) {
                source.copyFrom(random(bytes, bytes));
                shmem.put(inbox, source.asSlice(0, bytes), next(shmem));
                source.fill((byte) 0);
                shmem.barrierAll();
                assertSame(inbox.asSlice(0, bytes), random(bytes, bytes), bytes);
                shmem.barrierAll();
            }
        });
    }

    @Setup.OnEachPath
    void scalarsKeepTheirWidthAndBitsToAPeerAndToOneself(Setup setup) {
        setup.launch(2, shmem -> {
            for (int pe : new int[] {next(shmem), shmem.myPe()}) {
                MemorySegment words = shmem.malloc(32);
                shmem.putByte(words, 31, (byte) -2, pe);
                shmem.putShort(words, 29, (short) -3, pe);
                shmem.putInt(words, 25, -4, pe);
                shmem.putFloat(words, 21, -0f, pe);
                shmem.putDouble(words, 13, Math.PI, pe);
                shmem.putLong(words, 5, Long.MIN_VALUE + 6, pe);
                shmem.quiet();
                assertThat(shmem.getByte(words, 31, pe)).isEqualTo((byte) -2);
                assertThat(shmem.getShort(words, 29, pe)).isEqualTo((short) -3);
                assertThat(shmem.getInt(words, 25, pe)).isEqualTo(-4);
                assertThat(Float.floatToRawIntBits(shmem.getFloat(words, 21, pe)))
                        .isEqualTo(Integer.MIN_VALUE);
                assertThat(shmem.getDouble(words, 13, pe)).isEqualTo(Math.PI);
                assertThat(shmem.getLong(words, 5, pe)).isEqualTo(Long.MIN_VALUE + 6);
                assertThat(shmem.getInt(words, 1, pe)).isZero();
                shmem.free(words);
            }
        });
    }

    @Setup.Everywhere
    void stridedTransfersLeaveTheGapsAlone(Setup setup) {
        setup.launch(2, shmem -> {
            for (int block : new int[] {4, 300}) {
                int count = 150;
                MemorySegment source = random(block, count * (block + 1));
                MemorySegment spread = shmem.malloc(count * 3L * block);
                shmem.putStrided(spread, 3L * block, source, block + 1, block, count, next(shmem));
                shmem.barrierAll();
                MemorySegment packed = zeros((long) count * block);
                shmem.getStrided(packed, block, spread, 3L * block, block, count, next(shmem));
                for (long i = 0; i < count; i++) {
                    MemorySegment expected = source.asSlice(i * (block + 1), block);
                    assertHolds(spread.asSlice(i * 3 * block, 3L * block), 0, expected);
                    assertSame(packed.asSlice(i * block, block), expected, "block " + i);
                }
                shmem.free(spread);
            }
        });
    }

    @Setup.Everywhere
    void aSignalOrAFencedFlagIsNeverSeenBeforeItsData(Setup setup) {
        setup.launch(4, shmem -> {
            MemorySegment inbox = shmem.malloc(5000);
            MemorySegment words = shmem.malloc(64);
            // Partners 0 and 2 share a host in one setup, and 0 and 1 in another.
            for (int round = 1; round <= 60; round++) {
                int partner = shmem.myPe() ^ (round <= 30 ? 1 : 2);
                MemorySegment payload = random(round, round % 2 == 0 ? 24 : 5000);
                long bytes = payload.byteSize();
                int way = round % 5;
                switch (way) {
                    case 0 -> shmem.putSignal(inbox, payload, words, round, SignalOp.SET, partner);
                    case 1 -> shmem.putSignalNbi(inbox, 0, payload, 0, bytes, words, 8, 5, SignalOp.ADD, partner);
                    default -> {
                        shmem.putNbi(inbox, payload, partner);
                        shmem.fence();
                        switch (way) {
                            case 2 -> shmem.putLong(words, 16, round, partner);
                            case 3 -> shmem.atomicAddLong(words, 24, 5, partner);
                            default -> shmem.signal(words, 32, 5, SignalOp.ADD, partner);
                        }
                    }
                }
                shmem.waitUntilSignal(words, 8L * way, Compare.GE, round);
                assertSame(inbox.asSlice(0, bytes), payload, "round " + round);
                shmem.barrierAll();
            }
        });
    }

    @Setup.Everywhere
    void aFenceKeepsAPutBehindAnAtomic(Setup setup) {
        setup.launch(3, shmem -> {
            MemorySegment words = shmem.malloc(128);
            for (int round = 1; round <= 50; round++) {
                shmem.atomicAddLong(words, 0, 1, next(shmem));
                shmem.fence();
                shmem.putLong(words, 64, round, next(shmem));
                shmem.waitUntilLong(words, 64, Compare.GE, round);
                assertThat(shmem.readSignal(words, 0)).isGreaterThanOrEqualTo(round);
            }
        });
    }

    @Setup.Everywhere
    void aRegisteredBufferWorksBeforeAndAfterItIsDeregistered(Setup setup) {
        setup.launch(2, shmem -> {
            MemorySegment inbox = shmem.malloc(300_000);
            try (Arena arena = Arena.ofShared()) {
                MemorySegment own = arena.allocate(600_000).copyFrom(random(1, 300_000));
                RegisteredBuffer registered = shmem.register(own.asSlice(0, 450_000));
                shmem.putNbi(inbox, own.asSlice(0, 300_000), next(shmem));
                shmem.barrierAll();
                // Half of this lands in the registered part.
                shmem.get(own.asSlice(300_000), inbox, next(shmem));
                assertSame(own.asSlice(300_000), random(1, 300_000), "registered");
                registered.close();
                shmem.get(own.fill((byte) 0), inbox, next(shmem));
                assertSame(own.asSlice(0, 300_000), random(1, 300_000), "deregistered");
            }
            shmem.barrierAll();
        });
    }

    @Setup.Everywhere
    void threadsShareTheDefaultContextOrHaveTheirOwn(Setup setup) {
        int threads = 6;
        int rounds = 40;
        setup.launch(2, shmem -> {
            MemorySegment slots = shmem.malloc(threads * 1024);
            MemorySegment counter = shmem.malloc(8);
            try (var platform = Executors.newThreadPerTaskExecutor(Thread::new);
                    var virtual = Executors.newVirtualThreadPerTaskExecutor()) {
                List<Future<?>> workers = new ArrayList<>();
                for (int thread = 0; thread < threads; thread++) {
                    MemorySegment slot = slots.asSlice(thread * 1024L, 1024);
                    Context context = thread < 4 ? shmem : shmem.createContext();
                    workers.add((thread % 2 == 0 ? platform : virtual).submit(() -> {
                        try (Arena confined = Arena.ofConfined()) {
                            MemorySegment back = confined.allocate(1024);
                            for (int round = 0; round < rounds; round++) {
                                MemorySegment data = random(slot.address() + round, 1024);
                                context.putNbi(slot, data, next(shmem));
                                context.atomicAddLong(counter, 0, 1, 0);
                                context.quiet();
                                context.getNbi(back, slot, next(shmem));
                                context.quiet();
                                assertSame(back, data, round);
                            }
                        }
                    }));
                }
                for (Future<?> worker : workers) {
                    worker.get();
                }
            }
            shmem.barrierAll();
            assertThat(shmem.atomicFetchLong(counter, 0, 0)).isEqualTo(2 * threads * rounds);
        });
    }

    @Setup.Everywhere
    void closingAContextCompletesItsOperations(Setup setup) {
        setup.launch(2, shmem -> {
            MemorySegment inbox = shmem.malloc(100_000);
            try (Context context = shmem.createContext()) {
                assertThat(context.team()).isSameAs(shmem.world());
                context.putNbi(inbox, random(9, 100_000), next(shmem));
            }
            shmem.world().sync();
            assertSame(inbox, random(9, 100_000), "inbox");
        });
    }

    @Setup.Everywhere
    void operationsCompleteOnAPeThatMakesNoCalls(Setup setup) {
        setup.launch(2, shmem -> {
            MemorySegment words = shmem.malloc(16);
            if (shmem.myPe() == 0) {
                assertThat(shmem.atomicFetchAddLong(words, 0, 7, 1)).isZero();
                assertThat(shmem.getLong(words, 0, 1)).isEqualTo(7);
                shmem.putLong(words, 8, 1, 1);
                shmem.quiet();
            } else {
                while ((long) JAVA_LONG.varHandle().getVolatile(words, 8L) == 0) {
                    Thread.sleep(1);
                }
            }
        });
    }

    /** The data is at the offset, and all else is zero. */
    private static void assertHolds(MemorySegment actual, long offset, MemorySegment data) {
        MemorySegment expected = zeros(actual.byteSize());
        expected.asSlice(offset).copyFrom(data);
        assertSame(actual, expected, data.byteSize() + " bytes at " + offset);
    }
}
