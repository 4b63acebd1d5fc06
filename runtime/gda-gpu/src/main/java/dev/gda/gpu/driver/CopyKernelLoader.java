package dev.gda.gpu.driver;

import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** A context's {@link CopyKernel}, which is loaded once GPU memory is registered and no kernel runs. Thread-safe. */
public final class CopyKernelLoader {
    /** On an H100 this share of the multiprocessors copies almost as fast as all of them. */
    private static final int USUAL_SHARE = 4;

    private final DriverContext context;
    private final Streams streams;
    private final Modules modules;
    private final CopyStreams driverCopies;
    private final AtomicBoolean requested = new AtomicBoolean();
    private volatile @Nullable CopyKernel kernel;
    private volatile boolean closed;

    CopyKernelLoader(DriverContext context, Streams streams, Modules modules, CopyStreams driverCopies) {
        this.context = context;
        this.streams = streams;
        this.modules = modules;
        this.driverCopies = driverCopies;
    }

    /** Returns how many blocks the kernel has on this GPU, which is 0 if it is not to be used. */
    public int blocks() {
        int chosen = Settings.defaults().get(GpuSettings.COPY_BLOCKS);
        return chosen >= 0 ? chosen : context.driver.attribute(context.device, Constant.MULTIPROCESSORS) / USUAL_SHARE;
    }

    void request() {
        int blocks = blocks();
        if (blocks > 0 && !requested.getAndSet(true)) {
            streams.defer(() -> load(blocks));
        }
    }

    /** Returns null until it is loaded, and for good if it cannot be. */
    @Nullable
    CopyKernel kernel() {
        return kernel;
    }

    void close() {
        closed = true;
        CopyKernel loaded = kernel;
        if (loaded != null) {
            loaded.close();
        }
    }

    private void load(int blocks) {
        try {
            kernel = closed ? null : new CopyKernel(context, modules, driverCopies, blocks);
        } catch (GdaException | IllegalArgumentException e) {
            LoggerFactory.getLogger(CopyKernelLoader.class)
                    .warn(
                            "Copies between GPU windows go one at a time, without the copy kernel. {}"
                                    + " GDA_GPU_COPY_BLOCKS=0 chooses that, with no warning.",
                            e.getMessage());
        }
    }
}
