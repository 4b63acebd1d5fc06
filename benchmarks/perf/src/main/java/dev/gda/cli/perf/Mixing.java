package dev.gda.cli.perf;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.api.Settings;
import dev.gda.shmem.AtomicOp;
import dev.gda.shmem.Context;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.SignalOp;
import dev.gda.shmem.SymmetricInts;
import dev.gda.shmem.SymmetricLongs;
import dev.gda.sim.Simulation;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;

/**
 * Gives the library's code, and the JDK's, the JIT profile of a program that does many things: every small operation, with
 * sizes from 0 to 32 KiB, all kinds of local segment, blocks and slices, two contexts and every PE. The calls take turns
 * between the job itself and jobs of threads on other providers, so all are in the profile before anything is compiled.
 */
final class Mixing {
    private static final int BYTES = 32 << 10;
    private static final int ROUNDS = 4000;

    /** Over a network each wait is a round trip, so only one round in so many has those. */
    private static final int WAITS_EVERY = 32;

    /** The environment is meant for the job itself. */
    private static final List<Settings> OTHERS = List.of(
            Simulation.of(List.of(Simulation.Family.values()).getFirst()).settings().toBuilder()
                    .environment(Map.of())
                    .build(),
            Settings.builder()
                    .provider("shm")
                    .environment(Map.of())
                    .set("proxy", "on")
                    .build());

    private final Shmem shmem;
    private final MemorySegment block;
    private final SymmetricLongs longs;
    private final SymmetricInts ints;
    private final List<Context> contexts;
    private final boolean mapped;

    private Mixing(Shmem shmem) {
        this.shmem = shmem;
        block = shmem.malloc(2 * BYTES);
        longs = shmem.mallocLongs(64);
        ints = shmem.mallocInts(64);
        contexts = List.of(shmem, shmem.createContext());
        mapped = shmem.shared().nPes() == shmem.nPes();
    }

    /** Collective. PE 0, whose calls the rows time, does the mixing. */
    static void run(Shmem shmem) {
        Mixing own = new Mixing(shmem);
        if (shmem.myPe() == 0) {
            OTHERS.forEach(settings -> Shmem.launch(2, settings, own::takeTurnsWith));
        }
        own.close();
    }

    private void takeTurnsWith(Shmem job) {
        Mixing other = new Mixing(job);
        if (job.myPe() == 0) {
            try (Arena confined = Arena.ofConfined();
                    Arena shared = Arena.ofShared()) {
                List<MemorySegment> locals = locals(confined, shared);
                SplittableRandom random = new SplittableRandom(1);
                for (int round = 0; round < ROUNDS; round++) {
                    other.round(round, locals.get(random.nextInt(locals.size())), random);
                    round(round, locals.get(random.nextInt(locals.size())), random);
                }
                contexts.forEach(Context::quiet);
                other.contexts.forEach(Context::quiet);
            }
        }
        other.close();
    }

    private void round(int round, MemorySegment local, SplittableRandom random) {
        Context context = contexts.get(random.nextInt(contexts.size()));
        int pe = random.nextInt(shmem.nPes());
        long bytes = random.nextInt(4) == 0 ? Long.BYTES : random.nextLong(1 + (BYTES >> random.nextInt(16)));
        MemorySegment symmetric = random.nextBoolean() ? block : block.asSlice(random.nextInt(BYTES), bytes);
        SignalOp signal = random.nextBoolean() ? SignalOp.SET : SignalOp.ADD;
        int index = random.nextInt(64);

        local.set(JAVA_LONG_UNALIGNED, 0, local.get(JAVA_LONG_UNALIGNED, Long.BYTES));
        context.put(symmetric, 0, local, 0, bytes, pe);
        context.putNbi(symmetric, 0, local, 0, bytes, pe);
        context.getNbi(local, 0, symmetric, 0, bytes, pe);
        context.putLong(block, index, round, pe);
        context.putInt(block, index, round, pe);
        context.putByte(block, index, (byte) round, pe);
        context.putSignal(symmetric, 0, local, 0, bytes, longs.segment(), 0, 1, signal, pe);
        context.atomicAddLong(longs.segment(), 8L * index, 1, pe);
        longs.set(pe, index, round);
        ints.set(pe, index, round);
        longs.atomicAdd(pe, index, 1);
        if (mapped || round % WAITS_EVERY == 0) {
            context.fence();
            context.get(local, 0, symmetric, 0, bytes, pe);
            context.getLong(block, index, pe);
            context.getShort(block, index, pe);
            context.atomicFetchAddLong(longs.segment(), 8L * index, 1, pe);
            context.atomicFetchUpdateInt(ints.segment(), 4L * index, AtomicOp.XOR, round, pe);
            longs.get(pe, index);
            ints.get(pe, index);
            contexts.forEach(Context::quiet);
        }
    }

    private void close() {
        contexts.getLast().close();
        List.of(block, longs.segment(), ints.segment()).forEach(shmem::free);
    }

    private List<MemorySegment> locals(Arena confined, Arena shared) {
        return List.of(
                block.asSlice(BYTES),
                confined.allocate(BYTES),
                shared.allocate(BYTES),
                Arena.ofAuto().allocate(BYTES),
                mappedFile(shared),
                MemorySegment.ofBuffer(ByteBuffer.allocateDirect(BYTES)),
                MemorySegment.ofArray(new byte[BYTES]),
                MemorySegment.ofArray(new short[BYTES / 2]),
                MemorySegment.ofArray(new char[BYTES / 2]),
                MemorySegment.ofArray(new int[BYTES / 4]),
                MemorySegment.ofArray(new float[BYTES / 4]),
                MemorySegment.ofArray(new long[BYTES / 8]),
                MemorySegment.ofArray(new double[BYTES / 8]));
    }

    private static MemorySegment mappedFile(Arena arena) {
        try (FileChannel file = FileChannel.open(
                Files.createTempFile("gda-perf", null),
                StandardOpenOption.READ,
                StandardOpenOption.WRITE,
                StandardOpenOption.DELETE_ON_CLOSE)) {
            return file.map(FileChannel.MapMode.READ_WRITE, 0, BYTES, arena);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
