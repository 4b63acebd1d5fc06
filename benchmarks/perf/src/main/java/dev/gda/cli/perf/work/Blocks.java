package dev.gda.cli.perf.work;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.cli.perf.timing.Bench;
import dev.gda.cli.perf.timing.Unit;
import dev.gda.cli.perf.timing.Workload;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.function.LongConsumer;

/**
 * The work of the fetch tests, as in {@code benchmarks/peers/JucxFetch.java}: scattered blocks of a cached file go into
 * a ring of slots, with one fetch outstanding for each slot.
 */
public final class Blocks {
    public static final long FILE_BYTES = 64 * Bench.MIB;
    public static final int SLOTS = 8;

    private static final long STRIDE = 37;

    public final long bytes;
    public final MemorySegment slots;
    private final Bench bench;

    public Blocks(Bench bench, long bytes) {
        this.bench = bench;
        this.bytes = bytes;
        // On some processors the kernel copies five times slower into memory that is just off a page's start.
        this.slots = Arena.ofAuto().allocate(SLOTS * bytes, Bench.PAGE);
    }

    /** Makes a temporary file in which each word holds its own offset. */
    public static Path newFile() throws IOException {
        Path path = Files.createTempFile("gda-blocks", "");
        try (FileChannel file = FileChannel.open(path, StandardOpenOption.WRITE)) {
            MemorySegment piece = Arena.ofAuto().allocate(Bench.MIB, Bench.PAGE);
            for (long start = 0; start < FILE_BYTES; start += Bench.MIB) {
                for (long at = 0; at < Bench.MIB; at += Long.BYTES) {
                    piece.set(JAVA_LONG, at, start + at);
                }
                for (var buffer = piece.asByteBuffer(); buffer.hasRemaining(); ) {
                    file.write(buffer);
                }
            }
        } catch (IOException e) {
            Files.delete(path);
            throw e;
        }
        return path;
    }

    public long fileOffset(long fetch) {
        return (SLOTS * 127L * bench.seed() + fetch) * STRIDE % (FILE_BYTES / bytes) * bytes;
    }

    public long slotOffset(long fetch) {
        return fetch % SLOTS * bytes;
    }

    /** {@code fetch} gets the number of blocks to fetch, which is a whole number of rings. */
    public void measure(String name, LongConsumer fetch) {
        Workload workload = new Workload(
                name, () -> slots.fill((byte) -1), rings -> fetch.accept(rings * SLOTS), this::verifyLastRing);
        bench.measure(workload, bytes, (double) SLOTS * bytes, Unit.GBS);
    }

    private void verifyLastRing(long rings) {
        for (long fetch = (rings - 1) * SLOTS; fetch < rings * SLOTS; fetch++) {
            long slot = slotOffset(fetch);
            long start = fileOffset(fetch);
            for (long at = 0; at < bytes; at += Long.BYTES) {
                Bench.verify(slots.get(JAVA_LONG, slot + at), start + at);
            }
        }
    }
}
