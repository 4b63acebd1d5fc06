package dev.gda.shm.region;

import dev.gda.api.GdaException;
import dev.gda.api.GpuMemory;
import dev.gda.api.os.DescriptorServer;
import dev.gda.api.spi.GpuSharing;
import dev.gda.shm.control.ControlArea;
import dev.gda.shm.control.RemoteWriters;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** What a device's regions use of it. {@code gpus} is null unless {@code gda-gpu} is on the path. */
public record RegionContext(
        DescriptorServer server,
        ControlArea control,
        RemoteWriters writers,
        @Nullable GpuSharing gpus,
        Duration startup) {

    GpuSharing.Shared openGpu(GpuMemory memory) {
        if (gpus == null || !gpus.serves(memory.kind())) {
            throw new GdaException("Cannot register " + memory.kind() + " memory: there is no such GPU or driver here."
                    + " 'gda info' says why.");
        }
        return gpus.open(memory);
    }

    GpuSharing.Shared attachGpu(byte[] description) {
        if (gpus == null) {
            throw new GdaException("The peer's region is GPU memory. Put gda-gpu on the path to reach it.");
        }
        return gpus.attach(description);
    }
}
