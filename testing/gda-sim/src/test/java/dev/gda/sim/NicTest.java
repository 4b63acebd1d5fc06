package dev.gda.sim;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Access;
import dev.gda.api.GdaException;
import dev.gda.api.GpuMemory;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.Registration;
import dev.gda.api.spi.GpuCopier;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.ring.RingBackEnd;
import dev.gda.ring.RingSizes;
import dev.gda.ring.Rings;
import dev.gda.sim.Simulation.Family;
import dev.gda.sim.nic.SimSource;
import dev.gda.testing.Eventually;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** A NIC without a provider: the tests write ionic's ring themselves, as a GPU kernel would. */
class NicTest {
    private static final Simulation IONIC = Simulation.of(Family.IONIC);
    private static final int WRITE = 0x21;
    private static final int READ = 0x02;
    private static final int SIGNALLED_ON_FIRST_LAP = 0x18;
    private static final int BYTES = 4096;
    private static final long GPU_ADDRESS = 0x7000_0000_0000L;

    private final MemorySegment host = Arena.ofAuto().allocate(2 * BYTES);
    private RingBackEnd nic;
    private Rings rings;
    private Rings target;
    private Registration source;
    private int posted;

    /** Device addresses that the CPU cannot use, with a Java array behind them. */
    public static final class PretendedGpu implements GpuCopier {
        static final List<Long> WRITTEN_OFFSETS = new CopyOnWriteArrayList<>();

        @Override
        public boolean serves(GpuMemory.Kind kind) {
            return kind == GpuMemory.Kind.CUDA;
        }

        @Override
        public Window open(GpuMemory memory) {
            MemorySegment contents = MemorySegment.ofArray(new byte[(int) memory.size()]);
            WRITTEN_OFFSETS.clear();
            return new Window() {
                @Override
                public void read(long offset, MemorySegment into) {
                    MemorySegment.copy(contents, offset, into, 0, into.byteSize());
                }

                @Override
                public void write(long offset, MemorySegment from) {
                    WRITTEN_OFFSETS.add(offset);
                    MemorySegment.copy(from, 0, contents, offset, from.byteSize());
                }
            };
        }
    }

    @AfterEach
    void close() {
        rings.release();
        target.release();
        nic.close();
    }

    @Test
    void gpuMemoryIsReachedThroughTheCopier() {
        open(IONIC);
        assertThat(nic.capabilities().gpuMemory()).isTrue();
        int key = rkey(registerGpu(GpuMemory.Kind.CUDA));

        post(WRITE, SIGNALLED_ON_FIRST_LAP, 0, GPU_ADDRESS, key);
        post(READ, SIGNALLED_ON_FIRST_LAP, BYTES, GPU_ADDRESS, key);
        ring();

        assertThat(List.of(status(0), status(1))).containsOnly(0);
        assertThat(host.asSlice(BYTES).mismatch(host.asSlice(0, BYTES))).isEqualTo(-1);
        assertThat(PretendedGpu.WRITTEN_OFFSETS).containsExactly(0L);
        assertThatThrownBy(() -> registerGpu(GpuMemory.Kind.HIP))
                .isInstanceOf(GdaException.class)
                .hasMessageContaining("no copier");
    }

    @Test
    void theEndOfAReorderedWriteLandsFirstAndTheSeedDecidesWhere() {
        List<Long> offsets = landingOrder(1);
        assertThat(offsets).hasSize(2).endsWith(0L);
        assertThat(offsets.getFirst() % Long.BYTES).isZero();
        close();
        assertThat(landingOrder(1)).isEqualTo(offsets);
        close();
        assertThat(landingOrder(2)).isNotEqualTo(offsets);
    }

    @Test
    void onlyWhatTheDoorbellAnnouncedIsExecuted() throws InterruptedException {
        open(IONIC);
        int key = rkey(registerGpu(GpuMemory.Kind.CUDA));
        post(WRITE, SIGNALLED_ON_FIRST_LAP, 0, GPU_ADDRESS, key);
        ring();
        post(WRITE, SIGNALLED_ON_FIRST_LAP, 0, GPU_ADDRESS, key);
        assertThat(status(0)).isZero();
        Thread.sleep(50);
        assertThat(PretendedGpu.WRITTEN_OFFSETS).hasSize(1);

        ring();
        assertThat(status(1)).isZero();
        assertThat(PretendedGpu.WRITTEN_OFFSETS).hasSize(2);
    }

    @Test
    void onlyAWriteWithRelaxedOrderingOvertakesEarlierOnes() {
        open(IONIC);
        GpuMemory gpu = new GpuMemory(GpuMemory.Kind.CUDA, GPU_ADDRESS, 4 * BYTES);
        int strict = rkey(nic.register(new LocalMemory(gpu, Access.ALL)));
        int relaxed = rkey(nic.register(new LocalMemory(gpu, Set.of(Access.WRITE, Access.RELAXED))));
        int[] keys = {relaxed, strict, relaxed, strict};
        for (int index = 0; index < keys.length; index++) {
            post(WRITE, SIGNALLED_ON_FIRST_LAP, 0, GPU_ADDRESS + (long) index * BYTES, keys[index]);
        }
        ring();

        assertThat(status(3)).isZero();
        assertThat(PretendedGpu.WRITTEN_OFFSETS).containsExactly(2L * BYTES, 0L, (long) BYTES, 3L * BYTES);
    }

    @Test
    void aMalformedRequestBecomesAnErrorCompletionWithADiagnosis() {
        open(IONIC);
        int key = rkey(registerGpu(GpuMemory.Kind.CUDA));
        post(WRITE, SIGNALLED_ON_FIRST_LAP, 0, GPU_ADDRESS, key);
        post(WRITE, 0, 0, GPU_ADDRESS, key);
        post(WRITE, SIGNALLED_ON_FIRST_LAP, 0, GPU_ADDRESS, key);
        ring();

        assertThat(List.of(status(0), status(1))).containsExactly(0, 2);
        assertThat(rings.diagnosis()).contains("colour is 0x0 where 0x10 is due");
        assertThat(PretendedGpu.WRITTEN_OFFSETS).hasSize(1);
    }

    @Test
    void memoryThatWasFreedWhileRegisteredFailsTheRequestAndCrashesNothing() {
        open(IONIC);
        MemorySegment freed;
        int key;
        try (Arena arena = Arena.ofShared()) {
            freed = arena.allocate(BYTES);
            key = rkey(register(freed));
        }
        post(WRITE, SIGNALLED_ON_FIRST_LAP, 0, freed.address(), key);
        ring();

        assertThat(status(0)).isEqualTo(9);
        assertThat(rings.diagnosis()).contains("freed while still registered");
    }

    private List<Long> landingOrder(long seed) {
        open(IONIC.reorder().seed(seed));
        post(WRITE, SIGNALLED_ON_FIRST_LAP, 0, GPU_ADDRESS, rkey(registerGpu(GpuMemory.Kind.CUDA)));
        ring();
        assertThat(status(0)).isZero();
        return List.copyOf(PretendedGpu.WRITTEN_OFFSETS);
    }

    private void open(Simulation simulation) {
        nic = new SimSource.Ionic().open("sim0", simulation.settings());
        rings = nic.createRings(new RingSizes(8, 32, 8, 1));
        target = nic.createRings(new RingSizes(8, 32, 8, 1));
        connect(rings, target);
        connect(target, rings);
        byte[] bytes = new byte[BYTES];
        new SplittableRandom(1).nextBytes(bytes);
        host.copyFrom(MemorySegment.ofArray(bytes));
        source = register(host);
        posted = 0;
    }

    private static void connect(Rings from, Rings to) {
        WireWriter endpoint = new WireWriter();
        to.describe(endpoint);
        from.connect(new WireReader(endpoint.toBytes(), "endpoint"));
    }

    private Registration register(MemorySegment memory) {
        return nic.register(new LocalMemory(memory, Access.ALL));
    }

    private Registration registerGpu(GpuMemory.Kind kind) {
        GpuMemory gpu = new GpuMemory(kind, GPU_ADDRESS, BYTES);
        return nic.register(new LocalMemory(gpu, Access.ALL));
    }

    private static int rkey(Registration registration) {
        WireWriter out = new WireWriter();
        registration.describe(out);
        return new WireReader(out.toBytes(), "region").getInt();
    }

    private void post(int opcode, int flags, long hostOffset, long remoteAddress, int rkey) {
        ByteBuffer entry = rings.send().entries().asSlice(64L * posted, 64).asByteBuffer();
        entry.putLong(Long.reverseBytes(posted++)).put((byte) opcode).put((byte) 1);
        entry.putShort((short) flags)
                .putInt(0)
                .putLong(remoteAddress)
                .putInt(rkey)
                .putInt(BYTES);
        entry.putLong(host.address() + hostOffset).putInt(BYTES).putInt(source.key());
    }

    private void ring() {
        JAVA_LONG
                .varHandle()
                .setRelease(rings.send().doorbell(), 0L, (long) rings.send().id() << 24 | posted);
    }

    private int status(int completion) {
        MemorySegment entry = rings.sendCompletions().entries().asSlice(32L * completion, 32);
        Eventually.await("a completion", () -> (int) JAVA_INT.varHandle().getAcquire(entry, 28L) != 0);
        return entry.get(JAVA_BYTE, 27);
    }
}
