package dev.gda.cli.gpu;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.GdaException;
import dev.gda.gin.ContextOptions;
import dev.gda.gin.Gin;
import dev.gda.gin.GpuContext;
import dev.gda.gin.GpuGin;
import dev.gda.gin.GpuWindow;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.GpuGraph;
import dev.gda.gpu.GpuProgram;
import dev.gda.gpu.GpuStream;
import dev.gda.shmem.GpuShmem;
import dev.gda.shmem.Shmem;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.nio.charset.StandardCharsets;
import java.util.Objects;

/** One rank's part in the checks, with the kernels of {@code check.cu}. */
record Rank(Gin gin, GpuGin kernels, Gpu gpu, GpuProgram program, GpuStream stream) {
    private static final int BLOCKS = 2;
    private static final int THREADS = 64;
    private static final long SLOT_BYTES = 8192 + 1024 + 64;
    private static final long SYMMETRIC_BYTES = 8192;

    /** What an exchange does. {@code atomics} is whether they can land in a GPU window. */
    record Exchange(int rounds, boolean onHost, boolean mapped, boolean atomics) {}

    static Rank of(Gin gin, Gpu gpu) {
        GpuProgram program = compile(gpu);
        return new Rank(gin, GpuGin.open(gin, gpu), gpu, program, gpu.createStream());
    }

    static GpuProgram compile(Gpu gpu) {
        try (InputStream in = Objects.requireNonNull(Rank.class.getResourceAsStream("check.cu"))) {
            return gpu.compile(new String(in.readAllBytes(), StandardCharsets.UTF_8));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Runs the rounds once by a launch, and once more from a graph. */
    void exchange(Exchange how) {
        long bytes = SLOT_BYTES * BLOCKS * gin.size();
        GpuBuffer own = gpu.allocate(bytes + 256);
        GpuWindow out = how.onHost
                ? kernels.map(gin.allocate(bytes))
                : kernels.register(gpu.adoptMemory(own.address() + 256, bytes));
        GpuWindow in = how.onHost ? kernels.map(gin.allocate(bytes)) : kernels.allocate(bytes);
        require(
                in.isMapped((gin.rank() + 1) % gin.size()) == how.mapped,
                "the next rank's window to be mapped: " + how.mapped);
        GpuContext context = kernels.createContext(ContextOptions.DEFAULT.withDepth(32));
        GpuBuffer findings = gpu.allocate(2 * Long.BYTES);
        int signals = how.atomics ? 1 : 0;
        try (GpuGraph second = stream.capture(() -> stream.launch(
                program.kernel("exchange"),
                BLOCKS,
                THREADS,
                context,
                out,
                in,
                how.rounds,
                how.rounds,
                signals,
                findings))) {
            gin.group().barrier();
            stream.launch(
                    program.kernel("exchange"), BLOCKS, THREADS, context, out, in, 0, how.rounds, signals, findings);
            stream.launch(second);
            finish(findings);
        }
        require(context.readSignal(0) == 2L * how.rounds * gin.size(), "a signal from each rank in each round");
        out.close();
        context.close();
    }

    void symmetric(Shmem shmem, boolean atomics) {
        GpuShmem heap = GpuShmem.open(shmem, gpu, 1 << 20);
        GpuBuffer spacer = heap.malloc(100);
        GpuBuffer block = heap.malloc(SYMMETRIC_BYTES);
        GpuBuffer findings = gpu.allocate(2 * Long.BYTES);
        heap.free(spacer);
        stream.launch(program.kernel("symmetric"), 1, THREADS, heap, block, atomics ? 1 : 0, findings);
        finish(findings);
    }

    /** Rank 0's threads all post to rank 1. */
    void crowd(int blocks, int threads) {
        long count = (long) blocks * threads;
        GpuWindow in = kernels.map(gin.allocate(count * Long.BYTES));
        GpuContext context = kernels.createContext(ContextOptions.DEFAULT.withDepth(4));
        if (gin.rank() == 0) {
            stream.launch(program.kernel("crowd"), blocks, threads, context, in, 1);
            stream.synchronize();
        }
        gin.group().barrier();
        for (long thread = 0; thread < count && gin.rank() == 1; thread++) {
            require(in.window().segment().getAtIndex(JAVA_LONG, thread) == thread + 1, "every thread's value");
        }
        require(gin.rank() == 0 || context.readSignal(0) == Math.ceilDiv(count, 3), "every third thread's signal");
    }

    /** Requires that the launched kernels end, and that Java then throws this. */
    void requireFailure(Class<? extends RuntimeException> type, String message) {
        try {
            stream.synchronize();
        } catch (RuntimeException e) {
            if (type.isInstance(e) && String.valueOf(e.getMessage()).contains(message)) {
                return;
            }
            throw e;
        }
        throw new GdaException("Expected a " + type.getSimpleName() + ", but the kernel succeeded");
    }

    static void require(boolean holds, String expected) {
        if (!holds) {
            throw new GdaException("Expected " + expected);
        }
    }

    private void finish(GpuBuffer findings) {
        stream.synchronize();
        long[] found = new long[2];
        findings.copyTo(MemorySegment.ofArray(found));
        if (found[0] != 0) {
            throw new GdaException("Rank " + gin.rank() + " found wrong data " + found[0] + " times, first at line "
                    + found[1] + " of check.cu");
        }
    }
}
