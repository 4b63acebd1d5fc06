package dev.gda.it.proxy;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.RemoteRegion;
import dev.gda.api.SharedMemory;
import dev.gda.job.Job;
import dev.gda.job.fabric.AtomicMode;
import dev.gda.job.fabric.Fabric;
import dev.gda.job.fabric.Rail;
import dev.gda.job.fabric.RegionSet;
import dev.gda.job.fabric.Route;
import dev.gda.proxy.ProxyCounters;
import dev.gda.proxy.ProxyDevice;
import dev.gda.testing.Eventually;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.ToLongFunction;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** One rank's part in the checks of rails and atomic modes, for simulated NICs and Soft-RoCE alike. All are collective. */
final class Rails implements AutoCloseable {
    private static final VarHandle WORD = JAVA_LONG.varHandle();
    private static final long BLOCK = 8192;
    private static final long TICKETS = 0;
    private static final long SWAPPED = 8;
    private static final long SIGNALS = 64;

    final Fabric fabric;
    private final int me;
    private final int size;
    private final SharedMemory memory;
    private final RegionSet regionSet;

    /** The memory has a block of words, one to send from, and one for each rank to write to. */
    Rails(Job job) {
        fabric = Fabric.open(job.world());
        me = job.rank();
        size = job.size();
        memory = SharedMemory.allocate((size + 2) * BLOCK);
        regionSet =
                fabric.setup().expose("memory", device -> device.register(memory, 0, (size + 2) * BLOCK, Access.ALL));
    }

    /** Returns the rail to each rank. */
    List<Integer> rails() {
        return IntStream.range(0, size)
                .mapToObj(peer -> fabric.routes().to(peer).data().device())
                .toList();
    }

    /** Checks data, signals and fetching atomics between all pairs, and that the atomics went the expected way. */
    void exercise(AtomicMode expected, int rounds) {
        assertThat(fabric.routes().atomicMode()).isEqualTo(expected);
        signalsFollowTheirData(rounds);
        everyFetchGetsItsOwnOldValue(rounds);
        fabric.group().barrier();
        assertThat(sum(ProxyCounters::errors)).isZero();
        long applied = sum(ProxyCounters::emulatedAtomics);
        if (expected == AtomicMode.EMULATED) {
            assertThat(applied).isGreaterThanOrEqualTo((long) size * rounds);
        } else {
            assertThat(applied).isZero();
        }
    }

    /** The control: rank 0 tries to cross from its first rail to the last rank's second. */
    void railsCannotReachEachOther() {
        if (me == 0) {
            Rail across = new Rail(0, 1);
            assertThatThrownBy(() -> {
                        RemoteRegion remote = regionSet.of(size - 1).on(across);
                        QueuePair queuePair = fabric.connections().connect(size - 1, across, QueuePairOptions.DEFAULT);
                        queuePair.putLong(1, remote.address() + BLOCK - 8, remote.key(), Post.DEFAULT);
                        queuePair.quiet();
                    })
                    .isInstanceOf(GdaException.class)
                    .hasMessageFindingMatch("RETRIES_EXCEEDED|Cannot connect");
        }
        fabric.group().barrier();
        assertThat(memory.segment().get(JAVA_LONG, BLOCK - 8)).isZero();
    }

    long sum(ToLongFunction<ProxyCounters> counter) {
        long sum = 0;
        for (Device device : fabric.routes().devices()) {
            sum += device instanceof ProxyDevice proxy ? counter.applyAsLong(proxy.counters()) : 0;
        }
        return sum;
    }

    @Override
    public void close() {
        try (memory;
                fabric) {
            fabric.setup().leave("the test's end");
        }
    }

    private void signalsFollowTheirData(int rounds) {
        MemorySegment own = memory.segment();
        List<Runnable> senders = new ArrayList<>();
        List<QueuePair> signalling = new ArrayList<>();
        for (int peer = 0; peer < size; peer++) {
            Route route = fabric.routes().to(peer);
            QueuePair data = connect(peer, route.data());
            QueuePair signals = route.atomics().equals(route.data()) ? data : connect(peer, route.atomics());
            RemoteRegion to = regionSet.of(peer).on(route.data());
            int signalKey = regionSet.of(peer).on(route.atomics()).key();
            int localKey = regionSet.local().key(route.data());
            signalling.add(signals);
            senders.add(() -> {
                data.put(own, BLOCK, localKey, to.address() + (2 + me) * BLOCK, to.key(), BLOCK, Post.DEFER_DOORBELL);
                if (!signals.equals(data)) {
                    data.quiet();
                }
                signals.atomicAdd(to.address() + SIGNALS + 8L * me, signalKey, 1, Post.DEFAULT);
            });
        }
        for (int round = 1; round <= rounds; round++) {
            own.asSlice(BLOCK, BLOCK).fill((byte) (round * size + me));
            senders.forEach(Runnable::run);
            for (int peer = 0; peer < size; peer++) {
                long signal = SIGNALS + 8L * peer;
                long count = round;
                Eventually.await("a signal", () -> (long) WORD.getAcquire(own, signal) == count);
                MemorySegment block = own.asSlice((2 + peer) * BLOCK, BLOCK);
                assertThat(block.get(JAVA_BYTE, 0)).isEqualTo((byte) (round * size + peer));
                assertThat(block.asSlice(1).mismatch(block.asSlice(0, BLOCK - 1)))
                        .isNegative();
            }
            signalling.forEach(QueuePair::quiet);
            fabric.group().barrier();
        }
    }

    /** All ranks, over whichever rail they have to it, count on two words of rank 0. */
    private void everyFetchGetsItsOwnOldValue(int rounds) {
        Rail rail = fabric.routes().to(0).atomics();
        QueuePair queuePair = connect(0, rail);
        RemoteRegion words = regionSet.of(0).on(rail);
        ByteBuffer tickets = ByteBuffer.allocate(2 * rounds * Long.BYTES);
        for (long guess = 0; tickets.hasRemaining(); ) {
            long old =
                    queuePair.atomicCompareSwap(words.address() + SWAPPED, words.key(), guess, guess + 1, Post.DEFAULT);
            if (old == guess) {
                tickets.putLong(old);
                tickets.putLong(-1 - queuePair.atomicFetchAdd(words.address() + TICKETS, words.key(), 1, Post.DEFAULT));
            }
            guess = old == guess ? old + 1 : old;
        }
        List<Long> all = new ArrayList<>();
        for (byte[] bytes : fabric.group().allGather(tickets.array())) {
            for (ByteBuffer theirs = ByteBuffer.wrap(bytes); theirs.hasRemaining(); ) {
                all.add(theirs.getLong());
            }
        }
        long total = (long) size * rounds;
        assertThat(all.stream().sorted().toList())
                .isEqualTo(LongStream.range(-total, total).boxed().toList());
    }

    private QueuePair connect(int peer, Rail rail) {
        return fabric.connections().connect(peer, rail, QueuePairOptions.DEFAULT.withDepth(16));
    }
}
