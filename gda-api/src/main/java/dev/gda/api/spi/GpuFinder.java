package dev.gda.api.spi;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.Region;
import java.util.List;
import java.util.Set;

/** Tells a job of the GPUs before any is opened, so that it can choose NICs. Found as {@link GpuCopier} is. Thread-safe. */
public interface GpuFinder {
    /** A GPU, with its place such as {@code 0000:3b:00.0}. */
    record Found(String pciAddress, String name) {}

    /** Returns the GPUs that this process sees, in the driver's order; none without a driver. It makes no context. */
    List<Found> visible();

    /**
     * Allocates memory on one of the {@link #visible} GPUs, to try NICs on.
     *
     * @throws dev.gda.api.GdaException if the GPU is taken or full
     */
    Sample sample(int index, long bytes);

    /** GPU memory, which is closed after its regions. */
    interface Sample extends AutoCloseable {
        /** Registers it the way that a window would be. */
        Region register(Device device, Set<Access> rights);

        @Override
        void close();
    }
}
