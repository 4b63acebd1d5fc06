package dev.gda.gpu;

import dev.gda.api.GdaException;
import dev.gda.api.failure.Failures;
import dev.gda.gpu.driver.Constant;
import dev.gda.gpu.driver.Driver;
import dev.gda.gpu.driver.DriverCall;
import dev.gda.gpu.driver.GpuSession;
import dev.gda.gpu.driver.KernelMonitor;
import dev.gda.gpu.driver.KernelParameters;
import dev.gda.gpu.driver.SharedContext;
import dev.gda.gpu.driver.Streams;
import java.lang.foreign.Arena;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Work that a GPU does in order. The calls only start it: its results are visible, and its errors are thrown, at {@link
 * #synchronize}. One thread at a time.
 */
public final class GpuStream implements AutoCloseable {
    private final GpuSession gpu;
    private final SharedContext context;
    private final Streams.Stream stream;
    private final Runnable close;

    /** Those of the work since the last synchronize. */
    private final Set<KernelMonitor> monitors = new LinkedHashSet<>();

    private @Nullable List<KernelArgument> captured;
    private volatile boolean closed;

    GpuStream(GpuSession gpu, Streams.Stream stream, boolean owned) {
        this.gpu = gpu;
        this.context = gpu.context;
        this.stream = stream;
        this.close = gpu.closing(() -> {
            closed = true;
            if (owned) {
                stream.destroy();
            } else {
                stream.forget();
            }
        });
    }

    /** Returns the {@code CUstream} or {@code hipStream_t}. */
    public long handle() {
        if (closed) {
            throw new IllegalStateException("This stream is closed");
        }
        return stream.handle;
    }

    /**
     * Starts a kernel on a one-dimensional grid.
     *
     * @param arguments each an int, long, float or double, or a {@link KernelArgument}
     * @throws IllegalArgumentException if the arguments do not fit the kernel, as far as the driver tells, or if they
     *     have contexts and a window that belongs to none of them
     */
    public void launch(Kernel kernel, int blocks, int threads, Object... arguments) {
        long handle = handle();
        requireSameContext(kernel.gpu);
        if (blocks < 1 || threads < 1) {
            throw new IllegalArgumentException("Cannot launch " + blocks + " blocks of " + threads + " threads");
        }
        try (Arena arena = Arena.ofConfined()) {
            long parameters = KernelParameters.pack(arena, kernel.toString(), kernel.parameterSizes, arguments)
                    .address();
            requireNoForeignWindow(kernel, arguments);
            for (Object argument : arguments) {
                if (argument instanceof KernelArgument value) {
                    note(value);
                }
            }
            int status = stream.start(
                    DriverCall.LAUNCH,
                    kernel.function,
                    blocks,
                    1,
                    1,
                    threads,
                    1,
                    1,
                    kernel.sharedBytes,
                    handle,
                    parameters,
                    0);
            if (status != 0) {
                throw new GdaException("Cannot launch " + kernel + " with " + blocks + " blocks of " + threads
                        + " threads, as " + context.driver.describe(DriverCall.LAUNCH, status));
            }
        }
    }

    /** Replays a graph. What its kernels were given must still be open. */
    public void launch(GpuGraph graph) {
        requireSameContext(graph.gpu);
        long executable = graph.executable();
        graph.arguments.forEach(this::note);
        context.driver.check(DriverCall.GRAPH_LAUNCH, stream.start(DriverCall.GRAPH_LAUNCH, executable, handle()));
    }

    /** Starts a copy of all of {@code source} to the start of {@code dest}. */
    public void copy(GpuBuffer dest, GpuBuffer source) {
        Objects.checkFromIndexSize(0, source.size(), dest.size());
        note(dest);
        note(source);
        context.driver.check(
                DriverCall.COPY_WITHIN,
                stream.start(DriverCall.COPY_WITHIN, dest.address(), source.address(), source.size(), handle()));
    }

    /** Returns an event that is done once the work started so far has ended. */
    public GpuEvent mark() {
        long _ = handle();
        if (stream.isCapturing()) {
            throw new IllegalStateException("Cannot mark a stream that is being captured: its work does not run");
        }
        return new GpuEvent(gpu, stream);
    }

    /** Records what {@code work} starts on this stream, without running it. */
    public GpuGraph capture(Runnable work) {
        long handle = handle();
        if (stream.isCapturing()) {
            throw new IllegalStateException("This stream is being captured already");
        }
        context.driver.check(
                DriverCall.BEGIN_CAPTURE,
                stream.start(DriverCall.BEGIN_CAPTURE, handle, context.driver.value(Constant.CAPTURE_RELAXED)));
        List<KernelArgument> arguments = new ArrayList<>();
        captured = arguments;
        long graph = 0;
        try {
            try {
                work.run();
            } catch (RuntimeException | Error e) {
                graph = Driver.resultOr(0, out -> context.status(DriverCall.END_CAPTURE, handle, out));
                throw e;
            }
            graph = context.driver.result(
                    DriverCall.END_CAPTURE, out -> context.status(DriverCall.END_CAPTURE, handle, out));
            return new GpuGraph(gpu, context.result(DriverCall.GRAPH_INSTANTIATE, graph, 0), arguments);
        } finally {
            captured = null;
            if (graph != 0) {
                context.status(DriverCall.GRAPH_DESTROY, graph);
            }
        }
    }

    /**
     * Waits until the work started so far has ended. If this thread is interrupted, the contexts that the work uses are
     * aborted.
     *
     * @throws RuntimeException what {@code check} throws on those contexts: a bad argument in a kernel, a timeout, a
     *     failed request or a failed peer; or a {@link GdaException} if a kernel crashed
     */
    public void synchronize() {
        long _ = handle();
        if (stream.isCapturing()) {
            throw new IllegalStateException("Cannot wait for a stream that is being captured: its work does not run");
        }
        int status = stream.await(() -> {
            monitors.forEach(KernelMonitor::stillRunning);
            return !Thread.currentThread().isInterrupted();
        });
        if (status != 0) {
            GdaException failure = status == context.driver.value(Constant.NOT_READY)
                    ? Failures.interrupted("the kernels on a stream of " + gpu)
                    : new GdaException("A kernel on " + gpu + " has crashed, and "
                            + context.driver.describe(DriverCall.STREAM_QUERY, status)
                            + ". The process cannot use this GPU any more; compute-sanitizer finds the place.");
            monitors.forEach(monitor -> monitor.abort(failure));
            throw failure;
        }
        List<KernelMonitor> involved = List.copyOf(monitors);
        monitors.clear();
        context.streams.runDeferred();
        involved.forEach(KernelMonitor::check);
    }

    /** Does not wait for the work. Frees, and the close of a window, still do. */
    @Override
    public void close() {
        close.run();
    }

    private void note(KernelArgument argument) {
        for (long word : argument.words()) {
            KernelMonitor monitor = context.monitorOf(word);
            if (monitor != null) {
                monitor.launching(stream);
                monitors.add(monitor);
            }
        }
        if (captured != null) {
            captured.add(argument);
        }
    }

    private void requireNoForeignWindow(Kernel kernel, Object[] arguments) {
        List<long[]> words = new ArrayList<>(arguments.length);
        for (Object argument : arguments) {
            words.add(argument instanceof KernelArgument value ? value.words() : new long[0]);
        }
        int foreign = SharedContext.OWNERS.foreignWindow(words);
        if (foreign >= 0) {
            throw new IllegalArgumentException("Argument " + foreign + " of " + kernel + " is " + arguments[foreign]
                    + " of another GpuGin than the context's, in which its ranks and keys would mean something else."
                    + " Pass a context of the GpuGin that made the window.");
        }
    }

    private void requireSameContext(GpuSession other) {
        other.requireOpen();
        if (!other.context.equals(context)) {
            throw new IllegalArgumentException(
                    "This was made for another context, on " + other + ". Make it with this stream's Gpu.");
        }
    }
}
